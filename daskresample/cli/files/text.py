"""CSV, TSV and their kin, by the standard library's reader and sniffer."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from daskresample.cli.files.records import HEAD_ROWS, Record, Source, names_column, tabulate
from daskresample.cli.files.table import MAX_CELLS, Table, check_size, spelling

MAX_BYTES = 500_000_000

_SEPARATORS = ",;\t|"
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 10, 4_000


def read_text(options: SimpleNamespace, anchor: str) -> Table:
    """Read a delimited file."""
    if (size := options.file.stat().st_size) > MAX_BYTES:
        raise ValueError(
            f"A text file can have at most {MAX_BYTES:,} bytes. Got {size:,}. Save the columns you need as Parquet, "
            "or use the Python interface."
        )
    try:
        with options.file.open(encoding=options.encoding or "utf-8-sig") as file:
            head = list(itertools.islice(file, (options.skip_rows or 0) + HEAD_ROWS))
            head[: options.skip_rows or 0] = ["\n"] * len(head[: options.skip_rows or 0])
            separator = options.sep or _sniff([line for line in head if line.strip()], anchor)
            if size > MAX_CELLS:  # Counting lines refuses at once what parsing would refuse much later.
                width = len(next(csv.reader([head[-1][:100_000]], delimiter=separator)))
                check_size(_count_lines(options.file) - len(head), width)
            records = _records(itertools.chain(head, file), separator)
            return tabulate(Source(records, "line", point_is_usual=separator == ","), anchor, options)
    except UnicodeError as error:
        raise ValueError(
            f"The file must be text in {options.encoding or 'UTF-8'}. Got bytes that are not: "
            f"{getattr(error, 'reason', error)}. Pass its --encoding: Excel on Windows writes cp1252, or utf-16 for "
            "Unicode text."
        ) from error
    except LookupError as error:
        raise ValueError(f"--encoding must name a text encoding. Got {options.encoding!r}. Try cp1252.") from error


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def _sniff(lines: Sequence[str], anchor: str) -> str:
    """The sniffer's verdict on the lines from the header on, since a title would mislead it."""
    mentions = [at for at, line in enumerate(lines) if spelling(anchor.split(",")[0]) in spelling(line)]
    for at, count in itertools.product(mentions[:_SNIFFED_LINES], (_SNIFFED_LINES, 1)):
        with suppress(csv.Error):
            separator = _verdict(lines[at : at + count])
            cells = next(csv.reader(lines[at:], delimiter=separator, skipinitialspace=True))
            if len(cells) > 1 and names_column(cells, anchor):
                return separator
    with suppress(csv.Error):
        # Commas under a header of one name are never taken for decimal marks unless the user says so.
        return _verdict(lines[-_SNIFFED_LINES:])
    return ","


def _verdict(lines: Sequence[str]) -> str:
    return csv.Sniffer().sniff("".join(lines)[:_SNIFFED_CHARACTERS], _SEPARATORS).delimiter


def _records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"A quoted value must end in a quote and then a separator. Got: {error}, in the row that starts on line "
            f"{number}. Mend its quotes, or pass the right --sep."
        ) from error
