"""Counts, means, cross-products and extremes of sets of rows, and how they merge without losing digits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.schemes.by_hash import PoissonDesign
from daskresample.shortcuts.kernels.totals import poisson_totals
from daskresample.statistics.moments import Mean

# A direction with less than this share of the columns' variance is rounding, left by columns that are dependent.
_NULL = 1e-14


class Summary(NamedTuple):
    """Each field has the same first axes, one entry for each set of rows, and then any of its own over the columns.

    Attributes:
        count: The rows, and ``weight`` their weight in the fit.
        mean: The weighted means, and ``scatter`` the weighted cross-products about them.
        plain_mean: The means without weights, as a scaler sees them, and ``plain_squares`` the squares about them.
        low: The least values, and ``high`` the greatest, if they were asked for.
    """

    count: Array  # type: ignore[assignment]
    weight: Array
    mean: Array
    scatter: Array
    plain_mean: Array
    plain_squares: Array
    low: Array
    high: Array

    @classmethod
    def empty(cls, shape: tuple[int, ...], width: int, products: bool) -> Summary:
        """That of no rows."""
        own = [(), (), (width,), (width * products,) * 2, *[(width,)] * 4]
        return cls(*(np.zeros(shape + axes) for axes in own))

    @classmethod
    def of(cls, block: Array, weights: Array | None, products: bool, extremes: bool) -> Summary:
        """That of a block with a line per column, which it overwrites."""
        count, first = np.float64(block.shape[1]), block[:, 0 if weights is None else weights.argmax()].copy()
        low, high = (block.min(axis=1), block.max(axis=1)) if extremes else (first, first)
        block -= first[:, None]  # Measured from a row, a distant column loses no digits, and a constant one is 0.
        move = plain_move = block.sum(axis=1) / count
        weight, squares = count, None if products and weights is None else np.vecdot(block, block)
        if weights is not None:
            weight = weights.sum()
            block -= (move := block @ weights / (weight or 1))[:, None]
            block *= np.sqrt(weights)
        scatter = block @ block.T if products else np.zeros((0, 0))
        squares = np.maximum((scatter.diagonal() if squares is None else squares) - count * plain_move**2, 0)
        if products and weights is None:
            scatter -= count * np.outer(move, move)
        mean, plain_mean = first + move, first + plain_move
        return cls(count, weight, mean, scatter, plain_mean, squares, low, high)  # type: ignore[arg-type]

    def at(self, index: Any) -> Summary:
        """Some of the sets."""
        return Summary(*(values[index] for values in self))

    def put(self, index: Any, other: Summary) -> None:
        """Overwrite some of the sets."""
        for values, new in zip(self, other, strict=True):
            values[index] = new

    def pooled(self) -> Summary:
        """The union of the sets along the first axis.

        For sets of weight w with mean m and scatter S, the scatter is Σ S + w (m - m̄)(m - m̄)ᵀ (Chan, Golub and
        LeVeque 1983, "Algorithms for computing the sample variance").
        """
        mean, gaps = _pooled_mean(self.mean, self.weight)
        plain_mean, plain_gaps = _pooled_mean(self.plain_mean, self.count)
        scatter, filled = self.scatter.sum(axis=0), self.count[..., None] > 0
        if scatter.size:
            lines = np.moveaxis(gaps * np.sqrt(self.weight)[..., None], 0, -1)
            scatter += lines @ lines.swapaxes(-1, -2)
        squares = (self.plain_squares + self.count[..., None] * plain_gaps**2).sum(axis=0)
        low = self.low.min(axis=0, where=filled, initial=np.inf)
        high = self.high.max(axis=0, where=filled, initial=-np.inf)
        return Summary(self.count.sum(axis=0), self.weight.sum(axis=0), mean, scatter, plain_mean, squares, low, high)

    def widened(self, places: Array, width: int, classes: Array, n_classes: int) -> Summary:
        """Sets by part and class, among more columns and classes. Their rows are 0 in the new columns."""
        if (len(places), len(classes)) == (width, n_classes):
            return self
        wider = Summary.empty((len(self.count), n_classes), width, products=self.scatter.size > 0)
        for values, own in zip(wider, self, strict=True):
            if own.size:
                values[np.ix_(np.arange(len(own)), classes, *[places] * (own.ndim - 2))] = own
        return wider


def pool(summaries: Sequence[Summary]) -> Summary:
    """The unions, set by set, of summaries of the same shape."""
    return summaries[0] if len(summaries) == 1 else Summary(*map(np.array, zip(*summaries, strict=True))).pooled()


def of_resamples(
    block: Array, weights: Array | None, ids: Array, design: PoissonDesign, products: bool, extremes: bool
) -> Summary:
    """The summary of a block under each draw's Poisson weights, and last as it is. Only that last has extremes."""
    first, (width, count) = Mean().centre(with_weight(block.T, weights)), block.shape
    low, high = np.zeros((2, design.n_draws + 1, width))
    if extremes:
        low[-1], high[-1] = block.min(axis=1), block.max(axis=1)
    block -= first[:, None]
    left, right = np.triu_indices(width * products)
    weighted = block if weights is None else block * weights
    plain = [np.ones((1, count)), block, block**2]
    terms = np.vstack([*plain, plain[0] * (1 if weights is None else weights), weighted, weighted[left] * block[right]])
    totals = np.vstack([poisson_totals(design.seed, range(design.n_draws), ids, terms.T), terms.sum(axis=1)])
    rows, sums, squares, weight, weighted, pairs = np.split(totals, np.cumsum([1, width, width, 1, width]), axis=1)
    plain_move, move = sums / np.where(rows > 0, rows, 1), weighted / np.where(weight > 0, weight, 1)
    scatter = np.zeros((len(totals), width * products, width * products))
    scatter[:, left, right] = scatter[:, right, left] = pairs - weighted[:, left] * move[:, right]
    squares = np.maximum(squares - sums * plain_move, 0)
    return Summary(rows[:, 0], weight[:, 0], first + move, scatter, first + plain_move, squares, low, high)


def with_weight(rows: Array, weights: Array | None) -> Array:
    """The rows from which to pick a centre. Those without weight may hold anything, such as a code for missing."""
    return rows if weights is None or weights.all() or not weights.any() else rows[weights > 0]


def rows_like(mean: Array, covariance: Array) -> Array:
    """Two rows for each column, with exactly this mean and covariance: the mean ± √q times each principal axis."""
    values, vectors, spreads = principal_axes(covariance)
    axes = (vectors * np.sqrt(len(mean) * values) * spreads[:, None]).T
    return np.vstack([mean + axes, mean - axes])


def principal_axes(scatter: Array) -> tuple[Array, Array, Array]:
    """The eigenvalues and vectors of the correlations, in which units play no part, and the columns' lengths."""
    lengths = np.sqrt(np.maximum(scatter.diagonal(), 0))
    units = np.where(lengths > 0, lengths, np.inf)
    values, vectors = np.linalg.eigh(scatter / units / units[:, None])
    return np.where(values > _NULL * len(values), values, 0), vectors, lengths


def _pooled_mean(means: Array, weights: Array) -> tuple[Array, Array]:
    """The mean, measured from that of the heaviest set, and each set's gap from it."""
    start = np.take_along_axis(means, weights.argmax(axis=0)[None, ..., None], axis=0)[0]
    gaps, total = means - start, weights.sum(axis=0)[..., None]
    move = (gaps * weights[..., None]).sum(axis=0) / np.where(total > 0, total, 1)
    return start + move, gaps - move
