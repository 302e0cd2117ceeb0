"""Recognises a model that is least squares on fixed features, so that a wild bootstrap needs no refit."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from daskresample.core.rows import Array
from daskresample.evaluators.parameters import is_unpenalised, unwrap
from daskresample.evaluators.refit import ModelStatistic
from daskresample.inference.wild import LeastSquares
from daskresample.schemes.units import Units

_MOST_DENSE = 1 << 26


def least_squares_of(statistic: ModelStatistic, units: Units) -> LeastSquares | None:
    """The fit to the features of the last step, if its coefficients are the statistic."""
    sample, (steps, last) = statistic.sample, unwrap(statistic.first_model)
    if statistic.extract or sample.target.ndim > 1 or not is_unpenalised(last) or getattr(last, "positive", False):
        return None
    features, value = statistic.final_features(steps), statistic.first.value
    if features is None or len(value) - features.shape[1] not in (0, 1):
        return None
    if sparse.issparse(features):
        if features.shape[0] * features.shape[1] > _MOST_DENSE:
            return None
        features = features.toarray()
    X: Array = features if len(value) == features.shape[1] else np.column_stack([np.ones(len(features)), features])
    weights = sample.weights if statistic.fitter.weight_keyword else None
    fit = LeastSquares.of(X, sample.target.astype(float), weights, units.totals)
    if fit is None:
        return None
    errors = np.linalg.norm(fit.influence, axis=0)
    return fit if (np.abs(fit.coefficients - value) <= 1e-6 * errors + 1e-9 * np.abs(value)).all() else None
