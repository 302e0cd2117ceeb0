"""A ``distributed`` cluster."""

from __future__ import annotations

import asyncio
import sys
import threading
import time
import uuid
import warnings
from collections import UserList
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from daskresample.core.errors import Mention, Message
from daskresample.engine.backends.base import Backend, WorkerLost
from daskresample.engine.dask_adapter import TaskRef
from daskresample.engine.graph.nodes import Job, Outcome
from daskresample.engine.graph.tree import Bundle, Graph, add_subtree
from daskresample.engine.runtime.caller_state import wrap
from daskresample.engine.runtime.serialization import check_versions, versions
from daskresample.engine.settings import Engine

_ANSWER_SECONDS = 5
_BACKLOG = 256
_TASK_SECONDS = 2.5e-3
_SCHEDULER_SECONDS = 1e-3


@contextmanager
def connect(engine: Engine) -> Iterator[Any]:
    """The engine's client, the active one, or ``None``. One opened here is closed on leaving."""
    if engine.client is None and (engine.workers is not None or "distributed" not in sys.modules):
        yield None
        return
    import distributed

    if engine.client is None:
        try:
            client = distributed.default_client()
        except ValueError:
            client = None
        _check_synchronous(client)
        yield client
    elif isinstance(engine.client, distributed.Client):
        _check_synchronous(engine.client)
        yield engine.client
    else:
        _check_synchronous(engine.client)
        if str(engine.client).startswith(("tls://", "wss://")) and not distributed.Security().tls_ca_file:
            raise ValueError(
                f"A TLS scheduler needs certificates. Got {engine.client} with none in Dask's configuration. Set "
                "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, and likewise CLIENT__CERT and CLIENT__KEY after TLS__."
            )
        try:
            client = distributed.Client(engine.client, set_as_default=False)
        except OSError as error:
            raise ConnectionError(
                f"The scheduler must be reachable. Got no answer from {engine.client}: {error}. "
                "Check the address, that `dask scheduler` runs there, and the TLS settings."
            ) from error
        with client:
            yield client


def _check_synchronous(client: Any) -> None:
    if getattr(client, "asynchronous", False):
        raise ValueError(
            "A call waits for its result, which would block the event loop that the cluster needs. Got an asynchronous "
            f"{type(client).__name__}. Pass lazy=True and no client, then `await client.compute(...)` what the call "
            "returns; or use this machine's cores with engine=Engine(workers=...)."
        )


def check_cluster(client: Any) -> None:
    """Refuse a closed client, and a cluster whose packages differ from the caller's."""

    def find(modules: list[str]) -> dict[str, str | None]:
        # Nested, so it travels by value and runs where this package is missing.
        import importlib

        found: dict[str, str | None] = {}
        for module in modules:
            try:
                found[module] = importlib.import_module(module).__version__
            except (ImportError, AttributeError):
                found[module] = None
        return found

    check_connected(client)
    wanted = versions()
    # A dying or busy worker may not answer for minutes. Each one checks again when it opens the job.
    answers: dict[str, Any] = {}

    def ask() -> None:
        with suppress(Exception):
            answers.update(client.run(find, list(wanted), on_error="ignore"))

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(_ANSWER_SECONDS)
    for address, found in answers.copy().items():
        check_versions(wanted, found, f"worker {address}")


def check_connected(client: Any) -> None:
    """Raise if the client has lost its scheduler."""
    if client.status != "running":
        raise _scheduler_lost(f"a client that is {client.status}")


def _scheduler_lost(got: str) -> ConnectionError:
    return ConnectionError(
        Message(
            f"The scheduler must stay reachable for the whole run. Got {got}. Connect to a running scheduler and "
            "call again; with ",
            Mention("Engine(checkpoint=...)", "checkpoint"),
            " the call resumes where it stopped.",
        )
    )


class Cluster(Backend):
    """Submits subtrees to the scheduler, a window at a time, so its memory does not grow with the draws."""

    name = "cluster"
    shares_workers = True

    def __init__(self, job: Job, client: Any) -> None:
        check_cluster(client)
        self._client, self._job = client, job
        self._held: dict[Future[Outcome], Any] = {}
        self._counted, self._closed = 0.0, False
        self.workers = 0
        self.poll()
        serialized, self._state = wrap(job)
        with warnings.catch_warnings():
            # As a task the data outlives any worker, which scattered data does not.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._data = client.submit(UserList, serialized.data, key=f"data-{uuid.uuid4().hex}")

    def window(self, costly: bool) -> int:
        # An adaptive cluster sizes itself by the work it can see waiting.
        return max(3 * self.workers, _BACKLOG if costly else 0)

    def submit(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        check_connected(self._client)
        for future in [future for future in self._held if future.done()]:
            self._held.pop(future).release()
        graph: Graph = {}
        token, data = uuid.uuid4().hex, TaskRef(self._data.key)
        roots = [add_subtree(graph, b, data, self._job.plans[b.plan].reducer, token) for b in bundles]
        loop = self._client.loop.asyncio_loop
        started = {
            asyncio.run_coroutine_threadsafe(self._fetch(root), loop): root
            for root in self._client.get(graph, roots, sync=False)
        }
        self._held |= started
        return list(started)

    def poll(self) -> None:
        check_connected(self._client)
        if time.monotonic() - self._counted > 1:
            try:
                self.workers = max(1, sum(self._client.nthreads().values()))
            except (OSError, AttributeError) as error:
                raise _scheduler_lost(f"{type(error).__name__}: {error}") from error
            self._counted = time.monotonic()
            # One scheduler serves every worker, so its share of a task's cost grows with their number.
            self.node_seconds = max(_TASK_SECONDS, _SCHEDULER_SECONDS * self.workers / 10)
            self.bundle_seconds = (20 * self.node_seconds, max(2.0, 80 * self.node_seconds))

    def close(self, failed: bool = False) -> None:
        self._closed = True
        # The keys are this run's alone, so releasing them cancels whatever has not started.
        for future, root in self._held.items():
            future.cancel()
            root.release()
        self._data.release()
        self._state.classes.restore()

    async def _fetch(self, root: Any) -> Any:
        from distributed import KilledWorker

        try:
            return await root
        except KilledWorker:
            raise WorkerLost("every worker that took it died, as after a crash or when memory runs out") from None
        except BaseException as error:
            if self._closed:
                return None
            if self._client.status != "running" or root.cancelled():
                raise _scheduler_lost(f"{type(error).__name__}: {error}") from None
            if isinstance(error, ImportError) and "daskresample" in str(error):
                check_versions(versions(), {"daskresample": None}, "a worker that joined during the run")
            raise
