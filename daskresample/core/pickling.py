"""cloudpickle, for the things in a script that it cannot send by itself, or would change by bringing them back."""

from __future__ import annotations

import builtins
import io
import operator
import pickle
import sys
import types
import typing
from collections import ChainMap
from collections.abc import Callable, Iterable, MutableMapping
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from typing import Any

from cloudpickle import cloudpickle

from daskresample.core.code_names import globals_in_text

# A script's classes in this process, by the identifier that cloudpickle gave each where it was defined.
Classes = MutableMapping[str, type]

# Older versions of Python lack these.
_LAZY_IMPORT = getattr(types, "LazyImportType", None)
_ALIAS = getattr(typing, "TypeAliasType", None)
_SENTINEL = getattr(builtins, "sentinel", None)


def resolved(value: Any) -> Any:
    """What a ``lazy import`` stands for, if that can be imported. Any other value is returned as it is."""
    if type(value) is _LAZY_IMPORT:
        with suppress(ImportError):
            return value.resolve()
    return value


class Pickler(cloudpickle.Pickler):
    """Also takes lazy imports, sentinels, slots, cached properties, globals in strings, and unresolved annotations."""

    def reducer_override(self, value: Any) -> Any:
        kind: Any = type(value)
        if (imported := resolved(value)) is not value:
            return operator.getitem, ((imported,), 0)
        if kind is cached_property:  # It holds a lock on Python 3.11.
            return kind, (value.func,), {"attrname": value.attrname}
        if kind is typing.ForwardRef:
            return str, (value.__forward_arg__,)
        if (kind is _ALIAS or kind is _SENTINEL) and not _is_importable(value):
            return typing.TypeVar if kind is _ALIAS else kind, (value.__name__,)
        try:
            reduced = super().reducer_override(value)
        except Exception:  # From Python 3.14, annotations are evaluated only now, and may name what does not exist.
            if kind is not types.FunctionType:
                raise
            reduced = super().reducer_override(_without_annotations(value))
        if reduced is NotImplemented:
            return reduced
        if kind is types.FunctionType:
            scope, sent = value.__globals__, reduced[2][1]["__globals__"]
            sent |= {
                name: scope[name] for name in globals_in_text(value) if name not in sent and can_travel(scope[name])
            }
        elif isinstance(value, type) and not issubclass(value, Enum) and vars(value).get("__slots__"):
            # Otherwise the copy's instances have a dict, which the original class cannot take back.
            reduced[1][3]["__slots__"] = vars(value)["__slots__"]
        return reduced


class Unpickler(pickle.Unpickler):
    """Never changes a class that exists.

    A script's class travels by value. cloudpickle would write the copy's attributes, and methods whose globals are
    frozen, into the class of that origin that the process has: the original, or the copy that another job is using.

    Args:
        classes: Those to use, which gain the new ones. By default the originals, where they are of this process.
    """

    def __init__(self, data: Any, classes: Classes | None = None, buffers: Iterable[Any] = ()) -> None:
        super().__init__(io.BytesIO(data), buffers=buffers)
        self._classes = ChainMap({}, cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID) if classes is None else classes
        self._new: set[int] = set()
        self.set_members: Callable[[Any, Any], Any] = cloudpickle._class_setstate

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if module.startswith("cloudpickle") and name in ("_make_skeleton_class", "_make_skeleton_enum"):
            return partial(_class_of, found, self._classes, self._new)
        if module.startswith("cloudpickle") and name == "_class_setstate":
            return partial(_fill, self.set_members, self._new)
        return found


def _class_of(make: Callable[..., type], classes: Classes, new: set[int], *arguments: Any) -> type:
    *layout, origin, extra = arguments
    if (kind := classes.get(origin)) is None:
        kind = classes[origin] = make(*layout, None, extra)
        new.add(id(kind))
        cloudpickle._DYNAMIC_CLASS_TRACKER_BY_CLASS[kind] = origin  # So that it goes home as the original.
    return kind


def _fill(set_members: Callable[[Any, Any], Any], new: set[int], kind: Any, state: Any) -> None:
    if id(kind) in new:
        set_members(kind, state)


def loads(data: bytes, classes: Classes | None = None) -> Any:
    """Undo ``dumps``."""
    return Unpickler(data, classes).load()


def sealed(kind: type, *arguments: Any) -> tuple[Any, ...]:
    """A ``__reduce__`` that uses ``dumps`` and ``loads``, for an object that Dask carries."""
    return _unsealed, (dumps((kind, arguments)),)


def _unsealed(data: bytes) -> Any:
    kind, arguments = loads(data)
    return kind(*arguments)


def dumps(value: Any) -> bytes:
    """The value's pickle."""
    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def can_travel(value: Any) -> bool:
    """Whether a value can be pickled. A word in a string may be a column, and only by chance a global that cannot."""
    try:
        cloudpickle.dumps(value, 5, buffer_callback=lambda _: None)
    except Exception:
        return False
    return True


def _is_importable(value: Any) -> bool:
    return value.__module__ != "__main__" and getattr(sys.modules.get(value.__module__), value.__name__, None) is value


def _without_annotations(function: Any) -> Any:
    twin = types.FunctionType(function.__code__, function.__globals__, None, None, function.__closure__)
    for name in ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__"):
        setattr(twin, name, getattr(function, name))
    return twin
