"""Scores of predicted numbers. Several outputs count equally, as in scikit-learn."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps

import numpy as np

from daskresample.core.rows import Array
from daskresample.metrics.measure import Scored


def squared_errors(rows: Scored) -> Array:
    return _over_outputs(_residuals(rows) ** 2)


def absolute_errors(rows: Scored) -> Array:
    return _over_outputs(np.abs(_residuals(rows)))


def relative_errors(rows: Scored) -> Array:
    return _over_outputs(np.abs(_residuals(rows)) / np.maximum(np.abs(rows.y.astype(float)), np.finfo(float).eps))


def of_moments(formula: Callable[[Array, Array], Array]) -> Callable[[Scored], float]:
    """Turn a formula of the mean squared error and the target's variance into a score of rows.

    The variance of a constant target is NaN. The same formula serves the bootstrap's many draws.
    """

    @wraps(formula)
    def score(rows: Scored) -> float:
        errors = [rows.mean(column**2) for column in _columns(_residuals(rows))]
        variances = [rows.mean((y - rows.mean(y)) ** 2) if np.ptp(y) else 0 for y in _columns(rows.y.astype(float))]
        return float(np.mean(formula(np.array(errors), np.array([each or np.nan for each in variances]))))

    return score


@of_moments
def rmse(error: Array, variance: Array) -> Array:
    return np.asarray(np.sqrt(error))


@of_moments
def r2(error: Array, variance: Array) -> Array:
    return 1 - error / variance


def _residuals(rows: Scored) -> Array:
    return np.asarray(rows.y, dtype=float) - np.asarray(rows.prediction, dtype=float)


def _columns(values: Array) -> Array:
    return values.reshape(len(values), -1).T


def _over_outputs(values: Array) -> Array:
    return values if values.ndim == 1 else values.reshape(len(values), -1).mean(axis=1)
