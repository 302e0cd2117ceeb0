"""Finds the statistics and scores that are a mean of squares, or its root, and so get an interval of their own."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.bound_statistics import BoundStatistic, BuiltinStatistic
from daskresample.evaluators.fixed_scores import Scores
from daskresample.inference.jackknife import LeftOut, acceleration, standard_error
from daskresample.intervals.shapes import Shape, SkewedT, dispersion
from daskresample.metrics import regression
from daskresample.statistics.moments import StandardDeviation, Variance

# Squares that are less dispersed have no tail, as those of a yes or a no have none. The replicates serve them better.
_LEAST_DISPERSION = 1.0


def mean_square_intervals(
    statistic: BoundStatistic, estimate: Array, left_out: LeftOut, freedom: float
) -> dict[int, Shape]:
    """The interval of each such number, by position. ``freedom`` is that of the design."""
    found: dict[int, Shape] = {}
    for at, squares, weights, root in _squares(statistic):
        values = left_out.values[:, [at]] ** (2 if root else 1)
        skewness, dispersed = 6 * float(acceleration(values, left_out.sizes)[0]), dispersion(squares, weights)
        error = float(standard_error(values, left_out.sizes)[0])
        if dispersed >= _LEAST_DISPERSION and np.isfinite(skewness) and 0 < error < np.inf:
            value = float(estimate[at])
            found[at] = SkewedT(
                value, error / abs(2 * value) if root else error, freedom, skewness, 0.0, dispersed, root
            )
    return found


def _squares(statistic: BoundStatistic) -> Iterator[tuple[int, Array, Array | None, bool]]:
    """Each such number's position, its rows' squares and weights, and whether it is the root of their mean."""
    if isinstance(statistic, Scores):
        for at, (measure, rows) in enumerate(statistic.pairs):
            if measure.kind in ("mse", "rmse"):
                yield at, regression.squared_errors(rows), rows.weights, measure.losses is None
    elif isinstance(statistic, BuiltinStatistic) and isinstance(statistic.statistic, Variance):
        root, weights = isinstance(statistic.statistic, StandardDeviation), statistic.weights
        for at, values in enumerate(statistic.values.T):
            yield at, (values - np.average(values, weights=weights)) ** 2, weights, root
