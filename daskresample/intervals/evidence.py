"""One model's held-out predictions as the evidence for an interval."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskresample.core.arguments import check_choice
from daskresample.core.rows import Array
from daskresample.evaluators.cells import SummedHeldOut
from daskresample.intervals.shapes import dispersion
from daskresample.intervals.spread import design_freedom, effective_count
from daskresample.metrics.at_time import influences, rarest_units
from daskresample.metrics.direction import is_total
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.labels import hits, positive_class
from daskresample.metrics.measure import Measure, mean_of
from daskresample.metrics.one_class import recoded
from daskresample.metrics.regression import squared_errors
from daskresample.metrics.tallies import OfCells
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

    @cached_property
    def units(self) -> Array:
        """The unit of each prediction, numbered from 0: its group, or else its row. A series has periods."""
        held = self.held
        codes = held.rows if held.groups is None else held.groups[held.rows]
        if self.splits.time_ordered:
            codes = self.splits.periods()[held.rows]
        return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])

    @cached_property
    def losses(self) -> Array | None:
        """Each prediction's loss, if the estimate is a mean of those. Under censoring it is its influence."""
        by_pair = self.held.paired and self.aggregate == "folds"
        if self.measure.losses is None or by_pair:
            return None
        rows = self.held.scored(self.measure)
        return influences(self.measure, np.asarray(self.measure.losses(rows), dtype=float), rows.y, rows.weights)

    @property
    def response(self) -> str:
        """The kind of prediction that the measure rests on, even if it reads sums of those."""
        return score.tally.response if isinstance(score := self.measure.score, OfCells) else self.measure.response

    @property
    def squares(self) -> Measure | None:
        """The mean squared error of one output, if the measure is its root."""
        held, name, response = self.held, self.measure.name, self.measure.response
        if self.measure.kind != "rmse":
            return None
        if isinstance(held, SummedHeldOut) and held.responses[response].shape[1] == 3:
            return mean_of(name, "low", lambda cells: cells.prediction[:, 0], responses=(response,))
        single = response == "label" and held.target is not None and held.target.ndim == 1
        return mean_of(name, "low", squared_errors, task="regression") if single else None

    def dispersion(self) -> float:
        """That of the rows' losses, or for R² of their squared errors. It is 0 for any other score."""
        held, losses, shares = self.held, self.losses, self.shares()
        if self.measure.kind == "r2" and self.measure.response == "label":
            losses = squared_errors(held.scored(self.measure))
        if isinstance(held, SummedHeldOut) and (squares := held.squared_losses.get(self.measure.response)) is not None:
            if self.measure.kind == "r2" and held.errors is not None:
                losses = held.errors / (held.moments.shape[1] // 2)  # A mean over the outputs.
            if losses is not None and 0 < (squared_mean := np.average(losses, weights=shares) ** 2) < np.inf:
                return float(np.average(np.repeat(squares, held.sizes), weights=shares) / squared_mean - 1)
        return 0.0 if losses is None else dispersion(losses, shares)

    @cached_property
    def is_total(self) -> bool:
        """Whether the score grows with the rows, so that a fold's is not on the scale of the pooled one."""
        return is_total(self.measure, self.held.target, self.held.classes)

    @cached_property
    def counted(self) -> list[Array]:
        """For a metric that averages the share of hits within classes, as recall does, a mask for each of those."""
        if not self.measure.within_classes or self.held.classes is None:
            return []
        if isinstance(score := self.measure.score, OfCells) and not self.measure.ranks:
            return [own > 0 for own in score.tally.holders(self.held.scored(self.measure).prediction) if own.any()]
        if self.measure.response not in ("label", "probability"):
            return []
        measure, rows = recoded(self.measure, self.held.scored(self.measure))
        if (classes := rows.classes) is None or rows.y.ndim > 1:
            return []
        if len(classes) == 2 and measure.kind in ("recall", "specificity"):
            classes = classes[(np.arange(2) == positive_class(classes)) == (measure.kind == "recall")]
        elif measure.kind not in ("recall", "balanced_accuracy"):
            return []
        return [own for label in classes if (own := rows.y == label).any()]

    def hits(self) -> Array:
        """1 where the predicted label is right."""
        measure, rows = recoded(self.measure, self.held.scored(self.measure))
        if isinstance(measure.score, OfCells):  # The diagonal of each cell's confusion matrix.
            return np.asarray(rows.prediction[:, :: round(rows.prediction.shape[1] ** 0.5) + 1].sum(axis=1))
        return hits(rows)

    @property
    def _behind(self) -> tuple[float, float, float] | None:
        """Where the units are buckets: the real units in them, the effective number of those, and their rows."""
        return self.held.behind if isinstance(self.held, SummedHeldOut) else None

    @property
    def n_units(self) -> int:
        return round(self._behind[0]) if self._behind else int(self.units.max()) + 1

    @property
    def grouped(self) -> bool:
        return self.held.groups is not None and getattr(self.held, "grouped", True)

    @property
    def unit_name(self) -> str:
        return "held-out groups" if self.grouped else "held-out rows"

    @property
    def freedom(self) -> float:
        """The most degrees of freedom that the held-out rows or groups can give a variance."""
        return max(self._behind[1] - 1, 1) if self._behind else design_freedom(np.bincount(self.units, self.shares()))

    @property
    def fold_size(self) -> float:
        """How many of the design's rows a fit holds out. Leave-one-out of partitions is held as one fold."""
        if self.splits.leaves_one_out and len(self.held.folds) == 1:
            return self.splits.n_rows / self.n_units
        return float(self.held.sizes.mean())

    @cached_property
    def n_tested(self) -> int:
        """How many different rows were held out."""
        return int(np.count_nonzero(np.bincount(self.held.rows)))

    @cached_property
    def trials(self) -> float:
        """The effective number of units; for a metric that is no mean over rows, at most those of its rarest class."""
        held, units, shares = self.held, self.units, self.shares()
        trials, weighed = self._behind[1] if self._behind else effective_count(np.bincount(units, shares)), shares > 0
        if self.losses is None and self.measure.time is not None and held.target is not None:
            return min(trials, max(rarest_units(held.target[held.rows[weighed]], self.measure.time, units[weighed]), 1))
        if self.losses is not None or held.classes is None or held.target is None or held.target.ndim > 1:
            return trials
        if isinstance(score := self.measure.score, OfCells):
            classes = score.tally.holders(held.scored(self.measure).prediction)
        else:
            classes = self.counted or [held.target[held.rows] == label for label in held.classes]
        return min([trials, *(self._units_with(own * shares) for own in classes if own[weighed].any())])

    def _units_with(self, weights: Array) -> float:
        """How many units hold a class, which has these weights among the predictions."""
        if not self._behind:
            return len(np.unique(self.units[weights > 0]))
        # Units fall into buckets by chance, so the share of buckets without the class tells how many have it.
        buckets, without = len(weights) / (self.splits.repeats_of(self.held.folds)[-1] + 1), np.mean(weights == 0)
        rows = max(self._behind[2] * weights.sum() / self.shares().sum(), buckets * (1 - without))
        return float(min(rows, -buckets * np.log(without)) if self.grouped and without else rows)

    def unit_totals(self) -> tuple[Array, Array]:
        """Each unit's weighted total of the losses, and its weight."""
        shares = self.shares()
        return np.bincount(self.units, shares * self.losses), np.bincount(self.units, shares)

    @property
    def one_round(self) -> bool:
        """Whether this is k-fold without repeats."""
        return self.splits.kind == "kfold" and len(self.held.rows) <= self.splits.n_rows

    @property
    def several_fits(self) -> bool:
        """Whether the predictions come from more than one fit."""
        return len(self.held.folds) > 1 or self.splits.leaves_one_out

    def shares(self) -> Array:
        """How much each prediction's loss counts in the estimate."""
        held = self.held
        shares = np.ones(len(held.rows)) if held.weights is None else held.weights[held.rows]
        if self.aggregate == "folds" and not getattr(held, "weighted", held.weights is not None):
            return shares / np.repeat(np.add.reduceat(shares, held.starts), held.sizes)
        return shares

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
        if not several or self.aggregate == "folds":
            return several
        return not self.held.too_small(self.measure) and bool(np.isfinite(self.fold_scores()).all())


def pick_measure(measures: Sequence[Measure], metric: str | None) -> Measure:
    """The measure of that name, or the main one."""
    by_name = {measure.name: measure for measure in measures}
    return measures[0] if metric is None else by_name[check_choice("metric", metric, by_name)]
