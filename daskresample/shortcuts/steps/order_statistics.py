"""Each draw's quantiles and extremes, from one sort of each column."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.table import Table

# Nearly every draw has one of this many most extreme rows.
_TAIL = 24


class SortedColumns:
    """Columns in rising order, with missing values last. A draw's copies of a row all count."""

    def __init__(self, values: Array) -> None:
        self._order = np.argsort(values.T, axis=1)
        self._sorted = np.take_along_axis(values.T, self._order, axis=1)
        self._missing = np.isnan(values)
        self._known = len(values) - self._missing.sum(axis=0)

    @classmethod
    def of(cls, table: Table) -> SortedColumns:
        """The one that this table keeps."""
        return table.cached(cls, partial(cls, table.values[:, : table.width]))

    @cached_property
    def _ranks(self) -> Array:
        return np.argsort(self._order, axis=1).T

    def known(self, draws: Draws) -> Array:
        """How many values of each column each draw has."""
        if draws.left_out is not None:
            return np.asarray(self._known - ~self._missing[draws.left_out])
        return np.asarray(draws.sizes[:, None] - draws.counts @ self._missing).astype(np.intp)

    def at(self, draws: Draws, ranks: Array) -> Array:
        """The values at ranks of shape (any, draws, columns), which must be among the known ones."""
        width, n = self._sorted.shape
        if draws.left_out is not None:
            places = ranks + (ranks >= self._ranks[draws.left_out])
        else:
            places, counts = np.empty_like(ranks), draws.counts.astype(np.int32)
            starts = np.arange(len(draws))
            for column, order in enumerate(self._order):
                # One running total goes through all the draws, so that one search serves them all.
                running = np.cumsum(counts.take(order, axis=1), dtype=np.int64)
                before = np.append(0, running[n - 1 : -1 : n])
                places[..., column] = np.searchsorted(running, ranks[..., column] + before, "right") - starts * n
        return np.asarray(self._sorted[np.arange(width), places.clip(0, n - 1)])

    def quantiles(self, draws: Draws, levels: Sequence[float], fills: Array | None = None) -> Array:
        """Linearly interpolated quantiles, of shape (levels, draws, columns), with missing values skipped or filled."""
        known = self.known(draws)
        if tuple(levels) == (0, 1) and fills is None and (extremes := self._extremes(draws)) is not None:
            return extremes
        sizes = known if fills is None else np.broadcast_to(draws.sizes[:, None].astype(np.intp), known.shape)
        positions = np.asarray(levels)[:, None, None] * (sizes - 1)
        ranks = np.concatenate([np.floor(positions), np.ceil(positions)]).astype(np.intp)
        if fills is None:
            values = self.at(draws, ranks)
        else:
            # With c copies of a fill among the known values, rank k holds the fill, clipped to ranks k - c and k.
            both = np.concatenate([ranks - (sizes - known), ranks])
            found = np.where(both < 0, -np.inf, np.where(both >= known, np.inf, self.at(draws, both.clip(0))))
            values = np.clip(fills, *np.split(found, 2))
        low, high = np.split(values, 2)
        return np.where(sizes > 0, low + (high - low) * (positions % 1), np.nan)

    def _extremes(self, draws: Draws) -> Array | None:
        if draws.left_out is not None or self._missing.any():
            return None
        ends = []
        for way in (1, -1):
            held = draws.counts[:, self._order[:, ::way][:, :_TAIL]] > 0
            if not held.any(axis=2).all():
                return None
            ends.append(self._sorted[:, ::way][np.arange(len(self._order)), held.argmax(axis=2)])
        return np.array(ends)


def sortable(features: Features) -> Iterable[Features]:
    """The features, in sets whose quantiles follow from one table's order."""
    return [features] if features.mixing is None or features.imputed else features.separated()


def quantiles(features: Features, levels: Sequence[float]) -> Array:
    """Each draw's quantiles of ``sortable`` features, before their scale and offset."""
    if features.imputed:
        return SortedColumns.of(features.imputed[0]).quantiles(features.draws, levels, features.imputed[1])
    return SortedColumns.of(features.table).quantiles(features.draws, levels)
