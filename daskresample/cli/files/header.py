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

from daskresample.cli.files.table import Table, check_size, no_column, spelling, tidy
from daskresample.core.errors import warn

HEAD_ROWS = 100
_CELLS_AT_ONCE = 2_000  # Python's strings take several times the room of PyArrow's.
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

    def table(self, rows: Iterator[Record], **traits: Any) -> Table:
        """The table of these rows, each as wide as the header, less the columns with neither a name nor a value."""
        width, chunks = len(self.cells), []
        places: list[int] = []
        while batch := list(itertools.islice(rows, 1 + _CELLS_AT_ONCE // width)):
            places += [number for number, _ in batch]
            check_size(len(places), width)
            chunks.append(pa.array([cell for _, cells in batch for cell in cells], pa.large_string()))
        if not places:
            raise ValueError(_NO_ROWS)
        if width == 1 and (blank := places[-1] - self.last - len(places)):
            warn(f"Left out {blank:,} empty {self.place}(s), which in a file of one column may be missing values.")
        text, index, names = pa.concat_arrays(chunks), pd.Index(places), _names(self.cells)
        columns = [pd.Series(pd.arrays.ArrowStringArray(text[at::width]), index) for at in range(width)]
        kept = [at for at, name in enumerate(self.cells) if name.strip() or columns[at].str.strip().ne("").any()]
        return Table([names[at] for at in kept], [columns[at] for at in kept], self.place, **traits)


def find_header(
    records: Iterable[Record], anchor: str, options: SimpleNamespace, place: str
) -> tuple[Header, Iterator[Record]]:
    """The header that holds ``anchor``, one of the names that the user typed, and the filled rows below it."""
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
    return Header(cells, last, below[0], place), itertools.chain(below, filled)


def without_footer(rows: Iterable[Record], count: int | None) -> Iterator[Record]:
    """All but the last few rows."""
    rows, ahead = itertools.tee(rows)
    return (row for _, row in zip(itertools.islice(ahead, count, None), rows, strict=False))


def names_column(cells: Iterable[str], typed: str) -> bool:
    """Whether some cell is the name that the user typed, or the first of the names."""
    return not {spelling(typed), spelling(typed.split(",")[0])}.isdisjoint(spelling(cell) for cell in cells if cell)


def width_of(cells: Sequence[str]) -> int:
    """The number of cells up to the last that holds something."""
    return max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0)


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
