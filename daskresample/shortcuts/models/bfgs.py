"""BFGS updates for many small problems that are solved side by side."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from daskresample.core.rows import Array


class BatchedBFGS:
    """What the steps so far have shown of each problem's curvature. Every array has a line per problem."""

    def __init__(self) -> None:
        self._pairs: list[tuple[Array, Array]] = []
        self._last: tuple[Array, Array] | None = None

    def step(self, slopes: Array, precondition: Callable[[Array], Array]) -> Array:
        """The steps to subtract next, given the gradients after the last ones and a first guess at the inverse."""
        if self._last is not None:
            moves, changes = self._last[0], self._last[1] - slopes
            curvature = _dot(moves, changes)
            norms = np.sqrt(np.where(curvature > 0, curvature, np.inf))  # Rounding alone gives no curvature.
            self._pairs.append((moves / norms, changes / norms))
        rest, shares = slopes, []
        for moves, changes in reversed(self._pairs):
            shares.append(_dot(moves, rest))
            rest = rest - shares[-1] * changes
        steps = precondition(rest)
        for moves, changes in self._pairs:
            steps += (shares.pop() - _dot(changes, steps)) * moves
        self._last = steps, slopes
        return steps

    def keep(self, going: Array) -> None:
        """Forget the problems marked false."""
        if self._last is not None and not going.all():
            *self._pairs, self._last = [(first[going], second[going]) for first, second in (*self._pairs, self._last)]


def _dot(first: Array, second: Array) -> Array:
    return np.vecdot(first, second)[:, None]
