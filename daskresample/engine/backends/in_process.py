"""Backends inside the calling process."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from dask.local import get_sync
from dask.threaded import get as get_threaded

from daskresample.engine.backends.base import Backend, WorkerStates
from daskresample.engine.dask_adapter import DataNode, Task, TaskRef
from daskresample.engine.graph.nodes import Job, Outcome, as_node
from daskresample.engine.graph.partitions import Graph
from daskresample.engine.graph.tree import Bundle, add_subtrees
from daskresample.engine.runtime.current_draw import running


def run_bundle(job: Job, bundle: Bundle) -> Outcome:
    """Run a bundle's subtree on Dask's synchronous scheduler."""
    with as_node(job):
        began, clock = time.thread_time(), time.perf_counter()
        graph: Graph = {"data": DataNode("data", job)}
        (root,) = add_subtrees(graph, [bundle], job, TaskRef("data"), "local", 1)
        outcome: Outcome = get_sync(graph, root, callbacks=[])  # Dask's global callbacks are not thread-safe.
        # Time on the clock would count other processes' turns, and processor time the draws' own.
        return replace(outcome, overhead=min(time.perf_counter() - clock - outcome.seconds, time.thread_time() - began))


class Serial(Backend):
    """Runs each bundle at once, in the calling thread."""

    name = "serial"
    bundle_seconds = (0.25, 0.25)

    def __init__(self, job: Job) -> None:
        self._job = job

    def submit(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        futures: list[Future[Outcome]] = [Future() for _ in bundles]
        for future, bundle in zip(futures, bundles, strict=True):
            future.set_result(run_bundle(self._job, bundle))
        return futures


class Threads(Backend):
    """Runs evaluators that release the GIL."""

    name = "threads"
    bundle_seconds = (0.05, 0.25)

    def __init__(self, job: Job, workers: int) -> None:
        self._job, self.workers = replace(job, threads=1), workers
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="daskresample")

    def submit(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        return [self._pool.submit(run_bundle, self._job, bundle) for bundle in bundles]

    def close(self, failed: bool = False) -> None:
        self._pool.shutdown(cancel_futures=True)


class SharedGraph(Backend):
    """Runs a pass over partitions as one graph on Dask's local scheduler, since they may share tasks."""

    def __init__(self, job: Job, workers: int) -> None:
        self._job, self.workers, self._closed = replace(job, threads=1), workers, False
        self.name = "serial" if workers == 1 else "threads"

    def submit(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        graph: Graph = {"data": DataNode("data", self._job)}
        roots = add_subtrees(graph, bundles, self._job, TaskRef("data"), token := uuid.uuid4().hex, self.workers)
        futures: dict[Any, Future[Outcome]] = {(f"land-{token}", at): Future() for at in range(len(roots))}
        for (key, future), root in zip(futures.items(), roots, strict=True):
            graph[key] = Task(key, future.set_result, TaskRef(root))
        threading.Thread(target=self._compute, args=(graph, futures), daemon=True).start()
        return list(futures.values())

    def _compute(self, graph: Graph, futures: dict[Any, Future[Outcome]]) -> None:
        callbacks = [(None, None, self._check_open, None, None)]
        try:
            with ThreadPoolExecutor(self.workers, thread_name_prefix="daskresample") as pool:
                get_threaded(graph, list(futures), pool=pool, callbacks=callbacks)
        except BaseException as error:
            next(future for future in futures.values() if not future.done()).set_exception(error)

    def _check_open(self, *_: Any) -> None:
        if self._closed:
            raise CancelledError

    def survey(self) -> WorkerStates:
        return WorkerStates(list(running(self._job.token).values()))

    def close(self, failed: bool = False) -> None:
        self._closed = True
