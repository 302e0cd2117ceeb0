"""How much of the cores' time goes to the user's work, and how much memory data cost a cluster."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dask
import numpy as np
import psutil

import daskresample as dr
from benchmarks.cluster import Sleeper, cluster, peak, sleep_on
from benchmarks.timing import CORES, Row, duration, seconds

ROWS = np.arange(20.0)
_MANY_THREADS = {"distributed.scheduler.worker-saturation": 1.0, "distributed.worker.profile.enabled": False}


def spin(each: float, values: np.ndarray) -> float:
    """Use so much processor time. Time on the clock would hide what other processes take."""
    end = time.thread_time() + each
    while time.thread_time() < end:
        pass
    return values[0]


def sleep(each: float, values: np.ndarray) -> float:
    time.sleep(each)
    return values[0]


def rows() -> Iterator[Row]:
    # These come first, as the 32 local workers would reach their idle time and exit in the middle of one.
    yield _thousand_slots(10, "Dask's defaults", {})
    yield _thousand_slots(20, "Dask's defaults", {})
    yield _thousand_slots(10, "set up for many threads", _MANY_THREADS)
    for each in (0.001, 0.003, 0.005, 0.02):
        share = _efficiency(spin, each, CORES, None, 3)
        yield Row(f"a function that spins {duration(each)}, {CORES} cores", f"**{share:.0%}**", "92%", share >= 0.92)
    for each in (0.005, 0.05):
        with peak(psutil.Process().num_fds, 0.5) as descriptors:
            share = _efficiency(sleep, each, 32, dr.Engine(workers=32), 5)
        measured = f"**{share:.0%}**, with {descriptors[0]} file descriptors"
        work = f"draws that sleep {duration(each)}, 32 local workers"
        yield Row(work, measured, "85%, 256", share >= 0.85 and descriptors[0] <= 256)
    yield _copies()


def _thousand_slots(waves: int, settings: str, config: dict[str, Any]) -> Row:
    with dask.config.set(config), cluster(4, threads=250) as client:
        share = waves * 5 / sleep_on(client, waves * 1_000, 5)
    return Row(f"{waves},000 fits that sleep 5 s, on 1,000 slots, {settings}", f"**{share:.0%}**", "90%", share >= 0.9)


def _efficiency(work: Callable[..., float], each: float, workers: int, engine: Any, lasting: float) -> float:
    """The work's share of the workers' time, in the better of two warm bootstraps that should last so long."""
    count = round(lasting * workers / each)
    run = partial(dr.bootstrap, ROWS, partial(work, each), engine=engine)
    for _ in range(2):
        run(resamples=count // 2)
    calls = count + len(ROWS) + 1  # Those of the jackknife for BCa, and the estimate.
    return calls * each / workers / min(seconds(partial(run, resamples=count)) for _ in range(2))


def _copies() -> Row:
    """Each fit takes few rows, so that the peak is that of the data's journey."""
    X = np.random.default_rng(0).random((1_250_000, 50))
    folds = [(np.arange(i, i + 100), np.arange(i + 100, i + 200)) for i in range(8)]
    with cluster(CORES) as client:
        run = partial(dr.cross_validate, Sleeper(0.5), cv=folds, engine=dr.Engine(client))
        run(X[:1_000], X[:1_000, 0])
        processes = [psutil.Process(nanny.pid) for nanny in client.cluster.workers.values()]
        before, own = [process.memory_info().rss for process in processes], psutil.Process().memory_info().rss
        with (
            peak(lambda: max(p.memory_info().rss - b for p, b in zip(processes, before, strict=True)), 0.005) as worker,
            peak(lambda: psutil.Process().memory_info().rss - own, 0.005) as here,
        ):
            run(X, X[:, 0].copy())
    copies = worker[0] / X.nbytes
    measured = f"**{copies:.2f}** copies in a worker; {here[0] / X.nbytes:.2f} more in the caller and the scheduler"
    return Row("0.5 GB in memory, sent to a cluster", measured, "1.3", copies <= 1.3)
