"""Each draw's means and cross-products, from the table's own less what the draw lacks."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg import blas

from daskresample.core.cache import Cache
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Target
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.linalg import lines_of
from daskresample.shortcuts.table import Table

# Each row's products are tabulated up to this many values, for blocks of at least this many draws.
_MOST_PRODUCTS, _MANY_DRAWS = 1 << 21, 16
_LEAST_SPREAD = 0.1
_WIDE, _LINES, _SQUARES_AT_ONCE = 100, 64, 1 << 17
# A draw that keeps less than this share of a column's variance may have none of it.
_LEAST_RATIO = 1e-6


class Centred:
    """A table's columns, less their weighted means if there is an intercept. Constant columns become exactly zero."""

    def __init__(self, values: Array, weights: Array | None, intercept: bool) -> None:
        self.given, self.weights = weights, np.ones(len(values)) if weights is None else weights
        self.total, self.centre, self.values = self.weights.sum(), np.zeros(values.shape[1]), values
        self.intercept, self._crosses, self._terms = intercept, Cache(2), Cache(1)
        if intercept:
            # Measured from a row, a distant column loses no digits.
            first = values[self.weights.argmax()]
            self.values = values - first
            move = self.weights @ self.values / self.total
            self.values -= move
            self.centre = first + move

    @classmethod
    def of(cls, table: Table, weights: Array | None = None, intercept: bool = True) -> Centred:
        """The one that this table keeps. It holds on to the weights, so their id stays theirs."""
        return table.cached((cls, id(weights), intercept), lambda: cls(table.finite, weights, intercept))

    @property
    def rooted(self) -> Array:
        """The rows times the roots of their weights."""
        return self.values if self.given is None else self.values * np.sqrt(self.given)[:, None]

    @cached_property
    def squares(self) -> Array:
        rooted = self.rooted
        return np.asarray(np.einsum("ij,ij->j", rooted, rooted))

    @cached_property
    def gram(self) -> Array:
        rooted = self.rooted
        return np.asarray(rooted.T @ rooted)

    @cached_property
    def root(self) -> Array:
        """A matrix with the same cross-products and few rows. Products with it square no condition number."""
        rooted = self.rooted
        return rooted if len(rooted) <= 1.5 * rooted.shape[1] else np.asarray(np.linalg.qr(rooted, mode="r"))

    @cached_property
    def products(self) -> tuple[Array, Array]:
        """Each row's product of every pair of columns, and the place of each pair among those."""
        left, right = np.triu_indices(self.values.shape[1])
        places = np.zeros((self.values.shape[1],) * 2, dtype=np.intp)
        places[left, right] = places[right, left] = np.arange(len(left))
        columns = np.ascontiguousarray(self.values.T)
        return (columns[left] * columns[right]).T, places

    def against(self, target: Target) -> tuple[Array, Array, Array]:
        """A shared target's mean, the target less that, and its cross-products with the columns."""

        def make() -> tuple[Array, Array, Array]:
            mean = self.weights @ target.columns[0] / self.total * self.intercept
            outputs = target.columns[0] - mean
            return mean, outputs, (outputs.T * self.weights) @ self.values

        return self._crosses.get(target, make)

    def terms(self, target: Target) -> Array:
        """Each row's y, y² and y times the columns, side by side for each centred column y of a shared target."""

        def make() -> Array:
            y = self.against(target)[1][:, :, None]
            return np.concatenate([y, y**2, y * self.values[:, None]], axis=2).reshape(len(y), -1)

        return self._terms.get(target, make)


class Moments:
    """The weighted moments of each draw's features, about its own mean if there is an intercept.

    Args:
        weights: A weight per row, or a line of them per draw.

    Attributes:
        total: Each draw's weight.
        shift: How far each draw's mean lies from the table's, in the table's columns.
    """

    def __init__(self, features: Features, weights: Array | None = None, intercept: bool = True) -> None:
        self.features, draws, by_draw = features, features.draws, weights is not None and weights.ndim == 2
        self.centred = centred = Centred.of(features.table, None if by_draw else weights, intercept)
        self._weights, self._intercept = weights, intercept
        self._left_out = None if by_draw or not draws.target.shared else draws.left_out
        if self._left_out is None:
            self.total = self.counts.sum(axis=1)
            self.shift = self.counts @ centred.values * (intercept / self.total)[:, None]
        else:
            # Leaving out a row x of weight w takes pull * x xᵀ from the scatter, where pull = w W / (W - w).
            own, self._rows = centred.weights[self._left_out], centred.values[self._left_out]
            self.total = centred.total - own
            self.shift = self._rows * (-own * intercept / self.total)[:, None]
            self._pull = own * (centred.total / self.total if intercept else 1)

    @cached_property
    def counts(self) -> Array:
        """Each row's weight in each draw."""
        counts = self.features.draws.counts
        return counts if self._weights is None else counts * self._weights

    def mean(self) -> Array:
        """Each draw's mean of its own features."""
        return self.features.at(self.centred.centre + self.shift)

    def squares(self) -> Array:
        """The diagonal of ``gram``."""
        features, width = self.features, self.features.table.width
        if self._left_out is not None:
            own = self.centred.squares - self._pull[:, None] * self._rows**2
        else:
            values = self.centred.values
            step = max(_LINES, _SQUARES_AT_ONCE // values.shape[1])
            own = sum(
                self.counts[:, at : at + step] @ values[at : at + step] ** 2 for at in range(0, len(values), step)
            )
            own = own - self.total[:, None] * self.shift**2
        scale = 1.0 if features.scale is None else features.scale
        squares = own[:, :width] if features.scale is None else own[:, :width] * scale**2
        if features.mixing is not None:
            lines = self._table_gram(width)
            both = features.from_table(lines) + lines[..., :width] * (scale if np.isscalar(scale) else scale[:, None])  # type: ignore[index]
            squares += np.einsum("bej,bej->bj", both, features.mixing)
        return np.asarray(squares)

    def offsets(self) -> Array:
        """What each feature's mean adds to its ``squares``, where a fit does not centre it."""
        return np.asarray(self.total[:, None] * self.mean() ** 2)

    def constant(self, squares: Array) -> tuple[Array, Array]:
        """From ``squares``, which features each draw has constant, and whether all its others clearly vary."""
        features = self.features
        whole = self.centred.squares[: squares.shape[1]] * (1 if features.scale is None else features.scale**2)
        constant, clear = squares <= _LEAST_RATIO * whole, np.ones(len(squares), dtype=bool)
        lost = constant & (whole > 0)
        for draw in np.flatnonzero(lost.any(axis=1)).tolist():
            own = features.matrix(draw, np.flatnonzero(lost[draw]))[features.draws.counts[draw] > 0]
            clear[draw] = (own == own[0]).all()
        return constant, clear

    def gram(self) -> Array:
        """The cross-products, of shape (draws, features, features)."""
        features = self.features
        if features.scale is None and features.mixing is None:
            return self._table_gram(0)
        if self._left_out is None:
            return features.from_table(features.from_table(self._table_gram(0)).transpose(0, 2, 1))
        own = features.from_table(self._rows[:, None])
        if features.mixing is None and own.shape[2] > _WIDE:
            return self._wide_grams(own[:, 0], features.scale)  # type: ignore[arg-type]
        whole = features.from_table(features.from_table(self.centred.gram[None]).transpose(0, 2, 1))
        whole -= np.einsum("bki,bkj->bij", own * self._pull[:, None, None], own)
        return whole

    def _wide_grams(self, rows: Array, scales: Array) -> Array:
        """Under leave-one-out, from each draw's own row. A few lines at a time stay in a core's cache."""
        grams = np.empty((len(rows), *self.centred.gram.shape))
        for gram, pull, row, scale in zip(grams, self._pull, rows, scales, strict=True):
            for some in (slice(at, at + _LINES) for at in range(0, len(row), _LINES)):
                lines = np.dot(scale[some, None], scale[None], out=gram[some])
                lines *= self.centred.gram[some]
                blas.dger(-pull, row, row[some], a=lines.T, overwrite_a=True)
        return grams

    def times(self, vectors: Array) -> Array:
        """``gram`` times vectors of shape (draws, any, features), without forming it."""
        lines = self.features.to_table(vectors)
        flat = lines.reshape(-1, lines.shape[-1])
        if self._left_out is not None:
            root = self.centred.root
            products = (flat @ root.T @ root).reshape(lines.shape)
            products -= (np.einsum("bkj,bj->bk", lines, self._rows) * self._pull[:, None])[..., None] * self._rows[
                :, None
            ]
        else:
            scores = (flat @ self.centred.values.T).reshape(*lines.shape[:2], -1)
            scores -= lines @ self.shift[:, :, None]
            scores *= self.counts[:, None]
            products = (scores.reshape(len(flat), -1) @ self.centred.values).reshape(lines.shape)
        return self.features.from_table(products)

    def against(self, target: Target) -> tuple[Array, Array, Array]:
        """Each draw's mean of the target's columns, their squares about it, and their products with the features."""
        if self._left_out is not None:
            mean, outputs, products = self.centred.against(target)
            own, weights = outputs[self._left_out], self.centred.weights
            pulled = own * self._pull[:, None]
            products = products - pulled[:, :, None] * self._rows[:, None]
            mean = mean - own * (self._intercept * weights[self._left_out] / self.total)[:, None]
            return mean, weights @ outputs**2 - pulled * own, self.features.from_table(products)
        if target.shared and len(self.total) >= _MANY_DRAWS and (found := self._against_shared(target)):
            return found
        columns = target.columns.transpose(0, 2, 1)
        mean = (columns @ self.counts[:, :, None]) * (self._intercept / self.total)[:, None, None]
        outputs = columns - mean
        weighted = outputs * self.counts[:, None]
        products = (weighted.reshape(-1, outputs.shape[2]) @ self.centred.values).reshape(*outputs.shape[:2], -1)
        return mean[..., 0], np.einsum("bkn,bkn->bk", weighted, outputs), self.features.from_table(products)

    def _against_shared(self, target: Target) -> tuple[Array, Array, Array] | None:
        """One product with each row's terms, unless a draw keeps so little spread that subtracting would lose it."""
        if target.columns[0].size * self.centred.values.shape[1] > _MOST_PRODUCTS:
            return None
        centre, outputs = self.centred.against(target)[0], target.columns.shape[2]
        sums = (self.counts @ self.centred.terms(target)).reshape(len(self.total), outputs, -1)
        move = sums[..., 0] * (self._intercept / self.total)[:, None]
        squares = sums[..., 1] - move * sums[..., 0]
        if (squares <= _LEAST_SPREAD * sums[..., 1]).any():
            return None
        products = sums[..., 2:] - sums[..., :1] * self.shift[:, None]
        return centre + move, squares, self.features.from_table(products)

    def _table_gram(self, first: int) -> Array:
        """The lines from ``first`` on of each draw's cross-products of the table's columns."""
        centred = self.centred
        if self._left_out is not None:
            return (
                centred.gram[first:] - (self._rows[:, first:] * self._pull[:, None])[:, :, None] * self._rows[:, None]
            )
        n, width = centred.values.shape
        if len(self.total) >= _MANY_DRAWS and n * width * (width + 1) <= 2 * _MOST_PRODUCTS and width <= 48:
            products, places = centred.products
            grams = (self.counts @ products).take(places[first:], axis=1)
        else:
            grams = np.array([self._one_gram(counts, first) for counts in self.counts])
        grams -= (self.shift[:, first:] * self.total[:, None])[:, :, None] * self.shift[:, None]
        return np.asarray(grams)

    def _one_gram(self, counts: Array, first: int) -> Array:
        lacking = self.centred.weights - counts
        downdate = lacking.min() >= 0 and 2 * np.count_nonzero(lacking) < len(counts)
        rows = np.flatnonzero(lacking if downdate else counts)
        lines = lines_of(self.centred.values, rows)
        if ((weights := (lacking if downdate else counts)[rows]) != 1).any():
            lines = lines * np.sqrt(weights)[:, None]
        gram = lines[:, first:].T @ lines if first else lines.T @ lines
        return np.asarray(self.centred.gram[first:] - gram if downdate else gram)
