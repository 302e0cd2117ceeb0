"""What to assume of the tail of a mean loss or a variance, which a small sample seldom shows in full."""

from __future__ import annotations

import math

import numpy as np

from daskresample.core.rows import Array

# From this skewness of an estimate on, one or two units make most of its variance.
_LONE = 0.6
# The squares of normal values have a dispersion of 2. Those of 50 pass both of these in one sample of 40.
_DISPERSED, _SKEWED = 3.5, 0.38


def skewness(deviations: Array) -> float:
    """The skewness of a sum of independent terms, from one value of each. It lies between -1 and 1."""
    size = math.sqrt(deviations @ deviations)
    scaled = deviations / size if size else deviations
    return float(np.dot(scaled * scaled, scaled))


def dispersion(values: Array, weights: Array | None = None) -> float:
    """The variance of some values over their squared mean. For squared errors it is their kurtosis less 1."""
    mean = np.average(values, weights=weights)
    return float(np.average((values / mean - 1) ** 2, weights=weights)) if 0 < abs(mean) < math.inf else 0.0


def least_skewness(relative_error: float, dispersion: float) -> float:
    """The least skewness to assume of a mean of positive values, given its standard error over itself.

    The samples whose intervals miss are those that lack the tail, and they understate the skewness too. A mean of
    gamma values has twice its relative error, and one of lognormal values at least three times. The more dispersed
    the values, the heavier the tail that is assumed; how much heavier was set by simulation.
    """
    return relative_error * min(max(0.5 + dispersion, 2), 4)


def too_heavy(seen: float, dispersion: float = 0.0, few: bool = False) -> bool:
    """Whether a mean with the skewness ``seen`` has a tail for which no interval keeps its level.

    Among ``few`` groups or folds one often stands out by chance, so the rows' dispersion must bear it out.
    """
    lone, dispersed = abs(seen) > _LONE, dispersion > _DISPERSED
    return lone and dispersed if few else lone or (dispersed and abs(seen) > _SKEWED)
