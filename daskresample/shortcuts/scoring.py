"""Scores of many draws' predictions at once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from daskresample.core.rows import Array
from daskresample.metrics.measure import Measure, Scored
from daskresample.metrics.table import METRICS
from daskresample.shortcuts.data import Data

# These give the same for the classes' positions as for their labels.
_BLIND_TO_LABELS = {measure.losses for measure in METRICS.values()} - {None}


class Scorer:
    """One measure on the predictions of some draws, which may be scored under several sets of counts.

    Args:
        truths: A ``Target``'s values for the predicted rows, with a line for each draw or one for all.
        predictions: A solver's, by draw and row.
        weights: A weight for each of those rows, shaped like the counts or like one line of them.
        score: Scores the rows of one draw, for the measures that have no faster way. By default the measure's own.
    """

    def __init__(
        self,
        measure: Measure,
        data: Data,
        truths: Array,
        predictions: Array,
        weights: Array | None = None,
        score: Callable[[Scored], float] | None = None,
    ) -> None:
        self._measure, self._data, self._weights, self._score = measure, data, weights, score or measure.score
        self._truths, self._predictions = np.broadcast_to(truths, (len(predictions), *truths.shape[1:])), predictions
        self.losses = None if measure.losses is None else self._losses()
        self._ranking = self._rank() if measure.score is METRICS["auc"].score and data.target.n_classes == 2 else None

    def __call__(self, counts: Array) -> Array:
        """Each draw's score, with each row as often as it counts."""
        counts = np.broadcast_to(counts, self._predictions.shape[:2])
        weights = counts if self._weights is None else counts * self._weights
        with np.errstate(all="ignore"):
            if self.losses is not None:
                return np.asarray(np.vecdot(self.losses, weights) / weights.sum(axis=1))
            if self._ranking is not None:
                return self._areas(weights)
        return np.array([self._one(draw, line) for draw, line in enumerate(counts)], dtype=float)

    def _scored(self, truths: Array, predictions: Array, weights: Array | None = None) -> Scored:
        data = self._data
        return Scored(
            data.as_predicted("label", truths),
            data.as_predicted(self._measure.response, predictions),
            weights,
            data.classes,
        )

    def _losses(self) -> Array:
        assert self._measure.losses is not None
        truths, predictions = (values.reshape(-1, *values.shape[2:]) for values in (self._truths, self._predictions))
        if self._data.classes is not None and self._measure.losses in _BLIND_TO_LABELS:
            rows = Scored(truths, predictions, None, np.arange(len(self._data.classes)))
        else:
            rows = self._scored(truths, predictions)
        return np.asarray(self._measure.losses(rows), dtype=float).reshape(self._predictions.shape[:2])

    def _one(self, draw: int, counts: Array) -> float:
        rows = np.repeat(np.arange(len(counts)), counts.astype(np.intp))
        weights = None if self._weights is None else np.broadcast_to(self._weights, self._truths.shape[:2])[draw, rows]
        if not (len(rows) if weights is None else weights.any()):
            return np.nan
        return self._score(self._scored(self._truths[draw, rows], self._predictions[draw, rows], weights))

    def _rank(self) -> tuple[Array, Array, Array, Array]:
        """The flat order of the scores draw by draw, which are positive, and where each tie and each draw starts."""
        scores = np.ascontiguousarray(self._predictions[..., -1] if self._predictions.ndim == 3 else self._predictions)
        count, n = scores.shape
        order = (np.argsort(scores, axis=1) + n * np.arange(count)[:, None]).ravel()
        ordered, new = scores.take(order), np.ones(count * n, dtype=bool)
        np.not_equal(ordered[1:], ordered[:-1], out=new[1:])
        new[::n] = True
        ties = np.flatnonzero(new)
        return order, (self._truths == 1).take(order), ties, np.searchsorted(ties, n * np.arange(count))

    def _areas(self, weights: Array) -> Array:
        assert self._ranking is not None
        order, positive, ties, starts = self._ranking
        ordered = weights.take(order)
        above = ordered * positive
        above, below = np.add.reduceat(above, ties), np.add.reduceat(ordered - above, ties)
        positives, negatives = np.add.reduceat(above, starts), np.add.reduceat(below, starts)
        before = np.repeat(np.cumsum(negatives) - negatives, np.diff(starts, append=len(ties)))
        wins = np.add.reduceat(above * (np.cumsum(below) - before - below / 2), starts)
        return np.where(positives * negatives > 0, wins / (positives * negatives), np.nan)
