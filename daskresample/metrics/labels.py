"""Scores of predicted classes.

With two classes, rates such as precision are those of the positive class, and NaN with nothing to divide by. With
more, they are the plain mean over the classes, in which such a class counts as 0, as in scikit-learn.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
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


def _rest(totals: Array) -> Array:
    """The total of the other classes, which is exactly 0 where they have none."""
    return np.asarray(totals.sum(axis=-1, keepdims=True) - totals, dtype=float)


def of_class_totals(formula: Callable[[ClassTotals], Array]) -> Callable[[Scored], float]:
    """Turn a formula of class totals into a score of rows. The same formula serves the bootstrap's many draws."""

    @wraps(formula)
    def score(rows: Scored) -> float:
        assert rows.classes is not None
        table = confusion(rows)
        totals = ClassTotals(table.diagonal(), table.sum(axis=1), table.sum(axis=0), positive_class(rows.classes))
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(formula(totals))

    return score


@of_class_totals
def balanced_accuracy(totals: ClassTotals) -> Array:
    return np.asarray(np.nansum(totals.hits / totals.true, axis=-1) / (totals.true > 0).sum(axis=-1))


@of_class_totals
def precision(totals: ClassTotals) -> Array:
    return totals.rate(totals.hits, totals.predicted)


@of_class_totals
def recall(totals: ClassTotals) -> Array:
    return totals.rate(totals.hits, totals.true)


@of_class_totals
def f1(totals: ClassTotals) -> Array:
    return totals.rate(2 * totals.hits, totals.true + totals.predicted)


@of_class_totals
def specificity(totals: ClassTotals) -> Array:
    return totals.rejection_rate(totals.true, totals.predicted)


@of_class_totals
def npv(totals: ClassTotals) -> Array:
    return totals.rejection_rate(totals.predicted, totals.true)


@of_class_totals
def mcc(totals: ClassTotals) -> Array:
    """Matthews's correlation, for any number of classes (Gorodkin 2004, equation 8). NaN if a side is of one class."""
    hits, true, predicted, _ = totals
    spreads = np.vecdot(true, _rest(true)) * np.vecdot(predicted, _rest(predicted))
    agreement = hits.sum(axis=-1) * true.sum(axis=-1) - np.vecdot(true, predicted)
    return np.where(spreads > 0, agreement / np.sqrt(spreads), np.nan)
