"""The life of a local worker process."""

from __future__ import annotations

import os
import signal
import threading
import time

import psutil

from daskresample.engine.backends.in_process import run_bundle
from daskresample.engine.backends.shipment import Shipment
from daskresample.engine.graph import Bundle
from daskresample.engine.nodes import Job, Outcome

_held: dict[Shipment, Job] = {}


def start(caller: int) -> None:
    """Leave Ctrl-C to the caller, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_watch, args=(caller,), daemon=True).start()


def run(shipment: Shipment, bundle: Bundle) -> Outcome:
    """Run a bundle, reading its job if this is the first."""
    if shipment not in _held:
        _held[shipment] = shipment.read()
    return run_bundle(_held[shipment], bundle)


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
