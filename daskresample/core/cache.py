"""A bounded cache for work that blocks of draws share."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Cache:
    """Keeps the values used last. Threads share it; another process gets it empty."""

    def __init__(self, capacity: int = 4) -> None:
        self._capacity, self._lock = capacity, threading.RLock()
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """The value for this key, which is made if it is not here."""
        with self._lock:
            value: T = self._values.pop(key) if key in self._values else make()
            self._values[key] = value
            if len(self._values) > self._capacity:
                del self._values[next(iter(self._values))]
            return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._capacity,)
