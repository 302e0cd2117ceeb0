"""Names a call by its contents, the same in every process, for use as a checkpoint's key.

Pickles will not do: they vary with object identity, hash order, file names and line numbers.
"""

from __future__ import annotations

import copyreg
import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.rows import library_of
from daskresample.engine.runtime.code_identity import code_parts, environment_names, imported_names, is_installed

_CHUNK_BYTES = 1 << 24


def fingerprint(value: Any) -> str:
    """32 hexadecimal digits that change whenever the value's contents do."""
    walk = Walk()
    walk.add(value)
    return extend(walk.outline(), walk.details)


def extend(outline: str, details: list[Any]) -> str:
    """The digest of an outline and its details, which is the outline itself where there are none."""
    return fingerprint([outline, details]) if details else outline


class Walk:
    """Reads a value into an outline, which is the whole key of key version 1 and cannot change, and further details.

    Attributes:
        details: What tells apart values with one outline. It is empty for most values.
        packages: The installed packages whose code the value holds.
        imports: The top-level modules that the user's functions import as they run.
        environment: The environment variables that those functions name.
    """

    def __init__(self, ancestors: tuple[int, ...] = ()) -> None:
        self.digest = hashlib.sha256()
        self.details: list[Any] = []
        self.packages: set[str] = set()
        self.imports: set[str] = set()
        self.environment: set[str] = set()
        self._ancestors = list(ancestors)
        self._code_seen: dict[int, Any] = {}
        self._position = 0

    def outline(self) -> str:
        """32 hexadecimal digits for what was added."""
        return self.digest.hexdigest()[:32]

    def add(self, value: Any) -> None:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            text = repr(value).encode(errors="backslashreplace")
            self.digest.update(b"%d:%b" % (len(text), text))
        elif isinstance(value, np.ma.MaskedArray):
            self.add(("masked", value.data, np.ma.getmaskarray(value)))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self._add_array(np.asarray(value))
        elif id(value) in self._ancestors or id(value) in self._code_seen:
            name = getattr(value, "__qualname__", None)
            namesakes = [key for key, code in self._code_seen.items() if getattr(code, "__qualname__", None) == name]
            if id(value) in namesakes and len(namesakes) > 1:  # Every lambda has one name.
                self.details.append((self._position, namesakes.index(id(value))))
            self.add(("again", name))
        else:
            self._position += 1
            if isinstance(value, FunctionType | type | ModuleType):
                self._note_code(value)
            elif type(value) not in (list, tuple, dict) and (detail := _detail(value)):
                self._ancestors.append(id(value))
                self.details.append((self._position, self._apart(detail, whole=True)))
                self._ancestors.pop()
            self._ancestors.append(id(value))
            self.digest.update(b"(")
            for part in self._parts(value):
                self.add(part)
            self.digest.update(b")")
            self._ancestors.pop()

    def _note_code(self, value: Any) -> None:
        if is_installed(value):
            self.packages.add((value.__name__ if isinstance(value, ModuleType) else value.__module__).partition(".")[0])
            return
        self._code_seen[id(value)] = value
        if isinstance(value, FunctionType):
            self.imports |= {name.partition(".")[0] for name in imported_names(value.__code__, None)}
            self.environment |= environment_names(value.__code__)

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
        elif isinstance(value, staticmethod | classmethod) or hasattr(value, "py_func"):
            yield from ("wrapped", getattr(value, "py_func", None) or value.__func__)
        elif library_of(value) == "daskresample" and hasattr(value, "__dataclass_fields__"):
            yield from ("own", type(value).__name__, _changed_fields(value))
        else:
            yield from _object_parts(value)

    def _apart(self, value: Any, whole: bool = False) -> str:
        """The outline of a part whose order among others is not fixed; with ``whole``, its details too."""
        walk = Walk(tuple(self._ancestors))
        walk.add(value)
        self.packages |= walk.packages
        self.imports |= walk.imports
        self.environment |= walk.environment
        return extend(walk.outline(), walk.details) if whole else walk.digest.hexdigest()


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
    return {name: held for name, held in found.items() if held is not None}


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
        return
    if isinstance(reduced, str):
        yield from ("global", type(value), reduced, getattr(value, "__wrapped__", None))
    else:
        yield from ("object", *reduced[:3], *(list(items or ()) for items in reduced[3:5]))
