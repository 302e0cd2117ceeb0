"""Splits that come from outside: a scikit-learn splitter, or a list of pairs."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from daskresample.core.plan import Split
from daskresample.core.rows import Array, library_of
from daskresample.core.sample import Sample
from daskresample.core.stream import Purpose, draw_key
from daskresample.schemes.splits import Kind, Splits


class ListedSplits(Splits):
    """Explicit rows. A training set that is simply the other rows is not stored.

    Attributes:
        pairs: Each draw's training rows, or ``None`` for the other rows, and its test rows.
        splitter: The settings of the scikit-learn splitter that made them, as code, if it has any.
        groups: In a time-ordered design each row's group, if there are groups.
    """

    splitter = ""
    groups: Array | None = None

    def __init__(self, pairs: Iterable[Any], n_rows: int, label: str = "the given splits") -> None:
        self.n_rows, self.label = n_rows, label
        self.pairs = [self._check_pair(i, pair) for i, pair in enumerate(pairs)]
        if not self.pairs:
            raise ValueError("cv must give at least one split. If it is a generator, it is used up: make a fresh one.")
        self.n_draws = len(self.pairs)
        self.complement = all(train is None for train, _ in self.pairs)
        self.kind = self._infer_kind()

    def test_rows(self, i: int) -> Array:
        return self.pairs[i][1]

    def split(self, i: int) -> Split:
        train, test = self.pairs[i]
        return super().split(i) if train is None else Split(train, test)

    def periods(self) -> Array:
        """Groups are the periods, in the order of their last rows."""
        if self.groups is None:
            return super().periods()
        from_end = np.unique(self.groups[::-1], return_index=True)[1]
        return np.asarray(np.argsort(np.argsort(-from_end))[self.groups])

    def check_leaks(self, groups: Array | None) -> None:
        """Refuse a group or a row on both sides of a split."""
        if groups is None and self.complement:
            return
        for i in range(self.n_draws):
            train, test = self.split(i)
            if groups is not None and (shared := len(np.intersect1d(groups[train], groups[test]))):
                raise _ignores_groups(f"{shared:,} groups on both sides of split {i} of {self.label}")
            if shared := int(np.isin(test, train).sum()):
                raise ValueError(
                    f"Split {i} trains on {shared:,} of the rows that it tests, so its score would be too good. Take "
                    "them out of one side. To score the training rows, pass train_scores=True."
                )

    def _check_pair(self, i: int, pair: Any) -> tuple[Array | None, Array]:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise TypeError(
                f"Each split must be a (train, test) pair. Got {type(pair).__name__} as split {i}. "
                "For fold numbers by row, use scikit-learn's PredefinedSplit."
            )
        train, test = (self._check_side(i, np.asarray(side)) for side in pair)
        others = np.ones(self.n_rows, dtype=bool)
        others[test] = False
        return None if np.array_equal(train, np.flatnonzero(others)) else train, test

    def _check_side(self, i: int, rows: Array) -> Array:
        if rows.dtype == bool and rows.shape == (self.n_rows,):
            rows = np.flatnonzero(rows)
        whole = rows.ndim == 1 and rows.size and rows.dtype.kind in "iu"
        if not (whole and -self.n_rows <= int(rows.min()) and int(rows.max()) < self.n_rows):
            raise ValueError(
                f"Each side of a split must list at least one row position below {self.n_rows}. Got "
                f"{np.array2string(rows, threshold=6)} in split {i}. Pass positions, not index labels."
            )
        return rows.astype(np.intp) % self.n_rows

    def _infer_kind(self) -> Kind:
        times = np.bincount(np.concatenate([test for _, test in self.pairs]), minlength=self.n_rows)
        if times.min() == times.max():
            return "loo" if self.n_draws == self.n_rows == times.sum() else "kfold"
        splits = map(self.split, range(self.n_draws))
        return "time" if self.n_draws > 1 and all(a.max() < b.min() for a, b in splits) else "holdout"


def from_splitter(splitter: Any, sample: Sample, groups: Any, seed: int) -> ListedSplits:
    """List a splitter's splits. ``groups`` are the user's own labels, since their order can matter to it."""
    settings = repr(splitter) if library_of(splitter) == "sklearn" and not hasattr(splitter, "test_fold") else ""
    if getattr(splitter, "random_state", 0) is None:
        splitter = copy.copy(splitter)
        splitter.random_state = draw_key(seed, Purpose.FOLDS, 0) >> 33
    name = type(splitter).__name__
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "The groups parameter is ignored")
        try:
            splits = ListedSplits(splitter.split(sample.X, sample.y, groups), sample.n_rows, name)
        except UserWarning as error:
            if "groups parameter" not in str(error):
                raise
            raise _ignores_groups(f"{name}, which ignores them") from None
    splits.splitter = " ".join(settings.split())
    if library_of(splitter) == "sklearn" and name == "LeaveOneGroupOut":
        splits.kind = "loo"
    return splits


def _ignores_groups(got: str) -> ValueError:
    return ValueError(
        f"With groups, every split must keep each group whole. Got {got}. "
        "Pass a number of folds, daskresample's KFold, or a group splitter such as GroupKFold."
    )
