"""Users' own statistics of column totals."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.arguments import did_you_mean
from daskresample.core.rows import Array, check_weights, library_of
from daskresample.statistics.builtin import as_numbers


@dataclass(frozen=True)
class FromSums:
    """A function of the totals of a frame's columns. Flat totals run through the columns level by level."""

    names: tuple[Hashable, ...]
    function: Callable[[Any], Any]
    by: tuple[Hashable, ...] = ()

    def __call__(self, frame: Any, weights: Any = None) -> Any:
        columns, levels = self.columns(frame, check_weights(weights))
        return self.of_totals(columns.sum(axis=0), levels)

    def check(self, available: Any) -> None:
        """Refuse a frame with these columns if it lacks one that is needed."""
        for name in (*self.names, *self.by):
            if name not in available:
                raise ValueError(
                    f"from_sums needs the column {name!r}. The frame does not have it."
                    + (did_you_mean(name, available) or " Add it, or name another.")
                )

    def columns(self, frame: Any, weights: Array | None) -> tuple[Any, pd.Index | None]:
        """The columns to total, and the sorted levels of ``by``, which makes the columns sparse."""
        frame = frame.to_pandas() if library_of(frame) == "polars" else frame
        frame = frame.to_frame() if isinstance(frame, pd.Series) else frame
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"from_sums reads columns by name. Got {type(frame).__name__}. Pass one data frame.")
        self.check(frame.columns)
        values = as_numbers("from_sums", frame[list(self.names)])[0]
        values = values if weights is None else values * weights[:, None]
        if not self.by:
            return values, None
        codes, levels = self._levels(frame[list(self.by)])
        n, width = values.shape
        places = (codes[:, None] * width + np.arange(width)).ravel()
        return sparse.csr_array((values.ravel(), places, np.arange(n + 1) * width), (n, len(levels) * width)), levels

    def of_totals(self, totals: Array, levels: pd.Index | None) -> Any:
        """What the function returns for one resample's flat totals."""
        names = self._index.view()
        if levels is None:
            return self.function(pd.Series(totals, names, copy=True))
        return self.function(pd.DataFrame(totals.reshape(len(levels), len(names)), levels.view(), names, copy=True))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names)

    def _levels(self, labels: pd.DataFrame) -> tuple[Array, pd.Index]:
        if missing := int(labels.isna().any(axis=1).sum()):
            raise ValueError(f"Every row needs a level in by. Got {missing:,} missing. Drop those rows, or label them.")
        grouped = labels.groupby(list(self.by), observed=True, sort=True)
        return grouped.ngroup().to_numpy(), grouped.size().index


def from_sums(
    columns: Hashable | Sequence[Hashable], function: Callable[[Any], object], *, by: Hashable | list[Hashable] = None
) -> FromSums:
    """A statistic of column totals, which is fast in memory and works on Dask frames of any size.

    Args:
        columns: The name of a column, or a list of names.
        function: Gets a resample's totals, weighted if the data are, as a Series by column. It returns a
            number, an array, a dict or a Series.
        by: A column, or a list of them. The function then gets a frame with a row per level, in sorted order.
            A level that a resample lacks has totals of 0.

    Returns:
        A statistic of one data frame, for ``bootstrap`` or ``jackknife``.

    Raises:
        TypeError: If ``function`` cannot be called.
        ValueError: If there is no column, or one is named twice.

    Examples:
        >>> import pandas as pd
        >>> import daskresample as dr
        >>> visits = pd.DataFrame({"spent": [2, 9, 4, 5] * 10, "clicks": [1, 3, 2, 2] * 10})
        >>> per_click = dr.from_sums(["spent", "clicks"], lambda totals: totals["spent"] / totals["clicks"])
        >>> dr.bootstrap(visits, per_click, resamples=200).estimate
        2.5
    """
    names = tuple(columns) if isinstance(columns, list | tuple | pd.Index) else (columns,)
    if not names or len(set(names)) < len(names):
        raise ValueError(f"from_sums needs at least one column, each named once. Got {list(names)}. Correct the list.")
    if not callable(function):
        raise TypeError(f"from_sums needs a function of the totals. Got {function!r}. Try lambda s: s['a'] / s['b'].")
    return FromSums(names, function, () if by is None else tuple(by) if isinstance(by, list | tuple) else (by,))
