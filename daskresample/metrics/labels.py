"""Scores of predicted classes.

With two classes, rates such as precision are those of the positive class, and NaN with nothing to divide by. With
more, they are the plain mean over the classes, in which such a class counts as 0, as in scikit-learn.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.metrics.measure import Scored


def positive_class(classes: Array) -> int:
    """Which of two classes is positive: the label 1 if there is one, else the later in sorted order."""
    return 0 if classes[0] == 1 else len(classes) - 1


def hits(rows: Scored) -> Array:
    """1 where the label is right; with several labels a row, where all are."""
    return np.asarray(rows.y == rows.prediction).reshape(len(rows.y), -1).all(axis=1).astype(float)


def misses(rows: Scored) -> Array:
    return 1 - hits(rows)


def confusion(rows: Scored) -> Array:
    """Total weight by true class (rows) and predicted class (columns)."""
    assert rows.classes is not None
    k = len(rows.classes)
    cells = rows.codes(rows.y) * k + rows.codes(rows.prediction)
    return np.bincount(cells, rows.weights, minlength=k * k).reshape(k, k)


def balanced_accuracy(rows: Scored) -> float:
    return _from_totals(balanced_accuracy, rows)


def precision(rows: Scored) -> float:
    return _from_totals(precision, rows)


def recall(rows: Scored) -> float:
    return _from_totals(recall, rows)


def f1(rows: Scored) -> float:
    return _from_totals(f1, rows)


def specificity(rows: Scored) -> float:
    return _from_totals(specificity, rows)


def npv(rows: Scored) -> float:
    return _from_totals(npv, rows)


def mcc(rows: Scored) -> float:
    return _from_totals(mcc, rows)


def _from_totals(metric: Callable[[Scored], float], rows: Scored) -> float:
    assert rows.classes is not None
    table = confusion(rows)
    with np.errstate(invalid="ignore", divide="ignore"):
        totals = ClassTotals(table.diagonal(), table.sum(axis=1), table.sum(axis=0), positive_class(rows.classes))
        return float(OF_TOTALS[metric](totals))


class ClassTotals(NamedTuple):
    """The weight of each class's hits, true rows and predicted rows, along the last axis of any number of draws."""

    hits: Array
    true: Array
    predicted: Array
    positive: int

    def rate(self, part: Array, whole: Array) -> Array:
        """The positive class's ``part / whole``, or its mean over more than two classes."""
        if part.shape[-1] <= 2:
            return np.asarray(part[..., self.positive] / whole[..., self.positive])
        seen = self.true + self.predicted > 0
        return np.asarray(np.nansum(part / whole * seen, axis=-1) / seen.sum(axis=-1))

    def rejection_rate(self, marked: Array, others: Array) -> Array:
        """Of the rows outside each class's total ``marked``, the share that are outside its total ``others`` too."""
        outside = _rest(marked)
        return self.rate(np.clip(outside - (others - self.hits), 0, outside), outside)

    def correlation(self) -> Array:
        """Matthews's, for any number of classes (Gorodkin 2004, equation 8). NaN if either side is of one class."""
        spreads = np.vecdot(self.true, _rest(self.true)) * np.vecdot(self.predicted, _rest(self.predicted))
        agreement = self.hits.sum(axis=-1) * self.true.sum(axis=-1) - np.vecdot(self.true, self.predicted)
        return np.where(spreads > 0, agreement / np.sqrt(spreads), np.nan)


def _rest(totals: Array) -> Array:
    """The total of the other classes, which is exactly 0 where they have none."""
    return np.asarray(totals.sum(axis=-1, keepdims=True) - totals, dtype=float)


# The one formula of each score, which serves a single set of rows and the bootstrap's many alike.
OF_TOTALS: dict[Callable[..., float], Callable[[ClassTotals], Array]] = {
    balanced_accuracy: lambda t: np.nansum(t.hits / t.true, axis=-1) / (t.true > 0).sum(axis=-1),
    precision: lambda t: t.rate(t.hits, t.predicted),
    recall: lambda t: t.rate(t.hits, t.true),
    f1: lambda t: t.rate(2 * t.hits, t.true + t.predicted),
    specificity: lambda t: t.rejection_rate(t.true, t.predicted),
    npv: lambda t: t.rejection_rate(t.predicted, t.true),
    mcc: ClassTotals.correlation,
}
