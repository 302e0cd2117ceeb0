"""Folds from a hash, which a row can be given without knowing the other rows."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np

from daskresample.core.arguments import check_count, check_seed
from daskresample.core.rows import Array
from daskresample.core.stream import GAMMA, Purpose, draw_key, mix_in_place
from daskresample.core.types import Rows
from daskresample.schemes.poisson import label_ids, position_ids
from daskresample.schemes.splits import Layout, Splits, Splitter


@dataclass(frozen=True)
class HashFolds(Splitter):
    """K folds from a hash of the seed and each row's position, or its group's label.

    Data in memory and the same data as a Dask collection, however partitioned, get the same folds. A group keeps its
    fold when rows are added or reordered. The folds are not stratified, and their sizes vary by chance.

    Args:
        k: The number of folds.
        repeats: How many times to deal the folds, each with a fresh hash.
        seed: The hash's own seed. ``None`` takes the call's.

    Raises:
        ValueError: If ``k`` is under 2, or, once there are data, if a fold gets no row.

    Examples:
        >>> import daskresample as dr
        >>> len(list(dr.HashFolds(5).split(range(100))))
        5
    """

    k: int = 10
    _: KW_ONLY
    repeats: int = 1
    seed: int | None = None

    def __post_init__(self) -> None:
        check_count("folds", self.k, least=2)
        check_count("k * repeats", self.k * check_count("repeats", self.repeats))
        check_seed(self.seed)

    def get_n_splits(self, X: Rows | None = None, y: Rows | None = None, groups: Rows | None = None) -> int:
        return self.k * self.repeats

    def bind(self, layout: Layout, seed: int) -> Splits:
        labels = layout.groups if layout.labels is None else layout.labels
        ids = position_ids(0, layout.n_rows) if labels is None else label_ids(labels)
        splits = HashedFolds(self, ids, seed if self.seed is None else self.seed, grouped=labels is not None)
        for repeat in range(self.repeats):
            check_filled(len(np.unique(splits.deal(repeat))), self.k, layout.unit_name)
        return splits


class HashedFolds(Splits):
    """Draw ``i`` holds out fold ``i % k`` of repeat ``i // k``."""

    kind = "kfold"

    def __init__(self, scheme: HashFolds, ids: Array, seed: int, grouped: bool) -> None:
        self._k, self.ids, self._seed = scheme.k, ids, seed
        self.n_rows, self.n_draws, self.label = len(ids), scheme.k * scheme.repeats, describe(scheme, grouped)

    def deal(self, repeat: int) -> Array:
        """Each row's fold."""
        return self._for_repeat(repeat, lambda repeat: hash_folds(self.ids, self._seed, repeat, self._k))

    def test_rows(self, i: int) -> Array:
        return np.flatnonzero(self.deal(i // self._k) == i % self._k)


def hash_words(ids: Array, seed: int, repeat: int) -> Array:
    """A uniform 32-bit number for each id: the high half of word ``id`` of the repeat's key."""
    key = np.uint64(draw_key(seed, Purpose.FOLDS, repeat))
    return mix_in_place(key + (ids + np.uint64(1)) * np.uint64(GAMMA)) >> np.uint64(32)


def hash_folds(ids: Array, seed: int, repeat: int, k: int) -> Array:
    """The fold of each id."""
    return (hash_words(ids, seed, repeat) * np.uint64(k) >> np.uint64(32)).astype(np.min_scalar_type(k))


def describe(scheme: HashFolds, grouped: bool) -> str:
    """The design in words."""
    repeats = f", {scheme.repeats} repeats" if scheme.repeats > 1 else ""
    return f"hashed {scheme.k}-fold cross-validation{' by group' if grouped else ''}{repeats}"


def check_filled(filled: int, k: int, unit: str) -> None:
    """Refuse folds of which chance left some empty."""
    if filled < k:
        raise ValueError(
            f"Every fold needs at least one {unit}. Got {k - filled} empty of {k} hashed folds, as there are few "
            f"{unit}s. Ask for fewer folds, or use KFold on data in memory."
        )
