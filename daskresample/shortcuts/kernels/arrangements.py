"""Kernels for randomization tests of the built-in statistics."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.evaluators.replicate import Replicate
from daskresample.evaluators.two_samples import TwoSamples
from daskresample.schemes.arrangements import Arrangements, Pairings, Reassignments, Swaps
from daskresample.shortcuts.kernels.builtins import quantiles_of_counts
from daskresample.shortcuts.kernels.evaluator import Fast
from daskresample.shortcuts.kernels.totals import Kernel, compiled, pieces, worth_compiling
from daskresample.statistics.moments import Correlation, OfTotals
from daskresample.statistics.quantile import Quantile, weighted

_CELLS = 1 << 17


def for_two_samples(data: TwoSamples, scheme: Arrangements, plain: Replicate) -> tuple[str, Fast]:
    """The shortcut's name and evaluator."""
    statistic, work = data.statistic, scheme.units.count
    compiling = not scheme.exact and not isinstance(scheme, Pairings) and worth_compiling(2 * work * scheme.n_draws)
    seconds = 1e-7 + work * (2e-9 if compiling else 2e-8)
    kernel: Kernel
    if isinstance(statistic, Quantile):
        name, kernel = "order statistics", partial(_quantiles, data, np.argsort(data.pooled[:, 0]), scheme, compiling)
    elif isinstance(statistic, Correlation) and data.weights is None:
        name, kernel = "cross-products", _correlations(data, scheme)
    elif isinstance(statistic, OfTotals) and not isinstance(statistic, Correlation):
        name, kernel = "column totals", _of_totals(data, statistic, scheme, compiling)
    else:
        raise Decline("a weighted correlation has no kernel" if data.output_shape else "the statistic is a function")
    return name, Fast(plain, kernel, seconds, 4 * data.pooled.shape[1])


def _tables(scheme: Arrangements, draws: range, compiling: bool) -> Iterator[Array]:
    for some in pieces(draws, _CELLS * (4 if compiling else 1) // scheme.n_rows):
        if compiling and isinstance(scheme, Reassignments):
            yield compiled().reassignments(scheme.keys(some), scheme.units.sizes, scheme.takes)
        else:
            yield scheme.table(some)


def _of_totals(data: TwoSamples, statistic: OfTotals, scheme: Arrangements, compiling: bool) -> Kernel:
    """The first sample's totals are linear in the table, and the second has the rest."""
    centre, weights = statistic.centre(data.pooled), data.weights
    columns = statistic.columns(data.pooled, weights, centre)
    whole, start = columns.sum(axis=0), np.zeros(columns.shape[1])
    reach = np.abs(columns).sum() if statistic.of_pairs else 0.0
    if isinstance(scheme, Swaps):
        first, second = np.split(columns, 2)
        start, columns = first.sum(axis=0), second - first
    columns = scheme.units.totals(columns)
    fixed = ~np.ptp(columns, axis=0).astype(bool) & (isinstance(scheme, Reassignments) or columns[0] == 0)
    start[fixed] += columns[0, fixed] * np.sum(getattr(scheme, "takes", 0))
    varying = np.ascontiguousarray(columns.T[~fixed])

    def kernel(draws: range) -> Array:
        tables = _tables(scheme, draws, compiling)
        own = np.tile(start, (len(draws), 1))
        own[:, ~fixed] += np.vstack([compiled().dots(t, varying) if compiling else t @ varying.T for t in tables])
        if statistic.of_pairs:
            both = np.hstack([own, whole - own])
            cancelled = np.abs(both) < 1e-9 * reach
            slight = cancelled[:, 1] | (cancelled[:, 0] & (both[:, 0] != 0))
            return np.where(slight[:, None], np.nan, statistic.of_totals(both, centre))
        shift = np.zeros_like(centre)  # It cancels in a difference.
        values = statistic.of_totals(own, shift) - statistic.of_totals(whole - own, shift)
        slight = np.minimum(own, whole - own)[:, 0] < 1e-6 * whole[0]
        slight |= statistic.doubtful(own) | statistic.doubtful(whole - own)
        return np.where(slight[:, None], np.nan, values)

    return kernel


def _quantiles(data: TwoSamples, order: Array, scheme: Arrangements, compiling: bool, draws: range) -> Array:
    assert isinstance(data.statistic, Quantile)
    ordered, levels, units = data.pooled[order, 0], data.statistic.levels, scheme.units.spread(None)
    units = np.append(units + scheme.units.count, units) if isinstance(scheme, Swaps) else units
    units, rows, found = units[order].astype(np.uint32), np.bincount(units), []
    for table in _tables(scheme, draws, compiling):
        table = np.hstack([table, 1 - table]) if isinstance(scheme, Swaps) else table
        if data.weights is None:
            sizes = table.sum(axis=1, dtype=np.uint32) if len(rows) == len(units) else table @ rows
            first = quantiles_of_counts(ordered, units, table, sizes, levels, compiling)
            found.append(first - quantiles_of_counts(ordered, units, 1 - table, len(units) - sizes, levels, compiling))
        else:
            sides = (weighted(ordered, own[:, units] * data.weights[order], levels) for own in (table, 1 - table))
            found.append(np.subtract(*sides))
    return np.vstack(found)


def _correlations(data: TwoSamples, scheme: Arrangements) -> Kernel:
    """Shuffling changes neither mean nor spread, so only the cross-product is left."""
    rows = scheme.units.rows_of(np.arange(scheme.units.count))
    with np.errstate(all="ignore"):
        x, y = ((own[rows] - own.mean()) / own.std() for own in np.split(data.pooled[:, 0], 2))
    return lambda draws: np.concatenate([y[table] @ x for table in _tables(scheme, draws, False)])[:, None] / len(x)
