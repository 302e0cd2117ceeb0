"""The shape and names of a statistic's value. Inside the package a value is a flat array of floats."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array


@dataclass(frozen=True, eq=False)
class OutputShape:
    """A number, an array of some shape, or named numbers."""

    shape: tuple[int, ...] = ()
    names: pd.Index | None = None

    @classmethod
    def named(cls, names: Any) -> OutputShape:
        """The shape of a Series with this index."""
        return cls((len(names),), names if isinstance(names, pd.Index) else pd.Index(names))

    @classmethod
    def of(cls, value: Any) -> OutputShape:
        """The shape of what a user's function returned."""
        names, numbers = _parts(value)
        if not numbers.size:
            raise ValueError("The statistic must return at least one number. Got an empty value. Check the function.")
        return cls(numbers.shape) if names is None else cls.named(names)

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    def flatten(self, value: Any) -> Array:
        """A copy of a value of this shape. Named numbers may come in any order."""
        if isinstance(value, float) and not self.shape:
            return np.array([value])
        names, numbers = _parts(value)
        if numbers.shape == self.shape and (names is None) == (self.names is None):
            if names is None or self.names is None or list(names) == self.names.tolist():
                return numbers.ravel()
            index = pd.Index(names)
            if index.is_unique and (order := index.get_indexer(self.names)).min() >= 0:
                return numbers[order]
        raise ValueError(
            f"The statistic must have the same shape and names on every resample. Got {OutputShape.of(value)} after "
            f"{self} on the data. If a resample can lack a level, pass strata, or reindex the value to a fixed list."
        )

    def one(self, flat: Array) -> Any:
        """A flat value as a float, an array or a Series."""
        if self.names is not None:
            return pd.Series(flat, self.names, copy=True)
        return flat.reshape(self.shape).copy() if self.shape else float(flat[0])

    def many(self, values: Array, index: pd.Index) -> Any:
        """A flat value per row as an array, or for named numbers a frame."""
        if self.names is not None:
            return pd.DataFrame(values, index, self.names, copy=True)
        return values.reshape(len(values), *self.shape).copy()

    def labels(self, name: str) -> pd.Index:
        """A table's row label for each number of a statistic with this name."""
        if self.names is not None:
            return self.names
        return pd.Index([f"{name}{list(at)}" if at else name for at in np.ndindex(self.shape)])

    def __str__(self) -> str:
        if self.names is not None:
            return f"the {self.width:,} names {self.names[:8].tolist()}"
        return f"shape {self.shape}" if self.shape else "one number"


def _parts(value: Any) -> tuple[Any, Array]:
    names = None
    if isinstance(value, pd.DataFrame):
        names = pd.MultiIndex.from_product([value.index.to_flat_index(), value.columns.to_flat_index()])
        value = value.to_numpy().ravel()
    elif isinstance(value, pd.Series):
        names, value = value.index, value.to_numpy(na_value=np.nan) if value.hasnans else value.to_numpy()
    elif isinstance(value, Mapping):
        names, value = list(value), list(value.values())
    try:
        numbers = np.array(value)
        if value is None or numbers.dtype.kind not in "biufO" or (names is not None and numbers.ndim != 1):
            raise TypeError
        return names, numbers.astype(float, copy=False)
    except (TypeError, ValueError):
        raise TypeError(
            f"The statistic must return a real number, or an array, dict or Series of them. Got {value!r:.80}. "
            "Return only the numbers, one to a name."
        ) from None
