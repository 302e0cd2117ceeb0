"""Gathers what the default interval needs under each bootstrap scheme."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.bound_statistics import BoundStatistic, BuiltinStatistic
from daskresample.evaluators.fixed_scores import Scores
from daskresample.inference.jackknife import LeftOut
from daskresample.intervals import expansion
from daskresample.intervals.expansion import Expansion
from daskresample.intervals.mean_squares import mean_square_intervals
from daskresample.intervals.of_rates import score_intervals
from daskresample.intervals.resampled import Resampled
from daskresample.schemes.blocks import BlockResamples
from daskresample.schemes.parametric import Simulations
from daskresample.schemes.poisson import CrossedCopies, PoissonCopies, poisson_weights
from daskresample.schemes.resamples import Resamples
from daskresample.schemes.residuals import NewErrors
from daskresample.schemes.units import Units
from daskresample.statistics.moments import OfTotals
from daskresample.statistics.quantile import Quantile, QuantileDifference
from daskresample.statistics.sums import FromSums

# With more units, their influence is not worth estimating from the replicates. Nor do further draws add much.
MOST_UNITS = 1_000
_MOST_DRAWS = 2_000
_MOST_SERIES = 50
_NO_ROWS = (
    "With few labels in a column, a resample can hold no rows or lack a level. Cluster by the other column alone."
)


def with_default_interval(
    resampled: Resampled, statistic: BoundStatistic, scheme: Resamples, left_out: LeftOut | None
) -> Resampled:
    """The replicates with their expansion, and the score interval of any rate."""
    units = scheme.units
    if scheme.rate != 0.5:  # The limit is not normal, and need not be symmetric.
        return replace(resampled, default="basic")
    if isinstance(scheme, PoissonCopies):
        rows = np.bincount(units.spread(None)) if units.grouped else None
        return with_poisson_interval(resampled, scheme.seed, units.count, scheme.ids, rows, limits_of(statistic))
    if isinstance(scheme, Simulations):
        found = expansion.of_design(units.sizes)._replace(acceleration=_skewness(resampled.values) / 6)
        return replace(resampled, default="expanded", expansion=found, if_undefined="Check what simulate can return.")
    masses = unit_masses(statistic, scheme)
    if left_out is not None:
        found = expansion.of_jackknife(*left_out, units.sizes, masses)
    elif isinstance(scheme, BlockResamples):
        found = _of_blocks(statistic, scheme)
    elif isinstance(scheme, CrossedCopies):
        closed = statistic.closed_jackknife(units)
        found = expansion.of_crossed(closed() if closed else None, scheme.factors)
    elif isinstance(scheme, NewErrors):
        found = expansion.of_design(units.sizes, masses)
    else:
        found = _from_replicates(resampled, scheme.counts, units.sizes, masses)
    has_rates = not isinstance(scheme, BlockResamples | CrossedCopies)
    tests = score_intervals(statistic, units, resampled.values) if has_rates else None
    limitation = "" if tests else too_few_rows(statistic, units)
    if left_out is not None:
        freedom = expansion.of_design(units.sizes, masses).freedom
        tests = {**(tests or {}), **mean_square_intervals(statistic, resampled.estimate, left_out, freedom)}
    if isinstance(getattr(statistic, "statistic", None), QuantileDifference):
        found = found._replace(acceleration=None, inflation=found.inflation if units.grouped else 1.0)
    return replace(
        resampled,
        default="expanded",
        expansion=found,
        tests=tests,
        limits=limits_of(statistic),
        groups=scheme.groups,
        limitation=limitation,
        if_undefined=_NO_ROWS if isinstance(scheme, CrossedCopies) else resampled.if_undefined,
    )


def _skewness(values: Array) -> Array:
    """Each column's. A sixth of it is BCa's acceleration where the statistic is a family's score (Efron 1987)."""
    centred = np.ma.masked_invalid(values).anom(axis=0)
    return np.asarray(((centred / centred.std(axis=0)) ** 3).mean(axis=0).filled(0))


def too_few_rows(statistic: BoundStatistic, units: Units) -> str:
    """Says so if even the rows' range misses the truth over 5% of the time, which for a quantile is q^n + (1 - q)^n."""
    builtin, n = getattr(statistic, "statistic", None), units.n_rows
    if isinstance(builtin, QuantileDifference):
        builtin, n = builtin.quantile, int(np.bincount(statistic.values[:, 1].astype(int)).min())  # type: ignore[attr-defined]
    level = float(np.maximum(builtin.levels, 1 - builtin.levels).max()) if isinstance(builtin, Quantile) else 0.5
    if level == 1:
        return "The interval of a least or greatest value cannot reach past the data. Use Subsample with rate=1."
    if level**n + (1 - level) ** n <= 0.05:
        return ""
    needed = max(6, math.ceil(math.log(0.05) / math.log(level)))
    what = "a 95% interval of so extreme a quantile" if level > 0.5 else "a 95% interval"
    return f"{n:,} rows are too few for {what}: the truth can lie outside their range. It needs at least {needed:,}."


def with_poisson_interval(
    resampled: Resampled, seed: int, count: int, ids: Array, rows: Array | None, limits: tuple[float, float]
) -> Resampled:
    """Poisson replicates with their expansion. It needs no data, so a Dask collection gets the same.

    Args:
        count: How many rows, or groups, all the samples have.
        ids: Their ids, in any order. They are read only if there are at most ``MOST_UNITS``.
        rows: The size of each of those groups, or ``None`` without groups.
    """
    found = _from_replicates(resampled, partial(poisson_weights, seed, ids=ids), np.array([count]), rows)
    return replace(resampled, default="expanded", expansion=found, limits=limits, groups=0 if rows is None else count)


def _from_replicates(
    resampled: Resampled, counts: Callable[[range], Array], sizes: Array, masses: Array | None
) -> Expansion:
    """The expansion of independent units that have no jackknife."""
    draws = resampled.draws[early := resampled.draws < _MOST_DRAWS]
    if sizes.sum() > MOST_UNITS or not len(draws):
        return expansion.of_design(sizes, masses)
    return expansion.of_replicates(counts(range(draws.max() + 1))[draws], resampled.values[early], sizes, masses)


def limits_of(statistic: BoundStatistic) -> tuple[float, float]:
    """The least and the greatest value of a built-in."""
    return statistic.statistic.limits if isinstance(statistic, BuiltinStatistic) else (-np.inf, np.inf)


def unit_masses(statistic: BoundStatistic, scheme: Resamples) -> Array | None:
    """The rows or weight of each group. The weights of single rows show in their influence."""
    if not scheme.units.grouped:
        return None
    weighted = statistic.pairs[0][1] if isinstance(statistic, Scores) else getattr(statistic, "sample", statistic)
    weights = getattr(weighted, "weights", None)
    return scheme.units.totals(np.ones(scheme.units.n_rows) if weights is None else weights)


def _of_blocks(statistic: BoundStatistic, scheme: BlockResamples) -> Expansion:
    """Where the rows' influence has no closed form, the most persistent column of the data stands in for it."""
    if closed := statistic.closed_jackknife(scheme.units):
        return expansion.of_series(closed(), scheme.kept)
    columns = list(islice(scheme.columns(), _MOST_SERIES)) or [np.zeros(scheme.units.count)]
    found = expansion.of_series(np.column_stack(columns), scheme.kept)
    return found._replace(inflation=float(found.inflation.max()), acceleration=None)


def jackknife_limitation(bound: BoundStatistic, values: Array, units: Units) -> str:
    """Leaving a row out moves a quantile to one of its neighbours, however many rows there are."""
    if isinstance(statistic := getattr(bound, "statistic", None), Quantile):
        return too_few_rows(bound, units)
    smooth = isinstance(statistic, OfTotals | FromSums)
    if smooth or len(values) < 20 or not 1 < (count := max(len(np.unique(own)) for own in values.T)) <= 6:
        return ""
    return (
        f"The statistic takes only {count} values as the rows are left out. If it rests on a quantile or an extreme, "
        "the jackknife's standard error and interval are wrong: use bootstrap."
    )
