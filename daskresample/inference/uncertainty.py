"""Intervals for a score that hold in small samples: Wilson's for a rate, and one that allows for skewness."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from daskresample.core.rows import Array
from daskresample.inference.choice import ROUNDING
from daskresample.inference.spread import margin


@dataclass(frozen=True)
class Uncertainty:
    """What is known of an estimate's sampling distribution.

    Attributes:
        df: The degrees of freedom of ``se``.
        skewness: That of the estimate: for a mean of n values, theirs over the root of n.
        trials: For a rate, how many independent trials it rests on if its ``se`` is 0. Otherwise ``None``.
    """

    se: float
    df: float
    skewness: float = 0.0
    trials: float | None = None

    @property
    def label(self) -> str:
        """The method's name in a sentence."""
        return "Student's t with a correction for skewness" if self.trials is None else "Wilson's score method"

    def ends(self, estimate: float, level: float) -> tuple[float, float]:
        """The interval around an estimate."""
        t = margin(1.0, self.df, level)
        if self.trials is None:
            low, high = (self.se * _reach(t, max(side * self.skewness, 0.0)) for side in (-1, 1))
            return estimate - low, estimate + high
        rate = min(max(estimate, 0.0), 1.0)
        varies = self.se > ROUNDING and 0 < rate < 1
        return wilson(rate, rate * (1 - rate) / self.se**2 if varies else self.trials, t)


def wilson(rate: float, trials: float, t: float) -> tuple[float, float]:
    """The rates p with ``(rate - p)² <= t² p (1 - p) / trials`` (Wilson 1927).

    For dependent or weighted trials, ``trials`` is the number of independent ones that would give the same variance:
    the effective sample size of Kish (1965), "Survey sampling".
    """
    pull = t * t / trials
    centre, half = rate + pull / 2, math.sqrt(pull * rate * (1 - rate) + pull * pull / 4)
    return min((centre - half) / (1 + pull), rate), max((centre + half) / (1 + pull), rate)


def skewness(deviations: Array) -> float:
    """The skewness of a sum of independent terms, from one value of each. It lies between -1 and 1."""
    size = math.sqrt(deviations @ deviations)
    scaled = deviations / size if size else deviations
    return float(np.dot(scaled * scaled, scaled))


def at_least_gamma(seen: float, se: float, from_bound: float) -> float:
    """The skewness to assume of an estimate that lies ``from_bound`` above its least value, or below its greatest.

    The samples that miss are those that lack the tail, and they understate the skewness too. So it is taken to be
    at least that of a gamma variable with the same mean and variance, ``2 se / mean``.
    """
    if not 0 < abs(from_bound) < math.inf:
        return seen
    gamma = min(2 * se / abs(from_bound), 1.0)
    return max(seen, gamma) if from_bound > 0 else min(seen, -gamma)


def _reach(t: float, g: float) -> float:
    """How many standard errors the interval reaches into a tail of skewness g.

    This is the Cornish-Fisher expansion of a studentized mean, ``t + g (2t² + 1) / 6 + 5 g² t (4t² - 1) / 72`` (Hall
    1992, "The bootstrap and Edgeworth expansion", chapter 2). Terms that would shorten the interval are
    left out, as they rest on the sample's fourth moment or, on the other side, on a skewness that may be too large.
    """
    return t + g * (2 * t * t + 1) / 6 + 5 * g * g * t * max(4 * t * t - 1, 0.0) / 72
