"""A job, as seen from any process that can reach its scheduler."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from daskresample.core import pickling
from daskresample.engine.backends.connection import check_connected
from daskresample.engine.jobs.shelf import PREFIX, Shelf
from daskresample.engine.runtime.captured_warnings import reissue_warnings
from daskresample.engine.scheduling.progress import progress_bar

Result = Any  # Whatever the procedure returns. The engine does not know the classes of results.
_SHORT_PAUSE, _LONG_PAUSE = 0.05, 1.0


class DetachedJob:
    """A call that runs on a cluster by itself. ``submit`` and ``attach`` give one.

    Attributes:
        name: The name under which ``attach`` finds it.
        call: The procedure and its model, as in ``loocv(Ridge)``.

    Examples:
        >>> import daskresample as dr
        >>> from distributed import Client
        >>> with Client(processes=False, dashboard_address=None) as client:
        ...     job = dr.submit(dr.jackknife, [1, 2, 6], "mean")
        ...     print(job.result().estimate, job.status, job.progress)
        3.0 finished (3, 3)
    """

    def __init__(self, client: Any, name: str, record: Mapping[str, Any]) -> None:
        self.name, self.call, self._record = name, str(record["call"]), record
        self._client, self._shelf = client, Shelf(client, name, record["token"])

    @property
    def status(self) -> str:
        """``"waiting"`` for a worker, ``"running"``, ``"finished"``, ``"failed"`` or ``"cancelled"``."""
        if ending := self._ending():
            return ending
        return "running" if self._is_running() else self._ending() or "waiting"

    @property
    def progress(self) -> tuple[int, int]:
        """The draws that are done, and the draws in all. A race may finish with fewer."""
        done, total = self._shelf.get("progress") or (0, self._record["draws"])
        return done, total

    def result(self, timeout: float | None = None) -> Result:
        """Wait for the result, and raise the call's warnings.

        Args:
            timeout: The most seconds to wait. The job goes on after that.

        Returns:
            What the direct call would return.

        Raises:
            TimeoutError: If the job has not ended by then.
            CancelledError: If it was cancelled.
            Exception: The call's own error, if it failed.
        """
        done, total = self.progress
        with progress_bar("auto", total, self._record["token"], title=self.name) as advance:
            advance.skip(done)
            for _ in self._waiting(timeout, self._wait_for_task):
                if ending := self._ending():
                    break
                advance(max(0, (now := self.progress[0]) - done))
                done = max(done, now)
        if ending == "cancelled":
            raise CancelledError(f"The job {self.name!r} was cancelled. Call forget(), and submit it again.")
        if (outcome := self._shelf.get("outcome")) is None:
            with self._task() as task:
                raise RuntimeError(
                    f"The job {self.name!r} could not be run: {task.exception()!r}. See the workers' logs. Each "
                    "needs this version of daskresample, and the memory for the data."
                )
        return _opened(outcome)

    def partial(self, timeout: float | None = 60) -> Result:
        """The result of the draws so far. Its ``run`` says how many those are, and how many are ``pending``.

        Args:
            timeout: The most seconds to wait for the job's answer.

        Returns:
            A result of the same kind as the final one. It is the final one, if the job has ended.

        Raises:
            RuntimeError: If too few draws are done, or the call has no result before its end.
            TimeoutError: If the job does not answer, as when it has no worker.
        """
        self._shelf.remove("partial")
        for turn in self._waiting(timeout, lambda seconds: time.sleep(min(seconds, _SHORT_PAUSE))):
            if self._ending():
                self._shelf.remove("request")
                break
            if answer := self._shelf.get("partial"):
                return _opened(answer)
            if not turn:
                self._shelf.put("request", True)
        return self.result()

    def cancel(self) -> None:
        """Stop the job, unless it has ended. Draws that have started run to their end.

        Returns:
            Nothing.
        """
        if not self._ending():
            with self._task() as task:
                self._shelf.end("cancelled")
                if task is not None:
                    self._client.cancel([task], force=True)

    def forget(self) -> None:
        """Cancel the job, free all that the cluster holds of it, and give up its name.

        Returns:
            Nothing.
        """
        if self._shelf.is_known():
            self.cancel()
            self._client.unpublish_dataset(PREFIX + self.name)
        self._shelf.remove(*self._shelf.parts())

    def _is_running(self) -> bool:
        return any(self._record["key"] in keys for keys in self._client.processing().values())

    @contextmanager
    def _task(self) -> Iterator[Any]:
        """Borrow the future of the job's task, which is ``None`` once the job has ended."""
        futures = self._shelf.get("task") or []
        try:
            yield futures[0] if futures else None
        finally:  # A wait that times out leaves the future in a reference cycle, which would keep the task alive.
            for future in futures:
                future.release()

    def _ending(self) -> str | None:
        check_connected(self._client)
        if ending := self._shelf.get("ending"):
            return str(ending)
        if not self._shelf.is_known():
            raise LookupError(f"The job {self.name!r} has been forgotten. Submit it again.")
        if self._is_running():
            return None
        with self._task() as task:
            self._shelf.parts()  # The scheduler's word on the task arrives before this answer does.
            return "failed" if task is not None and task.status == "error" else None

    def _waiting(self, timeout: float | None, pause: Callable[[float], None]) -> Iterator[int]:
        """Yield the number of each turn. Between turns, ``pause`` takes up to the seconds that it is given."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        for turn in itertools.count():
            yield turn
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"The job {self.name!r} is still {self.status} after {timeout:g} s. It goes on.")
            pause(min(left, _LONG_PAUSE))

    def _wait_for_task(self, seconds: float) -> None:
        """The scheduler says when the task ends. To keep asking it would take its time from the job."""
        with self._task() as task, suppress(TimeoutError, CancelledError):
            if task is None or task.done():
                time.sleep(min(seconds, _SHORT_PAUSE))
            else:
                task.exception(seconds)

    def __repr__(self) -> str:
        if not self._shelf.is_known():
            return f"Job {self.name!r}, {self.call}: forgotten"
        done, total = self.progress
        return f"Job {self.name!r}, {self.call}: {self.status}, {done:,} of {total:,} draws"


def _opened(packed: bytes) -> Any:
    result, error, trace, warnings = pickling.loads(packed)
    reissue_warnings(warning._replace(times=0, draws=()) for warning in warnings)
    if error is not None:
        raise error from RuntimeError(f"The job's traceback:\n{trace}")
    return result
