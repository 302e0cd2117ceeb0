"""The result of a learning curve."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from daskresample.core.run import Run
from daskresample.metrics.describe import metric_notes
from daskresample.metrics.measure import Measure
from daskresample.results.base import Result
from daskresample.results.cross_validation import CrossValidationResult
from daskresample.results.subject import Subject

# A size's mean number of training rows, its training score, and its cross-validation unless every fit failed.
Point = tuple[int, float, CrossValidationResult | None]


class LearningCurveResult(Result):
    """How a model's score depends on the number of rows that it is fitted on.

    Attributes:
        metric: The main metric's name.
    """

    _exported = ("estimate", "metric", "table")

    def __init__(
        self,
        points: Sequence[Point],
        measures: Sequence[Measure],
        design: str,
        run: Run,
        subject: Subject | None = None,
    ) -> None:
        self._subject = subject
        self._points, self._measures, self._design, self.run = list(points), tuple(measures), design, run
        self.metric = measures[0].name

    @property
    def title(self) -> str:
        return f"Learning curve, {self._design}"

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per ``size``, which is the mean number of training rows.

        It has the ``training`` and ``validation`` scores, the latter's 95% interval from ``low`` to ``high``, and
        ``validation_<name>`` for further metrics.
        """
        others = {f"validation_{measure.name}": measure.name for measure in self._measures[1:]}
        rows = [{"training": training, **self._scores(found, others)} for _, training, found in self._points]
        index = pd.Index([size for size, _, _ in self._points], name="size")
        return pd.DataFrame(rows, index, ["training", "validation", "low", "high", *others], dtype=float)

    @property
    def estimate(self) -> float:
        """The validation score at the largest size."""
        return float(self.table["validation"].iloc[-1])

    def summary(self) -> pd.DataFrame:
        return self.table.copy()

    def notes(self) -> list[str]:
        notes = metric_notes(self._measures)
        if self.table["low"].isna().all():
            return notes
        return ["Each size has the approximate 95% interval of its own cross-validation.", *notes]

    def _scores(self, found: CrossValidationResult | None, others: dict[str, str]) -> dict[str, float]:
        if found is None:
            return {}
        # As in a printed cross-validation, a score without an interval is shown without one.
        ends = default.interval._asdict() if (default := found._default(found._measures[0])) else {}
        return {"validation": found.estimate, **ends, **{key: found.estimates[name] for key, name in others.items()}}
