"""Parquet files, by PyArrow."""

from __future__ import annotations

from types import SimpleNamespace

import pandas as pd
import pyarrow as pa

from daskresample.cli.files.table import Table, check_size, tidy


def read_parquet(options: SimpleNamespace, anchor: str) -> Table:
    """Read a file's columns with their types. Its size is checked before any of them is unpacked."""
    from pyarrow import parquet

    try:
        with options.file.open("rb") as source, parquet.ParquetFile(source) as file:
            check_size(file.metadata.num_rows, file.metadata.num_columns)
            data = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"The file must be Parquet, as its name says. Got: {error}. Write it again.") from error
    rows = pd.RangeIndex(1, data.num_rows + 1 - (options.skip_footer or 0))
    if rows.empty:
        raise ValueError("The file must have rows. Got none. Check how it was saved.")
    cells = [_series(column[: len(rows)]).set_axis(rows) for column in data.columns]
    return Table([tidy(name) for name in data.column_names], cells, "row")


def _series(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if pa.types.is_integer(column.type):  # As floats, which pandas turns to for a gap, long labels would collide.
        return column.to_pandas(types_mapper=pd.ArrowDtype)
    return column.to_pandas()
