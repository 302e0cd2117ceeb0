"""A model of statsmodels as an estimator in scikit-learn's style, whose ``X`` is the numbers of its own rows."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.statsmodels.design import Design


class StatsmodelsRegressor:
    """It has no penalty, and any intercept is among its coefficients.

    Attributes:
        described: The model in words.
        dropped: How many rows of the user's data it lacks.
        terms_: The names of the coefficients.
    """

    _estimator_type = "regressor"
    alpha, fit_intercept, intercept_ = 0, False, 0.0

    def __init__(self, design: Design, described: str, dropped: int) -> None:
        self.design, self.described, self.dropped = design, described, dropped

    def fit(self, X: Any, y: Any) -> Self:
        self._data = np.asarray(X), np.asarray(y)
        vars(self).pop("_as_written", None)
        vars(self)["_fit"] = self.design.fit(*self._data)
        self.coef_ = self._fitted = np.asarray(self._fit.params)
        names = self._fit.model.exog_names
        self.terms_ = [*self.design.names, *names[len(self.design.names) :]] if self.design.row_by_row else list(names)
        return self

    def predict(self, X: Any) -> Array:
        return self.design.predict(self._fit, np.asarray(X))

    def transform(self, X: Any) -> Array:
        """These rows of the design matrix."""
        return self.design.exog[np.asarray(X)]

    def results(self) -> Any:
        """The fit as the user's own code gives it, with any change to ``coef_``."""
        if self.coef_ is self._fitted:
            return self._as_written
        changed = copy.copy(self._as_written._results)
        # The two fits can differ by rounding, which must not pass for a change.
        changed.params, changed._cache = changed.params + (self.coef_ - self._fitted), {}
        return type(self._as_written)(changed)

    @cached_property
    def _fit(self) -> Any:
        return self.design.fit(*self._data)

    @cached_property
    def _as_written(self) -> Any:
        return self.design.fit(*self._data, as_written=True) if self.design.row_by_row else self._fit

    def __deepcopy__(self, memo: Any = None) -> Self:
        """Copies share the data, which nothing changes."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    __sklearn_clone__ = __deepcopy__

    def __getstate__(self) -> dict[str, Any]:
        """statsmodels cannot open a pickled fit whose formula names the user's function, so the fit is made again."""
        return {name: value for name, value in vars(self).items() if name not in ("_fit", "_as_written")}


class StatsmodelsClassifier(StatsmodelsRegressor):
    """A binomial model of a response that is 0 or 1."""

    _estimator_type = "classifier"
    classes_ = np.arange(2)

    def predict_proba(self, X: Any) -> Array:
        probabilities = super().predict(X)
        return np.column_stack([1 - probabilities, probabilities])

    def predict(self, X: Any) -> Array:
        return (super().predict(X) > 0.5).astype(np.intp)


@dataclass(frozen=True, eq=False)
class OnResults:
    """A user's function of a fitted model, which gets statsmodels' own results."""

    function: Callable[[Any], Any]

    def __call__(self, fitted: StatsmodelsRegressor) -> Any:
        return self.function(fitted.results())


@dataclass(frozen=True, eq=False)
class FromResults:
    """A user's ``simulate``, which gets those results and the model's data.

    statsmodels leaves offsets and exposures out when it predicts from a table. Here the rows keep theirs.
    """

    simulate: Callable[..., Any]
    table: Any

    def __call__(self, fitted: StatsmodelsRegressor, _: Any, rng: np.random.Generator) -> Any:
        results, shifts = fitted.results(), fitted.design.shifts(np.arange(len(self.table)))

        def predict(exog: Any = None, *arguments: Any, **keywords: Any) -> Any:
            own = exog is not None and len(exog) == len(self.table)
            return results.predict(exog, *arguments, **(shifts | keywords if own else keywords))

        shown = type(results)(results._results)
        shown.predict = predict
        return self.simulate(shown, self.table.copy(), rng)
