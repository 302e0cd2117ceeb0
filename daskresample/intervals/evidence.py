"""One model's held-out predictions as evidence for an interval, and the two published spreads of their score."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from daskresample.core.arguments import check_choice
from daskresample.core.errors import Message
from daskresample.core.interval import Interval
from daskresample.core.rows import Array
from daskresample.inference.choice import ROUNDING
from daskresample.intervals.spread import Spread, clustered, corrected, jackknifed, margin, over_pairs
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.labels import balanced_accuracy, positive_class, recall, specificity
from daskresample.metrics.measure import Measure
from daskresample.metrics.one_class import recoded
from daskresample.schemes.splits import Splits


@dataclass(frozen=True, eq=False)
class ScoredFolds:
    """One model's held-out predictions as one measure sees them.

    Attributes:
        aggregate: Whether the estimate is the mean of the ``"folds"`` or ``"pooled"``.
    """

    held: HeldOut
    measure: Measure
    splits: Splits
    aggregate: str

    def units(self) -> Array:
        """The unit of each prediction, numbered from 0: its group, or else its row."""
        return self._units

    @cached_property
    def _units(self) -> Array:
        held = self.held
        codes = held.rows if held.groups is None else held.groups[held.rows]
        return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])

    @cached_property
    def losses(self) -> Array | None:
        """Each prediction's loss, if the estimate is a mean of those."""
        by_pair = self.held.paired and self.aggregate == "folds"
        if self.measure.losses is None or by_pair:
            return None
        return np.asarray(self.measure.losses(self.held.scored(self.measure)), dtype=float)

    @cached_property
    def counted(self) -> list[Array]:
        """For a metric that averages the share of hits within classes, as recall does, a mask for each of those."""
        if not self.measure.per_class or self.held.classes is None:
            return []
        measure, rows = recoded(self.measure, self.held.scored(self.measure))
        if (classes := rows.classes) is None or rows.y.ndim > 1:
            return []
        if len(classes) == 2 and measure.score in (recall, specificity):
            classes = classes[(np.arange(2) == positive_class(classes)) == (measure.score is recall)]
        elif measure.score not in (recall, balanced_accuracy):
            return []
        return [own for label in classes if (own := rows.y == label).any()]

    @property
    def n_units(self) -> int:
        return int(self.units().max()) + 1

    @property
    def one_round(self) -> bool:
        """Whether this is a k-fold design without repeats."""
        return self.splits.kind == "kfold" and len(self.held.rows) <= self.splits.n_rows

    @property
    def several_fits(self) -> bool:
        """Whether the predictions come from more than one fit. Leave-one-out of partitions is held as one fold."""
        return len(self.held.folds) > 1 or self.splits.kind == "loo"

    def shares(self) -> Array:
        """How much each prediction's loss counts in the estimate."""
        held = self.held
        if held.weights is not None:
            return held.weights[held.rows]
        return np.repeat(1 / held.sizes, held.sizes) if self.aggregate == "folds" else np.ones(len(held.rows))

    @property
    def fold_weights(self) -> Array:
        """How much each fold counts. A mean of the folds leaves out those on which the measure is undefined."""
        weights = self.held.fold_weights
        return np.where(np.isnan(self._scores), 0, weights) if self.aggregate == "folds" else weights

    def fold_scores(self) -> Array:
        """Each fold's score, and 0 for a fold that does not count."""
        return np.where(self.fold_weights > 0, self._scores, 0)

    @cached_property
    def _scores(self) -> Array:
        return self.held.fold_scores(self.measure)

    @property
    def has_fold_scores(self) -> bool:
        """Whether this is k-fold or repeated holdouts, with folds that can each be scored."""
        several = self.splits.kind in ("kfold", "holdout") and len(self.held.folds) > 1
        return several and (self.aggregate == "folds" or self._folds_scored())

    def spread(self, method: str) -> Spread:
        """The estimate's spread by a method of the table, or a ``ValueError`` that says why there is none."""
        refuse_time_order(self.splits, f"The {method} interval", "Use method='auto', which allows for that.")
        with np.errstate(invalid="ignore"):
            return self.checked(INTERVALS[method].spread(self), method, INTERVALS[method].needs)

    def checked(self, spread: Spread, method: str, needs: str) -> Spread:
        """The spread, unless it rests on too little or is not finite."""
        if spread.df < 1 or not np.isfinite(spread.se):
            got = "only one" if spread.df < 1 else f"{self.measure.name} undefined or infinite on some"
            raise ValueError(
                f"The {method} interval needs scores of at least two {needs}. Got {got}. "
                "Try another method, or a design that holds out more."
            )
        return spread

    def _folds_scored(self) -> bool:
        return not self.held.too_small(self.measure) and bool(np.isfinite(self.fold_scores()).all())


def refuse_time_order(splits: Splits, what: str, remedy: str) -> None:
    """Raise for a time-ordered design, whose errors are not independent."""
    if splits.kind == "time":
        rule = f"{what} needs held-out rows that are independent. Got the time-ordered design {splits.label}. "
        raise ValueError(Message(rule, remedy))


def pick_measure(measures: Sequence[Measure], metric: str | None) -> Measure:
    """The measure of that name, or the main one."""
    by_name = {measure.name: measure for measure in measures}
    return measures[0] if metric is None else by_name[check_choice("metric", metric, by_name)]


def corrected_t(evidence: ScoredFolds) -> Spread:
    """The spread of the folds' scores, widened because their training sets overlap."""
    held, splits = evidence.held, evidence.splits
    scores = evidence.fold_scores()
    if held.too_small(evidence.measure) and evidence.aggregate == "pooled":
        scores = scores * np.nan
    tested = held.sizes.mean()
    trained = splits.n_rows - tested if splits.complement else np.mean([len(splits.split(i).train) for i in held.folds])
    return corrected(scores, evidence.fold_weights, tested / trained)


def wald(evidence: ScoredFolds) -> Spread:
    """The spread of the rows' or groups' losses.

    From Bayle, Bayle, Janson and Mackey (2020), "Cross-validation confidence intervals for test error". A
    metric that is no mean of losses gets the jackknife of its held-out predictions, which for a mean is the same.
    """
    held, measure = evidence.held, evidence.measure
    if held.paired and evidence.aggregate == "folds":
        return over_pairs(evidence.fold_scores(), evidence.fold_weights, evidence.units())
    if evidence.losses is not None:
        units, shares = evidence.units(), evidence.shares()
        return clustered(np.bincount(units, shares * evidence.losses), np.bincount(units, shares))
    if evidence.splits.kind == "loo" and evidence.aggregate == "folds":
        return clustered(evidence.fold_scores() * evidence.fold_weights, evidence.fold_weights)
    if measure.response == "model":
        raise ValueError(
            f"An interval from rows needs a metric of predictions. Got {measure.name}, which scores the model itself. "
            "Use several folds with method='corrected_t', or a function (y_true, y_pred)."
        )
    measure, rows = recoded(measure, held.scored(measure))
    return jackknifed(lambda kept: measure.score(rows.take(kept)), evidence.units())


class Method(NamedTuple):
    """A way to an interval: its spread, what that is taken over, and its name in a sentence.

    Attributes:
        few: With this many held-out rows or groups, or fewer, its 95% intervals can cover under 92% of the time.
    """

    spread: Callable[[ScoredFolds], Spread]
    needs: str
    label: str
    few: int


INTERVALS = {
    "corrected_t": Method(corrected_t, "folds", "the corrected t over the folds (Nadeau and Bengio)", 50),
    "wald": Method(
        wald, "held-out rows or groups", "Wald's method over the held-out rows or groups (Bayle et al.)", 100
    ),
}


class Described(NamedTuple):
    """An interval, its method's name in a sentence, and any reasons to doubt it."""

    interval: Interval
    label: str
    doubts: list[str]


def named_interval(evidence: ScoredFolds, estimate: float, level: float, method: str) -> Described:
    """Student's interval with the spread of a method of the table."""
    spread, entry = evidence.spread(method), INTERVALS[method]
    half, doubts = margin(spread.se, spread.df, level), []
    if half <= ROUNDING * abs(estimate):
        doubts.append(no_width(evidence.measure, entry.needs))
    elif evidence.n_units <= entry.few and not (method == "corrected_t" and evidence.one_round):
        doubts.append(f"{too_few(evidence)} That of method='auto' is safer.")
    return Described(evidence.measure.clip(estimate - half, estimate + half), entry.label, doubts)


def no_width(measure: Measure, parts: str) -> str:
    """The doubt about a score that does not vary."""
    return (
        f"{measure.name} shows no spread over the {parts}, which gives its interval no width and understates the doubt."
    )


def too_few(evidence: ScoredFolds) -> str:
    """The doubt about an interval from few units."""
    units = "rows" if evidence.held.groups is None else "groups"
    return f"With only {evidence.n_units} held-out {units}, this interval tends to be too narrow."
