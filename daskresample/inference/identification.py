"""Which coefficients of a linear model the rows of a resample cannot determine.

Coefficient j is estimable unless some v with v_j != 0 has Z v = 0 on those rows, for the design matrix Z.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from daskresample.core.rows import Array

# A resample lacks all of this many units about once in nine million.
MANY_UNITS = 16
RANK = 1e-10
TOUCHED = 1e-6


class Estimability:
    """The null space of a design matrix, on all its rows and on a resample's.

    Args:
        intercept: Whether a column of ones comes first.
        units: Each row's unit, if units are drawn independently. A direction that few units support vanishes on one
            of ``MANY_UNITS`` disjoint sets of them, so only those sets' null spaces need watching.

    Attributes:
        aliased: Which coefficients not even all the rows determine.
        at_risk: Whether a resample may lose more.
    """

    def __init__(self, features: Array, intercept: bool, units: Array | None) -> None:
        centre = features.mean(axis=0) * intercept
        design = features - centre
        scale = np.sqrt(np.einsum("ij,ij->j", design, design) / len(design))
        scale[scale <= 1e-13 * np.abs(centre)] = np.inf
        design /= (divisors := np.where(scale > 0, scale, 1))
        self._divisors = np.append(1, divisors) if intercept else divisors
        design = np.column_stack([np.ones(len(design)), design]) if intercept else design
        self._offsets = np.append(0, centre / scale) if intercept else None
        _, singular, right = np.linalg.svd(np.linalg.qr(design, mode="r"))
        rank = np.count_nonzero(singular > RANK * singular[0])
        self.aliased = self._touched(right[rank:].T)
        self._basis = right[:rank].T / singular[:rank]
        self._rows = design @ self._basis
        if units is not None:
            sets = [self._rows[units % MANY_UNITS == at] for at in range(MANY_UNITS)]
            values, vectors = np.linalg.eigh(np.array([rows.T @ rows for rows in sets]))
            null = vectors.transpose(0, 2, 1)[values < RANK]
            values, vectors = np.linalg.eigh(null.T @ null)
            watched = vectors[:, values > 1e-8]
            self._basis, self._rows = self._basis @ watched, self._rows @ watched
        self.at_risk = bool(self._basis.size)

    def lost(self, present: Array) -> Array:
        """Which coefficients each resample loses. ``present`` says which rows it holds, a row per resample."""
        lost = np.zeros((len(present), len(self._basis)), dtype=bool)
        for at, null in self._null_spaces(present):
            lost[at] = self._touched(null)
        return lost

    def free_directions(self, present: Array) -> Array:
        """For each resample, a change of the coefficients that alters none of its fitted values; or zeros.

        It mixes all such changes, so whatever one of them moves, it moves.
        """
        directions = np.zeros((len(present), len(self._basis)))
        mixture = np.random.default_rng(0).uniform(1, 2, len(self._basis))
        for at, null in self._null_spaces(present):
            axes = np.linalg.qr(null)[0]
            directions[at] = axes @ (mixture @ axes)
        if self._offsets is not None:
            directions[:, 0] -= directions @ self._offsets
        return np.asarray(directions / self._divisors)

    def _null_spaces(self, present: Array) -> Iterator[tuple[int, Array]]:
        """The resamples that may have lost rank, each with its null vectors (columns) of the standardised design."""
        used = np.einsum("ij,ij->i", self._rows, self._rows) > 1e-20
        rows, present, width = self._rows[used], present[:, used], self._rows.shape[1]
        if rows.size * width <= 1 << 21:
            grams = (present @ (rows[:, :, None] * rows[:, None]).reshape(len(rows), -1)).reshape(-1, width, width)
        else:
            grams = np.array([own.T @ own for own in (rows[held] for held in present)])
        pivots = np.linalg.cholesky(grams + 1e-12 * np.eye(width)).diagonal(axis1=1, axis2=2)
        for at in np.flatnonzero(pivots.min(axis=1) < 1e-2):
            values, vectors = np.linalg.eigh(grams[at])
            yield int(at), self._basis @ vectors[:, values < RANK]

    def _touched(self, null: Array) -> Array:
        """Which coefficients these null vectors (columns) of the standardised design move."""
        null = null / np.linalg.norm(null, axis=0)
        null[np.abs(null) < TOUCHED] = 0
        if self._offsets is not None:
            null[0] -= self._offsets @ null
        return np.asarray((np.abs(null) >= TOUCHED).any(axis=1))
