"""A block of draws for a solver: how often each fit has each row, and which rows it predicts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.schemes.leave_one_out import EachRow
from daskresample.schemes.splits import Splits


@dataclass(frozen=True, eq=False)
class Target:
    """What is predicted. The first axis has one entry that all draws share, or an entry per draw.

    Attributes:
        values: Doubles of shape (draws, rows, outputs), or positions among the classes, of shape (draws, rows).
        n_classes: 0 for a regressor.
    """

    values: Array
    n_classes: int = 0

    @property
    def shared(self) -> bool:
        return len(self.values) == 1

    @cached_property
    def columns(self) -> Array:
        """The outputs, or an indicator of each class, of shape (draws, rows, columns)."""
        return np.eye(self.n_classes).take(self.values, axis=0) if self.n_classes else self.values

    @cached_property
    def class_sizes(self) -> Array:
        """How many rows each class of a shared target has."""
        return np.bincount(self.values[0], minlength=self.n_classes)

    def of(self, draw: int) -> Array:
        """The values in one draw."""
        return np.asarray(self.values[0 if self.shared else draw])


@dataclass(frozen=True, eq=False)
class Draws:
    """A block of draws.

    Attributes:
        index: Each draw's position in the block that was first asked for.
        tested: The rows to predict, a line per draw; short lines repeat a row. ``None`` stands for all the rows.
        left_out: The one row that each draw lacks, if it has every other once. No table of counts is then needed.
        given: Otherwise, how often each draw has each row.
        ordered: Gives the training rows of the draw at a position, in the order in which a refit meets them.
        strict: Whether a step or solver that declines should raise, rather than leave these draws to refits.
        memo: Work on this block that candidates share.
    """

    target: Target
    index: Array
    tested: Array | None
    left_out: Array | None = None
    given: Array | None = None
    ordered: Callable[[int], Array] | None = None
    strict: bool = False
    memo: dict[Any, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of_counts(cls, target: Target, counts: Array, tested: Array | None = None, **more: Any) -> Draws:
        """Draws with these counts, a line each."""
        return cls(target, np.arange(len(counts)), tested, given=np.asarray(counts, dtype=float), **more)

    @classmethod
    def of_rows(cls, target: Target, trains: Sequence[Array], tested: Array | None = None) -> Draws:
        """Draws that fit on these rows, in this order."""
        counts = np.array([np.bincount(train, minlength=target.values.shape[1]) for train in trains])
        return cls.of_counts(target, counts, tested, ordered=trains.__getitem__)

    @classmethod
    def of_splits(cls, target: Target, splits: Splits, folds: Sequence[int]) -> tuple[Draws, Array]:
        """The draws of some folds, and how many rows each holds out."""
        if isinstance(splits, EachRow):
            rows = np.arange(folds.start, folds.stop) if isinstance(folds, range) else np.asarray(folds)
            return cls(target, np.arange(len(rows)), rows[:, None], left_out=rows), np.ones(len(rows), dtype=np.intp)
        tests = [splits.test_rows(i) for i in folds]
        (tested, sizes), index = padded(tests), np.arange(len(tests))
        if splits.complement and tested.shape[1] == 1:
            return cls(target, index, tested, left_out=tested[:, 0]), sizes
        if splits.complement:
            counts = np.ones((len(tests), splits.n_rows))
            counts[index[:, None], tested] = 0
            return cls.of_counts(target, counts, tested), sizes
        return cls.of_rows(target, [splits.split(i).train for i in folds], tested), sizes

    def __len__(self) -> int:
        return len(self.index)

    @property
    def n_rows(self) -> int:
        return int(self.target.values.shape[1])

    @property
    def leaves_one_out(self) -> bool:
        """Whether each draw predicts just the one row that it lacks, and all share their target."""
        return self.left_out is not None and self.tested is not None and self.target.shared and self.tested.size > 0

    @cached_property
    def counts(self) -> Array:
        """How often each draw has each row. Never write to it."""
        if self.given is not None:
            return self.given
        counts = np.ones((len(self), self.n_rows))
        counts[np.arange(len(self)), self.left_out] = 0
        return counts

    @cached_property
    def sizes(self) -> Array:
        """How many rows each draw fits on, copies included."""
        return np.full(len(self), self.n_rows - 1.0) if self.given is None else np.asarray(self.given.sum(axis=1))

    def train(self, draw: int) -> Array:
        """One draw's training rows, each as often as it counts."""
        if self.left_out is not None:
            return np.delete(np.arange(self.n_rows), self.left_out[draw])
        return np.repeat(np.arange(self.n_rows), self.counts[draw].astype(np.intp))

    def in_order(self, draw: int) -> Array:
        """The same, in the order in which a refit meets them."""
        return self.train(draw) if self.ordered is None else self.ordered(self.index[draw])

    def class_totals(self, weights: Array | None = None) -> Array:
        """The weight of each class in each draw."""
        target = self.target
        if self.left_out is not None and target.shared:
            whole = target.class_sizes if weights is None else np.bincount(target.values[0], weights, target.n_classes)
            own = target.values[0, self.left_out, None] == np.arange(target.n_classes)
            return np.asarray(whole - own * (1.0 if weights is None else weights[self.left_out, None]))
        counts = self.counts if weights is None else self.counts * weights
        return np.asarray(counts @ target.columns[0] if target.shared else (counts[:, None] @ target.columns)[:, 0])

    def predicts(self, marked: Array) -> Array:
        """Whether each draw is to predict one of the rows marked true."""
        return np.full(len(self), marked.any()) if self.tested is None else np.asarray(marked[self.tested].any(axis=1))

    def take(self, draws: Array) -> Draws:
        """Some of the draws, by position or by mask."""
        target = self.target if self.target.shared else replace(self.target, values=self.target.values[draws])
        tested, left_out, given = (None if a is None else a[draws] for a in (self.tested, self.left_out, self.given))
        return replace(self, target=target, index=self.index[draws], tested=tested, left_out=left_out, given=given)


def padded(lines: Sequence[Array]) -> tuple[Array, Array]:
    """Lists of rows as one table, in which short lines repeat their last row, and their true lengths."""
    sizes = np.fromiter(map(len, lines), np.intp, len(lines))
    places = (np.cumsum(sizes) - sizes)[:, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
    return np.concatenate(lines)[places], sizes
