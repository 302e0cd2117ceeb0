"""Format 2: a result as named values.

It is a pickle, because a result can hold the user's data, models and functions. Each of the package's own objects in it
is a kind from ``kinds.py`` and a dict of fields, so the pickle names no module or class of the package.
"""

from __future__ import annotations

import io
import sys
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from daskresample.core.errors import DrawError
from daskresample.core.pickling import Pickler, Unpickler
from daskresample.stored import bytecode, classes, kinds


def write(result: Any) -> bytes:
    """The result's kind and fields, as bytes."""
    fields = {name: value for name, value in vars(result).items() if name not in result._not_stored}
    _Writer(state := io.BytesIO()).dump((type(result), fields))
    return state.getvalue()


def read(python: str, state: bytes) -> Any:
    """Undo ``write``. ``python`` is the version that wrote the bytes."""
    return build(*Reader(python, state).load())


def build(kind: Any, fields: dict[str, Any]) -> Any:
    """An object of this class with these fields. Its ``__init__`` is not run."""
    if issubclass(kind, tuple):
        return kind(**fields)
    made = object.__new__(kind)
    vars(made).update(fields)
    return made


class _Writer(Pickler):
    """Writes the package's classes and functions as kinds, and the source of the user's functions beside their code."""

    def persistent_id(self, value: Any) -> str | None:
        return kinds.kind_of(value) if isinstance(value, type | FunctionType) else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return bytecode.read_code, (bytecode.source_of(value), *self.dispatch_table[CodeType](value)[1])
        if isinstance(value, DrawError):
            return DrawError, (value.failure, value.remedy)
        if isinstance(value, tuple) and kinds.kind_of(type(value)):
            return build, (type(value), value._asdict())  # type: ignore[attr-defined]
        return super().reducer_override(value)


class Reader(Unpickler):
    """Turns kinds into today's classes and functions, and never runs the bytecode of another Python."""

    def __init__(self, python: str | None, state: bytes) -> None:
        super().__init__(state)
        self.read_code: Callable[..., CodeType] = partial(bytecode.read_code, python=python)
        self._foreign = python not in (None, sys.implementation.cache_tag)
        if self._foreign:
            self.set_members = partial(classes.set_members, self.set_members)

    def find_class(self, module: str, name: str) -> Any:
        return classes.find(module, name, super().find_class) if self._foreign else super().find_class(module, name)

    def persistent_load(self, kind: str) -> Any:
        return self.read_code if kind == "code" else kinds.find(kind)
