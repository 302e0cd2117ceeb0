"""Finds the header among the first rows of a text file or a sheet, and makes a table of the columns below it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from daskresample.cli.files.table import Table, check_size, no_column, spelling, tidy
from daskresample.core.errors import warn
from daskresample.core.rows import Array

HEAD_ROWS = 100
_NO_ROWS = "The file must have rows below its header. Got none. Check how it was saved."

# A row's place in the file, counted from 1, and its cells.
Record = tuple[int, list[str]]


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

    def table(self, body: pa.Table, places: Array, **traits: Any) -> Table:
        """The table of these columns of text, less those that have neither a name nor a value."""
        if not len(places):
            raise ValueError(_NO_ROWS)
        check_size(len(places), len(self.cells))
        if len(self.cells) == 1 and (blank := places[-1] - self.last - len(places)):
            warn(f"Left out {blank:,} empty {self.place}(s), which in a file of one column may be missing values.")
        index, names = pd.Index(places), _names(self.cells)
        kept = [at for at, name in enumerate(self.cells) if name.strip() or has_text(body.column(at)).any()]
        cells = [pd.Series(pd.arrays.ArrowStringArray(body.column(at)), index) for at in kept]
        return Table([names[at] for at in kept], cells, self.place, **traits)


def find_header(records: Iterable[Record], anchor: str, options: SimpleNamespace, place: str) -> Header:
    """The header that holds ``anchor``, one of the names that the user typed."""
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
    return Header(cells, below[0][0] if options.skip_units else number, below[options.skip_units], place)


def names_column(cells: Iterable[str], typed: str) -> bool:
    """Whether some cell is the name that the user typed, or the first of the names."""
    return not {spelling(typed), spelling(typed.split(",")[0])}.isdisjoint(spelling(cell) for cell in cells if cell)


def width_of(cells: Sequence[str]) -> int:
    """The number of cells up to the last that holds something."""
    return max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0)


def has_text(column: pa.ChunkedArray) -> Array:
    """Which cells hold more than spaces."""
    return np.asarray(compute.not_equal(compute.utf8_trim_whitespace(column), ""))


def filled_rows(body: pa.Table) -> Array:
    """The positions of the rows that hold something."""
    filled = np.zeros(body.num_rows, dtype=bool)
    for column in body.columns:
        if not len(undecided := np.flatnonzero(~filled)):
            break
        filled[undecided] = has_text(column.take(undecided))
    return np.flatnonzero(filled)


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
