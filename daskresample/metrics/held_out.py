"""Held-out predictions, and their scores fold by fold or pooled."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskresample.core.errors import warn
from daskresample.core.rows import Array
from daskresample.metrics.measure import Measure, Scored

AGGREGATES = ("auto", "folds", "pooled")
_BLIND_TO_BALANCE = ("balanced_accuracy", "recall")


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

    def fold_scores(self, measure: Measure) -> Array:
        """Each fold's score; NaN where the measure is undefined on a fold."""
        if measure.response == "model":
            return self.model_scores[measure.name]
        rows = self.scored(measure)
        if measure.losses is None:
            spans = zip(self.starts.tolist(), (self.starts + self.sizes).tolist(), strict=True)
            return np.array([measure.score(rows.take(slice(*span))) for span in spans])
        losses = measure.losses(rows)
        if len(losses) == len(self.folds):
            return losses
        weights = np.ones(len(losses)) if rows.weights is None else rows.weights
        with np.errstate(invalid="ignore"):
            return np.add.reduceat(losses * weights, self.starts) / np.add.reduceat(weights, self.starts)

    def too_small(self, measure: Measure) -> bool:
        """Whether some fold holds too little for the measure: one row, or not every class."""
        if measure.losses is not None or measure.response == "model":
            return False
        if self.sizes.min() < 2:
            return True
        if not measure.per_class or self.classes is None:
            return False
        rows = self.scored(measure)
        cells = np.repeat(np.arange(len(self.folds)), self.sizes) * len(self.classes) + rows.codes(rows.y)
        return len(np.unique(cells)) < len(self.folds) * len(self.classes)

    def estimate(self, measure: Measure, aggregate: str = "auto") -> tuple[float, str]:
        """The measure's estimate, and whether it is the mean of the ``"folds"`` or ``"pooled"``."""
        name, automatic = measure.name, aggregate == "auto"
        if self.paired and not measure.ranks and name not in _BLIND_TO_BALANCE and self.target is not None:
            share = np.mean(self.target == self.target[0])
            if abs(share - 0.5) > 0.05:
                warn(
                    f"Pairs count both classes equally, but one is {min(share, 1 - share):.1%} of the rows, so "
                    f"{name} is not that of such data. Use pairs for 'auc', and k-fold for {name}."
                )
        if aggregate == "folds" or (automatic and not self.too_small(measure)):
            counted = self.fold_weights > 0
            scores = self.fold_scores(measure)[counted]
            undefined = int(np.isnan(scores).sum())
            if not (undefined and automatic and measure.response != "model"):
                if undefined:
                    warn(f"{name} is undefined on {undefined:,} of {len(scores):,} folds, so their mean is NaN.")
                return float(np.average(scores, weights=self.fold_weights[counted])), "folds"
        if measure.ranks and len(self.folds) > 1 and self.too_small(measure):
            warn(
                f"{name} was pooled over folds too small to score alone. Their predictions come from different "
                "fits, which biases it downwards. Use fewer, stratified folds, or cv=LeavePairOut()."
            )
        value = measure.score(self.scored(measure))
        if np.isnan(value):
            warn(f"{name} is undefined on the {len(self.rows):,} held-out predictions, so the estimate is NaN.")
        return value, "pooled"


def check_aggregate(measure: Measure, aggregate: str, test_sizes: Callable[[], Array]) -> None:
    """Refuse, before any fit, a way of aggregating that cannot work on folds of these sizes."""
    if measure.response == "model" and aggregate == "pooled":
        raise ValueError(
            f"Pooling needs a metric of predictions. Got {measure.name}, which scores the model itself. "
            "Use aggregate='folds', or a function (y_true, y_pred)."
        )
    if measure.ranks and aggregate != "pooled" and test_sizes().max() < 2:
        raise ValueError(
            f"{measure.name} compares rows within a fold. Got folds of one row, and pooling those is biased, down "
            "to 0 on noise. Use cv=LeavePairOut() or cv=10; aggregate='pooled' computes it all the same."
        )
