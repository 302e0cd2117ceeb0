"""Starts local worker processes, and keeps them warm between calls."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from multiprocessing import resource_tracker
from typing import Any

import psutil

from daskresample.engine.backends import worker_process
from daskresample.engine.backends.loky_adapter import before_exit, executor

IDLE_SECONDS = 300
_DESCRIPTORS_PER_WORKER = 8
_SPARE_DESCRIPTORS = 24


class Worker:
    """One process behind an executor of its own, so that its death costs only the bundle it held.

    Attributes:
        first_memory: The bytes that it held after its first bundle.
    """

    def __init__(self) -> None:
        self._executor = executor(
            timeout=IDLE_SECONDS,
            initializer=worker_process.start,
            initargs=(os.getpid(),),
            env=worker_process.ENVIRONMENT,
        )
        self.first_memory: int | None = None
        self._dismissed = threading.Event()
        self._last_active = time.monotonic()
        launched: Future[Future[Any]] = Future()
        threading.Thread(target=self._launch, args=(launched,), daemon=True, name="daskresample-worker").start()
        self._task = launched.result()
        RESERVE.dismiss_at_exit()

    def _launch(self, launched: Future[Future[Any]]) -> None:
        """Linux ends the worker when the thread that started it ends, so this one waits for its dismissal."""
        try:
            if sys.platform != "win32":
                resource_tracker.ensure_running()  # Its first start would lift the mask.
                signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # Inherited, it shields the imports.
            launched.set_result(self._executor.submit(int))
        except BaseException as error:
            launched.set_exception(error)
        else:
            self._dismissed.wait()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Queue a call. If the process is gone, its future raises ``BrokenExecutor``."""
        try:
            task: Future[Any] = self._executor.submit(function, *arguments)
        except RuntimeError as error:
            task = Future()
            task.set_exception(BrokenExecutor(str(error)))
        self._task = task
        task.add_done_callback(self._touch)
        return task

    def _touch(self, _: Future[Any]) -> None:
        self._last_active = time.monotonic()

    @property
    def usable(self) -> bool:
        """Whether the process is alive, as far as is known, and not about to leave for idleness."""
        if not self._task.done():
            return True
        broken = isinstance(self._task.exception(), BrokenExecutor)
        return not broken and time.monotonic() - self._last_active < 0.9 * IDLE_SECONDS

    def dismiss(self) -> None:
        """Kill the process and wait for its end."""
        self._executor.shutdown(kill_workers=True)
        self._dismissed.set()

    def leave(self) -> None:
        """As the caller exits, kill a busy process. loky ends idle ones, but too late for a child process's exit."""
        if not self._task.done() or multiprocessing.parent_process() is not None:
            self._executor.shutdown(kill_workers=not self._task.done())


class _Reserve:
    """Workers between jobs. They are dismissed when a module is reloaded, as they hold its old code.

    Attributes:
        at_work: How many workers the running jobs of this process's threads may use.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.RLock()
        self._idle: list[Worker] = []
        self._specs: dict[str, Any] = {}
        self._exit_arranged = False
        self.at_work = 0

    @property
    def warm(self) -> bool:
        return any(worker.usable for worker in self._idle[:1])

    def take(self, most: int) -> list[Worker]:
        # object.__getattribute__ leaves lazily loaded modules asleep.
        specs = {
            name: object.__getattribute__(module, "__dict__").get("__spec__")
            for name, module in sys.modules.copy().items()
            if issubclass(type(module), type(sys))
        }
        with self.lock:
            reloaded = any(specs.get(name, spec) is not spec for name, spec in self._specs.items())
            self._specs.update(specs)
            for worker in [worker for worker in self._idle if reloaded or not worker.usable]:
                self._idle.remove(worker)
                worker.dismiss()
            taken, self._idle = self._idle[:most], self._idle[most:]
        return taken

    def keep(self, workers: list[Worker]) -> None:
        with self.lock:
            self._idle[:0] = workers

    def dismiss_at_exit(self) -> None:
        """Keep idle workers from holding up the end of this process."""
        if not self._exit_arranged:
            self._exit_arranged = True
            before_exit(self._leave)

    def _leave(self) -> None:
        while self._idle:
            self._idle.pop().leave()


RESERVE = _Reserve()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=RESERVE.reset)


def room_for_workers() -> int:
    """How many more workers this process's limit on open files allows."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if limit == resource.RLIM_INFINITY:
        return sys.maxsize
    return max(0, int(limit - psutil.Process().num_fds() - _SPARE_DESCRIPTORS) // _DESCRIPTORS_PER_WORKER)
