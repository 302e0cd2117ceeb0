"""Scores of predicted classes.

With two classes, precision, recall and F1 are those of the positive class, and NaN with nothing to divide by. With
more, they are the plain mean over the classes, in which such a class counts as 0, as in scikit-learn.
"""

from __future__ import annotations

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
    table = confusion(rows)
    present = table.sum(axis=1) > 0
    return float(np.mean(table.diagonal()[present] / table.sum(axis=1)[present])) if present.any() else np.nan


def precision(rows: Scored) -> float:
    return _hit_rate(rows, true_share=0.0)


def recall(rows: Scored) -> float:
    return _hit_rate(rows, true_share=1.0)


def f1(rows: Scored) -> float:
    return _hit_rate(rows, true_share=0.5)


def _hit_rate(rows: Scored, true_share: float) -> float:
    """Each class's hits over a blend of how often it is true and how often it is predicted."""
    assert rows.classes is not None
    table = confusion(rows)
    true, predicted = table.sum(axis=1), table.sum(axis=0)
    blend = true_share * true + (1 - true_share) * predicted
    rates = table.diagonal() / np.where(blend > 0, blend, 1)
    if len(rates) > 2:
        return float(rates[true + predicted > 0].mean()) if table.any() else np.nan
    positive = positive_class(rows.classes)
    return float(rates[positive]) if blend[positive] else np.nan
