"""Finds the header among the first rows of a text file or a sheet, and makes a table of the rows below it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from daskresample.cli.files.table import Table, check_size, no_column, spelling, tidy
from daskresample.core.errors import warn

HEAD_ROWS = 100
_CELLS_AT_ONCE = 2_000  # Python's strings take several times the room of PyArrow's.
_NO_ROWS = "The file must have rows below its header. Got none. Check how it was saved."

# A row's place in the file, counted from 1, and its cells.
Record = tuple[int, list[str]]
_RECORD = pa.struct({"place": pa.int64(), "cells": pa.list_(pa.large_string())})


@dataclass(frozen=True)
class Header:
    """The row of names.

    Attributes:
        last: The place of the last row above the data: the header's own, or that of its units.
        first: The first row of data.
        place: What places count: ``"line"`` or ``"row"``.
    """

    cells: list[str]
    last: int
    first: Record
    place: str

    def gather(self, records: Iterator[Record]) -> pd.Series:
        """The cells of each filled row, by its place. PyArrow holds them, so that whole columns are checked at once."""
        size = 1 + _CELLS_AT_ONCE // len(self.cells)
        batches = iter(lambda: list(itertools.islice(records, size)), [])
        places, cells = pa.concat_arrays([pa.array(batch, _RECORD) for batch in batches]).flatten()
        rows = pd.Series(pd.arrays.ArrowExtensionArray(cells), places.to_numpy())
        return rows[joined(rows).str.strip() != ""]

    def table(self, rows: pd.Series, **traits: Any) -> Table:
        """The table of these rows, less the columns with neither a name nor a value."""
        check_size(len(rows), width := len(self.cells))
        if rows.empty:
            raise ValueError(_NO_ROWS)
        if width == 1 and (blank := rows.index[-1] - self.last - len(rows)):
            warn(f"Left out {blank:,} empty {self.place}(s), which in a file of one column may be missing values.")
        cells, names = pa.array(rows), _names(self.cells)
        columns = [_text(compute.list_element(cells, at), rows.index) for at in range(width)]
        kept = [at for at, name in enumerate(self.cells) if name.strip() or columns[at].str.strip().ne("").any()]
        return Table([names[at] for at in kept], [columns[at] for at in kept], self.place, **traits)


def find_header(
    records: Iterator[Record], anchor: str, options: SimpleNamespace, place: str
) -> tuple[Header, Iterator[Record]]:
    """The header that holds ``anchor``, one of the names that the user typed, and the rows below it."""
    filled = (record for record in records if record[0] > (options.skip_rows or 0) and "".join(record[1]).strip())
    head = list(itertools.islice(filled, HEAD_ROWS))
    if not head:
        raise ValueError(f"The file must hold a table. Got no text{' after --skip-rows' if options.skip_rows else ''}.")
    at = 0 if options.skip_rows is not None else _header_position(head, anchor)
    (number, cells), below = head[at], head[at + 1 :] + list(itertools.islice(filled, 2))
    if not names_column(cells, anchor):
        option = "--column" if getattr(options, "column", ()) else "--target"
        raise ValueError(no_column(option, anchor.split(",")[0], _names(cells)) + _hint(head, cells, anchor, place))
    if at:
        warn(f"Took {place} {number} as the header and left out the text above it.")
    if len(below) <= options.skip_units:
        raise ValueError(_NO_ROWS)
    last = below.pop(0)[0] if options.skip_units else number
    return Header(cells, last, below[0], place), itertools.chain(below, records)


def joined(rows: pd.Series, separator: str = "") -> pd.Series:
    """Each row's cells as one text."""
    return _text(compute.binary_join(pa.array(rows), pa.scalar(separator, pa.large_string())), rows.index)


def without_footer(rows: pd.Series, count: int | None) -> pd.Series:
    """All but the last few rows."""
    return rows.iloc[:-count] if count else rows


def names_column(cells: Iterable[str], typed: str) -> bool:
    """Whether some cell is the name that the user typed, or the first of the names."""
    return not {spelling(typed), spelling(typed.split(",")[0])}.isdisjoint(spelling(cell) for cell in cells if cell)


def width_of(cells: Sequence[str]) -> int:
    """The number of cells up to the last that holds something."""
    return max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _text(values: pa.Array, index: pd.Index) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(values), index)


def _names(cells: Sequence[str]) -> list[str]:
    return [tidy(cell) or f"unnamed {position}" for position, cell in enumerate(cells, 1)]


def _header_position(head: Sequence[Record], anchor: str) -> int:
    """The widest row that has the name and is fuller than all above it, else the first of the usual width."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    widths = [width_of(cells) for _, cells in head]
    fuller = [at for at in range(len(head)) if filled[at] > max(filled[:at], default=0)]
    if named := [at for at in fuller if names_column(head[at][1], anchor)]:
        return max(named, key=widths.__getitem__)
    usual = np.median(widths)
    return next(at for at, width in enumerate(widths) if width >= usual)


def _hint(head: Sequence[Record], header: Sequence[str], anchor: str, place: str) -> str:
    for number, cells in head:
        if names_column(cells, anchor):
            return f" If {place} {number} is the header, pass --skip-rows {number - 1}."
    if any("\0" in cell for cell in header):
        return " The header holds NULs, as UTF-16 does: try --encoding utf-16-le."
    if len(header) == 1 and place == "line":
        return " If that is several columns, pass what separates them as --sep."
    if all(cell.strip()[-1:].isdigit() and not cell.strip()[0].isalpha() for cell in header):
        return " The file seems to lack a header: add a first row of names."
    return ""
