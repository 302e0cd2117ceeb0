"""Every undocumented name of loky, and of the standard library beneath it, that the package uses."""

from __future__ import annotations

import importlib
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import context, util
from typing import Any


def _import(name: str) -> Any:
    """loky and joblib's copy of it register their start method under one name. joblib keeps that.

    Its workers would otherwise report to the wrong tracker of files, which prints an error for each mapped array.
    """
    methods = getattr(context, "_concrete_contexts", {})
    before = dict(methods)
    module = importlib.import_module(name)
    methods.update(before)
    return module


def start_process(target: Callable[..., None], arguments: tuple[Any, ...], environment: dict[str, str]) -> Any:
    """A fresh interpreter that calls a function. Unlike one of ``multiprocessing``, it never imports ``__main__``."""
    process = _import("loky.backend.process").LokyProcess(target=target, args=arguments, env=environment)
    process.start()
    return process


def remove_if_killed(path: str, wanted: bool = True) -> None:
    """Have loky's tracker, which outlives a killed caller, delete a file then. Without it the file stays."""
    with suppress(ImportError, AttributeError):
        tracker = _import("loky.backend.resource_tracker")
        (tracker.register if wanted else tracker.unregister)(path, "file")


def before_exit(function: Callable[[], None]) -> None:
    """Call a function before this process waits for its workers to end, which ``atexit`` is too late for.

    A child of ``multiprocessing`` waits in one place, and a main process in another. Without the hook for that
    one, its exit waits until the workers leave for idleness.
    """
    util.Finalize(None, function, exitpriority=100)
    with suppress(AttributeError, RuntimeError):
        threading._register_atexit(function)  # type: ignore[attr-defined]
