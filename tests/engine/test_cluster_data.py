"""What a job costs a cluster's workers, and what its dashboard shows."""

import os

import numpy as np
import pytest
from distributed import Client, LocalCluster
from probes import Probe, expected, rows

import daskresample as dr

pytestmark = pytest.mark.slow


def wide(n, megabytes):
    X, y = rows(n)
    return np.column_stack([X, np.zeros((n, megabytes * 125_000 // n))]), y


def test_tasks_and_a_span_are_named_after_the_call_and_dask_knows_the_size_of_the_data(client):
    def look(model):
        from distributed import get_worker

        assert model.aligned_
        return max(task.nbytes for key, task in get_worker().state.tasks.items() if str(key).startswith("data:"))

    class Looking(Probe):
        def fit(self, X, y):
            from daskresample.engine.runtime.caller_state import _opened

            self.aligned_ = [*_opened.values()][-1].plans[0].data.X.flags.aligned
            return super().fit(X, y)

    def names(dask_scheduler):
        spans = dask_scheduler.extensions["spans"].spans_search_by_name
        return {*dask_scheduler.task_prefixes, *(name[-1] for name in spans)}

    for megabytes in (1, 12):
        X, y = wide(4, megabytes)
        result = dr.loocv(Looking(), X, y, extract=look, engine=dr.Engine(client))
        assert result.extracted == pytest.approx([X.nbytes] * 4, rel=0.1)
    assert {"loocv(Looking)", "draw:loocv(Looking)", "data:loocv(Looking)"} <= client.run_on_scheduler(names)


def test_lightgbm_keeps_to_its_workers_thread(client):
    from lightgbm import LGBMRegressor

    def threads(model):
        return model.booster_.params["num_threads"]

    model, engine = LGBMRegressor(n_estimators=2, verbose=-1), dr.Engine(client, shortcuts=False)
    assert dr.cross_validate(model, *rows(50), cv=2, extract=threads, engine=engine).extracted == [1, 1]
    assert not any(client.run(os.getenv, "LOKY_MAX_CPU_COUNT").values())


def test_large_data_outlive_their_only_worker_and_too_large_are_refused(tmp_path):
    def die_once(model, marker=tmp_path / "died"):
        if model.draw_ == 3 and not marker.exists():
            marker.touch()
            os._exit(9)

    settings = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, memory_limit="500MB", **settings) as cluster, Client(cluster) as client:
        result = dr.loocv(Probe(), *wide(6, 12), extract=die_once)
        np.testing.assert_allclose(result.predictions, expected(6))
        assert (tmp_path / "died").exists()
        before = client.run(os.getpid)
        with pytest.raises(ValueError, match=r"must fit on every worker.*--memory-limit.*Dask collection"):
            dr.loocv(Probe(), *wide(6, 200))
        with pytest.warns(RuntimeWarning, match="shortcut ran on this machine"):
            assert dr.bootstrap(np.arange(7e6), "mean", resamples=2).run.backend != "cluster"
        assert client.run(os.getpid) == before
