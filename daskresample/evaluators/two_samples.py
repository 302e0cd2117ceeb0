"""A statistic of two samples, on any arrangement of their rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from daskresample.core.rows import Array, n_rows, take
from daskresample.evaluators.bound_statistics import BoundStatistic
from daskresample.statistics.builtin import Builtin
from daskresample.statistics.output_shape import OutputShape


@dataclass(frozen=True, eq=False)
class TwoSamples(BoundStatistic):
    """The rows of both samples, end to end. See ``schemes/arrangements.py`` for how a draw lists them.

    Attributes:
        statistic: A function of the two samples; a built-in of pairs; or one of a sample, which is then taken of the
            first less the second.
        n_first: The rows of the first sample.
        output_shape: That of a built-in's value.
    """

    statistic: Builtin | Callable[..., Any]
    pooled: Any
    n_first: int
    weights: Array | None = None
    output_shape: OutputShape | None = None

    @cached_property
    def original(self) -> tuple[Array, OutputShape]:
        value = self._call(*np.split(np.arange(n_rows(self.pooled)), [self.n_first]))
        output_shape = self.output_shape or OutputShape.of(value)
        return value if self.output_shape else output_shape.flatten(value), output_shape

    def value(self, rows: Array, draw: int) -> Array:
        second = rows >= (n := n_rows(self.pooled))
        value = self._call(rows[~second], rows[second] - n)
        return np.asarray(value) if self.output_shape else self.original[1].flatten(value)

    def _call(self, *sides: Array) -> Any:
        statistic, data = self.statistic, [take(self.pooled, rows) for rows in sides]
        weights = tuple(None if self.weights is None else self.weights[rows] for rows in sides)
        if not isinstance(statistic, Builtin):
            if hasattr(data[0], "reset_index"):  # Pairs must align, and pooled labels can repeat.
                data = [part.reset_index(drop=True) for part in data]
            return statistic(*data) if self.weights is None else statistic(*data, weights=weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            if statistic.of_pairs:
                return statistic.plain(np.hstack(data), weights[0])
            return np.subtract(*map(statistic.plain, data, weights))
