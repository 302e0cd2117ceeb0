"""All that a model of statsmodels was built from, so that it can be built again on any of its rows."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array
from daskresample.evaluators.statsmodels.formula import Formula

# The distribution of each class of model, where its link is the canonical one. A GLM names its own.
KINDS = {"OLS": "normal", "WLS": "normal", "Logit": "binomial", "Poisson": "poisson"}
KINDS |= dict.fromkeys(("GLM", "Probit", "NegativeBinomial"), "")
_CANONICAL = {("Gaussian", "Identity"): "normal", ("Binomial", "Logit"): "binomial", ("Poisson", "Log"): "poisson"}
_SHIFTS = ("offset", "exposure")
_WEIGHTS = ("weights", "freq_weights", "var_weights")


@dataclass(frozen=True, eq=False)
class Design:
    """A model without its response.

    Attributes:
        kind: Its class.
        exog: Its design matrix, whose columns have the ``names``.
        by_row: Its offsets, exposures and weights.
        options: Its other arguments, such as a family.
    """

    kind: Any
    exog: Array
    names: tuple[str, ...]
    by_row: Mapping[str, Array]
    options: Mapping[str, Any]
    formula: Formula | None

    @classmethod
    def of(cls, model: Any, kept: Array) -> Design:
        """That of a model whose rows have these positions in the user's data."""
        given, exog = model._get_init_kwds(), np.asarray(model.exog, float)
        if "n_trials" in given:  # Successes and failures become their share, weighted by the trials.
            given["var_weights"] = given["var_weights"] * given["n_trials"]
        by_row = {name: np.asarray(given[name], float) for name in _SHIFTS + _WEIGHTS if np.ndim(given.get(name))}
        by_row = {name: values for name, values in by_row.items() if name in _SHIFTS or (values != 1).any()}
        options = {name: copy.copy(given[name]) for name in ("family", "loglike_method", "hasconst") if name in given}
        if "n_trials" in given:
            options["family"].n = 1
        formula = Formula.of(model, kept) if isinstance(getattr(model, "formula", None), str) else None
        return cls(type(model), exog, tuple(model.exog_names[: exog.shape[1]]), by_row, options, formula)

    def take(self, rows: Array) -> Design:
        """The same model with only some of the rows."""
        formula = self.formula and replace(self.formula, kept=self.formula.kept[rows])
        return replace(self, exog=self.exog[rows], by_row=self._of_rows(rows), formula=formula)

    @property
    def row_by_row(self) -> bool:
        """Whether a refit's design matrix is just some rows of ``exog``."""
        return self.formula is None or self.formula.row_by_row

    @property
    def distribution(self) -> str:
        """``"normal"``, ``"binomial"`` or ``"poisson"`` if the model has that one's canonical link; else empty."""
        if (family := self.options.get("family")) is None:
            return KINDS[self.kind.__name__]
        return _CANONICAL.get((type(family).__name__, type(family.link).__name__.capitalize()), "")

    @property
    def weights(self) -> Array:
        """How much each row counts in the fit."""
        return np.prod([np.ones(len(self.exog)), *(self.by_row[name] for name in _WEIGHTS if name in self.by_row)], 0)

    @property
    def offset(self) -> Array:
        """What is added to each row's linear predictor."""
        return np.zeros(len(self.exog)) + self.by_row.get("offset", 0) + np.log(self.by_row.get("exposure", 1))

    def fit(self, rows: Array, y: Array, as_written: bool = False) -> Any:
        """The results of statsmodels on these rows.

        Args:
            as_written: Whether they must have the user's names and formula, which takes much longer.
        """
        by_row, options = self._of_rows(rows), copy.deepcopy(dict(self.options))
        if self.formula and (as_written or not self.row_by_row):
            model = self.formula.build(self.kind, rows, y, by_row, options)
        else:
            exog = pd.DataFrame(self.exog[rows], columns=list(self.names)) if as_written else self.exog[rows]
            model = self.kind(np.asarray(y, float), exog, **by_row, **options)
        if self.kind.__name__ in ("OLS", "WLS", "GLM"):
            return model.fit()
        try:
            return model.fit(disp=0)
        except np.linalg.LinAlgError:  # The rows lack a level, so there are coefficients but no covariance.
            return model.fit(
                disp=0, method="ncg", avextol=1e-10, maxiter=200, skip_hessian=True, warn_convergence=False
            )

    def predict(self, results: Any, rows: Array) -> Array:
        """The means that a fit gives these rows."""
        shifts = self.shifts(rows)
        if self.formula is None or self.row_by_row:
            return np.asarray(results.model.predict(results.params, self.exog[rows], **shifts))
        return np.asarray(results.predict(self.formula.rows(rows), **shifts))

    def shifts(self, rows: Array) -> dict[str, Array]:
        """These rows' offsets and exposures, as keywords."""
        return {name: self.by_row[name][rows] for name in _SHIFTS if name in self.by_row}

    def _of_rows(self, rows: Array) -> dict[str, Array]:
        return {name: values[rows] for name, values in self.by_row.items()}
