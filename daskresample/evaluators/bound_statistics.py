"""A statistic together with its data: something that has a value on any choice of rows."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from daskresample.core.rows import Array, n_rows, take
from daskresample.evaluators.relabelling import Relabelling
from daskresample.schemes.units import Units
from daskresample.statistics.builtin import Builtin, within_weighted_range
from daskresample.statistics.moments import OfTotals
from daskresample.statistics.output_shape import OutputShape
from daskresample.statistics.quantile import Quantile, QuantileDifference
from daskresample.statistics.sums import FromSums


class BoundStatistic:
    """What a bootstrap or a jackknife evaluates."""

    @property
    def original(self) -> tuple[Array, OutputShape]:
        """The flat value on all the data, and its shape. It is computed on first use, and travels once known."""
        raise NotImplementedError

    def value(self, rows: Array, draw: int) -> Array:
        """The flat value on these rows."""
        raise NotImplementedError

    def closed_jackknife(self, units: Units) -> Callable[[], Array] | None:
        """A function that gives the value without each unit in linear time, if there is one."""
        return None

    def relabelled(self, relabellings: Sequence[Relabelling]) -> Self:
        """A copy that tells the copies of a group or row apart, for a statistic that has ``relabellings``."""
        other = copy.copy(self)
        vars(other)["relabellings"] = relabellings
        return other


@dataclass(frozen=True, eq=False)
class FunctionStatistic(BoundStatistic):
    """A user's function, which gets its own copy of the rows on every call.

    Attributes:
        edges: For independent samples, where each starts and ends among the rows of them all.
        relabellings: How each sample's resampled rows are relabelled, if they are.
    """

    function: Callable[..., Any]
    parts: Sequence[Any]
    weights: Array | None = None
    edges: Array | None = None
    relabellings: Sequence[Relabelling] = ()

    @cached_property
    def original(self) -> tuple[Array, OutputShape]:
        value = self._call(np.arange(n_rows(self.parts[0]) if self.edges is None else self.edges[-1]), ())
        output_shape = OutputShape.of(value)
        return output_shape.flatten(value), output_shape

    def value(self, rows: Array, draw: int) -> Array:
        return self.original[1].flatten(self._call(rows, self.relabellings))

    def _call(self, rows: Array, relabellings: Sequence[Relabelling]) -> Any:
        if self.edges is None:
            data = [take(part, rows) for part in self.parts]
            data = relabellings[0].apply(data, rows) if relabellings else data
            return self.function(*data) if self.weights is None else self.function(*data, weights=self.weights[rows])
        each = [rows[(rows >= start) & (rows < stop)] for start, stop in zip(self.edges, self.edges[1:], strict=False)]
        data = [take(part, own - start) for part, own, start in zip(self.parts, each, self.edges, strict=False)]
        for at, relabelling in enumerate(relabellings):
            (data[at],) = relabelling.apply([data[at]], each[at] - self.edges[at])
        if self.weights is None:
            return self.function(*data)
        return self.function(*data, weights=tuple(self.weights[own] for own in each))


@dataclass(frozen=True, eq=False)
class BuiltinStatistic(BoundStatistic):
    """A built-in statistic of a matrix."""

    statistic: Builtin
    values: Array
    output_shape: OutputShape
    weights: Array | None = None

    def __post_init__(self) -> None:
        vars(self)["values"] = within_weighted_range(self.values, self.weights)

    @cached_property
    def original(self) -> tuple[Array, OutputShape]:
        return self.value(np.arange(len(self.values)), -1), self.output_shape

    def value(self, rows: Array, draw: int) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.statistic.plain(take(self.values, rows), None if self.weights is None else self.weights[rows])

    def closed_jackknife(self, units: Units) -> Callable[[], Array] | None:
        statistic = self.statistic
        if isinstance(statistic, OfTotals):
            return lambda: self._without_each_unit(statistic, units)
        if isinstance(statistic, Quantile | QuantileDifference) and self.weights is None and not units.grouped:
            return lambda: statistic.without_each_row(self.values[units.rows_of(np.arange(units.count))])
        return None

    def _without_each_unit(self, statistic: OfTotals, units: Units) -> Array:
        centre = statistic.centre(self.values)
        totals = totals_of_the_rest(units.totals(statistic.columns(self.values, self.weights, centre)))
        with np.errstate(divide="ignore", invalid="ignore"):
            return statistic.of_totals(totals, centre)


@dataclass(frozen=True, eq=False)
class SumsStatistic(BoundStatistic):
    """A user's function of the totals of some dense or sparse columns.

    Attributes:
        inflation: Brings the totals of a subsample up to the size of the data.
    """

    statistic: FromSums
    columns: Any
    levels: pd.Index | None
    inflation: float = 1.0

    @cached_property
    def original(self) -> tuple[Array, OutputShape]:
        value = self.statistic.of_totals(self.columns.sum(axis=0), self.levels)
        output_shape = OutputShape.of(value)
        return output_shape.flatten(value), output_shape

    def value(self, rows: Array, draw: int) -> Array:
        return self.of_totals(self.columns[rows].sum(axis=0))

    def of_totals(self, totals: Array) -> Array:
        """The flat value for one resample's totals."""
        return self.original[1].flatten(self.statistic.of_totals(totals * self.inflation, self.levels))


def totals_of_the_rest(columns: Array) -> Array:
    """For each row, the totals of all the others. Nothing is subtracted, so one huge row costs no digits."""
    rest = np.zeros(columns.shape)
    np.cumsum(columns[:-1], axis=0, out=rest[1:])
    rest[:-1] += np.cumsum(columns[:0:-1], axis=0)[::-1]
    return rest
