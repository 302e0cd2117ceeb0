"""Workers give the answer of workers=1 whatever the caller has changed since its imports, or the call says why not."""

import importlib
import os
import sys
import time
import uuid

import dask
import numpy as np
import pandas as pd
import pytest
from probes import Probe, rows
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor

import daskresample as dr
from daskresample.cli.terminal import in_options

HERE, POOL = dr.Engine(workers=1), dr.Engine(workers=2)
DATA = np.arange(20.0)

MODULE = """
import dataclasses, enum, functools, os, threading
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
import {name}_settings as settings

ALPHA, TABLE, UNSET, LOCKED = 1.0, {{"beta": 0.0}}, object(), {{"lock": threading.Lock(), "gamma": 0.0}}
rng = np.random.default_rng(0)

class Kind(enum.Enum):
    PLAIN = 0

@dataclasses.dataclass
class Options:
    shift: float = 0.0

OPTIONS = Options()

def traced(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    return wrapper

@traced
def helper(extra=UNSET, table=TABLE):
    from {name}_settings import LATE
    assert extra is UNSET
    return ALPHA + table["beta"] + LOCKED["gamma"] + OPTIONS.shift + LATE + Kind.PLAIN.value

class Model(RegressorMixin, BaseEstimator):
    OFFSET = 0.0

    @property
    def offset(self):
        return self.OFFSET + getattr(settings, "DEL" + "TA".strip())

    def fit(self, X, y):
        self.value_ = helper() + self.offset
        return self

    def predict(self, X):
        return np.full(len(X), self.value_)

def noisy(values):
    return rng.normal()

@functools.cache
def remembered():
    return ALPHA

def from_environment(model):
    return os.environ.get("RESAMPLING_TEST_VALUE")
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A module of the user's own, which workers can import."""
    name = f"own_{uuid.uuid4().hex}"
    (tmp_path / f"{name}.py").write_text(MODULE.format(name=name))
    (tmp_path / f"{name}_settings.py").write_text("DELTA = LATE = 0.0")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    yield importlib.import_module(name)
    del sys.modules[name], sys.modules[f"{name}_settings"]


def predicted(model, engine):
    result = dr.loocv(model, *rows(4), engine=engine)
    return set(result.predictions), result.run.backend


def rewrite(module, old, new):
    with open(module.__file__, "r+") as file:
        text = file.read().replace(old, new)
        file.seek(0)
        file.truncate()
        file.write(text)


@pytest.mark.parametrize(
    "change",
    [
        "own.ALPHA = 100.0",
        "own.TABLE['beta'] = 99.0",
        "own.LOCKED['gamma'] = 99.0",
        "own.OPTIONS.shift = 99.0",
        "own.Model.OFFSET = 99.0",
        "own.settings.DELTA = 99.0",
        "own.settings.LATE = 99.0",
        "own.helper = lambda: 100.0",
        "own.Model.predict = lambda self, X: [100.0] * len(X)",
    ],
)
@pytest.mark.slow
def test_workers_see_what_the_caller_changed_in_its_modules(own, change):
    assert predicted(own.Model(), POOL) == ({1}, "processes")
    exec(change, {"own": own})
    assert predicted(own.Model(), POOL) == ({100}, "processes")


def test_a_cluster_sees_it_too_and_keeps_its_own_value(own, client):
    client.run(lambda folder: sys.path.append(folder), os.path.dirname(own.__file__))
    own.ALPHA = 100.0
    assert predicted(own.Model(), dr.Engine(client)) == ({100}, "cluster")
    assert set(client.compute(dr.loocv(own.Model(), *rows(4), lazy=True)).result().predictions) == {100}
    assert set(client.run(lambda name: sys.modules.get(name) and sys.modules[name].ALPHA, own.__name__).values()) <= {
        1,
        None,
    }


def test_an_edited_value_is_the_callers(own):
    rewrite(own, "= 1.0,", "= 5.0,")
    assert predicted(own.Model(), POOL) == ({1}, "processes")


@pytest.mark.parametrize("edit", [("return ALPHA", "return 4 + ALPHA"), ("class Model(", "class Model((")])
@pytest.mark.slow
def test_edited_code_runs_in_the_caller_until_it_is_reloaded(own, edit, tmp_path):
    rewrite(own, *edit)
    with pytest.warns(dr.ResamplingWarning, match="ran in this process"):
        assert predicted(own.Model(), dr.Engine(workers=2, checkpoint=tmp_path)) == ({1}, "serial")
    if "ALPHA" in edit[0]:
        assert predicted(importlib.reload(own).Model(), POOL) == ({5}, "processes")


def test_a_cluster_with_other_code_is_refused(own, client):
    client.run(lambda folder: sys.path.append(folder), os.path.dirname(own.__file__))
    rewrite(own, "return ALPHA", "return 4 + ALPHA")
    with pytest.raises(RuntimeError, match=r"another own_\w+\.helper"):
        predicted(own.Model(), dr.Engine(client))


@pytest.mark.slow
def test_warm_workers_follow_the_environment(own, monkeypatch):
    for value in (None, "5", None):
        with monkeypatch.context() as patch:
            if value:
                patch.setenv("RESAMPLING_TEST_VALUE", value)
            assert dr.loocv(Probe(), *rows(4), extract=own.from_environment, engine=POOL).extracted == [value] * 4


def test_a_cluster_with_another_environment_is_noticed(client, monkeypatch):
    def run():
        return dr.loocv(Probe(), *rows(4), extract=lambda _: os.getenv("RESAMPLING_SCALE"), engine=dr.Engine(client))

    run()
    monkeypatch.setenv("RESAMPLING_SCALE", "5")
    with pytest.warns(dr.ResamplingWarning, match="reads RESAMPLING_SCALE from the environment"):
        run()
    client.run(lambda: os.environ.update(RESAMPLING_SCALE="5"))
    assert run().extracted == ["5"] * 4


class Reader(Probe):
    def predict(self, X):
        return np.full(len(X), self.does())


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
@pytest.mark.slow
def test_state_that_cannot_travel_is_noticed_and_noise_is_not_taken_for_it(monkeypatch):
    monkeypatch.setattr("daskresample.engine.scheduling.placement.own_cores", lambda: 2)
    predicted(Probe(), POOL)
    result = dr.loocv(Reader(0.05, lambda: time.time() % 1), *rows(20))
    assert result.run.backend == "processes"
    with pd.option_context("display.max_rows", 7), pytest.warns(match="another value in a worker") as caught:
        result = dr.loocv(Reader(0.05, lambda: pd.get_option("display.max_rows")), *rows(20))
    assert set(result.predictions) == {7}
    assert in_options(caught[0].message).endswith("or pass --workers 1.")


def distinct(statistic, engine):
    return len(set(dr.jackknife(np.arange(400.0), statistic, engine=engine).replicates))


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_workers_do_not_repeat_a_shared_generators_numbers(make, own, client):
    rng = make(0)
    for statistic, engine in [(own.noisy, POOL), *((lambda _: rng.normal(), e) for e in (POOL, dr.Engine(client)))]:
        with pytest.warns(dr.ResamplingWarning, match="draw_rng") as caught:
            assert distinct(statistic, engine) == 400
        assert len(caught) == 1


@pytest.mark.parametrize(
    ("shared", "use"),
    [
        (np.random.PCG64(0), np.random.Generator),
        (np.random.default_rng(0), lambda rng: rng.spawn(1)[0]),
        (np.random.SeedSequence(0), lambda seeds: np.random.default_rng(seeds.spawn(1)[0])),
    ],
)
def test_workers_do_not_repeat_the_generators_that_draws_make_from_a_shared_source(shared, use):
    with pytest.warns(dr.ResamplingWarning, match="draw_rng"):
        assert distinct(lambda _: use(shared).normal(), POOL) == 400


def test_a_warm_worker_forgets_what_a_cached_function_made_of_an_earlier_value(own):
    for own.ALPHA in (1.0, 100.0):
        own.remembered.cache_clear()
        result = dr.bootstrap(DATA, lambda _: own.remembered(), resamples=8, engine=POOL)
        assert set(result.replicates) == {own.ALPHA}


def test_generators_that_draws_do_not_share_are_left_alone():
    frozen = stats.norm()
    assert distinct(lambda _: frozen.rvs(), POOL) == 400
    model = ExtraTreesRegressor(1, random_state=np.random.RandomState(0))
    assert predicted(model, POOL)[0] == predicted(model, HERE)[0]


def test_a_draws_own_generator_is_the_same_anywhere(client):
    def noise(engine, seed=0):
        statistic = lambda _: [dr.draw_rng().normal(), dr.draw_rng().normal()]  # noqa: E731
        with pytest.warns(dr.ResamplingWarning, match="Parametric"):
            return np.asarray(dr.bootstrap(DATA, statistic, resamples=400, seed=seed, engine=engine).replicates)

    here = noise(HERE)
    assert len(np.unique([here, noise(HERE, seed=1)])) == 1600
    for engine in (POOL, dr.Engine(client, batch_size=37)):
        np.testing.assert_array_equal(noise(engine), here)


def test_numpys_error_settings_reach_the_workers():
    with np.errstate(divide="raise"), pytest.raises(dr.DrawError, match="FloatingPointError"):
        dr.loocv(Probe(), *rows(4), extract=lambda _: np.ones(1) / 0, engine=POOL)


def test_numpys_error_settings_reach_a_job(client):
    with np.errstate(divide="raise"):
        job = dr.submit(dr.loocv, Probe(), *rows(4), extract=lambda _: np.ones(1) / 0, engine=dr.Engine(client))
    with pytest.raises(dr.DrawError, match="FloatingPointError"):
        job.result()
    job.forget()


@pytest.mark.parametrize("where", ["processes", "cluster", "lazy"])
def test_a_notebooks_class_follows_its_globals_after_a_round_trip(where, client):
    notebook = {"__name__": "__main__", "Probe": Probe, "LEVEL": 1}
    exec("class Model(Probe):\n def predict(self, X): return [LEVEL] * len(X)", notebook)
    engine = {"processes": POOL, "cluster": dr.Engine(client), "lazy": None}[where]
    dask.compute(dr.loocv(notebook["Model"](), *rows(4), extract=lambda m: m, engine=engine, lazy=where == "lazy"))
    notebook["LEVEL"] = 2
    assert predicted(notebook["Model"](), HERE)[0] == {2}
