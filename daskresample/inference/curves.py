"""ROC and calibration curves of fixed predictions, with 95% bands.

Each function takes, for every prediction, whether its row is positive, its score, its weight and its unit. Units are
independent rows or groups, numbered from 0, so that repeats and grouped rows do not narrow a band.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, integers

_RESAMPLES = 400
_GRID = np.linspace(0, 1, 201)
_MOST_STEPS = 2_000
_MOST_BINS, _UNITS_PER_BIN = 10, 20
_FEWEST_UNITS = 10
_Z = 1.959963984540054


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
    for draw in range(_RESAMPLES if n_units >= _FEWEST_UNITS else 0):
        counts = np.bincount(integers(draw_key(seed, Purpose.ROWS, draw), n_units, n_units), minlength=n_units)
        if np.isfinite(own := rates(weights * counts[units])).all():
            curves.append(np.interp(_GRID, own[0], own[1]))
    low, high = np.quantile(curves, [0.025, 0.975], axis=0) if curves else (None, None)
    alarms, hits = rates(weights)
    return Roc(alarms, hits, _GRID, low, high)


def calibration_bins(positive: Array, chances: Array, weights: Array, units: Array) -> Array:
    """A row per quantile bin of the chances: their mean, the share observed, and that share's interval.

    The interval is Wilson's (1927), at the effective sample size of Korn and Graubard (1998): p(1 − p) over the
    variance between units, but at most the number of predictions.
    """
    count = int(np.clip((units.max() + 1) // _UNITS_PER_BIN, 2, _MOST_BINS))
    edges = np.unique(np.quantile(chances[weights > 0], np.arange(1, count) / count))
    bins, rows = np.searchsorted(edges, chances), []
    for at in np.unique(bins[weights > 0]):
        own = np.flatnonzero(bins == at)
        shares = weights[own] / weights[own].sum()
        observed, by_unit = shares @ positive[own], np.bincount(units[own], shares)
        variance = (np.bincount(units[own], shares * (positive[own] - observed)) ** 2).sum()
        spread = max(observed * (1 - observed), 0)
        size = min(spread / variance, len(own)) if variance > 1e-20 else 1 / (by_unit @ by_unit)
        centre, half = observed + _Z**2 / (2 * size), _Z * np.sqrt(spread / size + _Z**2 / (4 * size**2))
        rows.append([shares @ chances[own], observed, *np.array([centre - half, centre + half]) / (1 + _Z**2 / size)])
    return np.array(rows)
