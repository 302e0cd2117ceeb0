"""Carries warnings from draws to the caller: once per kind, with a count."""

from __future__ import annotations

import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from daskresample.core.errors import warn
from daskresample.engine.shared_context import SharedContext

_NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?")
_MAX_KINDS = 50
_thread = threading.local()


class Notice(NamedTuple):
    """A kind of warning. The category goes by name, so that it can be stored without pickle."""

    category: str
    message: str
    times: int


def tally(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Add up the notices that differ only in their numbers."""
    kinds: dict[tuple[str, str], Notice] = {}
    for notice in notices:
        kind = notice.category, _NUMBER.sub("#", notice.message)
        if kind in kinds:
            kinds[kind] = kinds[kind]._replace(times=kinds[kind].times + notice.times)
        elif len(kinds) < _MAX_KINDS:
            kinds[kind] = notice
    return tuple(kinds.values())


@contextmanager
def _route_by_thread() -> Iterator[None]:
    with warnings.catch_warnings():
        show = warnings.showwarning

        def route(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
            if (heard := getattr(_thread, "heard", None)) is None:
                show(message, category, *where, **more)
            else:
                heard.append(Notice(_name(category), str(message), 1))

        warnings.simplefilter("always")
        warnings.showwarning = route
        yield


_ROUTING = SharedContext(_route_by_thread)


@contextmanager
def listen() -> Iterator[list[Notice]]:
    """Collect this thread's warnings, though other threads may be doing the same."""
    outer, _thread.heard = getattr(_thread, "heard", None), []
    try:
        with _ROUTING.hold():
            yield _thread.heard
    finally:
        _thread.heard = outer


def announce(notices: Iterable[Notice]) -> None:
    """Raise each kind of warning once, under the caller's own filters."""
    for category, message, times in tally(notices):
        found = next((known for known in _descendants(Warning) if _name(known) == category), UserWarning)
        warn(f"{message} [{times:,} time{'s' * (times != 1)} in this run]", found)


def _name(category: type[Warning]) -> str:
    return f"{category.__module__}.{category.__name__}"


def _descendants(category: type[Warning]) -> Iterator[type[Warning]]:
    yield category
    for child in reversed(category.__subclasses__()):
        yield from _descendants(child)
