"""ROC and calibration curves of fixed predictions, with 95% bands.

Each function takes, for every prediction, whether its row is positive, its score, its weight and its unit. Units are
independent rows or groups, numbered from 0, so that repeats and grouped rows do not narrow a band.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, integers
from daskresample.inference.calibration import KNOTS
from daskresample.intervals.constants import FEWEST_UNITS
from daskresample.intervals.rates import Rate

_RESAMPLES = 400
_GRID = np.linspace(0, 1, 201)
_MOST_STEPS = 2_000
_MOST_BINS, _UNITS_PER_BIN = 10, 20


class Roc(NamedTuple):
    """The curve, as false and true positive rates, and the band of the latter over a grid of the former."""

    alarms: Array
    hits: Array
    grid: Array
    low: Array | None
    high: Array | None


def roc_band(positive: Array, scores: Array, weights: Array, units: Array, seed: int) -> Roc:
    """The band is the percentile interval of the sensitivity at each specificity, over resamples of the units.

    Very many distinct scores are merged into 2,000 steps.
    """
    levels = np.unique(-scores, return_inverse=True)[1]
    steps, n_units = min(int(levels.max()) + 1, _MOST_STEPS), int(units.max()) + 1
    cells = 2 * (levels * steps // (levels.max() + 1) + 1) + positive

    def rates(own: Array) -> Array:
        totals = np.bincount(cells, own, 2 * steps + 2).reshape(-1, 2).cumsum(axis=0)
        with np.errstate(invalid="ignore"):
            return np.asarray((totals / totals[-1]).T)

    curves = []
    for draw in range(_RESAMPLES if n_units >= FEWEST_UNITS else 0):
        counts = np.bincount(integers(draw_key(seed, Purpose.ROWS, draw), n_units, n_units), minlength=n_units)
        if np.isfinite(own := rates(weights * counts[units])).all():
            curves.append(np.interp(_GRID, own[0], own[1]))
    low, high = np.quantile(curves, [0.025, 0.975], axis=0) if curves else (None, None)
    alarms, hits = rates(weights)
    return Roc(alarms, hits, _GRID, low, high)


def calibration_bins(positive: Array, probabilities: Array, weights: Array, units: Array) -> Array:
    """A row per quantile bin of the probabilities: their mean, the share observed, and that share's interval.

    The interval is Wilson's (1927), at the effective sample size of Korn and Graubard (1998): p(1 − p) over the
    variance between units, but at most the number of predictions.
    """
    bins, rows = np.searchsorted(_edges(probabilities, weights, units), probabilities), []
    for at in np.unique(bins[weights > 0]):
        own = np.flatnonzero(bins == at)
        shares = weights[own] / weights[own].sum()
        observed, by_unit = shares @ positive[own], np.bincount(units[own], shares)
        variance = (np.bincount(units[own], shares * (positive[own] - observed)) ** 2).sum()
        spread = max(observed * (1 - observed), 0)
        size = min(spread / variance, len(own)) if variance > 1e-20 else 1 / (by_unit @ by_unit)
        rows.append([shares @ probabilities[own], observed, *Rate(observed, float(size)).ends(0.025)])
    return np.array(rows)


def corrected_calibration(positive: Array, probabilities: Array, weights: Array, units: Array, totals: Array) -> Array:
    """``calibration_bins`` of a model on its own rows less the optimism, and then the apparent share.

    In each bin, the optimism is the refits' observed less predicted share on their own resamples, less the same on
    the original rows (Harrell, Lee and Mark 1996). That is an average over other models, and
    can be far off for this one. So the interval reaches as far as it does about either share.

    Args:
        totals: The sum of ``calibration_totals`` over the refits, for those two sides.
    """
    edges, table = _edges(probabilities, weights, units), calibration_bins(positive, probabilities, weights, units)
    filled = np.unique(np.searchsorted(edges, probabilities[weights > 0]))
    sums = totals @ (np.searchsorted(edges, KNOTS)[:, None] == filled)
    on_resample, on_original = sums[:, 1] / np.where(sums[:, 0] > 1e-9, sums[:, 0], np.nan)
    corrected = np.clip(table[:, 1:] - (on_resample - on_original)[:, None], 0, 1)
    low, high = np.minimum(corrected[:, 1], table[:, 2]), np.maximum(corrected[:, 2], table[:, 3])
    return np.column_stack([table[:, 0], corrected[:, 0], low, high, table[:, 1]])


def _edges(probabilities: Array, weights: Array, units: Array) -> Array:
    """The bounds between bins of about equally many predictions, each halfway between two of those."""
    count, seen = int(np.clip((units.max() + 1) // _UNITS_PER_BIN, 2, _MOST_BINS)), np.sort(probabilities[weights > 0])
    above = np.unique(np.searchsorted(seen, np.quantile(seen, np.arange(1, count) / count), side="right"))
    above = above[above < len(seen)]
    return np.asarray((seen[above - 1] + seen[above]) / 2)
