"""Jobs on real processes, on loopback."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import CancelledError

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, Security
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

import daskresample as dr

pytestmark = pytest.mark.slow

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
Y = X["a"] + np.random.default_rng(1).normal(size=40)
GRID = dr.grid(Ridge(), alpha=[1000, 1])
LOOPBACK = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def gated(folder, free):
    """A ridge that notes each fit, and after ``free`` of them waits until a file ``open`` appears."""

    class Gated(Ridge):
        def fit(self, X, y):
            import os
            import time
            import uuid

            while len(X) < 40 and len(os.listdir(folder)) >= free and not os.path.exists(f"{folder}/open"):
                time.sleep(0.02)
            open(f"{folder}/{uuid.uuid4()}", "w").close()
            time.sleep(0.06)
            return super().fit(X, y)

    return Gated


def until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def tasks_of(client):
    return client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))


@pytest.fixture
def engine(client):
    """After each test the cluster must hold nothing of its jobs, with no help from the garbage collector."""
    gc.disable()
    client.run(gc.disable)
    try:
        yield dr.Engine(client)
        for name in dr.jobs(client)["name"]:
            dr.attach(name, client).forget()
        until(lambda: not client.list_datasets() and not tasks_of(client), seconds=30)
    finally:
        gc.enable()
        client.run(gc.enable)


CALLS = {
    "loocv": (dr.loocv, Ridge(), X, Y, {}),
    "select": (dr.select, GRID, X, Y, {"outer": 2}),
    "race": (dr.select, GRID, X, Y, {"race": True}),
    "compare": (dr.compare, {"ridge": Ridge(), "mean": DummyRegressor()}, X, Y, {}),
    "bootstrap": (dr.bootstrap, Y, lambda values: values.std(), {"resamples": 200}),
    "bootstrap_model": (dr.bootstrap_model, Ridge(), X, Y, {"resamples": 200}),
    "bootstrap_validate": (dr.bootstrap_validate, Ridge(), X, Y, {"resamples": 50}),
    "permutation_test": (dr.permutation_test, Ridge(), X, Y, {"permutations": 19}),
    "importance": (dr.importance, Ridge(), X, Y, {}),
    "learning_curve": (dr.learning_curve, Ridge(), X, Y, {}),
    "collections": (dr.cross_validate, Ridge(), dd.from_pandas(X, 2), dd.from_pandas(Y, 2), {}),
}


@pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
@pytest.mark.parametrize("name", CALLS)
def test_a_job_gives_the_direct_call_s_result(name, engine):
    procedure, *arguments, keywords = CALLS[name]
    job = dr.submit(procedure, *arguments, **keywords, seed=3, engine=engine)
    found, direct = job.result(), procedure(*arguments, **keywords, seed=3, engine=dr.Engine(workers=1))
    pd.testing.assert_frame_equal(found.summary(), direct.summary())
    assert (job.status, found.run.backend, found.run.workers) == ("finished", "cluster", 2)
    assert job.progress[0] == job.progress[1] > 0


def test_bad_arguments_and_a_name_in_use_are_refused_before_anything_is_sent(engine):
    with pytest.raises(ValueError, match="folds must be"):
        dr.submit(dr.cross_validate, Ridge(), X, Y, cv=1, engine=engine)
    with pytest.raises(TypeError, match="takes a procedure"):
        dr.submit(len, X, engine=engine)
    assert not engine.client.list_datasets()
    first = dr.submit(dr.loocv, Ridge(), X, Y, name="one", engine=engine)
    with pytest.raises(ValueError, match="in use"):
        dr.submit(dr.jackknife, Y, "mean", name="one", engine=engine)
    with pytest.raises(LookupError, match="It has 'one'"):
        dr.attach("two", engine.client)
    first.result()
    assert dr.jobs(engine.client).iloc[0].tolist()[:4] == ["one", "loocv(Ridge)", "finished", (40, 40)]


def test_warnings_and_errors_reach_whoever_fetches(engine):
    def wary(values):
        warnings.warn("mind this", DeprecationWarning, stacklevel=1)
        return values.mean()

    def broken(values):
        return values.mean() if len(values) == 40 else {}["absent"]

    jobs = [dr.submit(dr.jackknife, Y, statistic, engine=engine) for statistic in (wary, broken)]
    with pytest.warns(DeprecationWarning, match="mind this"):
        dr.attach(jobs[0].name, engine.client).result()
    with pytest.raises(dr.DrawError, match="absent"):
        dr.attach(jobs[1].name, engine.client).result()
    assert jobs[1].status == "failed"


@pytest.mark.parametrize("kind", ["loocv", "select", "race"])
def test_a_partial_result_says_what_it_rests_on(kind, engine, tmp_path):
    model = gated(str(tmp_path), 16)()
    if kind == "loocv":
        job = dr.submit(dr.loocv, model, X, Y, engine=engine)
    else:
        job = dr.submit(dr.select, dr.grid(model, alpha=[1.001, 1]), X, Y, cv=20, race=kind == "race", engine=engine)
    until(lambda: job.progress[0] >= 10)
    with pytest.raises(TimeoutError, match="still running"):
        job.result(timeout=0.1)
    part = job.partial()
    assert 6 <= part.run.draws <= 17
    assert (part.run.pending, "PARTIAL" in repr(part)) == (40 - part.run.draws, True)
    (tmp_path / "open").touch()
    whole = job.result()
    assert whole.run.pending == job.partial().run.pending == 0
    if kind == "loocv":
        done = part.to_frame()["row"].to_numpy()
        assert part.estimate == pytest.approx(np.mean((np.asarray(whole.predictions) - Y)[done] ** 2))


def test_two_jobs_share_the_workers_and_cancelling_one_leaves_them_idle(engine):
    def slow(values):
        time.sleep(0.1)
        return values.mean()

    long = dr.submit(dr.bootstrap, Y, slow, resamples=100_000, engine=engine)
    until(lambda: long.progress[0])
    assert dr.submit(dr.jackknife, Y[:10], slow, engine=engine).result(timeout=100).run.workers == 2
    long.cancel()
    until(lambda: not tasks_of(engine.client), seconds=20)
    assert long.status == "cancelled"
    with pytest.raises(CancelledError):
        long.result()


def test_a_lazy_call_counts_no_more_workers_than_there_are(engine):
    other = dr.submit(dr.bootstrap, Y, np.std, resamples=3_000, engine=engine)
    assert engine.client.compute(dr.bootstrap(Y, np.std, resamples=3_000, lazy=True)).result().run.workers <= 2
    other.result()


def test_a_job_outlives_its_caller_and_every_worker_under_tls(tmp_path):
    (fits := tmp_path / "fits").mkdir()
    with (
        LocalCluster(n_workers=0, protocol="tls://", security=Security.temporary(), **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        import cloudpickle

        call = cloudpickle.dumps((cluster.scheduler_address, cluster.security, gated(str(fits), 5)(), X, Y))
        caller = """import pickle, sys, distributed, daskresample as dr
address, security, *arguments = pickle.load(sys.stdin.buffer)
dr.submit(dr.loocv, *arguments, name="kept", engine=dr.Engine(distributed.Client(address, security=security)))"""
        subprocess.run([sys.executable, "-c", caller], input=call, check=True)
        job = dr.attach("kept", client)
        assert (job.status, job.progress) == ("waiting", (0, 40))
        cluster.scale(1)
        until(lambda: job.progress[0])
        (driver,) = client.run(os.getpid).values()
        os.kill(driver, signal.SIGKILL)
        (fits / "open").touch()
        expected = dr.loocv(Ridge(), X, Y).estimate
        assert job.result(timeout=200).estimate == pytest.approx(expected)
        cluster.scale(0)
        until(lambda: not client.nthreads())
        assert dr.attach("kept", client).result(timeout=0).estimate == pytest.approx(expected)
        job.forget()
        until(lambda: not client.list_datasets() and not tasks_of(client))


def test_with_a_checkpoint_a_new_scheduler_redoes_only_the_draws_in_flight(tmp_path, engine):
    (fits := tmp_path / "fits").mkdir()
    call, saved = (dr.loocv, gated(str(fits), 20)(), X, Y), tmp_path / "saved"
    with LocalCluster(n_workers=1, **LOOPBACK) as lost, Client(lost, set_as_default=False) as client:
        job = dr.submit(*call, engine=dr.Engine(client, checkpoint=saved, batch_size=1))
        done = until(lambda: job.progress[0] >= 1 and job.progress[0])
    (fits / "open").touch()
    assert dr.submit(*call, engine=dr.Engine(engine.client, checkpoint=saved)).result().run.resumed >= done


def test_the_scheduler_needs_nothing_of_ours():
    import cloudpickle

    from daskresample.engine.jobs.driving import as_task

    blocked = "import pickle, sys; sys.modules['daskresample'] = None; print(len(pickle.load(sys.stdin.buffer)))"
    packed = cloudpickle.dumps(as_task("name", "token", [pickle.dumps(dr.KFold(2))]))
    assert subprocess.check_output([sys.executable, "-c", blocked], input=packed).strip() == b"2"
