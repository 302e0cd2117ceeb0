"""Score intervals for rates, quantiles and the AUC, which keep their level where events are few or absent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskresample.core.rows import Array
from daskresample.intervals.shapes import Shape, student_quantile

_FEW_EVENTS = 3


@dataclass(frozen=True)
class Rate(Shape):
    """A share of some trials.

    Attributes:
        trials: The number of independent trials that would give it the same variance (Korn and Graubard 1998).
        freedom: The degrees of freedom of that number, where it is estimated.
        sign: -1 if ``value`` is the negative of the share, as a scorer of errors gives it.
    """

    value: float
    trials: float
    freedom: float = math.inf
    sign: int = 1

    method = "score"
    label = "Wilson score"

    def ends(self, tail: float) -> tuple[float, float]:
        """Wilson's (1927) interval."""
        rate = min(max(self.sign * self.value, 0.0), 1.0)
        low, high = self._low(rate, tail), 1 - self._low(1 - rate, tail)
        return (low, high) if self.sign > 0 else (-high, -low)

    def signed(self, sign: int) -> Rate:
        """This share, or for -1 its negative."""
        return Rate(sign * self.value, self.trials, self.freedom, sign)

    def _low(self, p: float, tail: float) -> float:
        """A few events get the Poisson bound of Brown, Cai and DasGupta (2001, section 4.1.1)."""
        from scipy.special import gammaincinv

        if p <= 0 or math.isinf(self.trials):
            return max(p, 0.0)
        k = student_quantile(self.freedom, tail) ** 2 / self.trials
        low = (p + k / 2 - math.sqrt(k * max(p * (1 - p), 0) + k * k / 4)) / (1 + k)
        if 0.5 < (events := p * self.trials) < _FEW_EVENTS + 0.5 and p < 0.5:
            low = min(low, gammaincinv(events, 2 * tail) / self.trials)
        return float(low)


@dataclass(frozen=True)
class SumOfRates(Shape):
    """A weighted sum of independent rates, whose distances to their own ends add in squares (Newcombe 1998)."""

    rates: Sequence[Rate]
    factors: Sequence[float]

    method = "score"
    label = "Wilson score"

    def ends(self, tail: float) -> tuple[float, float]:
        terms = list(zip(self.rates, self.factors, strict=True))
        centre = sum(factor * rate.value for rate, factor in terms)
        moves = [sorted(factor * (end - rate.value) for end in rate.ends(tail)) for rate, factor in terms]
        down, up = (math.hypot(*side) for side in zip(*moves, strict=True))
        return centre - down, centre + up


@dataclass(frozen=True)
class PairedRates(Shape):
    """Tango's (1998) interval for the difference of two rates on the same rows. At 0 it is McNemar's test.

    Attributes:
        gains: The share of rows that count for the first rate alone, and ``losses`` for the second alone.
        trials: As for a ``Rate``, and so is ``freedom``.
    """

    gains: float
    losses: float
    trials: float
    freedom: float = math.inf

    method = "score"
    label = "Tango score"

    def ends(self, tail: float) -> tuple[float, float]:
        return self._low(self.gains, self.losses, tail), -self._low(self.losses, self.gains, tail)

    def _low(self, gains: float, losses: float, tail: float) -> float:
        """Under a difference d, a row's variance is 2q + d(1 - d), for the likeliest share q of losses."""
        from scipy.optimize import brentq

        seen, reach = gains - losses, student_quantile(self.freedom, tail) / math.sqrt(self.trials)

        def gap(d: float) -> float:
            b = (2 - seen) * d - gains - losses
            q = (math.sqrt(max(b * b + 8 * losses * d * (1 - d), 0)) - b) / 4
            return float(seen - d - reach * math.sqrt(max(2 * q + d * (1 - d), 0)))

        top = seen - 1e-12
        return float(brentq(gap, -1, top, xtol=1e-14)) if top > -1 and gap(top) < 0 < gap(-1) else seen


@dataclass(frozen=True, eq=False)
class QuantileScore(Shape):
    """Woodruff's (1952) interval: the sample's quantiles at the two ends of an interval for the level.

    Attributes:
        ordered: The sorted values, and ``levels`` the share of the weight below the middle of each.
        below: The quantile's level, with the trials that the share of values below it is worth.
    """

    ordered: Array
    levels: Array
    below: Rate

    method = "score"
    label = "Woodruff"

    def ends(self, tail: float) -> tuple[float, float]:

        level = self.below.value
        reach = student_quantile(self.below.freedom, tail) * math.sqrt(level * (1 - level) / self.below.trials)
        low, high = np.interp([level - reach, level + reach], self.levels, self.ordered)
        return float(low), float(high)


@dataclass(frozen=True)
class F1Score(Shape):
    """F1 is 2J / (1 + J), for the rate J of hits among hits, misses and false alarms (Lam and others 2023)."""

    jaccard: Rate

    method = "score"
    label = "Wilson score"

    def ends(self, tail: float) -> tuple[float, float]:
        low, high = (2 * end / (1 + end) for end in self.jaccard.ends(tail))
        return low, high


@dataclass(frozen=True)
class AucScore(Shape):
    """Newcombe's (2006) method 5: the areas within z of their own Hanley-McNeil standard errors of the estimate.

    Attributes:
        variance: That of the replicates. The formula is scaled two thirds of the way to it, but down by 25% at most.
    """

    area: float
    positives: float
    negatives: float
    variance: float = 0.0

    method = "score"
    label = "Newcombe score"

    @property
    def misranked(self) -> float:
        """How many rows of the smaller class the pairs that are out of order amount to."""
        return min(self.positives, self.negatives) * min(self.area, 1 - self.area)

    def ends(self, tail: float) -> tuple[float, float]:
        from scipy.optimize import brentq
        from scipy.special import ndtri

        own = self._variance(self.area)
        scale = ndtri(tail) ** 2 * (max(0.75, (1 + 2 * self.variance / own) / 3) if own > 0 and self.variance else 1)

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
