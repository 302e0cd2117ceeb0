"""A ``distributed`` cluster."""

from __future__ import annotations

import asyncio
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from typing import Any, NamedTuple

from dask.highlevelgraph import HighLevelGraph
from dask.utils import format_bytes

from daskresample.engine.backends.base import SILENT_SECONDS, Backend, DataLost, WorkerLost, WorkerSilent, WorkerStates
from daskresample.engine.backends.cluster_data import ClusterData
from daskresample.engine.backends.cluster_watch import ClusterWatch, Status
from daskresample.engine.backends.connection import ANSWER_SECONDS, check_connected, in_background, scheduler_lost
from daskresample.engine.dask_adapter import TaskRef, own_task_cancelled
from daskresample.engine.graph.nodes import Job, Outcome
from daskresample.engine.graph.partitions import Graph
from daskresample.engine.graph.tree import Bundle, add_subtrees, draws_in
from daskresample.engine.runtime.onlooker import onlooker
from daskresample.engine.runtime.serialization import check_versions, versions

_BACKLOG = 256
_TASK_SECONDS = 2.5e-3
_SCHEDULER_SECONDS = 1e-3
# Scattered data can be lost this often before the draws are suspected of killing the workers that held it.
_INNOCENT_LOSSES = 2
_DOUBTFUL_SECONDS = 0.5


class _Submitted(NamedTuple):
    bundle: Bundle
    token: str
    root: Any
    only: list[str]


class Cluster(Backend):
    """Submits subtrees to the scheduler, a window at a time, so its memory does not grow with the draws."""

    name = "cluster"
    shares_workers = True
    work_per_overhead = 20

    def __init__(self, job: Job, client: Any) -> None:
        self._client, self._job = client, job
        self._held: dict[Future[Outcome], _Submitted] = {}
        self._threads: dict[str, int] = {}
        self._counted, self._losses = 0.0, -1
        self._watch = ClusterWatch(client, job.token)
        self.poll()
        self._data = ClusterData(job, client)

    def window(self, costly: bool) -> int:
        # An adaptive cluster sizes itself by the work it can see waiting.
        # Detached jobs keep their queues short, and are served in turn.
        return max(3 * self.workers, _BACKLOG if costly and onlooker() is None else 0)

    def submit(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        if self._data.lost:
            self._losses += 1
            self._data.send(list(self._workers_with_room()) if self._data.scattered else None)
        return self._start(bundles, [])

    def repeat(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        if not (doubtful := self._watch.silent(_DOUBTFUL_SECONDS)) or self._data.lost:
            return self.submit(bundles)
        answering = [address for address in self._threads if address not in doubtful]
        holders = self._client.who_has([self._data.future]).get(self._data.future.key, ())
        if not (holding := [address for address in answering if address in holders]):
            self._data.send(answering)  # To fetch it from a silent worker would be to wait for ever.
        return self._start(bundles, holding or answering)

    def _start(self, bundles: Sequence[Bundle], only: list[str]) -> list[Future[Outcome]]:
        check_connected(self._client)
        for future in [future for future in self._held if future.done()]:
            self.abandon(future)
        data = self._data.future
        graph: Graph = {}
        token = uuid.uuid4().hex
        keys = add_subtrees(graph, bundles, self._job, TaskRef(data.key), token, self.workers)
        futures: list[Future[Outcome]] = [Future() for _ in bundles]
        layered = HighLevelGraph({token: graph}, {token: set()})  # Dask would hash every task of a plain dict.
        turn = {} if onlooker() is None else {"priority": -time.time()}
        roots = self._client.get(layered, keys, sync=False, workers=only or None, **turn)
        for future, bundle, root in zip(futures, bundles, roots, strict=True):
            self._held[future] = _Submitted(bundle, token, root, only)
            in_background(self._client, self._relay(root, data, future))
        return futures

    def abandon(self, future: Future[Outcome]) -> None:
        # The keys are this run's alone, so releasing them cancels whatever has not started, and ends the relay.
        # Never cancel the relay: a client batches all its fetches into one request, and would stay broken for good.
        if submitted := self._held.pop(future, None):
            future.cancel()
            submitted.root.release()

    def poll(self) -> None:
        check_connected(self._client)
        if own_task_cancelled():  # Dask cannot stop the node that runs a lazy job's rounds.
            raise CancelledError
        if time.monotonic() - self._counted > 1:
            try:
                self._threads = self._client.nthreads()
            except (OSError, AttributeError) as error:
                raise scheduler_lost(f"{type(error).__name__}: {error}") from error
            self._counted, self.workers = time.monotonic(), max(1, sum(self._threads.values()))
            # One scheduler serves every worker, so its share of a task's cost grows with their number.
            self.node_seconds = max(_TASK_SECONDS, _SCHEDULER_SECONDS * self.workers / 10)
            self.bundle_seconds = (20 * self.node_seconds, max(2.0, 80 * self.node_seconds))
            for future, submitted in self._held.items():
                if submitted.only and self._threads.keys().isdisjoint(submitted.only):
                    _resolve(future, DataLost())

    def survey(self) -> WorkerStates:
        answers = self._watch.ask(self._threads).values()
        if self._job.timeout and (overdue := self._watch.silent(self._job.timeout + SILENT_SECONDS)):
            self._give_up_on(overdue, self._job.timeout)
        running = [each for status in answers for each in status.running]
        return WorkerStates(
            running, sum(status.idle for status in answers), len(self._watch.silent()), not self._threads
        )

    def close(self, failed: bool = False) -> None:
        self._watch.close()
        for future in list(self._held):
            self.abandon(future)
        self._data.release()

    def suits_shortcut(self) -> bool:
        """Whether the workers have the memory for a shortcut, if that is in any doubt."""
        data = self._data
        return not (data.scattered and data.lost) or data.suits_shortcut(self._workers_with_room())

    def _workers_with_room(self) -> dict[str, Status]:
        """Wait for workers. An adaptive cluster starts some once it sees a task."""
        waiting = self._client.submit(int, key=f"start:{self._job.name}-{uuid.uuid4().hex}")
        try:
            while not (answers := self._watch.ask(self._client.nthreads(), ANSWER_SECONDS)):
                time.sleep(0.2)
                self.poll()
        finally:
            waiting.release()
        self._data.check_room(answers)
        return answers

    def _give_up_on(self, workers: list[str], timeout: float) -> None:
        """Take their bundles for lost, and have their nannies restart them. Only that ends code that holds the GIL."""
        processing = self._client.processing(workers)
        for address, keys in processing.items():
            stuck = [
                future
                for future, (bundle, token, *_) in self._held.items()
                if not future.done()
                and not self._job.on_threads(bundle.plan)
                and any(draw in bundle.draws for draw in draws_in(keys, token, bundle.plan))
            ]
            for future in stuck:
                _resolve(future, WorkerSilent.after(timeout))
                self.abandon(future)
            if stuck:
                in_background(self._client, self._restart(address))

    async def _restart(self, address: str) -> None:
        with suppress(Exception):  # It may have no nanny.
            await self._client.restart_workers([address], raise_for_error=False)

    async def _relay(self, root: Any, data: Any, future: Future[Outcome]) -> None:
        try:
            _resolve(future, await root)
        except BaseException as error:
            if not future.done():
                _resolve(future, self._explain(error, root, data))

    def _explain(self, error: BaseException, root: Any, data: Any) -> BaseException:
        from distributed import KilledWorker

        if self._client.status != "running":
            return scheduler_lost(f"{type(error).__name__}: {error}")
        gone = self._data.scattered and (root.cancelled() or data.status in ("lost", "cancelled"))
        if gone and self._losses < _INNOCENT_LOSSES:
            return DataLost()
        if gone or isinstance(error, KilledWorker):
            lost = WorkerLost("every worker that took it died, as after a crash or when memory runs out")
            if self._data.scattered:
                lost.remedy = (
                    f"Each worker holds the {format_bytes(self._data.size)} of data, a copy of a draw's rows and "
                    "whatever the fit needs. Give the workers more memory, or pass the data as a Dask collection."
                )
            return lost
        if root.cancelled():
            return scheduler_lost(f"{type(error).__name__}: {error}")
        if isinstance(error, asyncio.CancelledError):
            return ConnectionError(
                "The client must be able to fetch results. Got a fetch that other code on this client cancelled, "
                "which can break it for good. Open a new Client and call again."
            )
        if isinstance(error, ImportError) and "daskresample" in str(error):
            try:
                check_versions(versions(), {"daskresample": None}, "a worker that joined during the run")
            except RuntimeError as missing:
                return missing
        return error


def _resolve(future: Future[Outcome], answer: Outcome | BaseException) -> None:
    with suppress(InvalidStateError):
        future.set_exception(answer) if isinstance(answer, BaseException) else future.set_result(answer)
