"""Reaches a ``distributed`` cluster, and checks that it can run a job."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import dask

from daskresample.core.errors import Mention, Message
from daskresample.engine.runtime.serialization import check_versions, versions
from daskresample.engine.settings import Engine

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

    if engine.client is None:
        try:
            client = distributed.default_client()
        except ValueError:
            client = None
        _check_synchronous(client)
        return client, False
    if isinstance(engine.client, distributed.Client):
        _check_synchronous(engine.client)
        return engine.client, False
    _check_synchronous(engine.client)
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
        client = distributed.Client(engine.client, set_as_default=False)
    except OSError as error:
        raise ConnectionError(
            f"The scheduler must be reachable. Got no answer from {engine.client}: {error}. "
            "Check the address, that `dask scheduler` runs there, and the TLS settings."
        ) from error
    return client, True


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
    asking.join(ANSWER_SECONDS)
    for address, found in answers.copy().items():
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
