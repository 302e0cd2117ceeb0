"""One decomposition of a weighted, centred table, which serves least squares and every ridge penalty."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.solver import EPSILON
from daskresample.shortcuts.moments import Centred
from daskresample.shortcuts.table import Table

# The cross-products are factorised directly while that loses fewer than about four digits.
_GRAM_CONDITION = 1e4


class Spectrum:
    """The singular values and right singular vectors of some centred columns.

    Args:
        width: How many of the columns to take; by default all.
        equal_lengths: Whether to give each column length 1 first. ``units`` then holds their lengths.

    Attributes:
        values: The singular values, largest first. ``vectors`` has a column for each.
        rounding: The relative error that forming the decomposition added to each direction.
        gram_condition: The condition number of the cross-products once the columns have one length.
    """

    def __init__(self, centred: Centred, width: int | None = None, equal_lengths: bool = False) -> None:
        self.centred, self.columns = centred, centred.values[:, :width]
        self.rounding, self.gram_condition = EPSILON, np.inf
        root, used = self._root()
        self.units = np.ones(len(used))
        if equal_lengths:
            lengths = np.sqrt(np.einsum("ij,ij->j", root, root))
            self.units[used] = np.where(lengths > 0, lengths, 1)
        _, self.values, right = np.linalg.svd(root / self.units[used], full_matrices=False)
        self.vectors = np.zeros((len(used), len(self.values)))
        self.vectors[used] = right.T
        self.rank = int((self.values > self.values[:1] * EPSILON * max(self.columns.shape)).sum())

    @classmethod
    def of(cls, table: Table, centred: Centred, equal_lengths: bool = False) -> Spectrum:
        """The spectrum of a table's features, which the table keeps."""
        return table.cached((cls, centred, equal_lengths), partial(cls, centred, table.width, equal_lengths))

    @property
    def saturated(self) -> bool:
        """Whether an unpenalised fit passes through every row."""
        return self.rank >= len(self.columns) - self.centred.intercept

    @property
    def spread(self) -> float:
        """The least singular value that is more than rounding, over the greatest."""
        return float(self.values[self.rank - 1] / self.values[0])

    @property
    def basis(self) -> Array:
        """Maps the columns to orthonormal ones."""
        return np.asarray(self.vectors[:, : self.rank] / self.values[: self.rank] / self.units[:, None])

    @property
    def gram_suffices(self) -> bool:
        """Whether the columns' cross-products keep enough digits."""
        return bool(self.gram_condition <= _GRAM_CONDITION)

    def _root(self) -> tuple[Array, Array]:
        """A small matrix with the cross-products of the columns that are not zero, and which those are."""
        n, width = self.columns.shape
        if width >= n:
            return self.centred.rooted[:, :width], np.ones(width, dtype=bool)
        gram = self.centred.gram[:width, :width]
        used = gram.diagonal() > 0
        lengths = np.sqrt(gram.diagonal()[used])
        values, vectors = np.linalg.eigh(gram[used][:, used] / lengths / lengths[:, None])
        if used.any() and values[0] > 0:
            self.gram_condition = values[-1] / values[0]
        if not self.gram_suffices:
            design = self.centred.rooted[:, :width]
            return np.asarray(np.linalg.qr(design if used.all() else design[:, used], mode="r")), used
        self.rounding = EPSILON * self.gram_condition
        return np.sqrt(values)[:, None] * vectors.T * lengths, used


class Whitened(NamedTuple):
    """Features that span what each draw's own do, and whose table is orthonormal.

    A draw's cross-products are then near the identity, so forming them squares no large condition number. It serves
    models that depend only on that span.

    Attributes:
        basis: Maps their coefficients to those of the original table's features.
        valid: False for a draw whose features span more than these.
    """

    features: Features
    original: Features
    spectrum: Spectrum
    basis: Array
    valid: Array

    def restore(self, coefficients: Array, levels: Array, centred: Centred) -> tuple[Array, Array]:
        """Coefficients and levels at ``centred``'s centre, as those of the original features and their centre."""
        restored, scale = coefficients @ self.basis.T, self.original.scale
        restored = restored if scale is None else restored / scale[:, None]
        return restored, levels - self.features.to_table(coefficients) @ centred.centre


def whiten(features: Features, spectrum: Spectrum) -> Whitened:
    """The features in the basis of their table's spectrum."""
    if not spectrum.rank:
        raise Decline("no column varies")
    source, rank, basis = features.table, spectrum.rank, spectrum.basis

    def make() -> tuple[Table, Array, Any]:
        values, extra = spectrum.columns @ basis, spectrum.centred.values[:, source.width :]
        orthonormal, triangle = np.linalg.qr(extra) if extra.size else (extra, extra[:0])
        whole = np.linalg.qr(spectrum.centred.values, mode="r") if extra.size and rank < source.width else triangle
        return Table(np.hstack([values, orthonormal]) if extra.size else values, range(rank)), triangle, whole

    table, triangle, whole = source.cached((whiten, spectrum), make)
    valid = np.ones(len(features.draws), dtype=bool)
    if features.mixing is None:
        return Whitened(Features(table, features.draws), features, spectrum, basis, valid)
    mixing = features.mixing if features.scale is None else features.mixing / features.scale[:, None]
    if rank < min(source.width, source.n_rows):
        own = (whole[:, : source.width] + whole[:, source.width :] @ mixing) / spectrum.units
        values = np.linalg.svd(own, compute_uv=False)
        valid = values[:, rank] <= 1e-13 * values[:, 0]
    return Whitened(Features(table, features.draws, mixing=triangle @ mixing @ basis), features, spectrum, basis, valid)
