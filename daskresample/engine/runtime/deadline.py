"""Gives up on a draw that takes too long, without ending the process that runs it."""

from __future__ import annotations

import ctypes
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from daskresample.engine.runtime.current_draw import Running, running

T = TypeVar("T")

_abandoned: list[threading.Thread] = []


class Overdue(Exception):
    """What was running when the time ran out, and where in its code."""

    def __init__(self, draws: range, stack: str) -> None:
        super().__init__(draws, stack)
        self.draws, self.stack = draws, stack


class _Abandoned(BaseException):
    """Ends an abandoned thread as soon as that runs Python code again."""


def within(timeout: float, work: Callable[[], T]) -> T:
    """Do the work in a thread of its own, and raise ``Overdue`` once one of its draws has had ``timeout`` seconds."""
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(work())
        except BaseException as error:
            answer.set_exception(error)

    thread = threading.Thread(target=run, daemon=True, name="daskresample-draw")
    thread.start()
    assert thread.ident is not None
    try:
        now: Running | None = None
        while not wait([answer], timeout - (now.seconds if now else 0)).done:
            if (now := running().get(thread.ident)) and now.seconds >= timeout:
                frame = sys._current_frames().get(thread.ident)
                raise Overdue(now.draws, "".join(traceback.format_stack(frame)) if frame else "")
    except BaseException:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(_Abandoned))
        _abandoned.append(thread)
        raise
    return answer.result()


def has_abandoned_draws() -> bool:
    """Whether a draw that was given up is still running in this process."""
    _abandoned[:] = [thread for thread in _abandoned if thread.is_alive()]
    return bool(_abandoned)
