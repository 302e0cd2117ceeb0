"""CSV, TSV and their kin, by the standard library's ``csv``."""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd

from daskresample.cli.files.header import HEAD_ROWS, Record, find_header, joined, names_column, width_of, without_footer
from daskresample.cli.files.table import MAX_CELLS, Table, check_size, spelling

MAX_BYTES = 500_000_000
_COMMENTS = re.compile(rb"(?P<comments>\n*+(?:#.*\n++)++)(?P<next>.*)")
_NUMBER = re.compile(r" *[-+.,]*[0-9][-+.,0-9eE ]*")
# How R's write.table begins: quoted names with spaces between, or one name above a quoted row name.
_WRITTEN_BY_R = re.compile(r'^"[^"]*"(( "[^"]*")+\n|\n"[^"]*" )', re.MULTILINE)


def read_text(options: SimpleNamespace, anchor: str) -> Table:
    """Read a delimited file."""
    data = _utf8(options) if options.skip_rows is not None else _without_comments(_utf8(options), anchor)
    csv.field_size_limit(MAX_BYTES)
    separator = options.sep or _separator(data, anchor)
    records = _records(data, separator, options.quotes is not False)
    head = list(itertools.islice(records, (options.skip_rows or 0) + HEAD_ROWS))
    if len(data) > MAX_CELLS:  # Counting lines refuses at once what parsing would refuse much later.
        check_size(data.count(b"\n") - head[-1][0], len(head[-1][1]))
    header, records = find_header(itertools.chain(head, records), anchor, options, "line")
    (start, cells), width = header.first, len(header.cells)
    # R writes no name above its row names. It quotes them; an unquoted extra field may be any column's.
    line = next(itertools.islice(io.BytesIO(data), start - 1, None))
    if row_names := width_of(cells) == len(cells) == width + 1 and line.startswith(b'"'):
        header = replace(header, cells=["row names", *header.cells])
    # Separators at the ends of the rows are let pass only if every row has as many.
    fields = len(cells) if width_of(cells) <= len(header.cells) and len(cells) >= width_of(header.cells) else width
    rows = header.gather(records)
    if options.quotes is None and b'"' in data:
        _refuse_swallowed(rows[joined(rows).str.contains("\n", regex=False)], separator)
    comments = joined(_of_other_widths(rows, fields), separator).str.startswith("# ")
    rows = without_footer(rows[~rows.index.isin(comments.index[comments])], options.skip_footer)
    _refuse_ragged(rows, fields, len(header.cells))
    table = replace(header, cells=header.cells[:fields]).table(rows, point_is_usual=separator == "," or row_names)
    if row_names and not 1 < table.cells[0].nunique() == len(table.cells[0]):
        raise _ragged(fields, start, width)
    return table


def _utf8(options: SimpleNamespace) -> bytes:
    """The file's text, with a line feed after every line, and with the lines of ``--skip-rows`` emptied."""
    if (size := options.file.stat().st_size) > MAX_BYTES:
        raise ValueError(
            f"A text file can have at most {MAX_BYTES:,} bytes. Got {size:,}. Save the columns you need as Parquet, "
            "or use the Python interface."
        )
    data = options.file.read_bytes()
    encoding = options.encoding or json.detect_encoding(data)  # UTF-8, unless the first bytes show UTF-16 or UTF-32.
    try:
        with io.TextIOWrapper(io.BytesIO(data), encoding) as file:
            skipped = sum(1 for _ in itertools.islice(file, options.skip_rows or 0))
            return b"\n" * skipped + file.read().removeprefix("\ufeff").encode() + b"\n"
    except UnicodeError as error:
        raise ValueError(
            f"The file must be text in {options.encoding or encoding.upper().removesuffix('-SIG')}. Got bytes that are "
            f"not: {getattr(error, 'reason', error)}. Pass its --encoding: Excel on Windows writes cp1252. "
            "If it is Excel or Parquet, end its name in .xlsx or .parquet."
        ) from error
    except LookupError as error:
        raise ValueError(f"--encoding must name a text encoding. Got {options.encoding!r}. Try cp1252.") from error


def _without_comments(data: bytes, anchor: str) -> bytes:
    """The text with the ``#`` lines above its header emptied. A header may itself start with ``#``."""
    found = _COMMENTS.match(data)
    if found and names_column(re.split(r'[,;\t|"]', found["next"].decode()), anchor):
        return b"\n" * found["comments"].count(b"\n") + data[found.end("comments") :]
    return data


def _separator(data: bytes, anchor: str) -> str:
    """The one that shows the column's name, and then gives the most rows of one width.

    The comma loses a tie, since it is also a decimal mark. It stands under a header of one name, so that commas there
    are never taken for decimal marks unless the user says so.
    """
    lines = [line.decode() for line in itertools.islice(filter(bytes.strip, io.BytesIO(data)), HEAD_ROWS)]
    scores = {}
    for separator in " \t;|," if _WRITTEN_BY_R.search("".join(lines)) else "\t;|,":
        rows = [cells for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True) if len(cells) > 1]
        named = [cells for cells in rows if names_column(cells, anchor)]
        if named or (2 * len(rows) > len(lines) and not names_column(lines, anchor)):
            whole = any(spelling(anchor) in map(spelling, cells) for cells in named)  # A name may hold a comma.
            scores[separator] = whole, bool(named), max(Counter(map(len, rows)).values())
    return max(scores, key=scores.__getitem__, default=",")


def _records(data: bytes, separator: str, quoted: bool) -> Iterator[Record]:
    """The rows, each with its first line. Spaces around a quoted value are no part of it."""
    data = re.sub(rb'"(?<!"") +(?=\n|%b)' % re.escape(separator.encode()), b'"', data)
    lines, number = map(bytes.decode, io.BytesIO(data)), 1
    reader = csv.reader(
        lines, delimiter=separator, quotechar='"' if quoted else None, skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f"A quoted value must end in a quote and then a separator. Got one that does not, from line {number}. "
            "Fix its quotes, pass the right --sep, or pass --no-quotes if quotes are ordinary characters here."
        ) from None


def _refuse_swallowed(rows: pd.Series, separator: str) -> None:
    """A row of several lines is refused if each of them would make a row.

    Two stray quotes do that. An address with commas may too, but has no number below a number of its first line.
    """
    for number, text, width in zip(rows.index, joined(rows, separator), rows.list.len(), strict=True):
        lines = [line.split(separator) for line in text.split("\n") if line.strip()]
        if all(len(line) == width for line in lines):
            numeric = [at for at, cell in enumerate(lines[0]) if _NUMBER.fullmatch(cell)]
            if not numeric or any(_NUMBER.fullmatch(line[at]) for line in lines[1:] for at in numeric):
                last = number + text.count("\n")
                raise ValueError(
                    f"A quoted value must not hold whole rows. Got a quote that opens in line {number} and closes in "
                    f"line {last}. Pass --no-quotes if quotes are ordinary characters here, or --quotes if that is "
                    "one value."
                )


def _of_other_widths(rows: pd.Series, fields: int) -> pd.Series:
    return rows[rows.list.len().to_numpy() != fields]


def _refuse_ragged(rows: pd.Series, fields: int, width: int) -> None:
    """Every row must have so many fields, and those past the header's width must be empty."""
    if len(ragged := _of_other_widths(rows, fields)):
        raise _ragged(len(ragged.iloc[0]), ragged.index[0], fields)
    if fields > width and (beyond := joined(rows.list[width:]).str.strip() != "").any():
        raise _ragged(fields, rows.index[beyond.argmax()], width)


def _ragged(found: int, line: int, expected: int) -> ValueError:
    remedy = (
        "Complete the row; for notes below the table, pass their number of rows as --skip-footer"
        if found < expected
        else "Name every column, and quote values that hold the separator; with decimal commas, pass --sep ';'"
    )
    return ValueError(
        f"Every row must have a field for each column. Got {found} in line {line}, where {expected} were expected. "
        f"{remedy}."
    )
