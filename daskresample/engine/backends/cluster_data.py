"""Puts a job on a cluster, at about one copy a worker, and puts it there again if it is lost."""

from __future__ import annotations

import uuid
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from dask.utils import format_bytes

from daskresample.core.plan import Plan
from daskresample.engine.backends.base import result_of
from daskresample.engine.backends.cluster_watch import Status
from daskresample.engine.backends.connection import in_background
from daskresample.engine.graph.nodes import Job
from daskresample.engine.runtime.caller_state import frames_of
from daskresample.engine.runtime.frames import frames_class

# Up to this size a job is a task, which costs a few copies but needs no worker to exist and outlives them all.
_TASK_BYTES = 10_000_000
# Dask's defaults: a worker pauses at the first share of its memory limit, and is ended at the second.
_PAUSE, _TERMINATE = 0.8, 0.95
# What a worker holds beyond this is taken to be something that it can let go of.
_IDLE_BYTES = 350_000_000
# A shortcut works on about so many more copies of its job.
_SHORTCUT_COPIES = 2


class ClusterData:
    """A job's place on a cluster.

    Attributes:
        future: That of the job there; ``None`` until it is sent.
    """

    def __init__(self, job: Job, client: Any) -> None:
        self._job, self._client = job, client
        self._frames = frames_of(job)
        self.size = sum(memoryview(frame).nbytes for frame in self._frames)
        self.future: Any = None
        self._former: list[Any] = []
        self._upload: Future[Any] | None = None

    @property
    def scattered(self) -> bool:
        """Whether it goes straight to a worker, so that one must be there."""
        return self.size > _TASK_BYTES

    @property
    def lost(self) -> bool:
        """Whether it is still to be sent, or every worker that held it has gone."""
        return self.future is None or self.future.status in ("lost", "cancelled")

    def send(self, workers: Sequence[str] | None = None) -> None:
        """Send it to one of these workers, from which the others fetch it."""
        self._former += [self.future] if self.future else []
        key = f"data:{self._job.name}-{uuid.uuid4().hex}"
        if self.scattered:
            serialized = frames_class()(self._frames)
            # Ctrl-C in a plain ``scatter`` would leave the data on a worker, with no future to release them by.
            self._upload = in_background(self._client, self._scatter(key, serialized, workers))
            self.future = result_of(self._upload)
            return
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            where = {"workers": workers, "allow_other_workers": True} if workers else {}
            self.future = self._client.submit(frames_class(), list(map(bytes, self._frames)), key=key, **where)

    async def _scatter(self, key: str, serialized: Any, workers: Sequence[str] | None) -> Any:
        return (await self._client.scatter({key: serialized}, workers=workers))[key]

    def check_room(self, workers: Mapping[str, Status]) -> None:
        """Refuse data that would pause or kill a worker, with the rows that each of its draws copies."""
        share = max(map(_copied_share, self._job.plans))
        size = self.size if share else self._job.size or self.size
        for address, worker in workers.items():
            if 0 < worker.limit < (needed := _limit_for(worker, size, worker.threads * share)):
                copies = f", and in each of its {worker.threads} thread(s) a copy of a draw's rows" if share else ""
                raise ValueError(
                    f"Data in memory must fit on every worker{copies}. Got {format_bytes(size)} of data, which "
                    f"needs a memory limit of {format_bytes(int(needed))}, but {address} has "
                    f"{format_bytes(worker.limit)}. Start workers with a higher --memory-limit; or pass the data as "
                    "a Dask collection; or stay on this machine with engine=Engine(workers=...)."
                )

    def suits_shortcut(self, workers: Mapping[str, Status]) -> bool:
        """Whether every worker has room for a shortcut's working copies too."""
        return not any(0 < each.limit < _limit_for(each, self.size, _SHORTCUT_COPIES) for each in workers.values())

    def release(self) -> None:
        """Take it off the cluster, as soon as it is there."""
        if self._upload:
            self._upload.add_done_callback(lambda upload: upload.exception() or upload.result().release())
        for future in filter(None, [self.future, *self._former]):
            future.release()


def _limit_for(worker: Status, size: int, copies: float) -> float:
    """The memory limit under which a worker can hold so many bytes, and for a while so many copies of them."""
    held = min(worker.memory, _IDLE_BYTES) + size
    return max(held / _PAUSE, (held + copies * size) / _TERMINATE)


def _copied_share(plan: Plan) -> float:
    """The share of the rows that a draw copies for the user's code."""
    if plan.evaluator.threaded and not plan.evaluator.refits:
        return 0.0
    splits = getattr(plan.scheme, "rounds", [[plan.scheme]])[0][0]
    return len(splits.split(0).train) / splits.n_rows if hasattr(splits, "test_rows") else 1.0
