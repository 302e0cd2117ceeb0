"""Leave-one-out cross-validation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskresample.core.rows import Array
from daskresample.schemes.splits import Layout, Splits, Splitter


@dataclass(frozen=True)
class LeaveOneOut(Splitter):
    """Hold out each row in turn, or with groups each group, in order of first appearance.

    Raises:
        ValueError: Once there are data, if they have fewer than two rows or groups.

    Examples:
        >>> import daskresample as dr
        >>> [test.tolist() for _, test in dr.LeaveOneOut().split(range(4), groups=["b", "a", "b", "c"])]
        [[0, 2], [1], [3]]
    """

    def bind(self, layout: Layout, seed: int) -> Splits:
        if layout.n_units < 2:
            raise ValueError(
                f"Leaving one out needs at least two {layout.unit_name}s. Got {layout.n_units}. Pass more data."
            )
        return EachRow(layout.n_rows) if layout.groups is None else EachGroup(layout.groups)


class EachRow(Splits):
    """Draw ``i`` holds out row ``i``."""

    kind = "loo"
    label = "leave-one-out cross-validation"

    def __init__(self, n_rows: int) -> None:
        self.n_rows = self.n_draws = n_rows

    def test_rows(self, i: int) -> Array:
        return np.array([i])

    def test_sizes(self) -> Array:
        return np.ones(self.n_rows, dtype=np.intp)


class EachGroup(Splits):
    """Draw ``i`` holds out group ``i``."""

    kind = "loo"
    label = "leave-one-group-out cross-validation"

    def __init__(self, groups: Array) -> None:
        self._rows = np.argsort(groups, kind="stable")
        self._edges = np.append(0, np.cumsum(np.bincount(groups)))
        self.n_rows, self.n_draws = len(groups), len(self._edges) - 1

    def test_rows(self, i: int) -> Array:
        return self._rows[self._edges[i] : self._edges[i + 1]].copy()

    def test_sizes(self) -> Array:
        return np.diff(self._edges)
