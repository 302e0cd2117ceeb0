"""The pool inside other pools, short of resources, and slow to start."""

import asyncio
import os
import signal
import sys

import numpy as np
import psutil
import pytest
from distributed import Client
from probes import Probe, expected, rows, start_script, wait_until

import daskresample as dr
from daskresample.engine.backends import processes

pytestmark = pytest.mark.slow

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or relies on Linux")
POOL = dr.Engine(workers=2)


def output(folder, body):
    script = start_script(folder, body)
    try:
        out, errors = script.communicate(timeout=200)
    except BaseException:
        os.killpg(script.pid, signal.SIGKILL)
        raise
    assert script.returncode == 0, errors
    return out, errors


def pids():
    return set(dr.loocv(Probe(), *rows(4), extract=lambda m: m.pid_, engine=POOL).extracted)


@linux
def test_children_of_other_pools_share_the_cores_and_exit(tmp_path):
    out, errors = output(
        tmp_path,
        """
import joblib, multiprocessing
from concurrent.futures import ProcessPoolExecutor
from daskresample.engine.scheduling import placement

def work():
    from daskresample.engine.scheduling import placement
    placement.cores = lambda: 8
    return placement.own_cores(), dr.loocv(Probe(), *rows(4), engine=dr.Engine(workers=2, batch_size=4)).run.backend

dr.loocv
fork = multiprocessing.get_context("fork")
child = fork.Process(target=lambda: print(work(), flush=True))
child.start()
child.join()
with ProcessPoolExecutor(4, fork) as pool:
    print(pool.submit(work).result())
print(joblib.Parallel(2)([joblib.delayed(work)()])[0])
""",
    )
    assert out.split("\n") == ["(8, 'processes')", "(2, 'processes')", "(4, 'processes')", ""], errors


@linux
def test_a_draw_stuck_in_c_does_not_outlive_a_killed_caller(tmp_path):
    marker = tmp_path / "stuck"
    script = start_script(
        tmp_path,
        "import ctypes\n"
        f"def stick(_): Path({str(marker)!r}).touch(); ctypes.PyDLL(None).sleep(200)\n"
        "dr.loocv(Probe(), *rows(2), extract=stick, engine=dr.Engine(workers=2, batch_size=2))",
    )
    wait_until(marker.exists)
    script.kill()
    script.communicate(timeout=60)  # The worker holds these pipes open for as long as it lives.
    wait_until(lambda: not os.listdir(tmp_path / "tmp"))


def test_a_worker_that_leaks_is_replaced_and_others_are_kept(monkeypatch):
    def leak(model):
        vars(sys).setdefault("leaked", []).append(np.ones(1_000_000))
        return model.pid_

    pids()
    assert pids() == pids()
    monkeypatch.setattr(processes, "_LEAK_BYTES", 40_000_000)
    leaking = dr.loocv(Probe(), *rows(24), extract=leak, engine=dr.Engine(workers=2, batch_size=12)).extracted
    assert not any(map(psutil.pid_exists, leaking))


@linux
def test_few_file_descriptors_mean_fewer_workers_or_a_clear_error(tmp_path):
    out, errors = output(
        tmp_path,
        """
import psutil, resource
dr.loocv(Probe(), *rows(4), engine=dr.Engine(workers=1))
for room in (10, 27):
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + room, 200))
    try:
        print(dr.loocv(Probe(), *rows(40), engine=dr.Engine(workers=30)).run.workers)
    except OSError as error:
        print(error)
""",
    )
    assert "room for no worker process. Raise that limit with `ulimit -n`" in out
    assert out.endswith("\n1\n")
    assert "room for 1 of 30 workers" in errors


@linux
def test_a_failed_draw_leaves_the_data_unmapped_in_workers_that_stay():
    pids()
    workers = pids()
    with pytest.raises(dr.DrawError):
        dr.loocv(Probe(does="raise", at=[0]), *rows(4), engine=dr.Engine(workers=2, batch_size=4))
    assert not [m for pid in workers for m in psutil.Process(pid).memory_maps() if "daskresample-" in m.path]


def test_the_caller_works_while_the_workers_start(tmp_path, monkeypatch, capsys):
    class SlowToLoad:
        def __reduce__(self):
            return wait_until, ((tmp_path / "go").exists,)

    monkeypatch.setattr("daskresample.engine.scheduling.placement.own_cores", lambda: 2)
    pids()
    try:
        model, slow = Probe(0.06), SlowToLoad()
        result = dr.loocv(model, *rows(20), extract=lambda m: slow and m.pid_, engine=dr.Engine(progress=True))
    finally:
        (tmp_path / "go").touch()
    np.testing.assert_allclose(result.predictions, expected(20))
    assert (set(result.extracted), result.run.backend) == ({os.getpid()}, "serial")
    assert "starting workers" in capsys.readouterr().err
    assert len(pids()) == 2


def test_an_asynchronous_client_is_pointed_to_lazy(client):
    async def main():
        async with Client(client.scheduler.address, asynchronous=True) as waiting:
            for engine in (None, dr.Engine(waiting)):
                with pytest.raises(ValueError, match=r"asynchronous Client\. Pass lazy=True"):
                    dr.loocv(Probe(), *rows(4), engine=engine)
            return await waiting.compute(dr.loocv(Probe(), *rows(4), lazy=True))

    np.testing.assert_allclose(asyncio.run(main()).predictions, expected(4))
