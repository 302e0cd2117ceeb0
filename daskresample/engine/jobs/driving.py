"""A job's own task. It makes the very call that the user would have, from a worker, and leaves the outcome with the
scheduler. If its worker dies, Dask runs it again on another."""

from __future__ import annotations

import pickle
import time
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any, NamedTuple

from daskresample.core import pickling
from daskresample.engine.dask_adapter import own_task_cancelled
from daskresample.engine.graph.nodes import callers_settings, portable
from daskresample.engine.jobs.shelf import Shelf
from daskresample.engine.runtime.caller_state import unwrap
from daskresample.engine.runtime.captured_warnings import CapturedWarning, capture_warnings
from daskresample.engine.runtime.onlooker import Onlooker, watched_by
from daskresample.engine.runtime.serialization import SerializedJob
from daskresample.engine.settings import Engine

_REPORT_SECONDS = 0.9  # A driver with nothing to report wakes once a second.


class Call(NamedTuple):
    """A procedure and its arguments. The engine has no client."""

    procedure: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    engine: Engine


class Outcome(NamedTuple):
    """What a call came to: a result, or an error and its traceback."""

    result: Any
    error: Exception | None
    traceback: str
    warnings: list[CapturedWarning]


def _outcome_of(make: Callable[[], Any]) -> tuple[bool, bytes]:
    """Whether it worked, and the pickled ``Outcome``."""
    with capture_warnings() as caught:
        try:
            return True, pickling.dumps(Outcome(make(), None, "", caught))
        except CancelledError:
            raise
        except Exception as error:
            return False, pickling.dumps(Outcome(None, portable(error), traceback.format_exc(), caught))


class _Reporter(Onlooker):
    """Keeps the scheduler told of the progress, and answers requests for the result so far."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self.done, self._total, self._told = shelf, 0, 0, time.monotonic()

    def begin(self, name: str, draws: int) -> None:
        self._total += draws

    def advance(self, draws: int) -> None:
        self.done += draws
        if time.monotonic() - self._told < _REPORT_SECONDS:
            return
        if "task" not in (parts := self._shelf.parts()):
            raise CancelledError
        self._shelf.put("progress", (self.done, max(self.done, self._total)))
        if "request" in parts:
            self._shelf.remove("request")
            with watched_by(None):
                self._shelf.put("partial", _outcome_of(self._partial)[1])
        self._told = time.monotonic()

    def _partial(self) -> Any:
        if self.so_far is None:
            raise RuntimeError(
                "This call has no result until its last draw is done. Use progress, or wait for result()."
            )
        try:
            return self.so_far()
        except Exception as error:
            raise RuntimeError(f"The {self.done:,} draws that are done give no result yet. Ask again later.") from error


def drive(name: str, token: str, serialized: SerializedJob) -> None:
    """Run the call that is packed as a job's only data."""
    from distributed import worker_client

    def call() -> Any:
        job = unwrap(serialized)
        procedure, arguments, keywords, engine = job.plans[0].data
        with job.state.adopt().hold(), callers_settings(job), watched_by(reporter):
            return procedure(*arguments, **keywords, engine=replace(engine, client=client, progress=False))

    with worker_client() as client:  # It gives up the worker's thread, which the draws may need.
        reporter = _Reporter(shelf := Shelf(client, name, token))
        try:
            while "task" not in (parts := shelf.parts()):  # The caller publishes the task just after submitting it.
                if "ending" in parts or own_task_cancelled() or not shelf.is_known():
                    return
                time.sleep(0.01)
            worked, outcome = _outcome_of(call)
            if "task" in shelf.parts():
                shelf.put("outcome", outcome)
                if worked:
                    shelf.put("progress", (reporter.done, reporter.done))
                shelf.end("finished" if worked else "failed")
        except CancelledError:
            return
        finally:
            if not shelf.is_known():  # It was forgotten while something was being written.
                shelf.remove(*shelf.parts())


def as_task(name: str, token: str, serialized: SerializedJob) -> tuple[Callable[[bytes], None], bytes]:
    """A function and its argument that a scheduler without this package can unpickle."""

    def run(packed: bytes) -> None:
        import pickle

        function, *arguments = pickle.loads(packed)
        function(*arguments)

    return run, pickle.dumps((drive, name, token, serialized))
