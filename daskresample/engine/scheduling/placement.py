"""Decides where the next draws of a job run, and holds those backends open."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

from daskresample.engine.backends.base import Backend
from daskresample.engine.backends.cluster import Cluster
from daskresample.engine.backends.in_process import Serial, Threads
from daskresample.engine.backends.processes import RESERVE, Processes
from daskresample.engine.graph.nodes import Job
from daskresample.engine.scheduling.pacing import Pace

# The saving, in seconds, that is worth starting processes, waking warm ones, and starting threads.
COLD_START = 1.0
_WARM_START = 0.015
_THREAD_START = 0.004


@cache
def cores() -> int:
    """The cores this process may use, within its affinity and its container's quota."""
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


class Placement:
    """Starts a local job in the caller, and moves it to a pool once that is seen to pay.

    Args:
        client: The cluster's client, or ``None`` for this machine.
        workers: Local cores to use.
        isolate: Whether users' code must run in worker processes however short the job.
    """

    # Time that earlier calls would have saved on a warm pool. Many middling calls thus start one.
    _forgone = 0.0

    def __init__(self, job: Job, client: Any, workers: int, isolate: bool) -> None:
        self._job, self._client, self._workers, self._isolate = job, client, workers, isolate
        self._open: dict[str, Backend] = {}
        self._saving = 0.0

    def choose(self, index: int, pace: Pace, left: int) -> Backend:
        """The backend for the next of the ``left`` draws of plan ``index``."""
        if self._client is not None:
            return self._backend("cluster")
        if self._workers == 1:
            return self._backend("serial")
        saving = (pace.seconds or 0.0) * (left - -(-left // self._workers))
        if self._job.plans[index].evaluator.threaded:
            return self._backend("threads" if saving > _THREAD_START or "threads" in self._open else "serial")
        if self._isolate or "processes" in self._open:
            return self.processes()
        needed = _WARM_START if RESERVE.warm else max(COLD_START - Placement._forgone, _WARM_START)
        if pace.timed > needed / 20:
            self._saving = max(self._saving, saving)
            if saving > needed:
                return self.processes()
        return self._backend("serial")

    def patience(self, index: int) -> float | None:
        """How long an untimed draw may hold the caller before the other cores are put to work."""
        if self._workers == 1 or self._job.plans[index].evaluator.threaded:
            return None
        return _WARM_START if RESERVE.warm else COLD_START / 2

    def processes(self) -> Backend:
        """The local pool."""
        return self._backend("processes")

    def close(self) -> None:
        """Close every backend that was used."""
        Placement._forgone = 0.0 if "processes" in self._open else Placement._forgone + self._saving
        while self._open:
            self._open.popitem()[1].close()

    def _backend(self, name: str) -> Backend:
        if name not in self._open:
            self._open[name] = self._start(name)
        return self._open[name]

    def _start(self, name: str) -> Backend:
        if name == "cluster":
            return Cluster(replace(self._job, threads=1), self._client)
        if name == "processes":
            draws = max(plan.scheme.n_draws for plan in self._job.plans)
            threads = max(1, min(self._workers, cores()) // draws)
            return Processes(replace(self._job, threads=threads), self._workers)
        return Threads(self._job, self._workers) if name == "threads" else Serial(self._job)
