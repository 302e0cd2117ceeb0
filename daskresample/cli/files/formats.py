"""Picks the reader by the file's name. A folder holds Parquet."""

from __future__ import annotations

from types import SimpleNamespace

from daskresample.cli.files.parquet import read_parquet
from daskresample.cli.files.table import Table
from daskresample.cli.files.text import read_text
from daskresample.cli.files.workbook import read_workbook

READERS = {".parquet": read_parquet, ".pq": read_parquet, ".xlsx": read_workbook, ".xlsm": read_workbook}

_IDLE_OPTIONS = {
    read_text: ("sheet",),
    read_workbook: ("sep", "encoding", "quotes"),
    read_parquet: ("sep", "encoding", "quotes", "sheet", "skip_rows", "skip_units"),
}
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".rds", ".rda", ".sav", ".dta", ".zip", ".gz")


def read_table(options: SimpleNamespace, anchor: str) -> Table:
    """Read ``options.file``. ``anchor`` is a column's name as the user typed it, which marks the header."""
    suffix = ".parquet" if options.file.is_dir() else options.file.suffix.lower()
    if suffix in _UNREAD:
        raise ValueError(f"The file must be CSV, TSV, Parquet or .xlsx. Got {suffix}. Save it as one of those.")
    reader = READERS.get(suffix, read_text)
    for name in _IDLE_OPTIONS[reader]:
        if getattr(options, name):
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {options.file.name!r}. Leave it out.")
    return reader(options, anchor)
