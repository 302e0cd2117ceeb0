"""Kernels for the built-in statistics and for functions of totals."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.bound_statistics import BuiltinStatistic, SumsStatistic
from daskresample.evaluators.replicate import Replicate
from daskresample.schemes.deletions import Deletions
from daskresample.schemes.resamples import Resamples
from daskresample.shortcuts.kernels.evaluator import Fast, FastTotals
from daskresample.shortcuts.kernels.totals import Effort, Kernel, compiled, counts_kernel, look_up, totals_kernel
from daskresample.statistics.moments import OfTotals
from daskresample.statistics.quantile import Quantile, QuantileDifference, weighted


def for_builtin(bound_statistic: BuiltinStatistic, scheme: Resamples, plain: Replicate) -> tuple[str, Fast]:
    """The shortcut's name and evaluator."""
    statistic, values = bound_statistic.statistic, bound_statistic.values
    if isinstance(statistic, OfTotals):
        centre, effort = statistic.centre(values), Effort.of(scheme)
        columns = statistic.columns(values, bound_statistic.weights, centre)
        kernel = partial(_of_totals, statistic, centre, totals_kernel(scheme, columns, effort.compiling))
        return "column totals", Fast(plain, kernel, effort.seconds, columns.shape[1])
    assert isinstance(statistic, Quantile | QuantileDifference)
    effort, closed = Effort.of(scheme, passes=1 + values.shape[1]), bound_statistic.closed_jackknife(scheme.units)
    if closed and isinstance(scheme, Deletions) and scheme.n_draws == scheme.units.count:
        return "order statistics", Fast(plain, partial(look_up, closed()), 1e-7, bound_statistic.output_shape.width)
    quantiles = counts_kernel(_Quantiles(bound_statistic, scheme, effort.compiling), scheme, effort.compiling, 1 << 18)
    return "order statistics", Fast(plain, quantiles, effort.seconds, bound_statistic.output_shape.width)


def for_sums(bound_statistic: SumsStatistic, scheme: Resamples, plain: Replicate) -> tuple[str, Fast]:
    """The shortcut's name and evaluator."""
    kernel = totals_kernel(scheme, bound_statistic.columns, Effort.of(scheme).compiling)
    return "column totals", FastTotals(plain, kernel, width=bound_statistic.columns.shape[1])


def _of_totals(statistic: OfTotals, centre: Array, totals_of: Kernel, draws: range) -> Array:
    totals = totals_of(draws)
    return np.where(statistic.doubtful(totals)[:, None], np.nan, statistic.of_totals(totals, centre))


class _Quantiles:
    """Sorts each column once. A draw's quantile is then found by adding up its counts in that order."""

    def __init__(self, bound_statistic: BuiltinStatistic, scheme: Resamples, compiling: bool) -> None:
        statistic: Any = bound_statistic.statistic
        values, weights, of_row = bound_statistic.values, bound_statistic.weights, scheme.units.spread(None)
        self._compiling, self._difference = compiling, isinstance(statistic, QuantileDifference)
        self._levels = (statistic.quantile if self._difference else statistic).levels
        if self._difference:
            order = np.argsort(values[:, 0])
            columns = [(values[:, 0], order[values[order, 1] == sample]) for sample in (0, 1)]
            self._unit_rows = [np.bincount(of_row[rows], minlength=scheme.units.count) for _, rows in columns]
        else:
            columns = list(zip(values.T, np.argsort(values.T), strict=True))
            self._unit_rows = [np.bincount(of_row)] * len(columns) if scheme.units.grouped else []
        self._sorted = [column[rows] for column, rows in columns]
        self._units = [of_row[rows].astype(np.uint32) for _, rows in columns]
        self._weights = None if weights is None else [weights[rows] for _, rows in columns]

    def __call__(self, table: Array) -> Array:
        values = np.hstack([self._column(table, at) for at in range(len(self._sorted))])
        return np.subtract(*np.hsplit(values, 2)) if self._difference else values

    def _column(self, table: Array, column: int) -> Array:
        ordered, units = self._sorted[column], self._units[column]
        if self._weights is not None:
            return weighted(ordered, table[:, units] * self._weights[column], self._levels)
        sizes = table @ self._unit_rows[column] if self._unit_rows else table.sum(axis=1, dtype=np.uint32)
        return quantiles_of_counts(ordered, units, table, sizes, self._levels, self._compiling)


def quantiles_of_counts(
    ordered: Array, units: Array, table: Array, sizes: Array, levels: Array, compiling: bool
) -> Array:
    """Each draw's quantiles of some sorted rows, whose ``units`` the table counts. ``sizes`` are the draws' rows."""
    positions = (sizes[:, None] - 1.0) * levels
    ranks = np.maximum(np.dstack([np.floor(positions), np.ceil(positions)]), 0).astype(np.int64).reshape(len(table), -1)
    if compiling:
        places = compiled().places(table, units, ranks)
    else:
        running = np.cumsum(table[:, units[:-1]], axis=1, dtype=np.int64)
        places = np.column_stack([(running <= rank[:, None]).sum(axis=1) for rank in ranks.T])
    low, high = ordered[places[:, ::2]], ordered[places[:, 1::2]]
    return np.where(sizes[:, None] > 0, low + (high - low) * (positions % 1), np.nan)
