"""Kernels for the built-in statistics and for functions of totals."""

from __future__ import annotations

from functools import partial

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.bound_statistics import BuiltinStatistic, SumsStatistic
from daskresample.evaluators.replicate import Replicate
from daskresample.schemes.deletions import Deletions
from daskresample.schemes.resamples import Resamples
from daskresample.shortcuts.kernels.evaluator import Fast, FastTotals
from daskresample.shortcuts.kernels.totals import Effort, Kernel, compiled, count_tables, look_up, totals_kernel
from daskresample.statistics.moments import OfTotals
from daskresample.statistics.quantile import Quantile, weighted


def for_builtin(bound_statistic: BuiltinStatistic, scheme: Resamples, plain: Replicate) -> tuple[str, Fast]:
    """The shortcut's name and evaluator."""
    statistic, values = bound_statistic.statistic, bound_statistic.values
    if isinstance(statistic, OfTotals):
        centre, effort = statistic.centre(values), Effort.of(scheme)
        columns = statistic.columns(values, bound_statistic.weights, centre)
        kernel = partial(_of_totals, statistic, centre, totals_kernel(scheme, columns, effort.compiling))
        return "column totals", Fast(plain, kernel, effort.seconds, columns.shape[1])
    assert isinstance(statistic, Quantile)
    effort, closed = Effort.of(scheme, passes=1 + values.shape[1]), bound_statistic.closed_jackknife(scheme.units)
    if closed and isinstance(scheme, Deletions) and scheme.n_draws == scheme.units.count:
        return "order statistics", Fast(plain, partial(look_up, closed()), 1e-7, bound_statistic.output_shape.width)
    quantiles = _Quantiles(bound_statistic, statistic.levels, scheme, effort.compiling)
    return "order statistics", Fast(plain, quantiles, effort.seconds, bound_statistic.output_shape.width)


def for_sums(bound_statistic: SumsStatistic, scheme: Resamples, plain: Replicate) -> tuple[str, Fast]:
    """The shortcut's name and evaluator."""
    effort = Effort.of(scheme)
    kernel = totals_kernel(scheme, bound_statistic.columns, effort.compiling)
    return "column totals", FastTotals(plain, kernel, effort.seconds, bound_statistic.columns.shape[1])


def _of_totals(statistic: OfTotals, centre: Array, totals_of: Kernel, draws: range) -> Array:
    totals = totals_of(draws)
    return np.where(statistic.doubtful(totals)[:, None], np.nan, statistic.of_totals(totals, centre))


class _Quantiles:
    """Sorts each column once. A draw's quantile is then found by adding up its counts in that order."""

    def __init__(self, bound_statistic: BuiltinStatistic, levels: Array, scheme: Resamples, compiling: bool) -> None:
        self._levels, self._scheme, self._compiling = levels, scheme, compiling
        orders, of_row = np.argsort(bound_statistic.values.T), scheme.units.spread(None)
        self._sorted = np.take_along_axis(bound_statistic.values.T, orders, axis=1)
        self._units = np.ascontiguousarray(of_row[orders], dtype=np.uint32)
        self._weights = None if bound_statistic.weights is None else bound_statistic.weights[orders]
        self._unit_rows = np.bincount(of_row) if scheme.units.grouped else None

    def __call__(self, draws: range) -> Array:
        units = self._scheme.units
        cells = (1 << 18) * units.count // units.n_rows
        tables, columns = count_tables(self._scheme, draws, self._compiling, cells), range(len(self._sorted))
        return np.vstack([np.hstack([self._column(table, at) for at in columns]) for table in tables])

    def _column(self, table: Array, column: int) -> Array:
        ordered, units = self._sorted[column], self._units[column]
        if self._weights is not None:
            return weighted(ordered, table[:, units] * self._weights[column], self._levels)
        sizes = table.sum(axis=1, dtype=np.uint32) if self._unit_rows is None else table @ self._unit_rows
        positions = (sizes[:, None] - 1.0) * self._levels
        ranks = np.maximum(np.dstack([np.floor(positions), np.ceil(positions)]), 0).astype(np.int64)
        found = ordered[self._places(table, units, ranks.reshape(len(table), -1))]
        low, high = found[:, ::2], found[:, 1::2]
        return np.where(sizes[:, None] > 0, low + (high - low) * (positions % 1), np.nan)

    def _places(self, table: Array, units: Array, ranks: Array) -> Array:
        if self._compiling:
            return np.asarray(compiled().places(table, units, ranks))
        running = np.cumsum(table[:, units[:-1]], axis=1, dtype=np.int64)
        return np.column_stack([(running <= rank[:, None]).sum(axis=1) for rank in ranks.T])
