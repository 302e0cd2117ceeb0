"""Survival targets, which are records of an event indicator and a time, and their concordance."""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.sample import survival_fields
from daskresample.metrics.measure import Scored


def c_index(rows: Scored) -> float:
    """Of the pairs in which one row is known to fail first, the share in which it has the higher predicted risk.

    From Harrell et al. (1982), "Evaluating the yield of medical tests". Tied risks count half, and a row censored at
    the time of an event outlives it. Pairs are counted by the highest bit in which their risks' ranks differ, so
    none is listed.
    """
    fields = survival_fields(rows.y)
    assert fields is not None
    event, time = fields
    weights = rows.weights_or_ones
    order = 2 * np.unique(time, return_inverse=True)[1] + ~event
    ranks, failing = np.unique(rows.prediction, return_inverse=True)[1], weights * event
    if not (pairs := _outlived(ranks * 0, order, failing, weights)):
        return np.nan
    agreeing = _outlived(ranks, order, failing, weights) / 2
    for bit in range(int(ranks.max()).bit_length()):
        higher = (ranks >> bit) & 1
        agreeing += _outlived(ranks >> (bit + 1), order, failing * higher, weights * (1 - higher))
    return agreeing / pairs


def c_index_of_times(rows: Scored) -> float:
    """The same for predicted times, of which the shorter is the higher risk."""
    return c_index(rows._replace(prediction=-rows.prediction))


def _outlived(cells: Array, order: Array, first: Array, second: Array) -> float:
    """The sum of ``first[i] * second[j]`` over the pairs of one cell in which ``j`` comes later than ``i``."""
    width = int(order.max()) + 1
    keys, at = np.unique(cells * width + order, return_inverse=True)
    running = np.cumsum(np.bincount(at, second))
    ends = np.searchsorted(keys, (keys // width + 1) * width) - 1
    return float(np.bincount(at, first) @ (running[ends] - running))
