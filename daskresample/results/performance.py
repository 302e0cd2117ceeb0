"""The result of ``performance_interval``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from daskresample.core.arguments import check_share
from daskresample.core.errors import warn
from daskresample.core.interval import Interval
from daskresample.core.run import Run
from daskresample.inference.spread import margin
from daskresample.metrics.describe import metric_fields, metric_notes
from daskresample.metrics.measure import Measure
from daskresample.metrics.ranges import within_range
from daskresample.results.base import Result
from daskresample.results.cv_intervals import pick_measure

_NOTES = {
    "nested": "95% interval for the model fitted on these rows, by Bates, Hastie and Tibshirani's method.",
    "conservative_z": "95% interval for the mean score over training sets, by Nadeau and Bengio's conservative Z.",
}


class PerformanceResult(Result):
    """A model's score on new data, with its uncertainty.

    Attributes:
        estimate: The main metric's estimate.
        estimates: Every metric's estimate, by name.
        se: The main estimate's standard error.
        metric: The main metric's name.
        method: ``"nested"`` or ``"conservative_z"``.
    """

    def __init__(
        self, measures: Sequence[Measure], figures: Sequence[tuple[float, float]], method: str, design: str, run: Run
    ) -> None:
        self._measures, self._design, self.method, self.run = tuple(measures), design, method, run
        self._figures = {measure.name: pair for measure, pair in zip(measures, figures, strict=True)}
        for name, (estimate, se) in self._figures.items():
            if not math.isfinite(estimate + se):
                raise ValueError(
                    f"An interval needs finite scores. Got {name} = {estimate} with a standard error of {se}. "
                    "Pass more data, or use another metric."
                )
        self.estimates = {name: estimate for name, (estimate, _) in self._figures.items()}
        self.metric = measures[0].name
        self.estimate, self.se = figures[0]

    @property
    def title(self) -> str:
        return f"Performance by {self._design}"

    def ci(self, level: float = 0.95, *, metric: str | None = None) -> Interval:
        """The normal interval around the estimate.

        Args:
            metric: The name of one of the result's metrics; by default the main one.
        """
        measure = pick_measure(self._measures, metric)
        interval = self._interval(measure, check_share("level", level))
        if not self._figures[measure.name][1]:
            warn(f"{measure.name} is the same in every fit, so its interval has no width and understates the doubt.")
        return interval

    def summary(self) -> pd.DataFrame:
        rows = {each.name: (*self._figures[each.name], *self._interval(each, 0.95)) for each in self._measures}
        return pd.DataFrame.from_dict(rows, "index", columns=["estimate", "se", "low", "high"]).rename_axis("metric")

    def notes(self) -> list[str]:
        return [_NOTES[self.method], *metric_notes(self._measures)]

    def _interval(self, measure: Measure, level: float) -> Interval:
        estimate, se = self._figures[measure.name]
        half = margin(se, math.inf, level)
        return within_range(measure, estimate - half, estimate + half)

    def _fields(self) -> dict[str, Any]:
        return {
            "estimate": self.estimate,
            "ci": {**self._interval(self._measures[0], 0.95)._asdict(), "level": 0.95, "method": self.method},
            "se": self.se,
            "metric": self.metric,
            "method": self.method,
            "estimates": self.estimates,
            "table": self.summary(),
            **metric_fields(self._measures),
        }
