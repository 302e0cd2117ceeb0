"""Backends inside the calling process."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from dask.local import get_sync

from daskresample.engine.backends.base import Backend
from daskresample.engine.dask_adapter import DataNode, TaskRef
from daskresample.engine.graph.nodes import Job, Outcome
from daskresample.engine.graph.tree import Bundle, Graph, add_subtree


def run_bundle(job: Job, bundle: Bundle) -> Outcome:
    """Run a bundle's subtree on Dask's synchronous scheduler."""
    graph: Graph = {"data": DataNode("data", job)}
    root = add_subtree(graph, bundle, TaskRef("data"), job.plans[bundle.plan].reducer, "local")
    outcome: Outcome = get_sync(graph, root, callbacks=[])  # Dask's global callbacks are not thread-safe.
    return outcome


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
    bundle_seconds = (0.016, 0.25)

    def __init__(self, job: Job, workers: int) -> None:
        self._job, self.workers = replace(job, threads=1), workers
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="daskresample")

    def submit(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        return [self._pool.submit(run_bundle, self._job, bundle) for bundle in bundles]

    def close(self, failed: bool = False) -> None:
        self._pool.shutdown(cancel_futures=True)
