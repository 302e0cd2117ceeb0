"""Which draw a thread is evaluating, and a random generator that belongs to that draw."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from daskresample.core.plan import Batch

T = TypeVar("T")

_positions: dict[int, _Position] = {}
_calls: ContextVar[list[None] | None] = ContextVar("calls of draw_rng", default=None)


@dataclass
class _Position:
    """``draw`` is ``None`` while the work is for the batch as a whole."""

    seed: int
    plan: int
    batch: range
    token: str
    since: float
    draw: int | None = None
    generator: np.random.Generator | None = None
    outermost: _Position | None = None
    refits: int = 0


class Running(NamedTuple):
    """The draw that a thread is evaluating, or else its batch, and for how long it has been."""

    draws: range
    seconds: float


@dataclass
class TrackedBatch(Batch):
    """A batch that tells its thread which draw is running.

    Attributes:
        in_worker: Whether ``SystemExit`` is a draw's failure. In the caller it may come from a signal's handler.
    """

    in_worker: bool = False

    def map(self, function: Callable[[int], T], draws: Iterable[int] | None = None) -> Iterator[tuple[int, T]]:
        position = _positions[threading.get_ident()]

        def tracked(i: int) -> T:
            position.since, position.draw, position.generator = time.monotonic(), i, None
            try:
                return function(i)
            except SystemExit as error:
                if not self.in_worker:
                    raise
                raise RuntimeError(f"it called sys.exit({error.code!r}), which would have ended its worker.") from error
            finally:
                position.since, position.draw, position.generator = time.monotonic(), None, None

        return super().map(tracked, draws)


@contextmanager
def tracking(seed: int, plan: int, draws: range, token: str) -> Iterator[_Position]:
    """Mark this thread as evaluating these draws of a plan of the job with this token."""
    thread = threading.get_ident()
    outer, _positions[thread] = _positions.get(thread), _Position(seed, plan, draws, token, time.monotonic())
    if outer is not None:
        _positions[thread].outermost = outer.outermost or outer
    try:
        yield _positions[thread]
    finally:
        if outer is None:
            del _positions[thread]
        else:
            _positions[thread] = outer


def running(token: str | None = None) -> dict[int, Running]:
    """What each thread of this process is evaluating, of one job or of any. Procedures inside draws do not count."""
    found = {}
    for thread, innermost in _positions.copy().items():
        position = innermost.outermost or innermost
        if token in (None, position.token):
            draw = position.draw
            draws = position.batch if draw is None else range(draw, draw + 1)
            found[thread] = Running(draws, time.monotonic() - position.since)
    return found


def count_refit() -> None:
    """Note that a shortcut left one fit of this thread's batch to the model itself."""
    if position := _positions.get(threading.get_ident()):
        position.refits += 1


def current_draw() -> int | None:
    """The number of the draw of the job's first plan that this thread is evaluating, if that is known."""
    position = _positions.get(threading.get_ident())
    if position is None or position.plan:
        return None
    return position.batch.start if position.draw is None and len(position.batch) == 1 else position.draw


@contextmanager
def noticing_draw_rng() -> Iterator[list[None]]:
    """Gives a list that gains an entry whenever ``draw_rng`` is called in the block, outside any draw."""
    calls: list[None] = []
    token = _calls.set(calls)
    try:
        yield calls
    finally:
        _calls.reset(token)


def draw_rng() -> np.random.Generator:
    """The random generator of the draw that is running, for a statistic or a model that needs noise of its own.

    It depends only on the call's ``seed`` and the draw's number, so draws are independent, and the same on every
    backend. Within a draw, each call returns the same generator. To simulate the data, use ``Parametric``.

    Returns:
        The draw's generator. Outside a draw, as for the estimate on the original data, a new one seeded with 0.

    Examples:
        A step that adds noise to the features:

        >>> import daskresample as dr
        >>> from sklearn.preprocessing import FunctionTransformer
        >>> noisy = FunctionTransformer(lambda X: X + dr.draw_rng().normal(0, 0.1, X.shape))
    """
    position = _positions.get(threading.get_ident())
    if position is None:
        if (calls := _calls.get()) is not None:
            calls.append(None)
        return np.random.default_rng(0)
    if position.generator is None:
        draw = position.batch.start if position.draw is None else position.draw
        position.generator = np.random.default_rng(
            np.random.SeedSequence(position.seed, spawn_key=(position.plan, draw))
        )
    return position.generator
