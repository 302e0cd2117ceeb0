"""The result of comparing models."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.errors import warn
from daskresample.core.run import Run
from daskresample.inference.choice import ROUNDING
from daskresample.inference.multiplicity import CORRECTIONS
from daskresample.inference.spread import Spread, margin, two_sided_pvalue
from daskresample.results.base import Result
from daskresample.results.candidate_scores import CandidateScores
from daskresample.results.cv_intervals import INTERVALS

_SIMULTANEOUS = ("holm", "bonferroni")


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

    def summary(self) -> pd.DataFrame:
        return self.table.copy()

    def notes(self) -> list[str]:
        better = "below" if self._scores.main.best == "low" else "above"
        notes = [
            f"A difference {better} 0 favours a. Intervals ({100 * self.level:g}%) and tests are by "
            f"{INTERVALS[self.method].label}."
        ]
        if len(self.table) > 1:
            scope = "for all pairs at once" if self.correction in _SIMULTANEOUS else "for each pair alone"
            notes.append(f"Correction of p-values for many pairs: {self.correction}. The intervals hold {scope}.")
        return notes + [f"No score: {self._scores.describe_marks()}."] * bool(self._scores.marks)

    def _tabulate(self, spreads: dict[int, Spread]) -> pd.DataFrame:
        names = self._scores.names
        pairs = list(itertools.combinations(range(len(names)), 2))
        tested = np.array([a in spreads and b in spreads for a, b in pairs])
        level = 1 - (1 - self.level) / tested.sum() if self.correction in _SIMULTANEOUS else self.level
        table = np.full((len(pairs), 4), np.nan)
        table[tested] = [self._test(a, b, spreads[a] - spreads[b], level) for a, b in itertools.compress(pairs, tested)]
        table[tested, 3] = CORRECTIONS[self.correction](table[tested, 3])
        index = pd.MultiIndex.from_tuples([(names[a], names[b]) for a, b in pairs], names=["a", "b"])
        return pd.DataFrame(table, index, ["difference", "low", "high", "pvalue"])

    def _test(self, a: int, b: int, spread: Spread, level: float) -> list[float]:
        first, second = self._scores.values[[a, b], 0]
        rounding = ROUNDING * max(abs(first), abs(second))
        difference, se = (value if abs(value) > rounding else 0.0 for value in (first - second, spread.se))
        if difference and not se:
            warn(
                f"{self._scores.names[a]!r} and {self._scores.names[b]!r} differ by the same amount on all the "
                f"{INTERVALS[self.method].needs}, so their p-value of 0 overstates the evidence."
            )
        half = margin(se, spread.df, level)
        return [difference, difference - half, difference + half, two_sided_pvalue(difference, se, spread.df)]

    def _fields(self) -> dict[str, Any]:
        return {
            "estimate": self.estimates[self.metric],
            "metric": self.metric,
            "method": self.method,
            "correction": self.correction,
            "level": self.level,
            "estimates": self.estimates,
            "table": self.table,
        }
