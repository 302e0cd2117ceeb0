"""``KNeighborsClassifier`` and ``KNeighborsRegressor``: one search serves every ``k`` and ``weights``."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils import check_array

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.metrics.measure import METHODS
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.locks import SKLEARN
from daskresample.shortcuts.models.neighbour_search import Found, NeighbourSearch
from daskresample.shortcuts.models.solver import EPSILON, DeclineMembers, DrawByDraw, Task, Traits
from daskresample.shortcuts.predictions import Predictions
from daskresample.shortcuts.table import Table

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": np.inf}
# scikit-learn leaves its trees for a brute search above this many columns.
_TREE_COLUMNS = 15
_SPARE = 3
_VALUES_PER_MEMBER, _WIDE = 50_000, 300
_SAFETY = 16
_ACCURACY = 1e-8


class Neighbours(DrawByDraw):
    """A resample's copies of a row are neighbours of their own.

    Where a tie matters, the model's own search decides that row. Behind steps, rounding breaks ties, so it is refitted.
    """

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        model, self._counts = estimators[0], np.array([model.n_neighbors or 0 for model in estimators])
        named = isinstance(model.metric, str)
        power = model.p if model.metric == "minkowski" else _POWERS.get(model.metric) if named else None
        if power is None or power < 1 or not self._counts.all():
            raise Decline(f"no shortcut is known for metric={model.metric!r} with p={model.p}")
        self._power, self._models = power, estimators
        self._by_distance = np.array([each.weights == "distance" for each in estimators])
        self._settles_ties = task.untouched is not None and not task.sparse
        self._algorithm = "brute" if task.sparse else model.algorithm

    def assess(self, table: Table, one_out: bool) -> Traits:
        (n, p), most, members = table.source.shape, self._counts.max(), len(self._counts)
        if most >= n:
            raise DeclineMembers(
                "n_neighbors is not below the number of rows", np.flatnonzero(self._counts >= n).tolist()
            )
        if not one_out and members * _VALUES_PER_MEMBER < n * p and (members == 1 or (members < 4 and p > _WIDE)):
            raise Decline("on so large a table, so few models share too little of their search")
        search = min(2.0 ** min(p, 30) * 3e-7, n * (2e-9 + p * 1e-10))
        row, width = (most + _SPARE) * 3e-7 + search + 5e-8 * members, (most + _SPARE) * 4 + 4 * members
        seconds, width = (row, width) if one_out else (3e-4 + row * n / 5, width * n)
        return Traits(
            seconds,
            width,
            takes_sparse=self._power in (1, 2),
            keeps_precision=True,
            often_needs_refit=one_out or not self._settles_ties,
            most_refits=0.75 if one_out or members == 1 else 0.1,  # A grid can share real steps instead.
        )

    def leave_one_out(self, features: Features) -> Predictions:
        X, rows, stretched = features.table.features, features.draws.left_out, features.scale is not None
        build = partial(NeighbourSearch, X, self._power, self._counts.max(), _SPARE, stretched)
        found = self.prepared.get((features.table, stretched), build).find(X[rows], rows, features.scale)
        return self._vote(found, features.draws.target.values[0], len(X) - 1, X.shape[1])

    def fit_one(self, X: Array, y: Array, train: Array, tested: Array | slice) -> Predictions:
        most, spare = min(self._counts.max(), len(train)), _SPARE * np.bincount(train).max()
        found = NeighbourSearch(X.take(train, axis=0), self._power, most, spare).find(X[tested])
        voted = self._vote(found, y[train], len(train), X.shape[1])
        if self._settles_ties and not voted.valid.all() and most < len(train) // 2:
            self._settle(voted, X[train], y[train], X[tested])
        return voted.where((self._counts <= len(train))[:, None])

    def _settle(self, voted: Predictions, X: Array, y: Array, points: Array) -> None:
        """Overwrite the votes that are in doubt with the model's own, whose ties depend on the features' type."""
        assert self.task.untouched is not None
        with SKLEARN, config_context(assume_finite=True, skip_parameter_validation=True):
            dtype = self.prepared.get("dtype", partial(_dtype_as_read, self.task.untouched))
            X, points = X.astype(dtype, copy=False), points.astype(dtype, copy=False)
            fitted = copy.copy(self._models[0]).fit(X, y[:, 0] if y.shape[1:] == (1,) else y)
            for member in np.flatnonzero(~voted.valid.all(axis=1)).tolist():
                model, rows = self._models[member], np.flatnonzero(~voted.valid[member])
                fitted.n_neighbors, fitted.weights = model.n_neighbors, model.weights
                for name in set(self.task.responses) & set(voted.responses):
                    values = voted.responses[name][member]
                    values[rows] = getattr(fitted, METHODS[name])(points[rows]).reshape(values[rows].shape)
        voted.valid[:] = True

    def _vote(self, found: Found, y: Array, n_rows: int, n_columns: int) -> Predictions:
        """By member and point, from running totals over the candidates."""
        classes, distances = self.task.classes, np.ascontiguousarray(found.distances.T)
        targets, last = y[found.neighbours.T], np.minimum(self._counts, len(distances)) - 1
        noise = self._noise(found, distances, n_rows, n_columns)
        valid = _untied(found, distances, targets, noise)[last]
        columns = targets if classes is None else np.eye(len(classes))[targets]
        means, weighted = np.cumsum(columns, axis=0)[last] / (last + 1)[:, None, None], self._by_distance
        if weighted.any():
            weights = np.where(distances[0] == 0, distances == 0, 1 / distances)[..., None]
            means[weighted] = (np.cumsum(columns * weights, axis=0) / np.cumsum(weights, axis=0))[last[weighted]]
            valid[weighted] &= noise[0] <= _ACCURACY * distances[0]
        if classes is None:
            return Predictions({"label": means}, valid)
        if weighted.any():
            valid[weighted] &= np.diff(np.sort(means[weighted], axis=-1)[..., -2:])[..., 0] > _ACCURACY
        return Predictions({"label": means.argmax(axis=-1), "probability": means}, valid)

    def _noise(self, found: Found, distances: Array, n_rows: int, n_columns: int) -> Array:
        """How far a refit's distances may be from these."""
        size = found.lengths + distances
        automatic = n_columns > _TREE_COLUMNS or self._counts.max() >= n_rows // 2
        if self._power == 2 and (self._algorithm == "brute" or (self._algorithm == "auto" and automatic)):
            # That search expands the square, so its error is in the squared distance.
            error = _SAFETY * EPSILON * size**2
            return np.asarray(error / (distances + np.sqrt(error) + np.finfo(float).tiny))
        return np.asarray(_SAFETY * EPSILON * size * (distances > 0))


def _dtype_as_read(table: Table) -> Any:
    return check_array(table.source[:1]).dtype


def _untied(found: Found, distances: Array, targets: Array, noise: Array) -> Array:
    """For each number of neighbours and point, whether the vote is the same however a refit breaks ties."""
    inside = distances + noise < found.beyond
    tied = np.diff(distances, axis=0) <= noise[1:]
    if not tied.any():
        return np.asarray(inside)
    # A run of tied candidates may be cut anywhere if it has one target and no unseen member.
    runs = np.cumsum(np.vstack([np.ones_like(tied[:1]), ~tied]).T).reshape(distances.shape[::-1]).T
    differ = (targets[1:] != targets[:-1]).reshape(*tied.shape, -1).any(axis=2)
    spoiled = np.zeros(runs[-1, -1] + 1, dtype=bool)
    spoiled[runs[1:][tied & differ]] = spoiled[runs[~inside]] = True
    inside[:-1] &= ~(tied & spoiled[runs[:-1]])
    return np.asarray(inside)
