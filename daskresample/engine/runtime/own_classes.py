"""Keeps the classes of a script or notebook as they are while copies of them are unpickled.

cloudpickle sends such a class by value. When it comes back, say with a fitted model, it gives the original class
the copy's methods, whose globals are frozen: the class would then miss every later change of a global variable.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

from daskresample.engine.runtime.code_identity import is_installed

_METHODS = (FunctionType, classmethod, property, staticmethod)


class OwnClasses:
    """The methods that the user's classes among some objects have now. A pickled copy holds none."""

    def __init__(self, met: Iterable[Any] = ()) -> None:
        kinds = [item for item in met if isinstance(item, type) and not is_installed(item)]
        self._methods = [
            (kind, name, member)
            for kind in kinds
            for name, member in vars(kind).items()
            if isinstance(member, _METHODS)
        ]

    @contextmanager
    def kept(self) -> Iterator[None]:
        """On leaving, the classes have the methods that they had on entering."""
        now = OwnClasses({kind for kind, _, _ in self._methods})
        try:
            yield
        finally:
            now.restore()

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnClasses, ()

    def restore(self) -> None:
        """Give the classes those methods again."""
        for kind, name, member in self._methods:
            if vars(kind).get(name) is not member:
                setattr(kind, name, member)
