"""The folds of a learning curve, each with training sets of several sizes."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from daskresample.core.arguments import check_count
from daskresample.core.cache import Cache
from daskresample.core.plan import Split
from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, permutation
from daskresample.schemes.splits import Layout, Splits

MAX_SIZES = 1_000
_KEPT_ROWS = 2**20
_MEASURED_FOLDS = 50


class TrainingSizes(Splits):
    """Draw ``i`` is fold ``i % k`` with a training set of size ``i // k``. A fold's smaller sets lie in its larger.

    They are whole groups, and have each stratum's share. In a time-ordered design they are the latest periods.

    Args:
        sizes: Shares of each training set as floats, or numbers of rows or groups as ints.
    """

    complement = False

    def __init__(self, splits: Splits, sizes: Sequence[float], layout: Layout, seed: int) -> None:
        self.splits, self.sizes, self._seed = splits, tuple(sizes), seed
        self._folds = Cache(max(1, _KEPT_ROWS // splits.n_rows))
        self.kind, self.label, self.n_rows = splits.kind, splits.label, splits.n_rows
        self.n_draws = check_count("sizes * folds", len(sizes) * splits.n_draws)
        self._units = np.arange(self.n_rows) if layout.groups is None else layout.groups
        self._strata = layout.unit_strata("auto")

    def with_sizes(self, sizes: Sequence[float]) -> TrainingSizes:
        """The same folds at other sizes."""
        other = copy.copy(self)
        other.sizes, other.n_draws = tuple(sizes), check_count("sizes * folds", len(sizes) * self.splits.n_draws)
        return other

    def of_size(self, at: int) -> OneSize:
        """The folds at one of the sizes."""
        return OneSize(self, at)

    def test_rows(self, i: int) -> Array:
        return self.splits.test_rows(i % self.splits.n_draws)

    def test_sizes(self) -> Array:
        return np.tile(self.splits.test_sizes(), len(self.sizes))

    def split(self, i: int) -> Split:
        (train, test), kept = self._kept(i)
        return Split(train.take(np.flatnonzero(kept)), test.copy())

    def mean_rows(self, at: int) -> int:
        """The mean number of training rows at one of the sizes; of very many folds, over evenly spaced ones."""
        count = self.splits.n_draws
        folds = range(at * count, (at + 1) * count, -(-count // _MEASURED_FOLDS))
        return round(sum(int(np.count_nonzero(self._kept(i)[1])) for i in folds) / len(folds))

    def share_with_two_classes(self, target: Array) -> float:
        """The least share at which every training set has two classes; of very many folds, evenly spaced ones."""
        shares, count = [], self.splits.n_draws
        # Stratified rows start with one of each class in every fold alike.
        alike = self.partitions and self._strata is not None and len(self._strata) == self.n_rows
        for fold in range(0, count, count if alike else -(-count // _MEASURED_FOLDS)):
            train, _, places, units = self._folds.get(fold, partial(self._ranked, fold))
            others = places[target[train] != target[train[places.argmin()]]]
            shares.append((others.min() + 1) / units if len(others) else 0.0)
        return float(max(shares))

    def _kept(self, i: int) -> tuple[Split, Array]:
        """A draw's whole fold, and which of its training rows it keeps."""
        at, fold = divmod(i, self.splits.n_draws)
        (train, test, places, count), size = self._folds.get(fold, lambda: self._ranked(fold)), self.sizes[at]
        return Split(train, test), places < (size if isinstance(size, int) else max(1, round(size * count)))

    def _ranked(self, fold: int) -> tuple[Array, Array, Array, int]:
        """A fold's rows, when each training row joins, and how many units those make."""
        train, test = self.splits.split(fold)
        order, places = self._order(train, fold), np.empty(self.n_rows, dtype=np.intp)
        places[order] = np.arange(len(order))
        return train, test, places[self._units[train]], len(order)

    def _order(self, train: Array, fold: int) -> Array:
        """A training set's units, in the order in which they join it."""
        if self.time_ordered:
            latest = self._units[train[np.argsort(-self.splits.periods()[train], kind="stable")]]
            return np.asarray(latest[np.sort(np.unique(latest, return_index=True)[1])])
        units = np.flatnonzero(np.bincount(self._units[train]))
        units = units[permutation(draw_key(self._seed, Purpose.ROWS, fold), len(units))]
        if self._strata is None:
            return units
        units = units[np.argsort(self._strata[units], kind="stable")]
        counts = np.bincount(self._strata[units])
        places = np.arange(len(units)) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.asarray(units[np.argsort(places / np.repeat(counts, counts), kind="stable")])


class OneSize(Splits):
    """The draws of one size, numbered from 0."""

    def __init__(self, curve: TrainingSizes, at: int) -> None:
        folds, size = curve.splits, curve.sizes[at]
        self._curve, self._first = curve, at * folds.n_draws
        self.kind, self.label, self.n_rows, self.n_draws = folds.kind, folds.label, folds.n_rows, folds.n_draws
        self.complement = folds.complement and isinstance(size, float) and size == 1

    def test_rows(self, i: int) -> Array:
        return self._curve.test_rows(i)

    def split(self, i: int) -> Split:
        return self._curve.split(self._first + i)

    def periods(self) -> Array:
        return self._curve.splits.periods()


def training_sizes(sizes: Any, splits: Splits, layout: Layout, seed: int) -> TrainingSizes:
    """The curve that ``sizes`` asks for. Sizes that are left to it start where a classifier has two classes."""
    if not isinstance(sizes, numbers.Integral):
        return TrainingSizes(splits, _read_sizes(sizes, splits, layout), layout, seed)
    count, least = check_count("sizes", sizes, most=MAX_SIZES), 0.1
    whole = TrainingSizes(splits, [1.0], layout, seed)
    if layout.classifying and layout.target is not None and layout.target.ndim == 1:
        least = max(least, whole.share_with_two_classes(layout.target))
    shares, units = np.linspace(1, least, count), _training_units(splits, splits.n_draws - 1, layout)
    distinct = np.unique(np.maximum(1, np.round(shares * units)), return_index=True)[1]
    return whole.with_sizes(shares[distinct].tolist())


def _training_units(splits: Splits, fold: int, layout: Layout) -> int:
    """How many rows, or groups, a fold trains on."""
    train = splits.split(fold).train
    return len(train if layout.groups is None else np.unique(layout.groups[train]))


def _read_sizes(sizes: Any, splits: Splits, layout: Layout) -> list[float]:
    """The listed shares or counts, smallest first."""
    given = np.asarray(list(sizes) if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [])
    shares = given.dtype.kind == "f" and ((given > 0) & (given <= 1)).all()
    if not (
        given.ndim == 1 and 0 < given.size <= MAX_SIZES and (shares or (given.dtype.kind in "iu" and given.min() > 0))
    ):
        raise ValueError(
            f"sizes must be how many sizes, or a list of up to {MAX_SIZES:,} shares or counts of the training rows. "
            f"Got sizes={sizes!r:.60}. Try 5, [0.25, 0.5, 1.0] or [50, 100]."
        )
    if not shares:
        least = min(_training_units(splits, fold, layout) for fold in range(splits.n_draws))
        if given.max() > least:
            raise ValueError(
                f"A size can be at most the {least:,} {layout.unit_name}s of the smallest training set. "
                f"Got {given.max():,}. Lower it, or pass shares."
            )
    if layout.classifying and layout.groups is None:
        rows = round(given.min() * _training_units(splits, 0, layout)) if shares else given.min()
        if rows < 2:
            raise ValueError(
                f"A classifier needs at least two rows to fit on. Got a size of {given.min():g}, which is one row. "
                "Pass larger sizes, such as sizes=[0.5, 0.75, 1.0]."
            )
    return list(np.unique(given).tolist())
