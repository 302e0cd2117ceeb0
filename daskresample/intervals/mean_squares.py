"""Finds the statistics and scores that are a mean of squares, or its root, and so get an interval of their own."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.bound_statistics import BoundStatistic, BuiltinStatistic
from daskresample.evaluators.fixed_scores import Scores
from daskresample.inference.jackknife import LeftOut, acceleration, standard_error
from daskresample.intervals.mean_square import MeanSquare
from daskresample.intervals.replicates import InvertedTest
from daskresample.intervals.tails import dispersion
from daskresample.metrics import regression
from daskresample.statistics.moments import StandardDeviation, Variance

# Squares that are less dispersed have no tail, as those of a yes or a no have none. The replicates serve them better.
_LEAST_DISPERSION = 1.0


def mean_square_intervals(
    statistic: BoundStatistic, estimate: Array, left_out: LeftOut, freedom: float
) -> dict[int, InvertedTest]:
    """The interval of each such number, by position. ``freedom`` is that of the design."""
    found: dict[int, InvertedTest] = {}
    for at, squares, weights, power in _squares(statistic):
        values = left_out.values[:, [at]] ** (1 / power)
        skewness, dispersed = 6 * float(acceleration(values, left_out.sizes)[0]), dispersion(squares, weights)
        error = float(standard_error(values, left_out.sizes)[0])
        if dispersed >= _LEAST_DISPERSION and np.isfinite(skewness) and 0 < error < np.inf:
            found[at] = MeanSquare(float(estimate[at] ** (1 / power)), error, freedom, skewness, dispersed, power)
    return found


def _squares(statistic: BoundStatistic) -> Iterator[tuple[int, Array, Array | None, float]]:
    """Each such number's position, its rows' squares and weights, and the power to which it raises their mean."""
    if isinstance(statistic, Scores):
        for at, (measure, rows) in enumerate(statistic.pairs):
            if measure.losses is regression.squared_errors or measure.score is regression.rmse:
                yield at, regression.squared_errors(rows), rows.weights, 1.0 if measure.losses else 0.5
    elif isinstance(statistic, BuiltinStatistic) and isinstance(statistic.statistic, Variance):
        power, weights = 0.5 if isinstance(statistic.statistic, StandardDeviation) else 1.0, statistic.weights
        for at, values in enumerate(statistic.values.T):
            yield at, (values - np.average(values, weights=weights)) ** 2, weights, power
