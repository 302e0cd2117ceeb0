"""Turns the measured cost of a draw into the time and memory of a whole run."""

from __future__ import annotations

import math
import time
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

from daskresample.core.plan import Plan
from daskresample.engine.backends.base import Backend
from daskresample.engine.backends.cluster import Cluster
from daskresample.engine.backends.connection import connect
from daskresample.engine.backends.worker_pool import RESERVE
from daskresample.engine.cost.probes import peak_memory
from daskresample.engine.graph.nodes import Job, choose_shortcuts, inside_node
from daskresample.engine.runtime.serialization import pack
from daskresample.engine.scheduling.placement import COLD_START, local_workers
from daskresample.engine.settings import Engine

# The share of a run that scheduling takes once cheap draws are fused.
_FUSED_OVERHEAD = 0.02
_QUICK_SET_UP = 1.0


class Work(NamedTuple):
    """What a run has to do.

    Attributes:
        seconds: The time of one draw, and ``memory`` the bytes that a worker needs for it.
        set_up: The time spent before the first draw, on one core.
        held: The bytes that the caller holds: the data, the shortcut's fit and the result.
    """

    draws: int
    seconds: float
    memory: float
    set_up: float = 0.0
    held: float = 0.0
    threaded: bool = False


@dataclass(frozen=True)
class Capacity:
    """What an engine has to offer just now.

    Attributes:
        start: The seconds before its worker processes are ready.
    """

    workers: int
    cluster: bool
    node_seconds: float
    start: float
    batch_size: int | str

    @classmethod
    def of(cls, engine: Engine) -> Capacity:
        """Ask the engine's cluster, or look at this machine."""
        if inside_node():
            return cls(1, False, Backend.node_seconds, 0.0, engine.batch_size)
        with connect(engine) as client:
            if client is None:
                start = 0.0 if RESERVE.warm else COLD_START
                return cls(local_workers(engine), False, Backend.node_seconds, start, engine.batch_size)
            with closing(Cluster(Job(()), client)) as cluster:
                return cls(cluster.workers, True, cluster.node_seconds, 0.0, engine.batch_size)

    def with_workers(self, workers: int) -> Capacity:
        """The same, with another number of equally fast workers."""
        return replace(self, workers=workers)

    def seconds(self, work: Work) -> float:
        """The time on the clock."""
        if isinstance(self.batch_size, int):
            batch, overhead = self.batch_size, self.node_seconds / self.batch_size
        else:
            batch, overhead = 1, min(self.node_seconds, _FUSED_OVERHEAD * work.seconds)
        each = work.seconds + overhead
        spread = each * min(work.draws, batch * math.ceil(work.draws / batch / self.workers))
        if self.cluster:
            return work.set_up + spread + self.node_seconds
        # A local job stays in the caller unless starting the pool pays.
        return work.set_up + min(each * work.draws, spread + self.start * (not work.threaded))

    def memory(self, work: Work) -> int:
        """The bytes in use at the peak, over the caller and all workers, beyond idle interpreters."""
        return int(work.held + min(self.workers, work.draws) * work.memory)


def set_up(plan: Plan, engine: Engine) -> tuple[Plan, float, int]:
    """Choose the plan's shortcut. Returns the plan as it would run, and the seconds and bytes that takes."""
    job = Job((plan,))
    began = time.perf_counter()
    with peak_memory() as peak:
        (ready,) = choose_shortcuts(job, engine.shortcuts).plans
    if (seconds := time.perf_counter() - began) < _QUICK_SET_UP:  # Again, without the imports and the tracer.
        began = time.perf_counter()
        choose_shortcuts(job, engine.shortcuts)
        seconds = time.perf_counter() - began
    return ready, seconds, peak[0] if ready.shortcut else 0


def data_bytes(plan: Plan) -> int:
    """The size of the plan's data, as it would travel."""
    return sum(frame.nbytes for frame in pack(plan.data))
