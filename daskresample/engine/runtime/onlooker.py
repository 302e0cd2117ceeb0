"""Lets a job follow the rounds of the call that it runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class Onlooker:
    """Is told how a call's rounds go. It may end the call by raising.

    Attributes:
        so_far: Gives the call's result from the draws that are done, if the call can give one.
    """

    so_far: Callable[[], Any] | None = None

    def begin(self, name: str, draws: int) -> None:
        """The call of this name has checked its arguments, and is about to run up to so many more draws."""

    def advance(self, draws: int) -> None:
        """So many more are done. It is called at least once a second, while draws are waited for."""


_current: ContextVar[Onlooker | None] = ContextVar("onlooker", default=None)
onlooker = _current.get


@contextmanager
def watched_by(watcher: Onlooker | None) -> Iterator[None]:
    """Within the block, this thread's calls report to the onlooker."""
    token = _current.set(watcher)
    try:
        yield
    finally:
        _current.reset(token)
