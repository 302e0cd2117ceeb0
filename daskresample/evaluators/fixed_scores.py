"""Scores of fixed predictions, as a statistic for the bootstrap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.bound_statistics import BoundStatistic
from daskresample.metrics.measure import Measure, Scored
from daskresample.metrics.one_class import recoded
from daskresample.statistics.output_shape import OutputShape


@dataclass(frozen=True, eq=False)
class Scores(BoundStatistic):
    """A number for each pair of a measure and the predictions that it reads. All share their true values."""

    pairs: Sequence[tuple[Measure, Scored]]
    output_shape: OutputShape

    @cached_property
    def original(self) -> tuple[Array, OutputShape]:
        return np.array([measure.score(scored) for measure, scored in self.pairs]), self.output_shape

    def value(self, rows: Array, draw: int) -> Array:
        pairs = (recoded(*pair) for pair in self.pairs)
        return np.array([score_of_rows(measure, scored.take(rows)) for measure, scored in pairs])


def score_of_rows(measure: Measure, rows: Scored) -> float:
    """A score, or NaN if there are no rows, or one class only where the measure sets classes against each other."""
    if not len(rows.y):
        return np.nan
    measure, rows = recoded(measure, rows)
    if measure.per_class and rows.classes is not None and len(rows.classes) > 1 and (rows.y == rows.y[0]).all():
        return np.nan
    return measure.score(rows)
