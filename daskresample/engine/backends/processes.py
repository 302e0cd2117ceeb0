"""Local worker processes, kept warm between calls."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from typing import Any

from daskresample.engine.backends import worker_process
from daskresample.engine.backends.base import Backend, WorkerLost
from daskresample.engine.backends.mapped_job import MappedJob
from daskresample.engine.graph.nodes import Job, Outcome
from daskresample.engine.graph.tree import Bundle

_IDLE_SECONDS = 300
_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
    "LOKY_MAX_CPU_COUNT": "1",  # A model with n_jobs=-1 gets its own core only.
    "LOKY_MAX_MEMORY_LEAK_SIZE": str(2**62),  # loky would take mapped data for a leak and restart the worker.
}


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """A process started meanwhile inherits the mask, so Ctrl-C cannot interrupt its imports."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Its first start would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Worker:
    """One process behind an executor of its own, so that its death costs only the bundle it held."""

    def __init__(self) -> None:
        from loky import ProcessPoolExecutor

        self.executor = ProcessPoolExecutor(
            1,
            timeout=_IDLE_SECONDS,
            initializer=worker_process.start,
            initargs=(os.getpid(),),
            env=_ENVIRONMENT,
        )
        self.task: Future[Any] | None = None
        self._last_asked = time.monotonic()

    def submit(self, *call: Any) -> Future[Any]:
        before, self._last_asked = self._last_asked, time.monotonic()
        with _ctrl_c_deferred():
            try:
                self.task = self.executor.submit(*call)
            except BrokenExecutor:
                self.executor = _Worker().executor
                self.task = self.executor.submit(*call)
            if time.monotonic() - before >= _IDLE_SECONDS:
                # loky restarts a process that left when idle, but only watches for its death from the next call on.
                with suppress(BrokenExecutor):
                    self.executor.submit(int)
        return self.task

    @property
    def busy(self) -> bool:
        return self.task is not None and not self.task.done()

    def kill(self) -> None:
        self.executor.shutdown(kill_workers=True)


class _Reserve:
    """Workers between jobs. They are dismissed when a module is reloaded, as they hold its old code."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._specs: dict[str, Any] = {}
        self._since = 0.0

    @property
    def warm(self) -> bool:
        return bool(self._idle) and time.monotonic() - self._since < _IDLE_SECONDS

    def take(self, most: int) -> list[_Worker]:
        # object.__getattribute__ leaves lazily loaded modules asleep.
        specs = {
            name: object.__getattribute__(module, "__dict__").get("__spec__")
            for name, module in sys.modules.copy().items()
            if issubclass(type(module), type(sys))
        }
        with self._lock:
            if any(specs.get(name, spec) is not spec for name, spec in self._specs.items()):
                while self._idle:
                    self._idle.pop().kill()
            self._specs.update(specs)
            taken, self._idle = self._idle[:most], self._idle[most:]
        return taken

    def keep(self, workers: list[_Worker]) -> None:
        with self._lock:
            self._idle[:0] = workers
            self._since = time.monotonic()


RESERVE = _Reserve()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=RESERVE.reset)


class Processes(Backend):
    """Runs users' code, a bundle at a time in each process."""

    name = "processes"
    bundle_seconds = (0.01, 0.5)

    def __init__(self, job: Job, workers: int) -> None:
        self.workers = workers
        self._mapped_job = MappedJob.write(job)
        self._team = RESERVE.take(workers)

    def submit(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        futures: list[Future[Outcome]] = [Future() for _ in bundles]
        for future, bundle in zip(futures, bundles, strict=True):
            if all(worker.busy for worker in self._team):
                self._team.append(_Worker())
            worker = next(worker for worker in self._team if not worker.busy)
            worker.submit(worker_process.run, self._mapped_job, bundle).add_done_callback(partial(_relay, future))
        return futures

    def close(self) -> None:
        try:
            free = [worker for worker in self._team if not worker.busy]
            for worker in self._team:
                if worker not in free:
                    worker.kill()
            # Windows cannot delete a file while it is mapped.
            wait([worker.submit(worker_process.forget) for worker in free if _survived(worker)])
            RESERVE.keep([worker for worker in free if _survived(worker)])
        finally:
            self._mapped_job.remove()


def _survived(worker: _Worker) -> bool:
    return worker.task is None or not isinstance(worker.task.exception(), BrokenExecutor)


def _relay(future: Future[Outcome], task: Future[Outcome]) -> None:
    error = task.exception()
    if error is None:
        future.set_result(task.result())
    elif isinstance(error, BrokenExecutor):
        future.set_exception(WorkerLost("its worker process died, as after a crash or when memory runs out"))
    else:
        future.set_exception(error)
