"""Moves a built-in's totals from one centre to another, so that each partition can use its own."""

from __future__ import annotations

from collections.abc import Callable

from daskresample.core.rows import Array
from daskresample.statistics import moments


def recentre(statistic: moments.OfTotals, totals: Array, shift: Array) -> Array:
    """The totals about a new centre. ``shift`` is the old centre less the new."""
    moved = totals.copy()
    _MOVES[type(statistic)](moved, totals, shift)
    return moved


def _sums(moved: Array, totals: Array, shift: Array) -> None:
    moved[:, 1 : 1 + len(shift)] += shift * totals[:, :1]


def _squares(moved: Array, totals: Array, shift: Array) -> None:
    k = len(shift)
    _sums(moved, totals, shift)
    moved[:, 1 + k : 1 + 2 * k] += shift * (totals[:, 1 : 1 + k] + moved[:, 1 : 1 + k])


def _products(moved: Array, totals: Array, shift: Array) -> None:
    _squares(moved, totals, shift)
    moved[:, 5] += shift[0] * totals[:, 2] + shift[1] * moved[:, 1]


def _two_samples(moved: Array, totals: Array, shift: Array) -> None:
    moved[:, [1, 3]] += shift[0] * totals[:, [2, 4]]


_MOVES: dict[type, Callable[[Array, Array, Array], None]] = {
    moments.Mean: _sums,
    moments.Variance: _squares,
    moments.StandardDeviation: _squares,
    moments.Correlation: _products,
    moments.Ratio: lambda moved, totals, shift: None,
    moments.PairedDifference: lambda moved, totals, shift: _sums(moved, totals, shift[:1] - shift[1:]),
    moments.IndependentDifference: _two_samples,
}
