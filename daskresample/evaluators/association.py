"""The evaluator of ``screen``: every feature's association with shuffled targets, by matrix products."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.rows import Array
from daskresample.inference.choice import ROUNDING
from daskresample.schemes.permutations import Permutations

# A tile of permutations by features stays in the processor's cache.
_TILE_PERMUTATIONS, _TILE_FEATURES = 256, 512
_TARGET_CELLS = 2**22


class Ranked(NamedTuple):
    """The features that vary, weakest association first.

    Attributes:
        positions: Their columns in ``X``.
        rows: Their values, a row each, scaled so that a product with a column of ``basis`` is a correlation.
        basis: Orthonormal columns that span the centred targets.
        correlations: A row per feature and a column per column of ``basis``.
        strengths: The length of each of those rows: the absolute, or multiple, correlation.
    """

    positions: Array
    rows: Any
    basis: Array
    correlations: Array
    strengths: Array


@dataclass(frozen=True, eq=False)
class Features:
    """Numeric features, and the target as numeric columns.

    Attributes:
        blocks: Each row's block, numbered from 0. Values are centred within blocks.
    """

    X: Any
    targets: Array
    blocks: Array

    @cached_property
    def ranked(self) -> Ranked:
        rows, lengths = _centred_rows(self.X, self.blocks)
        varying = np.flatnonzero(lengths)
        basis = _basis(_centred_rows(self.targets, self.blocks)[0].T)
        correlations = (rows @ basis)[varying] / lengths[varying, None]
        strengths = np.linalg.norm(correlations, axis=1)
        order = np.argsort(strengths.round(9), kind="stable")  # Every worker must rank ties alike.
        positions = varying[order]
        scaled = sparse.diags_array(1 / lengths[positions]) @ rows[positions]
        return Ranked(positions, scaled, basis, correlations[order], strengths[order])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "ranked"}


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

    def evaluate(self, data: Features, scheme: Permutations, batch: Batch) -> Partial:
        ranked, count = data.ranked, len(batch.draws)
        targets = ranked.basis[scheme.orders(batch.draws).T].reshape(len(ranked.basis), -1)
        own, stepped = np.zeros((2, self.shape[1]), dtype=np.int64)
        running = np.zeros(count)
        for start in range(0, len(ranked.positions), _TILE_FEATURES):
            tile = slice(start, start + _TILE_FEATURES)
            strengths, bars = _strengths(ranked.rows[tile] @ targets, count), ranked.strengths[tile, None] - ROUNDING
            own[ranked.positions[tile]] = np.bitwise_count(np.packbits(strengths >= bars, axis=1)).sum(axis=1)
            # In most permutations a weaker feature has passed this whole tile's bars already.
            open_ = np.flatnonzero(running < bars.max())
            maxima = np.maximum(np.maximum.accumulate(strengths[:, open_]), running[open_])
            stepped[ranked.positions[tile]] = count - len(open_) + np.count_nonzero(maxima >= bars, axis=1)
            np.maximum(running, strengths.max(axis=0), out=running)
        return {"own": own, "stepped": stepped, "draws": np.array([count])}


def block_means(values: Any, blocks: Array) -> Any:
    """The mean of each block's rows."""
    shares = 1 / np.bincount(blocks)[blocks]
    return sparse.csr_array((shares, (blocks, np.arange(len(blocks))))) @ values


def _strengths(products: Array, count: int) -> Array:
    if products.shape[1] == count:
        return np.abs(products, out=products)
    by_column = products.reshape(len(products), count, -1)
    return np.asarray(np.sqrt(np.einsum("ijk,ijk->ij", by_column, by_column)))


def _centred_rows(X: Any, blocks: Array) -> tuple[Any, Array]:
    """The columns as centred rows, and their lengths, which are 0 where only rounding is left.

    Sparse ones stay as they are, which changes no product with a centred target.
    """
    if sparse.issparse(X):
        squares = X.power(2).sum(axis=0)
        centred = squares - block_means(X, blocks).power(2).T @ np.bincount(blocks)
        return X.T.tocsr(), np.sqrt(np.where(centred > 1e-12 * squares, centred, 0))
    sizes = np.maximum(X.max(axis=0), -X.min(axis=0))
    scaled = X / np.where(sizes, sizes, 1)
    scaled -= block_means(scaled, blocks)[blocks]
    scaled -= scaled.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
    return scaled.T, np.where(lengths > 1e-13 * np.sqrt(len(X)), lengths, 0)


def _basis(targets: Array) -> Array:
    if targets.shape[1] == 1:
        return np.asarray(targets / np.linalg.norm(targets))
    vectors, values, _ = np.linalg.svd(targets, full_matrices=False)
    return np.asarray(vectors[:, values > 1e-9 * values[0]])
