"""The engine's entry point."""

from __future__ import annotations

import multiprocessing
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from daskresample.core.arguments import check_choice
from daskresample.core.plan import Plan
from daskresample.engine.backends.cluster import connect
from daskresample.engine.checkpoints.store import Checkpoint
from daskresample.engine.graph.finalize import Finish, finalize
from daskresample.engine.graph.nodes import Job, Outcome, choose_shortcuts, evaluate, inside_node
from daskresample.engine.runtime.serialization import pack
from daskresample.engine.scheduling.driver import Driver
from daskresample.engine.scheduling.placement import Placement, own_cores
from daskresample.engine.scheduling.progress import Progress, progress_bar
from daskresample.engine.scheduling.tracker import DrawTracker
from daskresample.engine.settings import Engine, check_engine


def execute(plans: Sequence[Plan], finish: Finish[Any], engine: Engine | None, lazy: bool = False) -> Any:
    """Run the plans and return ``finish(partials, run)``, or a ``Delayed`` of it.

    The plans run in turn and travel to the workers together, so data that they share is sent once. ``run``
    describes the first. With ``lazy``, ``finish`` is pickled and runs as the graph's last node.
    """
    engine = check_engine(engine)
    job = Job(tuple(plans), skip=engine.on_error == "skip")
    if check_choice("lazy", lazy, (False, True)):
        from daskresample.engine.lazy import check_lazy, delay

        check_lazy(engine)
        return delay(job, finish, engine)
    if inside_node():
        return _run(job, finish, engine, None, 1)
    with connect(engine) as client:
        return _run(job, finish, engine, client, local_workers(engine))


def local_workers(engine: Engine) -> int:
    """How many cores a local run may use. A daemon process can have no children, so it gets one."""
    return 1 if multiprocessing.current_process().daemon else engine.workers or own_cores()


def _run(job: Job, finish: Finish[Any], engine: Engine, client: Any, workers: int) -> Any:
    began = time.perf_counter()
    if client is not None or workers > 1:
        pack([plan.evaluator for plan in job.plans])  # Refused now, not once the job proves long.
    stores = [Checkpoint(engine.checkpoint, plan) if engine.checkpoint else None for plan in job.plans]
    for index, store in enumerate(stores):
        if store:
            store.migrate(partial(_recompute, job, index))
    trackers = [
        DrawTracker(plan.scheme.n_draws, plan.reducer, store.load(job.skip) if store else ())
        for plan, store in zip(job.plans, stores, strict=True)
    ]
    resumed = trackers[0].done
    job = choose_shortcuts(job, engine.shortcuts)
    placement = Placement(
        job, client, workers, isolate=job.skip or engine.workers is not None, share=engine.workers is None
    )
    total, done = sum(plan.scheme.n_draws for plan in job.plans), sum(tracker.done for tracker in trackers)
    setting = False if inside_node() else engine.progress
    with placement, progress_bar(setting, total, done) as advance:
        drivers = [
            Driver(job, index, tracker, placement, engine.batch_size, partial(_report, store, advance))
            for index, (tracker, store) in enumerate(zip(trackers, stores, strict=True))
        ]
        outcomes = [driver.run() for driver in drivers]
    backend = drivers[0].backend
    name, width = (backend.name, backend.workers) if backend else ("serial", 1)
    return finalize(job, outcomes, finish, name, width, time.perf_counter() - began, resumed)


def _recompute(job: Job, index: int, draws: range, shortcuts: bool) -> Outcome:
    chosen = choose_shortcuts(replace(job, skip=True), shortcuts)
    return evaluate(chosen, index, draws.start, draws.stop)


def _report(store: Checkpoint | None, advance: Progress, outcome: Outcome | None, note: str) -> None:
    if store and outcome:
        store.save(outcome)
    advance(outcome.stop - outcome.start if outcome else 0, note)
