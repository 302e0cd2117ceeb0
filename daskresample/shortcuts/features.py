"""Each draw's own features, as a small change to one table that the draws share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.table import Table


@dataclass(frozen=True, eq=False)
class Features:
    """Draw ``b`` sees ``F * scale[b] + E @ mixing[b] + offset[b]``, for the table's features F and extra columns E.

    Attributes:
        scale: Positive, of shape (draws, features), or ``None`` for ones.
        mixing: Of shape (draws, extra columns, features), or ``None`` if the table has no extra columns.
        offset: Of shape (draws, features), or ``None`` for zeros.
        imputed: Straight after an imputer, its input and each draw's fill values.
        memo: Work on these features that candidates share.
    """

    table: Table
    draws: Draws
    scale: Array | None = None
    mixing: Array | None = None
    offset: Array | None = None
    imputed: tuple[Table, Array] | None = None
    memo: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def fixed(self) -> bool:
        """Whether every draw sees the table as it is."""
        return self.scale is None and self.mixing is None and self.offset is None

    def take(self, draws: Any) -> Features:
        """The features of some of the draws, by position or by mask."""
        if draws.dtype == bool and draws.all():
            return self
        scale, mixing, offset = (None if a is None else a[draws] for a in (self.scale, self.mixing, self.offset))
        imputed = self.imputed and (self.imputed[0], self.imputed[1][draws])
        return Features(self.table, self.draws.take(draws), scale, mixing, offset, imputed)

    def select(self, table: Table, columns: Any) -> Features:
        """Some of the columns. ``table`` holds just those."""
        parts = (None if a is None else a[..., columns] for a in (self.scale, self.mixing, self.offset))
        return Features(table, self.draws, *parts)  # type: ignore[arg-type]

    def by_state(self, states: Array) -> Iterator[tuple[Array, Features]]:
        """Each distinct line of ``states``, with the features of the draws that have it."""
        left = np.arange(len(states))
        while left.size:
            same = (states[left] == states[left[0]]).all(axis=1)
            same[0] = True
            yield states[left[0]], self if same.all() and len(left) == len(states) else self.take(left[same])
            left = left[~same]

    def separated(self) -> Iterator[Features]:
        """The same as fixed features: a table for each set of draws that see the same values."""
        if self.fixed:
            yield self
            return
        parts = [a.reshape(len(a), -1) for a in (self.scale, self.mixing, self.offset) if a is not None]
        for state, group in self.by_state(np.hstack(parts)):
            last: dict[bytes, Table] = self.table.cached("separated", dict)  # Most draws may have one state.
            table = last.get(state.tobytes()) or Table(group.matrix(0), self.table.names, self.table.stored)
            if len(group.draws) > 1 and not last:
                last[state.tobytes()] = table
            yield Features(table, group.draws)

    def without_offset(self) -> Features:
        """The same features, with the offset carried by an extra column of ones."""
        if self.offset is None:
            return self
        old, rows = self.table, [*([] if self.mixing is None else [self.mixing]), self.offset[:, None]]
        table = old.cached("ones", lambda: Table(np.c_[old.values, np.ones(old.n_rows)], old.names, old.stored))
        return replace(self, table=table, mixing=np.concatenate(rows, axis=1), offset=None, imputed=None)

    def matrix(self, draw: int, columns: Array | slice = slice(None)) -> Array:
        """One draw's features of all the rows, or some of those features. Never write to it."""
        values, width = self.table.values, self.table.width
        matrix = values[:, :width][:, columns]
        if self.scale is not None:
            matrix = matrix * self.scale[draw, columns]
        if self.mixing is not None:
            matrix = matrix + values[:, width:] @ self.mixing[draw][:, columns]
        return matrix if self.offset is None else matrix + self.offset[draw, columns]

    def from_table(self, lines: Array) -> Array:
        """Lines over the table's columns, of shape (draws, any, columns), as lines over each draw's features.

        It is linear: the offset is left out.
        """
        width = self.table.width
        own = lines[..., :width] if self.scale is None else lines[..., :width] * self.scale[:, None]
        return own if self.mixing is None else own + lines[..., width:] @ self.mixing

    def to_table(self, coefficients: Array) -> Array:
        """Coefficients of each draw's features, of shape (..., draws, any, features), as those of the table."""
        own = coefficients if self.scale is None else coefficients * self.scale[:, None]
        if self.mixing is None:
            return own
        return np.concatenate([own, coefficients @ self.mixing.transpose(0, 2, 1)], axis=-1)

    def at(self, points: Array) -> Array:
        """Each draw's features of one row of the table, or of a row per draw."""
        lines = self.from_table(np.broadcast_to(points, (len(self.draws), points.shape[-1]))[:, None])[:, 0]
        return lines if self.offset is None else lines + self.offset
