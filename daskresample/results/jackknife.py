"""The result of a jackknife."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_share
from daskresample.core.errors import warn
from daskresample.core.interval import Interval
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.inference.jackknife import acceleration, bias, standard_error, t_interval
from daskresample.results.base import Result
from daskresample.results.bootstrap import Resampled


class JackknifeResult(Result):
    """How a statistic changes when each row, or each group, is left out.

    Every figure is shaped like the statistic: a float, an array, or for named numbers a Series.

    Attributes:
        estimate: The statistic on all the data.
        replicates: The statistic without each row, or each group in order of first appearance. Independent
            samples follow one another.
        se: The jackknife standard error.
        bias: The jackknife estimate of bias.
        acceleration: The skewness of the replicates, as BCa uses it; NaN where they are all equal.
        name: The statistic's name.
    """

    def __init__(self, resampled: Resampled, samples: Array, run: Run) -> None:
        self._resampled, self.run, self.name = resampled, run, resampled.name
        output_shape, defined = resampled.output_shape, np.asarray(np.isfinite(resampled.values).all(axis=1))
        values, sizes = resampled.values[defined], np.unique(samples[defined], return_counts=True)[1]
        if sizes.max(initial=0) < 2:
            raise ValueError(
                f"A jackknife needs at least 2 finite replicates. Got {len(values)} of {len(defined):,}. Add rows."
            )
        if not defined.all():
            warn(
                f"{len(defined) - len(values):,} of {len(defined):,} replicates are NaN or infinite, and are left out."
            )
        self._se, self._freedom = standard_error(values, sizes), int((sizes - 1).sum())
        self._bias = bias(resampled.estimate, values, sizes)
        self.estimate, self.se, self.bias = map(output_shape.one, (resampled.estimate, self._se, self._bias))
        self.acceleration = output_shape.one(acceleration(values, sizes))
        self.replicates = output_shape.many(resampled.values, pd.Index(resampled.draws, name="left out"))

    @property
    def title(self) -> str:
        return f"Jackknife of {'weighted ' * self._resampled.weighted}{self.name}: {self._resampled.design}"

    def ci(self, level: float = 0.95) -> Interval:
        """Student's t interval about the estimate. It suits smooth statistics, not quantiles."""
        check_share("level", level)
        if not self._se.any():
            warn("The replicates are all equal, so the interval has no width. Use bootstrap for a quantile.")
        return Interval(*map(self._resampled.output_shape.one, self._ends(level)))

    def summary(self) -> pd.DataFrame:
        resampled, (low, high) = self._resampled, self._ends(0.95)
        table = {"estimate": resampled.estimate, "se": self._se, "bias": self._bias, "low": low, "high": high}
        return pd.DataFrame(table, resampled.output_shape.labels(self.name))

    def notes(self) -> list[str]:
        return [f"low, high: 95% t interval with {self._freedom:,} degrees of freedom."]

    def _fields(self) -> dict[str, Any]:
        low, high = map(self._resampled.output_shape.one, self._ends(0.95))
        interval = {"low": low, "high": high, "level": 0.95, "method": "t"}
        return {
            "estimate": self.estimate,
            "se": self.se,
            "bias": self.bias,
            "ci": interval,
            "weighted": self._resampled.weighted,
        }

    def _ends(self, level: float) -> tuple[Array, Array]:
        return t_interval(self._resampled.estimate, self._se, self._freedom, level)
