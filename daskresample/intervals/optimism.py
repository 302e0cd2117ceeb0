"""Bootstrap estimates of a model's performance (Efron and Tibshirani 1997; Harrell, Lee and Mark 1996)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.intervals.expansion import Expansion, abc_ends
from daskresample.intervals.mean_square import MeanSquare
from daskresample.intervals.rates import Rate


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


class Noise(NamedTuple):
    """How a score varies with the rows that it is measured on: as a rate does, or else by a standard error.

    Attributes:
        squares: For a mean of squares or its root, what its interval needs besides the score and the error.
    """

    error: float = 0.0
    expansion: Expansion = Expansion(np.inf)
    rate: Rate | None = None
    squares: MeanSquare | None = None

    def ends(self, score: float, tail: float) -> tuple[float, float]:
        """The interval about a score."""
        if self.rate:
            return self.rate._replace(value=float(np.clip(score, 0, 1))).ends(tail)
        if self.squares and score > 0:
            value, power = score ** (1 / self.squares.power), self.squares.power
            return replace(self.squares, value=value, error=self.error * value / score / power).ends(tail)
        return abc_ends(score, self.error, self.expansion, tail)

    def between(self, scores: Sequence[float], tail: float) -> tuple[float, float]:
        """The interval of a value that is somewhere among those that the scores estimate (Imbens and Manski 2004).

        The value cannot be at both ends of that range. So the longer the range, the nearer each end's tail to double.
        """
        from scipy.optimize import brentq
        from scipy.special import ndtr, ndtri

        least, most = min(scores), max(scores)
        low, high = self.ends((least + most) / 2, float(ndtr(-1)))
        if tail < 0.25 and 0 < (gap := 2 * (most - least) / (high - low or np.inf)) < np.inf:
            z = brentq(lambda z: ndtr(-z) + ndtr(-z - gap) - 2 * tail, -1, 1 - ndtri(tail))
            tail = float(ndtr(-z))
        return self.ends(least, tail)[0], self.ends(most, tail)[1]


class Uncertainty(NamedTuple):
    """What one metric's intervals are made from.

    Attributes:
        own: The noise of an estimate from the training data.
        test: That of a score on the test set, where the fit on all the training data has ``test_score``.
    """

    own: Noise | None
    test: Noise | None = None
    test_score: float = np.nan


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
