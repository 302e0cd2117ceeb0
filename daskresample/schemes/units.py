"""The units that the bootstrap resamples: rows or whole groups, within strata."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from daskresample.core.errors import Mention, Message
from daskresample.core.rows import Array

LEAVE_STRATA_OUT = Message("leave ", Mention("strata", "strata"), " out")


class Units:
    """Numbers the units so that each stratum's are consecutive.

    Args:
        groups: Each row's group, numbered from 0.
        strata: Each row's stratum, numbered from 0.

    Attributes:
        name: ``"row"`` or ``"group"``.
        count: How many units there are.
        sizes: How many of them each stratum has.
        of_row: Each row's unit, or ``None`` where row ``j`` is unit ``j``.
    """

    def __init__(self, n_rows: int, groups: Array | None = None, strata: Array | None = None) -> None:
        self.n_rows, self.grouped = n_rows, groups is not None
        self.name = "group" if self.grouped else "row"
        self.count = n_rows if groups is None else int(groups.max()) + 1
        self.sizes, self.of_row = np.array([self.count]), groups
        if strata is not None:
            by_unit = strata if groups is None else _stratum_of_each_group(groups, strata)
            rank = np.empty(self.count, dtype=np.intp)
            rank[np.argsort(by_unit, kind="stable")] = np.arange(self.count)
            self.sizes, self.of_row = np.bincount(by_unit), rank if groups is None else rank[groups]
        if self.sizes.max() < 2:
            got = f"1 {self.name}" + (" in every stratum or sample" if self.count > 1 else "")
            remedy = "Pass more data" + (", or fewer strata" if self.count > 1 else "")
            raise ValueError(f"Resampling needs at least 2 {self.name}s to choose from. Got {got}. {remedy}.")
        self._order = None if self.of_row is None else np.argsort(self.of_row, kind="stable")
        self._edges = None if groups is None else np.append(0, np.cumsum(np.bincount(self.spread(None))))

    @property
    def starts(self) -> Array:
        """Each stratum's first unit."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def strata(self) -> Array:
        """Each unit's stratum."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def rows_of(self, units: Array) -> Array:
        """The rows of these units, unit after unit."""
        if self._edges is not None:
            starts = self._edges[units]
            units = runs(starts, self._edges[units + 1] - starts)
        return units if self._order is None else self._order[units]

    def spread(self, values: Array | None) -> Array:
        """A value per unit as a value per row; for ``None``, each row's unit."""
        of_row = np.arange(self.n_rows) if self.of_row is None else self.of_row
        return of_row if values is None else values[of_row]

    def totals(self, columns: Array) -> Array:
        """Dense or sparse columns with an entry per row, added up to an entry per unit."""
        return columns if self.of_row is None else add_by(self.of_row, self.count, columns)


def add_by(labels: Array, n_labels: int, columns: Array) -> Array:
    """Add up the rows of dense or sparse columns that share a label."""
    n = len(labels)
    return sparse.csc_array((np.ones(n), labels, np.arange(n + 1)), shape=(n_labels, n)).tocsr() @ columns


def runs(starts: Array, lengths: Array) -> Array:
    """Runs of consecutive numbers, one after another."""
    ends = np.cumsum(lengths)
    return np.repeat(starts - (ends - lengths), lengths) + np.arange(lengths.sum())


def _stratum_of_each_group(groups: Array, strata: Array) -> Array:
    by_group = np.empty(groups.max() + 1, dtype=np.intp)
    by_group[groups] = strata
    if astride := len(np.unique(groups[by_group[groups] != strata])):
        rule = f"Groups are resampled whole, so each must lie in one stratum. Got {astride:,} that span several. "
        remedy = "Stratify by something that is constant within a group, or "
        raise ValueError(Message(rule, remedy, LEAVE_STRATA_OUT, "."))
    return by_group
