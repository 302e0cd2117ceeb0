"""A file's cells under their column names, and the finding of a column by the name that the user typed."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from daskresample.core.arguments import did_you_mean

MAX_CELLS = 50_000_000
MAX_COLUMNS = 20_000
_LISTED = 12


@dataclass(frozen=True)
class Table:
    """What a reader found.

    Attributes:
        names: The columns' names, which may repeat.
        cells: A column for each, indexed by place in the file. It is text, unless the format has types.
        place: What the index counts: ``"line"`` or ``"row"``.
        point_is_usual: Whether the format makes 1.234 a decimal, unless the file shows otherwise.
        why_missing: What to add to a message on missing values, where cells may look filled.
        index: The columns that hold a data frame's index, which are no features unless they are named.
    """

    names: Sequence[str]
    cells: Sequence[pd.Series]
    place: str
    point_is_usual: bool = True
    why_missing: str = ""
    index: Sequence[str] = ()

    def __getitem__(self, name: str) -> pd.Series:
        return self.cells[self._positions[name]].rename(name)

    def find(self, option: str, typed: str, unique: bool = True) -> str:
        """The column meant, whatever its letter case and spacing."""
        found = self._matches(typed)
        if not found:
            raise ValueError(no_column(option, typed, self.names))
        if unique and len(found) > 1:
            raise ValueError(
                f"A column in use needs a name of its own. Got {len(found)} columns called {found[0]!r}. "
                "Rename them in the file, or leave them out with --features or --exclude."
            )
        return found[0]

    def find_all(self, option: str, given: Iterable[str], unique: bool = True) -> list[str]:
        """The columns meant by lists with commas. A name that has a comma must be given on its own."""
        typed = [part for text in given for part in ([text] if self._matches(text) else text.split(","))]
        return list(dict.fromkeys(self.find(option, part, unique) for part in typed))

    def refuse_second_header(self) -> None:
        """Files that were joined end to end repeat their header, which would pass for an observation."""
        if len(self.cells) < 2 or self.cells[-1].dtype.kind != "O":
            return
        last = self.cells[-1].astype("string").str.strip()
        for at in last.index[last.eq(self.names[-1]).fillna(False)][:_LISTED]:
            if all(tidy(str(cells[at])) == name for name, cells in zip(self.names, self.cells, strict=True) if name):
                raise ValueError(
                    f"Every row must be an observation. Got the header again in {self.place} {at}. Delete that line."
                )

    def _matches(self, typed: str) -> list[str]:
        alike = self._by_spelling.get(spelling(typed), [])
        return [name for name in alike if name == typed] or alike

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self.names:
            found[spelling(name)].append(name)
        return found


def no_column(option: str, typed: str, names: Sequence[str]) -> str:
    """The message for a name that is not among a file's."""
    known = did_you_mean(typed, names) or f" The file has {listing(names)}."
    return f"{option} must name a column. Got {typed!r}.{known}"


def tidy(name: str) -> str:
    """A name on one line, with single spaces and composed accents."""
    return " ".join(re.sub("[\ufeff\u200b]", "", unicodedata.normalize("NFC", name)).split())


def spelling(name: str) -> str:
    """What two names share if they differ only in letter case and spacing."""
    return tidy(name.replace("_", " ")).casefold()


def listing(items: Sequence[str], show: Callable[[str], str] = repr) -> str:
    """The first few items, for a message."""
    shown = ", ".join(show(item[:60]) for item in items[:_LISTED])
    return f"{shown} and {len(items) - _LISTED:,} more" if len(items) > _LISTED else shown


def check_size(rows: int, columns: int) -> None:
    """Refuse a table past the limits."""
    if rows * columns > MAX_CELLS or columns > MAX_COLUMNS:
        raise ValueError(
            f"A file can have at most {MAX_CELLS:,} cells and {MAX_COLUMNS:,} columns. Got {columns:,} columns and at "
            f"least {rows:,} rows. Save only the columns you need, or use the Python interface."
        )
