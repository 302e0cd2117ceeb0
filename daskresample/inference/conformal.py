"""Prediction intervals from held-out residuals.

From Barber, Candès, Ramdas and Tibshirani (2021), "Predictive inference with the jackknife+".
"""

from __future__ import annotations

import math

import numpy as np

from daskresample.core.rows import Array

_BLOCK_VALUES = 2**17


def tail_rank(n: int, level: float) -> int:
    """⌊(1 − level)(n + 1)⌋: the place of an interval's end among ``n`` values. At 0 the interval is infinite."""
    return math.floor(round((1 - level) * (n + 1), 9))


def fewest_rows(level: float) -> int:
    """The least ``n`` that gives a finite interval."""
    return math.ceil(round(1 / (1 - level), 6)) - 1


def plus_interval(predictions: Array, sizes: Array, residuals: Array, level: float) -> tuple[Array, Array]:
    """The jackknife+ or CV+ interval: the low quantile of μ₋ᵢ(x) − |Rᵢ|, and the high one of μ₋ᵢ(x) + |Rᵢ|.

    Args:
        predictions: Each fold's (rows) prediction of each new row (columns).
        sizes: How many rows each fold holds out.
        residuals: Those of the held-out rows, fold after fold.
    """
    n, reach = len(residuals), np.abs(residuals)
    rank, step = tail_rank(n, level), max(1, _BLOCK_VALUES // n)
    low, high = np.empty((2, predictions.shape[1]))
    for start in range(0, len(low), step):
        part = slice(start, start + step)
        block = predictions[:, part].T
        block = np.ascontiguousarray(block) if len(sizes) == n else np.repeat(block, sizes, axis=1)
        low[part] = np.partition(block - reach, rank - 1, axis=1)[:, rank - 1]
        high[part] = np.partition(block + reach, n - rank, axis=1)[:, n - rank]
    return low, high
