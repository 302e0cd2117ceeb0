"""Submits a call to a cluster, and finds it again later."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from inspect import signature
from typing import TYPE_CHECKING, Any

import pandas as pd

from daskresample.core.arguments import check_seed
from daskresample.engine.jobs.driving import Call
from daskresample.engine.jobs.handle import DetachedJob
from daskresample.engine.jobs.launch import client_of, launch, records
from daskresample.engine.settings import Engine, check_engine

if TYPE_CHECKING:
    from daskresample.engine.settings import Client, Cluster


def submit(
    procedure: Callable[..., Any],
    /,
    *args: object,
    name: str | None = None,
    engine: Engine | None = None,
    **kwargs: object,
) -> DetachedJob:
    """Start a call on a cluster, where it goes on after this process has ended.

    Args:
        procedure: One of the package's procedures, such as ``select``.
        *args: Its arguments.
        name: The name by which ``attach`` finds the job. By default one is made up.
        engine: Its ``client`` is the cluster, by default the active one. The workers write any ``checkpoint``.
        **kwargs: The procedure's keywords.

    Returns:
        The job.

    Raises:
        TypeError: As the procedure does for its arguments, or if they cannot be pickled.
        ValueError: As the procedure does, or if there is no cluster, or the name is in use.

    Examples:
        >>> import daskresample as dr
        >>> from distributed import Client
        >>> with Client(processes=False, dashboard_address=None) as client:
        ...     job = dr.submit(dr.jackknife, [1, 2, 6], "mean", name="small")
        ...     print(dr.attach("small", client).result().estimate)
        3.0
    """
    engine, parameters = check_engine(engine), signature(procedure).parameters if callable(procedure) else {}
    if "engine" not in parameters or kwargs.get("lazy"):
        got = "lazy=True" if kwargs.get("lazy") else repr(procedure)
        raise TypeError(f"submit takes a procedure and its arguments. Got {got}. Write submit(dr.loocv, model, X, y).")
    if name is not None and not (isinstance(name, str) and name.isprintable() and name.strip()):
        raise ValueError(f"A job's name must be a line of text. Got name={name!r}. Try name='churn'.")
    if engine.workers is not None:
        raise ValueError(f"A job runs on a cluster. Got workers={engine.workers}. Pass engine=Engine(client).")
    if "seed" in parameters:  # So that the job makes the same draws if it must start again.
        kwargs["seed"] = check_seed(kwargs.get("seed", parameters["seed"].default))
    there = replace(engine, client=None, checkpoint=engine.checkpoint and os.path.abspath(engine.checkpoint))
    return launch(Call(procedure, args, kwargs, there), name, engine.client)


def attach(name: str, client: Client | Cluster | str | None = None) -> DetachedJob:
    """Find a job that any process has submitted.

    Args:
        name: The job's name.
        client: A ``distributed.Client``, a cluster or a scheduler's address. By default, the active client.

    Returns:
        The job.

    Raises:
        LookupError: If the scheduler has no job of that name.

    Examples:
        >>> import daskresample as dr
        >>> from distributed import Client
        >>> with Client(processes=False, dashboard_address=None) as client:
        ...     job = dr.submit(dr.jackknife, [1, 2, 6], "mean", name="small")
        ...     print(dr.attach("small", client).name)
        small
    """
    found = records(client := client_of(client))
    if name not in found:
        known = f"It has {', '.join(map(repr, found))}" if found else "It has none; they end when a scheduler does"
        raise LookupError(f"The scheduler must have a job of that name. Got {name!r}. {known}.")
    return DetachedJob(client, name, found[name])


def jobs(client: Client | Cluster | str | None = None) -> pd.DataFrame:
    """The jobs that a scheduler holds, the oldest first.

    Args:
        client: A ``distributed.Client``, a cluster or a scheduler's address. By default, the active client.

    Returns:
        Each job's ``name``, ``call``, ``status``, ``progress`` and ``start``.

    Raises:
        ValueError: If there is no cluster.

    Examples:
        >>> import daskresample as dr
        >>> from distributed import Client
        >>> with Client(processes=False, dashboard_address=None) as client:
        ...     print(list(dr.jobs(client)))
        ['name', 'call', 'status', 'progress', 'start']
    """
    rows, client = [], client_of(client)
    for name, record in records(client).items():
        with suppress(LookupError):  # It was forgotten just now.
            job, start = DetachedJob(client, name, record), pd.Timestamp(record["start"], unit="s", tz="UTC")
            rows.append((name, job.call, job.status, job.progress, start.floor("s")))
    return pd.DataFrame(rows, columns=["name", "call", "status", "progress", "start"])
