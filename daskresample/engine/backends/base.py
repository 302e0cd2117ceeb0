"""What the driver asks of a backend."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import ClassVar, NamedTuple, TypeVar

from daskresample.engine.graph.nodes import TIMEOUT_REMEDY, Outcome
from daskresample.engine.graph.tree import Bundle
from daskresample.engine.runtime.current_draw import Running

T = TypeVar("T")

# A worker that has owed a sign of life for this long is called silent.
SILENT_SECONDS = 3.0


class WorkerLost(RuntimeError):
    """The worker process died while it ran a draw."""

    remedy: str = ""


class WorkerSilent(WorkerLost, TimeoutError):
    """The worker was stopped, or in code that nothing can interrupt, for longer than a draw may take."""

    remedy = TIMEOUT_REMEDY

    @classmethod
    def after(cls, timeout: float) -> WorkerSilent:
        return cls(f"it took more than {timeout:g} s, in which its worker did not answer.")


class DataLost(RuntimeError):
    """Every worker that held the job has gone, through no known fault of the draws."""


def result_of(future: Future[T]) -> T:
    """Wait for a result in short spells. Once Polars is imported, Ctrl-C cannot break a wait without a limit."""
    while not future.done():
        wait([future], 0.2)
    return future.result()


class WorkerStates(NamedTuple):
    """What the workers are doing: the draws that they are at, how many are idle or silent, and whether none exists."""

    running: Sequence[Running] = ()
    idle: int = 0
    silent: int = 0
    absent: bool = False


class Backend:
    """Runs bundles of one job.

    Attributes:
        node_seconds: What scheduling one node costs, until that has been measured.
        work_per_overhead: How many times its cost a node holds in work, at the least.
        bundle_seconds: The least and the most work that is worth sending as one bundle.
        shares_workers: Whether a dying worker can take other bundles than the guilty one with it.
        workers: How many draws can run side by side just now.
    """

    name: str
    shares_workers: ClassVar[bool] = False
    node_seconds = 1.5e-4
    work_per_overhead = 100
    bundle_seconds = (0.005, 0.5)
    workers = 1

    def window(self, costly: bool) -> int:
        """How many bundles to keep in flight; ``costly`` says that each draw deserves its own node."""
        return self.workers

    def submit(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        """Start the bundles. A future whose worker died raises ``WorkerLost``."""
        raise NotImplementedError

    def repeat(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        """Start bundles that seem stuck a second time, on workers that answer."""
        return self.submit(bundles)

    @property
    def starting(self) -> bool:
        """Whether bundles are waiting because no worker has started yet. Their futures can be cancelled."""
        return False

    def patience(self) -> float | None:
        """The seconds after which ``starting`` may have changed, or ``None``."""
        return None

    def poll(self) -> None:
        """Called about once a second while the driver waits."""

    def survey(self) -> WorkerStates:
        """Called about once a second while no bundle lands. It also gives up on workers that are silent too long."""
        return WorkerStates()

    def abandon(self, future: Future[Outcome]) -> None:
        """Stop a bundle whose outcome is no longer wanted."""

    def close(self, failed: bool = False) -> None:
        """Stop what is still running and release what the job held. ``failed``: the run ended in an error."""
