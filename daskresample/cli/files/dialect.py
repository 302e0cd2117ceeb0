"""A text file's separator, and the checks of its quotes that PyArrow's lenient parser does not make."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
from pyarrow import compute

from daskresample.cli.files.header import names_column
from daskresample.cli.files.table import spelling
from daskresample.core.rows import Array

_SEPARATORS = ",;\t|"
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 10, 4_000
_QUOTED = '"(?:[^"]|"")*"'
_NUMBER = re.compile(rb" *[-+.,]*[0-9][-+.,0-9eE ]*")
# How R's write.table begins: quoted names with spaces between, or one name above a quoted row name.
_WRITTEN_BY_R = re.compile(r'"[^"]*"(( "[^"]*")+\n|\n"[^"]*" )')


def sniff(lines: Sequence[str], anchor: str) -> str:
    """The separator, by the standard library's sniffer. It reads from the header on, as a title would mislead it."""
    mentions = [at for at, line in enumerate(lines) if spelling(anchor.split(",")[0]) in spelling(line)]
    if mentions and _WRITTEN_BY_R.match("".join(lines[mentions[0] :][:2])):
        return " "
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


def without_padding(data: bytes, separator: str) -> bytes:
    """The text without the spaces that would hide an opening quote or, between fields, count as empty ones."""
    if separator == " ":
        padded = rf"(?m)(?:^|( )) *({_QUOTED})?"
    elif b' "' in data:
        padded = rf"(?m)(^|\x{ord(separator):02x}) *({_QUOTED}|\")"
    else:
        return data
    return bytes(compute.replace_substring_regex(pa.scalar(data, pa.large_binary()), padded, r"\1\2").as_py())


def refuse_broken_quotes(data: bytes, separator: str) -> None:
    """Refuse a quoted value that never ends, or goes on after its closing quote."""
    if b'"' not in data:
        return
    between = rf"\x{ord(separator):02x}\n"
    fields = rf'\A(?:(?:{_QUOTED}|[^"{between}][^{between}]*|)[{between}])*'
    text = pa.array([data], pa.large_binary())
    if not compute.match_substring_regex(text, fields + r"\z")[0].as_py():
        rest = compute.replace_substring_regex(text, fields, "", max_replacements=1)[0].as_py()
        line = data.count(b"\n", 0, len(data) - len(rest)) + 1
        raise ValueError(
            f"A quoted value must end in a quote and then a separator. Got one that does not, from line {line}. "
            "Fix its quotes, pass the right --sep, or pass --no-quotes if quotes are ordinary characters here."
        )


def refuse_swallowed_rows(data: bytes, separator: str, width: int, starts: Array, lengths: Array) -> None:
    """Refuse a row of several lines, given by its first line and their number, if each of them would make a row.

    Two stray quotes do that. An address with commas may too, but has no number below a number of its first line.
    """
    ends = np.append(-1, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")))
    for first, last in zip(starts, starts + lengths - 1, strict=True):
        lines = data[ends[first - 1] + 1 : ends[last]].split(b"\n")
        rows = [line.split(separator.encode()) for line in lines if line.strip()]
        if all(len(row) == width for row in rows):
            numeric = [at for at, cell in enumerate(rows[0]) if _NUMBER.fullmatch(cell)]
            if not numeric or any(_NUMBER.fullmatch(row[at]) for row in rows[1:] for at in numeric):
                raise ValueError(
                    f"A quoted value must not hold whole rows. Got a quote that opens in line {first} and closes in "
                    f"line {last}. Pass --no-quotes if quotes are ordinary characters here, or --quotes if that is one "
                    "value."
                )
