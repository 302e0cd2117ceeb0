"""The life of a local worker process."""

from __future__ import annotations

import os
import signal
import threading
import time

import psutil

from daskresample.engine.backends.in_process import run_bundle
from daskresample.engine.backends.mapped_job import MappedJob
from daskresample.engine.graph.nodes import Job, Outcome
from daskresample.engine.graph.tree import Bundle

_held: dict[MappedJob, Job] = {}


def start(caller: int) -> None:
    """Leave Ctrl-C to the caller, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_watch, args=(caller,), daemon=True).start()


def run(mapped_job: MappedJob, bundle: Bundle) -> Outcome:
    """Run a bundle, reading its job if this is the first."""
    if mapped_job not in _held:
        _held[mapped_job] = mapped_job.read()
    return run_bundle(_held[mapped_job], bundle)


def forget() -> None:
    """Let go of the job's memory and its file."""
    _held.clear()


def _watch(caller: int) -> None:
    try:
        process = psutil.Process(caller)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    except psutil.NoSuchProcess:
        pass
    os._exit(1)
