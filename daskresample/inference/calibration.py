"""Totals from which the calibration of many refits can be binned later."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from daskresample.core.rows import Array

_MOST_LOG_ODDS, _KNOTS_PER_UNIT = 12, 50
KNOTS = 1 / (1 + np.exp(np.linspace(_MOST_LOG_ODDS, -_MOST_LOG_ODDS, 2 * _MOST_LOG_ODDS * _KNOTS_PER_UNIT + 1)))


def calibration_totals(positive: Array, probabilities: Array, sides: Sequence[Array]) -> Array:
    """For each side's weights, their total and that of outcome less chance, at each knot of a grid of log odds.

    A prediction is shared between its two neighbouring knots, so rounding cannot move it to another.
    """
    within = np.clip(probabilities, KNOTS[0], KNOTS[-1]).astype(float, copy=False)
    places = (np.log(within / (1 - within)) + _MOST_LOG_ODDS) * _KNOTS_PER_UNIT
    below = np.minimum(places.astype(np.intp), len(KNOTS) - 2)
    onward, gaps, totals = places - below, positive - probabilities, np.zeros((len(sides), 2, len(KNOTS)))
    for own, weights in zip(totals, sides, strict=True):
        for line, values in zip(own, (np.broadcast_to(weights, gaps.shape), weights * gaps), strict=True):
            moved = np.bincount(below.ravel(), (values * onward).ravel(), len(KNOTS))
            line += np.bincount(below.ravel(), values.ravel(), len(KNOTS)) - moved
            line[1:] += moved[:-1]
    return totals
