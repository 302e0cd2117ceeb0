"""Names a call by its contents, the same in every process, for use as a checkpoint's key.

Pickles will not do: they vary with object identity, hash order, file names and line numbers.
"""

from __future__ import annotations

import copyreg
import gc
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, MappingView
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.rows import Array, library_of
from daskresample.engine.runtime.code_identity import (
    code_parts,
    environment_names,
    imported_names,
    is_installed,
    module_of,
)

_CHUNK_BYTES = 1 << 24
_PYTHON_DTYPES = (np.dtype(bool), np.dtype(np.int64), np.dtype(np.float64))


def fingerprint(value: Any) -> str:
    """32 hexadecimal digits that change whenever the value's contents do."""
    walk = Walk()
    walk.add(value)
    return extend(walk.outline(), walk.details())


def extend(outline: str, details: list[Any]) -> str:
    """The digest of an outline and its details, which is the outline itself where there are none."""
    return fingerprint([outline, details]) if details else outline


class Walk:
    """Reads a value into an outline, which is the whole key of key version 1, and further details.

    Neither may change for a value that they already tell from all others, or its checkpoints are lost.

    Attributes:
        packages: The installed packages whose code the value holds.
        imports: The top-level modules that the user's functions import as they run.
        environment: The environment variables that those functions name.
    """

    def __init__(self, ancestors: Mapping[int, Any] | None = None) -> None:
        self.digest = hashlib.sha256()
        self._details: list[Any] = []
        self._nuances: list[Any] = []
        self.packages: set[str] = set()
        self.imports: set[str] = set()
        self.environment: set[str] = set()
        self._ancestors = dict(ancestors or {})
        self._code_seen: dict[int, Any] = {}
        self._position = 0

    def outline(self) -> str:
        """32 hexadecimal digits for what was added."""
        return self.digest.hexdigest()[:32]

    def details(self) -> list[Any]:
        """What tells apart values with one outline. It is empty for most values."""
        return self._details + (self._nuances if self._code_seen else [])

    def add(self, value: Any) -> None:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            if value.dtype.kind != "U" and value.dtype not in _PYTHON_DTYPES:  # It rounds or overflows otherwise.
                self._nuances.append((self.outline(), value.dtype.name))
            value = value.item()
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            text = repr(value).encode(errors="backslashreplace")
            self.digest.update(b"%d:%b" % (len(text), text))
        elif isinstance(value, np.ma.MaskedArray):
            self.add(("masked", value.data, np.ma.getmaskarray(value)))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            if type(value) is not np.ndarray and id(value) not in self._ancestors:
                self._note_details(value)
            self._add_array(np.asarray(value))
        elif id(value) in self._ancestors or id(value) in self._code_seen:
            name = getattr(value, "__qualname__", None)
            namesakes = [key for key, code in self._code_seen.items() if getattr(code, "__qualname__", None) == name]
            if id(value) in namesakes and len(namesakes) > 1:  # Every lambda has one name.
                self._details.append((self._position, namesakes.index(id(value))))
            self.add(("again", name))
        else:
            self._position += 1
            if isinstance(value, FunctionType | type | ModuleType):
                self._note_code(value)
            elif type(value) not in (list, tuple, dict):
                self._note_details(value)
            self._ancestors[id(value)] = value
            self.digest.update(b"(")
            for part in self._parts(value):
                self.add(part)
            self.digest.update(b")")
            del self._ancestors[id(value)]

    def _note_details(self, value: Any) -> None:
        self._ancestors[id(value)] = value
        for notes, found in ((self._details, _detail(value)), (self._nuances, _nuance(value))):
            notes += [(self._position, self._apart(found, whole=True))] if found else []
        del self._ancestors[id(value)]

    def _note_code(self, value: Any) -> None:
        if is_installed(value):
            self.packages.add(module_of(value).partition(".")[0])
            return
        self._code_seen[id(value)] = value
        if isinstance(value, FunctionType):
            self.imports |= {name.partition(".")[0] for name in imported_names(value.__code__, None)}
            self.environment |= environment_names(value.__code__)
        elif isinstance(value, ModuleType):  # A function says which members it reads, and an object does not.
            holders = [each for each in self._ancestors.values() if type(each) not in (list, tuple, dict)]
            if holders and not isinstance(holders[-1], FunctionType):
                self._note_details(value)

    def _add_array(self, array: np.ndarray[Any, Any]) -> None:
        self.add((str(array.dtype), array.shape))
        rows = np.atleast_1d(array)
        step = max(1, _CHUNK_BYTES // max(1, rows[:1].nbytes))
        for at in range(0, len(rows), step):
            self.digest.update(rows[at : at + step].tobytes())

    def _parts(self, value: Any) -> Iterator[Any]:
        """The tag and contents of a value that is neither a scalar nor a numeric array."""
        if type(value) in (list, tuple):
            yield from (type(value).__name__, *value)
        elif isinstance(value, Mapping):
            yield from ("mapping", *value.items())
        elif isinstance(value, set | frozenset):
            yield from ("set", *sorted(self._apart(item) for item in value))
        elif isinstance(value, np.ndarray):
            yield from ("objects", value.shape, *value.ravel().tolist())
        elif isinstance(value, pd.DataFrame):
            yield from ("frame", value.index, *(column for _, column in value.reset_index(drop=True).items()))
        elif isinstance(value, pd.Series | pd.Index):
            yield from _pandas_parts(value)
        elif library_of(value) == "polars" and hasattr(value, "to_arrow"):
            yield from ("polars", str(getattr(value, "schema", None)), value.to_pandas())
        elif sparse.issparse(value):
            value = value.tocsr()
            yield from (
                "sparse",
                value.shape,
                value.data,
                value.indices.astype(int),
                value.indptr.astype(int),
            )
        elif isinstance(value, FunctionType | type | ModuleType | CodeType | MethodType):
            yield from code_parts(value)
        elif isinstance(value, property):
            yield from ("property", value.fget)
        elif isinstance(value, staticmethod | classmethod) or (
            library_of(value) == "numba" and hasattr(value, "py_func")
        ):
            yield from ("wrapped", getattr(value, "py_func", None) or value.__func__)
        elif library_of(value) == "daskresample" and hasattr(value, "__dataclass_fields__"):
            yield from ("own", type(value).__name__, _changed_fields(value))
        else:
            yield from _object_parts(value)

    def _apart(self, value: Any, whole: bool = False) -> str:
        """The outline of a part whose order among others is not fixed; with ``whole``, its details too."""
        walk = Walk(self._ancestors)
        walk.add(value)
        self.packages |= walk.packages
        self.imports |= walk.imports
        self.environment |= walk.environment
        return extend(walk.outline(), walk.details()) if whole else walk.digest.hexdigest()


def _detail(value: Any) -> dict[str, Any]:
    """What code can read from a container, and its outline leaves out."""
    found: dict[str, Any] = {}
    if isinstance(value, pd.DataFrame | pd.Series):
        found["attrs"] = value.attrs or None
    if isinstance(value, pd.DataFrame) and any(name is not None for name in value.columns.names):
        found["columns"] = list(value.columns.names)
    if isinstance(value, pd.MultiIndex):
        found["levels"] = list(value.names)
    if isinstance(value, pd.DatetimeIndex | pd.TimedeltaIndex):
        found["frequency"] = value.freqstr
    if isinstance(value, defaultdict):
        found["default"] = value.default_factory
    if isinstance(value, ModuleType):
        found["members"] = {name: each for name, each in vars(value).items() if not name.startswith("__")}
    if isinstance(value, property):
        found["setter"] = value.fset
    if isinstance(value, pd.DataFrame | pd.Series) and not is_installed(type(value)):
        found["class"] = type(value), [getattr(value, name, None) for name in value._metadata]
    elif isinstance(value, Mapping | set | frozenset | np.ndarray) and not is_installed(type(value)):
        found["class"] = type(value), getattr(value, "__dict__", None)
    return {name: held for name, held in found.items() if held is not None}


def _nuance(value: Any) -> Any:
    """What the outline leaves out and only the user's own code can tell, since models get arrays of floats."""
    if isinstance(value, np.matrix | sparse.sparray):
        return "another product"
    if type(value) is Counter:
        return "0 for a missing key"
    if isinstance(value, pd.MultiIndex):
        return [level.categories for level in value.levels if isinstance(level, pd.CategoricalIndex)]
    if isinstance(value, pd.Series) and not isinstance(value.dtype, np.dtype) and value.dtype.kind in "iuf":
        return _lost_in_floats(value.dropna().to_numpy(), value.isna().to_numpy())
    if library_of(value) == "polars" and hasattr(value, "to_arrow"):
        columns = value.get_columns() if hasattr(value, "get_columns") else [value]
        numeric = (column for column in columns if column.dtype.is_numeric())
        found = [_lost_in_floats(column.drop_nulls().to_numpy(), column.is_null().to_numpy()) for column in numeric]
        return any(found) and found
    return None


def _lost_in_floats(present: Array, missing: Array) -> Any:
    """As floats, a column has NaN for a missing value too, and its long integers are rounded."""
    if present.dtype.kind == "f":
        return np.isnan(present).any() and [missing]
    return missing.any() and (abs(present) > 2**53).any() and [present]


def _changed_fields(value: Any) -> dict[str, Any]:
    """Fields at their default are left out, so that a later release can add one and keep old keys."""
    pairs = ((field, getattr(value, name)) for name, field in sorted(value.__dataclass_fields__.items()))
    return {
        field.name: held
        for field, held in pairs
        if field.compare and not (type(held) is type(field.default) and held == field.default)
    }


def _pandas_parts(value: Any) -> Iterator[Any]:
    if isinstance(value, pd.RangeIndex):
        yield from ("range", value.name, value.start, value.stop, value.step)
        return
    yield from ("column", value.name, str(value.dtype), getattr(value, "index", None))
    if isinstance(value.dtype, pd.CategoricalDtype):
        yield from (value.dtype.categories, value.dtype.ordered, value.array.codes)
    else:
        yield value.to_numpy()


def _object_parts(value: Any) -> Iterator[Any]:
    """Any other object counts by the parts that pickle would store."""
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # Locks, files and the like hold nothing that decides a result.
        yield from ("opaque", type(value))
        if isinstance(value, MappingView):
            yield list(value)  # type: ignore[call-overload]
        elif library_of(value) == "patsy" or not is_installed(type(value)):
            yield getattr(value, "__dict__", None)
        return
    if isinstance(reduced, str):
        yield from ("global", type(value), reduced, getattr(value, "__wrapped__", None))
        if reduced.endswith("(vectorized)"):  # ``np.frompyfunc`` has no attribute for its function.
            yield gc.get_referents(value)
    else:
        yield from ("object", *map(_unseeded, reduced[:3]), *(list(items or ()) for items in reduced[3:5]))


def _unseeded(state: Any) -> Any:
    """SciPy's distributions hold NumPy's global generator, whose state is another in every process."""
    shared = type(state) is dict and state.get("_random_state") is getattr(np.random.shuffle, "__self__", ())
    return {**state, "_random_state": None} if shared else state
