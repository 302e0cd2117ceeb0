"""Sizes batches and bundles from the measured cost of a draw."""

from __future__ import annotations

import math

from daskresample.engine.backends.base import Backend
from daskresample.engine.graph.nodes import Outcome
from daskresample.engine.graph.partitions import Partitions
from daskresample.engine.graph.tree import FAN_IN

# A measured cost of a node counts up to this, so that a draw of 50 ms always has a local node of its own.
_MAX_NODE_SECONDS = 5e-4
# A fused node holds up to this many times its cost in work.
_FUSED_WORK = 200
_MAX_GROWTH = 16


class Pace:
    """A running estimate of one draw's cost.

    Args:
        stride: How many consecutive draws share their work, and so stay in one batch.

    Attributes:
        seconds: The estimate, or ``None`` while there is nothing to go by.
        timed: The seconds of work it has seen.
        partitions: What the draws read, in a pass over Dask collections.
    """

    partitions: Partitions | None = None

    def __init__(self, hint: float | None, batch_size: int | str, stride: int = 1) -> None:
        self.seconds, self.stride = hint, stride
        self.timed, self._total = 0.0, 0
        self._fixed = None if isinstance(batch_size, str) else int(batch_size)
        self._trusted = math.inf if hint else 1.0
        self._recent_seconds = self._recent_draws = 0.0
        self._node_seconds: float | None = None

    def record(self, outcome: Outcome) -> None:
        """Take in a finished bundle. Older ones fade, since first draws pay for imports and cold caches."""
        draws = outcome.stop - outcome.start
        self._recent_seconds = self._recent_seconds / 2 + outcome.seconds
        self._recent_draws = self._recent_draws / 2 + draws
        self.seconds = max(self._recent_seconds / self._recent_draws, 1e-9)
        self.timed += outcome.seconds
        if outcome.overhead and outcome.tasks:
            self._node_seconds = min(outcome.overhead / outcome.tasks, _MAX_NODE_SECONDS)
        self._trusted = max(self._trusted, _MAX_GROWTH * draws)

    def costly(self, backend: Backend) -> bool:
        """Whether each draw deserves a node of its own."""
        return self.seconds is not None and self.seconds >= backend.work_per_overhead * self._node(backend)

    def window(self, backend: Backend, slow: bool) -> int:
        """How many bundles to keep in flight. ``slow`` says that the first draws are taking long."""
        return backend.window(slow or self.costly(backend))

    def _node(self, backend: Backend) -> float:
        return self._node_seconds or backend.node_seconds

    def sizes(self, backend: Backend, left: int) -> tuple[int, int]:
        """The draws in the next bundle, and in each of its batches.

        Bundles shrink as the work runs out, so that the workers finish together.
        """
        if self.seconds is None:
            return self._fixed or self.stride, self._fixed or self.stride
        self._total = max(self._total, left)
        least, most = backend.bundle_seconds
        least = max(least / 2, min(least, self._total * self.seconds / backend.workers))
        work = min(max(left * self.seconds / (2 * backend.workers), least), most)
        draws = int(max(1, min(work / self.seconds, self._trusted, left)))
        if self._fixed or self.costly(backend):
            batch = self._fixed or self.stride
            return min(max(1, draws // batch), FAN_IN**2) * batch, batch
        nodes = draws * self.seconds / (_FUSED_WORK * self._node(backend))
        strides = math.ceil(draws / self.stride)
        return strides * self.stride, math.ceil(strides / min(max(1, int(nodes)), FAN_IN)) * self.stride


class PassPace(Pace):
    """A pass has a node per partition, and is submitted whole, since its partitions may share tasks."""

    partitions: Partitions

    def __init__(self, partitions: Partitions) -> None:
        super().__init__(1.0, 1)
        self.partitions = partitions

    def window(self, backend: Backend, slow: bool) -> int:
        return 2 * max(self.partitions.n_draws, backend.workers)

    def sizes(self, backend: Backend, left: int) -> tuple[int, int]:
        return min(max(self.partitions.n_draws // FAN_IN, 1), FAN_IN), 1
