"""cloudpickle, for the things in a script that it cannot send by itself."""

from __future__ import annotations

import builtins
import io
import operator
import sys
import types
import typing
from contextlib import suppress
from enum import Enum
from functools import cached_property
from typing import Any

import cloudpickle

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
    """Also takes lazy imports, sentinels, slots, cached properties, and annotations that cannot be evaluated."""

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
            return super().reducer_override(_without_annotations(value))
        by_value = isinstance(value, type) and reduced is not NotImplemented
        if by_value and not issubclass(value, Enum) and vars(value).get("__slots__"):
            # Otherwise the copy's instances have a dict, which the original class cannot take back.
            reduced[1][3]["__slots__"] = vars(value)["__slots__"]
        return reduced


def dumps(value: Any) -> bytes:
    """The value's pickle."""
    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _is_importable(value: Any) -> bool:
    return value.__module__ != "__main__" and getattr(sys.modules.get(value.__module__), value.__name__, None) is value


def _without_annotations(function: Any) -> Any:
    twin = types.FunctionType(function.__code__, function.__globals__, None, None, function.__closure__)
    for name in ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__"):
        setattr(twin, name, getattr(function, name))
    return twin
