"""Excel workbooks, by openpyxl."""

from __future__ import annotations

import itertools
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from types import SimpleNamespace
from typing import Any
from xml.etree.ElementTree import ParseError

from daskresample.cli.files.records import HEAD_ROWS, Record, Source, names_column, tabulate
from daskresample.cli.files.table import Table, listing, spelling
from daskresample.core.errors import warn

MAX_UNPACKED_BYTES = 200_000_000


def read_workbook(options: SimpleNamespace, anchor: str) -> Table:
    """Read one sheet. A formula counts as the value that Excel last showed for it."""
    import openpyxl

    try:
        with zipfile.ZipFile(options.file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise ValueError(
                f"A workbook can unpack to at most {MAX_UNPACKED_BYTES:,} bytes. Got {size:,}. Save the sheet as CSV."
            )
        with warnings.catch_warnings(), options.file.open("rb") as file:
            warnings.filterwarnings("ignore", module="openpyxl")  # They concern styles, which are not read.
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                records = _records(_sheet(book, options.sheet, anchor), options.decimal or ".")
                return tabulate(Source(records, "row", point_is_usual=True, padded=True), anchor, options)
    except (zipfile.BadZipFile, KeyError, ParseError) as error:
        raise ValueError(
            f"An .xlsx file must be a whole workbook with no password. Got: {error}. Save it again from Excel."
        ) from error


def _sheet(book: Any, typed: str | None, anchor: str) -> Any:
    """The sheet that was named, else the only one with data, else the only one with the column."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    if typed is None:
        found = [name for name, sheet in sheets.items() if any(any(row) for row in sheet.values)] or list(sheets)[:1]
        if len(found) > 1 and len(named := [name for name in found if _has_column(sheets[name], anchor)]) == 1:
            found = named
            warn(f"Read the sheet {found[0]!r}, the only one with a column {anchor!r}.")
    else:
        found = [name for name in sheets if spelling(name) == spelling(typed)]
    if len(found) != 1:
        got = f"{len(found)} with data" if typed is None else f"{typed!r}, which it lacks"
        raise ValueError(
            f"One sheet of a workbook is read. Got {got}. Pass --sheet with one of {listing(list(sheets))}."
        )
    return sheets[found[0]]


def _has_column(sheet: Any, anchor: str) -> bool:
    return any(names_column(cells, anchor) for _, cells in itertools.islice(_records(sheet, "."), HEAD_ROWS))


def _records(sheet: Any, decimal: str) -> Iterator[Record]:
    """Every cell as text. Fractions get the mark of ``--decimal``, to match any numbers stored as text."""
    for number, row in enumerate(sheet.values, 1):
        yield number, [_text(value, decimal) for value in row]


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else str(value)
