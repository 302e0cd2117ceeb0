"""Reaches a ``distributed`` cluster, and checks that it can run a job."""

from __future__ import annotations

import asyncio
import re
import sys
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, TypeVar

import dask

from daskresample.core.errors import Mention, Message
from daskresample.engine.runtime.serialization import check_versions, versions
from daskresample.engine.settings import Engine

T = TypeVar("T")

ANSWER_SECONDS = 5


@contextmanager
def connect(engine: Engine) -> Iterator[Any]:
    """The engine's client, the active one, or ``None``. One opened here is closed on leaving."""
    client, own = reach(engine)
    with client if own else nullcontext():
        yield client


def reach(engine: Engine) -> tuple[Any, bool]:
    """The engine's client, the active one, or ``None``; and whether it was opened here."""
    if engine.client is None and (engine.workers is not None or "distributed" not in sys.modules):
        return None, False
    import distributed

    client = engine.client
    if client is None:
        with suppress(ValueError):
            client = distributed.default_client()
    if getattr(client, "asynchronous", False):
        raise ValueError(
            "A call waits for its result, which would block the event loop that the cluster needs. Got an asynchronous "
            f"{type(client).__name__}. Pass lazy=True and no client, then `await client.compute(...)` what the call "
            "returns; or use this machine's cores with engine=Engine(workers=...)."
        )
    if client is None or isinstance(client, distributed.Client):
        return client, False
    if isinstance(engine.client, str) and re.fullmatch(r"((tcp|tls)://)?[^:]*", engine.client):
        raise ValueError(
            f"A scheduler's address needs a port, as in tcp://host:8786. Got {engine.client!r}. Use the address "
            "that `dask scheduler` prints, or none for this machine's cores."
        )
    if str(engine.client).startswith(("tls://", "wss://")) and not distributed.Security().tls_ca_file:
        raise ValueError(
            f"A TLS scheduler needs certificates. Got {engine.client} with none in Dask's configuration. Set "
            "DASK_DISTRIBUTED__COMM__TLS__CA_FILE, and likewise CLIENT__CERT and CLIENT__KEY after TLS__."
        )
    try:
        return distributed.Client(engine.client, set_as_default=False), True
    except OSError as error:
        raise ConnectionError(
            f"The scheduler must be reachable. Got no answer from {engine.client}: {error}. "
            "Check the address, that `dask scheduler` runs there, and the TLS settings."
        ) from error


def in_background(client: Any, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Start a coroutine on the client's event loop, where the client's methods can be awaited."""
    return asyncio.run_coroutine_threadsafe(coroutine, client.loop.asyncio_loop)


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

    async def ask() -> Any:
        return await client.run(find, list(wanted), on_error="ignore")

    check_connected(client)
    wanted, answers = versions(), {}
    # A dying or busy worker may not answer for minutes. Each one checks again when it opens the job.
    with suppress(Exception):
        answers = in_background(client, ask()).result(ANSWER_SECONDS)
    for address, found in answers.items():
        check_versions(wanted, found, f"worker {address}")


def check_connected(client: Any) -> None:
    """Raise if the client has lost its scheduler."""
    if client.status != "running":
        raise scheduler_lost(f"a client that is {client.status}")


def scheduler_lost(got: str) -> ConnectionError:
    return ConnectionError(
        Message(
            f"The scheduler must stay reachable for the whole run. Got {got}. Connect to a running scheduler and "
            "call again; with ",
            Mention("Engine(checkpoint=...)", "checkpoint"),
            " the call resumes where it stopped.",
        )
    )


def keeping_workers(client: Any) -> AbstractContextManager[Any]:
    """Meanwhile, a ``LocalCluster`` keeps the workers that die.

    It drops one for good that is absent 15 s after a death, as is likely while a deadly draw is being tracked down.
    """
    from distributed import LocalCluster

    if not isinstance(client.cluster, LocalCluster):
        return nullcontext()
    return dask.config.set({"distributed.deploy.lost-worker-timeout": "1d"})


def labelled(name: str) -> AbstractContextManager[Any]:
    """A span, under which the dashboard files the tasks that are submitted meanwhile."""
    from distributed import span

    return span(name)
