"""Confidence intervals from the replicates of one number (Davison and Hinkley 1997, chapter 5)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.intervals.expansion import Expansion
from daskresample.intervals.shapes import Shape, inverted

_NORMAL = NormalDist()
# A quantile is read off the replicates as long as this many lie beyond it.
_BEYOND = 5


class Undefined(Exception):
    """A method has no answer for these replicates. The message is the reason."""


@dataclass(eq=False)
class Replicates:
    """What an interval is made from.

    Attributes:
        values: The finite replicates.
        acceleration: BCa's acceleration.
        errors: The standard error of each replicate, and ``error`` that of the estimate.
        expansion: What widens the expanded interval, which stays within the ``limits``.
        test: An interval of another shape, which replaces the expanded one.
    """

    estimate: float
    values: Array
    acceleration: float = math.nan
    errors: Array | None = None
    error: float = math.nan
    expansion: Expansion | None = None
    limits: tuple[float, float] = (-math.inf, math.inf)
    test: Shape | None = None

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


def expanded(draws: Replicates, tail: float) -> Ends:
    """The BCa or percentile interval, read at Student's quantile in place of the normal one (Hesterberg 2015).

    Past the outermost few replicates, the quantiles go on in a straight line against the normal ones.
    """
    if draws.test:
        return Ends(*draws.test.ends(tail), 0.5)
    scores = _expanded_scores(draws, tail)
    read = np.clip(scores, -_farthest(draws), _farthest(draws))
    ends, inner = np.quantile(draws.values, [[*map(_NORMAL.cdf, z)] for z in (read, read - np.sign(read))])
    low, high = np.clip(ends + np.abs(scores - read) * (ends - inner), *draws.limits)
    return Ends(low, high, tail)


INTERVALS: dict[str, Callable[[Replicates, float], Ends]] = {
    "expanded": expanded,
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
        fallbacks: By position, why the percentile interval, expanded if the method is, stands in for the method.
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
        constant &= len(draws.values) < 2 or (draws.constant and not draws.test)
        own, reason = _ends(draws, method, tail)
        ends.append(own)
        fallbacks |= {at: reason} if reason else {}
    return Intervals(np.array(ends), fallbacks, constant)


def _ends(draws: Replicates, method: str, tail: float) -> tuple[Ends, str]:
    """One number's interval, and why a percentile interval stands in, if it does."""
    if len(draws.values) < 2:
        return Ends(math.nan, math.nan, math.nan), ""
    try:
        return INTERVALS["percentile" if draws.constant and method == "bca" else method](draws, tail), ""
    except Undefined as reason:
        plain = expanded(uncorrected(draws), tail) if draws.expansion else percentile(draws, tail)
        return plain, "" if draws.constant else str(reason)


def uncorrected(draws: Replicates) -> Replicates:
    """The same replicates, for an interval that is always defined."""
    return replace(draws, test=None, expansion=draws.expansion and draws.expansion._replace(acceleration=None))


def pvalue(draws: Replicates, method: str, null: float, alternative: str) -> float:
    """The p-value that agrees with the interval. One that rests on B replicates is at least 1 / (B + 1) a side."""
    if len(draws.values) < 2:
        return math.nan
    if draws.test and (either := draws.test.two_sided(null)) is not None:
        towards = (draws.estimate > null) == (alternative == "greater")
        return either if alternative == "two-sided" else either / 2 if towards else 1 - either / 2
    least = 1e-16 if draws.test else 1 / (len(draws.values) + 1)
    return inverted(lambda tail: _ends(draws, method, tail)[0], null, alternative, least, draws.rounding)


def monte_carlo_error(draws: Replicates, tail: float, method: str) -> float:
    """The standard deviation over seeds of the less certain end of a default interval.

    The share of replicates below an end is binomial. BCa's bias correction, a share too, moves both ends.
    """
    if draws.test:
        if not (count := draws.test.draws):
            return 0.0
        step = min(math.sqrt(2 * tail * (1 - 2 * tail) / count) / 2, tail / 2)
        wide, narrow = (np.array(_ends(draws, method, tail + side * step)[0][:2]) for side in (-1, 1))
        return float(np.abs(wide - narrow).max() / 2)
    levels, gains, corrected = [tail, 1 - tail], np.ones(2), method == "bca"
    if draws.expansion:
        scores, corrected = _expanded_scores(draws, tail), draws.expansion.acceleration is not None
        read = np.clip(scores, -_farthest(draws), _farthest(draws))
        levels, gains = [*map(_NORMAL.cdf, read)], 1 + np.abs(scores - read)
    elif corrected:
        levels = _bca_levels(draws, tail)
    count, errors = len(draws.values), []
    below = _share_below(draws) if corrected else 0.5
    for level in levels:
        pull = 2 * _density_at(level) / _density_at(below) if corrected else 0.0
        variance = level * (1 - level) + pull**2 * below * (1 - below) - 2 * pull * (min(level, below) - level * below)
        step = 2 * max(math.sqrt(max(variance, 0) / count), 1 / count)
        span = np.clip([level - step, level + step], 0, 1)
        errors.append(np.ptp(np.quantile(draws.values, span)) / np.ptp(span) * step / 2)
    return float(max(errors * gains))


def _farthest(draws: Replicates) -> float:
    return -_NORMAL.inv_cdf(min(_BEYOND / len(draws.values), 0.025))


def _expanded_scores(draws: Replicates, tail: float) -> Array:
    """The normal scores of the two ends.

    BCa may move an end outwards only: in a small sample, skewness is as often one stray value as the population's.
    """
    assert draws.expansion is not None
    sides, z = np.array([-1, 1]), -_NORMAL.inv_cdf(tail)
    reach, acceleration = draws.expansion.reach(tail), draws.expansion.acceleration
    if acceleration is None:
        return np.asarray(sides * reach)
    bias = _bias_correction(draws, acceleration)
    scores = bias + (bias + sides * reach) / np.maximum(1 - acceleration * (bias + sides * z), 0.25)
    return np.asarray(sides * np.maximum(sides * scores, min(z, reach)))


def _density_at(level: float) -> float:
    return _NORMAL.pdf(_NORMAL.inv_cdf(level)) if 0 < level < 1 else 0.0


def _share_below(draws: Replicates) -> float:
    """Ties count half, so that a discrete statistic is not taken for a biased one."""
    distances, rounding = draws.values - draws.estimate, draws.rounding
    return float(np.mean(distances < -rounding) + np.mean(distances <= rounding)) / 2


def _bias_correction(draws: Replicates, acceleration: float) -> float:
    below = _share_below(draws)
    if math.isnan(acceleration):
        raise Undefined("the jackknife values are all equal or not all defined, so there is no acceleration")
    if not 0 < below < 1:
        raise Undefined("every replicate lies on one side of the estimate")
    return _NORMAL.inv_cdf(below)


def _bca_levels(draws: Replicates, tail: float) -> list[float]:
    bias = _bias_correction(draws, draws.acceleration)
    shifts = [bias + _NORMAL.inv_cdf(tail), bias - _NORMAL.inv_cdf(tail)]
    if any(draws.acceleration * shift >= 1 for shift in shifts):
        raise Undefined("the acceleration is too large for this level")
    return [_NORMAL.cdf(bias + shift / (1 - draws.acceleration * shift)) for shift in shifts]
