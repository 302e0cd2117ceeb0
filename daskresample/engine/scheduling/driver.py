"""Drives one plan to its end: keeps the backend fed, collects subtrees, and survives lost workers."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue

from daskresample.core.errors import DrawError, Failure
from daskresample.engine.backends.base import Backend, DataLost, WorkerLost, result_of
from daskresample.engine.backends.processes import Processes
from daskresample.engine.graph.nodes import Job, Outcome
from daskresample.engine.graph.tree import Bundle
from daskresample.engine.runtime.native_threads import limit_threads
from daskresample.engine.runtime.serialization import StateDiffers
from daskresample.engine.scheduling.pacing import Pace
from daskresample.engine.scheduling.placement import Placement
from daskresample.engine.scheduling.spot_check import SpotCheck
from daskresample.engine.scheduling.stalls import Stalls
from daskresample.engine.scheduling.tracker import DrawTracker

_POLL_SECONDS = 1.0


class Driver:
    """Runs the draws that a tracker still lacks.

    A bundle whose worker dies is run again draw by draw. A single draw whose worker dies is tried once
    more, with no other draw near it; only a second death makes it a failure. When nothing has landed for
    long, idle workers repeat the bundles in flight, and the first outcome counts.

    The caller goes on with the draws while local workers start. It runs them all if the workers turn out to
    lack some of its state.

    Args:
        report: Told of each outcome as it arrives, and of ``None`` each second that brings none; and of
            what the run is waiting for.
        later: How many draws later rounds may run, which count in choosing where to run these.

    Attributes:
        backend: Where the latest draws ran.
    """

    def __init__(
        self,
        job: Job,
        index: int,
        tracker: DrawTracker,
        placement: Placement,
        pace: Pace,
        report: Callable[[Outcome | None, str], None],
        later: int = 0,
    ) -> None:
        self._skip, self._index, self._tracker, self._placement = job.skip, index, tracker, placement
        self._report, self._pace, self._later = report, pace, later
        self._stalls = Stalls()
        self._repeated: set[range] = set()
        self._flying: dict[Future[Outcome], Bundle] = {}
        self._landed: SimpleQueue[Future[Outcome]] = SimpleQueue()
        self._singles: deque[int] = deque()
        self._suspects: deque[int] = deque()
        self._on_trial: set[int] = set()
        self._check: SpotCheck | None = None
        self._repeat: Future[Outcome] | None = None
        self._pool_used = False
        self._began = time.monotonic()
        self.backend: Backend | None = None

    def run(self) -> Outcome:
        """Run to the end and return the plan's merged outcome."""
        while self._tracker.left or self._singles or self._suspects or self._flying or self._unconfirmed():
            try:
                self._step()
            except StateDiffers as reason:
                if not isinstance(self.backend, Processes):
                    raise
                self._leave_pool(reason)
        if isinstance(self.backend, Processes) and not self._pool_used:
            self.backend = self._placement.serial()
        return self._tracker.total()

    def _step(self) -> None:
        if self.backend is None or self.backend.name == "serial":
            self.backend = self._placement.choose(self._index, self._pace, self._tracker.left + self._later)
        if self.backend.name == "serial" and self._pace.seconds is None:
            self._pilot(self.backend)
        else:
            self._feed(self.backend)
            if self.backend.starting and not self._placement.isolate:
                self._work_meanwhile()
        self._collect(self.backend.patience() or _POLL_SECONDS)
        self.backend.poll()
        self._take_over(self.backend, self._stalls.watch(self.backend))

    def _take_over(self, backend: Backend, idle: int) -> None:
        if idle and self._repeat:
            backend.abandon(self._repeat)
            self._end_check()
        stuck = [bundle for future, bundle in self._flying.items() if not future.done()] if idle else []
        stuck = [bundle for bundle in stuck if bundle.draws not in self._repeated]
        if stuck := stuck if backend.shares_workers else stuck[:idle]:
            self._repeated.update(bundle.draws for bundle in stuck)
            self._track(backend.repeat(stuck), stuck)

    def _unconfirmed(self) -> bool:
        return self._check is not None and bool(self._check.waiting)

    def _work_meanwhile(self) -> None:
        """Run a bundle in the caller, or else take one back from a worker that has not started."""
        serial = self._placement.serial()
        if self._tracker.left:
            bundle = self._next_bundle(serial)
        elif taken := next((future for future in self._flying if future.cancel()), None):
            bundle = self._flying.pop(taken)
        else:
            return
        with limit_threads(self._placement.native_threads()):  # More would spin against the starting workers.
            self._submit(serial, [bundle])

    def _leave_pool(self, reason: StateDiffers) -> None:
        waiting = self._check.waiting if self._check else []
        for draws in {*(b.draws for b in self._flying.values()), *(range(o.start, o.stop) for o in waiting)}:
            self._tracker.give_back(draws)
        self._flying.clear()
        self._check = self._repeat = None
        self._placement.stay_in_caller(reason)
        self.backend = self._placement.serial()

    def _pilot(self, serial: Backend) -> None:
        """Time a first bundle in the caller. If it drags on, a timer starts the next ones on the pool."""
        first, patience = self._next_bundle(serial), self._placement.patience(self._index)
        if patience is None or not self._tracker.left:
            self._submit(serial, [first])
            return

        def start_pool() -> None:
            with suppress(Exception):  # The calling thread meets the same error when it turns to the pool.
                left = math.ceil(self._tracker.left / self._pace.stride)
                self.backend, spare = self._placement.beside_caller(self._index, left)
                self._feed(self.backend, spare)

        timer = threading.Timer(patience, start_pool)
        timer.start()
        try:
            with limit_threads(self._placement.native_threads()):  # More would spin against the workers.
                futures = serial.submit([first])
        finally:
            timer.cancel()
            timer.join()
        self._track(futures, [first])
        self._check = SpotCheck(first, futures[0].result())

    def _feed(self, backend: Backend, spare: int = 0) -> None:
        if self._check and self._repeat is None and isinstance(backend, Processes):
            self._start_check(self._check, backend)
        if self._suspects and backend.shares_workers:
            room = 0 if self._flying else 1
        elif backend.shares_workers and any(b.draws.start in self._on_trial for b in self._flying.values()):
            room = 0
        else:
            slow = self._pace.seconds is None and time.monotonic() - self._began > 2 * _POLL_SECONDS
            window = self._pace.window(backend, slow)
            room = window - spare - len(self._flying) - (self._repeat is not None)
            if window > backend.workers and room < window // 4:
                room = 0  # Work is queued already, and one large submission costs less than many small.
        bundles: list[Bundle] = []
        while len(bundles) < room and (self._tracker.left or self._singles or self._suspects):
            bundles.append(self._next_bundle(backend))
        if bundles:
            self._submit(backend, bundles)

    def _start_check(self, check: SpotCheck, pool: Processes) -> None:
        if not (pool.foreign_code or check.is_cheap(self._tracker.left / pool.workers)):
            self._end_check()
        elif len(self._flying) < pool.workers:
            (self._repeat,) = pool.submit([check.bundle])
            self._repeat.add_done_callback(self._landed.put)

    def _judge(self, check: SpotCheck, repeat: Future[Outcome], pool: Backend) -> None:
        def run_here() -> Outcome:
            with limit_threads(1):  # As in a worker: the number of threads can change the rounding.
                return self._placement.serial().submit([check.bundle])[0].result()

        def run_there() -> Outcome:
            return result_of(pool.submit([check.bundle])[0])

        with suppress(WorkerLost):
            check.judge(repeat.result(), run_here, run_there)
        self._end_check()

    def _end_check(self) -> None:
        waiting = self._check.waiting if self._check else []
        self._check = self._repeat = None
        for outcome in waiting:
            self._accept(outcome)

    def _next_bundle(self, backend: Backend) -> Bundle:
        if again := self._suspects or self._singles:
            draw = again.popleft()
            return Bundle(self._index, range(draw, draw + 1), 1, self._pace.partitions)
        draws, batch_size = self._pace.sizes(backend, self._tracker.left)
        return Bundle(self._index, self._tracker.take(draws), batch_size, self._pace.partitions)

    def _submit(self, backend: Backend, bundles: list[Bundle]) -> None:
        self._track(backend.submit(bundles), bundles)

    def _track(self, futures: list[Future[Outcome]], bundles: list[Bundle]) -> None:
        for future, bundle in zip(futures, bundles, strict=True):
            self._flying[future] = bundle
            future.add_done_callback(self._landed.put)

    def _collect(self, seconds: float) -> None:
        try:
            self._land(self._landed.get(timeout=seconds))
        except Empty:
            self._tell(None)
        while not self._landed.empty():
            self._land(self._landed.get())

    def _land(self, future: Future[Outcome]) -> None:
        if future is self._repeat and self._check and self.backend:
            self._judge(self._check, future, self.backend)
        elif future in self._flying:  # Else it was taken back.
            if isinstance(error := future.exception(), StateDiffers):
                raise error
            self._settle(self._flying.pop(future).draws, future)

    def _settle(self, draws: range, future: Future[Outcome]) -> None:
        twins = [other for other, b in self._flying.items() if b.draws == draws] if draws in self._repeated else []
        if (error := future.exception()) is None:
            assert self.backend is not None
            for twin in twins:
                del self._flying[twin]
                self.backend.abandon(twin)
            outcome = future.result()
            self._stalls.landed(outcome.seconds)
            self._pace.record(outcome)
            in_pool = any(place[0] != "serial" for place in outcome.places)
            self._pool_used |= in_pool
            if in_pool and self._check and isinstance(self.backend, Processes):
                self._check.waiting.append(outcome)
            else:
                self._accept(outcome)
        elif isinstance(error, DrawError):
            raise DrawError(error.failure, error.remedy) from error.failure.error
        elif not isinstance(error, WorkerLost | DataLost):
            raise error
        elif not twins:
            self._repeated.discard(draws)
            self._retry(draws, error)
        elif len(draws) == 1 and self.backend and not self.backend.shares_workers:
            self._on_trial.add(draws.start)  # Its twin is the second try.

    def _retry(self, draws: range, error: WorkerLost | DataLost) -> None:
        if isinstance(error, DataLost):
            self._tracker.give_back(draws)
        elif len(draws) > 1:
            self._singles.extend(draws)
        elif draws.start not in self._on_trial:
            self._on_trial.add(draws.start)
            self._suspects.append(draws.start)
        elif self._pace.partitions:
            raise RuntimeError(
                f"Each partition must be readable. Got partition {draws.start}, and {error}. "
                "Make the partitions smaller, or give the workers more memory."
            ) from error
        elif self._skip:
            self._accept(Outcome(draws.start, draws.stop, {}, (Failure(draws.start, error),)))
        else:
            raise DrawError(Failure(draws.start, error), error.remedy) from error

    def _accept(self, outcome: Outcome) -> None:
        self._tell(outcome)
        self._tracker.add(outcome)

    def _tell(self, outcome: Outcome | None) -> None:
        waiting = self._stalls.note("partition" if self._pace.partitions else "draw")
        self._report(outcome, "starting workers" if self.backend and self.backend.starting else waiting)
