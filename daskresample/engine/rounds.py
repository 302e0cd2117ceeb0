"""Rounds on the same data: run some draws, look at them, and run some more without sending the data again."""

from __future__ import annotations

import os
import threading
import time
import traceback
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import dask
from dask.delayed import Delayed

from daskresample.core import pickling
from daskresample.core.plan import Count, Evaluator, Partial, Plan, Reducer
from daskresample.core.run import Run
from daskresample.engine.backends.connection import check_cluster, connect, keeping_workers, labelled
from daskresample.engine.checkpoints.store import Checkpoint
from daskresample.engine.dask_adapter import Task, on_cluster_worker
from daskresample.engine.graph.finalize import Account, record
from daskresample.engine.graph.naming import call_name, subjects_of
from daskresample.engine.graph.nodes import Job, Outcome, choose_shortcuts, evaluate, inside_node, own_onlooker
from daskresample.engine.graph.partitions import Partitions
from daskresample.engine.lazy import is_lazy
from daskresample.engine.runtime.caller_state import unwrap, wrap
from daskresample.engine.runtime.onlooker import onlooker
from daskresample.engine.runtime.serialization import SerializedJob, pack
from daskresample.engine.scheduling.driver import Driver
from daskresample.engine.scheduling.pacing import Pace, PassPace
from daskresample.engine.scheduling.placement import Placement, local_workers
from daskresample.engine.scheduling.progress import Progress, progress_bar
from daskresample.engine.scheduling.tracker import DrawTracker
from daskresample.engine.settings import Engine, check_engine

R = TypeVar("R")


def execute_rounds(
    plans: Sequence[Plan],
    work: Callable[[RoundRunner], R],
    engine: Engine | None,
    lazy: bool = False,
    models: Iterable[Any] = (),
) -> R:
    """Return ``work(rounds)``, or a ``Delayed`` of it. That is one node, which runs the rounds when it is computed.

    Args:
        models: What the tasks are named after, if there are no plans.
    """
    engine = check_engine(engine)
    job = job_of(plans, engine, models)
    if is_lazy(lazy, engine):
        key = f"result:{job.name}-{uuid.uuid4().hex}"
        return Delayed(key, {key: Task(key, _run_rounds, wrap(job), pickling.dumps((work, engine)))})
    if watcher := own_onlooker():
        watcher.begin(job.name, sum(plan.scheme.n_draws for plan in job.plans))
    with ExitStack() as stack:
        client = None if inside_node() else stack.enter_context(connect(engine))
        try:
            return work(RoundRunner(job, engine, client, 1 if inside_node() else local_workers(engine), stack))
        except KeyboardInterrupt as interrupt:
            if client is not None:  # Futures that were being made live in these frames, which a notebook keeps.
                traceback.clear_frames(interrupt.__traceback__)
            raise


def _run_rounds(serialized: SerializedJob, rest: bytes) -> Any:
    """A lazy call's one node. The rounds run on the cluster that computes it, or else on that machine's cores."""
    job = unwrap(serialized)
    with ExitStack() as stack:
        work, engine = pickling.loads(rest, job.state.classes)
        stack.enter_context(job.state.adopt().hold())
        client = None
        if on_cluster_worker():
            from distributed import worker_client

            client = stack.enter_context(worker_client())
        here = replace(job, state=None, caller=(os.getpid(), threading.get_ident()))
        return work(RoundRunner(here, replace(engine, progress=False), client, local_workers(engine), stack))


def job_of(plans: Sequence[Plan], engine: Engine, models: Iterable[Any] = ()) -> Job:
    """The plans with the engine's settings and the call's name."""
    name = call_name([*models, *(subjects_of(plans[0].identity) if plans else ())])
    return Job(tuple(plans), skip=engine.on_error == "skip", timeout=engine.timeout, name=name)


def check_scannable(engine: Engine) -> None:
    """Refuse the settings that a pass over partitions cannot honour."""
    if engine.checkpoint is not None:
        raise ValueError(
            "A checkpoint is keyed by the data's contents, which takes as long as a pass over a Dask "
            f"collection. Got checkpoint={engine.checkpoint!r}. Leave it out."
        )


class RoundRunner:
    """Runs any draws of a job's plans, and passes over partitions, as often as it is asked to.

    Args:
        stack: Closes what this opens.

    Attributes:
        client: The cluster's client, or ``None`` for this machine.
        workers: How many local cores may be used.
    """

    def __init__(self, job: Job, engine: Engine, client: Any, workers: int, stack: ExitStack) -> None:
        self._began, self._engine, self.client, self.workers = time.perf_counter(), engine, client, workers
        if client is not None or workers > 1:
            pack([plan.evaluator for plan in job.plans])  # Refused now, not once the job proves long.
        if client is not None:
            check_cluster(client)
            stack.enter_context(keeping_workers(client))
            stack.enter_context(labelled(job.name))
        self._stores = [Checkpoint(engine.checkpoint, plan) if engine.checkpoint else None for plan in job.plans]
        for index, store in enumerate(self._stores):
            if store:
                store.migrate(partial(_recompute, job, index))
        given, job = [plan.data for plan in job.plans], choose_shortcuts(job, engine.shortcuts)
        if client is not None and any(plan.shortcut for plan in job.plans):
            job = replace(job, size=sum(frame.nbytes for frame in pack(given)))
        self._job = job
        self._paces = [Pace(plan.evaluator.seconds, engine.batch_size, plan.evaluator.stride) for plan in job.plans]
        self._accounts = [Account() for _ in job.plans or [None]]
        self._where, self._passes = ("serial", 1), 0
        self._progress = False if inside_node() else engine.progress
        self._open = stack.enter_context(ExitStack())
        self._placement = self._open.enter_context(self._place(job))
        total = sum(plan.scheme.n_draws for plan in job.plans)
        self._advance = self._open.enter_context(progress_bar(total > 0 and self._progress, total, job.token))

    def run(self, index: int = 0, draws: Iterable[range] | None = None) -> Partial:
        """The merged partial of some draws of a plan, in draw order; by default all. It is empty if they all failed."""
        plan, store, account = self._job.plans[index], self._stores[index], self._accounts[index]
        wanted = _joined([range(plan.scheme.n_draws)] if draws is None else draws)
        if not wanted:
            return {}
        tracker = DrawTracker(wanted, plan.reducer, store.load(self._job.skip, wanted) if store else ())
        if store and tracker.left:
            store.require_writable()
        self._advance.skip(resumed := tracker.done)
        self._tracker = tracker
        if watcher := own_onlooker():
            watcher.advance(resumed)
        later = max(0, plan.scheme.n_draws - account.draws - tracker.done - tracker.left)
        report = partial(_report, store, self._advance)
        driver = Driver(self._job, index, tracker, self._placement, self._paces[index], report, later)
        outcome = self._drive(driver, main=not index)
        account.add(outcome, sum(map(len, wanted)), resumed)
        return outcome.partial

    def scan(self, partitions: Partitions, evaluator: Evaluator, reducer: Reducer, doing: str = "reading") -> Partial:
        """One pass: the merged partial of every partition. ``doing`` goes on the bar and in the tasks' names."""
        check_scannable(self._engine)
        self._passes += 1
        if watcher := onlooker():
            watcher.begin(self._job.name, partitions.n_draws)
        name = f"{self._job.name}:{doing}"
        job = replace(self._job, plans=(Plan(None, Count(partitions.n_draws), evaluator, reducer, 0),), name=name)
        bar = progress_bar(self._progress, partitions.n_draws, job.token, "partition", f"pass {self._passes}, {doing}")
        with self._place(job) as placement, bar as advance:

            def report(outcome: Outcome | None, note: str) -> None:
                if outcome:
                    partitions.learn(outcome.start, outcome.sizes)
                _report(None, advance, outcome, note)

            tracker = DrawTracker([range(partitions.n_draws)], reducer)
            outcome = self._drive(Driver(job, 0, tracker, placement, PassPace(partitions), report), main=True)
        self._accounts[0].add(outcome, 0)
        return outcome.partial

    @contextmanager
    def as_default(self) -> Iterator[None]:
        """Meanwhile, what other libraries compute with Dask runs where these rounds do."""
        if self.client is None:
            with dask.config.set(scheduler="threads", num_workers=self.workers):
                yield
        else:
            with self.client.as_current(), dask.config.set(scheduler=self.client.get), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Dask annotations {'span'")  # Some of their work runs locally.
                yield

    def record(self) -> Run:
        """End the rounds: let the workers go, raise the draws' warnings, and describe the first plan's run."""
        self._open.close()
        return record(self._job, self._accounts, *self._where, time.perf_counter() - self._began)

    def so_far(self) -> Partial:
        """The merged partial of the draws that the round in progress has done."""
        return self._tracker.so_far().partial

    def record_so_far(self, with_latest_round: bool) -> Run:
        """The record of a run that goes on. It counts the first plan's finished rounds, and perhaps the latest."""
        done = self._tracker.done if with_latest_round else self._accounts[0].draws
        workers = sum(self.client.nthreads().values())
        run = record(self._job, [Account(done)], "cluster", workers, time.perf_counter() - self._began)
        return replace(run, pending=self._job.plans[0].scheme.n_draws - done)

    def _place(self, job: Job) -> Placement:
        engine = self._engine
        isolate = job.skip or job.timeout is not None or engine.workers is not None
        return Placement(job, self.client, self.workers, isolate, share=engine.workers is None)

    def _drive(self, driver: Driver, main: bool) -> Outcome:
        outcome = driver.run()
        if main and driver.backend and (driver.backend.name != "serial" or self._where[0] == "serial"):
            self._where = driver.backend.name, driver.backend.workers
        return outcome


def _joined(spans: Iterable[range]) -> list[range]:
    """Ranges of consecutive draws in order, with neighbours joined."""
    joined: list[range] = []
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if joined and span.start <= joined[-1].stop:
            joined[-1] = range(joined[-1].start, max(span.stop, joined[-1].stop))
        else:
            joined.append(span)
    return joined


def _recompute(job: Job, index: int, draws: range, shortcuts: bool) -> Outcome:
    chosen = choose_shortcuts(replace(job, skip=True), shortcuts)
    return evaluate(chosen, index, draws.start, draws.stop)


def _report(store: Checkpoint | None, advance: Progress, outcome: Outcome | None, note: str) -> None:
    if store and outcome:
        store.save(outcome)
    advance(done := outcome.stop - outcome.start if outcome else 0, note)
    if watcher := own_onlooker():
        watcher.advance(done)
