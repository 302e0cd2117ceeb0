"""How a ``StandardScaler`` changes when rows are left out."""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array

# Below this share of a column's variance, what a fold keeps is lost in the subtraction.
_LEAST_RATIO = 1e-4
_LEAST_SPREAD = 1e-6


class Scaling:
    """A scaler fitted on all the rows. Weights never reach it.

    Attributes:
        output: The rows as it transforms them.
        centres: Whether it subtracts the mean.
        divides: Whether it divides by the standard deviation.
    """

    def __init__(self, scaler: Any, X: Array) -> None:
        self.centres, self.divides = bool(scaler.with_mean), bool(scaler.with_std)
        self._varies = (X[0] != X).any(axis=0)
        mean = np.where(self._varies, X.mean(axis=0), X[0])
        self._standard = X - mean
        spread = np.sqrt(np.einsum("ij,ij->j", self._standard, self._standard) / len(X))
        if (self._varies & ~(spread > _LEAST_SPREAD * np.abs(mean))).any() or not np.isfinite(spread).all():
            raise Decline("a column is so nearly constant that its scale depends on rounding")
        spread[~self._varies] = 1
        self._standard /= spread
        self._unit = np.ones_like(spread) if self.divides else spread
        if self.divides:
            self.output = self._standard if self.centres else X / spread
        else:
            self.output = X - mean if self.centres else X

    def without_each(self, rows: Array) -> tuple[Array, Array]:
        """The scaler's change when each of these rows alone is left out.

        Returns:
            For each row and column, the new variance over the old, and the move of the mean in the units of
            ``output``. A ratio is NaN where the column becomes constant or nearly so.
        """
        left_out = self._standard[rows]
        return self._change(left_out, left_out**2, 1)

    def without_all(self, rows: Array) -> tuple[Array, Array]:
        """The same, as one line, when all these rows are left out together."""
        left_out = self._standard[rows]
        return self._change(left_out.sum(axis=0)[None], (left_out**2).sum(axis=0)[None], len(rows))

    def _change(self, sums: Array, squares: Array, count: int) -> tuple[Array, Array]:
        n = len(self._standard)
        moves = -sums / (n - count)
        ratios = np.where(self._varies & self.divides, (n - squares) / (n - count) - moves**2, 1)
        ratios[ratios < _LEAST_RATIO] = np.nan
        return ratios, moves * self._unit * self.centres
