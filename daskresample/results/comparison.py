"""The result of comparing models."""

from __future__ import annotations

import html
import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.errors import warn
from daskresample.core.run import Run
from daskresample.intervals.evidence import INTERVALS, ScoredFolds
from daskresample.intervals.of_differences import SIMULTANEOUS, paired_tests
from daskresample.intervals.of_folds import FEWEST_GROUPS, independent_spread, units_df
from daskresample.intervals.overlap import share_of_difference, stability_of
from daskresample.intervals.spread import Spread, long_run
from daskresample.intervals.stability import MOST, assumed_share_of_difference
from daskresample.metrics.describe import metric_fields, metric_notes
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure
from daskresample.results.base import Result
from daskresample.results.candidate_scores import CandidateScores
from daskresample.results.numbers import format_number
from daskresample.results.subject import Subject

_LABELS = {
    "corrected_t": INTERVALS["corrected_t"].label,
    "wald": "Wald's method over the held-out rows or groups",
    "paired_t": "the paired t of the folds",
    "diebold_mariano": "Diebold and Mariano's method, which allows for autocorrelation",
}
_OF_ONE_ROUND = ("wald", "paired_t")
_LAYOUT: dict[str, Any] = {"float_format": format_number, "max_rows": 30, "na_rep": "-"}


class ComparisonResult(Result):
    """Whether models differ by more than chance.

    Attributes:
        table: A row per pair ``(a, b)``: ``difference`` is a's main score minus b's, from ``low`` to ``high``, and
            ``pvalue`` is corrected for the number of pairs. A pair with a model that has no score is NaN.
        estimates: Each model's cross-validated scores, a row per model and a column per metric.
        metric: The main metric's name.
        method: The main metric's test: ``"corrected_t"``, ``"wald"``, ``"paired_t"`` or ``"diebold_mariano"``.
        correction: The correction for many pairs.
        level: The intervals' confidence level.
    """

    # The test and the table of each further metric, by name. A result of an earlier release has none.
    _others: tuple[tuple[str, str, pd.DataFrame], ...] = ()
    _overlap_added = _unstable = _overlap_measured = False
    _assumed = MOST

    def __init__(
        self,
        candidate_scores: CandidateScores,
        correction: str,
        level: float,
        run: Run,
        rounds: Mapping[int, HeldOut] | None = None,
        method: str = "auto",
        subject: Subject | None = None,
    ) -> None:
        self._subject = subject
        self._scores, self.correction, self.level, self.run = candidate_scores, correction, level, run
        self.metric, rounds = candidate_scores.main.name, rounds or {}
        columns = [measure.name for measure in candidate_scores.measures[0]]
        self.estimates = pd.DataFrame(candidate_scores.values, candidate_scores.index.rename("model"), columns)
        first = candidate_scores.evidence(min(candidate_scores.held))
        self._assumed = assumed_share_of_difference(first.held.classes is not None)
        self.method, self.table = self._test(0, method, rounds)
        self._others = tuple(
            (name, *self._test(column, method, rounds)) for column, name in enumerate(columns) if column
        )
        if first.held.groups is not None and first.n_units < FEWEST_GROUPS:
            warn(f"With only {first.n_units} held-out groups, the tests may reject too often.")
        elif first.n_units < FEWEST_GROUPS:
            warn(f"With only {first.n_units} held-out rows, the tests may reject too often.")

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
    def _measures(self) -> Sequence[Measure]:
        return self._scores.measures[0]

    def summary(self) -> pd.DataFrame:
        return self.table.copy()

    def notes(self) -> list[str]:
        better = "below" if self._scores.main.best == "low" else "above"
        notes = [f"A difference{f' in {self.metric}' * bool(self._others)} {better} 0 favours a."]
        methods = {self.metric: self.method, **{name: method for name, method, _ in self._others}}
        for method in dict.fromkeys(methods.values()):
            names = [name for name in methods if methods[name] == method]
            which = f" for {', '.join(names)}" * (len(names) < len(methods))
            label = _LABELS[method] + self._allowance * (method in _OF_ONE_ROUND)
            notes[0] += f" Intervals ({100 * self.level:g}%) and tests{which} are by {label}."
        notes += ["The variance is raised for models whose errors change much with the folds."] * self._unstable
        if self._overlap_added:
            which = "tests without further fits" if self._overlap_measured else "the tests"
            notes.append(
                f"One round cannot show how stable the models are, so {which} allow for unstable ones, and are too "
                "wide for stable ones. The default, 10 folds with 5 repeats, shows it."
            )
        if self._scores.splits.leaves_one_out and (self._overlap_added or not self._overlap_measured):
            notes.append(
                "Leave-one-out can be erratic for a shallow tree or the like, and then overstates the evidence."
            )
        if len(self.table) > 1:
            scope = "for all pairs at once" if self.correction in SIMULTANEOUS else "for each pair alone"
            notes.append(f"Correction of p-values for many pairs: {self.correction}. The intervals hold {scope}.")
        notes += ["There is no correction for the number of metrics."] * bool(self._others)
        notes += metric_notes(self._measures[: len(methods)])
        return notes + [f"No score: {self._scores.describe_marks()}."] * bool(self._scores.marks)

    @property
    def _allowance(self) -> str:
        """What a test of one round adds for the overlap of training sets."""
        if self._overlap_measured:
            some = " where both models of a pair are cheap to refit" * self._overlap_added
            return f", allowing for overlapping training sets by further fits{some}"
        return f", with {self._assumed:.0%} added to the variance for overlapping training sets" * self._overlap_added

    def __repr__(self) -> str:
        tables = [table.to_string(**_LAYOUT) for table in self._shown()]
        return "\n".join([self.title, "\n\n".join(tables), *self.notes(), str(self.run)])

    def _repr_html_(self) -> str:
        tables = "".join(table.to_html(**_LAYOUT) for table in self._shown())
        notes = "<br>".join(html.escape(line) for line in [*self.notes(), str(self.run)])
        return f"<div><b>{html.escape(self.title)}</b>{tables}<small>{notes}</small></div>"

    def _shown(self) -> list[pd.DataFrame]:
        """The models' own scores, then each metric's differences under its name."""
        return [self.estimates, *(table.rename_axis(columns=name) for name, table in self.tables.items())]

    def _test(self, column: int, asked: str, rounds: Mapping[int, HeldOut]) -> tuple[str, pd.DataFrame]:
        """One metric's method and table. A model for which a further metric is undefined gives its pairs NaN."""
        scores, spreads = self._scores, {}
        evidence = {at: scores.evidence(at, column) for at in scores.held}
        first = next(iter(evidence.values()))
        method = _method_for(first) if asked == "auto" else asked
        for at, each in evidence.items():
            with suppress(*[ValueError] * bool(column)):
                spreads[at] = _spread(each, method)
        raised = method == "corrected_t" and asked == "auto"
        added = {at: _added_for_instability(evidence[at]) if raised else 0.0 for at in spreads}
        self._unstable |= any(added.values())

        def allow(spread: Spread, a: int, b: int) -> Spread:
            if method in _OF_ONE_ROUND and first.several_fits:
                share = None
                if a in rounds and b in rounds:
                    share = share_of_difference(evidence[a], evidence[b], (rounds[a], rounds[b]), spread.se)
                self._overlap_added |= share is None
                self._overlap_measured |= share is not None
                return spread.widened(self._assumed if share is None else share)
            return long_run(spread) if method == "diebold_mariano" else spread.widened((added[a] + added[b]) / 2)

        names, pairs = scores.names, list(itertools.combinations(range(len(scores.names)), 2))
        table = paired_tests(scores.values[:, column], spreads, pairs, self.level, self.correction, allow)
        for a, b in np.array(pairs)[(table[:, 0] != 0) & (table[:, 1] == table[:, 2])]:
            parts = "folds" if method in ("corrected_t", "paired_t") else "held-out rows or groups"
            warn(
                f"{names[a]!r} and {names[b]!r} differ by the same amount on all the {parts}, so their p-value of 0"
                f"{f' for {first.measure.name}' * bool(column)} overstates the evidence."
            )
        index = pd.MultiIndex.from_tuples([(names[a], names[b]) for a, b in pairs], names=["a", "b"])
        return method, pd.DataFrame(table, index, ["difference", "low", "high", "pvalue"])

    def _fields(self) -> dict[str, Any]:
        return {
            "estimate": self.estimates[self.metric],
            "metric": self.metric,
            "method": self.method,
            "correction": self.correction,
            "level": self.level,
            "estimates": self.estimates,
            "table": self.table,
            "tables": self.tables,
            **metric_fields(self._measures),
        }


def check_test(method: str, kind: str, n_folds: int, label: str) -> None:
    """Refuse, before any fit, a test that was asked for by name and does not suit the design."""
    if method == "corrected_t" and (kind not in ("kfold", "holdout") or n_folds < 2):
        raise ValueError(f"The corrected t needs k-fold or repeated holdouts. Got {label}. Use method='auto'.")


def _method_for(evidence: ScoredFolds) -> str:
    if evidence.splits.time_ordered:
        return "diebold_mariano"
    if not evidence.has_fold_scores or (evidence.one_round and evidence.losses is not None):
        return "wald"
    return "paired_t" if evidence.one_round else "corrected_t"


def _added_for_instability(evidence: ScoredFolds) -> float:
    """The share by which the corrected t-test's variance is too small for a model such as a tree or 1-NN.

    It is 0 until the bound on the covariances passes the variance of independent losses, and stops where the test
    allows as much for the overlap as Wald's does.
    """
    if (found := stability_of(evidence)) is None:
        return 0.0
    tested = evidence.held.sizes.mean() / evidence.splits.n_rows
    allowed = 1 / (tested * len(evidence.held.folds)) + 1 / (1 - tested)
    return float(max(min(found.bound / found.single, (1 + MOST) / allowed) - 1, 0.0))


def _spread(evidence: ScoredFolds, method: str) -> Spread:
    """One model's spread. Only the corrected t's allows for the overlap of training sets."""
    if method == "corrected_t":
        spread = evidence.spread(method)
        return spread if evidence.held.groups is None else replace(spread, df=min(spread.df, units_df(evidence)))
    return independent_spread(evidence, by_fold=method == "paired_t")
