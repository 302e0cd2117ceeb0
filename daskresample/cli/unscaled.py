"""Bootstraps an unpenalised model without its scaler, where that changes no coefficient in the file's units.

Nothing then has to read each fitted pipeline, so a shortcut can apply.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from daskresample.cli.coefficients import HUGE_LOG_ODDS
from daskresample.cli.design import ModelData
from daskresample.cli.models import Choice
from daskresample.cli.odds import log_odds_of
from daskresample.core.errors import DrawError
from daskresample.core.rows import Array
from daskresample.results.bootstrap_model import ModelBootstrapResult

# Limits on condition numbers, which leave a resample room before LinearRegression drops a singular value: at a
# millionth of the largest behind the scaler, and at _CUTOFF without.
_SCALED_CONDITION, _RAW_CONDITION, _CUTOFF = 1e3, 1e6, 1e-10
_FARTHEST_MEAN = 1e4  # In standard deviations.
# In log odds over a column's range. A coefficient that loses its finite value moves further, and more than doubles.
_LARGEST_SHIFT = 8

Resample = Callable[[Any], ModelBootstrapResult]


def bootstrap_unscaled(
    choice: Choice, estimator: Any, design: ModelData, resample: Resample
) -> ModelBootstrapResult | None:
    """The bootstrap of the bare estimator, or ``None`` if its numbers might not be those of the scaled one."""
    name, X = choice.named_for(design), design.X.to_numpy()
    known = name == "linear" or (name == "logistic" and design.y.nunique() == 2)
    if not known or choice.params or choice.degree > 1 or design.has_gaps:
        return None
    if not design.X.columns.is_unique or not _well_conditioned(X):
        return None
    if name == "logistic":
        return _if_finite(estimator, X, design.y, resample)
    return resample(clone(estimator).set_params(tol=_CUTOFF) if hasattr(estimator, "tol") else estimator)


def _well_conditioned(X: Array) -> bool:
    with np.errstate(all="ignore"):
        means, spreads = X.mean(axis=0), X.std(axis=0)
    if len(X) <= 2 * X.shape[1] or not (np.isfinite(spreads) & (np.abs(means) < _FARTHEST_MEAN * spreads)).all():
        return False
    triangle = np.linalg.qr(X - means, mode="r")
    return bool(np.linalg.cond(triangle) < _RAW_CONDITION and np.linalg.cond(triangle / spreads) < _SCALED_CONDITION)


def _if_finite(logistic: Any, X: Array, y: Any, resample: Resample) -> ModelBootstrapResult | None:
    """Where classes are separated, or the solver complains, the place where it stops depends on the units."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        scaled = (X - X.mean(axis=0)) / X.std(axis=0)
        early, late = (clone(logistic).set_params(tol=tol).fit(scaled, y).coef_ for tol in (1e-7, logistic.tol))
        if caught or not np.allclose(early, late, 0, 1e-3):
            return None
        try:
            result = resample(logistic)
        except DrawError:
            return None
    result._resampled.output_shape.labels(result.name).name = log_odds_of(y.unique())
    estimate, slopes = np.asarray(result.estimate)[1:], np.asarray(result.replicates)[:, 1:]
    near = np.abs(slopes - estimate) < np.maximum(_LARGEST_SHIFT / np.ptp(X, axis=0), np.abs(estimate))
    modest = np.abs(slopes) * X.std(axis=0) < HUGE_LOG_ODDS / 2
    return result if not caught and near.all() and modest.all() else None
