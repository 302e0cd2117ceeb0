"""Measures the time and memory of a few draws, on the workers that would run them."""

from __future__ import annotations

import math
import os
import threading
import time
import tracemalloc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import psutil

from daskresample.core.plan import Batch, Count, Evaluator, Partial, Plan
from daskresample.core.run import Run
from daskresample.engine.execute import execute
from daskresample.engine.runtime.native_threads import limit_threads
from daskresample.engine.settings import Engine
from daskresample.reducers import CONCATENATE

_BLOCK_SECONDS = 0.02
_SAMPLING_SECONDS = 0.005
_GOLDEN = (math.sqrt(5) - 1) / 2


class Reading(NamedTuple):
    """What the probes of one plan found.

    Attributes:
        seconds: The time of one draw.
        block_seconds: The time of one probe, which is a block of draws where those are cheap.
        memory: The most bytes that a probe needed, if that was watched.
        output: The bytes that one draw adds to the result.
    """

    seconds: float
    block_seconds: float
    memory: int
    output: float


@dataclass(frozen=True)
class _Probe(Evaluator):
    """Probe ``i`` evaluates a block of a plan's draws. Successive blocks spread evenly over the plan."""

    evaluator: Evaluator
    scheme: Any
    watch: bool
    threads: int | None

    @property
    def threaded(self) -> bool:
        return self.evaluator.threaded

    def evaluate(self, data: Any, scheme: Any, batch: Batch) -> Partial:
        return CONCATENATE.merge([self._probe(data, i, batch) for i in batch.draws])

    def _probe(self, data: Any, i: int, batch: Batch) -> Partial:
        hint, total = self.evaluator.seconds, self.scheme.n_draws
        size = min(total, self.evaluator.max_batch or total, math.ceil(_BLOCK_SECONDS / hint) if hint else 1)
        stride = self.evaluator.stride
        size = math.ceil(size / stride) * stride
        start = int(i * _GOLDEN % 1 * ((total - size) // stride + 1)) * stride
        with limit_threads(self.threads), peak_memory() if self.watch else nullcontext([0]) as peak:
            began = time.perf_counter()
            partial = self.evaluator.evaluate(data, self.scheme, Batch(range(start, start + size), batch.on_failure))
            seconds = time.perf_counter() - began
        output = sum(values.nbytes for values in partial.values()) / size
        return {"readings": np.array([[seconds / size, seconds, peak[0], output, os.getpid()]])}


def probe(
    plans: Sequence[Plan], counts: Sequence[int], engine: Engine, threads: int | None, watch: bool = False
) -> tuple[list[Reading], Run]:
    """Run so many probes of each plan, whose shortcut is chosen already.

    Args:
        threads: The cap on native threads that the real draws would have.
        watch: Whether to follow memory, which slows the draws down.
    """
    probe_plans = [
        Plan(plan.data, Count(count), _Probe(plan.evaluator, plan.scheme, watch, threads), CONCATENATE, plan.seed)
        for plan, count in zip(plans, counts, strict=True)
    ]
    quiet = replace(engine, checkpoint=None, progress=False, batch_size=1, shortcuts=True)
    partials, run = execute(probe_plans, lambda partials, run: (partials, run), quiet)
    return [_summarise(partial["readings"]) for partial in partials], run


def _summarise(readings: np.ndarray) -> Reading:
    """A process's first probe pays for imports and cold caches, so it counts only if there is no other."""
    warm = np.delete(readings, np.unique(readings[:, -1], return_index=True)[1], axis=0)
    seconds, block_seconds = (warm if len(warm) else readings)[:, :2].mean(axis=0).tolist()
    return Reading(seconds, block_seconds, int(readings[:, 2].max()), float(readings[:, 3].mean()))


@contextmanager
def peak_memory() -> Iterator[list[int]]:
    """On leaving, the list holds the most bytes that the code inside needed.

    Python's tracer misses what compiled code allocates for itself, and the resident size misses memory that
    is used again, so this is the larger of the two.
    """
    peak = [0]
    process, done, tracing = psutil.Process(), threading.Event(), tracemalloc.is_tracing()
    resident = process.memory_info().rss

    def sample() -> None:
        while not done.wait(_SAMPLING_SECONDS):
            peak[0] = max(peak[0], process.memory_info().rss - resident)

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    tracemalloc.start()
    tracemalloc.reset_peak()
    traced = tracemalloc.get_traced_memory()[0]
    try:
        yield peak
    finally:
        done.set()
        sampler.join()
        peak[0] = max(peak[0], tracemalloc.get_traced_memory()[1] - traced)
        if not tracing:
            tracemalloc.stop()
