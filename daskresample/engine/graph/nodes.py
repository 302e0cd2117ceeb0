"""What runs inside the graph's nodes: evaluating a batch, and merging outcomes."""

from __future__ import annotations

import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import cloudpickle
import numpy as np

from daskresample.core.errors import Decline, DrawError, Failure
from daskresample.core.plan import Partial, Plan, Reducer
from daskresample.engine.dask_adapter import on_cluster_worker
from daskresample.engine.runtime.caller_state import CallerState, unwrap
from daskresample.engine.runtime.captured_warnings import CapturedWarning, capture_warnings, tally
from daskresample.engine.runtime.current_draw import TrackedBatch, tracking
from daskresample.engine.runtime.native_threads import limit_threads
from daskresample.engine.runtime.own_classes import OwnClasses
from daskresample.engine.runtime.serialization import SerializedJob

_thread = threading.local()


@dataclass(frozen=True)
class Outcome:
    """What the consecutive draws from ``start`` up to ``stop`` came to.

    Attributes:
        seconds: Time spent evaluating, summed over nodes.
        tasks: How many nodes evaluated them.
        places: The (backend, process, thread) of each of those nodes.
    """

    start: int
    stop: int
    partial: Partial
    failures: tuple[Failure, ...] = ()
    captured: tuple[CapturedWarning, ...] = ()
    seconds: float = 0.0
    tasks: int = 0
    places: frozenset[tuple[str, int, int]] = frozenset()


def _sklearn_config() -> dict[str, Any] | None:
    return sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None


@dataclass(frozen=True)
class Job:
    """The plans of one call, with the caller's settings. It travels to each worker once.

    Attributes:
        skip: Whether failed draws are left out.
        threads: The cap on native threads in a node, or ``None``.
        captured: Warnings raised while shortcuts were set up.
        state: In a job that was sent to another process, the caller's state that came with it.
    """

    plans: tuple[Plan, ...]
    skip: bool = False
    threads: int | None = None
    captured: tuple[CapturedWarning, ...] = ()
    config: dict[str, Any] | None = field(default_factory=_sklearn_config)
    float_errors: Any = field(default_factory=np.geterr)
    state: CallerState | None = None
    caller: tuple[int, int] = field(default_factory=lambda: (os.getpid(), threading.get_ident()))


def inside_node() -> bool:
    """Whether this thread is already doing a worker's work, so that a procedure must not fan out again."""
    return getattr(_thread, "busy", False) or on_cluster_worker()


@contextmanager
def as_node(job: Job) -> Iterator[list[CapturedWarning]]:
    """Run code under the caller's settings and state, collecting its warnings."""
    sklearn = sys.modules.get("sklearn")
    configured = sklearn.config_context(**job.config) if sklearn and job.config else nullcontext()
    adopted = job.state.adopt().hold() if job.state else nullcontext()
    float_errors = np.errstate(**{kind: how for kind, how in job.float_errors.items() if how not in ("call", "log")})
    outer, _thread.busy = getattr(_thread, "busy", False), True
    try:
        with configured, adopted, float_errors, limit_threads(job.threads), capture_warnings() as caught:
            yield caught
    finally:
        _thread.busy = outer


def choose_shortcuts(job: Job, allowed: bool) -> Job:
    """Give each plan its shortcut, or the reason it has none."""
    plans = []
    with as_node(job) as caught:
        for plan in job.plans:
            try:
                if not allowed:
                    raise Decline("shortcuts are off")
                if plan.accelerate is not None:
                    plan = plan.accelerate(plan)
            except Decline as reason:
                plan = replace(plan, declined=str(reason))
            plans.append(replace(plan, accelerate=None, identity={}))
    return replace(job, plans=tuple(plans), captured=tally(caught))


def evaluate(holder: Job | SerializedJob, index: int, start: int, stop: int) -> Outcome:
    """Evaluate a batch of plan ``index``."""
    job: Job = holder if isinstance(holder, Job) else unwrap(holder)
    if job.state is None:
        return _evaluate(job, index, start, stop)
    adopted = job.state.adopt()
    while True:  # A batch that used a generator's original numbers is run again, as other workers have those too.
        reseeded, outcome = adopted.reseeded, _evaluate(job, index, start, stop)
        adopted.reseed_used_generators()
        if adopted.reseeded == reseeded:
            return replace(outcome, captured=(*outcome.captured, *adopted.doubts()))


def _evaluate(job: Job, index: int, start: int, stop: int) -> Outcome:
    plan = job.plans[index]
    failures: list[Failure] = []

    def on_failure(draw: int, error: Exception) -> None:
        # A copy has no frames, which would hold the draw's data. The caller's debugger wants the original.
        debuggable = not job.skip and place(job)[0] == "serial"
        failure = Failure(draw, error if debuggable else _portable(error), "".join(traceback.format_exception(error)))
        if job.skip:
            failures.append(failure)
            return
        try:
            raise DrawError(failure)
        except DrawError as fatal:
            fatal.__context__ = None  # Dask would try to pickle it.
            raise

    step = plan.evaluator.max_batch or stop - start
    batches = (TrackedBatch(range(at, min(at + step, stop)), on_failure) for at in range(start, stop, step))
    with as_node(job) as caught:
        began = time.perf_counter()
        partials: list[Partial] = []
        for batch in batches:
            with tracking(plan.seed, index, batch.draws):
                partials.append(plan.evaluator.evaluate(plan.data, plan.scheme, batch))
            if plan.reducer.compact:
                partials = [plan.reducer.merge(partials)]
        seconds = time.perf_counter() - began
    partial = plan.reducer.merge(partials)
    return Outcome(start, stop, partial, tuple(failures), tally(caught), seconds, 1, frozenset([place(job)]))


def merge(reducer: Reducer, outcomes: Sequence[Outcome]) -> Outcome:
    """Merge neighbouring outcomes, given in draw order."""
    if len(outcomes) == 1:
        return outcomes[0]
    return Outcome(
        outcomes[0].start,
        outcomes[-1].stop,
        reducer.merge([outcome.partial for outcome in outcomes]),
        tuple(failure for outcome in outcomes for failure in outcome.failures),
        tally(warning for outcome in outcomes for warning in outcome.captured),
        sum(outcome.seconds for outcome in outcomes),
        sum(outcome.tasks for outcome in outcomes),
        frozenset().union(*(outcome.places for outcome in outcomes)),
    )


def place(job: Job) -> tuple[str, int, int]:
    """The backend, process and thread that this code is running on."""
    here = os.getpid(), threading.get_ident()
    if on_cluster_worker():
        return ("cluster", *here)
    return ("serial" if here == job.caller else "threads" if here[0] == job.caller[0] else "processes", *here)


def _portable(error: Exception) -> Exception:
    """A copy of the error if it survives pickling, else a stand-in with its text."""
    try:
        with OwnClasses(type(error).__mro__).kept():
            copy: Exception = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return copy.with_traceback(None)
