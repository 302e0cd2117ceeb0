"""``KNeighborsClassifier`` and ``KNeighborsRegressor``: a row's nearest other rows are its fold's neighbours."""

from __future__ import annotations

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.neighbour_search import Found, NeighbourSearch
from daskresample.shortcuts.cross_validation.solver import EPSILON, Answer, Solver, from_values

# scikit-learn leaves its trees for a brute search above this many columns.
_TREE_COLUMNS = 15
_SAFETY = 16
_ACCURACY = 1e-8


class Neighbours(Solver):
    """One search, whose candidates can vote for any number of neighbours up to ``most``, the model's by default."""

    def __init__(self, case: Case, most: int | None = None) -> None:
        model = case.estimator
        self._target, self._classes, self._k = case.target, case.classes, model.n_neighbors
        self._by_distance, self._algorithm = model.weights == "distance", model.algorithm
        self._columns = case.features.shape[1]
        if not (isinstance(model.metric, str) and self._k):
            raise Decline("the metric is not a named one, or n_neighbors is not set")
        self.search = NeighbourSearch(case, most or self._k)
        self.seconds = self.search.seconds
        outputs = case.target[0].size * self.search.count if case.classes is None else len(case.classes)
        self.width = max(self.search.width, outputs)

    def without_each(self, rows: Array) -> Answer:
        return self.vote(self.search.find(rows), self._k)

    def vote(self, found: Found, k: int) -> Answer:
        """The predictions of the ``k`` nearest candidates."""
        targets = self._target[found.neighbours].reshape(*found.neighbours.shape, -1)
        sure, weights = self._untied(found, targets, k), np.ones((len(targets), k))
        if self._by_distance:
            distances = found.distances[:, :k]
            weights = np.where(distances[:, :1] == 0, distances == 0, 1 / distances)
            sure &= self._noise(found, distances[:, 0], k) <= _ACCURACY * distances[:, 0]
        if self._classes is None:
            values = np.einsum("ik,ikj->ij", weights, targets[:, :k]) / weights.sum(axis=1)[:, None]
            return from_values(values, sure, self._target)
        cells = targets[:, :k, 0] + len(self._classes) * np.arange(len(targets))[:, None]
        votes = np.bincount(cells.ravel(), weights.ravel(), len(targets) * len(self._classes)).reshape(len(targets), -1)
        shares = votes / weights.sum(axis=1)[:, None]
        if self._by_distance:
            second, first = np.sort(shares, axis=1)[:, -2:].T
            sure &= first - second > _ACCURACY
        return Answer({"label": self._classes[votes.argmax(axis=1)], "probability": shares}, sure)

    def _untied(self, found: Found, targets: Array, k: int) -> Array:
        """Whether the answer is the same however a refit breaks ties for the last place."""
        last = found.distances[:, k - 1]
        noise = self._noise(found, last, k)
        tied = np.abs(found.distances - last[:, None]) <= noise[:, None]
        differ = (targets != targets[:, k - 1 : k]).any(axis=2)
        return (last + noise < found.beyond) & ~(tied[:, k:].any(axis=1) & (tied & differ).any(axis=1))

    def _noise(self, found: Found, distances: Array, k: int) -> Array:
        """How far a refit's distances may be from these."""
        size = found.lengths + distances
        automatic = self._columns > _TREE_COLUMNS or k >= (len(self._target) - 1) // 2
        if self.search.power == 2 and (self._algorithm == "brute" or (self._algorithm == "auto" and automatic)):
            # That search expands the square, so its error is in the squared distance.
            error = _SAFETY * EPSILON * size**2
            return error / (distances + np.sqrt(error) + np.finfo(float).tiny)
        return _SAFETY * EPSILON * size * (distances > 0)
