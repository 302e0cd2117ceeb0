"""The shapes of intervals: what turns an estimate and its standard error into two ends at any level."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from daskresample.core.rows import Array
from daskresample.intervals import constants

ALTERNATIVES = ("two-sided", "less", "greater")


def student_quantile(freedom: Any, tail: float) -> Any:
    """The value with this tail above it in Student's distribution, which is normal for infinite ``freedom``."""
    from scipy.special import stdtrit

    return -stdtrit(freedom, tail)


class Shape:
    """An interval at every level.

    Attributes:
        method: Its short name. ``label`` is the one to print.
        value: The estimate that it lies around.
        draws: How many random draws its ends rest on.
    """

    method: ClassVar[str]
    label: Any
    value: Any
    draws = 0

    def ends(self, tail: float) -> tuple[float, float]:
        """The interval that leaves this probability out on each side."""
        raise NotImplementedError

    def two_sided(self, null: float) -> float | None:
        """The p-value, if computing it is quicker than searching for it."""
        return None

    def around(self, value: float) -> Self:
        """The same interval around another estimate."""
        return replace(self, value=value)  # type: ignore[type-var]


@dataclass(frozen=True)
class SkewedT(Shape):
    """Student's interval, lengthened towards the estimate's long tail. Without skewness or a bound it is Student's.

    Attributes:
        error: The standard error, which has ``freedom`` degrees of freedom.
        skewness: The estimate's skewness, as the sample shows it.
        bound: The nearer end of the range of values, such as 0 for a loss. The long tail is on the other side.
        dispersion: The variance over the squared mean of the losses that the estimate averages.
        root: Whether the estimate is the root of a mean square. The interval is then the root of that one's.
    """

    value: float
    error: float
    freedom: float
    skewness: float = 0.0
    bound: float = math.inf
    dispersion: float = 0.0
    root: bool = False

    method = "skewed_t"

    @property
    def label(self) -> str:
        return "skewness-corrected t" if self.skewness or math.isfinite(self.bound) else "t"

    def ends(self, tail: float) -> tuple[float, float]:
        if self.root:
            squared = replace(self, value=self.value**2, error=2 * abs(self.value) * self.error, root=False)
            low, high = (math.sqrt(max(end, 0)) for end in squared.ends(tail))
            return (low, high) if self.value >= 0 else (-high, -low)
        t, (skewness, shortening) = float(student_quantile(self.freedom, tail)), self._assumed_skewness()
        # The Cornish-Fisher expansion of a studentized mean (Hall 1992, chapter 2), less the terms in the kurtosis.
        long = t + abs(skewness) * (2 * t * t + 1) / 6 + 5 * skewness**2 * t * max(4 * t * t - 1, 0) / 72
        short = t / (1 + shortening * t / 3)
        down, up = (short, long) if skewness >= 0 else (long, short)
        low, high = self.value - self.error * down, self.value + self.error * up
        return (max(low, self.bound), high) if self.bound < self.value else (low, high)

    def _assumed_skewness(self) -> tuple[float, float]:
        """The skewness that lengthens one side, and the smaller one that shortens the other.

        The samples whose intervals miss are those that lack the long tail, so they understate the skewness too. A mean
        of gamma values has twice its relative error, which is therefore the least that is assumed.
        """
        distance = self.value - self.bound
        if not 0 < abs(distance) < math.inf:
            return self.skewness, 0.0
        side, relative = math.copysign(1, distance), self.error / abs(distance)
        least = relative * float(np.clip(0.5 + self.dispersion, *constants.SKEWNESS_MULTIPLES))
        assumed = min(max(side * self.skewness, least), constants.MOST_SKEWNESS)
        return side * assumed, min(2 * relative, constants.MOST_SHORTENING, self.freedom / 100)


@dataclass(frozen=True)
class Abc(Shape):
    """BCa for a linear statistic, without replicates (DiCiccio and Efron 1992), at Student's quantile.

    Each field may be an array, with an entry for each number of a statistic.
    """

    value: Any
    error: Any
    freedom: Any
    acceleration: Any = 0.0

    method = "abc"

    @property
    def label(self) -> str:
        return "expanded ABC" if np.any(self.acceleration) else "t"

    def ends(self, tail: float) -> tuple[Any, Any]:
        """An end lies ``w / (1 - a w)²`` standard errors away, for ``w = a + t``, and no nearer than the normal one."""
        a = np.nan_to_num(self.acceleration)
        t, z = student_quantile(self.freedom, tail), student_quantile(math.inf, tail)
        low, high = ((a + side * t) / (1 - a * (a + side * min(z, 3))) ** 2 for side in (-1, 1))
        return self.value + self.error * np.minimum(low, -z), self.value + self.error * np.maximum(high, z)


def dispersion(values: Array, weights: Array | None = None) -> float:
    """The variance of some values over their squared mean. For squared errors it is their kurtosis less 1."""
    mean = np.average(values, weights=weights)
    return float(np.average((values / mean - 1) ** 2, weights=weights)) if 0 < abs(mean) < math.inf else 0.0


def between(shape: Shape, estimates: Sequence[float], tail: float) -> tuple[float, float]:
    """The interval of a value that lies somewhere between the targets of several estimates (Imbens and Manski 2004).

    The value cannot be at both ends of that range. So the longer the range, the nearer each end is to one-sided.
    """
    from scipy.optimize import brentq
    from scipy.special import ndtr, ndtri

    if (least := min(estimates)) == (most := max(estimates)):
        return shape.around(least).ends(tail)
    low, high = shape.around((least + most) / 2).ends(float(ndtr(-1)))
    if tail < 0.25 and 0 < (gap := 2 * (most - least) / (high - low or np.inf)) < np.inf:
        z = brentq(lambda z: ndtr(-z) + ndtr(-z - gap) - 2 * tail, -1, 1 - ndtri(tail))
        tail = float(ndtr(-z))
    return shape.around(least).ends(tail)[0], shape.around(most).ends(tail)[1]


def inverted(
    ends: Callable[[float], Sequence[float]], null: float, alternative: str, least: float = 1e-12, rounding: float = 0.0
) -> float:
    """The p-value that agrees with an interval: the smallest tail at which it leaves the null out.

    Args:
        ends: Gives the interval that has a given tail on each side.
        least: The smallest tail that the interval can resolve.
        rounding: A null that is no farther from an end counts as inside.
    """
    from scipy.special import ndtr, ndtri

    def tail_beyond(side: int) -> float:
        def excludes(z: float) -> bool:
            return bool((2 * side - 1) * (null - ends(float(ndtr(z)))[side]) > rounding)

        outside, inside = 0.0, float(ndtri(least))
        if not excludes(outside):
            return 0.5
        if excludes(inside):
            return least
        for _ in range(32):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if excludes(middle) else (middle, outside)
        return float(ndtr(outside))

    below, above = tail_beyond(0), tail_beyond(1)
    if alternative == "two-sided":
        return min(1.0, 2 * min(below, above))
    own, other = (below, above) if alternative == "greater" else (above, below)
    return own if own < 0.5 else 1 - other
