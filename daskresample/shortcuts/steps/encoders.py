"""``OneHotEncoder`` and ``OrdinalEncoder``: unchanged, unless a draw loses a level or finds it infrequent."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.steps.step import Place, Step
from daskresample.shortcuts.table import Table

_ABSENT, _FREQUENT, _INFREQUENT = 0, 1, 2
# Indicators that would be sparse are laid out in full up to this many values, or this many per stored one.
_DENSE_CELLS, _DENSE_RATIO = 1 << 22, 16


class Levels:
    """The levels of each column in scikit-learn's order, numbered through all the columns.

    Attributes:
        labels: Each column's levels. A missing value is the last.
        spans: Each column's range of numbers.
        codes: The number of each cell's level, a line per column.
        sizes: How many rows each level has.
    """

    def __init__(self, table: Table, given: Sequence[Any] | None = None) -> None:
        columns = table.columns()
        if given is not None and len(given) != len(columns):
            raise Decline("the categories are not one list per column")
        found = [_sorted_levels(c) if given is None else _listed_levels(c, given[at]) for at, c in enumerate(columns)]
        self.labels = [labels for labels, _ in found]
        edges = np.cumsum([0, *map(len, self.labels)]).tolist()
        self.spans = [slice(*ends) for ends in pairwise(edges)]
        self.codes = np.array([codes + start for (_, codes), start in zip(found, edges, strict=False)])
        self.sizes = np.bincount(self.codes.ravel(), minlength=edges[-1])

    @cached_property
    def _indicators(self) -> Any:
        columns, rows = self.codes.shape
        parts = np.ones(self.codes.size), self.codes.T.ravel(), np.arange(rows + 1) * columns
        return sparse.csc_array(parts, (len(self.sizes), rows))

    def counts(self, draws: Draws) -> Array:
        """How often each draw has each level."""
        if draws.left_out is None:
            return np.asarray((self._indicators @ draws.counts.T).T)
        counts = np.tile(self.sizes, (len(draws), 1))
        counts[np.arange(len(draws)), self.codes[:, draws.left_out]] -= 1
        return counts


def _sorted_levels(column: Array) -> tuple[list[Any], Array]:
    if column.dtype.kind not in "biufOU" or (column.dtype.kind == "f" and np.isinf(column).any()):
        raise Decline(f"no shortcut encodes these values of dtype {column.dtype}")
    if column.dtype != object:
        distinct, codes = np.unique(column, return_inverse=True)
        return distinct.tolist(), codes
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise Decline("a column holds values that cannot be levels") from None
    labels, blanks = distinct.tolist(), column[codes < 0]
    kinds = set(map(type, blanks))
    uniform = all(type(label) is str for label in labels) or all(isinstance(label, numbers.Real) for label in labels)
    if not uniform or len(kinds) > 1 or not kinds <= {float, np.float64, type(None)}:
        raise Decline("a column mixes text with other values, or has several kinds of missing value")
    order = sorted(range(len(labels)), key=labels.__getitem__)
    return [*(labels[at] for at in order), *blanks[:1]], np.append(np.argsort(order), len(order)).astype(np.intp)[codes]


def _listed_levels(column: Array, given: Any) -> tuple[list[Any], Array]:
    (present, codes), labels = _sorted_levels(column), list(given)
    places = {label: at for at, label in enumerate(labels)}
    ordered = column.dtype == object or labels == sorted(labels)
    if len(places) < len(labels) or not ordered or pd.isna(labels).any() or not set(present) <= set(places):
        raise Decline("the categories given are out of order, or do not list each value once")
    return labels, np.array([places[label] for label in present])[codes]


class _Encoder(Step):
    """A draw's state says of each level whether it is absent, frequent or infrequent."""

    discrete = True
    _dtypes: tuple[type, ...] = (np.float64,)

    def __init__(self, encoder: Any, place: Place) -> None:
        super().__init__(encoder, place)
        self._given = None if isinstance(encoder.categories, str) else encoder.categories
        self._least, self._most = encoder.min_frequency, encoder.max_categories
        self._pooling = self._least is not None or self._most is not None
        self._refuses, self._warns = encoder.handle_unknown == "error", False
        if np.dtype(encoder.dtype) not in self._dtypes:
            raise Decline(f"{self.name} gives {np.dtype(encoder.dtype)}, so refits round differently")

    def under(self, features: Features) -> Iterator[Features]:
        for fixed in features.separated():
            levels = fixed.table.cached(self.key, partial(Levels, fixed.table, self._given))
            for state, group in fixed.by_state(self._states(levels, fixed.draws)):
                table = self.table(fixed.table, state.tobytes(), partial(self._encode, fixed.table, levels, state))
                output = Features(table, group.draws)
                if not state.all() and (self._refuses or self._warns):
                    meets = group.draws.predicts((state[levels.codes] == _ABSENT).any(axis=0))
                    output = output.take(~meets) if self._refuses else output
                    for _ in range(self._warns * int(meets.sum())):
                        warnings.warn("Found unknown categories, which the training rows lack.", stacklevel=1)
                yield output

    def _states(self, levels: Levels, draws: Draws) -> Array:
        if not self._pooling and (self._given is not None or (draws.left_out is not None and levels.sizes.min() > 1)):
            return np.broadcast_to(np.int8(_FREQUENT), (len(draws), len(levels.sizes)))
        counts = levels.counts(draws)
        present = (counts > 0) | (self._given is not None)
        if not self._pooling:
            return np.asarray(present, dtype=np.int8)
        least = self._least or 0
        rare = counts < (least if isinstance(least, numbers.Integral) else draws.sizes[:, None] * least)
        for span in levels.spans if self._most else ():
            crowded = (present & ~rare)[:, span].sum(axis=1) + 1 > self._most
            ranks = np.argsort(np.argsort(counts[:, span], axis=1, kind="stable"), axis=1)
            rare[:, span] |= crowded[:, None] & (ranks < ranks.shape[1] - (self._most - 1))
        return np.asarray(present * np.where(rare, _INFREQUENT, _FREQUENT), dtype=np.int8)

    def _encode(self, table: Table, levels: Levels, state: Array) -> Table:
        raise NotImplementedError


class OneHot(_Encoder):
    """An indicator for each frequent level but a dropped one, and one for all the infrequent ones."""

    _dtypes = (np.float64, np.int64)

    def __init__(self, encoder: Any, place: Place) -> None:
        super().__init__(encoder, place)
        self._drop, self._sparse = encoder.drop, encoder.sparse_output
        self._pools_unknown = encoder.handle_unknown in ("infrequent_if_exist", "warn")
        self._warns = encoder.handle_unknown == "warn" or (encoder.drop is not None and not self._refuses)
        if not (self._drop is None or isinstance(self._drop, str)):
            raise Decline("no shortcut is known for OneHotEncoder with a list of levels to drop")

    def _encode(self, table: Table, levels: Levels, state: Array) -> Table:
        names: list[str] = []
        places = np.full(len(state), -1)
        for name, labels, span in zip(table.names, levels.labels, levels.spans, strict=True):
            own = state[span]
            outputs: list[tuple[Any, Any]] = [(labels[at], at) for at in np.flatnonzero(own == _FREQUENT)]
            if (pooled := own == _INFREQUENT).any():
                outputs.append(("infrequent_sklearn", pooled | (self._pools_unknown & (own == _ABSENT))))
            dropping = self._drop == "first" or (self._drop == "if_binary" and len(outputs) == 2)
            for label, members in outputs[dropping:]:
                places[span][members] = len(names)
                names.append(f"{name}_{label}")
        if self._sparse and table.n_rows * len(names) > _DENSE_CELLS and len(names) > _DENSE_RATIO * table.width:
            raise Decline("the one-hot columns are too many and too sparse to lay out in full")
        cells = places[levels.codes]
        used, values = cells >= 0, np.zeros((table.n_rows, len(names)))
        values.ravel()[(cells + np.arange(table.n_rows) * len(names))[used]] = 1
        return Table(values, names, int(used.sum()) if self._sparse else None)


class Ordinal(_Encoder):
    """Each level's rank among those that the draw has."""

    def __init__(self, encoder: Any, place: Place) -> None:
        super().__init__(encoder, place)
        self._unknown, self._missing = encoder.unknown_value, encoder.encoded_missing_value
        if self._pooling or self._refuses != (self._unknown is None):
            raise Decline("no shortcut is known for OrdinalEncoder with infrequent levels, or this unknown_value")

    def _encode(self, table: Table, levels: Levels, state: Array) -> Table:
        ranks = np.empty(len(state))
        for labels, span in zip(levels.labels, levels.spans, strict=True):
            present = state[span] != _ABSENT
            ranks[span] = np.cumsum(present) - 1
            if labels[-1] != labels[-1]:
                ranks[span.stop - 1] = self._missing
            if any(0 <= code < present.sum() for code in (self._unknown, self._missing) if code is not None):
                raise Decline("OrdinalEncoder's code for unknown or missing values is also that of a level")
            ranks[span][~present] = self._unknown or 0
        return Table(ranks[levels.codes.T], table.names)
