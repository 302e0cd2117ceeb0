"""How far an interval must be widened because its spread is itself estimated from few units.

Hesterberg (2015) reads a bootstrap interval at ``sqrt(n / (n - 1)) * t(n - 1)`` in place of the normal
quantile. Here n - 1 gives way to Satterthwaite's (1946) degrees of freedom, which heavy tails and unequal groups lower.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.inference.jackknife import acceleration, influence
from daskresample.intervals.shapes import student_quantile
from daskresample.intervals.spread import design_freedom, long_run_variance

_LEAST_FREEDOM = 1.5


class Expansion(NamedTuple):
    """What widens an interval. Each field is one float, or has an entry for each number of the statistic.

    Attributes:
        freedom: The degrees of freedom of the standard error.
        inflation: The standard error over the replicates' standard deviation.
        acceleration: BCa's acceleration, or ``None`` to leave bias and skewness uncorrected.
    """

    freedom: Any
    inflation: Any = 1.0
    acceleration: Any = None

    def at(self, position: int) -> Expansion:
        """That of one number."""
        return Expansion(*(part[position] if np.ndim(part) else part for part in self))

    def reach(self, tail: float) -> Any:
        """What takes the place of the normal quantile that has this tail above it."""
        return student_quantile(self.freedom, tail) * self.inflation


def of_design(sizes: Array, masses: Array | None = None) -> Expansion:
    """The expansion for normal units of equal variance.

    Args:
        sizes: How many units each stratum has.
        masses: The rows, or the weight, of each unit.
    """
    return _expansion(2 / max(1, (sizes - 1).sum()) + _imbalance(masses), _lost_to_strata(sizes, sizes))


def of_jackknife(values: Array, blocks: Array, sizes: Array, masses: Array | None = None) -> Expansion:
    """The expansion for leave-one-out values, of which each stratum has ``blocks``. See ``of_design``.

    A variance from n units of excess kurtosis k has the squared relative error 2 / (n - 1) + k / n, which is 2 over
    its degrees of freedom. The second term is the same for blocks of units. Strata add up as in Welch (1947).
    """
    with np.errstate(all="ignore"):
        squares = (influence(values, blocks) ** 2) / np.repeat(np.maximum(1 - 1 / blocks, 0.5), blocks)[:, None]
        squares /= squares.sum(axis=0)
        shares = np.add.reduceat(squares, np.cumsum(blocks) - blocks)
        excess = (squares**2).sum(axis=0) - 3 * (blocks - 1) / (blocks * (blocks + 1.0)) @ shares**2
        normal, lost = 2 / max(1, (sizes - 1).sum()), _lost_to_strata(sizes, sizes)
        if len(blocks) == len(sizes) > 1:
            normal = np.fmax(normal, 2 / np.maximum(sizes - 1, 2) @ shares**2)
            lost = np.where(np.isnan(excess), lost, _lost_to_strata(sizes, shares))
    expansion = _expansion(normal + np.fmax(excess, 0) + _imbalance(masses), lost)
    return expansion._replace(acceleration=acceleration(values, blocks))


def of_replicates(counts: Array, values: Array, sizes: Array, masses: Array | None = None) -> Expansion:
    """The expansion from the infinitesimal jackknife: the covariance of counts and replicates (Efron 2014).

    Args:
        counts: How often each unit occurs, a row per replicate.
    """
    finite = np.isfinite(values)
    with np.errstate(all="ignore"):
        centred = np.where(finite, values - values.sum(axis=0, where=finite) / finite.sum(axis=0), 0)
    expansion = of_jackknife(-(counts.T.astype(float) @ centred), sizes, sizes, masses)
    return expansion._replace(acceleration=np.nan_to_num(expansion.acceleration))


def of_series(series: Array, kept: Array) -> Expansion:
    """The expansion of a block bootstrap, for each column of a series of leave-one-out values.

    The inflation sets the long-run variance against the variance that the blocks give the same series. The acceleration
    is from the skewness of the sums of overlapping batches (Götze and Künsch 1996).

    Args:
        kept: For the lags 0, 1, ..., the chance that two rows so far apart in a resample are in one block.
    """
    from scipy import fft

    n = len(series)
    with np.errstate(all="ignore"):
        centred = (series - series.mean(axis=0)) / np.ptp(series, axis=0)
        size = fft.next_fast_len(n + len(kept), real=True)
        products = fft.irfft(np.abs(fft.rfft(centred, size, axis=0)) ** 2, size, axis=0)[: len(kept)]
        long_run, freedom = long_run_variance(centred)
        inflation = np.sqrt(n * long_run / (2 * kept @ products - products[0]))
        totals, batch = np.cumsum(np.pad(-centred, ((1, 0), (0, 0))), axis=0), max(1, n // freedom // 2)
        sums = totals[batch:] - totals[:-batch]
        skewness = (sums**3).mean(axis=0) / (sums**2).mean(axis=0) ** 1.5 * np.sqrt(batch / n)
    return Expansion(freedom, np.where(np.isfinite(inflation), inflation, 1.0), np.nan_to_num(skewness) / 6)


def of_crossed(values: Array | None, factors: Sequence[Array]) -> Expansion:
    """The expansion of product weights, from each cell's leave-one-out values if there are any.

    Those weights add up the variances clustered by each factor and by cell (Owen and Eckles 2012), where the last
    should be subtracted (Cameron, Gelbart and Miller 2011). The result is kept from falling below a one-way variance
    (MacKinnon, Nielsen and Webb 2024).

    Args:
        factors: For each factor, every cell's level, numbered from 0.
    """
    counts = np.array([levels.max() + 1 for levels in factors])
    fewest = of_design(counts.min(keepdims=True))
    if values is None or len(factors) != 2:
        return fewest
    with np.errstate(all="ignore"):
        cells = influence(values, np.array([len(values)]))
        ways = np.array([[(np.bincount(levels, own) ** 2).sum() for own in cells.T] for levels in factors])
        by_cell, unbiased = (cells**2).sum(axis=0), ways * (counts / np.maximum(counts - 1, 1))[:, None]
        variance = np.maximum(unbiased.sum(axis=0) - by_cell, unbiased.max(axis=0))
        freedom = variance**2 / (1 / np.maximum(counts - 1, 1) @ unbiased**2)
        inflation = np.sqrt(variance / (ways.sum(axis=0) + by_cell))
    return Expansion(np.fmax(freedom, fewest.freedom), np.where(np.isfinite(inflation), inflation, fewest.inflation))


def _expansion(relative_variance: Any, lost: Any) -> Expansion:
    """Strata lose a known share of the variance. Few degrees of freedom lose at least one unit's worth."""
    freedom = np.maximum(2 / relative_variance, _LEAST_FREEDOM)
    return Expansion(freedom, np.sqrt(np.maximum(1 + 1 / freedom, 1 / (1 - lost))))


def _lost_to_strata(sizes: Array, shares: Array) -> Any:
    """Resampling a stratum of n units loses 1 / n of its share of the variance (Rao and Wu 1988)."""
    several = sizes > 1
    return 1 / sizes[several] @ shares[several] / shares[several].sum(axis=0)


def _imbalance(masses: Array | None) -> float:
    """What unequal units add to 2 / freedom: their number counts as Kish's (1965) effective one."""
    if masses is None or np.count_nonzero(masses) < 2:
        return 0.0
    return 2 / design_freedom(masses) - 2 / (len(masses) - 1)
