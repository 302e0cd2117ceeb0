"""Decides where the next draws of a job run, and holds those backends open."""

from __future__ import annotations

import math
import multiprocessing
import os
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import psutil

from daskresample.core.errors import Message, warn
from daskresample.engine.backends.base import Backend
from daskresample.engine.backends.cluster import Cluster
from daskresample.engine.backends.in_process import Serial, SharedGraph, Threads
from daskresample.engine.backends.processes import Processes
from daskresample.engine.backends.worker_pool import RESERVE
from daskresample.engine.graph.nodes import Job
from daskresample.engine.scheduling.pacing import Pace
from daskresample.engine.settings import Engine

# The saving, in seconds, that is worth starting processes, waking warm ones, and starting threads.
COLD_START = 1.0
_WARM_START = 0.015
_THREAD_START = 0.004


@cache
def cores() -> int:
    """The cores this process may use, within its affinity and its container's quota."""
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


def own_cores() -> int:
    """The cores to use by default. A process of someone else's pool shares them with its siblings."""
    if multiprocessing.parent_process() is None:
        return cores()
    return max(1, cores() // _siblings(os.getppid(), int(time.monotonic())))


def local_workers(engine: Engine) -> int:
    """How many cores a local run may use. A daemon process can have no children, so it gets one."""
    return 1 if multiprocessing.current_process().daemon else engine.workers or own_cores()


@lru_cache(maxsize=1)
def _siblings(parent: int, _second: int) -> int:
    count = 0
    with suppress(psutil.Error):
        for child in psutil.Process(parent).children():
            with suppress(psutil.Error):
                count += "resource_tracker" not in " ".join(child.cmdline() or ["resource_tracker"])
    return max(1, count)


class Placement:
    """Starts a local job in the caller, and moves it to a pool once that is seen to pay.

    Args:
        client: The cluster's client, or ``None`` for this machine.
        workers: Local cores to use.
        isolate: Whether users' code must run in worker processes however short the job.
        share: Whether to leave to other threads' jobs the cores that they are using.
    """

    # Time that earlier calls would have saved on a warm pool. Many middling calls thus start one.
    _forgone = 0.0

    def __init__(self, job: Job, client: Any, workers: int, isolate: bool, share: bool) -> None:
        self._job, self._client, self._workers, self.isolate = job, client, workers, isolate
        self._open: dict[str, Backend] = {}
        self._share, self._saving = share, 0.0

    def choose(self, index: int, pace: Pace, left: int) -> Backend:
        """The backend for the next of the ``left`` draws of plan ``index``."""
        if self._client is not None:
            cluster = self._backend("cluster")
            assert isinstance(cluster, Cluster)
            evaluator = None if pace.partitions else self._job.plans[index].evaluator
            if evaluator is None or evaluator.refits or not evaluator.threaded or cluster.suits_shortcut():
                return cluster
            self._client = None
            self._open.pop("cluster").close()
            warn(
                "The shortcut ran on this machine, since the workers lack the memory for its working copies of the "
                "data. Give them more, or pass the data as Dask collections.",
                RuntimeWarning,
            )
        if pace.partitions:
            return self._backend("graph")
        if self._workers == 1:
            return self._backend("serial")
        longest = min(left, math.ceil(left / pace.stride / self._workers) * pace.stride)
        saving = (pace.seconds or 0.0) * (left - longest)
        if self._job.on_threads(index):
            return self._backend("threads" if saving > _THREAD_START or "threads" in self._open else "serial")
        if self.isolate or "processes" in self._open:
            return self._backend("processes")
        needed = _WARM_START if RESERVE.warm else max(COLD_START - Placement._forgone, _WARM_START)
        if pace.timed > needed / 20:
            self._saving = max(self._saving, saving)
            if saving > needed:
                return self._backend("processes")
        return self._backend("serial")

    def patience(self, index: int) -> float | None:
        """How long an untimed draw may hold the caller before the other cores are put to work."""
        if self._workers == 1:
            return None
        return _THREAD_START if self._job.on_threads(index) else _WARM_START if RESERVE.warm else COLD_START / 2

    def beside_caller(self, index: int, left: int) -> tuple[Backend, int]:
        """The pool that takes the ``left`` bundles while the caller runs one, and how many of its workers stay idle.

        Where one bundle would be left over to run alone at the end, it shares the cores with the first ones instead.
        """
        pool = self._backend("threads" if self._job.on_threads(index) else "processes")
        return pool, 0 if left % self._workers == 0 and self._workers == cores() else 1

    def native_threads(self) -> int:
        """How many threads a draw may start while the pool is at work."""
        side_by_side = max(math.ceil(plan.scheme.n_draws / plan.evaluator.stride) for plan in self._job.plans)
        return max(1, min(self._workers, cores()) // side_by_side)

    def serial(self) -> Backend:
        """The calling thread."""
        return self._backend("serial")

    def stay_in_caller(self, reason: Exception) -> None:
        """Give up the local pool for the rest of the job, and say why."""
        self._workers = 1
        self._open.pop("processes").close(failed=True)
        warn(Message("The draws ran in this process, on one core. ", reason))

    def __enter__(self) -> Placement:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """Close every backend that was used."""
        Placement._forgone = 0.0 if "processes" in self._open else Placement._forgone + self._saving
        while self._open:
            self._open.popitem()[1].close(failed=error is not None)

    def _backend(self, name: str) -> Backend:
        if name not in self._open:
            self._open[name] = self._start(name)
        return self._open[name]

    def _start(self, name: str) -> Backend:
        if name == "cluster":
            return Cluster(replace(self._job, threads=1), self._client)
        if name == "graph":
            return SharedGraph(self._job, self._workers)
        if name == "processes":
            spare = self.native_threads()
            return Processes(replace(self._job, threads=spare, threads_per_fit=spare), self._workers, self._share)
        forests = any(plan.evaluator.refits for plan in self._job.plans) and self._job.on_threads(0)
        if name == "threads":  # Twice its share, so that the last fits to finish leave no core idle.
            spare = min(self._workers, 2 * self.native_threads()) if forests else 1
            return Threads(replace(self._job, threads_per_fit=spare), self._workers)
        return Serial(replace(self._job, threads_per_fit=self._workers) if forests else self._job)
