"""Excel workbooks, by python-calamine."""

from __future__ import annotations

import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from daskresample.cli.files.header import HEAD_ROWS, Record, find_header, names_column, width_of, without_footer
from daskresample.cli.files.table import Table, check_size, listing, spelling, tidy
from daskresample.core.errors import warn

MAX_UNPACKED_BYTES = 200_000_000

# Calamine reads these two kinds of cell as empty, so only a sheet's XML shows why they have no value.
_ERROR = re.compile(rb' t="e"[^>]*>(?:<f[^>]*>[^<]*(?:</f>)?)?<v>(#[^<]{1,20})<')
_UNCOMPUTED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_WIDE_CELL = re.compile(rb' r="([A-Z]{2,3})[0-9]+"[^>/]*>')


def read_workbook(options: SimpleNamespace, anchor: str) -> Table:
    """Read one sheet. A formula counts as the value that Excel last showed for it."""
    import python_calamine as calamine

    try:
        with options.file.open("rb") as file:
            why_missing = _why_missing(_sheets_xml(zipfile.ZipFile(file)))
            file.seek(0)
            book = calamine.CalamineWorkbook.from_filelike(file)
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        sheet = _sheet(book, names, options.sheet, anchor)
    except (zipfile.BadZipFile, zlib.error, calamine.CalamineError) as error:
        raise ValueError(
            f"An .xlsx file must be a whole workbook with no password. Got: {error}. Save it again from Excel."
        ) from error
    check_size(sheet.height, sheet.width)
    header, below = find_header(_records(sheet, options.decimal or "."), anchor, options, "row")
    rows, width = dict(below), width_of(header.cells)
    _fill_merged(rows, sheet.merged_cell_ranges or ())
    if any(width_of(cells[width:]) for cells in rows.values()):
        warn(f"Left out the cells to the right of {tidy(header.cells[width - 1])!r}, which have no name above them.")
    header = replace(header, cells=header.cells[:width])
    body = header.gather((number, cells[:width]) for number, cells in rows.items())
    return header.table(without_footer(body, options.skip_footer), why_missing=why_missing)


def _sheets_xml(archive: zipfile.ZipFile) -> list[bytes]:
    """Each sheet as it is stored. A workbook too large to load is refused."""
    if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"A workbook can unpack to at most {MAX_UNPACKED_BYTES:,} bytes. Got {size:,}. Save the sheet as CSV."
        )
    sheets = [archive.read(name) for name in archive.namelist() if re.search(r"worksheets/[^/]+\.xml$", name)]
    for xml in sheets:
        # Calamine holds the whole rectangle up to the farthest value, however empty it is.
        if letters := max(set(_WIDE_CELL.findall(xml)), key=lambda name: (len(name), name), default=b""):
            end = max(xml.rfind(b"v>"), xml.rfind(b"is>"))
            last = re.match(rb' r="[A-Z]*([0-9]+)', xml[xml.rfind(b' r="', 0, end) :][:20])
            check_size(int(last[1]) if last else 1, sum((c - 64) * 26**at for at, c in enumerate(letters[::-1])))
    return sheets


def _why_missing(sheets: list[bytes]) -> str:
    """What a message on missing values should add, if anything."""
    errors = sorted({found.decode(errors="replace") for xml in sheets for found in _ERROR.findall(xml)})
    hint = f" The workbook's errors ({listing(errors, str)}) count as missing." if errors else ""
    if any(map(_UNCOMPUTED.search, sheets)):
        hint += " The workbook has formulas with no stored value: open it in Excel and save it."
    return hint


def _sheet(book: Any, names: list[str], typed: str | None, anchor: str) -> Any:
    """The sheet that was named, else the only one with data, else the only one with the column."""
    if not names:
        raise ValueError("A workbook must have a sheet of cells. Got none. Save it again from Excel.")
    wanted = [name for name in names if typed is None or spelling(name) == spelling(typed)]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in wanted]
    if typed is None:
        sheets = [sheet for sheet in sheets if sheet.start is not None] or sheets[:1]
        if len(sheets) > 1 and len(named := [sheet for sheet in sheets if _has_column(sheet, anchor)]) == 1:
            sheets = named
            warn(f"Read the sheet {sheets[0].name!r}, the only one with a column {anchor!r}.")
    if len(sheets) != 1:
        got = f"{len(sheets)} with data" if typed is None else f"{typed!r}, which it lacks"
        raise ValueError(f"One sheet of a workbook is read. Got {got}. Pass --sheet with one of {listing(names)}.")
    return sheets[0]


def _has_column(sheet: Any, anchor: str) -> bool:
    return any(names_column(cells, anchor) for _, cells in _records(sheet, ".", HEAD_ROWS))


def _records(sheet: Any, decimal: str, count: int | None = None) -> Iterator[Record]:
    """Every cell as text. Fractions get the mark of ``--decimal``, to match any numbers stored as text."""
    for number, row in enumerate(sheet.to_python(skip_empty_area=False, nrows=count), 1):
        if row.count("") < len(row):
            yield number, [_text(value, decimal) for value in row]


def _text(value: Any, decimal: str) -> str:
    return repr(value).removesuffix(".0").replace(".", decimal) if isinstance(value, float) else str(value)


def _fill_merged(rows: dict[int, list[str]], ranges: Any) -> None:
    """Give a merged cell's value to each cell that it covers, unless it is all that its row holds, as a note is."""
    for (top, left), (bottom, right) in ranges:
        first = rows.get(top + 1, [])
        if left < len(first) and first.count("") < len(first) - 1:
            covered = filter(None, map(rows.get, range(top + 1, bottom + 2)))
            for cells, at in itertools.product(covered, range(left, min(right + 1, len(first)))):
                cells[at] = first[left]
