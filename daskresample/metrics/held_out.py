"""Held-out predictions, and their scores fold by fold or pooled."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from daskresample.core.errors import Mention, Message, mention, python_only, warn
from daskresample.core.rows import Array
from daskresample.metrics.custom import filled
from daskresample.metrics.measure import Measure, Scored, Setting
from daskresample.metrics.one_class import recoded

AGGREGATES = ("auto", "folds", "pooled")
_PAIRS = Mention("cv=LeavePairOut()", "cv", "pairs")


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Every held-out prediction of one model, fold after fold.

    Attributes:
        folds: The number of each fold that succeeded.
        sizes: How many rows each of them held out.
        rows: The position of each prediction's row.
        responses: The predictions, by response.
        model_scores: Each fold's score, by name, for the measures that were taken on the workers.
        target: The true values of all the rows, by position. ``weights`` and ``groups`` likewise.
        paired: Whether each fold is a pair whose rows are compared, so that their weights multiply.
        predicts_times: Whether a survival model's predictions are times, and not risks.
    """

    folds: Array
    sizes: Array
    rows: Array
    responses: Mapping[str, Array]
    model_scores: Mapping[str, Array]
    target: Array | None
    weights: Array | None = None
    groups: Array | None = None
    classes: Array | None = None
    paired: bool = False
    predicts_times: bool = False

    @cached_property
    def starts(self) -> Array:
        """Where each fold's predictions start."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def fold_weights(self) -> Array:
        """How much each fold counts in the mean: its total weight, or 1 where there are no weights."""
        if self.weights is None:
            return np.ones(len(self.folds))
        return (np.multiply if self.paired else np.add).reduceat(self.weights[self.rows], self.starts)

    def scored(self, measure: Measure) -> Scored:
        """All the predictions that a measure reads, with their true values."""
        assert self.target is not None
        weights = None if self.weights is None else self.weights[self.rows]
        return Scored(self.target[self.rows], self.responses[measure.response], weights, self.classes)

    def setting(self) -> Setting:
        """What a further metric is checked against."""
        classifying, weighted = self.classes is not None, self.weights is not None
        flags: dict[str, Any] = {"has_score": False, "predicts_times": self.predicts_times, "kept": True}
        return Setting(self.target, classifying, self.classes, tuple(self.responses), weighted, **flags)

    def regrouped(self, groups: Array) -> HeldOut:
        """The same predictions with these numbers, one for each of them, in the place of their folds."""
        order = np.argsort(groups, kind="stable")
        found, sizes = np.unique(groups, return_counts=True)
        lowest, highest = (extreme.reduceat(groups, self.starts) for extreme in (np.minimum, np.maximum))
        weights = self.sizes if self.weights is None else self.fold_weights
        alone = (lowest == highest) & (weights > 0)
        at, weights = np.searchsorted(found, lowest[alone]), weights[alone]
        with np.errstate(invalid="ignore"):
            model_scores = {
                name: np.bincount(at, weights * scores[alone], len(found)) / np.bincount(at, weights, len(found))
                for name, scores in self.model_scores.items()
            }
        responses = {name: values[order] for name, values in self.responses.items()}
        return replace(
            self, folds=found, sizes=sizes, rows=self.rows[order], responses=responses, model_scores=model_scores
        )

    def fold_scores(self, measure: Measure) -> Array:
        """Each fold's score; NaN where the measure is undefined on a fold."""
        if measure.response == "model":
            return self.model_scores[measure.name]
        rows = self.scored(measure)
        if measure.losses is None:
            return self._score_folds(measure, self.scorable(measure) if measure.ranks else self.fold_weights > 0)
        losses = measure.losses(rows)
        if len(losses) == len(self.folds):
            return losses
        weights = rows.weights_or_ones
        with np.errstate(invalid="ignore"):
            return np.add.reduceat(losses * weights, self.starts) / np.add.reduceat(weights, self.starts)

    def scores_where_large_enough(self, measure: Measure) -> Array:
        """Each fold's score; NaN also where a fold is too small for the score to mean what it does on many rows."""
        if measure.losses is not None or measure.response == "model":
            return self.fold_scores(measure)
        return self._score_folds(measure, self.scorable(measure) & (self.fold_weights > 0))

    def scorable(self, measure: Measure) -> Array:
        """Which folds hold enough for the measure: two rows, and every class that it needs."""
        enough = self.sizes > 1
        if measure.time is not None and measure.losses is None:
            rows = recoded(measure, self.scored(measure))[1]
            assert rows.weights is not None
            return np.asarray(np.add.reduceat(np.eye(2)[rows.y] * rows.weights[:, None], self.starts).all(axis=1))
        if not (measure.per_class or measure.by_predicted) or self.classes is None or not enough.any():
            return enough
        rows = recoded(measure, self.scored(measure))[1]
        assert rows.classes is not None
        if measure.per_class:
            enough &= self._classes_in(rows.codes(rows.y)) == len(rows.classes)
        if measure.by_predicted and len(rows.classes) > 2:
            enough &= self._classes_in(rows.codes(rows.prediction)) == len(rows.classes)
        return enough

    def too_small(self, measure: Measure) -> bool:
        """Whether some fold holds too little for the measure."""
        return measure.losses is None and measure.response != "model" and not self.scorable(measure).all()

    def estimate(
        self, measure: Measure, aggregate: str = "auto", strict: bool = False, fill: bool = False
    ) -> tuple[float, str]:
        """The measure's estimate, and whether it is the mean of the ``"folds"`` or ``"pooled"``.

        Args:
            strict: Whether the precision of a model that never predicts the positive class is NaN, with a warning.
                Otherwise it is 0, which serves where scores are only ranked, as in a permutation test. Only a strict
                estimate pools a metric whose mean over folds would mislead.
            fill: Whether that goes for every metric that scikit-learn finds undefined, whatever its name.
        """
        name, automatic = measure.name, aggregate == "auto"
        if self.paired and not measure.ranks and not measure.within_classes and self.target is not None:
            share = np.mean(self.target == self.target[0])
            if abs(share - 0.5) > 0.05:
                warn(
                    f"Pairs count both classes equally, but one is {min(share, 1 - share):.1%} of the rows, so "
                    f"{name} is not that of such data. Use pairs for 'auc', and k-fold for {name}."
                )
        if automatic and measure.ranks and measure.response != "model" and len(self.folds) > 1:
            aggregate = self._aggregate_ranks(measure, strict)
            automatic = aggregate == "auto"
        if aggregate == "folds" or (
            automatic and not self.too_small(measure) and not (strict and self.misleads_on_folds(measure))
        ):
            scores = self.fold_scores(measure)
            if self.weights is None and not math.isnan(total := float(scores.sum())):
                return total / len(scores), "folds"
            weights = self.fold_weights
            undefined = np.isnan(scores) & (weights > 0)
            if not (undefined.any() and automatic and measure.response != "model"):
                return self._mean(name, scores, weights, undefined), "folds"
        if measure.ranks and len(self.folds) > 1 and self.too_small(measure):
            warn(self._pooled_ranks(measure))
        value = measure.score(self.scored(measure))
        if np.isnan(value) and (fill or measure.by_predicted) and not strict:
            value = filled(measure.score, self.scored(measure))
            if measure.by_predicted or measure.sums == "class totals":
                return 0.0 if np.isnan(value) else value, "pooled"
        if strict and measure.by_predicted and (unpredicted := self._never_predicted(measure)):
            warn(f"The class {unpredicted[0]!r} is never predicted, so {name} is undefined for it and counts it as 0.")
        if np.isnan(value):
            why = ", as none is of the positive class" if measure.by_predicted else ""
            text = f"{name} is undefined on the {len(self.rows):,} held-out predictions{why}, so the estimate is NaN."
            remedy = "Pick a time with more events before it, and more rows followed beyond it."
            warn(f"{text} {remedy}" if measure.time else text)
        return value, "pooled"

    def _aggregate_ranks(self, measure: Measure, strict: bool) -> str:
        """AUC is averaged over the folds that have one. That would inflate average precision, which is pooled."""
        scorable = int(self.scorable(measure).sum())
        if strict:
            check_scorable(measure, scorable, len(self.folds))
        if 2 * scorable < len(self.folds):
            return "pooled"
        return "folds" if measure.compares_within_folds else "auto"

    def misleads_on_folds(self, measure: Measure) -> bool:
        """The calibration slope of few rows is far too high. R² of one group asks only what is explained within it."""
        if measure.kind == "calibration_slope":
            return True
        if self.groups is None or self.classes is not None or measure.limits != (-math.inf, 1.0):
            return False
        groups = self.groups[self.rows]
        mixed = np.logical_or.reduceat(groups != np.repeat(groups[self.starts], self.sizes), self.starts)
        return bool(mixed.mean() < 0.5) and measure.response != "model"

    def _mean(self, name: str, scores: Array, weights: Array, undefined: Array) -> float:
        counted = (weights > 0) & ~undefined
        if undefined.any():
            outcome = "which are left out of the mean" if counted.any() else "so their mean is NaN"
            warn(f"{name} is undefined on {undefined.sum():,} of {np.count_nonzero(weights):,} folds, {outcome}.")
        return float((scores[counted] * weights[counted]).sum() / weights[counted].sum()) if counted.any() else np.nan

    def _score_folds(self, measure: Measure, chosen: Array) -> Array:
        measure, rows = recoded(measure, self.scored(measure))
        scores = np.full(len(self.folds), np.nan)
        spans = zip(self.starts[chosen].tolist(), (self.starts + self.sizes)[chosen].tolist(), strict=True)
        scores[chosen] = [measure.score(rows.take(slice(*span))) for span in spans]
        return scores

    def _never_predicted(self, measure: Measure) -> list[object]:
        """The held-out classes that an average over several classes has no predictions of."""
        rows = recoded(measure, self.scored(measure))[1]
        several = rows.classes is not None and len(rows.classes) > 2
        return list(np.setdiff1d(rows.y, rows.prediction).tolist()) if several else []

    def _classes_in(self, codes: Array) -> Array:
        """How many different codes each fold has."""
        width = int(codes.max()) + 1
        cells = np.unique(np.repeat(np.arange(len(self.folds)), self.sizes) * width + codes)
        return np.bincount(cells // width, minlength=len(self.folds))

    def _pooled_ranks(self, measure: Measure) -> Message:
        """The warning for a ranking metric that had to be pooled, with the remedies that suit these data."""
        scorable = int(self.scorable(measure).sum())
        parts: list[str | Mention] = [
            f"{measure.name} was pooled, as {len(self.folds) - scorable:,} of {len(self.folds):,} folds are too small "
            f"to score alone or lack {_lacking(measure).rstrip(',')}. Their predictions come from different fits, "
            "which biases it downwards. "
        ]
        if self.groups is None:
            parts += ["Use fewer, stratified folds"]
            if self.classes is not None and len(self.classes) == 2:
                parts += [", or ", _PAIRS]
            return Message(*parts, ".")
        if scorable:
            parts += ["Cross-validation with ", mention("aggregate", "folds"), f" averages the other {scorable:,}. "]
        return Message(*parts, "Fewer folds put more groups in each.")


def _lacking(measure: Measure) -> str:
    if measure.time is not None:
        return "an event by that time or a row followed beyond it,"
    return "an event" if measure.task == "survival" else "a class"


def check_scorable(measure: Measure, scorable: int, folds: int) -> None:
    """Refuse to choose an aggregate for a ranking metric that most folds cannot score."""
    if 2 * scorable >= folds:
        return
    lacking = _lacking(measure)
    rule = (
        f"{measure.name} compares rows within a fold. Got {folds - scorable:,} of {folds:,} folds that lack {lacking} "
        "or hold one row, and pooling those is biased downwards. Use fewer, larger folds, such as "
    )
    fewer = Message(mention("cv", 2 if scorable < 3 else 3), " or, in time order, a longer horizon. ")
    pooled = Message("In cross-validation, ", mention("aggregate", "pooled"), " pools all the same")
    others = Message(", and ", mention("aggregate", "folds"), f" averages the other {scorable:,}") if scorable else ""
    raise ValueError(Message(rule, fewer, pooled, others, "."))


def check_aggregate(measure: Measure, aggregate: str | None, test_sizes: Callable[[], Array], timed: bool) -> None:
    """Refuse, before any fit, a way of aggregating that cannot work on folds of these sizes.

    Args:
        aggregate: ``None`` for a procedure that has no such argument.
        timed: Whether the design is time-ordered, which a remedy must keep.
    """
    if measure.response == "model" and aggregate == "pooled":
        rule = f"Pooling needs a metric of predictions. Got {measure.name}, which scores the model itself. Use "
        function = python_only(", or a function (y_true, y_pred)")
        raise ValueError(Message(rule, mention("aggregate", "folds"), function, "."))
    if measure.ranks and aggregate != "pooled" and test_sizes().max() < 2:
        folds = Mention("a longer horizon, such as RollingOrigin(..., horizon=20)", "horizon") if timed else None
        if measure.response == "model" or measure.task == "survival":
            rule = "A survival model's score compares rows within a fold. Got folds of one row. Use "
            brier = python_only(", or Metric('brier', time=...), which scores single rows")
            raise ValueError(Message(rule, folds or Message("k folds, such as ", mention("cv", 10)), brier, "."))
        rule = f"{measure.name} compares rows within a fold. Got folds of one row, and pooling those is biased, down "
        remedy = folds or Message(mention("cv", 10), ", or for two classes ", _PAIRS)
        anyway = Message("; ", mention("aggregate", "pooled"), " computes it all the same") if aggregate else ""
        raise ValueError(Message(rule, "to 0 on noise. Use ", remedy, anyway, "."))
