"""Reads a partition as blocks of numbers: numeric columns, an indicator per level, and a regressor's outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.arguments import did_you_mean
from daskresample.core.plan import Piece
from daskresample.core.rows import Array, check_weights
from daskresample.core.sample import flat
from daskresample.metrics.tallies import MAX_CLASSES
from daskresample.schemes.by_hash import HashDesign
from daskresample.schemes.poisson import label_ids, position_ids

MAX_WIDTH = 2_000
_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class Columns:
    """The table that every fold's features are a scaled selection of. A first pass finds the levels and classes.

    Attributes:
        names: Those of the input's columns, for messages.
        numeric: The positions in the input that are read as numbers, and ``encoded`` those read as levels.
        outputs: A regressor's number of outputs, or 0 for a classifier.
    """

    names: tuple[Any, ...]
    numeric: tuple[int, ...]
    encoded: tuple[int, ...]
    outputs: int
    levels: tuple[pd.Index, ...] = ()
    classes: Array | None = None

    @cached_property
    def starts(self) -> list[int]:
        """Where each encoded column's indicators start, and then the count of all columns but the outputs."""
        return np.cumsum([len(self.numeric), *map(len, self.levels)]).tolist()

    @property
    def width(self) -> int:
        return self.starts[-1]

    @property
    def n_classes(self) -> int:
        """At least 1, since sums are kept by class."""
        return 1 if self.classes is None else len(self.classes)

    def joined(self, others: Sequence[Columns]) -> Columns:
        """The columns with every level and class of these and the others."""
        every = [self, *others]
        levels = [_sorted(np.concatenate(each)) for each in zip(*(part.levels for part in every), strict=True)]
        classes = None if self.outputs else np.concatenate([part.classes for part in every])
        return self.with_levels(levels, classes)

    def with_levels(self, levels: Sequence[pd.Index], classes: Array | None) -> Columns:
        """The same with these levels and classes, if they are within the limits."""
        found = replace(self, levels=tuple(levels), classes=None if classes is None else np.unique(classes))
        if found.width > MAX_WIDTH:
            most = [f", most from {self.names[self.encoded[np.argmax(np.diff(found.starts))]]!r}" for _ in levels[:1]]
            raise ValueError(
                f"On Dask collections a model can have at most {MAX_WIDTH:,} columns, counting each level. Got "
                f"{found.width:,} or more{''.join(most)}. Drop columns, or merge rare levels."
            )
        if found.n_classes > MAX_CLASSES:
            raise ValueError(
                f"On Dask collections a classifier can have at most {MAX_CLASSES} classes. Got {found.n_classes:,} "
                "or more in y. Use a regressor for a continuous y, or merge rare classes."
            )
        return found

    def places_in(self, wider: Columns) -> tuple[Array, Array]:
        """Where these columns, with the outputs, and these classes are among those of a join."""
        indicators = (
            s + w.get_indexer(own) for s, w, own in zip(wider.starts, wider.levels, self.levels, strict=False)
        )
        places = np.concatenate([np.arange(len(self.numeric)), *indicators, wider.width + np.arange(self.outputs)])
        classes = [0] if self.classes is None or wider.classes is None else np.searchsorted(wider.classes, self.classes)
        return places.astype(np.intp), np.asarray(classes)


class Rows:
    """One partition of ``X``, ``y`` and any ``groups`` and ``weights``.

    Args:
        survey: Whether to take the levels and classes from these rows. Otherwise an unknown level has no indicator.

    Attributes:
        y: A line per output, or each row's position among the classes.
        unknown: By position in the input, the levels of these rows that have no indicator.
    """

    def __init__(self, piece: Piece, columns: Columns, survey: bool = False) -> None:
        X = piece.tables["X"]
        if (columns.numeric or columns.encoded) and not isinstance(X, np.ndarray | pd.DataFrame):
            raise TypeError(
                f"On Dask collections this model needs dense rows. Got blocks of {type(X).__name__}. For sparse "
                "ones, pass X.map_blocks(lambda block: block.toarray(), dtype=float), in chunks small enough."
            )
        self.n_rows, self._X = piece.n_rows, X
        self._spaces: dict[str, Array] = {}
        self.ids, self.weights = read_ids(piece), read_weights(piece)
        found = [_factorize(X.iloc[:, at] if hasattr(X, "iloc") else X[:, at]) for at in columns.encoded]
        self.y, labels = _target(piece.tables["y"], columns.outputs)
        if survey:
            columns = columns.with_levels([_sorted(levels) for _, levels in found], labels)
        self.columns = columns
        self._codes, self.unknown = [], {}
        for at, (codes, own), known in zip(columns.encoded, found, columns.levels, strict=True):
            places = known.get_indexer(own)
            self._codes.append(places[codes])
            self.unknown[at] = pd.Index(own[places < 0], dtype=object)
        self._numbers = None
        if hasattr(X, "iloc"):
            self._numbers = [_numbers(X.iloc[:, at]) for at in columns.numeric]
        elif isinstance(X, np.ndarray) and X.flags.f_contiguous:
            self._numbers = [X[:, at] for at in columns.numeric]
        if labels is not None:
            classes = {label: at for at, label in enumerate(np.asarray(columns.classes).tolist())}
            if others := [label for label in labels.tolist() if label not in classes]:
                raise ValueError(
                    f"A test set can only hold classes that the model is fitted on. Got {others[0]!r}. "
                    "Drop its rows, or add some to the training data."
                )
            self.y = np.array([classes[label] for label in labels.tolist()])[self.y]

    def chunks(self, width: int = 0) -> Iterator[slice]:
        """Runs of rows whose blocks stay small, with this many further values a row."""
        step = max(512, _BLOCK_VALUES // (self.columns.width + width + 1))
        return (slice(start, min(start + step, self.n_rows)) for start in range(0, self.n_rows, step))

    def by_part(self, design: HashDesign, repeat: int, by_class: bool = False) -> Iterator[tuple[int, int, Array]]:
        """Chunk by chunk, each part, a class if asked for, and the rows that they have."""
        parts, classes = design.parts(self.ids, repeat), self.columns.n_classes if by_class else 1
        cells = parts if classes == 1 else (parts.astype(np.intp) * classes + self.y)
        cells = cells.astype(np.min_scalar_type(design.k * classes))
        for chunk in self.chunks():
            order, ends = np.argsort(cells[chunk], kind="stable") + chunk.start, np.bincount(cells[chunk]).cumsum()
            for cell, rows in enumerate(np.split(order, ends[:-1])):
                if len(rows):
                    yield *divmod(cell, classes), rows

    def space(self, use: str, lines: int, count: int) -> Array:
        """An array to write in, until the next one for this use is asked for.

        A Dask worker gives freed memory straight back to the system, so new arrays would double the time of a pass.
        """
        if use not in self._spaces or len(self._spaces[use]) < lines * count:
            self._spaces[use] = np.empty(2 * lines * count)
        return self._spaces[use][: lines * count].reshape(lines, count)

    def block(self, rows: Array | slice) -> Array:
        """These rows, with a line per column and then per output. The next block overwrites it."""
        columns, count = self.columns, len(self.ids[rows])
        block, numeric = self.space("block", columns.width + columns.outputs, count), len(columns.numeric)
        if self._numbers is not None:
            for line, values in zip(block, self._numbers, strict=False):
                if values.dtype == line.dtype and values.flags.c_contiguous and not isinstance(rows, slice):
                    values.take(rows, out=line, mode="wrap")  # That mode alone writes straight into the block.
                else:
                    line[:] = values[rows]
        elif numeric:
            X = self._X
            if isinstance(rows, slice) or X.dtype != block.dtype or not X.flags.c_contiguous:
                X = X[rows]
            else:
                X = X.take(rows, 0, self.space("rows", count, X.shape[1]), "wrap")
            block[:numeric] = (X if numeric == X.shape[1] else X[:, columns.numeric]).T
        block[numeric : columns.width] = 0
        for start, codes in zip(columns.starts, self._codes, strict=False):
            known = np.flatnonzero((own := codes[rows]) >= 0)
            block[start + own[known], known] = 1
        if columns.outputs:
            block[columns.width :] = self.y[:, rows]
        return block

    def target(self, rows: Array | slice) -> Array:
        """The true values as metrics take them."""
        return np.asarray(self.y[rows] if self.y.ndim == 1 else self.y[0][rows] if len(self.y) == 1 else self.y.T[rows])

    def weights_of(self, rows: Array | slice) -> Array | None:
        return None if self.weights is None else self.weights[rows]

    def check_finite(self, sums: Array) -> None:
        """Name the column whose values made these sums over a block undefined."""
        if not np.isfinite(sums).all():
            name = self.columns.names[self.columns.numeric[int(np.argmin(np.isfinite(sums)))]]
            raise ValueError(
                f"X must hold finite numbers. Got missing or infinite values in column {name!r}. Fill them with "
                "fillna(), or drop those rows from the table that X and y come from."
            )


def design_columns(name: str, value: Any, frame: Any, frame_name: str) -> list[Any]:
    """The columns that a ``groups`` or ``weights`` argument names, all of which the frame must have."""
    names, known = value if isinstance(value, list) else [value], list(getattr(frame, "columns", ()))
    for column in names:
        if column not in known:
            raise ValueError(
                f"{name} must be a column of {frame_name}, or a Dask collection partitioned like it. Got {column!r}."
                + (did_you_mean(column, known) or f" Pass {name}=frame[{column!r}].")
            )
    return names


def read_ids(piece: Piece) -> Array:
    """What each row's fold or Poisson weight is a hash of: its group, or else its position."""
    groups = piece.tables.get("groups")
    return position_ids(piece.first_row, piece.first_row + piece.n_rows) if groups is None else label_ids(groups)


def read_weights(piece: Piece) -> Array | None:
    """The checked weights. Those of one partition may all be zero."""
    if (weights := piece.tables.get("weights")) is None:
        return None
    return check_weights(weights) if np.asarray(weights != 0).any() else np.zeros(piece.n_rows)


def _numbers(column: pd.Series) -> Array:
    return np.asarray(column if isinstance(column.dtype, np.dtype) else column.to_numpy(float, na_value=np.nan))


def _factorize(column: Any) -> tuple[Array, Array]:
    """Each row's place among the distinct values. All missing ones are one value, NaN."""
    codes, levels = pd.factorize(column)
    return codes, np.append(np.asarray(levels, dtype=object), [np.nan] if codes.min() < 0 else [])


def _sorted(levels: Array) -> pd.Index:
    distinct = pd.unique(levels)
    missing = pd.isna(distinct)
    known = sorted(distinct[~missing])
    return pd.Index([*known, np.nan] if missing.any() else known, dtype=object, tupleize_cols=False)


def _target(y: Any, outputs: int) -> tuple[Array, Array | None]:
    if outputs:
        values = np.asarray(y.to_numpy(float, na_value=np.nan) if hasattr(y, "iloc") else y, dtype=float)
        codes, labels, bad = values.reshape(len(values), -1).T, None, np.count_nonzero(~np.isfinite(values))
    else:
        codes, distinct = pd.factorize(y if y.ndim == 1 else flat(y))
        labels, bad = flat(np.asarray(distinct)), np.count_nonzero(codes < 0)
    if bad:
        raise ValueError(
            f"Every row needs a target. Got missing or infinite values in y, {bad:,} or more. Drop those rows."
        )
    if labels is not None and labels.dtype.kind == "f" and (labels % 1).any():
        raise ValueError("A classifier needs y to be class labels. Got continuous values. Use a regressor.")
    return codes, labels
