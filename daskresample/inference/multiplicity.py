"""P-values adjusted for many tests."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from daskresample.core.rows import Array


def bonferroni(pvalues: Array) -> Array:
    """Each p-value times their number. It bounds the chance of any false rejection."""
    return np.minimum(pvalues * len(pvalues), 1)


def holm(pvalues: Array) -> Array:
    """The same bound with more power (Holm 1979, "A simple sequentially rejective multiple test procedure")."""
    order = np.argsort(pvalues)
    return _unsorted(np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1)), order)


def benjamini_hochberg(pvalues: Array) -> Array:
    """Bounds the expected share of false rejections.

    From Benjamini and Hochberg (1995), "Controlling the false discovery rate".
    """
    order = np.argsort(-pvalues)
    return _unsorted(np.minimum.accumulate(pvalues[order] * len(order) / np.arange(len(order), 0, -1)), order)


def _unsorted(adjusted: Array, order: Array) -> Array:
    values = np.empty(len(order))
    values[order] = np.minimum(adjusted, 1)
    return values


CORRECTIONS: dict[str, Callable[[Array], Array]] = {
    "holm": holm,
    "bonferroni": bonferroni,
    "fdr": benjamini_hochberg,
    "none": np.copy,
}
