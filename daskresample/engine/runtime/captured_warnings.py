"""Carries warnings from draws to the caller: once per kind, with a count."""

from __future__ import annotations

import re
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from daskresample.core.errors import Message, warn
from daskresample.core.sklearn_adapter import tasks_keep_filters
from daskresample.engine.runtime.current_draw import current_draw
from daskresample.engine.runtime.shared_context import SharedContext

# Any number but a setting that closes a bracket, as in "iterations (200)" or "(max_iter=200)".
_NUMBER = re.compile(r"([(=]\d+\))|[-+]?\d[\d.,]*(?:e[-+]?\d+)?")
_MAX_KINDS = 50
_LISTED_DRAWS = 10
_thread = threading.local()


class CapturedWarning(NamedTuple):
    """A kind of warning. The category goes by name, so that it can be stored without pickle.

    Attributes:
        message: Its text: a ``Message``, unless it was read from a checkpoint.
        times: How often it was raised; 0 for one about the whole run.
        draws: The first draws that are known to have raised it: one more than a message lists.
    """

    category: str
    message: str
    times: int
    draws: tuple[int, ...] = ()

    @classmethod
    def of(cls, category: type[Warning], message: str, times: int) -> CapturedWarning:
        """A warning that no draw raised."""
        return cls(_name(category), message, times)


def tally(captured: Iterable[CapturedWarning]) -> tuple[CapturedWarning, ...]:
    """Add up the warnings that differ only in what they measured."""
    kinds: dict[tuple[str, str], CapturedWarning] = {}
    for warning in captured:
        kind = warning.category, _NUMBER.sub(r"#\1", warning.message)
        if kind in kinds:
            draws = tuple(sorted({*kinds[kind].draws, *warning.draws})[: _LISTED_DRAWS + 1])
            kinds[kind] = kinds[kind]._replace(times=kinds[kind].times + warning.times, draws=draws)
        elif len(kinds) < _MAX_KINDS:
            kinds[kind] = warning
    return tuple(kinds.values())


@contextmanager
def _route_by_thread() -> Iterator[None]:
    with warnings.catch_warnings(), tasks_keep_filters():
        show = warnings.showwarning

        def route(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
            if (caught := getattr(_thread, "caught", None)) is None:
                show(message, category, *where, **more)
            elif _is_error(getattr(_thread, "filters", ()), str(message), category, *where[:2]):
                raise message if isinstance(message, Warning) else category(message)
            else:
                draw = current_draw()
                caught.append(CapturedWarning(_name(category), Message(message), 1, () if draw is None else (draw,)))

        warnings.simplefilter("always")
        warnings.showwarning = route
        yield


_ROUTING = SharedContext(_route_by_thread)


def route_warnings() -> AbstractContextManager[None]:
    """Meanwhile, hand each warning in the process to its own thread's collection, if that has one."""
    return _ROUTING.hold()


@contextmanager
def collect_warnings() -> Iterator[list[CapturedWarning]]:
    """Collect the warnings that are routed to this thread."""
    outer, _thread.caught = getattr(_thread, "caught", None), []
    try:
        yield _thread.caught
    finally:
        _thread.caught = outer


@contextmanager
def capture_warnings() -> Iterator[list[CapturedWarning]]:
    """Collect this thread's warnings, though other threads may be doing the same."""
    with route_warnings(), collect_warnings() as caught:
        yield caught


@contextmanager
def raising_warnings(filters: Sequence[Any]) -> Iterator[None]:
    """While warnings are captured, raise those that these entries of ``warnings.filters`` make errors."""
    outer, _thread.filters = getattr(_thread, "filters", ()), filters
    try:
        yield
    finally:
        _thread.filters = outer


def _is_error(filters: Sequence[Any], text: str, category: type[Warning], filename: str = "", line: int = 0) -> bool:
    for action, message, kind, module, at in filters:
        if issubclass(category, kind) and _matches(message, text) and at in (0, line):  # noqa: SIM102
            if module is None or _matches(module, _module_running(filename)):
                return bool(action == "error")
    return False


def _matches(pattern: Any, text: str) -> bool:
    return pattern is None or bool(pattern == text if isinstance(pattern, str) else pattern.match(text))


def _module_running(filename: str) -> str:
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename != filename:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def reissue_warnings(captured: Iterable[CapturedWarning]) -> None:
    """Raise each kind of warning once, under the caller's own filters."""
    for category, message, times, draws in tally(captured):
        found = next((known for known in _descendants(Warning) if _name(known) == category), UserWarning)
        count = f" [{times:,} time{'s' if times != 1 else ''} in this run{_listed(draws)}]" if times else ""
        warn(Message(message, count), found)


def _listed(draws: Sequence[int]) -> str:
    numbers = ", ".join(map(str, draws[:_LISTED_DRAWS])) + (" and others" if len(draws) > _LISTED_DRAWS else "")
    return f", in draw{'s' if len(draws) > 1 else ''} {numbers}" if draws else ""


def _name(category: type[Warning]) -> str:
    return f"{category.__module__}.{category.__name__}"


def _descendants(category: type[Warning]) -> Iterator[type[Warning]]:
    yield category
    for child in reversed(category.__subclasses__()):
        yield from _descendants(child)
