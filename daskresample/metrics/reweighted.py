"""Scores of the same predictions under many weightings at once, as the bootstrap needs them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from daskresample.core.rows import Array
from daskresample.metrics import labels, probabilities, regression
from daskresample.metrics.measure import Measure, Scored
from daskresample.metrics.one_class import recoded


def reweighted_scores(measure: Measure, rows: Scored, counts: Array) -> Array:
    """A score for each row of ``counts``, which says how often each prediction occurs; NaN where undefined."""
    measure, rows = recoded(measure, rows)
    fast = _FAST.get(measure.score) if rows.y.ndim == 1 else None
    if fast is None:
        return np.array([_repeated(measure, rows, times) for times in counts.astype(np.intp)])
    with np.errstate(invalid="ignore", divide="ignore"):
        return fast(rows, counts if rows.weights is None else counts * rows.weights)


def _repeated(measure: Measure, rows: Scored, times: Array) -> float:
    taken = rows.take(np.repeat(np.arange(len(times)), times))
    lacks_class = measure.ranks and len(np.unique(taken.y)) < len(np.unique(rows.y))
    return np.nan if lacks_class or not len(taken.y) else measure.score(taken)


def _rmse(rows: Scored, weights: Array) -> Array:
    return np.asarray(np.sqrt(weights @ regression.squared_errors(rows) / weights.sum(axis=1)))


def _r2(rows: Scored, weights: Array) -> Array:
    y = rows.y - rows.y.mean()
    total, first, second, errors = np.array([np.ones(len(y)), y, y**2, regression.squared_errors(rows)]) @ weights.T
    spread = second - first**2 / total
    return np.where(spread > 1e-12 * second, 1 - errors / spread, np.nan)


def _auc(rows: Scored, weights: Array) -> Array:
    codes, columns = rows.codes(rows.y), rows.prediction.reshape(len(rows.y), -1).T
    if rows.classes is not None and len(rows.classes) == 2:
        return _area(codes == 1, columns[-1], weights)
    return np.asarray(np.mean([_area(codes == k, column, weights) for k, column in enumerate(columns)], axis=0))


def _area(positive: Array, scores: Array, weights: Array) -> Array:
    negatives = np.flatnonzero(~positive)
    negatives = negatives[np.argsort(scores[negatives])]
    below = np.zeros((len(weights), len(negatives) + 1))
    np.cumsum(weights[:, negatives], axis=1, out=below[:, 1:])
    under, up_to = (np.searchsorted(scores[negatives], scores[positive], side) for side in ("left", "right"))
    above = weights[:, positive]
    wins = np.einsum("ij,ij->i", above, below[:, under] + below[:, up_to]) / 2
    return np.asarray(wins / (above.sum(axis=1) * below[:, -1]))


def _class_totals(rows: Scored, weights: Array) -> tuple[Array, Array, Array]:
    """The weight of each class's hits, true rows and predicted rows."""
    assert rows.classes is not None
    true, predicted = (rows.codes(side)[:, None] == np.arange(len(rows.classes)) for side in rows[:2])
    return weights @ (true & predicted), weights @ true, weights @ predicted


def _balanced_accuracy(rows: Scored, weights: Array) -> Array:
    hits, true, _ = _class_totals(rows, weights)
    return np.asarray(np.nansum(hits / true, axis=1) / np.count_nonzero(true, axis=1))


def _hit_rate(true_share: float) -> Callable[[Scored, Array], Array]:
    def score(rows: Scored, weights: Array) -> Array:
        assert rows.classes is not None
        hits, true, predicted = _class_totals(rows, weights)
        rates = hits / (true_share * true + (1 - true_share) * predicted)
        if len(rows.classes) <= 2:
            return np.asarray(rates[:, labels.positive_class(rows.classes)])
        return np.asarray(np.nansum(rates, axis=1) / np.count_nonzero(true + predicted, axis=1))

    return score


_FAST: dict[Callable[..., float], Callable[[Scored, Array], Array]] = {
    regression.rmse: _rmse,
    regression.r2: _r2,
    probabilities.auc: _auc,
    labels.balanced_accuracy: _balanced_accuracy,
    labels.precision: _hit_rate(0.0),
    labels.recall: _hit_rate(1.0),
    labels.f1: _hit_rate(0.5),
}
