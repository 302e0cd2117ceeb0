"""The bootstrap's estimates of a model's performance (Efron and Tibshirani 1997; Harrell, Lee and Mark 1996)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.metrics.measure import Measure


class ValidationScores(NamedTuple):
    """What one set of refits shows, for one metric.

    Attributes:
        sign: 1 if low scores are good, else -1.
        apparent: The score of the fit on all the data, on those data.
        chance: Its score if features and target were unrelated: the no-information rate.
        out_of_bag: The refits' score on the rows that they did not see.
        optimism: The mean of a refit's score on its resample less its score on all the data.
        holdout: The refits' mean score on the test set.
    """

    sign: int
    apparent: float
    chance: float
    out_of_bag: float
    optimism: float
    holdout: float


def point_632(seen: ValidationScores) -> float:
    return 0.368 * seen.apparent + 0.632 * seen.out_of_bag


def point_632_plus(seen: ValidationScores) -> float:
    """Equation 32 of Efron and Tibshirani, whose clipping keeps the rate of overfitting from 0 to 1."""
    room = seen.sign * (seen.chance - seen.apparent)
    gap = float(np.minimum(seen.sign * (seen.out_of_bag - seen.apparent), room))
    rate = gap / room if gap > 0 else 0.0
    return point_632(seen) + seen.sign * gap * 0.368 * 0.632 * rate / (1 - 0.368 * rate)


ESTIMATORS: dict[str, Callable[[ValidationScores], float]] = {
    "holdout": lambda seen: seen.holdout,
    "oob": lambda seen: seen.out_of_bag,
    ".632": point_632,
    ".632+": point_632_plus,
    "optimism": lambda seen: seen.apparent - seen.optimism,
}


def memorises(seen: ValidationScores) -> bool:
    """Whether the apparent score is near perfect, and far better than that on unseen rows.

    Perfect is 1 for a positive score that is best high, and else 0. A score that is perfect by chance too, such as
    a mean residual, shows nothing.
    """
    perfect = float(seen.sign < 0 and seen.apparent > 0)
    apparent, unseen, chance = (abs(score - perfect) for score in (seen.apparent, seen.out_of_bag, seen.chance))
    return apparent <= 0.25 * chance and 2 * apparent + 0.02 * chance < unseen < 1e6 * chance


def location_shifted(scores: Array, centre: float, estimate: float, tail: float) -> Array:
    """The percentile interval of some scores, moved from their centre to the estimate (Noma and others 2021)."""
    return np.quantile(scores, [tail, 1 - tail]) - centre + estimate if len(scores) else np.full(2, np.nan)


def validation_scores(
    measures: Sequence[Measure], partial: Partial, apparent: Array, chance: Array, weights: Array | None
) -> list[ValidationScores]:
    evidence, losses = [], iter(partial.get("oob losses", ()))
    for at, measure in enumerate(measures):
        sides = pd.DataFrame(partial["scores"][:, :, at]).reindex(columns=range(4))
        resample, original, unseen, holdout = (side for _, side in sides.items())
        oob = unseen.mean() if measure.losses is None else _mean_by_row(next(losses), partial["oob times"], weights)
        sign = 1 if measure.best == "low" else -1
        evidence.append(
            ValidationScores(sign, apparent[at], chance[at], oob, (resample - original).mean(), holdout.mean())
        )
    return evidence


def _mean_by_row(totals: Array, times: Array, weights: Array | None) -> float:
    """The leave-one-out bootstrap: each row's mean loss when out of the bag, averaged over the rows."""
    counted = (times > 0) * (1.0 if weights is None else weights)
    return float(np.average(totals / np.maximum(times, 1), weights=counted)) if counted.any() else np.nan
