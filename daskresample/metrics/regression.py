"""Scores of predicted numbers. Several outputs count equally, as in scikit-learn."""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array
from daskresample.metrics.measure import Scored


def squared_errors(rows: Scored) -> Array:
    return _over_outputs(_residuals(rows) ** 2)


def absolute_errors(rows: Scored) -> Array:
    return _over_outputs(np.abs(_residuals(rows)))


def relative_errors(rows: Scored) -> Array:
    return _over_outputs(np.abs(_residuals(rows)) / np.maximum(np.abs(rows.y.astype(float)), np.finfo(float).eps))


def rmse(rows: Scored) -> float:
    return float(np.mean([np.sqrt(rows.mean(column**2)) for column in _columns(_residuals(rows))]))


def r2(rows: Scored) -> float:
    """One minus the squared error over the target's variance; NaN for a constant target."""
    shares = []
    for y, residuals in zip(_columns(rows.y.astype(float)), _columns(_residuals(rows)), strict=True):
        spread = rows.mean((y - rows.mean(y)) ** 2) if np.ptp(y) else 0.0
        shares.append(rows.mean(residuals**2) / spread if spread else np.nan)
    return 1 - float(np.mean(shares))


def _residuals(rows: Scored) -> Array:
    return np.asarray(rows.y, dtype=float) - np.asarray(rows.prediction, dtype=float)


def _columns(values: Array) -> Array:
    return values.reshape(len(values), -1).T


def _over_outputs(values: Array) -> Array:
    return values if values.ndim == 1 else values.reshape(len(values), -1).mean(axis=1)
