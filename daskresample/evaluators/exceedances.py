"""The evaluator of ``screen``: every feature against shuffled targets, by matrix products."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.rows import Array
from daskresample.evaluators.association import ScreenedFeatures
from daskresample.inference.choice import ROUNDING
from daskresample.schemes.permutations import Permutations

# A tile of permutations by features stays in the processor's cache, yet keeps NumPy busy without the GIL.
_TILE_PERMUTATIONS, _TILE_FEATURES = 512, 1024
_END_FEATURES = 16
_TARGET_CELLS = 2**22


@dataclass(frozen=True)
class Exceedances(Evaluator):
    """Counts the permutations that reach each feature's observed strength.

    Its partial has a count per feature in ``own``, where the feature itself does so, and in ``stepped``, where
    it or any weaker feature does (Westfall and Young 1993); and the number of ``draws``.

    Attributes:
        shape: The numbers of rows, features and target columns.
    """

    threaded = True
    shape: tuple[int, int, int]

    @property
    def seconds(self) -> float:
        rows, features, columns = self.shape
        return 2e-5 + features * columns * (2e-9 + rows * 5e-11)

    @property
    def max_batch(self) -> int:
        return int(np.clip(_TARGET_CELLS // (self.shape[0] * self.shape[2]), 1, _TILE_PERMUTATIONS))

    def evaluate(self, data: ScreenedFeatures, scheme: Permutations, batch: Batch) -> Partial:
        ranked = data.ranked
        sweep = _Sweep(data, ranked.basis[scheme.orders(batch.draws).T])
        own, stepped = np.zeros((2, self.shape[1]), dtype=np.int64)
        for tile in _tiles(len(ranked.positions)):
            own[ranked.positions[tile]], stepped[ranked.positions[tile]] = sweep.count(tile)
        return {"own": own, "stepped": stepped, "draws": np.array([len(batch.draws)])}


def _tiles(features: int) -> list[slice]:
    """The step-down counts are costly only among the very weakest and strongest features, so those tiles are small."""
    last = max(0, features - _END_FEATURES)
    return [slice(*ends) for ends in pairwise(sorted({0, *range(_END_FEATURES, last, _TILE_FEATURES), last, features}))]


class _Sweep:
    """Takes a block of permutations from the weakest features to the strongest.

    Products in single precision take half the time. They settle every comparison but those within their bound of
    error, which are repeated in double precision. So the counts are those of double precision throughout.

    Args:
        targets: The shuffled basis, with axes for rows, permutations and target columns.
    """

    def __init__(self, data: ScreenedFeatures, targets: Array) -> None:
        self._data, self._targets, self._single = data, targets, targets.astype(np.float32)
        rows, count, columns = targets.shape
        # Features and targets have length 1. Sparse features are not centred, so theirs has no such bound.
        self._slack = 0.0 if sparse.issparse(data.X) else (rows + columns + 8) * columns**0.5 * 2.0**-24
        self._greatest, self._blur = np.zeros((2, count))  # Each permutation's strength so far, and its error.

    def count(self, tile: slice) -> tuple[Array, Array]:
        """The next tile's ``own`` and ``stepped`` counts."""
        rows, bars = self._data.ranked.rows[tile], self._data.ranked.strengths[tile, None] - ROUNDING
        self._sharpen(tile.start, bars[:, 0])
        # In most permutations a weaker feature has passed this whole tile's bars already.
        open_ = np.flatnonzero(self._greatest < bars.max())
        before, closed = self._greatest[open_], len(self._greatest) - len(open_)
        if self._slack and len(open_) < closed and (own := self._count_in_single(tile, bars)) is not None:
            of_open = _strengths(rows, self._targets[:, open_])
        else:
            strengths = _strengths(rows, self._targets)
            own, of_open = _count(strengths >= bars), strengths[:, open_]
            np.maximum(self._greatest, strengths.max(axis=0), out=self._greatest)
        return own, closed + _count(np.maximum(np.maximum.accumulate(of_open), before) >= bars)

    def _count_in_single(self, tile: slice, bars: Array) -> Array | None:
        """The ``own`` counts; or ``None``, from now on, if too many are in doubt, as with ties or long columns."""
        strengths = _strengths(self._data.single_rows[tile], self._single)
        own, most = (_count(strengths >= (bars + gap).astype(np.float32)) for gap in (self._slack, -self._slack))
        doubtful = np.flatnonzero(own != most)
        if 4 * len(doubtful) > len(own):
            self._slack = 0.0
            return None
        own[doubtful] = _count(_strengths(self._data.ranked.rows[tile][doubtful], self._targets) >= bars[doubtful])
        np.maximum(self._greatest, strengths.max(axis=0), out=self._greatest)
        self._blur[:] = self._slack
        return own

    def _sharpen(self, done: int, bars: Array) -> None:
        """Compute a greatest strength again where it is too near one of these bars to tell which side it is on."""
        low, high = (np.sort(bars).searchsorted(self._greatest + gap) for gap in (-self._blur, self._blur))
        if (near := np.flatnonzero(low != high)).size:
            self._greatest[near] = _strengths(self._data.ranked.rows[:done], self._targets[:, near]).max(axis=0)
            self._blur[near] = 0


def _strengths(rows: Array, targets: Array) -> Array:
    """The absolute, or multiple, correlation of each row in each permutation."""
    length, count, columns = targets.shape
    products = rows @ targets.reshape(length, count * columns)
    if columns == 1:
        return np.asarray(np.abs(products, out=products))
    by_column = products.reshape(len(products), count, columns)
    return np.asarray(np.sqrt(np.einsum("ijk,ijk->ij", by_column, by_column)))


def _count(passed: Array) -> Array:
    return np.asarray(np.bitwise_count(np.packbits(passed, axis=1)).sum(axis=1, dtype=np.int64))
