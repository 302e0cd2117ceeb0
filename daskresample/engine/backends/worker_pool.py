"""Starts local worker processes, and keeps them warm between calls."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import wait
from typing import Any
from weakref import WeakSet

import psutil

from daskresample.core import pickling
from daskresample.engine.backends import worker_process
from daskresample.engine.backends.loky_adapter import before_exit, start_process
from daskresample.engine.runtime.current_draw import Running

IDLE_SECONDS = 300
_DESCRIPTORS_PER_WORKER = 2
_SPARE_DESCRIPTORS = 24


class Worker:
    """One process at the end of a pipe, which answers calls in turn. Its death costs only the bundle it held.

    Attributes:
        first_memory: The bytes that it held after its first bundle.
        running: What it was evaluating when it last reported.
    """

    def __init__(self) -> None:
        self.first_memory: int | None = None
        self.running: list[Running] = []
        self._calls: deque[Future[Any]] = deque()
        self._lock, self._gone, self._has_answered = threading.Lock(), False, False
        self._heard = time.monotonic()
        launched: Future[None] = Future()
        self._listener = threading.Thread(target=self._live, args=(launched,), daemon=True, name="daskresample-worker")
        self._listener.start()
        launched.result()
        RESERVE.dismiss_at_exit(self)

    def _live(self, launched: Future[None]) -> None:
        """Linux ends the worker when the thread that started it ends, so this one stays to hear its answers."""
        try:
            if sys.platform != "win32":
                resource_tracker.ensure_running()  # Its first start would lift the mask.
                signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # Inherited, it shields the imports.
            self._pipe, theirs = Pipe()
            with theirs:
                arguments = theirs, os.getpid(), IDLE_SECONDS
                self._process = start_process(worker_process.serve, arguments, worker_process.ENVIRONMENT)
        except BaseException as error:
            launched.set_exception(error)
            return
        launched.set_result(None)
        with suppress(EOFError, OSError):
            while True:  # A process that the worker started may keep the pipe open, so its end is looked for too.
                if wait([self._pipe], 1):
                    self._hear(self._pipe.recv_bytes())
                elif not self._process.is_alive():
                    break
        self._process.join(1)
        self._kill()
        self._process.join()
        with self._lock:
            self._gone = True
            self._pipe.close()
        while self._calls:
            self._calls.popleft().set_exception(BrokenExecutor("the worker process is gone"))

    def _hear(self, message: bytes) -> None:
        self._heard, self._has_answered, self.running = time.monotonic(), True, []
        try:
            kind, value = pickling.loads(message)
        except Exception as error:
            kind, value = "error", error
        if kind == "running":
            self.running = value
        elif kind == "error":
            self._calls.popleft().set_exception(value)
        else:
            self._calls.popleft().set_result(value)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Queue a call. If the process is gone, its future raises ``BrokenExecutor``."""
        task: Future[Any] = Future()
        with self._lock:
            if not self._gone:
                self._heard = self._heard if self._calls else time.monotonic()
                self._calls.append(task)
                with suppress(OSError):
                    self._pipe.send((function, arguments))
                return task
        task.set_exception(BrokenExecutor("the worker process is gone"))
        return task

    @property
    def silence(self) -> float:
        """For how many seconds it has owed a sign of life: it is stopped, or in code that holds Python's lock."""
        return time.monotonic() - self._heard if self._calls and self._has_answered else 0.0

    @property
    def usable(self) -> bool:
        """Whether the process is alive, as far as is known, and not about to leave for idleness."""
        return not self._gone and bool(self._calls or time.monotonic() - self._heard < 0.9 * IDLE_SECONDS)

    def dismiss(self, patience: float = 0.0) -> None:
        """Kill the process, unless it ends within so many seconds, and wait for its end."""
        self._listener.join(patience)
        self._kill()
        self._listener.join()

    def leave(self) -> None:
        """Tell an idle process to end, so that its exit handlers run. Kill any other."""
        if self._calls:
            self._kill()
        else:
            self.submit(sys.exit)

    def _kill(self) -> None:
        if self._process.is_alive():
            with suppress(psutil.Error):
                process = psutil.Process(self._process.pid)
                for each in [*process.children(recursive=True), process]:
                    with suppress(psutil.Error):
                        each.kill()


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
        self._started: WeakSet[Worker] = WeakSet()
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

    def dismiss_at_exit(self, worker: Worker) -> None:
        """Keep a worker from holding up the end of this process."""
        self._started.add(worker)
        if not self._exit_arranged:
            self._exit_arranged = True
            before_exit(self._leave)

    def _leave(self) -> None:
        workers = list(self._started)
        for worker in workers:
            worker.leave()
        for worker in workers:
            worker.dismiss(patience=1)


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
