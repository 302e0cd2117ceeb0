"""Least squares on the features of a linear model, so that a wild bootstrap needs no refit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from daskresample.core.rows import Array
from daskresample.evaluators.parameters import unwrap
from daskresample.evaluators.refit import ModelStatistic
from daskresample.evaluators.statsmodels.estimators import StatsmodelsRegressor
from daskresample.schemes.units import Units

_MOST_DENSE = 1 << 26


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """A fit of full rank, whose design is ``basis @ inv(inverse)``.

    Attributes:
        basis: Orthonormal columns. They and the ``residuals`` are multiplied by the root of any weights.
        totals: Adds up rows to a row per cluster.
    """

    basis: Array
    inverse: Array
    coefficients: Array
    residuals: Array
    totals: Callable[[Array], Array]

    @classmethod
    def of(cls, X: Array, y: Array, weights: Array | None, totals: Callable[[Array], Array]) -> LeastSquares | None:
        """The fit, or ``None`` if the columns are close to collinear."""
        if weights is not None:
            X, y = X * np.sqrt(weights)[:, None], y * np.sqrt(weights)
        gram = X.T @ X
        scales = np.sqrt(gram.diagonal())
        if not 0 < X.shape[1] < len(X) or not (np.isfinite(gram).all() and scales.all()):
            return None
        values, vectors = np.linalg.eigh(gram / np.outer(scales, scales))
        if values[0] < 1e-14 * values[-1]:
            return None
        inverse = vectors / np.sqrt(values) / scales[:, None]
        basis = X @ inverse
        again = np.linalg.inv(np.linalg.cholesky(basis.T @ basis)).T  # A second pass restores the digits of a QR.
        basis, inverse = basis @ again, inverse @ again
        projection = basis.T @ y
        return cls(basis, inverse, inverse @ projection, y - basis @ projection, totals)

    @cached_property
    def scores(self) -> Array:
        """Each cluster's total of the basis times the residuals."""
        return self.totals(self.basis * self.residuals[:, None])

    @property
    def influence(self) -> Array:
        """How far each cluster's residuals move the coefficients."""
        return np.asarray(self.scores @ self.inverse.T)


def independent_columns(X: Array, weights: Array | None) -> Array:
    """The positions of as many columns as the design's rank, by a Cholesky factorisation with pivots."""
    from scipy.linalg import lapack

    gram = X.T @ (X if weights is None else X * weights[:, None])
    scales = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
    _, pivots, rank, _ = lapack.dpstrf(gram / np.outer(scales, scales), tol=1e-13)
    return np.sort(pivots[:rank] - 1)


def least_squares_fits(statistic: ModelStatistic, units: Units) -> list[LeastSquares]:
    """A fit of each output to the last step's features, less any that the others determine.

    Whether the model's own coefficients are those is for the caller to find out.
    """
    sample, (steps, last) = statistic.sample, unwrap(statistic.first_model)
    if statistic.fitter.classifying or sample.y is None or not hasattr(last, "coef_"):
        return []
    if (features := statistic.final_features(steps)) is None:
        return []
    if sparse.issparse(features):
        if features.shape[0] * features.shape[1] > _MOST_DENSE:
            return []
        features = features.toarray()
    level = getattr(last, "fit_intercept", hasattr(last, "intercept_"))
    X: Array = np.column_stack([np.ones(len(features)), features]) if level else features
    weights = sample.weights if statistic.fitter.weight_keyword else None
    y = sample.target
    if isinstance(last, StatsmodelsRegressor):
        weights, y = last.design.weights, y - last.design.offset
    X = X[:, kept] if len(kept := independent_columns(X, weights)) < X.shape[1] else X
    fits = (LeastSquares.of(X, own, weights, units.totals) for own in y.reshape(len(X), -1).T.astype(float))
    return [fit for fit in fits if fit]


def least_squares_of(statistic: ModelStatistic, units: Units) -> LeastSquares | None:
    """The fit whose coefficients are the statistic, if there is one."""
    value, fits = statistic.first.value, [] if statistic.extract else least_squares_fits(statistic, units)
    if len(fits) != 1 or len((fit := fits[0]).coefficients) != len(value):
        return None
    errors = np.linalg.norm(fit.influence, axis=0)
    return fit if (np.abs(fit.coefficients - value) <= 1e-6 * errors + 1e-9 * np.abs(value)).all() else None
