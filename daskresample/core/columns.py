"""Columns of users' features, by position, in whatever container they came."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.rows import Array, library_of, take


def as_table(X: Any) -> Any:
    """``X`` in a form whose columns can be changed."""
    table = np.asarray(X) if isinstance(X, list) and np.ndim(X[0]) == 1 else X
    known = isinstance(table, np.ndarray | pd.DataFrame) or sparse.issparse(table) or library_of(table) == "polars"
    if not known or len(table.shape) != 2:
        raise TypeError(
            f"X must be a table of columns. Got a {type(X).__name__} that is not. Pass a 2-D array, a pandas or "
            "Polars frame, or a sparse matrix."
        )
    return table


def column_names(X: Any) -> list[Any]:
    """A frame's names, or else the positions."""
    return list(getattr(X, "columns", range(X.shape[1])))


def without_columns(X: Any, columns: Sequence[int]) -> Any:
    """A copy of the other columns."""
    kept = np.setdiff1d(np.arange(X.shape[1]), columns).tolist()
    return X.iloc[:, kept] if isinstance(X, pd.DataFrame) else X[:, kept]


def spliced(X: Any, rows: Array, changes: Sequence[tuple[Array, Array]]) -> Any:
    """A copy of these rows for each change, one below the other.

    A change is some columns, and the rows from which its copy takes their values.
    """
    n, tiled = len(rows), np.tile(rows, len(changes))
    if sparse.issparse(X):
        own, masks = X[rows], [np.isin(np.arange(X.shape[1]), columns) for columns, _ in changes]
        parts = [
            own.multiply(~mask) + X[donors].multiply(mask) for mask, (_, donors) in zip(masks, changes, strict=True)
        ]
        return type(X)(sparse.vstack(parts))
    if isinstance(X, np.ndarray):
        block = take(X, tiled)
        for at, (columns, donors) in enumerate(changes):
            for column in columns:
                block[at * n : (at + 1) * n, column] = X[donors, column]
        return block
    sources: dict[int, Array] = {}
    for at, (columns, donors) in enumerate(changes):
        for column in columns.tolist():
            if column not in sources:
                sources[column] = tiled.copy()
            sources[column][at * n : (at + 1) * n] = donors
    if not isinstance(X, pd.DataFrame):
        return X[tiled].with_columns([X.to_series(column).gather(source) for column, source in sources.items()])
    frame = take(X, tiled)
    for column, source in sources.items():
        frame.isetitem(column, X.iloc[:, column].take(source).set_axis(frame.index))
    return frame
