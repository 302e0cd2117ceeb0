"""The life of a local worker process."""

from __future__ import annotations

import ctypes
import faulthandler
import gc
import mmap
import os
import signal
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import psutil

from daskresample.core import pickling
from daskresample.core.errors import DrawError
from daskresample.engine.backends.in_process import run_bundle
from daskresample.engine.backends.mapped_job import MappedJob
from daskresample.engine.graph.nodes import Job, Outcome, portable
from daskresample.engine.graph.tree import Bundle
from daskresample.engine.runtime.caller_state import reseed_global_generators
from daskresample.engine.runtime.current_draw import running
from daskresample.engine.runtime.deadline import has_abandoned_draws
from daskresample.engine.runtime.native_threads import CORE_COUNT

ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
    CORE_COUNT: "1",  # A model with n_jobs=-1 gets its own core only.
}
_PR_SET_PDEATHSIG = 1

_held: dict[MappedJob, Job] = {}
_mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


class Reply(NamedTuple):
    """What a bundle came to, the bytes that the worker then held by itself, and whether a draw is stuck in it."""

    value: Outcome | Exception
    memory: int
    stuck: bool


def serve(pipe: Connection, caller: int, idle_seconds: float) -> None:
    """Answer calls until none comes for a while. Leave Ctrl-C to the caller, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    faulthandler.enable()
    if sys.platform == "linux":  # The kernel can end a draw that holds the GIL, which a thread cannot.
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    sending, busy = threading.Lock(), threading.Event()

    def send(kind: str, value: Any) -> None:
        message = pickling.dumps((kind, value))
        with sending:
            pipe.send_bytes(message)

    threading.Thread(target=_watch, args=(caller, busy, send), daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while pipe.poll(idle_seconds):
            function, arguments = pipe.recv()
            busy.set()
            try:
                send("value", function(*arguments))
            except Exception as error:
                send("error", portable(error))
            busy.clear()


def open_job(mapped_job: MappedJob, environment: dict[str, str]) -> None:
    """Take on the caller's environment variables and read its job."""
    wanted = environment | ENVIRONMENT
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in wanted.items() if os.environ.get(name) != value})
    modules = len(sys.modules)
    _read(mapped_job)
    if len(sys.modules) != modules:
        reseed_global_generators()


def run(mapped_job: MappedJob, bundle: Bundle) -> Reply:
    """Run a bundle. An error is returned, without its frames, which hold the data."""
    try:
        return Reply(run_bundle(_read(mapped_job), bundle), _memory(), has_abandoned_draws())
    except Exception as error:
        if not isinstance(error, DrawError):
            error.add_note(f"\nThe worker's traceback:\n{traceback.format_exc()}")
        return Reply(error.with_traceback(None), _memory(), has_abandoned_draws())


def forget() -> int | None:
    """Let go of the job. Returns the memory still held, or ``None`` if something keeps the job's file mapped."""
    _held.clear()
    if _mappings:
        gc.collect()
        gc.freeze()  # What is left is mostly the libraries, which take a tenth of a second to search.
    return None if _mappings else _memory()


def _read(mapped_job: MappedJob) -> Job:
    if mapped_job not in _held:
        mapping = mapped_job.map()
        _mappings.add(mapping)
        _held[mapped_job] = mapped_job.read(mapping)
    return _held[mapped_job]


_this_process = cache(psutil.Process)


def _memory() -> int:
    usage = _this_process().memory_info()
    return int(getattr(usage, "private", usage.rss - getattr(usage, "shared", 0)))


def _watch(caller: int, busy: threading.Event, send: Callable[[str, Any], None]) -> None:
    """Report what is running, which is also a sign of life, for as long as the caller is there."""
    with suppress(psutil.NoSuchProcess, OSError):
        process = psutil.Process(caller)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
            if busy.is_set():
                send("running", list(running().values()))
    os._exit(1)
