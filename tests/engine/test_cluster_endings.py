"""However a run ends, and at whatever moment, the user's client goes on working and the cluster keeps nothing."""

import asyncio
import os
import signal
import threading
import time

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from probes import Probe, expected, rows, wait_until
from sklearn.linear_model import Ridge

import daskresample as dr
from daskresample.engine.backends import cluster
from daskresample.engine.backends.base import WorkerSilent

pytestmark = pytest.mark.slow


@pytest.fixture
def own(client):
    """A second client of the shared cluster, so that harm to it stays in one test."""
    with Client(client.scheduler.address, set_as_default=False) as own:
        yield own


@pytest.fixture
def slow_link(client, monkeypatch):
    """No result reaches a client until this event is set."""
    handlers, opened = client.cluster.scheduler.handlers, threading.Event()
    gather = handlers["gather"]

    async def held_up(keys, serializers=None):
        while not opened.is_set():
            await asyncio.sleep(0.01)
        return await gather(keys=keys, serializers=serializers)

    monkeypatch.setitem(handlers, "gather", held_up)
    yield opened
    opened.set()


def keys(client):
    return [key for key in list(client.cluster.scheduler.tasks) if "(Probe)" in str(key)]


def test_a_failure_while_results_are_on_their_way_leaves_the_client_working(client, own, slow_link):
    with pytest.raises(dr.DrawError, match="Draw 19 failed"):
        dr.loocv(Probe(0.05, does="raise", at=[19]), *rows(20), engine=dr.Engine(own, batch_size=1))
    slow_link.set()
    assert own.submit(pow, 2, 5).result(timeout=60) == 32
    np.testing.assert_allclose(dr.loocv(Probe(), *rows(10), engine=dr.Engine(own)).predictions, expected(10))
    wait_until(lambda: not keys(client))


def test_giving_up_on_a_bundle_loses_no_other_that_travels_with_it(own, slow_link, monkeypatch):
    poll = cluster.Cluster.poll

    def give_up_on_the_last(backend):
        poll(backend)
        held = backend._held
        if not slow_link.is_set() and len(held) == 20 and all(each.root.done() for each in held.values()):
            last = list(held)[-1]
            last.set_exception(WorkerSilent.after(1))
            backend.abandon(last)
            slow_link.set()

    monkeypatch.setattr(cluster.Cluster, "poll", give_up_on_the_last)
    result = dr.loocv(Probe(0.05), *rows(20), engine=dr.Engine(own, batch_size=1))
    np.testing.assert_allclose(result.predictions, expected(20))


def test_a_fetch_that_other_code_cancelled_is_an_error_and_no_endless_wait(own, monkeypatch):
    async def cancelled(*arguments):
        raise asyncio.CancelledError

    monkeypatch.setattr(own, "_gather_remote", cancelled)
    with pytest.raises(ConnectionError, match=r"must be able to fetch results.*new Client"):
        dr.loocv(Probe(), *rows(10), engine=dr.Engine(own))


@pytest.mark.parametrize("sending", ["submit", "get"], ids=["the data", "the draws"])
def test_ctrl_c_while_sending_leaves_no_keys(client, own, monkeypatch, sending):
    send = getattr(own, sending)

    def interrupted(*arguments, **keywords):
        futures = send(*arguments, **keywords)
        wait_until(lambda: keys(client))
        raise KeyboardInterrupt(len([futures]))

    wait_until(lambda: not keys(client))
    monkeypatch.setattr(own, sending, interrupted)
    with pytest.raises(KeyboardInterrupt) as held_by_a_notebook:
        dr.loocv(Probe(), *rows(10), engine=dr.Engine(own))
    wait_until(lambda: not keys(client), 30)
    assert held_by_a_notebook.tb


@pytest.fixture
def restarting_waits():
    """As once Polars is imported, Ctrl-C does not break a wait that has no time limit."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.siginterrupt(signal.SIGINT, False)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="sends a signal to the main thread")
def test_ctrl_c_while_large_data_travel_leaves_none_on_the_workers(client, own, monkeypatch, restarting_waits):
    handlers, stopped, arrived = client.cluster.scheduler.handlers, threading.Event(), threading.Event()
    scatter = handlers["scatter"]

    async def interrupted(data, workers, client, broadcast, timeout):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while not stopped.is_set():
            await asyncio.sleep(0.01)
        answer = await scatter(data=data, workers=workers, client=client, broadcast=broadcast, timeout=timeout)
        arrived.set()
        return answer

    monkeypatch.setitem(handlers, "scatter", interrupted)
    X, y = rows(40)
    with pytest.raises(KeyboardInterrupt):
        dr.loocv(Probe(), np.column_stack([X, np.zeros((40, 40_000))]), y, engine=dr.Engine(own))
    stopped.set()
    wait_until(lambda: arrived.is_set() and not keys(client), 30)


@pytest.mark.parametrize("where", ["cluster", "processes"])
def test_a_draw_that_calls_exit_fails_and_kills_no_worker(client, where):
    engine, before = dr.Engine(client) if where == "cluster" else dr.Engine(workers=2), client.run(os.getpid)
    with pytest.raises(dr.DrawError, match=r"Draw 7 failed .* sys.exit\(3\)"):
        dr.loocv(Probe(does="exit", at=[7]), *rows(20), engine=engine)
    assert client.run(os.getpid) == before
    with pytest.raises(SystemExit):
        dr.loocv(Probe(does="exit", at=[7]), *rows(20), engine=dr.Engine(workers=1))


def test_a_local_cluster_keeps_the_workers_that_a_draw_kills():
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"}),
        LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local,
        Client(local, set_as_default=False) as own,
    ):
        local.scheduler.allowed_failures = 0
        with pytest.raises(dr.DrawError, match="Draw 2 failed with WorkerLost"):
            dr.loocv(Probe(does="die", at=[2]), *rows(3), engine=dr.Engine(own, batch_size=1))
        assert own.submit(pow, 2, 5).result(timeout=60) == 32


def test_cancelling_a_lazy_job_ends_its_passes(client, own, tmp_path):
    def slowly(block, block_id=None):
        (tmp_path / str(block_id[0])).touch()
        time.sleep(0.2)
        return block

    table = da.map_blocks(slowly, da.random.default_rng(0).random((2_000, 2), chunks=(10, 2)), meta=np.empty((0, 0)))
    future = own.compute(dr.cross_validate(Ridge(), table[:, :1], table[:, 1], lazy=True))
    wait_until(lambda: list(tmp_path.iterdir()))
    future.cancel()
    wait_until(lambda: not any("(Ridge)" in str(key) for key in list(client.cluster.scheduler.tasks)))
    assert len(list(tmp_path.iterdir())) < 150
