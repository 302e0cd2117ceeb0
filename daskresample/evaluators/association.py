"""The data of ``screen``: features, scaled and ranked by their association with the target."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from daskresample.core.rows import Array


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
class ScreenedFeatures:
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

    @cached_property
    def single_rows(self) -> Array:
        """The ranked rows in single precision."""
        return np.asarray(self.ranked.rows, dtype=np.float32)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("ranked", "single_rows")}


def block_means(values: Any, blocks: Array) -> Any:
    """The mean of each block's rows."""
    shares = 1 / np.bincount(blocks)[blocks]
    return sparse.csr_array((shares, (blocks, np.arange(len(blocks))))) @ values


def _centred_rows(X: Any, blocks: Array) -> tuple[Any, Array]:
    """The columns as centred rows, and their lengths, which are 0 where only rounding is left.

    Sparse ones stay as they are, which changes no product with a centred target. Where a column's mean dwarfs its
    spread, the blocks that it fills are centred all the same.
    """
    if sparse.issparse(X):
        squares, centred = _sums_of_squares(X, blocks)
        if (far := centred < 1e-6 * squares).any():
            filled = block_means(X != 0, blocks) > 1 - 0.5 / len(blocks)
            X = X - block_means(X, blocks).multiply(filled).multiply(far).tocsr()[blocks]
            centred = _sums_of_squares(X, blocks)[1]
        return X.T.tocsr(), np.sqrt(np.where(centred > 1e-26 * squares, centred, 0))
    sizes = np.maximum(X.max(axis=0), -X.min(axis=0))
    scaled = X / np.where(sizes, sizes, 1)
    scaled -= block_means(scaled, blocks)[blocks]
    scaled -= scaled.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
    return scaled.T, np.where(lengths > 1e-13 * np.sqrt(len(X)), lengths, 0)


def _sums_of_squares(X: Any, blocks: Array) -> tuple[Array, Array]:
    """Of each sparse column, about 0 and about its blocks' means."""
    squares = X.power(2).sum(axis=0)
    return squares, squares - block_means(X, blocks).power(2).T @ np.bincount(blocks)


def _basis(targets: Array) -> Array:
    if targets.shape[1] == 1:
        return np.asarray(targets / np.linalg.norm(targets))
    vectors, values, _ = np.linalg.svd(targets, full_matrices=False)
    return np.asarray(vectors[:, values > 1e-9 * values[0]])
