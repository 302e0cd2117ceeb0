"""Score intervals for rates and for the AUC, which keep their level where events are few or absent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from daskresample.inference.bootstrap_intervals import InvertedTest

_FEW_EVENTS = 3


class Rate(NamedTuple):
    """A share of some trials.

    Attributes:
        trials: The number of independent trials that would make it as sure (Korn and Graubard 1998).
        freedom: The degrees of freedom of that number, where it is estimated.
    """

    value: float
    trials: float
    freedom: float = math.inf

    def ends(self, tail: float) -> tuple[float, float]:
        """Wilson's (1927) interval."""
        return self._low(self.value, tail), 1 - self._low(1 - self.value, tail)

    def _low(self, p: float, tail: float) -> float:
        """A few events get the Poisson bound of Brown, Cai and DasGupta (2001, section 4.1.1)."""
        from scipy.special import gammaincinv, stdtrit

        if p <= 0 or math.isinf(self.trials):
            return max(p, 0.0)
        k = stdtrit(self.freedom, tail) ** 2 / self.trials
        low = (p + k / 2 - math.sqrt(k * max(p * (1 - p), 0) + k * k / 4)) / (1 + k)
        if 0.5 < (events := p * self.trials) < _FEW_EVENTS + 0.5 and p < 0.5:
            low = min(low, gammaincinv(events, 2 * tail) / self.trials)
        return float(low)


@dataclass(frozen=True)
class SumOfRates(InvertedTest):
    """A weighted sum of independent rates, whose distances to their own ends add in squares (Newcombe 1998)."""

    rates: Sequence[Rate]
    factors: Sequence[float] = (1.0,)

    method = "score"
    label = "Wilson score"

    def ends(self, tail: float) -> tuple[float, float]:
        terms = list(zip(self.rates, self.factors, strict=True))
        centre = sum(factor * rate.value for rate, factor in terms)
        moves = [sorted(factor * (end - rate.value) for end in rate.ends(tail)) for rate, factor in terms]
        down, up = (math.hypot(*side) for side in zip(*moves, strict=True))
        return centre - down, centre + up


@dataclass(frozen=True)
class F1Score(InvertedTest):
    """F1 is 2J / (1 + J), for the rate J of hits among hits, misses and false alarms (Lam and others 2023)."""

    jaccard: Rate

    method = "score"
    label = "Wilson score"

    def ends(self, tail: float) -> tuple[float, float]:
        low, high = (2 * end / (1 + end) for end in self.jaccard.ends(tail))
        return low, high


@dataclass(frozen=True)
class AucScore(InvertedTest):
    """Newcombe's (2006) method 5: the areas within z of their own Hanley-McNeil standard errors of the estimate.

    Attributes:
        variance: That of the replicates. Where it exceeds the formula's, the formula is scaled up to it.
    """

    area: float
    positives: int
    negatives: int
    variance: float = 0.0

    method = "score"
    label = "Newcombe score"

    def ends(self, tail: float) -> tuple[float, float]:
        from scipy.optimize import brentq
        from scipy.special import ndtri

        own = self._variance(self.area)
        scale = ndtri(tail) ** 2 * (max(1, self.variance / own) if own > 0 else 1)

        def low(area: float) -> float:
            def gap(other: float) -> float:
                return float(area - other - math.sqrt(scale * self._variance(other)))

            top = min(area, 1 - 1e-12)
            return float(brentq(gap, 0, top, xtol=1e-14)) if area > 0 and gap(top) < 0 else area

        return low(self.area), 1 - low(1 - self.area)

    def _variance(self, area: float) -> float:
        others = (self.positives + self.negatives) / 2 - 1
        pairs = self.positives * self.negatives
        return area * (1 - area) * (1 + others * ((1 - area) / (2 - area) + area / (1 + area))) / pairs
