"""The result of ``performance_interval``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from daskresample.core.arguments import check_choice, check_share
from daskresample.core.errors import warn
from daskresample.core.interval import Interval
from daskresample.core.run import Run
from daskresample.intervals.doubts import no_width, warn_of
from daskresample.intervals.evidence import ScoredFolds, pick_measure
from daskresample.intervals.of_folds import doubts_of, shape_of
from daskresample.intervals.shapes import Shape, SkewedT
from daskresample.intervals.standard_errors import independent_spread
from daskresample.metrics.describe import metric_notes
from daskresample.metrics.measure import Measure
from daskresample.results.base import Result
from daskresample.results.subject import Subject

_SHAPES = ("auto", "normal")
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

    _exported = ("estimate", "se", "metric", "method", "estimates")

    def __init__(
        self,
        measures: Sequence[Measure],
        figures: Sequence[tuple[float, float]],
        method: str,
        design: str,
        run: Run,
        evidence: Sequence[ScoredFolds] = (),
        subject: Subject | None = None,
    ) -> None:
        self._subject = subject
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
        self._shapes: dict[str, Shape] = {}
        self._doubts: dict[str, list[str]] = {}
        for each in evidence:
            (estimate, se), spread = self._figures[name := each.measure.name], independent_spread(each, by_fold=False)
            self._shapes[name] = shape_of(each, estimate, spread.widened((se / spread.se) ** 2 - 1 if spread.se else 0))
            self._doubts[name] = doubts_of(each, self._shapes[name])

    @property
    def title(self) -> str:
        return f"Performance by {self._design}"

    def ci(self, level: float = 0.95, *, metric: str | None = None, method: str = "auto") -> Interval[float]:
        """An approximate interval around the estimate.

        Args:
            level: The confidence level.
            metric: The name of one of the result's metrics; by default the main one.
            method: ``"normal"`` is symmetric, as in the papers. After nested cross-validation ``"auto"`` is Wilson's
                interval for a rate and a skewness-corrected t for any other loss; otherwise it is the normal one.

        Returns:
            The interval's ``low`` and ``high`` ends.

        Raises:
            ValueError: If the level, metric or method is not one of those allowed.

        Examples:
            >>> import daskresample as dr
            >>> from sklearn.datasets import load_diabetes
            >>> from sklearn.linear_model import Ridge
            >>> result = dr.performance_interval(Ridge(0.1), *load_diabetes(return_X_y=True), repeats=5)
            >>> result.ci().high > result.ci(method="normal").high
            True
        """
        measure = pick_measure(self._measures, metric)
        interval = self._interval(measure, check_share("level", level), check_choice("method", method, _SHAPES))
        if interval.low == interval.high:
            warn(no_width(measure.name, "fits"))
        else:
            warn_of(self._doubts.get(measure.name, ()))
        return interval

    def summary(self) -> pd.DataFrame:
        rows = {each.name: (*self._figures[each.name], *self._interval(each, 0.95)) for each in self._measures}
        return pd.DataFrame.from_dict(rows, "index", columns=["estimate", "se", "low", "high"]).rename_axis("metric")

    def notes(self) -> list[str]:
        shapes = [f"For {name} it is a {each.label} interval." for name, each in self._shapes.items()]
        doubts = dict.fromkeys(doubt for each in self._doubts.values() for doubt in each)
        return [_NOTES[self.method], *shapes, *metric_notes(self._measures), *doubts]

    def _interval(self, measure: Measure, level: float, method: str = "auto") -> Interval:
        estimate, se = self._figures[measure.name]
        known = self._shapes.get(measure.name) if method == "auto" else None
        return measure.clip(*(known or SkewedT(estimate, se, math.inf)).ends((1 - level) / 2))

    def _fields(self) -> dict[str, Any]:
        interval = {**self._interval(self._measures[0], 0.95)._asdict(), "level": 0.95, "method": self.method}
        return {**super()._fields(), "ci": interval, "table": self.summary()}
