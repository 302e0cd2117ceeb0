"""A real scheduler and worker processes on loopback: the peers, and how far one scheduler goes."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import joblib
import numpy as np
import psutil
from dask_ml.model_selection import GridSearchCV
from distributed import Client, LocalCluster
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.tree import DecisionTreeRegressor

import daskresample as dr
from benchmarks.cross_validation import SCORING, regression
from benchmarks.timing import CORES, Row, duration, race, seconds


class Sleeper:
    """A model whose fit takes time but no CPU, so that one machine can stand for many."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def fit(self, X: Any, y: Any) -> None:
        time.sleep(self.seconds)

    def predict(self, X: Any) -> np.ndarray:
        return np.zeros(len(X))


@contextmanager
def cluster(workers: int, threads: int = 1, **options: Any) -> Iterator[Client]:
    """Worker processes on loopback. The scheduler runs in this process."""
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=threads, **loopback, **options) as local,
        Client(local) as client,
    ):
        yield client


@contextmanager
def peak(read: Callable[[], float], every: float = 0.1) -> Iterator[list[float]]:
    """The list holds the greatest reading taken while the code inside ran."""
    greatest, done = [read()], threading.Event()

    def sample() -> None:
        while not done.wait(every):
            greatest[0] = max(greatest[0], read())

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield greatest
    finally:
        done.set()
        sampler.join()


def rows() -> Iterator[Row]:
    with cluster(CORES) as client:
        yield from _against_peers(client)
        yield _bytes_sent(client)
        yield from _large_runs(client)
    with cluster(10) as client:
        took = sleep_on(client, folds=10, each=5)
        yield Row("ten 5 s folds on ten workers", duration(took), "side by side", took < 7.5)
    with cluster(4, threads=32) as client:
        for each, folds in ((1.0, 128 * 20), (0.1, 128 * 200)):
            efficiency = folds * each / 128 / sleep_on(client, folds, each)
            work = f"{folds:,} sleeping fits of {each:g} s on 128 slots"
            yield Row(work, f"**{efficiency:.0%}** efficiency", "85%", efficiency >= 0.85)


def _against_peers(client: Client) -> Iterator[Row]:
    for work, model, (X, y), target in (
        ("LOOCV, tree, n=500, p=20", DecisionTreeRegressor(random_state=0), regression(500, 20), 1),
        ("LOOCV by refits, least squares, n=1,000, p=5", LinearRegression(), regression(1_000, 5), 3),
    ):
        ours = partial(dr.loocv, model, X, y, engine=dr.Engine(client, shortcuts=False))
        search = GridSearchCV(model, {}, cv=LeaveOneOut(), scoring=SCORING, refit=False, scheduler=client)
        peers = {"joblib's Dask backend": partial(_joblib, model, X, y), "dask-ml": partial(search.fit, X, y)}
        np.testing.assert_allclose(ours().estimate, -_joblib(model, X, y).mean())
        yield race(work, ours, peers, target)


def _joblib(model: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    with joblib.parallel_config(backend="dask", scatter=[X, y]):
        return cross_val_score(model, X, y, cv=LeaveOneOut(), scoring=SCORING, n_jobs=-1)


def _bytes_sent(client: Client) -> Row:
    """Everything that crosses loopback is counted, task messages and results too."""
    data, sent = np.random.default_rng(0).normal(size=1_000_000), []
    for resamples in (200, 2_000):
        before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        dr.bootstrap(data, "mean", resamples=resamples, engine=dr.Engine(client))
        sent.append((psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before) / 1e6)
    measured = f"{sent[0]:.1f} MB for 200 resamples, {sent[1]:.1f} MB for 2,000"
    return Row(f"all traffic for 8 MB of data on {CORES} workers", measured, "no growth", sent[1] < 1.1 * sent[0])


def _large_runs(client: Client) -> Iterator[Row]:
    x = np.random.default_rng(0).normal(size=100_000)
    one_each = dr.Engine(client, batch_size=1)
    empty = partial(dr.loocv, Sleeper(0), x[:5_000, None], x[:5_000], engine=one_each)
    busy = time.process_time()
    took = seconds(empty)
    busy = time.process_time() - busy
    measured = f"{duration(took / 5_000)} a node; {duration(busy / 5_000)} of CPU in the scheduler and the caller"
    yield Row("a node per draw, 5,000 empty fits", measured, "none", True)
    for work, job in (
        ("a million replicates of a function", partial(dr.bootstrap, x[:100], np.ptp, resamples=1_000_000)),
        ("LOOCV of 100,000 fits", partial(dr.loocv, DummyRegressor(), x[:, None], x)),
    ):
        before = psutil.Process().memory_info().rss
        with (
            peak(lambda: len(client.cluster.scheduler.tasks), 0.02) as tasks,
            peak(lambda: psutil.Process().memory_info().rss) as resident,
        ):
            took = seconds(partial(job, engine=dr.Engine(client)))
        grown = (resident[0] - before) / 1e6
        measured = (
            f"{duration(took)}; at most {tasks[0]:,} tasks on the scheduler; it and the caller grew {grown:.0f} MB"
        )
        yield Row(work, measured, "bounded", tasks[0] < 10_000)


def sleep_on(client: Client, folds: int, each: float) -> float:
    """The seconds of so many fits. The data are a few rows, as all the slots' copying falls on this machine."""
    n = next(size for size in (128, 100, folds) if not folds % size)
    cv = dr.KFold(n, repeats=folds // n)
    run = partial(dr.cross_validate, X=np.zeros((n, 1)), y=np.zeros(n), cv=cv, engine=dr.Engine(client))
    client.run(_warm_up)
    return seconds(partial(run, Sleeper(each)))


def _warm_up() -> None:
    """Pays for a worker's imports, this module's among them."""
    dr.loocv(Sleeper(0), np.zeros((3, 1)), np.zeros(3), engine=dr.Engine(workers=1))
