"""One model's held-out predictions as the evidence for an interval."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskresample.core.arguments import check_choice
from daskresample.core.rows import Array
from daskresample.intervals.shapes import dispersion
from daskresample.intervals.spread import design_freedom, effective_count
from daskresample.metrics.at_time import influences, known_at, rarest_units
from daskresample.metrics.direction import is_total
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.labels import hits, positive_class
from daskresample.metrics.measure import Measure, mean_of, risk_at
from daskresample.metrics.one_class import recoded
from daskresample.metrics.regression import squared_errors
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
        return self.measure.response

    @property
    def squares(self) -> Measure | None:
        """The mean squared error of one output, if the measure is its root."""
        target = self.held.target
        if self.measure.kind != "rmse" or self.measure.response != "label" or target is None or target.ndim > 1:
            return None
        return mean_of(self.measure.name, "low", squared_errors, task="regression")

    def dispersion(self) -> float:
        """That of the rows' losses, or for R² of their squared errors. It is 0 for any other score."""
        losses = self.losses
        if self.measure.kind == "r2" and self.measure.response == "label":
            losses = squared_errors(self.held.scored(self.measure))
        return 0.0 if losses is None else dispersion(losses, self.shares())

    @cached_property
    def noise_and_errors(self) -> Array | None:
        """Two terms for each prediction: its part in the noise of the predictions, and its squared error.

        The error of a prediction without noise is uncorrelated with that prediction. So their covariance estimates
        the noise, or if it is negative, what a penalty holds back. More rows lessen both. A classifier's predictions
        are its probabilities, and a survival model's its risks at the metric's time. ``None`` if there are none.
        """
        held, classes, time = self.held, self.held.classes, self.measure.time
        numbers = "label" if classes is None else "probability"
        predicted = held.responses.get(numbers if time is None else risk_at(time))
        if predicted is None or held.target is None:
            return None
        truth, known = held.target[held.rows], np.ones(1)
        if time is not None:
            truth, known = known_at(truth, time, self.shares())
        truth = truth[:, None] == classes if classes is not None and truth.ndim == 1 else truth
        if truth.shape != predicted.shape or not {truth.dtype.kind, predicted.dtype.kind} <= set("fiub"):
            return None
        predicted, truth = (each.reshape(len(each), -1).astype(float) for each in (predicted, truth))
        errors, centred = predicted - truth, predicted - np.average(predicted, axis=0, weights=self.shares())
        return np.array([np.einsum("ij,ij->i", centred, errors), np.einsum("ij,ij->i", errors, errors)]) * known

    @cached_property
    def is_total(self) -> bool:
        """Whether the score grows with the rows, so that a fold's is not on the scale of the pooled one."""
        return is_total(self.measure, self.held.target, self.held.classes)

    @cached_property
    def counted(self) -> list[Array]:
        """For a metric that averages the share of hits within classes, as recall does, a mask for each of those."""
        if not self.measure.within_classes or self.held.classes is None:
            return []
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
        return hits(recoded(self.measure, self.held.scored(self.measure))[1])

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def effective_units(self) -> float:
        """How many units of equal weight would be worth as much."""
        return effective_count(np.bincount(self.units, self.shares()))

    @property
    def grouped(self) -> bool:
        return self.held.groups is not None

    @property
    def unit_name(self) -> str:
        return "held-out groups" if self.grouped else "held-out rows"

    @property
    def freedom(self) -> float:
        """The most degrees of freedom that the held-out rows or groups can give a variance."""
        return design_freedom(np.bincount(self.units, self.shares()))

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
        trials, weighed = self.effective_units, shares > 0
        if self.losses is None and self.measure.time is not None and held.target is not None:
            return min(trials, max(rarest_units(held.target[held.rows[weighed]], self.measure.time, units[weighed]), 1))
        if self.losses is not None or held.classes is None or held.target is None or held.target.ndim > 1:
            return trials
        return min([trials, *(self._units_with(own * shares) for own in self._by_class() if own[weighed].any())])

    def _by_class(self) -> list[Array]:
        """For each class that the measure rests on, its share of each prediction."""
        held = self.held
        assert held.target is not None and held.classes is not None
        return self.counted or [held.target[held.rows] == label for label in held.classes]

    def _units_with(self, weights: Array) -> float:
        """How many units hold a class, which has these weights among the predictions."""
        return len(np.unique(self.units[weights > 0]))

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
        if self.aggregate == "folds" and not self._weighted:
            return shares / np.repeat(np.add.reduceat(shares, held.starts), held.sizes)
        return shares

    @property
    def _weighted(self) -> bool:
        return self.held.weights is not None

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
