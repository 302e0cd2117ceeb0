"""The result of comparing models."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import pandas as pd

from daskresample.core.errors import warn
from daskresample.core.run import Run
from daskresample.inference.differences import SIMULTANEOUS, paired_tests
from daskresample.inference.spread import Spread
from daskresample.metrics.describe import metric_fields, metric_notes
from daskresample.metrics.measure import Measure
from daskresample.results.base import Result
from daskresample.results.candidate_scores import CandidateScores
from daskresample.results.cv_intervals import INTERVALS


class ComparisonResult(Result):
    """Whether models differ by more than chance.

    Attributes:
        table: A row per pair ``(a, b)``: ``difference`` is a's score minus b's, from ``low`` to ``high``, and
            ``pvalue`` is corrected for the number of pairs. A pair with a model that has no score is NaN.
        estimates: Each model's cross-validated scores, a row per model and a column per metric.
        metric: The name of the metric that is compared.
        method: ``"corrected_t"`` or ``"wald"``.
        correction: The correction for many pairs.
        level: The intervals' confidence level.
    """

    def __init__(self, candidate_scores: CandidateScores, correction: str, level: float, run: Run) -> None:
        self._scores, self.correction, self.level, self.run = candidate_scores, correction, level, run
        self.metric = candidate_scores.main.name
        columns = [measure.name for measure in candidate_scores.measures[0]]
        self.estimates = pd.DataFrame(candidate_scores.values, candidate_scores.index.rename("model"), columns)
        evidence = {at: candidate_scores.evidence(at) for at in candidate_scores.held}
        self.method = next(iter(evidence.values())).default_method()
        self.table = self._tabulate({at: each.spread(self.method) for at, each in evidence.items()})

    @property
    def title(self) -> str:
        return f"Differences in {self.metric} among {len(self.estimates)} models, {self._scores.splits.label}"

    @property
    def scores(self) -> pd.DataFrame:
        """The compared metric, a row per fold and a column per model."""
        return self._scores.scores.rename_axis(columns="model")

    @property
    def _measures(self) -> Sequence[Measure]:
        return self._scores.measures[0]

    def summary(self) -> pd.DataFrame:
        return self.table.copy()

    def notes(self) -> list[str]:
        better = "below" if self._scores.main.best == "low" else "above"
        notes = [
            f"A difference {better} 0 favours a. Intervals ({100 * self.level:g}%) and tests are by "
            f"{INTERVALS[self.method].label}."
        ]
        if len(self.table) > 1:
            scope = "for all pairs at once" if self.correction in SIMULTANEOUS else "for each pair alone"
            notes.append(f"Correction of p-values for many pairs: {self.correction}. The intervals hold {scope}.")
        notes += metric_notes(self._measures[:1], ranked=True)
        return notes + [f"No score: {self._scores.describe_marks()}."] * bool(self._scores.marks)

    def _tabulate(self, spreads: dict[int, Spread]) -> pd.DataFrame:
        names = self._scores.names
        pairs = list(itertools.combinations(range(len(names)), 2))
        table = paired_tests(self._scores.values[:, 0], spreads, pairs, self.level, self.correction)
        for (a, b), (difference, low, high, _) in zip(pairs, table.tolist(), strict=True):
            if difference and low == high:
                warn(
                    f"{names[a]!r} and {names[b]!r} differ by the same amount on all the "
                    f"{INTERVALS[self.method].needs}, so their p-value of 0 overstates the evidence."
                )
        index = pd.MultiIndex.from_tuples([(names[a], names[b]) for a, b in pairs], names=["a", "b"])
        return pd.DataFrame(table, index, ["difference", "low", "high", "pvalue"])

    def _fields(self) -> dict[str, Any]:
        return {
            "estimate": self.estimates[self.metric],
            "metric": self.metric,
            "method": self.method,
            "correction": self.correction,
            "level": self.level,
            "estimates": self.estimates,
            "table": self.table,
            **metric_fields(self._measures, ranked=True),
        }
