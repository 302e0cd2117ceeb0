"""Intervals for a score that hold in small samples: Wilson's for a rate, and one that allows for skewness."""

from __future__ import annotations

import math
from dataclasses import dataclass

from daskresample.inference.choice import ROUNDING
from daskresample.intervals.spread import margin
from daskresample.intervals.tails import least_skewness

# A larger skewness is mostly that of one stray value, which has already moved the estimate towards the tail.
_MOST_SKEWNESS, _MOST_SHORTENING = 0.8, 0.3


@dataclass(frozen=True)
class Uncertainty:
    """What is known of an estimate's sampling distribution.

    Attributes:
        df: The degrees of freedom of ``se``.
        skewness: That of the estimate: for a mean of n values, theirs over the root of n.
        trials: For a rate, how many independent trials it rests on if its ``se`` is 0. Otherwise ``None``.
        sure: How much of the skewness a bound makes sure of. Only that shortens the interval on its other side.
    """

    se: float
    df: float
    skewness: float = 0.0
    trials: float | None = None
    sure: float = 0.0

    @property
    def label(self) -> str:
        """The method's name in a sentence."""
        return "Student's t with a correction for skewness" if self.trials is None else "Wilson's score method"

    def ends(self, estimate: float, level: float, bias: float = 0.0) -> tuple[float, float]:
        """The interval around an estimate.

        Args:
            bias: How many standard errors higher the truth may be. It counts as further error on its own side.
        """
        t, stretch = margin(1.0, self.df, level), [math.hypot(1, max(side * bias, 0)) for side in (-1, 1)]
        if self.trials is not None:
            rate = min(max(estimate, 0.0), 1.0)
            trials = rate * (1 - rate) / self.se**2 if self.se > ROUNDING and 0 < rate < 1 else self.trials
            return wilson(rate, trials, t * stretch[0])[0], wilson(rate, trials, t * stretch[1])[1]
        short, long = t / (1 + self.sure * t / 3), _reach(t, abs(self.skewness))
        down, up = (short, long) if self.skewness >= 0 else (long, short)
        return estimate - self.se * down * stretch[0], estimate + self.se * up * stretch[1]


def wilson(rate: float, trials: float, t: float) -> tuple[float, float]:
    """The rates p with ``(rate - p)² <= t² p (1 - p) / trials`` (Wilson 1927).

    For dependent or weighted trials, ``trials`` is the number of independent ones that would give the same variance:
    the effective sample size of Kish (1965), "Survey sampling".
    """
    pull = t * t / trials
    centre, half = rate + pull / 2, math.sqrt(pull * rate * (1 - rate) + pull * pull / 4)
    return min((centre - half) / (1 + pull), rate), max((centre + half) / (1 + pull), rate)


def bounded(se: float, df: float, seen: float, from_bound: float, dispersion: float) -> Uncertainty:
    """The uncertainty of an estimate that lies ``from_bound`` above its least value, or below its greatest.

    Args:
        seen: The skewness that the sample shows.
        dispersion: That of the values that the estimate averages.
    """
    if not 0 < abs(from_bound) < math.inf:
        return Uncertainty(se, df, seen)
    side, relative = math.copysign(1, from_bound), se / abs(from_bound)
    assumed = min(max(side * seen, least_skewness(relative, dispersion)), _MOST_SKEWNESS)
    return Uncertainty(se, df, side * assumed, sure=min(2 * relative, _MOST_SHORTENING, df / 100))


def _reach(t: float, g: float) -> float:
    """How many standard errors the interval reaches into a tail of skewness g.

    This is the Cornish-Fisher expansion of a studentized mean, ``t + g (2t² + 1) / 6 + 5 g² t (4t² - 1) / 72`` (Hall
    1992, "The bootstrap and Edgeworth expansion", chapter 2). Terms that would shorten it are left out,
    as they rest on the sample's fourth moment.
    """
    return t + g * (2 * t * t + 1) / 6 + 5 * g * g * t * max(4 * t * t - 1, 0.0) / 72
