"""All the rows, as they reach a step or a model."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.cache import Cache
from daskresample.core.errors import Decline
from daskresample.core.rows import Array, library_of

T = TypeVar("T")

_NOT_NUMBERS = "the features are not a table of numbers"
_MOST_DENSE, _MOST_DENSE_COLUMNS = 1 << 23, 400
_NUMBER_KINDS = ("floating", "integer", "mixed-integer-float")


class Table:
    """A frame or a matrix, which nobody writes to. Tables compare by identity, so they serve as keys.

    Attributes:
        source: The user's own columns, or what the steps so far make of them when fitted on all the rows.
        names: The name of each feature, as scikit-learn would give it. Further columns of ``source`` are *extra*:
            they are no features, but some draws' features are made from them.
        stored: If the real step gives a sparse matrix, how many values that stores.
    """

    def __init__(self, source: pd.DataFrame | Array, names: Sequence[Hashable], stored: int | None = None) -> None:
        self.source, self.names, self.stored = source, names, stored
        self.n_rows, self.width = source.shape[0], len(names)
        self._cache = Cache(16)

    @classmethod
    def read(cls, *parts: Any) -> Table:
        """The table of a user's features, with those of any test set below them."""
        first, *others = (_readable(part) for part in parts)
        if others and getattr(first, "dtype", None) in (np.float32, np.float16):
            raise Decline(f"the features are {first.dtype}, so refits round differently")
        if sparse.issparse(first):
            whole = sparse.vstack([first, *others], format="csr") if others else first
            return cls(whole, range(first.shape[1]), whole.nnz)
        if isinstance(first, np.ndarray):
            return cls(np.vstack([first, *others]) if others else first, [f"x{at}" for at in range(first.shape[1])])
        if not all(isinstance(other, pd.DataFrame) and other.dtypes.equals(first.dtypes) for other in others):
            raise Decline("the test set's columns differ in type from the training set's")
        return cls(pd.concat([first, *others]) if others else first, first.columns.tolist())

    def cached(self, key: Any, make: Callable[[], T]) -> T:
        """Something that depends on this table alone."""
        return self._cache.get(key, make)

    def select(self, columns: Sequence[int]) -> Table:
        """Some of the features, with all the extra columns."""
        kept = [*columns, *range(self.width, self.source.shape[1])]
        source = self.source.take(kept, axis=1)
        stored = None if self.stored is None else int(np.count_nonzero(source))
        return Table(source, [self.names[at] for at in columns], stored)

    def columns(self) -> list[Array]:
        """Each feature in its own dtype."""
        if isinstance(self.source, np.ndarray):
            return list(self.source.T[: self.width])
        return [np.asarray(column) for _, column in self.source.items()]

    @cached_property
    def numeric(self) -> bool:
        """Whether every column has a dtype of numbers or booleans."""
        return all(dtype.kind in "biuf" for dtype in self.dtypes)

    @cached_property
    def dtypes(self) -> set[Any]:
        return set(self.source.dtypes) if isinstance(self.source, pd.DataFrame) else {self.source.dtype}

    @cached_property
    def _precision(self) -> Any:
        """The float type in which scikit-learn computes."""
        common = (
            np.result_type(*(getattr(dtype, "numpy_dtype", dtype) for dtype in self.dtypes)) if self.numeric else None
        )
        return common if common is not None and common.kind == "f" else np.dtype(float)

    @cached_property
    def matrix(self) -> Any:
        """``finite``, unless the user's own features are sparse. It then keeps that form."""
        if not sparse.issparse(self.source) or self._precision != np.float64:
            return self.finite
        if not np.isfinite(self.source.data).all():
            raise Decline("the features hold missing, infinite or huge values")
        return self.source.astype(float, copy=False)

    @cached_property
    def values(self) -> Array:
        """All the columns as doubles, which may be NaN."""
        source: Any = self.source
        if any(isinstance(dtype, pd.SparseDtype) for dtype in self.dtypes):
            raise Decline("the features are sparse")
        if not self.width:
            raise Decline(_NOT_NUMBERS)
        if self._precision != np.float64:
            raise Decline(f"the features are {self._precision}, so refits round differently")
        if sparse.issparse(source):
            if self.n_rows * self.width > max(_MOST_DENSE, 3 * source.nnz) or self.width > _MOST_DENSE_COLUMNS:
                raise Decline("the features are sparse, and too many to lay out")
            source = source.toarray()
        elif not self.numeric and not (
            isinstance(source, np.ndarray) and pd.api.types.infer_dtype(source.ravel()) in _NUMBER_KINDS
        ):
            raise Decline(_NOT_NUMBERS)
        if isinstance(source, pd.DataFrame):
            plain = all(isinstance(dtype, np.dtype) for dtype in self.dtypes)
            source = source.to_numpy(float) if plain else source.to_numpy(float, na_value=np.nan)
        return np.ascontiguousarray(source, dtype=float)

    @cached_property
    def finite(self) -> Array:
        """``values``, where none is missing."""
        if not np.isfinite(np.vdot(self.values, self.values)):
            raise Decline("the features hold missing, infinite or huge values")
        return self.values

    @property
    def features(self) -> Array:
        """``finite``, without the extra columns."""
        return self.finite[:, : self.width]

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.source, self.names, self.stored)


def _readable(X: Any) -> Any:
    if sparse.issparse(X):
        if X.ndim != 2 or X.dtype.kind not in "biuf":
            raise Decline(_NOT_NUMBERS)
        return sparse.csr_array(X)
    if library_of(X) == "polars" and hasattr(X, "get_columns"):
        arrays = {column.name: column.to_numpy() for column in X.get_columns()}
        if any(array.ndim != 1 for array in arrays.values()):
            raise Decline(_NOT_NUMBERS)
        return pd.DataFrame({name: pd.Series(array, dtype=array.dtype) for name, array in arrays.items()})
    if isinstance(X, pd.DataFrame):
        if len({type(name) is str for name in X.columns.tolist()}) > 1 or not X.columns.is_unique:
            raise Decline("the columns' names repeat, or mix text with other types")
        return X
    if not isinstance(X, np.ndarray | list):
        raise Decline(f"no shortcut reads a {type(X).__name__}")
    try:
        values = np.asarray(X)
    except ValueError:
        raise Decline(_NOT_NUMBERS) from None
    if values.ndim != 2 or (isinstance(X, list) and values.dtype.kind not in "biuf"):
        raise Decline(_NOT_NUMBERS)
    return values
