"""Parquet files and folders of them, by PyArrow."""

from __future__ import annotations

import re
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pyarrow as pa

from daskresample.cli.files.table import Table, check_size, tidy


def read_parquet(options: SimpleNamespace, anchor: str) -> Table:
    """Read a file's columns with their types. Its size is checked before any of them is unpacked."""
    if (options.file / "_delta_log").is_dir():
        raise ValueError(
            f"{options.file.name!r} is a Delta table, whose _delta_log says which of its Parquet files still count. "
            "Export it as plain Parquet."
        )
    try:
        data = _read(options.file)
    except (pa.ArrowException, OSError) as error:
        rule = "A folder must hold the parts of one Parquet table" if options.file.is_dir() else None
        raise ValueError(
            f"{rule or 'The file must be Parquet, as its name says'}. Got: {error}. Write it again."
        ) from error
    rows = pd.RangeIndex(1, data.num_rows + 1 - (options.skip_footer or 0))
    if rows.empty:
        raise ValueError("The file must have rows. Got none. Check how it was saved.")
    stored = (data.schema.pandas_metadata or {}).get("index_columns", ())
    index = [name for name in stored if isinstance(name, str)]
    for entry in stored:  # An index in even steps is stored as its range, which in a folder is that of one part.
        steps = range(entry["start"], entry["stop"], entry["step"]) if isinstance(entry, dict) else ()
        if len(steps) == data.num_rows and entry["name"] not in (None, *data.column_names):
            index.append(str(entry["name"]))
            data = data.append_column(index[-1], pa.array(steps))
    cells = [_series(column[: len(rows)]).set_axis(rows) for column in data.columns]
    return Table(list(map(tidy, data.column_names)), cells, "row", index=list(map(tidy, index)))


def _read(path: Path) -> pa.Table:
    """The parts in the order of their numbers, so part 2 before part 10. Folders like ``year=2020`` add a column."""
    from pyarrow import dataset

    found = dataset.dataset(path.resolve(), format="parquet", partitioning="hive" if path.is_dir() else None)
    parts = sorted(found.get_fragments(), key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), part.path))
    schema = pa.unify_schemas([found.schema, *(part.physical_schema for part in parts)], promote_options="permissive")
    whole = dataset.FileSystemDataset(parts, schema, found.format, found.filesystem)
    check_size(whole.count_rows(), len(schema))
    return whole.to_table()


def _series(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if pa.types.is_integer(column.type):  # As floats, which pandas turns to for a gap, long labels would collide.
        return column.to_pandas(types_mapper=pd.ArrowDtype)
    return column.to_pandas()
