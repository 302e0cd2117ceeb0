"""What the driver asks of a backend."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future
from typing import ClassVar

from daskresample.engine.graph.nodes import Outcome
from daskresample.engine.graph.tree import Bundle


class WorkerLost(RuntimeError):
    """The worker process died while it ran a draw."""


class Backend:
    """Runs bundles of one job.

    Attributes:
        node_seconds: What scheduling one node costs.
        bundle_seconds: The least and the most work that is worth sending as one bundle.
        shares_workers: Whether a dying worker can take other bundles than the guilty one with it.
        workers: How many draws can run side by side just now.
    """

    name: ClassVar[str]
    shares_workers: ClassVar[bool] = False
    node_seconds = 1.5e-4
    bundle_seconds = (0.005, 0.5)
    workers = 1

    def window(self, costly: bool) -> int:
        """How many bundles to keep in flight; ``costly`` says that each draw deserves its own node."""
        return self.workers

    def submit(self, bundles: Sequence[Bundle]) -> list[Future[Outcome]]:
        """Start the bundles. A future whose worker died raises ``WorkerLost``."""
        raise NotImplementedError

    @property
    def starting(self) -> bool:
        """Whether bundles are waiting because no worker has started yet. Their futures can be cancelled."""
        return False

    def patience(self) -> float | None:
        """The seconds after which ``starting`` may have changed, or ``None``."""
        return None

    def poll(self) -> None:
        """Called about once a second while the driver waits."""

    def close(self, failed: bool = False) -> None:
        """Stop what is still running and release what the job held. ``failed``: the run ended in an error."""
