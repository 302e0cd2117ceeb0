"""Runs a job on local worker processes."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from functools import partial
from typing import Any

from daskresample.core.errors import Mention, Message, warn
from daskresample.engine.backends import worker_process
from daskresample.engine.backends.base import SILENT_SECONDS, Backend, WorkerLost, WorkerSilent, WorkerStates
from daskresample.engine.backends.mapped_job import MappedJob
from daskresample.engine.backends.worker_pool import RESERVE, Worker, room_for_workers
from daskresample.engine.graph.nodes import Job, Outcome
from daskresample.engine.graph.tree import Bundle
from daskresample.engine.runtime.serialization import ONE_WORKER

# A worker that has grown by this many bytes is replaced, since its model probably leaks.
_LEAK_BYTES = 200_000_000
_WARM_OPEN_SECONDS = 0.1
_FORGET_SECONDS = 10.0


class _Seat:
    """A worker's part in one job. Its bundle waits here, and can be cancelled, until the worker has read the job."""

    def __init__(self, worker: Worker, mapped_job: MappedJob) -> None:
        self.worker, self._mapped_job = worker, mapped_job
        self.opened = worker.submit(worker_process.open_job, mapped_job, dict(os.environ))
        self.future: Future[Outcome] | None = None
        self._first_memory: int | None = None
        self._spent = False
        self._loss = WorkerLost("its worker process died, as after a crash or when memory runs out")

    @property
    def busy(self) -> bool:
        return self.future is not None and not self.future.done()

    @property
    def usable(self) -> bool:
        return self.worker.usable and not self._spent

    def submit(self, bundle: Bundle) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        self.future = future
        self.opened.add_done_callback(partial(self._start, future, bundle))
        return future

    def give_up(self, timeout: float) -> None:
        self._loss = WorkerSilent.after(timeout)
        self.worker.dismiss()

    def _start(self, future: Future[Outcome], bundle: Bundle, opened: Future[Any]) -> None:
        if future.set_running_or_notify_cancel():
            task = opened if opened.exception() else self.worker.submit(worker_process.run, self._mapped_job, bundle)
            task.add_done_callback(partial(self._relay, future))

    def _relay(self, future: Future[Outcome], task: Future[worker_process.Reply]) -> None:
        if (error := task.exception()) is not None:
            future.set_exception(self._loss if isinstance(error, BrokenExecutor) else error)
            return
        value, memory, stuck = task.result()
        self.worker.first_memory = self.worker.first_memory or memory
        self._first_memory = self._first_memory or memory
        self._spent = stuck or memory - self._first_memory > max(_LEAK_BYTES, self._first_memory)
        if isinstance(value, Exception):
            future.set_exception(value)
        else:
            future.set_result(value)


class Processes(Backend):
    """Runs users' code, a bundle at a time in each process.

    Args:
        share: Whether ``workers`` is all the cores, less those that other threads' jobs are using.

    Attributes:
        foreign_code: Whether the job holds code from outside the well-known libraries.
    """

    name = "processes"
    bundle_seconds = (0.01, 0.5)

    def __init__(self, job: Job, workers: int, share: bool) -> None:
        self._mapped_job, state = MappedJob.write(job)
        self.foreign_code, self._timeout = state.foreign_code, job.timeout
        self._seats: list[_Seat] = []
        self._began = time.monotonic()
        with RESERVE.lock:
            wanted = max(1, workers - RESERVE.at_work) if share else workers
            self._spare = RESERVE.take(wanted)
            self.workers = min(wanted, len(self._spare) + room_for_workers())
            RESERVE.at_work += self.workers
        try:
            _check_room(self.workers, min(wanted, max(plan.scheme.n_draws for plan in job.plans)))
        except BaseException:
            self.close(failed=True)
            raise

    @property
    def starting(self) -> bool:
        waited = time.monotonic() - self._began > _WARM_OPEN_SECONDS
        return waited and bool(self._seats) and not any(seat.opened.done() for seat in self._seats)

    def patience(self) -> float | None:
        return None if any(seat.opened.done() for seat in self._seats) else _WARM_OPEN_SECONDS

    def submit(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        return [self._free_seat().submit(bundle) for bundle in bundles]

    def survey(self) -> WorkerStates:
        for seat in self._seats:
            if self._timeout and seat.opened.done() and seat.worker.silence > self._timeout + SILENT_SECONDS:
                seat.give_up(self._timeout)
        busy = [seat.worker for seat in self._seats if seat.busy]
        silent = sum(worker.silence > SILENT_SECONDS for worker in busy)
        return WorkerStates([each for worker in busy for each in worker.running], self.workers - len(busy), silent)

    def abandon(self, future: Future[Outcome]) -> None:
        for seat in [seat for seat in self._seats if seat.future is future and seat.busy]:
            self._seats.remove(seat)
            seat.worker.dismiss()

    def _free_seat(self) -> _Seat:
        for seat in [seat for seat in self._seats if not seat.busy]:
            if seat.usable:
                return seat
            self._seats.remove(seat)
            seat.worker.dismiss()
        self._seats.append(_Seat(self._spare.pop(0) if self._spare else Worker(), self._mapped_job))
        return self._seats[-1]

    def close(self, failed: bool = False) -> None:
        try:
            forgetting, deadline = [], time.monotonic() + _FORGET_SECONDS
            for seat in self._seats:
                running = seat.future is not None and not seat.future.cancel() and seat.busy
                ready = seat.opened.done()
                if running or not seat.usable or (seat.opened.exception() if ready else failed):
                    seat.worker.dismiss()
                elif ready:
                    forgetting.append((seat.worker, seat.worker.submit(worker_process.forget)))
                else:  # It finishes starting, for the next call.
                    seat.worker.submit(worker_process.forget)
                    self._spare.append(seat.worker)
            for worker, task in forgetting:  # Windows cannot delete a file while it is mapped.
                answered = wait([task], max(0.0, deadline - time.monotonic())).done
                memory = task.result() if answered and not task.exception() else None
                if memory is None or memory - (worker.first_memory or memory) > _LEAK_BYTES:
                    worker.dismiss()
                else:
                    self._spare.insert(0, worker)
        finally:
            with RESERVE.lock:
                RESERVE.keep(self._spare)
                RESERVE.at_work -= self.workers
            self._mapped_job.remove()


def _check_room(workers: int, wanted: int) -> None:
    limit, remedy = "The limit on open files leaves room for", "Raise that limit with `ulimit -n`, or"
    if not workers:
        raise OSError(Message(f"{limit} no worker process. {remedy} stay in this one with ", ONE_WORKER, "."))
    if workers < wanted:
        fewer = Mention(f"Engine(workers={workers})", "workers", workers)
        warn(
            Message(f"{limit} {workers} of {wanted} workers. {remedy} ask for fewer with ", fewer, "."), RuntimeWarning
        )
