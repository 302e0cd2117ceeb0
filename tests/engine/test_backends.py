import os
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest
import sklearn
from dask.delayed import Delayed
from hypothesis import given
from hypothesis import strategies as st
from probes import Probe, expected, rows, wait_until
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_info

import daskresample as dr

X = np.random.default_rng(0).normal(size=(24, 4))
Y = X[:, 0] + np.random.default_rng(1).normal(size=24)


@pytest.fixture(params=["serial", "processes", "cluster"])
def where(request):
    """The Engine arguments that pick each backend."""
    if request.param == "cluster":
        return {"client": request.getfixturevalue("client")}
    return {"workers": 1 if request.param == "serial" else 2}


@given(
    seed=st.integers(0, 2**64 - 1),
    model=st.sampled_from([DecisionTreeRegressor(max_features=1), LinearRegression()]),
    cv=st.sampled_from(["loo", 4, dr.KFold(3, repeats=6), dr.Holdout(repeats=5)]),
    place=st.sampled_from([None, 1, 2, 3, "cluster", "lazy"]),
    batch_size=st.sampled_from(["auto", 1, 5, 1_000]),
    shortcuts=st.booleans(),
)
@pytest.mark.slow
def test_one_seed_gives_one_answer_anywhere(client, seed, model, cv, place, batch_size, shortcuts):
    plain = dr.cross_validate(model, X, Y, cv=cv, seed=seed, engine=dr.Engine(workers=1, shortcuts=False))
    where = {"client": client} if place == "cluster" else {} if place == "lazy" else {"workers": place}
    engine = dr.Engine(**where, batch_size=batch_size, shortcuts=shortcuts)
    (result,) = dask.compute(dr.cross_validate(model, X, Y, cv=cv, seed=seed, engine=engine, lazy=place == "lazy"))
    np.testing.assert_allclose(result.to_frame(), plain.to_frame(), rtol=1e-8)


@pytest.mark.parametrize(("batch_size", "tasks"), [(1, 40), (7, 6)])
def test_the_run_says_what_happened(where, batch_size, tasks):
    result = dr.loocv(Probe(), *rows(40), engine=dr.Engine(**where, batch_size=batch_size), extract=lambda m: m.pid_)
    run, inside = result.run, where.get("workers") == 1
    assert (run.draws, run.tasks, run.seed, run.resumed, run.failures) == (40, tasks, 0, 0, [])
    assert run.backend == ("serial" if inside else "cluster" if "client" in where else "processes")
    assert len(set(result.extracted)) == run.workers == (1 if inside else 2)
    assert (os.getpid() in result.extracted) == inside


@pytest.mark.slow
def test_cheap_draws_are_fused_and_costly_ones_are_not(where):
    assert dr.loocv(Probe(), *rows(2_000), engine=dr.Engine(**where)).run.tasks < 500
    assert dr.loocv(Probe(0.07), *rows(8), engine=dr.Engine(**where)).run.tasks == 8


@pytest.mark.skipif(dask.system.CPU_COUNT < 2, reason="needs two cores")
def test_the_default_engine_starts_other_draws_while_a_long_first_one_runs(tmp_path):
    def meet(model):
        return len(wait_until(lambda: os.listdir(tmp_path)[1:]))

    result = dr.loocv(Probe(log=str(tmp_path)), *rows(2), extract=meet)
    assert result.run.backend == "processes"
    assert result.extracted == [1, 1]


@pytest.mark.slow
def test_a_failed_draw_is_named_with_its_cause_and_traceback(where):
    with pytest.raises(dr.DrawError, match="Draw 613 failed with ArithmeticError") as caught:
        dr.loocv(Probe(does="raise", at=[613]), *rows(1_000), engine=dr.Engine(**where))
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert error.draw == 613
        assert isinstance(error.__cause__, ArithmeticError)
        assert "in fit" in error.traceback


def test_skipped_draws_are_counted_and_the_rest_kept(where):
    with pytest.warns(dr.ResamplingWarning, match="2 of 50 draws failed"):
        result = dr.loocv(Probe(does="raise", at=[0, 31]), *rows(50), engine=dr.Engine(**where, on_error="skip"))
    assert [failure.draw for failure in result.run.failures] == [0, 31]
    wanted = np.where(np.isin(np.arange(50), [0, 31]), np.nan, expected(50))
    np.testing.assert_allclose(result.predictions, wanted)
    assert result.estimate == pytest.approx(np.nanmean((wanted - rows(50)[1]) ** 2))


def test_skipping_every_draw_is_an_error():
    with pytest.raises(dr.DrawError, match="All 5 draws failed"):
        dr.loocv(Probe(does="raise", at=range(5)), *rows(5), engine=dr.Engine(workers=1, on_error="skip"))


def test_an_error_that_cannot_be_pickled_still_arrives(where):
    def fail(model):
        raise OSError("locked out", threading.Lock())

    with pytest.raises(dr.DrawError, match="locked out"):
        dr.loocv(Probe(), *rows(4), extract=fail, engine=dr.Engine(**where))


def test_a_models_warnings_arrive_once_with_a_count(where):
    with pytest.warns(FutureWarning) as caught:
        dr.loocv(Probe(does="warn", at=range(3, 20)), *rows(30), engine=dr.Engine(**where))
    assert [str(warning.message) for warning in caught] == [
        "fold 3 is odd [17 times in this run, in draws 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 and others]"
    ]
    assert caught[0].filename == __file__


def test_scikit_learns_settings_reach_the_workers(where):
    with sklearn.config_context(working_memory=77):
        result = dr.loocv(
            Probe(), *rows(4), extract=lambda _: sklearn.get_config()["working_memory"], engine=dr.Engine(**where)
        )
    assert result.extracted == [77] * 4


def test_workers_keep_blas_to_one_thread(client):
    for engine in (dr.Engine(workers=2), dr.Engine(client)):
        result = dr.loocv(Probe(), *rows(4), extract=lambda _: threadpool_info(), engine=engine)
        assert {library["num_threads"] for libraries in result.extracted for library in libraries} == {1}


def test_a_procedure_inside_a_draw_runs_serially(where):
    def inner(model):
        return dr.loocv(Probe(), *rows(4), engine=dr.Engine(workers=2)).run.backend

    assert dr.loocv(Probe(), *rows(3), extract=inner, engine=dr.Engine(**where)).extracted == ["serial"] * 3


@pytest.mark.slow
def test_two_runs_at_once_share_data_but_not_answers(where):
    def run(seed):
        return dr.loocv(DecisionTreeRegressor(max_features=1), X, Y, seed=seed, engine=dr.Engine(**where)).estimate

    with warnings.catch_warnings(), ThreadPoolExecutor(3) as threads:
        assert list(threads.map(run, [1, 2, 1])) == [run(1), run(2), run(1)]


def test_what_cannot_be_pickled_is_refused_before_any_fit(tmp_path):
    lock = threading.Lock()
    with pytest.raises(TypeError, match=r"picklable.*workers=1"):
        dr.loocv(Probe(log=str(tmp_path)), *rows(4), extract=lambda _: lock.locked(), engine=dr.Engine(workers=2))
    with pytest.raises(TypeError, match="picklable"):
        dr.loocv(Probe(does=lock, log=str(tmp_path)), *rows(4))
    assert not os.listdir(tmp_path)


def test_lazy_fits_nothing_and_runs_on_any_scheduler(client, tmp_path):
    lazy = dr.loocv(Probe(log=str(tmp_path)), *rows(20), lazy=True)
    assert isinstance(lazy, Delayed)
    assert not os.listdir(tmp_path)
    results = [lazy.compute(scheduler="sync"), *dask.compute(lazy, lazy), client.compute(lazy).result()]
    assert [result.run.backend for result in results] == ["serial", "threads", "threads", "cluster"]
    for result in results:
        np.testing.assert_allclose(result.predictions, expected(20))


@pytest.mark.slow
def test_liblinear_fits_do_not_disturb_each_other_on_threads():
    features = np.random.default_rng(0).normal(size=(150, 60))
    data = LogisticRegression(solver="liblinear", l1_ratio=1, tol=0.01), features, features[:, 0] > 0
    threaded = dr.loocv(*data, lazy=True).compute(scheduler="threads", num_workers=8)
    np.testing.assert_array_equal(threaded.probabilities, dr.loocv(*data, engine=dr.Engine(workers=1)).probabilities)


def test_the_graph_has_a_node_per_fit_under_a_shallow_tree():
    graph = dict(dr.loocv(Probe(), *rows(5_000), lazy=True, engine=dr.Engine(batch_size=1)).dask)
    assert sum(key[0].startswith("draw") for key in graph) == 5_000
    assert len(graph) < 5_000 * 1.08
    assert max(len(task.dependencies) for task in graph.values()) == 16
    assert len(pickle.dumps(graph)) < 5_000 * 400


def test_the_bar_goes_to_stderr_only_when_wanted(capsys):
    dr.loocv(Probe(), *rows(9))
    assert capsys.readouterr() == ("", "")
    dr.loocv(Probe(), *rows(9), engine=dr.Engine(progress=True))
    assert "9/9" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"client": 4}, "Engine.workers="),
        ({"client": "tcp://127.0.0.1:1", "workers": 2}, "cannot go with a client"),
        ({"workers": 0}, "at least 1"),
        ({"batch_size": "big"}, "whole number"),
        ({"on_error": "ignore"}, "on_error must be"),
        ({"checkpoint": True}, "must be a folder"),
        ({"workers": 2}, "lazy=True"),
        ({"checkpoint": "kept"}, "lazy=True"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dr.loocv(Probe(), *rows(4), lazy=True, engine=dr.Engine(**settings))


@pytest.mark.parametrize("address", ["threads", "tcp://127.0.0.1"])
def test_an_address_without_a_port_is_refused_before_any_connection(address):
    with pytest.raises(ValueError, match="needs a port"):
        dr.loocv(Probe(), *rows(3), engine=dr.Engine(address))
