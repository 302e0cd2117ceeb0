"""Quantiles."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array, check_weights
from daskresample.statistics.builtin import Builtin
from daskresample.statistics.output_shape import OutputShape

# Running totals of weight within this share of the whole count as equal.
TIE = 1e-11


@dataclass(frozen=True)
class Quantile(Builtin):
    """One quantile, or several, of each column. The flat value runs through the levels column by column."""

    q: float | tuple[float, ...]

    @property
    def name(self) -> str:  # type: ignore[override]
        return "quantiles" if isinstance(self.q, tuple) else "median" if self.q == 0.5 else f"quantile({self.q:g})"

    @property
    def levels(self) -> Array:
        return np.atleast_1d(self.q)

    def __call__(self, data: Any, weights: Any = None) -> Any:
        values, output_shape = self.read([data])
        return output_shape.one(self.plain(values, check_weights(weights)))

    def read(self, parts: Sequence[Any], leave_out: Collection[Any] = ()) -> tuple[Array, OutputShape]:
        values, output_shape = super().read(parts, leave_out)
        if not isinstance(self.q, tuple):
            return values, output_shape
        if output_shape.names is not None:
            return values, OutputShape.named(pd.MultiIndex.from_product([output_shape.names, self.q]))
        if output_shape.shape:
            return values, OutputShape((*output_shape.shape, len(self.q)))
        return values, self.shape_of_one

    @property
    def shape_of_one(self) -> OutputShape:
        """The shape of its value on one column."""
        return OutputShape.named(list(self.q)) if isinstance(self.q, tuple) else OutputShape()

    def plain(self, values: Array, weights: Array | None) -> Array:
        if not (len(values) if weights is None else weights.any()):
            return np.full(values.shape[1] * len(self.levels), np.nan)
        if weights is None:
            return np.asarray(np.quantile(values, self.levels, axis=0).T.ravel())
        order = np.argsort(values, axis=0)
        columns = zip(values.T, order.T, strict=True)
        return np.concatenate([weighted(column[at], weights[None, at], self.levels)[0] for column, at in columns])

    def without_each_row(self, values: Array) -> Array:
        """The unweighted value with each row left out in turn, from one sort."""
        positions = self.levels * (len(values) - 2)
        below = positions.astype(np.intp)
        results = []
        for column in values.T:
            order = np.argsort(column)
            ranks = np.empty_like(order)
            ranks[order] = np.arange(len(order))
            low, high = (column[order[at + (ranks[:, None] <= at)]] for at in (below, np.ceil(positions).astype(int)))
            results.append(low + (high - low) * (positions - below))
        return np.hstack(results)


@dataclass(frozen=True)
class QuantileDifference(Builtin):
    """One sample's quantiles less another's. The columns are the value and its sample, 0 or 1."""

    quantile: Quantile

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.quantile.name} difference"

    def plain(self, values: Array, weights: Array | None) -> Array:
        sides = values[:, 1] == 0, values[:, 1] == 1
        first, second = (self.quantile.plain(values[s, :1], None if weights is None else weights[s]) for s in sides)
        return np.asarray(first - second)

    def without_each_row(self, values: Array) -> Array:
        """The unweighted value with each row left out in turn."""
        result = np.tile(self.plain(values, None), (len(values), 1))
        for sample, sign in enumerate((1, -1)):
            own = values[side := values[:, 1] == sample, :1]
            result[side] += sign * (self.quantile.without_each_row(own) - self.quantile.plain(own, None))
        return result


def weighted(ordered: Array, weights: Array, levels: Array) -> Array:
    """For each row of weights, the sorted values at which the running weight passes each level.

    Where it meets a level exactly, the two neighbours are averaged, as for the median of an even number.
    """
    running = np.cumsum(weights, axis=1)
    total = running[:, -1:]
    ends = []
    for level in levels:
        low = ((running < total * (level - TIE)) | (running == 0)).sum(axis=1)
        high = ((running <= total * (level + TIE)) & (running < total)).sum(axis=1)
        ends.append((ordered.take(low, mode="clip") + ordered[high]) / 2)
    return np.where(total > 0, np.column_stack(ends), np.nan)


def quantile(q: float | Sequence[float]) -> Quantile:
    """A quantile as a built-in statistic, interpolated as ``np.quantile`` does by default.

    With weights it is the value at which the running weight passes the share ``q``.

    Args:
        q: A level from 0 to 1, or a list of them for a named statistic.

    Returns:
        A statistic for ``bootstrap``, ``jackknife`` or ``randomization_test``.

    Raises:
        TypeError: If ``q`` is neither a number nor a list of them.
        ValueError: If there is no level, or one lies outside 0 to 1.

    Examples:
        >>> import daskresample as dr
        >>> round(dr.bootstrap(range(101), dr.quantile(0.75), resamples=200).estimate)
        75
    """
    several = isinstance(q, list | tuple | np.ndarray)
    levels: list[Any] = list(q) if several else [q]  # type: ignore[arg-type]
    if any(isinstance(level, bool) or not isinstance(level, numbers.Real) for level in levels):
        raise TypeError(f"q must be a number or a list of them. Got q={q!r}. Pass one such as 0.9.")
    if not levels or not all(0 <= level <= 1 for level in levels):
        raise ValueError(f"q must lie from 0 to 1. Got q={q!r}. Pass a share such as 0.9, not a percentage.")
    return Quantile(tuple(map(float, levels)) if several else float(levels[0]))
