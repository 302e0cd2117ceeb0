"""The built-in statistics that are functions of column totals.

Each is given twice: by its definition, and as columns to total plus a function of the totals. The columns are
taken about a centre, which keeps the second form accurate where the mean dwarfs the spread.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskresample.core.rows import Array
from daskresample.statistics.builtin import Builtin

# A sum of squares that shrinks below this share on centring has lost too many digits.
_CANCELLED = 1e-5


class OfTotals(Builtin):
    """A statistic that the totals of some columns decide. Totals come as a row per resample."""

    def centre(self, values: Array) -> Array:
        """A typical value of each column. Any will do, if all the rows share it."""
        some = np.sort(values[:: max(1, len(values) // 500)], axis=0)
        return some[len(some) // 2]

    def columns(self, values: Array, weights: Array | None, centre: Array) -> Array:
        """The columns to total."""
        columns = np.column_stack([np.ones(len(values)), *self._terms(values - centre)])
        return columns if weights is None else columns * weights[:, None]

    def of_totals(self, totals: Array, centre: Array) -> Array:
        """The flat value of each resample."""
        raise NotImplementedError

    def doubtful(self, totals: Array) -> Array:
        """Which resamples' totals cancel so far that ``of_totals`` is inaccurate."""
        return np.zeros(len(totals), dtype=bool)

    def recentred(self, totals: Array, shift: Array) -> Array:
        """The totals about a new centre, so that each partition can use its own. ``shift`` is the old less the new."""
        moved = totals.copy()
        moved[:, 1 : 1 + len(shift)] += shift * totals[:, :1]
        return moved

    def _terms(self, centred: Array) -> list[Array]:
        return [centred]


@dataclass(frozen=True)
class Mean(OfTotals):
    name = "mean"

    def plain(self, values: Array, weights: Array | None) -> Array:
        return _mean(values, weights)

    def of_totals(self, totals: Array, centre: Array) -> Array:
        return centre + totals[:, 1:] / totals[:, :1]


@dataclass(frozen=True)
class Variance(OfTotals):
    """The weighted mean square about the mean, times n / (n - 1) for the n rows that have weight."""

    name = "var"
    limits = (0.0, np.inf)

    def plain(self, values: Array, weights: Array | None) -> Array:
        n = np.float64(len(values) if weights is None else np.count_nonzero(weights))
        return np.asarray(_mean(_centred(values, weights) ** 2, weights) * n / (n - 1))

    def columns(self, values: Array, weights: Array | None, centre: Array) -> Array:
        counted = np.ones(len(values)) if weights is None else weights > 0
        return np.column_stack([super().columns(values, weights, centre), counted])

    def of_totals(self, totals: Array, centre: Array) -> Array:
        n = totals[:, -1:]
        return np.where(n > 1, np.maximum(_spreads(totals[:, :-1])[0], 0) * n / (n - 1), np.nan)

    def doubtful(self, totals: Array) -> Array:
        return _cancelled(totals[:, :-1])

    def recentred(self, totals: Array, shift: Array) -> Array:
        return _with_squares(super().recentred(totals, shift), totals, shift)

    def _terms(self, centred: Array) -> list[Array]:
        return [centred, centred**2]


@dataclass(frozen=True)
class StandardDeviation(Variance):
    name = "std"

    def plain(self, values: Array, weights: Array | None) -> Array:
        return np.sqrt(super().plain(values, weights))

    def of_totals(self, totals: Array, centre: Array) -> Array:
        return np.sqrt(super().of_totals(totals, centre))


@dataclass(frozen=True)
class Correlation(OfTotals):
    name = "corr"
    limits = (-1.0, 1.0)
    of_pairs = True

    def plain(self, values: Array, weights: Array | None) -> Array:
        centred = _centred(values, weights)
        spread = np.sqrt(_mean(centred**2, weights)).prod()
        return np.clip(_mean(centred[:, :1] * centred[:, 1:], weights) / spread, -1, 1)

    def of_totals(self, totals: Array, centre: Array) -> Array:
        means = totals / totals[:, :1]
        spreads, squares = _spreads(totals[:, :5])
        spread = np.sqrt(np.where(spreads > 1e-14 * squares, spreads, np.nan)).prod(axis=1)
        return np.clip((means[:, 5] - means[:, 1] * means[:, 2]) / spread, -1, 1)[:, None]

    def doubtful(self, totals: Array) -> Array:
        return _cancelled(totals[:, :5])

    def recentred(self, totals: Array, shift: Array) -> Array:
        moved = _with_squares(super().recentred(totals, shift), totals, shift)
        moved[:, 5] += shift[0] * totals[:, 2] + shift[1] * moved[:, 1]
        return moved

    def _terms(self, centred: Array) -> list[Array]:
        return [centred, centred**2, centred.prod(axis=1)]


@dataclass(frozen=True)
class Ratio(OfTotals):
    """The sum of the first column over the sum of the second."""

    name = "ratio"
    of_pairs = True

    def plain(self, values: Array, weights: Array | None) -> Array:
        means = _mean(values, weights)
        return np.asarray(means[:1] / means[1:])

    def columns(self, values: Array, weights: Array | None, centre: Array) -> Array:
        return values if weights is None else values * weights[:, None]

    def of_totals(self, totals: Array, centre: Array) -> Array:
        return np.asarray(totals[:, :1] / totals[:, 1:])

    def recentred(self, totals: Array, shift: Array) -> Array:
        return totals


@dataclass(frozen=True)
class PairedDifference(OfTotals):
    """The mean of the first column less that of the second."""

    name = "mean_difference"
    of_pairs = True

    def plain(self, values: Array, weights: Array | None) -> Array:
        return _mean(values[:, :1] - values[:, 1:], weights)

    def of_totals(self, totals: Array, centre: Array) -> Array:
        return np.asarray(centre[0] - centre[1] + totals[:, 1:] / totals[:, :1])

    def recentred(self, totals: Array, shift: Array) -> Array:
        return super().recentred(totals, shift[:1] - shift[1:])

    def _terms(self, centred: Array) -> list[Array]:
        return [centred[:, 0] - centred[:, 1]]


@dataclass(frozen=True)
class IndependentDifference(OfTotals):
    """The mean of one sample less that of another. The columns are the value and its sample, 0 or 1."""

    name = "mean_difference"
    of_pairs = True

    def plain(self, values: Array, weights: Array | None) -> Array:
        shifted = values[:, :1] - values[:1, :1]
        sides = values[:, 1] == 0, values[:, 1] == 1
        first, second = (_mean(shifted[side], None if weights is None else weights[side]) for side in sides)
        return np.asarray(first - second)

    def centre(self, values: Array) -> Array:
        return np.array([super().centre(values)[0], 0.0])

    def of_totals(self, totals: Array, centre: Array) -> Array:
        return np.asarray(totals[:, 1:2] / totals[:, 2:3] - totals[:, 3:4] / totals[:, 4:5])

    def recentred(self, totals: Array, shift: Array) -> Array:
        moved = totals.copy()
        moved[:, [1, 3]] += shift[0] * totals[:, [2, 4]]
        return moved

    def _terms(self, centred: Array) -> list[Array]:
        value, second = centred.T
        return [value * (1 - second), 1 - second, value * second, second]


def _mean(values: Array, weights: Array | None) -> Array:
    if weights is None:
        return np.asarray(values.sum(axis=0) / np.float64(len(values)))
    return np.asarray(weights @ values / weights.sum())


def _centred(values: Array, weights: Array | None) -> Array:
    """Distances from the mean. Going by way of one row makes those of a constant column exactly 0."""
    counted = values if weights is None else values[weights > 0]
    shifted = values - (counted[0] if len(counted) else np.nan)
    return np.asarray(shifted - _mean(shifted, weights))


def _with_squares(moved: Array, totals: Array, shift: Array) -> Array:
    """Totals whose sums are about the new centre, with their squares moved there too."""
    k = len(shift)
    moved[:, 1 + k : 1 + 2 * k] += shift * (totals[:, 1 : 1 + k] + moved[:, 1 : 1 + k])
    return moved


def _spreads(totals: Array) -> tuple[Array, Array]:
    """Mean squares about the mean and about the centre, from totals of weights, values and squares."""
    means, squares = np.split(totals[:, 1:] / totals[:, :1], 2, axis=1)
    return squares - means**2, squares


def _cancelled(totals: Array) -> Array:
    spreads, squares = _spreads(totals)
    return np.asarray((spreads < _CANCELLED * squares).any(axis=1))
