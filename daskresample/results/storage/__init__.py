"""How a result is pickled: as a call of ``load`` on a format number, a Python version and the result's state.

The state names the package's classes and functions, and holds none of their code. Stored pickles name this module
and ``load``, so neither may move.
"""

from __future__ import annotations

import io
import pickle
import sys
from typing import Any

import cloudpickle

from daskresample.core.version import __version__
from daskresample.results.storage import bytecode, migration, names

FORMAT = 1  # Format 0 is that of release 0.1.0, which wrote no number.


def reduce(result: Any) -> tuple[Any, ...]:
    """A result's ``__reduce__``. Its state may hold the user's lambdas, which plain pickle refuses."""
    return load, (FORMAT, sys.implementation.cache_tag, cloudpickle.dumps((type(result), vars(result))))


def load(version: int, *stored: Any) -> Any:
    """The result that ``reduce`` stored, in this release or an earlier one."""
    if version > FORMAT:
        raise pickle.UnpicklingError(
            f"daskresample {__version__} reads results up to format {FORMAT}. Got one of format {version}, from a "
            "later release. Upgrade with: pip install --upgrade daskresample"
        )
    python, state = stored
    return _rebuild(*_Reader(state, python).load())


def load_unversioned(kind: type, state: bytes) -> Any:
    """The result that release 0.1.0 stored."""
    reader = _Reader(state, None)
    result = _rebuild(kind, reader.load())
    migration.from_format_0([result, *reader.memo.copy().values()])
    return result


def _rebuild(kind: type, state: dict[str, Any]) -> Any:
    result: Any = object.__new__(kind)
    vars(result).update(state)
    return result


class _Reader(pickle.Unpickler):
    """Finds the package's names wherever they now are, and never runs the bytecode of another Python."""

    def __init__(self, state: bytes, python: str | None) -> None:
        super().__init__(io.BytesIO(state))
        self._python = python

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "daskresample":
            return names.locate(*migration.RENAMED.get((module, name), (module, name)))
        found = super().find_class(module, name)
        if module.startswith("cloudpickle") and name == "_builtin_type":
            python = self._python
            return lambda kind: bytecode.code_reader(python) if kind == "CodeType" else found(kind)
        return found
