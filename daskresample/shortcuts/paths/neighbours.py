"""Every number of neighbours from one query."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.neighbour_search import Found
from daskresample.shortcuts.cross_validation.neighbours import Neighbours
from daskresample.shortcuts.cross_validation.solver import Answer, Solver

# Beyond this many neighbours in all, a query's answer is not worth its memory.
_MAX_FOUND = 2**25
# No search's rounding can close a gap of this share of the coordinates' size.
_CLEAR = 2e-7


def _possible(case: Case, counts: Mapping[int, int]) -> dict[int, int]:
    possible = {member: int(k) for member, k in counts.items() if k < len(case.features)}
    if not possible:
        raise Decline("n_neighbors is not below the number of rows")
    return possible


class Ballot:
    """The votes of some rows' candidates for any ``k``: running totals, or the solver's own vote near a tie."""

    def __init__(self, case: Case, solver: Neighbours, found: Found) -> None:
        self._case, self._solver, self._found = case, solver, found
        distances, classes = found.distances, case.classes
        following = np.minimum(np.column_stack([distances[:, 1:], found.beyond]), found.beyond[:, None])
        self._clear = (following - distances > _CLEAR * (found.lengths[:, None] + distances)).all(axis=0)
        width = case.target[0].size if classes is None else len(classes)
        self._clear &= case.estimator.weights != "distance" and distances.size * width <= _MAX_FOUND
        if self._clear.any():
            targets = case.target[found.neighbours.T]
            self._totals = np.cumsum(targets if classes is None else targets[..., None] == np.arange(width), axis=0)

    def vote(self, k: int) -> Answer:
        if not self._clear[k - 1]:
            return self._solver.vote(self._found, k)
        means, classes = self._totals[k - 1] / k, self._case.classes
        sure = np.ones(len(means), dtype=bool)
        if classes is None:
            return Answer({"label": means}, sure)
        return Answer({"label": classes[means.argmax(axis=1)], "probability": means}, sure)


class NeighbourRows:
    """Each row's nearest other rows, of which the first ``k`` vote."""

    def __init__(self, case: Case, counts: Mapping[int, int]) -> None:
        self._case, self._counts = case, _possible(case, counts)
        model = copy.copy(case.estimator)
        model.n_neighbors = next(iter(self._counts.values()))
        self._solver = Neighbours(replace(case, estimator=model), max(self._counts.values()))
        self.solvers: dict[int, Solver] = dict.fromkeys(self._counts, self._solver)
        self.seconds = self._solver.seconds / len(self._counts) + 5e-8
        self.width = self._solver.search.count

    def without_each(self, rows: Array) -> Iterator[Answer]:
        step = max(1, 2**20 // self._solver.width)
        parts = [self._solver.search.find(rows[at : at + step]) for at in range(0, len(rows), step)]
        ballot = Ballot(self._case, self._solver, Found(*map(np.concatenate, zip(*parts, strict=True))))
        return map(ballot.vote, self._counts.values())


class NeighbourFit:
    """One training set's index, queried once for the largest ``k``."""

    def __init__(self, case: Case, counts: Mapping[int, int]) -> None:
        from sklearn.neighbors import NearestNeighbors

        self._case, self._most = case, max(_possible(case, counts).values())
        self._count = min(len(case.features), self._most + 3)
        model = copy.copy(case.estimator)
        if model.algorithm == "auto" and self._count >= len(case.features) // 2:
            model.algorithm = "brute"  # As scikit-learn would choose; the vote allows for its rounding.
        self._solver = Neighbours(replace(case, estimator=model), self._most)
        settings = {name: getattr(model, name) for name in ("algorithm", "leaf_size", "metric", "p")}
        self._index = NearestNeighbors(n_neighbors=self._count, **settings).fit(case.features)

    def prepare(self, features: Array) -> Ballot:
        if len(features) * self._count > _MAX_FOUND:
            raise Decline("the neighbours of so many rows take too much memory")
        distances, neighbours = self._index.kneighbors(features)
        lengths = np.linalg.norm(features, self._solver.search.power, axis=1)
        return Ballot(self._case, self._solver, Found(neighbours, distances, distances[:, -1], lengths))

    def answer(self, prepared: Ballot, value: int) -> Answer:
        if value > self._most:
            raise Decline("n_neighbors is not below the number of rows")
        return prepared.vote(value)
