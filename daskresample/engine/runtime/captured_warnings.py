"""Carries warnings from draws to the caller: once per kind, with a count."""

from __future__ import annotations

import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from daskresample.core.errors import warn
from daskresample.engine.runtime.shared_context import SharedContext

_NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?")
_MAX_KINDS = 50
_thread = threading.local()


class CapturedWarning(NamedTuple):
    """A kind of warning. The category goes by name, so that it can be stored without pickle."""

    category: str
    message: str
    times: int


def tally(captured: Iterable[CapturedWarning]) -> tuple[CapturedWarning, ...]:
    """Add up the notices that differ only in their numbers."""
    kinds: dict[tuple[str, str], CapturedWarning] = {}
    for warning in captured:
        kind = warning.category, _NUMBER.sub("#", warning.message)
        if kind in kinds:
            kinds[kind] = kinds[kind]._replace(times=kinds[kind].times + warning.times)
        elif len(kinds) < _MAX_KINDS:
            kinds[kind] = warning
    return tuple(kinds.values())


@contextmanager
def _route_by_thread() -> Iterator[None]:
    with warnings.catch_warnings():
        show = warnings.showwarning

        def route(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
            if (caught := getattr(_thread, "caught", None)) is None:
                show(message, category, *where, **more)
            else:
                caught.append(CapturedWarning(_name(category), str(message), 1))

        warnings.simplefilter("always")
        warnings.showwarning = route
        yield


_ROUTING = SharedContext(_route_by_thread)


@contextmanager
def capture_warnings() -> Iterator[list[CapturedWarning]]:
    """Collect this thread's warnings, though other threads may be doing the same."""
    outer, _thread.caught = getattr(_thread, "caught", None), []
    try:
        with _ROUTING.hold():
            yield _thread.caught
    finally:
        _thread.caught = outer


def reissue_warnings(captured: Iterable[CapturedWarning]) -> None:
    """Raise each kind of warning once, under the caller's own filters."""
    for category, message, times in tally(captured):
        found = next((known for known in _descendants(Warning) if _name(known) == category), UserWarning)
        warn(f"{message} [{times:,} time{'s' * (times != 1)} in this run]", found)


def _name(category: type[Warning]) -> str:
    return f"{category.__module__}.{category.__name__}"


def _descendants(category: type[Warning]) -> Iterator[type[Warning]]:
    yield category
    for child in reversed(category.__subclasses__()):
        yield from _descendants(child)
