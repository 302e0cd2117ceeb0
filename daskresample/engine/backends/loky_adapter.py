"""Every undocumented name of loky, and of the standard library beneath it, that the package uses."""

from __future__ import annotations

import importlib
import sys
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


def executor(**options: Any) -> Any:
    """loky's executor of one worker, with loky's own start method if that can be found, or else joblib's."""
    own = getattr(_import("loky.backend.context"), "ctx_loky", None)
    return _import("loky").ProcessPoolExecutor(1, context=own, **options)


def remove_if_killed(path: str, wanted: bool = True) -> None:
    """Have loky's tracker, which outlives a killed caller, delete a file then. Without it the file stays."""
    with suppress(ImportError, AttributeError):
        tracker = _import("loky.backend.resource_tracker")
        (tracker.register if wanted else tracker.unregister)(path, "file")


def disable_leak_check() -> None:
    """In a worker, stop loky from taking mapped data for a leak. If it still does, the worker restarts needlessly."""
    if (module := sys.modules.get("loky.process_executor")) is not None:
        vars(module)["_MAX_MEMORY_LEAK_SIZE"] = sys.maxsize


def before_exit(function: Callable[[], None]) -> None:
    """Call a function before this process waits for its workers to end, which ``atexit`` is too late for.

    Call this after an executor has started. A child of ``multiprocessing`` waits in one place, and a main
    process in another. Without the hook for that one, its exit waits for workers that are still starting.
    """
    util.Finalize(None, function, exitpriority=100)
    with suppress(AttributeError, RuntimeError):
        threading._register_atexit(function)  # type: ignore[attr-defined]
