"""The whole graph as one ``Delayed``, for the caller's own scheduler."""

from __future__ import annotations

import time
import uuid
from dataclasses import replace
from typing import Any

from dask.delayed import Delayed

from daskresample.core import pickling
from daskresample.core.arguments import check_choice
from daskresample.engine.dask_adapter import List, Task, TaskRef, on_cluster_worker
from daskresample.engine.graph.finalize import Account, Finish, record
from daskresample.engine.graph.nodes import Job, Outcome, choose_shortcuts
from daskresample.engine.graph.partitions import Graph, Partitions
from daskresample.engine.graph.tree import Bundle, add_subtrees
from daskresample.engine.runtime.caller_state import unwrap, wrap
from daskresample.engine.runtime.serialization import SerializedJob
from daskresample.engine.settings import Engine

_AUTO_NODES = 256
_READ_AHEAD = 8


def is_lazy(lazy: Any, engine: Engine) -> bool:
    """Check ``lazy``. If it is true, refuse the settings that only an eager run can honour."""
    if not check_choice("lazy", lazy, (False, True)):
        return False
    for name in ("client", "workers", "checkpoint"):
        if (value := getattr(engine, name)) is not None:
            raise ValueError(
                f"lazy=True leaves the running to your own scheduler, so the engine cannot set {name}. "
                f"Got {name}={value!r}. Drop one of the two."
            )
    return True


def delay(job: Job, finish: Finish[Any], engine: Engine, partitions: Partitions | None = None) -> Delayed:
    """Build the graph without fitting or timing anything."""
    token = uuid.uuid4().hex
    data, began, result = f"data:{job.name}-{token}", f"clock-{token}", f"result:{job.name}-{token}"
    graph: Graph = {
        began: Task(began, time.time),
        data: Task(data, _open, wrap(job), engine.shortcuts, TaskRef(began)),
    }
    bundles = []
    for index, plan in enumerate(job.plans):
        n_draws = plan.scheme.n_draws
        size = -(-n_draws // _AUTO_NODES) if engine.batch_size == "auto" else engine.batch_size
        bundles.append(Bundle(index, range(n_draws), 1 if partitions else size, partitions))
    outcomes = List(*map(TaskRef, add_subtrees(graph, bundles, job, TaskRef(data), token, _READ_AHEAD)))
    graph[result] = Task(result, _finish, pickling.dumps(finish), TaskRef(data), outcomes, TaskRef(began))
    return Delayed(result, graph)


def _open(serialized: SerializedJob, shortcuts: bool, _began: float) -> Job:
    return replace(choose_shortcuts(unwrap(serialized), shortcuts), threads=1, size=sum(map(len, serialized)))


def _finish(finish: bytes, job: Job, outcomes: list[Outcome], began: float) -> Any:
    places = outcomes[0].places
    assert job.state is not None
    last_step = pickling.loads(finish, job.state.classes)
    accounts = [Account().add(outcome, outcome.stop - outcome.start) for outcome in outcomes]
    workers = len(places)
    if on_cluster_worker():  # A worker replaces each thread that leaves its pool, so more can be seen than ran at once.
        from distributed import get_client

        workers = min(workers, sum(get_client().nthreads().values()))
    run = record(job, accounts, min(place[0] for place in places), workers, time.time() - began)
    return last_step([outcome.partial for outcome in outcomes], run)
