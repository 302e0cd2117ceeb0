"""Intervals for a cross-validated score that need no more fits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskresample.core.arguments import check_choice
from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, permutation, root_key
from daskresample.inference.spread import Spread, clustered, corrected, jackknifed
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure
from daskresample.schemes.splits import Splits

_JACKKNIFE_ROWS = 2_000_000
_JACKKNIFE_BLOCKS = (20, 200)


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
        held = self.held
        return np.unique(held.rows if held.groups is None else held.groups[held.rows], return_inverse=True)[1]

    @property
    def n_units(self) -> int:
        return int(self.units().max()) + 1

    @property
    def one_round(self) -> bool:
        """Whether this is a k-fold design without repeats."""
        return self.splits.kind == "kfold" and len(self.held.rows) <= self.splits.n_rows

    def shares(self) -> Array:
        """How much each prediction's loss counts in the estimate."""
        held = self.held
        if held.weights is not None:
            return held.weights[held.rows]
        return np.repeat(1 / held.sizes, held.sizes) if self.aggregate == "folds" else np.ones(len(held.rows))

    def fold_scores(self) -> Array:
        """Each fold's score, and 0 for a fold without weight."""
        return np.where(self.held.fold_weights > 0, self.held.fold_scores(self.measure), 0)

    def default_method(self) -> str:
        """Corrected t where there are several folds that can each be scored, else Wald."""
        several = self.splits.kind in ("kfold", "holdout") and len(self.held.folds) > 1
        return "corrected_t" if several and (self.aggregate == "folds" or self._folds_scored()) else "wald"

    def spread(self, method: str) -> Spread:
        """The estimate's spread by a method of the table, or a ``ValueError`` that says why there is none."""
        refuse_time_order(self.splits, "An interval", "See the spread of .scores, which is in time order.")
        with np.errstate(invalid="ignore"):
            spread = INTERVALS[method].spread(self)
        if spread.df < 1 or not np.isfinite(spread.se):
            got = "only one" if spread.df < 1 else f"{self.measure.name} undefined or infinite on some"
            raise ValueError(
                f"The {method} interval needs scores of at least two {INTERVALS[method].needs}. Got {got}. "
                "Try another method, or a design that holds out more."
            )
        return spread

    def _folds_scored(self) -> bool:
        return not self.held.too_small(self.measure) and bool(np.isfinite(self.fold_scores()).all())


def refuse_time_order(splits: Splits, what: str, remedy: str) -> None:
    """Raise for a time-ordered design, whose errors are not independent."""
    if splits.kind == "time":
        raise ValueError(
            f"{what} needs held-out rows that are independent. Got the time-ordered design {splits.label}. {remedy}"
        )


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
    return corrected(scores, held.fold_weights, tested / trained)


def wald(evidence: ScoredFolds) -> Spread:
    """The spread of the rows' or groups' losses.

    From Bayle, Bayle, Janson and Mackey (2020), "Cross-validation confidence intervals for test error". A
    metric that is no mean of losses gets the jackknife of its held-out predictions, which for a mean is the same.
    """
    held, measure = evidence.held, evidence.measure
    if held.paired and evidence.aggregate == "folds":
        return _over_pairs(evidence)
    if measure.losses is not None:
        units, shares = evidence.units(), evidence.shares()
        totals = np.bincount(units, shares * measure.losses(held.scored(measure)))
        return clustered(totals, np.bincount(units, shares))
    if evidence.splits.kind == "loo" and evidence.aggregate == "folds":
        return clustered(evidence.fold_scores() * held.fold_weights, held.fold_weights)
    if measure.response == "model":
        raise ValueError(
            f"The wald interval needs a metric of predictions. Got {measure.name}, which scores the model itself. "
            "Use several folds with method='corrected_t', or a function (y_true, y_pred)."
        )
    return _jackknife(evidence)


def _over_pairs(evidence: ScoredFolds) -> Spread:
    """A mean over pairs varies by what each row adds to all of its pairs (DeLong and others 1988)."""
    weights = evidence.held.fold_weights
    by_pair = clustered(evidence.fold_scores() * weights, weights)
    by_row = np.bincount(evidence.units(), np.repeat(by_pair.deviations, 2))
    return Spread(by_row, min(len(by_row) - 2, by_pair.df))


def _jackknife(evidence: ScoredFolds) -> Spread:
    """Many units are dealt into blocks, so that the cost stays linear in the rows."""
    rows, units = evidence.held.scored(evidence.measure), evidence.units()
    n_units = int(units.max()) + 1
    count = min(n_units, int(np.clip(_JACKKNIFE_ROWS // len(units), *_JACKKNIFE_BLOCKS)))
    if count < 2:
        return Spread(np.zeros(1), 0)
    blocks = (permutation(root_key(0, Purpose.CORRECTION), n_units) % count)[units]
    return jackknifed(np.array([evidence.measure.score(rows.take(blocks != block)) for block in range(count)]))


class Method(NamedTuple):
    """A way to an interval: its spread, what that is taken over, and its name in a sentence.

    Attributes:
        few: With this many held-out rows or groups, or fewer, its 95% intervals can cover under 92% of the time
            (see docs/validity.md).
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
