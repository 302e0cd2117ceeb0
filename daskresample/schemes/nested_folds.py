"""The splits of nested cross-validation for a standard error (Bates, Hastie and Tibshirani 2024)."""

from __future__ import annotations

import itertools

import numpy as np

from daskresample.core.arguments import check_count
from daskresample.core.rows import Array
from daskresample.schemes.kfold import KFold
from daskresample.schemes.splits import Layout, Splits


class NestedFolds(Splits):
    """In each repeat, hold out each fold and each pair of folds. One fit without a pair serves both its orders.

    The folds are not stratified, since their differences must show all the variance of a fresh sample.

    Attributes:
        pairs: The two folds of each draw in a repeat, which are equal where it holds out one.
    """

    kind = "kfold"

    def __init__(self, layout: Layout, k: int, repeats: int, seed: int) -> None:
        if layout.n_units < 2 * k:
            raise ValueError(
                f"Nested cross-validation needs at least two {layout.unit_name}s in each fold. Got {layout.n_units} "
                f"for {k} folds. Lower folds, or pass more data."
            )
        self._folds = KFold(k, repeats=repeats, stratify=False).bind(layout, seed)
        self._k, self.n_rows = k, layout.n_rows
        self.n_draws = check_count("the number of fits", repeats * k * (k + 1) // 2)
        self.pairs = list(itertools.combinations_with_replacement(range(k), 2))
        self.label = (
            f"nested {k}-fold cross-validation{' by group' if layout.groups is not None else ''}, {repeats} repeats"
        )

    def test_rows(self, i: int) -> Array:
        repeat, at = divmod(i, len(self.pairs))
        return np.sort(np.concatenate([self._folds.test_rows(repeat * self._k + fold) for fold in set(self.pairs[at])]))
