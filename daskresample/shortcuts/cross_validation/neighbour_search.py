"""Each row's nearest other rows, in the units of the fold that leaves it out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.solver import BLOCK_VALUES

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": np.inf}
_TREE_COLUMNS = 6
_SPARE = 3


class Found(NamedTuple):
    """Candidates for some rows, nearest first.

    Attributes:
        beyond: No other row is nearer than this. It is NaN where the fold's scale is in doubt.
        lengths: Each row's own distance from the origin, which sets the rounding in a refit's distances.
    """

    neighbours: Array
    distances: Array
    beyond: Array
    lengths: Array


class NeighbourSearch:
    """Finds candidates with a tree or by matrix products, then measures them exactly.

    Args:
        most: The largest number of neighbours that will vote.

    Attributes:
        power: The exponent of the Minkowski distance.
    """

    def __init__(self, case: Case, most: int) -> None:
        model, X = case.estimator, case.features
        power = model.p if model.metric == "minkowski" else _POWERS.get(model.metric)
        if power is None or power < 1:
            raise Decline(f"no shortcut is known for metric={model.metric!r} with p={model.p}")
        if most is None or most >= len(X):
            raise Decline("n_neighbors is not below the number of rows")
        self.power, self._X, self._scaling = power, X, case.scaling if case.rescaled else None
        self._most, self._tree = most, None
        if power != 2 or X.shape[1] <= _TREE_COLUMNS:
            from scipy.spatial import KDTree

            self._tree = KDTree(X)
            self.count = min(len(X) - 1, 2 * most + 3 * _SPARE if self._scaling else most + _SPARE)
            self.seconds = self.count * 3e-7 + min(2.0 ** min(X.shape[1], 30) * 3e-7, X.size * 2e-9)
        else:
            self._centred = X - X.mean(axis=0)
            squares = self._centred**2
            self.count = min(len(X) - 1, most + _SPARE)
            self._depth = max(1, int(np.sqrt(len(X) / self.count)))
            table = np.vstack([self._centred.T, squares.T if self._scaling else squares.sum(axis=1)])
            self._table = np.ascontiguousarray(np.pad(table, ((0, 0), (0, -len(X) % self._depth))))
            self.seconds = self.count * 2e-7 + len(X) * 2e-9 + self._table.size * 5e-11
        self.width = self.count * X.shape[1]

    def find(self, rows: Array) -> Found:
        """The candidates of each of these rows."""
        own = self._X[rows]
        stretch = np.ones_like(own) if self._scaling is None else self._scaling.without_each(rows)[0] ** -0.5
        doubtful = np.isnan(stretch).any(axis=1)
        stretch[doubtful] = 1
        neighbours, beyond = (self._by_products if self._tree is None else self._by_tree)(rows, stretch)
        gaps = self._X.take(neighbours, axis=0)
        gaps -= own[:, None]
        if self._scaling is not None:
            gaps *= stretch[:, None]
        distances = self._norm(gaps)
        order = np.argsort(distances, axis=1)
        if self.count == len(self._X) - 1:
            beyond[:] = np.inf
        beyond[doubtful] = np.nan
        nearest = (np.take_along_axis(values, order, axis=1) for values in (neighbours, distances))
        return Found(next(nearest), next(nearest), beyond, self._norm(own * stretch))

    def _norm(self, values: Array) -> Array:
        if self.power == 2:
            return np.sqrt(np.einsum("...j,...j->...", values, values))
        return np.linalg.norm(values, self.power, axis=-1)

    def _by_tree(self, rows: Array, stretch: Array) -> tuple[Array, Array]:
        assert self._tree is not None
        distances, found = self._tree.query(self._X[rows], self.count + 1, p=self.power)
        itself = found == rows[:, None]
        itself[~itself.any(axis=1), -1] = True  # Its duplicates crowded the row out.
        neighbours, beyond = found[~itself].reshape(len(rows), -1), distances[:, -1] * stretch.min(axis=1)
        if self._scaling is not None:
            # An outlier changes its fold's scale so much that the tree's candidates may miss a neighbour.
            for line in np.flatnonzero(distances[:, self._most] * stretch.max(axis=1) > beyond):
                exact = self._norm((self._X - self._X[rows[line]]) * stretch[line])
                exact[rows[line]] = np.inf
                neighbours[line] = np.argpartition(exact, self.count - 1)[: self.count]
                beyond[line] = exact[neighbours[line, -1]]
        return neighbours, beyond

    def _by_products(self, rows: Array, stretch: Array) -> tuple[Array, Array]:
        own, weights = self._centred[rows], stretch**2
        queries = np.hstack([-2 * own * weights, weights if self._scaling else weights[:, :1]])
        step = max(16, 4 * BLOCK_VALUES // len(self._X))  # Few, long calls leave other threads the GIL.
        parts = [self._smallest(queries[at : at + step], rows[at : at + step]) for at in range(0, len(rows), step)]
        neighbours, last = map(np.concatenate, zip(*parts, strict=True))
        lengths = np.einsum("ij,ij->i", own * weights, own)
        return neighbours, np.sqrt(np.maximum(last + lengths - 1e-13 * (lengths + np.abs(last)), 0))

    def _smallest(self, queries: Array, rows: Array) -> tuple[Array, Array]:
        """The candidates, and the last one's squared distance less the row's own squared length.

        Selecting is slow and taking minima is fast. So the scores are dealt into piles, and only the piles
        with the smallest minima are searched.
        """
        lines = np.arange(len(rows))
        scores = queries @ self._table
        scores[lines, rows] = scores[:, len(self._X) :] = np.inf
        minima = scores.reshape(len(rows), self._depth, -1).min(axis=1)
        piles = np.argpartition(minima, self.count - 1, axis=1)[:, None, : self.count]
        members = (piles + minima.shape[1] * np.arange(self._depth)[:, None]).reshape(len(rows), -1)
        shortlist = scores.take(members + scores.shape[1] * lines[:, None])
        best = np.argpartition(shortlist, self.count - 1, axis=1)[:, : self.count]
        return np.take_along_axis(members, best, axis=1), shortlist[lines, best[:, -1]]
