"""Gives each drawn copy of a group its own label, and pandas data a fresh index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array, library_of


@dataclass(frozen=True, eq=False)
class Relabelling:
    """Where some row-aligned parts hold the labels of their groups.

    Attributes:
        groups: Each row's group, numbered from 0.
        columns: For each part, the positions of the columns that hold the labels. A flat part is its own column 0.
        levels: Likewise for the levels of its index.
        indexed: Whether some part has an index. One that holds no labels is replaced by 0, 1, ...
        own: Each row's label, if a group's first copy is to keep it. Otherwise all copies are numbered from 0.
        spare: Then, the labels of the further copies.
    """

    groups: Array | None
    columns: Sequence[Sequence[int]]
    levels: Sequence[Sequence[int]]
    indexed: bool
    own: Array | None = None
    spare: Array | None = None

    @classmethod
    def find(cls, parts: Sequence[Any], groups: Array | None, labels: Any) -> Relabelling:
        """Look for the labels by value. Of several columns that make one label, the last is the one to change."""
        indexes = [part.index if isinstance(part, pd.DataFrame | pd.Series) else None for part in parts]
        indexed = any(index is not None for index in indexes)
        if labels is None:
            return cls(None, [()] * len(parts), [()] * len(parts), indexed)
        last = _columns(np.asarray(labels, object) if isinstance(labels, list) else labels)[-1:]
        columns = [_holding(last, _columns(part)) for part in parts]
        levels = [
            [] if i is None else _holding(last, [i.get_level_values(k) for k in range(i.nlevels)]) for i in indexes
        ]
        return cls(groups, columns, levels, indexed)

    @property
    def has_labels(self) -> bool:
        return any([*self.columns, *self.levels])

    def keeping_first(self, part: Any, others: Sequence[Any]) -> Relabelling:
        """The relabelling of one part for a model that will predict it, and others like it, as they are labelled.

        The model must know each group that it has seen by its own label, and take no other group for a copy.
        """
        if self.groups is None or not self.has_labels:
            return self
        own = self._labels(part)
        alike = [each for each in others if self.columns[0] or _index_names(each) == _index_names(part)]
        rest = [labels for labels in map(self._labels, alike) if _is_text(labels) == _is_text(own)]
        return replace(self, own=own, spare=_unused(np.concatenate([own, *rest]), int(self.groups.max()) + 1))

    def _labels(self, part: Any) -> Array:
        columns, levels = self.columns[0], self.levels[0]
        return np.asarray(_columns(part)[columns[0]] if columns else part.index.get_level_values(levels[0]))

    def apply(self, taken: Sequence[Any], rows: Array) -> list[Any]:
        """Relabel these rows of each part, which are copies that may be changed."""
        copies = _copy_numbers(self.groups, rows) if self.groups is not None and self.has_labels else rows
        if self.own is not None and self.spare is not None:
            again, labels = _occurrences(rows) > 0, self.own[rows].astype(self.spare.dtype)
            labels[again] = self.spare[pd.factorize(copies[again])[0]]
            copies = labels
        return [self._one(*each, copies) for each in zip(taken, self.columns, self.levels, strict=True)]

    def _one(self, part: Any, columns: Sequence[int], levels: Sequence[int], copies: Array) -> Any:
        for at in columns:
            part = _with_column(part, at, copies)
        if levels:
            arrays = [part.index.get_level_values(at) for at in range(part.index.nlevels)]
            arrays = [pd.Index(_like(a, copies), name=a.name) if at in levels else a for at, a in enumerate(arrays)]
            return part.set_axis(pd.MultiIndex.from_arrays(arrays) if len(arrays) > 1 else arrays[0])
        return part.reset_index(drop=True) if isinstance(part, pd.DataFrame | pd.Series) else part


def _copy_numbers(groups: Array, rows: Array) -> Array:
    """Number the copies of the groups from 0. The k-th occurrence of a row belongs to the k-th copy of its group."""
    return np.asarray(pd.factorize(groups[rows] * len(rows) + _occurrences(rows))[0])


def _occurrences(rows: Array) -> Array:
    """How often each row has occurred before."""
    order = np.argsort(rows, kind="stable")
    occurrence = np.empty_like(order)
    occurrence[order] = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    return occurrence


def _index_names(part: Any) -> list[Any] | None:
    return list(part.index.names) if isinstance(part, pd.DataFrame | pd.Series) else None


def _is_text(labels: Any) -> bool:
    return bool(pd.api.types.infer_dtype(labels) == "string")


def _unused(labels: Array, count: int) -> Array:
    """Labels of the same kind that are not among these."""
    if _is_text(labels):
        longest = max(map(str, labels), key=len)
        return np.array([f"{longest} ({k})" for k in range(count)], object)
    steps, last = np.arange(1, count + 1), labels.max()
    if isinstance(last, date):
        return np.array([last + timedelta(days=step) for step in steps.tolist()], object)
    return np.asarray(last + steps)


def _columns(part: Any) -> list[Any]:
    if isinstance(part, pd.DataFrame):
        return [column for _, column in part.items()]
    if library_of(part) == "polars":
        return part.get_columns() if hasattr(part, "columns") else [part]
    if isinstance(part, np.ndarray) and part.dtype.names:
        return [part[name] for name in part.dtype.names]
    if isinstance(part, np.ndarray) and part.ndim == 2:
        return list(part.T)
    return [part] if isinstance(part, pd.Series | list) or (isinstance(part, np.ndarray) and part.ndim == 1) else []


def _holding(labels: Sequence[Any], columns: Sequence[Any]) -> list[int]:
    """The positions of the columns that equal the labels, if there are any. The last rows rule most of them out."""

    def tail(column: Any, count: int) -> list[Any]:
        values = column.iloc[-count:] if isinstance(column, pd.Series) else column[-count:]
        values = [value.item() if isinstance(value, np.number) else value for value in list(values)]
        return [value if np.ndim(value) == 0 and value is not pd.NA else None for value in values]

    def equal(column: Any) -> bool:
        return tail(column, 3) == tail(labels[0], 3) and (pd.Series(column).tolist() == pd.Series(labels[0]).tolist())

    return [at for at, column in enumerate(columns) if labels and equal(column)]


def _like(column: Any, copies: Array) -> Any:
    """New labels of the old ones' kind: categories, text or numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(_like(column.dtype.categories, copies))
    return copies.astype(str) if _is_text(column) else copies.copy()


def _with_column(part: Any, at: int, copies: Array) -> Any:
    if isinstance(part, pd.DataFrame):
        part.isetitem(at, _like(part.iloc[:, at], copies))
        return part
    if isinstance(part, pd.Series):
        return pd.Series(_like(part, copies), part.index, name=part.name)
    if library_of(part) == "polars":
        old = _columns(part)[at]
        new = type(old)(old.name, copies if old.dtype.is_numeric() else copies.astype(str))
        return part.with_columns(new) if hasattr(part, "columns") else new
    if isinstance(part, list):
        return _like(np.array(part), copies).tolist()
    if part.dtype.names:
        fields = [_like(field, copies) if k == at else field for k, field in enumerate(_columns(part))]
        return np.rec.fromarrays(fields, names=part.dtype.names).view(type(part))
    if part.ndim == 1:
        return _like(part, copies)
    part = part.astype(np.promote_types(part.dtype, copies.dtype), copy=False)
    part[:, at] = copies
    return part
