"""Which draw a thread is evaluating, and a random generator that belongs to that draw."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from daskresample.core.plan import Batch

T = TypeVar("T")

_thread = threading.local()


@dataclass
class _Position:
    """``draw`` is ``None`` while the work is for the batch as a whole."""

    seed: int
    plan: int
    batch: range
    draw: int | None = None
    generator: np.random.Generator | None = None


class TrackedBatch(Batch):
    """A batch that tells its thread which draw is running."""

    def map(self, function: Callable[[int], T], draws: Iterable[int] | None = None) -> Iterator[tuple[int, T]]:
        position: _Position = _thread.position

        def tracked(i: int) -> T:
            position.draw, position.generator = i, None
            try:
                return function(i)
            finally:
                position.draw = position.generator = None

        return super().map(tracked, draws)


@contextmanager
def tracking(seed: int, plan: int, draws: range) -> Iterator[None]:
    """Mark this thread as evaluating these draws of a job's plan."""
    outer, _thread.position = getattr(_thread, "position", None), _Position(seed, plan, draws)
    try:
        yield
    finally:
        _thread.position = outer


def current_draw() -> int | None:
    """The number of the draw of the job's first plan that this thread is evaluating, if that is known."""
    position: _Position | None = getattr(_thread, "position", None)
    if position is None or position.plan:
        return None
    return position.batch.start if position.draw is None and len(position.batch) == 1 else position.draw


def draw_rng() -> np.random.Generator:
    """The random generator of the draw that is running, for a statistic or a model that needs noise of its own.

    It depends only on the call's ``seed`` and the draw's number, so draws are independent, and the same on every
    backend. Within a draw, each call returns the same generator.

    Returns:
        The draw's generator. Outside a draw, as for the estimate on the original data, a new one seeded with 0.

    Examples:
        ``dr.bootstrap(x, lambda v: np.median(v + dr.draw_rng().normal(0, 0.1, len(v))))`` is a smoothed bootstrap.
    """
    position: _Position | None = getattr(_thread, "position", None)
    if position is None:
        return np.random.default_rng(0)
    if position.generator is None:
        draw = position.batch.start if position.draw is None else position.draw
        position.generator = np.random.default_rng(
            np.random.SeedSequence(position.seed, spawn_key=(position.plan, draw))
        )
    return position.generator
