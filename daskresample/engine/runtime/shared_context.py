"""Lets threads share a context manager that changes the whole process."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any


class SharedContext:
    """The first thread in enters the context and the last one out leaves it, so none undoes another."""

    def __init__(self, make: Callable[..., AbstractContextManager[Any]]) -> None:
        self._make = make
        self._lock = threading.Lock()
        self._holders = 0
        self._stack = ExitStack()

    @contextmanager
    def hold(self, *arguments: Any) -> Iterator[None]:
        """Stay inside the context, which is made from the first holder's arguments."""
        with self._lock:
            if not self._holders:
                self._stack.enter_context(self._make(*arguments))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._stack.close()
