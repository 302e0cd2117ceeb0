"""The nearest rows to some points, in each point's own units."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.models.solver import BLOCK_VALUES

_TREE_COLUMNS = 6
# Other distances than Euclid's have no fast product, so a tree serves them for longer.
_SLOW_TREE_COLUMNS = 15


class Found(NamedTuple):
    """Candidates for some points, nearest first.

    Attributes:
        beyond: No other row is nearer than this.
        lengths: Each point's own distance from the origin, which sets the rounding in a refit's distances.
    """

    neighbours: Array
    distances: Array
    beyond: Array
    lengths: Array


class NeighbourSearch:
    """Finds candidates with a tree or among all the distances, then measures them exactly.

    Args:
        power: The exponent of the Minkowski distance.
        most: The largest number of neighbours that will vote.
        spare: How many more candidates to find, so that ties for the last place can be seen.
        stretched: Whether each point will have its own scale for each column.
    """

    def __init__(self, X: Array, power: float, most: int, spare: int, stretched: bool = False) -> None:
        self._X, self._power, self._most = X, power, most
        self._count, self._tree = most + spare, None
        if X.shape[1] <= (_TREE_COLUMNS if power == 2 else _SLOW_TREE_COLUMNS) or (stretched and power != 2):
            from scipy.spatial import KDTree

            self._tree, self._count = KDTree(X), 2 * most + 3 * spare if stretched else most + spare
        elif power == 2:
            self._centre = X.mean(axis=0)
            centred = (X - self._centre).T
            self._depth = max(1, int(np.sqrt(len(X) / self._count)))
            table = np.vstack([centred, centred**2 if stretched else np.einsum("ij,ij->j", centred, centred)])
            self._table = np.ascontiguousarray(np.pad(table, ((0, 0), (0, -len(X) % self._depth))))

    def find(self, points: Array, own: Array | None = None, stretch: Array | None = None) -> Found:
        """The candidates of each point. ``own`` names the row that each point is, which is then left out."""
        count, parts = min(self._count, len(self._X) - (own is not None)), []
        step = max(16, 4 * BLOCK_VALUES // max(count * points.shape[1], len(self._X) * (self._tree is None)))
        for at in range(0, len(points), step):
            some = (None if values is None else values[at : at + step] for values in (own, stretch))
            parts.append(self._find(count, points[at : at + step], *some))
        found = Found(*map(np.concatenate, zip(*parts, strict=True)))
        if count == len(self._X) - (own is not None):
            found.beyond[:] = np.inf
        return found

    def _find(self, count: int, points: Array, own: Array | None = None, stretch: Array | None = None) -> Found:
        search = self._by_tree if self._tree else self._by_products if self._power == 2 else self._by_all
        neighbours, beyond = search(count, points, own, stretch)
        gaps = self._X.take(neighbours, axis=0)
        gaps -= points[:, None]
        if stretch is not None:
            gaps *= stretch[:, None]
        distances = self._norm(gaps)
        order = np.argsort(distances, axis=1) + count * np.arange(len(points))[:, None]
        lengths = self._norm(points if stretch is None else points * stretch)
        return Found(neighbours.take(order), distances.take(order), beyond, lengths)

    def _norm(self, values: Array) -> Array:
        if self._power == 2:
            return np.sqrt(np.einsum("...j,...j->...", values, values))
        return np.linalg.norm(values, self._power, axis=-1)

    def _by_tree(self, count: int, points: Array, own: Array | None, stretch: Array | None) -> tuple[Array, Array]:
        assert self._tree is not None
        distances, found = self._tree.query(points, range(1, count + 1 + (own is not None)), p=self._power)
        if own is None:
            return found, distances[:, -1]
        itself = found == own[:, None]
        itself[~itself.any(axis=1), -1] = True  # Its duplicates crowded the row out.
        neighbours, beyond = found[~itself].reshape(len(points), -1), distances[:, -1].copy()
        if stretch is not None:
            beyond *= stretch.min(axis=1)
            # An outlier changes its draw's scale so much that the tree's candidates may miss a neighbour.
            for line in np.flatnonzero(distances[:, self._most] * stretch.max(axis=1) > beyond):
                exact = self._norm((self._X - points[line]) * stretch[line])
                exact[own[line]] = np.inf
                neighbours[line] = np.argpartition(exact, count - 1)[:count]
                beyond[line] = exact[neighbours[line, -1]]
        return neighbours, beyond

    def _by_all(self, count: int, points: Array, own: Array | None, stretch: Array | None) -> tuple[Array, Array]:
        from scipy.spatial.distance import cdist

        metric = {"metric": "cityblock"} if self._power == 1 else {"metric": "minkowski", "p": self._power}
        distances, lines = cdist(points, self._X, **metric), np.arange(len(points))
        if own is not None:
            distances[lines, own] = np.inf
        neighbours = np.argpartition(distances, count - 1, axis=1)[:, :count]
        return neighbours, distances[lines, neighbours[:, -1]]

    def _by_products(self, count: int, points: Array, own: Array | None, stretch: Array | None) -> tuple[Array, Array]:
        """Selecting is slow and taking minima is fast. So the rows are dealt into blocks, and only the blocks with
        the smallest minima are searched.
        """
        centred, lines = points - self._centre, np.arange(len(points))
        weights = np.ones((len(points), 1)) if stretch is None else stretch**2
        scores = np.hstack([-2 * centred * weights, weights]) @ self._table
        scores[:, len(self._X) :] = np.inf
        if own is not None:
            scores[lines, own] = np.inf
        minima = scores.reshape(len(points), self._depth, -1).min(axis=1)
        blocks = np.argpartition(minima, count - 1, axis=1)[:, None, :count]
        members = (blocks + minima.shape[1] * np.arange(self._depth)[:, None]).reshape(len(points), -1)
        shortlist = scores.take(members + scores.shape[1] * lines[:, None])
        best = np.argpartition(shortlist, count - 1, axis=1)[:, :count]
        last, lengths = shortlist[lines, best[:, -1]], np.einsum("ij,ij->i", centred * weights, centred)
        beyond = np.sqrt(np.maximum(last + lengths - 1e-13 * (lengths + np.abs(last)), 0))
        return np.take_along_axis(members, best, axis=1), beyond
