"""The decision curve and the smooth calibration curve of predicted probabilities.

Each function takes, for every prediction, whether its row is positive, its chance and its weight. For a model on its
own rows, ``totals`` is the sum of ``calibration_totals`` over refits, on their resamples and on the original rows. The
difference between those two sides' curves is the optimism, which is taken off.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from daskresample.core.rows import Array
from daskresample.inference.calibration import KNOTS, calibration_totals

_POINTS = 100
_SPAN = 2 / 3  # The share of the predictions that each local line is fitted to, as in R's lowess.


def decision_curve(positive: Array, probabilities: Array, weights: Array, totals: Array | None = None) -> pd.DataFrame:
    """The net benefit of acting on the rows whose chance reaches a threshold (Vickers and Elkin 2006).

    That is the share of true positives, less the share of false ones times the threshold's odds.
    """
    highest = _quantiles(probabilities, weights, np.array([0.99]))[0]
    step = 0.01 if highest > 0.1 else 0.001
    thresholds = np.round(np.arange(1, np.clip(np.ceil(highest / step), 10, _POINTS - 1) + 1) * step, 3)
    odds, share = thresholds / (1 - thresholds), np.average(positive, weights=weights)

    def benefit(at: Array, masses: Array, hits: Array) -> Array:
        levels = np.searchsorted(thresholds, at, "right")
        acted, right = (np.bincount(levels, own, len(odds) + 1)[:0:-1].cumsum()[::-1] for own in (masses, hits))
        return np.asarray((right - (acted - right) * odds) / masses.sum())

    curves = {"model": benefit(probabilities, weights, weights * positive), "all": share - (1 - share) * odds}
    if totals is not None:
        on_resample, on_original = (benefit(KNOTS, masses, gaps + masses * KNOTS) for masses, gaps in totals)
        curves |= {"model": curves["model"] - (on_resample - on_original), "apparent": curves["model"]}
    return pd.DataFrame(curves, pd.Index(thresholds, name="threshold"))


def smooth_calibration(
    positive: Array, probabilities: Array, weights: Array, totals: Array | None = None
) -> pd.DataFrame:
    """The share observed at each percentile of the probabilities, from a local line with tricube weights."""
    own = calibration_totals(positive, probabilities, [weights])[0]
    points = np.unique(_quantiles(probabilities, weights, np.arange(1, _POINTS) / _POINTS))
    offsets = KNOTS - points[:, None]
    reach = np.array([_quantiles(np.abs(line), own[0], np.array([_SPAN])) for line in offsets])
    near = np.clip(1 - (np.abs(offsets) / (1.001 * reach + 1e-9)) ** 3, 0, 1) ** 3

    def gap(masses: Array, gaps: Array) -> Array:
        """The local line of outcome less probability, at each point. It is level where those are all alike."""
        with np.errstate(invalid="ignore", divide="ignore"):
            centre, level = (near * offsets) @ masses / (near @ masses), near @ gaps / (near @ masses)
            apart = offsets - centre[:, None]
            slope = (near * apart) @ gaps / ((near * apart**2) @ masses + 1e-6 * (near @ masses))
        return np.asarray(level - slope * centre)

    curves = {"observed": points + gap(*own)}
    if totals is not None:
        optimism = gap(*totals[0]) - gap(*totals[1])
        curves = {"observed": curves["observed"] - optimism, "apparent": curves["observed"]}
    return pd.DataFrame(curves, pd.Index(points, name="predicted")).clip(0, 1)


def _quantiles(values: Array, weights: Array, shares: Array) -> Array:
    return np.asarray(np.quantile(values, shares, weights=np.maximum(weights, 0), method="inverted_cdf"))
