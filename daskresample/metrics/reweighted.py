"""Scores of the same predictions under many weightings at once, as the bootstrap needs them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from daskresample.core.rows import Array
from daskresample.metrics import labels, regression
from daskresample.metrics.measure import Measure, Scored
from daskresample.metrics.one_class import recoded

_DENSE_CLASSES = 8


def is_vectorised(measure: Measure) -> bool:
    """Whether a measure is reweighted by the package's own array code, and not by a call for each weighting."""
    return measure.sums == "pairs" or measure.sums in _FAST


def reweighter(measure: Measure, rows: Scored, units: Array) -> Callable[[Array], Array]:
    """The function that gives a score, or NaN, for each row of counts of units. Work that all share is done once."""
    measure, rows = recoded(measure, rows)
    if measure.sums == "pairs":
        return ReweightedAUC.of(rows, units)
    if measure.sums == "class totals":
        assert rows.classes is not None
        y, predicted = rows.codes(rows.y), rows.codes(rows.prediction)
        if len(rows.classes) == 2 and not labels.positive_class(rows.classes):
            y, predicted = 1 - y, 1 - predicted
        rows = Scored(y, predicted, rows.weights, np.arange(len(rows.classes)))
    return partial(_of_units, measure, rows, units)


def _of_units(measure: Measure, rows: Scored, units: Array, counts: Array) -> Array:
    counts = counts.take(units, axis=1).astype(float)
    fast = _FAST.get(measure.sums) if rows.y.ndim == 1 else None
    if fast is None:
        return np.array([_repeated(measure, rows, times) for times in counts.astype(np.intp)])
    with np.errstate(invalid="ignore", divide="ignore"):
        return fast(measure.formula, rows, counts if rows.weights is None else counts * rows.weights)


class Ranking(NamedTuple):
    """One class against the rest: the negative rows from the lowest score up, and then the positive rows.

    Attributes:
        units: The unit of each of these rows. ``weights`` likewise.
        under: How many negatives each positive beats.
        up_to: How many it beats or ties with.
    """

    units: Array
    weights: Array
    n_negative: int
    under: Array
    up_to: Array

    @classmethod
    def of(cls, positive: Array, scores: Array, units: Array, weights: Array) -> Ranking:
        order, n_negative = np.argsort(scores), int(np.count_nonzero(~positive))
        order = np.append(order[~positive[order]], order[positive[order]])
        negatives, positives = np.split(scores[order], [n_negative])
        under, up_to = (np.searchsorted(negatives, positives, side).astype(np.uint32) for side in ("left", "right"))
        return cls(units[order].astype(np.uint32), weights[order], n_negative, under, up_to)


@dataclass(frozen=True, eq=False)
class ReweightedAUC:
    """The AUC as a function of the counts of units. The scores are sorted once, so each takes a pass over the rows."""

    rankings: Sequence[Ranking]

    @classmethod
    def of(cls, rows: Scored, units: Array) -> ReweightedAUC:
        codes, weights = rows.codes(rows.y), rows.weights_or_ones
        return cls([Ranking.of(codes == k, scores, units, weights) for k, scores in rows.against_rest()])

    def __call__(self, counts: Array) -> Array:
        return np.asarray(np.mean([self.area(counts, ranking) for ranking in self.rankings], axis=0))

    def area(self, counts: Array, ranking: Ranking) -> Array:
        weights = counts.take(ranking.units, axis=1) * ranking.weights
        below, above = np.zeros((len(counts), ranking.n_negative + 1)), weights[:, ranking.n_negative :]
        np.cumsum(weights[:, : ranking.n_negative], axis=1, out=below[:, 1:])
        wins = np.einsum("ij,ij->i", above, below.take(ranking.under, axis=1) + below.take(ranking.up_to, axis=1))
        with np.errstate(invalid="ignore"):
            return np.asarray(wins / (2 * above.sum(axis=1) * below[:, -1]))


def _repeated(measure: Measure, rows: Scored, times: Array) -> float:
    taken = rows.take(np.repeat(np.arange(len(times)), times))
    lacks_class = measure.ranks and not rows.y.dtype.names and len(np.unique(taken.y)) < len(np.unique(rows.y))
    return np.nan if lacks_class or not len(taken.y) else measure.score(taken)


def _of_moments(formula: Callable[[Array, Array], Array], rows: Scored, weights: Array) -> Array:
    y = rows.y - rows.y.mean(dtype=float)
    first, second, error = np.array([y, y**2, regression.squared_errors(rows)]) @ weights.T / weights.sum(axis=1)
    return formula(error, np.where(second - first**2 > 1e-12 * second, second - first**2, np.nan))


def _of_class_totals(formula: Callable[[labels.ClassTotals], Array], rows: Scored, weights: Array) -> Array:
    """One product with the weights gives every class's hits, true rows and predicted rows."""
    assert rows.classes is not None
    n, k = len(rows.y), len(rows.classes)
    true, predicted = rows.codes(rows.y), rows.codes(rows.prediction)
    cells = np.column_stack([true, k + true, 2 * k + predicted]).ravel()
    marks = np.column_stack([true == predicted, np.ones((n, 2))]).ravel()
    columns = sparse.csr_array((marks, cells, np.arange(0, 3 * n + 1, 3)), (n, 3 * k))
    totals = weights @ (columns.toarray() if k <= _DENSE_CLASSES else columns)
    parts = totals[:, :k], totals[:, k : 2 * k], totals[:, 2 * k :]
    return formula(labels.ClassTotals(*parts, labels.positive_class(rows.classes)))


_FAST: dict[str | None, Callable[[Any, Scored, Array], Array]] = {
    "moments": _of_moments,
    "class totals": _of_class_totals,
    "ranking": lambda formula, rows, weights: formula(rows)(weights),
}
