"""Reads a call whose models are from statsmodels, and so hold their own data."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskresample.core.arguments import did_you_mean
from daskresample.core.errors import warn
from daskresample.core.rows import Array, as_rows, library_of, matched_to, n_rows, take
from daskresample.evaluators.fitter import refuse_statsmodels
from daskresample.evaluators.statsmodels.design import KINDS, Design
from daskresample.evaluators.statsmodels.estimators import (
    FromResults,
    OnResults,
    StatsmodelsClassifier,
    StatsmodelsRegressor,
)
from daskresample.schemes.parametric import Parametric, check_takes
from daskresample.schemes.residuals import Residuals

_BY_ROW = {"offset": "an offset", "exposure": "an exposure", "weights": "weights"}
_BY_ROW |= {"freq_weights": "frequency weights", "var_weights": "variance weights"}


class OwnData(NamedTuple):
    """Estimators in place of the user's models, on the rows that all of those have.

    Attributes:
        X: The rows' numbers, under their labels.
        table: Those rows of the first model's frame, or of its design matrix.
        kept: Their positions in the user's data, which has ``n_given`` rows.
    """

    models: Any
    X: pd.Series
    y: pd.Series
    table: pd.DataFrame
    kept: Array
    n_given: int

    def columns(self, **given: Any) -> list[Any]:
        """Arguments such as ``groups`` for the rows that are kept. Each may name columns."""
        return [None if value is None else self._column(name, value) for name, value in given.items()]

    def extract(self, function: Any) -> Any:
        return OnResults(function) if callable(function) else function

    def scheme(self, scheme: Any) -> Any:
        if isinstance(scheme, Residuals) and not scheme.wild and np.ptp(self.models.design.weights):
            warn(
                "Residuals() moves residuals between rows as if their spread were equal. If the model's weights are "
                "precisions it is not, and the intervals can be far too wide. Use Residuals(wild=True)."
            )
        if not isinstance(scheme, Parametric):
            return scheme
        check_takes(scheme.simulate, "fitted", "X")
        return Parametric(FromResults(scheme.simulate, self.table))

    def _column(self, name: str, value: Any) -> Any:
        columns = list(self.table.columns)
        if isinstance(value, str) and value not in columns:
            raise ValueError(
                f"{name} must be a column of the model's data, or hold one entry per row. Got {name}={value!r}."
                + (did_you_mean(value, columns) or " Pass the column itself.")
            )
        few = isinstance(value, list) and len(value) < len(self.table)
        if isinstance(value, str) or (few and all(item in columns for item in value)):
            return self.table[value]
        value = matched_to(self.table.index, as_rows(name, value))
        return take(value, self.kept) if n_rows(value) == self.n_given != len(self.kept) else value


def own_data(models: Any, X: Any, y: Any, test: Any = None, several: bool = False) -> OwnData | None:
    """The data of a model, or of a dict of ``several``; or ``None`` if none is from statsmodels."""
    if several and not isinstance(models, Mapping):
        return None
    named = models if several else {None: models}
    read = {name: _Model.of(model) for name, model in named.items() if library_of(model) == "statsmodels"}
    if not read:
        return None
    if len(read) < len(named):
        raise TypeError(
            "The models must all be from statsmodels, or none. Got both kinds. Cross-validate them apart, with the "
            "same cv and seed, or give scikit-learn's form of each."
        )
    if X is not None or y is not None or test is not None:
        raise TypeError(
            f"A model of statsmodels holds its own data. Got {'X or y' if test is None else 'test'} as well. Leave "
            + ("them out." if test is None else "it out, and score the test set's predictions with bootstrap_score.")
        )
    first, *others = read.values()
    kept = reduce(np.intersect1d, (each.kept for each in read.values()))
    table, target = first.table_of(kept), first.target(kept)
    for other in others:
        same_rows = other.n_given == first.n_given and other.table_of(kept).index.equals(table.index)
        if not (same_rows and np.array_equal(other.target(kept), target)):
            raise ValueError(
                f"The models must share their rows and their response. Got {first.described} and {other.described}, "
                f"whose {'responses' if same_rows else 'rows'} differ. Build all from one frame, with one "
                "left-hand side."
            )
    made = {name: each.estimator(kept) for name, each in read.items()}
    classifying = all(isinstance(each, StatsmodelsClassifier) for each in made.values())
    y = pd.Series(target.astype(np.intp) if classifying else target, table.index)
    return OwnData(made if several else made[None], pd.Series(range(len(y)), y.index), y, table, kept, first.n_given)


class _Model(NamedTuple):
    """One model, and the positions of its rows among the ``n_given`` that it was given."""

    model: Any
    design: Design
    kept: Array
    n_given: int

    @classmethod
    def of(cls, given: Any) -> _Model:
        model = getattr(given, "model", given)
        if type(model).__name__ not in KINDS or np.ndim(model.endog) != 1 or model.exog is None:
            refuse_statsmodels(given)
        missing = getattr(model.data, "missing_row_idx", [])
        kept = np.setdiff1d(np.arange(count := len(model.endog) + len(missing)), missing)
        design = Design.of(model, kept)
        if bad := np.count_nonzero(
            ~np.isfinite(model.endog + design.offset + design.weights + design.exog.sum(axis=1))
        ):
            raise ValueError(
                f"The model's data must be finite. Got {bad:,} rows that are not. Build it with missing='drop', or "
                "drop those rows."
            )
        if "freq_weights" in design.by_row:
            warn(
                "freq_weights make a row stand for several cases, but rows are resampled and scored whole. If the "
                "cases are independent, give each a row, as with frame.loc[frame.index.repeat(counts)]. If not, "
                "pass the counts as var_weights."
            )
        if given is not model or not design.row_by_row:
            _check_refit(design, model, None if given is model else given)
        return cls(model, design, kept, count)

    @property
    def described(self) -> str:
        kind, family = type(self.model).__name__, getattr(self.model, "family", None)
        link = type(getattr(family, "link", None)).__name__.lower()
        kind = f"{type(family).__name__} GLM with the {link} link" if kind == "GLM" else kind
        response, by_row = self.model.endog_names, self.design.by_row
        words = f"{kind} of {getattr(self.model, 'formula', None) or response}"
        words += f", for the chance of {response[0]}" if isinstance(response, list) and "[" in response[0] else ""
        return f"{words}, with {' and '.join(_BY_ROW[name] for name in by_row)}" if by_row else words

    def table_of(self, kept: Array) -> pd.DataFrame:
        if self.design.formula:
            return pd.DataFrame(self.model.data.frame).take(kept)
        labels = self.model.data.row_labels
        table = pd.DataFrame(self.design.exog, self.kept if labels is None else labels, list(self.design.names))
        return table.take(np.searchsorted(self.kept, kept))

    def target(self, kept: Array) -> Array:
        return np.asarray(self.model.endog, float)[np.searchsorted(self.kept, kept)]

    def estimator(self, kept: Array) -> StatsmodelsRegressor:
        family = type(getattr(self.model, "family", None)).__name__
        binomial = type(self.model).__name__ in ("Logit", "Probit") or family == "Binomial"
        single = (np.asarray(getattr(self.model, "n_trials", 1)) == 1).all() and np.isin(self.model.endog, (0, 1)).all()
        kind = StatsmodelsClassifier if binomial and single else StatsmodelsRegressor
        return kind(self.design.take(np.searchsorted(self.kept, kept)), self.described, self.n_given - len(kept))


def _check_refit(design: Design, model: Any, results: Any) -> None:
    """Refuse a formula that cannot be built again, and results that a plain ``fit()`` does not give."""
    rows = np.arange(len(model.endog))
    try:
        again = design.fit(rows, model.endog)
    except Exception as error:
        raise ValueError(
            f"The model must be one that can be built again from its formula. Got: {str(error).splitlines()[0]}. "
            "Put each variable that it names in its frame, or build the model from arrays."
        ) from error
    if again.model.exog.shape != design.exog.shape or not np.allclose(again.model.exog, design.exog):
        raise ValueError(
            "The model's formula must give its design matrix again. Got another. Leave drop_cols out, and build the "
            "model anew if its frame has changed."
        )
    if results is not None and not np.allclose(again.params, results.params, 1e-3, 1e-2 * np.nan_to_num(again.bse)):
        raise ValueError(
            "Each resample gets a plain fit(). Got results whose coefficients differ from that one's, as after "
            "fit_regularized. For a penalty, use a model of scikit-learn. Otherwise pass results.model."
        )
