"""The pilot behind ``estimate_cost``. Its clock is replaced by one that only fits move, so nothing here is timed."""

import json
import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

import daskresample as dr
from daskresample.engine.cost.forecast import Capacity, Work

SERIAL = dr.Engine(workers=1)
X = np.random.default_rng(0).normal(size=(200, 3))
y = X.sum(axis=1)
FITS = []


class Metered(DummyRegressor):
    """A fit takes 10 ms a row on the replaced clock, and 20 MB."""

    def fit(self, X, y):
        FITS.append(len(X))
        np.ones(2_500_000)
        return super().fit(X, y)


@pytest.fixture
def clock(monkeypatch):
    FITS.clear()
    monkeypatch.setattr("daskresample.engine.cost.probes.time", SimpleNamespace(perf_counter=lambda: sum(FITS) / 100))


def test_a_few_fits_price_every_design(clock):
    cost = dr.estimate_cost(Metered(), X, y, engine=SERIAL)
    assert len(FITS) == cost.run.draws < 10
    assert (cost.fits, cost.shortcut) == (200, None)
    assert cost.seconds == pytest.approx(200 * 1.99, rel=0.01)
    assert list(cost.table.index) == ["holdout", "5-fold", "10-fold", "LOOCV"]
    np.testing.assert_allclose(cost.table[1], [1, 5 * 1.6, 10 * 1.8, 200 * 1.99], rtol=0.1)
    assert 20e6 < cost.memory < 60e6


def test_other_splits_get_a_row_of_their_own(clock):
    cost = dr.estimate_cost(Metered(), X, y, cv=dr.KFold(4, repeats=3), engine=SERIAL)
    assert (cost.fits, cost.design, len(cost.table)) == (12, "4-fold cross-validation, 3 repeats", 5)
    assert cost.seconds == pytest.approx(12 * 1.5, rel=0.01)


def test_folds_of_growing_size_are_sampled_evenly(clock):
    cost = dr.estimate_cost(Metered(), X, y, cv=TimeSeriesSplit(99), engine=SERIAL)
    assert cost.seconds == pytest.approx(sum(range(2, 200, 2)) / 100, rel=0.3)


def test_groups_count_as_the_units():
    cost = dr.estimate_cost(Ridge(), X, y, groups=np.arange(200) % 7, engine=SERIAL)
    assert cost.designs["fits"].to_dict() == {"holdout": 1, "5-fold": 5, "LOOCV": 7}


def test_it_names_the_shortcut_that_the_run_would_use():
    cost = dr.estimate_cost(KNeighborsRegressor(), X, y, engine=SERIAL)
    assert cost.shortcut == dr.loocv(KNeighborsRegressor(), X, y, engine=SERIAL).run.shortcut == "nearest neighbours"
    assert cost.designs["shortcut"].isna().tolist() == [True, False, False, False]
    off = dr.estimate_cost(Ridge(), X, y, engine=dr.Engine(workers=1, shortcuts=False))
    assert (off.shortcut, off.declined) == (None, "shortcuts are off")


def test_on_a_cluster_the_pilot_runs_there(client, tmp_path):
    cost = dr.estimate_cost(DummyRegressor(), X, y, engine=dr.Engine(client, checkpoint=tmp_path))
    assert (cost.run.backend, cost.workers) == ("cluster", 2)
    assert cost.seconds == cost.table.at["LOOCV", 2]
    assert not list(tmp_path.iterdir())


def test_the_result_prints_pickles_and_exports():
    cost = pickle.loads(pickle.dumps(dr.estimate_cost(Ridge(), X, y, cv=10, engine=SERIAL)))
    assert "Estimated cost of 10-fold" in repr(cost)
    exported = json.loads(json.dumps(cost.to_dict(), allow_nan=False))
    assert exported["estimate"] == exported["table"]["10-fold"]["1"] == cost.seconds


def test_bad_input_and_failing_fits_are_reported():
    with pytest.raises(ValueError, match="same number of rows"):
        dr.estimate_cost(Ridge(), X, y[1:])
    with pytest.raises(dr.DrawError, match="NaN"):
        dr.estimate_cost(Ridge(), X * np.nan, y, engine=SERIAL)


@pytest.mark.parametrize(
    ("workers", "draws", "each", "expected"),
    [(4, 10, 100, 301), (64, 10, 100, 101), (4, 1, 100, 100), (4, 10, 0.01, 0.1)],
    ids=["whole waves", "idle workers", "one draw", "no pool for a small job"],
)
def test_time_on_the_clock(workers, draws, each, expected):
    capacity = Capacity(workers, cluster=False, node_seconds=0, start=1, batch_size="auto")
    assert capacity.seconds(Work(draws, each, memory=0)) == pytest.approx(expected)


def test_candidates_are_priced_with_their_path():
    from sklearn.linear_model import Lasso

    features = np.random.default_rng(0).normal(size=(30, 3))
    candidates, engine = dr.grid(Lasso(), alpha=[0.5, 0.1, 0.02]), dr.Engine(workers=1)
    cost = dr.estimate_cost(candidates, features, features[:, 0], cv=5, engine=engine)
    run = dr.select(candidates, features, features[:, 0], cv=5, engine=engine).run
    assert cost.run.shortcut == run.shortcut == "lasso path"
    assert cost.summary().loc["5-fold", "fits"] == run.draws == 15


@pytest.mark.slow
def test_an_approximate_run_is_priced_by_its_members():
    from sklearn.ensemble import RandomForestRegressor

    features = np.random.default_rng(0).normal(size=(30, 3))
    call = {"model": RandomForestRegressor(5), "X": features, "y": features[:, 0], "engine": dr.Engine(workers=1)}
    cost, run = dr.estimate_cost(**call, approximate=True), dr.loocv(**call, approximate=True).run
    assert cost.run.shortcut == run.shortcut
    assert cost.summary().loc["LOOCV", "fits"] == run.draws
    assert dr.estimate_cost(**call).summary().loc["LOOCV, approximate=True", "fits"] == run.draws
    assert dr.estimate_cost(**call).run.shortcut == "forest"


class SlowWhenWatched(DummyRegressor):
    """Tracing its memory makes a fit take ten times as long."""

    def fit(self, X, y):
        FITS.append(len(X) * (10 if tracemalloc.is_tracing() else 1))
        return super().fit(X, y)


def test_watching_memory_adds_nothing_to_a_design(clock):
    rows = np.zeros((100, 1))
    found = dr.estimate_cost(SlowWhenWatched(), rows, rows[:, 0], engine=dr.Engine(workers=1)).designs
    assert found.loc[["holdout", "10-fold"], "seconds"].tolist() == pytest.approx([0.5, 9], rel=0.05)
