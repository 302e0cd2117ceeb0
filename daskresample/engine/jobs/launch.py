"""Checks a call here, and hands it to a cluster."""

from __future__ import annotations

import time
import uuid
import warnings
from typing import Any

from daskresample.core.plan import Count, Evaluator, Plan
from daskresample.core.rows import is_dask
from daskresample.engine.backends.connection import check_cluster, reach
from daskresample.engine.graph.nodes import Job
from daskresample.engine.jobs.driving import Call, as_task
from daskresample.engine.jobs.handle import DetachedJob
from daskresample.engine.jobs.shelf import PREFIX, Shelf
from daskresample.engine.runtime.caller_state import wrap
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.engine.runtime.onlooker import Onlooker, watched_by
from daskresample.engine.settings import Engine
from daskresample.reducers import CONCATENATE

_opened: dict[Any, Any] = {}  # Clients by address. They stay open for the jobs that use them.


def client_of(where: Any) -> Any:
    """The client of an address or a cluster, or the active one."""
    address = None if hasattr(where, "list_datasets") else getattr(where, "scheduler_address", where)
    if isinstance(address, str) and address in _opened and _opened[address].status == "running":
        return _opened[address]
    client, own = reach(Engine(where))
    if client is None:
        raise ValueError("Jobs live on a cluster. Got none. Pass a Client or a scheduler's address.")
    if own:
        _opened[address] = client
    return client


def records(client: Any) -> dict[str, Any]:
    """Each job's record by name, the oldest first."""
    names = [name for name in map(str, client.list_datasets()) if name.startswith(PREFIX)]
    found = {name.removeprefix(PREFIX): client.get_dataset(name, default=None) for name in names}
    return dict(sorted(((name, one) for name, one in found.items() if one), key=lambda item: item[1]["start"]))


class _Checked(BaseException):
    """Ends a call once it has checked its arguments."""


class _Rehearsal(Onlooker):
    def begin(self, name: str, draws: int) -> None:
        raise _Checked(name, draws)


def _rehearse(call: Call) -> tuple[str, int]:
    """The call's name and its draws, or the error in its arguments. Its warnings come again with the result."""
    try:
        with watched_by(_Rehearsal()), capture_warnings():
            call.procedure(*call.arguments, **call.keywords, engine=call.engine)
    except _Checked as checked:
        name, draws = checked.args
        return name, draws
    return call.procedure.__name__, 0


def launch(call: Call, name: str | None, where: Any) -> DetachedJob:
    """Start a job."""
    from distributed import futures_of

    serialized = wrap(Job((Plan(call, Count(0), Evaluator(), CONCATENATE, 0),)))
    (title, draws), token = _rehearse(call), uuid.uuid4().hex
    check_cluster(client := client_of(where))
    name = name or f"{call.procedure.__name__}-{token[:6]}"
    record = {"token": token, "call": title, "draws": draws, "start": time.time(), "key": f"job:{title}-{token}"}
    try:
        client.publish_dataset(record, name=PREFIX + name)
    except KeyError:
        raise ValueError(
            f"A job's name must be free. Got {name!r}, which is in use. Choose another, or forget that job first."
        ) from None
    job = DetachedJob(client, name, record)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # It goes before any draws, as it leaves its thread at once.
            task = client.submit(*as_task(name, token, serialized), key=record["key"], priority=1_000)
        persisted = futures_of(list(filter(is_dask, [*call.arguments, *call.keywords.values()])))
        Shelf(client, name, token).put("task", [task, *persisted])
    except BaseException:
        job.forget()
        raise
    return job
