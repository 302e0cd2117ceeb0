"""What runs inside the graph's nodes: evaluating a batch, and merging outcomes."""

from __future__ import annotations

import os
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from daskresample.core import pickling
from daskresample.core.errors import Decline, DrawError, Failure, Mention, Message
from daskresample.core.plan import Batch, Partial, Plan, Reducer
from daskresample.engine.dask_adapter import on_cluster_worker
from daskresample.engine.graph.partitions import as_piece
from daskresample.engine.runtime.caller_state import CallerState, unwrap
from daskresample.engine.runtime.captured_warnings import CapturedWarning, collect_warnings, route_warnings, tally
from daskresample.engine.runtime.current_draw import TrackedBatch, tracking
from daskresample.engine.runtime.deadline import Overdue, within
from daskresample.engine.runtime.native_threads import limit_blas, limit_cores, limit_openmp
from daskresample.engine.runtime.onlooker import Onlooker, onlooker
from daskresample.engine.runtime.serialization import SerializedJob

TIMEOUT_REMEDY = Message(
    "Allow it a longer ",
    Mention("timeout", "timeout"),
    ", or leave such draws out with ",
    Mention('Engine(on_error="skip")', "on_error", "skip"),
    ".",
)

_thread = threading.local()


@dataclass(frozen=True)
class Outcome:
    """What the consecutive draws from ``start`` up to ``stop`` came to.

    Attributes:
        seconds: Time spent evaluating, summed over nodes.
        tasks: How many nodes evaluated them.
        places: The (backend, process, thread) of each of those nodes.
        overhead: The processor time that their bundles took besides, where that was measured.
        sizes: In a pass over partitions, the rows of each.
        refits: How many fits a shortcut left to the model itself.
    """

    start: int
    stop: int
    partial: Partial
    failures: tuple[Failure, ...] = ()
    captured: tuple[CapturedWarning, ...] = ()
    seconds: float = 0.0
    tasks: int = 0
    places: frozenset[tuple[str, int, int]] = frozenset()
    overhead: float = 0.0
    sizes: tuple[int, ...] = ()
    refits: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        fields = tuple(vars(self).values())
        plain = all(isinstance(values, np.ndarray) and not values.dtype.hasobject for values in self.partial.values())
        return (Outcome, fields) if plain and not self.failures else pickling.sealed(Outcome, *fields)


def _sklearn_config() -> dict[str, Any] | None:
    return sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None


@dataclass(frozen=True)
class Job:
    """The plans of one call, with the caller's settings. It travels to each worker once.

    Attributes:
        skip: Whether failed draws are left out.
        timeout: The seconds that a draw of the user's code may take, or ``None``.
        name: The call, as in ``loocv(Ridge)``.
        size: The bytes of its data, without what a shortcut adds, where those have been counted.
        threads: The cap on native threads in a node, or ``None``.
        threads_per_fit: How many threads a forest may share its trees among.
        captured: Warnings raised while shortcuts were set up.
        state: In a job that was sent to another process, the caller's state that came with it.
    """

    plans: tuple[Plan, ...]
    skip: bool = False
    timeout: float | None = None
    name: str = "resample"
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    size: int = 0
    threads: int | None = None
    threads_per_fit: int = 1
    captured: tuple[CapturedWarning, ...] = ()
    config: dict[str, Any] | None = field(default_factory=_sklearn_config)
    float_errors: Any = field(default_factory=np.geterr)
    state: CallerState | None = None
    caller: tuple[int, int] = field(default_factory=lambda: (os.getpid(), threading.get_ident()))

    def __sizeof__(self) -> int:
        return self.size

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.state.forwarding(replace(self, state=None)) if self.state else super().__reduce_ex__(protocol)

    def on_threads(self, index: int) -> bool:
        """Whether a plan's local draws run on threads. Those cannot be stopped at a timeout."""
        evaluator = self.plans[index].evaluator
        return evaluator.threaded and not (evaluator.refits and self.timeout)


def threads_per_fit() -> int:
    """How many threads a fit in this thread's node may use."""
    return int(getattr(getattr(_thread, "job", None), "threads_per_fit", 1))


def inside_node() -> bool:
    """Whether this thread is already doing a worker's work, so that a procedure must not fan out again."""
    return getattr(_thread, "job", None) is not None or (on_cluster_worker() and onlooker() is None)


def own_onlooker() -> Onlooker | None:
    """The onlooker of this call. A call that is made inside a node has none."""
    return None if inside_node() else onlooker()


@contextmanager
def _process_settings(job: Job) -> Iterator[None]:
    adopted = job.state.adopt().hold() if job.state else nullcontext()
    with adopted, limit_blas(job.threads), limit_cores(job.threads if job.state else None), route_warnings():
        yield


@contextmanager
def callers_settings(job: Job) -> Iterator[None]:
    """Meanwhile this thread has the caller's config of scikit-learn, and its handling of floating-point errors."""
    sklearn = sys.modules.get("sklearn")
    configured = sklearn.config_context(**job.config) if sklearn and job.config else nullcontext()
    with configured, np.errstate(**{kind: how for kind, how in job.float_errors.items() if how not in ("call", "log")}):
        yield


@contextmanager
def _thread_settings(job: Job) -> Iterator[None]:
    outer, _thread.job = getattr(_thread, "job", None), job
    try:
        with callers_settings(job), limit_openmp(job.threads):
            yield
    finally:
        _thread.job = outer


@contextmanager
def as_node(job: Job) -> Iterator[list[CapturedWarning]]:
    """Run code under the caller's settings and state, collecting its warnings.

    Taking those on is most of a node's cost, so a thread that has them already, for a whole bundle, keeps them.
    """
    if getattr(_thread, "job", None) is job:
        with collect_warnings() as caught:
            yield caught
    else:
        with _process_settings(job), _thread_settings(job), collect_warnings() as caught:
            yield caught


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
    run = _evaluate if job.timeout is None or job.on_threads(index) else _evaluate_in_time
    if job.state is None:
        return run(job, index, start, stop)
    adopted = job.state.adopt()
    while True:  # A batch that used a generator's original numbers is run again, as other workers have those too.
        reseeded, outcome = adopted.reseeded, run(job, index, start, stop)
        adopted.reseed_used_generators()
        if adopted.reseeded == reseeded:
            doubts = adopted.doubts()
            return replace(outcome, captured=(*outcome.captured, *doubts)) if doubts else outcome


def evaluate_partition(holder: Job | SerializedJob, i: int, inputs: Sequence[Any]) -> Outcome:
    """Evaluate partition ``i``. An error here is one of the data, so it ends the run as it is."""
    job: Job = holder if isinstance(holder, Job) else unwrap(holder)
    (plan,), piece = job.plans, as_piece(inputs)
    with as_node(job) as caught, tracking(plan.seed, 1, range(i, i + 1), job.token):
        began = time.perf_counter()
        found = plan.evaluator.evaluate(piece, plan.scheme, Batch(range(i, i + 1), _reraise)) if piece.n_rows else {}
        seconds = time.perf_counter() - began
    return Outcome(i, i + 1, found, (), tally(caught), seconds, 1, frozenset([place(job)]), sizes=(piece.n_rows,))


def _reraise(draw: int, error: Exception) -> None:
    raise error


def _evaluate_in_time(job: Job, index: int, start: int, stop: int) -> Outcome:
    """A draw that overruns takes its batch's work with it, so the others are evaluated again."""
    assert job.timeout is not None

    def alone(draws: range) -> Outcome:
        with _thread_settings(job):
            return _evaluate(job, index, draws.start, draws.stop)

    pending, done = [range(start, stop)], []
    with _process_settings(job):
        while pending:
            try:
                done.append(within(job.timeout, partial(alone, draws := pending.pop())))
            except Overdue as late:
                first, last = late.draws.start, late.draws.stop
                if len(late.draws) > 1:  # The time went on work for a whole batch.
                    first = last = (first + last) // 2
                else:
                    failure = Failure(first, TimeoutError(f"it took more than {job.timeout:g} s."), late.stack)
                    if not job.skip:
                        raise DrawError(failure, TIMEOUT_REMEDY) from None
                    done.append(Outcome(first, last, {}, (failure,)))
                pending += filter(None, [range(last, draws.stop), range(draws.start, first)])
    done.sort(key=lambda outcome: outcome.start)
    return replace(merge(job.plans[index].reducer, done), tasks=1, places=frozenset([place(job)]))


def _evaluate(job: Job, index: int, start: int, stop: int) -> Outcome:
    here = place(job)
    in_worker = here[0] != "serial"
    plan = job.plans[index]
    failures: list[Failure] = []
    refits = 0

    def on_failure(draw: int, error: Exception) -> None:
        # A copy has no frames, which would hold the draw's data. The caller's debugger wants the original.
        debuggable = not job.skip and not in_worker
        failure = Failure(draw, error if debuggable else portable(error), "".join(traceback.format_exception(error)))
        if job.skip:
            failures.append(failure)
            return
        try:
            raise DrawError(failure)
        except DrawError as fatal:
            fatal.__context__ = None  # Dask would try to pickle it.
            raise

    step = plan.evaluator.max_batch or stop - start
    batches = (TrackedBatch(range(at, min(at + step, stop)), on_failure, in_worker) for at in range(start, stop, step))
    with as_node(job) as caught:
        began = time.perf_counter()
        partials: list[Partial] = []
        for batch in batches:
            with tracking(plan.seed, index, batch.draws, job.token) as position:
                partials.append(plan.evaluator.evaluate(plan.data, plan.scheme, batch))
            refits += position.refits
            if plan.reducer.compact:
                partials = [plan.reducer.merge(partials)]
        seconds = time.perf_counter() - began
    merged = plan.reducer.merge(partials)
    return Outcome(start, stop, merged, tuple(failures), tally(caught), seconds, 1, frozenset([here]), refits=refits)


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
        sizes=tuple(size for outcome in outcomes for size in outcome.sizes),
        refits=sum(outcome.refits for outcome in outcomes),
    )


def place(job: Job) -> tuple[str, int, int]:
    """The backend, process and thread that this code is running on."""
    here = os.getpid(), threading.get_ident()
    if on_cluster_worker():
        return ("cluster", *here)
    return ("serial" if here == job.caller else "threads" if here[0] == job.caller[0] else "processes", *here)


def portable(error: Exception) -> Exception:
    """A copy of the error if it survives pickling, else a stand-in with its text."""
    try:
        copy: Exception = pickling.loads(pickling.dumps(error))
        str(copy)  # An error whose attributes are slots may have lost them.
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return copy.with_traceback(None)
