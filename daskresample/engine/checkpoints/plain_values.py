"""Writes plain values as JSON and arrays, and reads them back, without pickle."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_DECODERS: dict[str, Any] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "set": lambda *items: set(items),
    "dict": lambda *pairs: dict(pairs),
    "scalar": lambda array: array[()],
    "objects": lambda shape, items: np.fromiter(items, object, len(items)).reshape(shape),
    "masked": lambda data, mask: np.ma.array(data, mask=mask),
    "categories": pd.CategoricalDtype,
    "index": lambda values, names, dtype=None: pd.Index(values, dtype, tupleize_cols=False).set_names(names),
    "multi_index": lambda tuples, names: pd.MultiIndex.from_tuples(tuples, names=names),
    "series": lambda values, index, name: pd.Series(values, index=index, name=name),
    "frame": lambda columns, index, names: pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1),
    "csr": lambda data, indices, indptr, shape: sparse.csr_array((data, indices, indptr), shape),
    "sparse": lambda csr, layout, is_matrix: (sparse.csr_matrix(csr) if is_matrix else csr).asformat(layout),
}


def encode(value: Any, arrays: dict[str, Any]) -> Any:
    """Return JSON-ready ``[tag, *parts]`` for a value, moving its numeric arrays into ``arrays``."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray) and not (value.dtype.hasobject or np.ma.isMaskedArray(value)):
        name = f"array{len(arrays)}"
        arrays[name] = value
        return ["array", name]
    tag, *parts = _take_apart(value)
    return [tag, *(encode(part, arrays) for part in parts)]


def decode(value: Any, arrays: Mapping[str, Any]) -> Any:
    """Undo ``encode``."""
    if not isinstance(value, list):
        return value
    tag, *parts = value
    return arrays[parts[0]] if tag == "array" else _DECODERS[tag](*(decode(part, arrays) for part in parts))


def _take_apart(value: Any) -> tuple[Any, ...]:
    if type(value) in (list, tuple, set):
        return type(value).__name__, *value
    if type(value) is dict:
        return "dict", *value.items()
    if isinstance(value, np.generic):
        return "scalar", np.asarray(value)
    if isinstance(value, np.ma.MaskedArray):
        return "masked", value.data, np.ma.getmaskarray(value)
    if isinstance(value, np.ndarray):
        return "objects", value.shape, value.ravel().tolist()
    if isinstance(value, pd.CategoricalDtype):
        return "categories", value.categories, value.ordered
    if isinstance(value, pd.Index) and value.nlevels == 1 and not _is_numpy(value):
        items = [None if item is pd.NA else item for item in value.tolist()]
        return "index", items, list(value.names), value.dtype if value.dtype == "category" else str(value.dtype)
    if isinstance(value, pd.Index):
        return "multi_index" if value.nlevels > 1 else "index", value.to_numpy(), list(value.names)
    if isinstance(value, pd.Series):
        return "series", _values(value), value.index, value.name
    if isinstance(value, pd.DataFrame):
        return "frame", [_values(column) for _, column in value.items()], value.index, value.columns
    if sparse.issparse(value) and type(value) is not sparse.csr_array:
        return "sparse", sparse.csr_array(value), value.format, sparse.isspmatrix(value)
    if sparse.issparse(value):
        return "csr", value.data, value.indices, value.indptr, value.shape
    raise TypeError(
        "A checkpoint stores numbers, text, arrays, pandas tables, and lists and dicts of these. "
        f"Got a {type(value).__name__} from a draw. Have extract= return plain values, or drop checkpoint=."
    )


def _is_numpy(column: Any) -> bool:
    return isinstance(column.dtype, np.dtype) and not column.dtype.hasobject


def _values(column: pd.Series[Any]) -> Any:
    """An array, or an index where an array would lose the dtype."""
    return column.to_numpy() if _is_numpy(column) else pd.Index(column, column.dtype, tupleize_cols=False)
