"""CSV, TSV and their kin, by PyArrow."""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow

from daskresample.cli.files import dialect
from daskresample.cli.files.header import (
    HEAD_ROWS,
    Header,
    Record,
    filled_rows,
    find_header,
    has_text,
    names_column,
    width_of,
)
from daskresample.cli.files.table import MAX_CELLS, Table, check_size
from daskresample.core.rows import Array

MAX_BYTES = 500_000_000
_COMMENTS = re.compile(rb"(?P<comments>\n*+(?:#.*\n++)++)(?P<next>.*)")
_ROW_NAMES = "row names"
_MOST_RAGGED = 100  # Parsing stops after this many rows of the wrong length.


def read_text(options: SimpleNamespace, anchor: str) -> Table:
    """Read a delimited file."""
    data, quoted = _utf8(options), options.quotes is not False
    data = _without_comments(data, anchor) if options.skip_rows is None else data
    csv.field_size_limit(MAX_BYTES)
    head = (options.skip_rows or 0) + HEAD_ROWS
    lines = [line.decode() for line in itertools.islice(io.BytesIO(data), head) if line.strip()]
    separator = options.sep or dialect.sniff(lines, anchor)
    if not separator.isascii():  # PyArrow's separator is one byte.
        data, separator = data.replace(separator.encode(), b"\x1f"), "\x1f"
    data = dialect.without_padding(data, separator)
    if len(data) > MAX_CELLS:  # Counting lines refuses at once what parsing would refuse much later.
        *_, (number, cells) = itertools.islice(_records(data, separator, quoted), head)
        check_size(data.count(b"\n") - number, len(cells))
    if quoted:
        dialect.refuse_broken_quotes(data, separator)
    header = find_header(_records(data, separator, quoted), anchor, options, "line")
    check_size(1, width := len(header.cells))
    start, cells = header.first
    offset = sum(map(len, itertools.islice(io.BytesIO(data), start - 1)))
    # R writes no name above its row names. It quotes them; an unquoted extra field may be any column's.
    row_names = width_of(cells) == len(cells) == width + 1 and data[offset] == ord('"')
    # Separators at the ends of the rows are let pass only if every row has as many.
    fields = len(cells) if row_names or (width_of(cells) <= width and len(cells) >= width_of(header.cells)) else width
    body, places = _parse(data, offset, start, separator, fields, options)
    if row_names and compute.count_distinct(body.column(0)).as_py() == len(places) > 1:
        header = replace(header, cells=[_ROW_NAMES, *header.cells])
    return header.table(_fitted(body, places, header), places, point_is_usual=separator == "," or row_names)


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
            data = b"\n" * skipped + file.read().removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise ValueError(
            f"The file must be text in {options.encoding or encoding.upper().removesuffix('-SIG')}. Got bytes that are "
            f"not: {getattr(error, 'reason', error)}. Pass its --encoding: Excel on Windows writes cp1252."
        ) from error
    except LookupError as error:
        raise ValueError(f"--encoding must name a text encoding. Got {options.encoding!r}. Try cp1252.") from error
    return data if data.endswith(b"\n") else data + b"\n"


def _without_comments(data: bytes, anchor: str) -> bytes:
    """The text with the ``#`` lines above its header emptied. A header may itself start with ``#``."""
    found = _COMMENTS.match(data)
    if found and names_column(re.split(r'[,;\t|"]', found["next"].decode()), anchor):
        return b"\n" * found["comments"].count(b"\n") + data[found.end("comments") :]
    return data


def _records(data: bytes, separator: str, quoted: bool) -> Iterator[Record]:
    """The rows one by one, for the few at the top, whose widths may differ."""
    lines, number = map(bytes.decode, io.BytesIO(data)), 1
    reader = csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)
    for cells in reader:
        yield number, cells
        number = reader.line_num + 1


def _parse(
    data: bytes, offset: int, start: int, separator: str, fields: int, options: SimpleNamespace
) -> tuple[pa.Table, Array]:
    """The rows of data from line ``start``, which is at byte ``offset``, as columns of text; and each row's line."""
    body, misfits = _read(data, offset, separator, fields, options)
    fits = np.ones(body.num_rows + len(misfits), dtype=bool)
    fits[[row.number - 1 for row in misfits]] = False
    lengths = np.ones(len(fits), dtype=np.int64)
    if data.count(b"\n", offset) > len(fits):
        lengths[fits] += sum(np.asarray(compute.count_substring(column, "\n")) for column in body.columns)
        lengths[~fits] += np.array([row.text.count("\n") for row in misfits], dtype=np.int64)
    lines = start + np.cumsum(lengths) - lengths
    if options.quotes is None and (long := lengths > 1).any():
        dialect.refuse_swallowed_rows(data, separator, fields, lines[long], lengths[long])
    ragged = {lines[row.number - 1]: row for row in misfits if not _is_blank(row.text, separator)}
    filled = filled_rows(body)
    places = lines[fits][filled]
    ends = np.sort(np.append(places, list(ragged)))[::-1][: options.skip_footer or 0]
    footer = ends.min(initial=np.iinfo(np.int32).max)
    if (line := min(ragged, default=footer)) < footer:
        raise _ragged(ragged[line].actual_columns, line, fields)
    filled = filled[places < footer]
    return body if len(filled) == body.num_rows else body.take(filled), places[places < footer]


def _read(
    data: bytes, offset: int, separator: str, fields: int, options: SimpleNamespace
) -> tuple[pa.Table, list[Any]]:
    """The rows that have this many fields, and PyArrow's records of the others."""
    misfits: list[Any] = []
    ragged: list[Any] = []
    names, most = [str(at) for at in range(fields)], (options.skip_footer or 0) + _MOST_RAGGED

    def set_aside(row: Any) -> str:
        misfits.append(row)
        ragged.extend(() if _is_blank(row.text, separator) else [row])
        return "skip" if len(ragged) < most else "error"

    try:
        body = arrow.read_csv(
            pa.BufferReader(pa.py_buffer(data).slice(offset)),
            arrow.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow.ParseOptions(
                delimiter=separator,
                quote_char=options.quotes is not False and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        if len(ragged) < most:
            raise
        above = data.find(f"\n{ragged[0].text}\n".encode(), offset - 1)
        raise _ragged(ragged[0].actual_columns, data.count(b"\n", 0, above) + 2, fields) from None
    return body, misfits


def _is_blank(text: str, separator: str) -> bool:
    """Whether a row of the wrong length is empty, or a comment."""
    return text.startswith("# ") or not text.replace(separator, "").replace('"', "").strip()


def _fitted(body: pa.Table, places: Array, header: Header) -> pa.Table:
    """A column for each cell of the header. Fields past its end must be empty."""
    width = len(header.cells)
    if beyond := [places[found][0] for column in body.columns[width:] if (found := has_text(column)).any()]:
        raise _ragged(body.num_columns, min(beyond), width)
    while body.num_columns < width:
        body = body.append_column("", pa.repeat(pa.scalar("", pa.string()), body.num_rows))
    return body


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
