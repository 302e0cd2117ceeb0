"""What every built-in statistic has in common."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.rows import Array, library_of
from daskresample.statistics.output_shape import OutputShape


class Builtin:
    """A statistic of a matrix of floats, which has a row per observation.

    Attributes:
        of_pairs: Whether it makes one number of two columns. If not, it makes one of each column.
        limits: The least and the greatest value that it can take.
    """

    name: str
    of_pairs: ClassVar[bool] = False
    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def plain(self, values: Array, weights: Array | None) -> Array:
        """The flat value, straight from the definition; NaN where it is undefined."""
        raise NotImplementedError

    def read(self, parts: Sequence[Any], leave_out: Collection[Any] = ()) -> tuple[Array, OutputShape]:
        """Row-aligned data as this statistic's matrix, with the shape of its value.

        Args:
            leave_out: Columns of a frame that hold the design, not observations.
        """
        tables = [as_numbers(self.name, part, leave_out) for part in parts]
        values = tables[0][0] if len(tables) == 1 else np.hstack([table for table, _ in tables])
        if self.of_pairs and values.shape[1] != 2:
            raise ValueError(
                f"{self.name} needs two columns. Got {values.shape[1]}. Pass the tuple (x, y), or a table of the two."
            )
        if not self.of_pairs and len(parts) > 1:
            raise ValueError(
                f"{self.name} takes one array or frame. Got a tuple of {len(parts)}. Pass just one"
                + (", or paired=False for the difference between two independent samples" if hasattr(self, "q") else "")
                + "."
            )
        return values, OutputShape() if self.of_pairs else tables[0][1]


def as_numbers(name: str, data: Any, leave_out: Collection[Any] = ()) -> tuple[Array, OutputShape]:
    """Data as a matrix of finite floats, with the shape of one of its rows."""
    data = data.to_pandas() if library_of(data) == "polars" else data
    if isinstance(data, pd.DataFrame):
        data = data.drop(columns=list(leave_out), errors="ignore")
        dtypes, output_shape = list(data.dtypes), OutputShape.named(data.columns)
    else:
        data = data if isinstance(data, pd.Series) else data.toarray() if sparse.issparse(data) else np.asarray(data)
        dtypes, output_shape = [data.dtype], OutputShape(data.shape[1:])
    dtypes = [dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype for dtype in dtypes]
    try:
        if not output_shape.width or any(dtype.kind not in "biufO" or dtype == "string" for dtype in dtypes):
            raise TypeError
        values = np.asarray(data, float) if isinstance(data, np.ndarray) else data.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        got = ", ".join(dict.fromkeys(map(str, dtypes))) or "no columns"
        raise TypeError(f"{name} needs real numbers. Got {got}. Pass only numeric columns.") from None
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise ValueError(
            f"{name} needs finite data. Got {bad:,} NaN or infinite value{'s' if bad > 1 else ''}. "
            "Drop or fill those rows."
        )
    return values.reshape(len(values), output_shape.width), output_shape


def within_weighted_range(values: Array, weights: Array | None) -> Array:
    """The values, clipped to the range of the rows that have weight.

    The others count for nothing and may hold anything, such as a code for missing, so none may become a centre.
    """
    if weights is None or weights.all():
        return values
    counted = values[weights > 0]
    return np.clip(values, counted.min(axis=0), counted.max(axis=0))
