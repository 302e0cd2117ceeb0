"""How a result is pickled: as a call of ``load`` on a format number, a Python version and the result's state.

The state names the package's classes and functions, and holds none of their code. Stored pickles name this module
and ``load``, so neither may move.
"""

from __future__ import annotations

import io
import pickle
import sys
from functools import partial
from types import CodeType
from typing import Any

import cloudpickle

from daskresample.core.version import __version__
from daskresample.results.storage import bytecode, migration, names

FORMAT = 1  # Format 0 is that of release 0.1.0, which wrote no number.


def reduce(result: Any) -> tuple[Any, ...]:
    """A result's ``__reduce__``. Its state may hold the user's lambdas, which plain pickle refuses."""
    _Writer(state := io.BytesIO()).dump((type(result), vars(result)))
    return load, (FORMAT, sys.implementation.cache_tag, state.getvalue())


def load(version: int, *stored: Any) -> Any:
    """The result that ``reduce`` stored, in this release or an earlier one."""
    if version > FORMAT:
        raise pickle.UnpicklingError(
            f"daskresample {__version__} reads results up to format {FORMAT}. Got one of format {version}, from a "
            "later release. Upgrade with: pip install --upgrade daskresample"
        )
    return _rebuild(*_Reader(*stored).load())


def load_unversioned(kind: type, state: bytes) -> Any:
    """The result that release 0.1.0 stored."""
    reader = _Reader(None, state)
    result = _rebuild(kind, reader.load())
    migration.from_format_0([result, *reader.memo.copy().values()])
    return result


def _rebuild(kind: type, state: dict[str, Any]) -> Any:
    result: Any = object.__new__(kind)
    vars(result).update(state)
    return result


class _Writer(cloudpickle.Pickler):
    """Stores a function's source beside its bytecode."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return bytecode.read_code, (bytecode.source_of(value), *self.dispatch_table[CodeType](value)[1])
        return super().reducer_override(value)


class _Reader(pickle.Unpickler):
    """Finds the package's names wherever they now are, and never runs the bytecode of another Python."""

    def __init__(self, python: str | None, state: bytes) -> None:
        super().__init__(io.BytesIO(state))
        self._read_code = partial(bytecode.read_code, python=python)

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "daskresample":
            found = names.locate(*migration.RENAMED.get((module, name), (module, name)))
            return self._read_code if found is bytecode.read_code else found
        found = super().find_class(module, name)
        if module.startswith("cloudpickle") and name == "_builtin_type":
            read_code = partial(self._read_code, None)
            return lambda kind: read_code if kind == "CodeType" else found(kind)
        return found
