"""Confidence intervals from the replicates of one number (Davison and Hinkley 1997, chapter 5)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array

_NORMAL = NormalDist()


class Undefined(Exception):
    """A method has no answer for these replicates. The message is the reason."""


@dataclass(eq=False)
class Replicates:
    """What an interval is made from.

    Attributes:
        values: The finite replicates.
        acceleration: BCa's acceleration.
        errors: The standard error of each replicate, and ``error`` that of the estimate.
    """

    estimate: float
    values: Array
    acceleration: float = math.nan
    errors: Array | None = None
    error: float = math.nan

    @cached_property
    def rounding(self) -> float:
        """The distance within which two values count as tied."""
        return 1e-14 * abs(self.estimate) + 1e-10 * float(np.median(np.abs(self.values - self.estimate)))

    @cached_property
    def constant(self) -> bool:
        return bool(np.ptp(self.values) <= self.rounding)


class Ends(NamedTuple):
    """An interval, with the smallest share of the replicates that lies beyond a quantile it reads."""

    low: float
    high: float
    tail: float


def spread(values: Array) -> float:
    """The standard deviation, scaled on the way so that tiny and huge values survive being squared."""
    if len(values) < 2:
        return math.nan
    distances = values - values[0]
    largest = np.abs(distances).max()
    return float(largest and largest * (distances / largest).std(ddof=1))


def percentile(draws: Replicates, tail: float) -> Ends:
    low, high = np.quantile(draws.values, [tail, 1 - tail])
    return Ends(low, high, tail)


def basic(draws: Replicates, tail: float) -> Ends:
    low, high, _ = percentile(draws, tail)
    return Ends(2 * draws.estimate - high, 2 * draws.estimate - low, tail)


def normal(draws: Replicates, tail: float) -> Ends:
    centre = 2 * draws.estimate - draws.values.mean()
    reach = -_NORMAL.inv_cdf(tail) * spread(draws.values)
    return Ends(centre - reach, centre + reach, 0.5)


def bca(draws: Replicates, tail: float) -> Ends:
    levels = _bca_levels(draws, tail)
    low, high = np.quantile(draws.values, levels)
    return Ends(low, high, min(levels[0], 1 - levels[1]))


def studentized(draws: Replicates, tail: float) -> Ends:
    """A resample without spread has an infinite pivot, which matters only if an end falls among those."""
    assert draws.errors is not None
    if not draws.error > 0:
        raise Undefined("the estimate's standard error is zero or undefined")
    if missing := np.count_nonzero(np.isnan(draws.errors)):
        raise Undefined(f"the standard error of {missing:,} resamples is undefined")
    distances = draws.values - draws.estimate
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = np.where(draws.errors > 1e-9 * draws.error, draws.errors, 0)
        pivots = np.where(np.abs(distances) > draws.rounding, distances / errors, 0)
        low, high = np.quantile(pivots, [tail, 1 - tail])
    if not np.isfinite([low, high]).all():
        raise Undefined(f"{np.count_nonzero(np.isinf(pivots)):,} resamples have a standard error of zero")
    return Ends(draws.estimate - high * draws.error, draws.estimate - low * draws.error, tail)


INTERVALS: dict[str, Callable[[Replicates, float], Ends]] = {
    "bca": bca,
    "percentile": percentile,
    "basic": basic,
    "normal": normal,
    "studentized": studentized,
}


class Intervals(NamedTuple):
    """The intervals of several numbers.

    Attributes:
        ends: A row of ``Ends`` for each.
        fallbacks: By position, why the percentile interval stands in for the method.
        constant: Whether no number varies.
    """

    ends: Array
    fallbacks: dict[int, str]
    constant: bool


def intervals(columns: Iterable[Replicates], method: str, tail: float) -> Intervals:
    """Each number's interval. Equal replicates give one of no width, and fewer than two give NaN."""
    fallbacks: dict[int, str] = {}
    ends, constant = [], True
    for at, draws in enumerate(columns):
        if len(draws.values) < 2:
            ends.append(Ends(math.nan, math.nan, math.nan))
            continue
        constant &= draws.constant
        try:
            ends.append(INTERVALS["percentile" if draws.constant and method == "bca" else method](draws, tail))
        except Undefined as reason:
            fallbacks |= {} if draws.constant else {at: str(reason)}
            ends.append(percentile(draws, tail))
    return Intervals(np.array(ends), fallbacks, constant)


def monte_carlo_error(draws: Replicates, tail: float, corrected: bool) -> float:
    """The standard deviation over seeds of the less certain end of a percentile or BCa interval.

    The share of replicates below an end is binomial. BCa's bias correction, a share too, moves both ends.
    """
    count, errors = len(draws.values), []
    below = _share_below(draws) if corrected else 0.5
    for level in _bca_levels(draws, tail) if corrected else (tail, 1 - tail):
        pull = 2 * _density_at(level) / _density_at(below) if corrected else 0.0
        variance = level * (1 - level) + pull**2 * below * (1 - below) - 2 * pull * (min(level, below) - level * below)
        step = 2 * max(math.sqrt(max(variance, 0) / count), 1 / count)
        span = np.clip([level - step, level + step], 0, 1)
        errors.append(np.ptp(np.quantile(draws.values, span)) / np.ptp(span) * step / 2)
    return float(max(errors))


def _density_at(level: float) -> float:
    return _NORMAL.pdf(_NORMAL.inv_cdf(level)) if 0 < level < 1 else 0.0


def _share_below(draws: Replicates) -> float:
    """Ties count half, so that a discrete statistic is not taken for a biased one."""
    distances, rounding = draws.values - draws.estimate, draws.rounding
    return float(np.mean(distances < -rounding) + np.mean(distances <= rounding)) / 2


def _bca_levels(draws: Replicates, tail: float) -> list[float]:
    below = _share_below(draws)
    if math.isnan(draws.acceleration):
        raise Undefined("the jackknife values are all equal or not all defined, so there is no acceleration")
    if not 0 < below < 1:
        raise Undefined("every replicate lies on one side of the estimate")
    bias = _NORMAL.inv_cdf(below)
    shifts = [bias + _NORMAL.inv_cdf(tail), bias - _NORMAL.inv_cdf(tail)]
    if any(draws.acceleration * shift >= 1 for shift in shifts):
        raise Undefined("the acceleration is too large for this level")
    return [_NORMAL.cdf(bias + shift / (1 - draws.acceleration * shift)) for shift in shifts]
