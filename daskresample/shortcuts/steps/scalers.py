"""The standard, min-max, max-abs and robust scalers: a shift and a scale per column and draw."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.moments import Moments
from daskresample.shortcuts.steps.order_statistics import quantiles, sortable
from daskresample.shortcuts.steps.step import Place, Step
from daskresample.shortcuts.table import Table

# Below this share of a column's variance, what a draw keeps is lost in the subtraction.
_LEAST_RATIO = 1e-4
# A spread below this share of a column's size depends on rounding.
_LEAST_SPREAD = 1e-6
_ZERO_SPREAD = 10 * np.finfo(float).eps


class _Scaler(Step):
    """Gives ``(x - centre) / spread + low``. Its table is scaled on all the rows, so each draw's change is small."""

    _centres = True
    _low = 0.0
    _clip: tuple[float, float] | None = None

    def _statistics(self, features: Features) -> tuple[Array, Array]:
        """Each draw's centre, without the features' offset, and spread. NaN leaves the draw to a refit."""
        raise NotImplementedError

    def _groups(self, features: Features) -> Iterable[Features]:
        return sortable(features)

    def under(self, features: Features) -> Iterator[Features]:
        for group in self._groups(features):
            scaled = self._scaled(group)
            if self._clip is None:
                yield scaled
                continue
            for fixed in scaled.separated():
                clip = partial(_clipped, fixed.table, *self._clip)
                yield Features(self.table(fixed.table, "clipped", clip), fixed.draws)

    def _scaled(self, features: Features) -> Features:
        source = features.table
        origin, unit = source.cached(self.key, partial(self._on_all_rows, features))
        table = self.table(source, None, partial(self._table, source, origin, unit))
        centre, spread = self._statistics(features)
        scale = (unit if features.scale is None else unit * features.scale) / spread
        mixing = None if features.mixing is None else features.mixing / spread[:, None]
        offset = None if features.offset is None else features.offset / spread
        if self._centres:
            offset = ((origin if features.scale is None else origin * features.scale) - centre) / spread
            if self._low:
                offset += self._low * (1 - scale)
        return Features(table, features.draws, scale, mixing, offset).take(~np.isnan(spread @ unit))

    def _on_all_rows(self, features: Features) -> tuple[Array, Array]:
        source = features.table
        own = source if source.width == source.finite.shape[1] else Table(source.features, source.names)
        centre, spread = self._statistics(
            Features(own, Draws.of_counts(features.draws.target, np.ones((1, own.n_rows))))
        )
        if np.isnan(spread).any():
            raise Decline("a column is so nearly constant that its scale depends on rounding")
        return centre[0] * self._centres, spread[0]

    def _table(self, source: Table, origin: Array, unit: Array) -> Table:
        values = source.finite.copy()
        own = values[:, : source.width]
        own -= origin
        own /= unit
        own += self._low
        return Table(values, source.names, source.stored)


def _clipped(table: Table, low: float, high: float) -> Table:
    return Table(table.finite.clip(low, high), table.names, table.stored)


def _nonzero(spread: Array, size: Array) -> Array:
    """A constant column is divided by 1."""
    doubtful = (spread != 0) & (spread <= np.maximum(_LEAST_SPREAD * np.abs(size), 100 * _ZERO_SPREAD))
    return np.where(doubtful, np.nan, np.where(spread == 0, 1, spread))


def _own_quantiles(features: Features, levels: list[float]) -> Array:
    found = quantiles(features, levels)
    return found if features.scale is None else found * features.scale


class Standard(_Scaler):
    """From sums, which weights never reach."""

    def __init__(self, scaler: Any, place: Place) -> None:
        super().__init__(scaler, place)
        self._centres, self._divides = bool(scaler.with_mean), bool(scaler.with_std)
        self.takes_sparse = not self._centres

    def _groups(self, features: Features) -> Iterable[Features]:
        return [features]

    def _statistics(self, features: Features) -> tuple[Array, Array]:
        moments, width = Moments(features), features.table.width
        centre = features.from_table((moments.centred.centre + moments.shift)[:, None])[:, 0]
        if not self._divides:
            return centre, np.ones_like(centre)
        squares, whole = moments.squares(), moments.centred.squares[:width]
        lost = squares <= _LEAST_RATIO * (whole if features.scale is None else whole * features.scale**2)
        spread = np.sqrt(np.divide(squares, moments.total[:, None], out=squares), out=squares)
        doubtful = lost | (spread <= _LEAST_SPREAD * np.abs(centre))
        if doubtful.any():
            constant = (whole == 0) & (features.mixing is None)
            spread[doubtful], spread[:, constant] = np.nan, 1
            for draw in np.flatnonzero((lost & ~constant).any(axis=1)).tolist():
                columns = np.flatnonzero(lost[draw])
                own = features.matrix(draw)[np.ix_(features.draws.train(draw), columns)]
                spread[draw, columns[(own == own[0]).all(axis=0)]] = 1
        return centre, spread


class MinMax(_Scaler):
    """Unchanged unless the draw loses an extreme."""

    def __init__(self, scaler: Any, place: Place) -> None:
        super().__init__(scaler, place)
        self._low, self._high = map(float, scaler.feature_range)
        self._clip = (self._low, self._high) if scaler.clip else None
        if not self._low < self._high:
            raise Decline("feature_range is empty")

    def _statistics(self, features: Features) -> tuple[Array, Array]:
        low, high = _own_quantiles(features, [0, 1])
        return low, _nonzero(high - low, low) / (self._high - self._low)


class MaxAbs(_Scaler):
    """The same, with no shift."""

    _centres, takes_sparse = False, True

    def __init__(self, scaler: Any, place: Place) -> None:
        super().__init__(scaler, place)
        self._clip = (-1, 1) if getattr(scaler, "clip", False) else None

    def _statistics(self, features: Features) -> tuple[Array, Array]:
        ends = _own_quantiles(features, [0, 1])
        largest = np.abs(ends if features.offset is None else ends + features.offset).max(axis=0)
        return np.zeros_like(largest), _nonzero(largest, ends[0])


class Robust(_Scaler):
    """From the median and two other quantiles."""

    def __init__(self, scaler: Any, place: Place) -> None:
        super().__init__(scaler, place)
        self._centres, self._divides = bool(scaler.with_centering), bool(scaler.with_scaling)
        self.takes_sparse = not self._centres
        low, high = (percent / 100 for percent in scaler.quantile_range)
        self._levels, self._normal = [low, 0.5, high], ndtri(high) - ndtri(low) if scaler.unit_variance else 1.0
        if not (0 <= low < high <= 1 and np.isfinite(self._normal)):
            raise Decline("quantile_range is out of range")

    def _statistics(self, features: Features) -> tuple[Array, Array]:
        low, median, high = _own_quantiles(features, self._levels)
        return median, _nonzero(high - low, median) / self._normal if self._divides else np.ones_like(median)
