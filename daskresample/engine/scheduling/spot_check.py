"""Repeats the caller's first draws on a worker, to notice state of the caller that did not reach the workers."""

from __future__ import annotations

from collections.abc import Callable

from daskresample.core.errors import Message
from daskresample.engine.graph.agreement import agree
from daskresample.engine.graph.nodes import Outcome
from daskresample.engine.graph.tree import Bundle
from daskresample.engine.runtime.serialization import ONE_WORKER, StateDiffers

# A draw that is random, with two values, passes for a lasting difference with a chance below 4 ** -(this + 1).
_CONFIRMATIONS = 5
_CHEAP_SECONDS = 0.02
_CHEAP_DRAWS_PER_WORKER = 50


class SpotCheck:
    """A bundle that the caller ran, and the workers' outcomes that wait for a worker to agree on it."""

    def __init__(self, bundle: Bundle, here: Outcome) -> None:
        self.bundle, self._here = bundle, here
        self.waiting: list[Outcome] = []

    def is_cheap(self, draws_per_worker: float) -> bool:
        """Whether repeating the bundle adds next to nothing to the run."""
        return self._here.seconds < _CHEAP_SECONDS or draws_per_worker > _CHEAP_DRAWS_PER_WORKER * len(
            self.bundle.draws
        )

    def judge(self, there: Outcome, run_here: Callable[[], Outcome], run_there: Callable[[], Outcome]) -> None:
        """Raise ``StateDiffers`` if the caller keeps giving one answer and the workers another."""
        if _same(self._here, there):
            return
        if all(_same(self._here, run_here()) and _same(there, run_there()) for _ in range(_CONFIRMATIONS)):
            raise StateDiffers(
                Message(
                    f"Draw {self.bundle.draws.start} gives another value in a worker process, so your code depends on "
                    "something that only this process has, such as a library's setting or a patch. Make that change "
                    "inside fit() or the function, or pass ",
                    ONE_WORKER,
                    ".",
                )
            )


def _same(first: Outcome, second: Outcome) -> bool:
    """What ``extract`` returns is left out, as it may well describe the process."""
    return agree(*({k: v for k, v in outcome.partial.items() if k != "extracted"} for outcome in (first, second)))
