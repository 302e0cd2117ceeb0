"""The work that the fits of one fold share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from daskresample.core.cache import Cache

T = TypeVar("T")


@dataclass(eq=False)
class Shared:
    """Remembers what was made from the fold's rows, for the next candidate.

    Data is known by its identity, so only data that nothing will change is remembered: that which was given to
    ``hold``, and whatever ``get`` made from it.

    Attributes:
        call: What all folds share, such as the words of each document.
        threads: How many threads one fit may use.
        approximate: Whether trees of any target may come from the kernel, where rounding picks among tied splits.
        candidates: How many models will be scored on these rows. It is 0 for the refit of a winner.
        only_predicts: Whether each model is dropped once it has predicted, and is never shown to the user's code.
        steps: The ``step_keys`` of the candidate that is being fitted.
    """

    call: Cache = field(default_factory=Cache)
    threads: int = 1
    approximate: bool = False
    candidates: int = 1
    only_predicts: bool = False
    steps: tuple[int, ...] = ()
    _made: dict[int, tuple[Any, dict[str, tuple[Any, Any]]]] = field(default_factory=lambda: {id(None): (None, {})})

    def hold(self, data: T) -> T:
        """Promise that nothing will change this data, or any part of a tuple of data."""
        for part in _parts(data):
            self._made.setdefault(id(part), (part, {}))
        return data

    def holds(self, data: Any) -> bool:
        """Whether the data is shared, so that it must not be changed."""
        return id(data) in self._made

    def get(self, source: Any, name: str, key: tuple[Any, ...], make: Callable[[], T]) -> T:
        """What was last made from ``source`` under this name, if its key was the same. Otherwise it is made anew.

        With ``None`` for a source, the key alone decides.
        """
        if not self.holds(source):
            return make()
        made = self._made[id(source)][1]
        old_key, value = made.get(name, (None, None))
        if old_key is None or len(key) != len(old_key) or not all(map(_same, key, old_key)):
            self._release(made.pop(name, (None, None))[1], source)
            value = self.hold(make())
            made[name] = tuple(part.copy() if isinstance(part, np.ndarray) else part for part in key), value
        return value

    def _release(self, data: Any, source: Any) -> None:
        for part in _parts(data):
            if part is not source and part is not None:
                for _, value in self._made.pop(id(part), (None, {}))[1].values():
                    self._release(value, part)


def _parts(data: Any) -> tuple[Any, ...]:
    return data if type(data) is tuple else (data,)


def _same(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, np.ndarray):
        return one.dtype == other.dtype and np.array_equal(one, other, equal_nan=one.dtype.kind == "f")
    return one is other or (one == other) is True or (one == other) is np.True_


def settings_of(model: Any, *without: str) -> dict[str, Any]:
    """A model's own attributes, but for these parameters and the quick methods that stand in for those of its class."""
    kind = type(model)
    found = {n: v for n, v in vars(model).items() if n not in without and not callable(getattr(kind, n, None))}
    if without and "_other_params" in found:  # LightGBM keeps a second copy of each parameter that was set.
        found["_other_params"] = {name: value for name, value in found["_other_params"].items() if name not in without}
    return found
