"""Makes a table of a text file's or a sheet's rows: finds the header, and refuses rows that do not fit it."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa

from daskresample.cli.files.table import Table, check_size, spelling, tidy
from daskresample.core.errors import warn

HEAD_ROWS = 100
_CHUNK_CELLS = 3_000  # Rows held for longer keep the garbage collector busy.

# A row's place in the file, counted from 1, and its cells.
Record = tuple[int, list[str]]


@dataclass(frozen=True)
class Source:
    """The rows of a file.

    Attributes:
        padded: Whether rows end at their last value, as a sheet's do, so that a short one is no fault.
    """

    records: Iterable[Record]
    place: str
    point_is_usual: bool
    padded: bool = False


def names_column(cells: Iterable[str], typed: str) -> bool:
    """Whether some cell is the name that the user typed, or the first of the names."""
    return not {spelling(typed), spelling(typed.split(",")[0])}.isdisjoint(spelling(cell) for cell in cells if cell)


def tabulate(source: Source, anchor: str, options: SimpleNamespace) -> Table:
    """The table whose header holds ``anchor``, one of the names that the user typed."""
    records = (r for r in source.records if r[0] > (options.skip_rows or 0) and "".join(r[1]).strip())
    head = list(itertools.islice(records, HEAD_ROWS))
    if not head:
        raise ValueError(
            "The file must hold a table. Got no text" + " after --skip-rows" * bool(options.skip_rows) + "."
        )
    at = 0 if options.skip_rows is not None else _find_header(head, anchor)
    (number, header), first = head[at], at + 1 + options.skip_units
    names = [tidy(cell) or f"unnamed {position}" for position, cell in enumerate(header, 1)]
    if not names_column(header, anchor):
        return Table(names, [], source.place, hint=_hint(head, header, anchor, source.place))
    if at:
        warn(f"Took {source.place} {number} as the header and left out the text above it.")
    body = _without_last(itertools.chain(head[first:], records), options.skip_footer or 0)
    cells = _columns(_fitted(body, header, source), len(header))
    if len(header) == 1 and (blank := cells[0].index[-1] - head[first - 1][0] - len(cells[0])):
        warn(f"Left out {blank:,} empty {source.place}(s), which in a file of one column may be missing values.")
    kept = [at for at, name in enumerate(header) if name.strip() or cells[at].str.strip().ne("").any()]
    return Table([names[at] for at in kept], [cells[at] for at in kept], source.place, source.point_is_usual)


def _find_header(head: Sequence[Record], anchor: str) -> int:
    """The widest row that has the name and is fuller than all above it, else the first of the usual width."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    widths = [_width(cells) for _, cells in head]
    fuller = [at for at in range(len(head)) if filled[at] > max(filled[:at], default=0)]
    if named := [at for at in fuller if names_column(head[at][1], anchor)]:
        return max(named, key=widths.__getitem__)
    return next(at for at, width in enumerate(widths) if width >= np.median(widths))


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


def _width(cells: Sequence[str]) -> int:
    return max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _without_last(records: Iterable[Record], count: int) -> Iterator[Record]:
    waiting: deque[Record] = deque()
    for record in records:
        waiting.append(record)
        if len(waiting) > count:
            yield waiting.popleft()


def _fitted(records: Iterable[Record], header: Sequence[str], source: Source) -> Iterator[Record]:
    """The rows, each as long as the header. Separators at the end are let pass only if every row has as many."""
    width, named, usual = len(header), _width(header), None
    for number, cells in records:
        usual = usual or (len(cells) if len(cells) >= named and _width(cells) <= width else width)
        if len(cells) == usual == width:
            yield number, cells
        elif (source.padded or len(cells) == usual) and _width(cells) <= width:
            yield number, (cells + [""] * width)[:width]
        else:
            raise _ragged(f"{len(cells)} in {source.place} {number}, where {usual} were expected", len(cells) < usual)


def _ragged(got: str, short: bool) -> ValueError:
    remedy = (
        "Complete the row; for notes below the table, pass their number of rows as --skip-footer"
        if short
        else "Name every column, and quote values that hold the separator; with decimal commas, pass --sep ';'"
    )
    return ValueError(f"Every row must have a field for each column. Got {got}. {remedy}.")


def _columns(records: Iterator[Record], width: int) -> list[pd.Series]:
    """Move the rows into Arrow's compact text a chunk at a time, checking the limits on the way."""
    check_size(1, width)
    places, chunks = [], []
    rows = 0
    while chunk := list(itertools.islice(records, max(_CHUNK_CELLS // width, 100))):
        numbers, cells = zip(*chunk, strict=True)
        check_size(rows := rows + len(chunk), width)
        places.append(np.array(numbers))
        chunks.append([pa.array(column, pa.large_string()) for column in zip(*cells, strict=True)])
    if not rows:
        raise ValueError("The file must have rows below its header. Got none. Check how it was saved.")
    index = pd.Index(np.concatenate(places))
    return [pd.Series(pd.arrays.ArrowStringArray(pa.chunked_array(c)), index) for c in zip(*chunks, strict=True)]
