"""A real scheduler and real workers on loopback, each its own process, killed at awkward moments."""

import _thread
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster
from probes import Probe, expected, rows, wait_until

import daskresample as dr

pytestmark = pytest.mark.slow

LOOPBACK = ["--host", "127.0.0.1", "--protocol", "tcp", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Hosts:
    """Starts ``dask scheduler`` and ``dask worker`` processes, and ends only those."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.log = folder / "log"
        self.log.mkdir()
        file = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", str(file))
        self.address = json.loads(wait_until(lambda: file.exists() and file.read_text()))["address"]
        self.client = Client(self.address, set_as_default=False, timeout=30)

    def start(self, *arguments, **environment):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, env={**os.environ, **environment}))
        return self.processes[-1]

    def worker(self, **environment):
        return self.start("worker", self.address, "--nthreads", "1", "--no-nanny", **environment)

    def worked(self, worker):
        return any(name.endswith(f"-{worker.pid}") for name in os.listdir(self.log))

    def run(self, seconds=0.05, n=400):
        """Start a run in the background."""
        probe = Probe(seconds, log=str(self.log))
        return ThreadPoolExecutor(1).submit(dr.loocv, probe, *rows(n), engine=dr.Engine(self.client))


@pytest.fixture
def hosts(tmp_path):
    hosts = Hosts(tmp_path)
    yield hosts
    hosts.client.close()
    for process in hosts.processes:
        process.kill()
        process.wait()


def keys(client):
    return client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))


def test_a_run_outlives_an_empty_start_and_the_loss_of_every_worker(hosts):
    run = hosts.run(n=500)
    wait_until(lambda: keys(hosts.client))
    holder = hosts.worker()
    wait_until(lambda: hosts.worked(holder))
    holder.kill()
    second = hosts.worker()
    wait_until(lambda: hosts.worked(second))
    late = hosts.worker()
    wait_until(lambda: hosts.worked(late))
    second.kill()
    np.testing.assert_allclose(run.result().predictions, expected(500))
    wait_until(lambda: not keys(hosts.client))


def test_a_lost_scheduler_is_an_error(hosts):
    run = hosts.run()
    wait_until(lambda: keys(hosts.client))
    hosts.scheduler.kill()
    with pytest.raises(ConnectionError, match="scheduler must stay reachable"):
        run.result(timeout=60)


def shadow(folder, code):
    """The environment of a worker that runs this code as it starts."""
    (folder / "shadow").mkdir()
    (folder / "shadow" / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": str(folder / "shadow")}


@pytest.mark.parametrize("late", [False, True], ids=["present", "joins late"])
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import sys; sys.modules['daskresample'] = None", "no daskresample on"),
        ("import sklearn; sklearn.__version__ = '0.24'", "version of scikit-learn.*Got version 0.24 on"),
    ],
    ids=["missing", "other version"],
)
def test_a_worker_with_other_packages_is_named(hosts, code, message, late):
    if late:
        run = hosts.run()
        wait_until(lambda: keys(hosts.client))
    hosts.worker(**shadow(hosts.folder, code))
    if not late:
        hosts.client.wait_for_workers(1)
        run = hosts.run()
    with pytest.raises(RuntimeError, match=message):
        run.result(timeout=90)
    assert not os.listdir(hosts.log)


def test_a_deadly_draw_is_named_and_skipping_loses_only_it():
    settings = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, scheduler_kwargs={"allowed_failures": 0}, **settings) as cluster,
        Client(cluster) as client,
    ):
        with pytest.warns(dr.ResamplingWarning, match="1 of 8 draws.*draw 3"):
            result = dr.loocv(Probe(does="die", at=[3]), *rows(8), engine=dr.Engine(on_error="skip"))
        assert result.run.backend == "cluster"
        np.testing.assert_allclose(result.predictions, np.where(np.arange(8) == 3, np.nan, expected(8)))
        with pytest.raises(dr.DrawError, match="Draw 1 failed"):
            dr.loocv(Probe(does="die", at=[1]), *rows(2), engine=dr.Engine(cluster))
        wait_until(lambda: not keys(client))


def test_no_keys_stay_after_success_failure_or_ctrl_c(client, tmp_path):
    engine = dr.Engine(client.scheduler.address)
    np.testing.assert_allclose(dr.loocv(Probe(), *rows(50), engine=engine).predictions, expected(50))
    with pytest.raises(dr.DrawError) as failed:
        dr.loocv(Probe(0.01, does="raise", at=[20]), *rows(500), engine=dr.Engine(client))
    threading.Thread(target=lambda: wait_until(lambda: os.listdir(tmp_path)) and _thread.interrupt_main()).start()
    with pytest.raises(KeyboardInterrupt) as interrupted:
        dr.loocv(Probe(0.1, log=str(tmp_path)), *rows(5_000), engine=dr.Engine(client))
    wait_until(lambda: not keys(client))
    assert failed.tb and interrupted.tb  # Even while a notebook holds on to the tracebacks.


def test_long_folds_run_side_by_side_and_the_data_travels_once(client, tmp_path):
    def meet(model):
        return wait_until(lambda: len({name.split("-")[1] for name in os.listdir(tmp_path)}) == 2)

    def sent():
        return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

    X, y = rows(40)
    wide = np.column_stack([X, np.zeros((40, 25_000))])
    assert dr.cross_validate(Probe(log=str(tmp_path)), wide, y, cv=2, extract=meet, engine=dr.Engine(client)).extracted
    before = sent()
    dr.loocv(Probe(0.01), wide, y, engine=dr.Engine(client, batch_size=1))
    assert sent() - before < 1.2 * wide.nbytes
