"""The result of comparing models."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.errors import Message, warn
from daskresample.core.run import Run
from daskresample.intervals import of_differences
from daskresample.intervals.doubts import few_units, warn_of
from daskresample.intervals.of_folds import CHECK_FOLDS
from daskresample.metrics.describe import metric_notes
from daskresample.metrics.measure import Measure
from daskresample.results.base import Result
from daskresample.results.candidate_results import CandidateResults
from daskresample.results.candidate_scores import CandidateScores
from daskresample.results.cross_validation import CrossValidationResult
from daskresample.results.phrases import names_by_kind
from daskresample.results.subject import Subject


class ComparisonResult(Result):
    """Whether models differ by more than chance.

    Attributes:
        table: A row per pair ``(a, b)``: ``difference`` is a's main score minus b's, from ``low`` to ``high``, and
            ``pvalue`` is corrected for the number of pairs. A pair is NaN if a model has no score, or no standard
            error of it.
        estimates: Each model's cross-validated scores, a row per model and a column per metric.
        metric: The main metric's name.
        method: The main metric's test: ``"corrected_t"``, ``"wald"``, ``"paired_t"`` or ``"diebold_mariano"``.
        correction: The correction for many pairs.
        level: The intervals' confidence level.
    """

    _labels: tuple[Any, ...] = ()
    _exported = ("metric", "method", "correction", "level", "estimates", "table", "tables")

    def __init__(
        self,
        candidate_scores: CandidateScores,
        correction: str,
        level: float,
        run: Run,
        k_fold: Mapping[int, Mapping[str, float]] | None = None,
        method: str = "auto",
        subject: Subject | None = None,
        labels: Sequence[Any] = (),
    ) -> None:
        self._subject, self._labels = subject, tuple(labels)
        self._scores, self.correction, self.level, self.run = candidate_scores, correction, level, run
        self.metric, self._k_fold = candidate_scores.main.name, k_fold or {}
        columns = [measure.name for measure in candidate_scores.measures[0]]
        self.estimates = pd.DataFrame(candidate_scores.values, candidate_scores.index.rename("model"), columns)
        self.method, self.table = self._test(0, method)
        # The name, test and table of each further metric.
        self._others = tuple((name, *self._test(column, method)) for column, name in enumerate(columns) if column)
        first = [candidate_scores.evidence(min(candidate_scores.held), column) for column in range(len(columns))]
        shares = map(of_differences.added_for_overlap, first, self._methods.values())
        self._added = max(shares) if method == "auto" else 0.0
        warn_of(few_units(first[0].n_units, first[0].unit_name))

    @property
    def title(self) -> str:
        names = ", ".join(self.tables)
        return f"Differences in {names} among {len(self.estimates)} models, {self._scores.splits.label}"

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """A table like ``table`` for every metric, by name. Each is corrected for its own pairs."""
        return {self.metric: self.table, **{name: table for name, _, table in self._others}}

    @property
    def scores(self) -> pd.DataFrame:
        """The main metric, a row per fold and a column per model."""
        return self._scores.scores.rename_axis(columns="model")

    @property
    def results(self) -> Mapping[Any, CrossValidationResult]:
        """Each model's own cross-validation, by name. It holds the kinds of prediction that the metrics read."""
        return CandidateResults(self._scores, self.run, self._labels, self._subject, self._k_fold)

    @property
    def _measures(self) -> Sequence[Measure]:
        return self._scores.measures[0]

    @property
    def _methods(self) -> dict[str, str]:
        return {self.metric: self.method, **{name: method for name, method, _ in self._others}}

    @property
    def _added_varies(self) -> bool:
        """Whether some metrics' tests got less than ``_added``, as the corrected t has an allowance of its own."""
        return {"corrected_t"} < set(self._methods.values())

    def summary(self) -> pd.DataFrame:
        return self.table.copy()

    def notes(self) -> list[str]:
        better = "below" if self._scores.main.best == "low" else "above"
        methods, main = self._methods, f" in {self.metric}" if self._others else ""
        notes = [f"A difference{main} {better} 0 favours a."]
        for method, names in names_by_kind(methods).items():
            which = f" for {', '.join(names)}" if len(names) < len(methods) else ""
            notes[0] += f" Intervals ({100 * self.level:g}%) and tests{which} are by {of_differences.LABELS[method]}."
        if self._added:
            share = f"Up to {self._added:.0%}" if self._added_varies else f"{self._added:.0%}"
            notes.append(f"{share} is added to the variance for overlapping training sets.")
        if self._k_fold:
            notes.append(
                f"Leave-one-out can be erratic for {len(self._k_fold)} of the models, so each got {CHECK_FOLDS} more "
                "fits by k-fold. How far those move a difference is added to its error."
            )
        if len(self.table) > 1:
            scope = "for all pairs at once" if self.correction in of_differences.SIMULTANEOUS else "for each pair alone"
            notes.append(f"Correction of p-values for many pairs: {self.correction}. The intervals hold {scope}.")
        if self._others:
            notes.append("There is no correction for the number of metrics.")
        notes += metric_notes(self._measures[: len(methods)]) + self._subject_notes()
        if self._scores.marks:
            notes.append(f"No score: {self._scores.describe_marks()}.")
        return notes

    def _printed(self) -> list[pd.DataFrame]:
        """The models' own scores, then each metric's differences under its name."""
        return [self.estimates, *(table.rename_axis(columns=name) for name, table in self.tables.items())]

    def _test(self, column: int, asked: str) -> tuple[str, pd.DataFrame]:
        """One metric's method and table. A model whose score has no standard error gives its pairs NaN."""
        scores, spreads, errors = self._scores, {}, {}
        evidence = {at: scores.evidence(at, column) for at in scores.held}
        first = next(iter(evidence.values()))
        method = of_differences.default_test(list(evidence.values())) if asked == "auto" else asked
        for at, each in evidence.items():
            try:
                spreads[at] = of_differences.spread_for(each, method)
            except ValueError as error:
                errors[at] = error
        for at, why in errors.items():
            if not (column or spreads):
                raise why
            if spreads and np.isfinite(scores.values[at, column]):
                warn(Message(f"The pairs with {scores.names[at]!r} are not tested. ", why))
        share = of_differences.added_for_overlap(first, method) if asked == "auto" else 0.0
        added = None if method == "diebold_mariano" else share
        values, drifts = scores.values[:, column], np.zeros(len(scores.names))
        for at, checked in self._k_fold.items():
            drifts[at] = np.nan_to_num(checked.get(first.measure.name, np.nan) - values[at])
        names, pairs = scores.names, list(itertools.combinations(range(len(scores.names)), 2))
        table = of_differences.paired_tests(values, drifts, spreads, pairs, self.level, self.correction, added)
        for a, b in np.array(pairs)[(table[:, 0] != 0) & (table[:, 1] == table[:, 2])]:
            parts = "folds" if method in ("corrected_t", "paired_t") else "held-out rows or groups"
            warn(
                f"{names[a]!r} and {names[b]!r} differ by the same amount on all the {parts}, so their p-value of 0"
                f" for {first.measure.name} overstates the evidence."
            )
        index = pd.MultiIndex.from_tuples([(names[a], names[b]) for a, b in pairs], names=["a", "b"])
        return method, pd.DataFrame(table, index, ["difference", "low", "high", "pvalue"])

    def _fields(self) -> dict[str, Any]:
        return {"estimate": self.estimates[self.metric], **super()._fields()}


def check_test(method: str, kind: str, n_folds: int, label: str) -> None:
    """Refuse, before any fit, a test that was asked for by name and does not suit the design."""
    if method == "corrected_t" and (kind not in ("kfold", "holdout") or n_folds < 2):
        raise ValueError(f"The corrected t needs k-fold or repeated holdouts. Got {label}. Use method='auto'.")
