"""Least squares on the features of a linear model, so that a wild bootstrap needs no refit."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from daskresample.core.rows import Array
from daskresample.evaluators.parameters import unwrap
from daskresample.evaluators.refit import ModelStatistic
from daskresample.inference.wild import LeastSquares, independent_columns
from daskresample.schemes.units import Units

_MOST_DENSE = 1 << 26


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
    X = X[:, kept] if len(kept := independent_columns(X, weights)) < X.shape[1] else X
    fits = (LeastSquares.of(X, y, weights, units.totals) for y in sample.target.reshape(len(X), -1).T.astype(float))
    return [fit for fit in fits if fit]


def least_squares_of(statistic: ModelStatistic, units: Units) -> LeastSquares | None:
    """The fit whose coefficients are the statistic, if there is one."""
    value, fits = statistic.first.value, [] if statistic.extract else least_squares_fits(statistic, units)
    if len(fits) != 1 or len((fit := fits[0]).coefficients) != len(value):
        return None
    errors = np.linalg.norm(fit.influence, axis=0)
    return fit if (np.abs(fit.coefficients - value) <= 1e-6 * errors + 1e-9 * np.abs(value)).all() else None
