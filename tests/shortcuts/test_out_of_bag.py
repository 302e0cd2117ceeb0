"""Approximate LOOCV of forests and bagging is as close to refits as refits with another seed are."""

import numpy as np
import pytest
from shortcut_examples import STEPS, table, target_for
from sklearn import ensemble
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import daskresample as dr
from daskresample.shortcuts.out_of_bag import Members
from daskresample.shortcuts.registry import ENSEMBLES

X, SIGNAL = table(30)
NUMBERS, HERE = X[["a", "b", "c"]], dr.Engine(workers=1)
MODELS = {name: getattr(ensemble, name)(n_estimators=8, bootstrap=True) for name in ENSEMBLES}
MODELS["BaggingClassifier"].set_params(estimator=KNeighborsClassifier(3), max_features=2)


def predictions(model, y, **options):
    result = dr.loocv(model, NUMBERS, y, engine=HERE, **options)
    return result.probabilities if hasattr(model, "predict_proba") else result.predictions


@pytest.mark.parametrize("name", ENSEMBLES)
@pytest.mark.slow
def test_as_close_to_refits_as_another_seed(name):
    model, y = MODELS[name], target_for(MODELS[name], SIGNAL)
    first, second = (predictions(model, y, seed=seed) for seed in (1, 2))
    gaps = [np.mean((predictions(model, y, seed=seed, approximate=True) - first) ** 2) for seed in (3, 4, 5)]
    assert 0.4 < np.mean(gaps) / np.mean((second - first) ** 2) < 2.2


def test_each_row_gets_as_many_members_as_asked_and_none_has_seen_it():
    members = Members(30, 29, True, 7, seed=0)
    counts = np.array([members.counts(i) for i in range(members.n_draws)])
    serving = (counts == 0) & (np.arange(len(counts))[:, None] <= members.last)
    assert set(serving.sum(axis=0)) == {7}
    assert set(counts.sum(axis=1)) == {29}


def test_a_row_s_own_target_never_reaches_its_prediction():
    model, moved = MODELS["RandomForestRegressor"], np.where(np.arange(30) == 4, 1e3, SIGNAL)
    assert predictions(model, moved, approximate=True)[4] == pytest.approx(
        predictions(model, SIGNAL, approximate=True)[4]
    )


def test_it_says_so_and_is_never_the_default(client):
    (front, columns), forest = STEPS["ColumnTransformer"], ensemble.RandomForestRegressor(2)
    model = make_pipeline(front, forest)
    here, there = (dr.loocv(model, X[columns], SIGNAL, approximate=True, engine=e) for e in (HERE, dr.Engine(client)))
    assert "approximate" in here.run.shortcut
    assert "predictions are approximate" in str(here)
    np.testing.assert_allclose(there.predictions, here.predictions)
    assert dr.loocv(forest, NUMBERS, SIGNAL, engine=HERE).run.shortcut == "forest"
    assert dr.loocv(Ridge(), NUMBERS, SIGNAL, approximate=True, engine=HERE).run.shortcut == "ridge"


def test_a_checkpoint_keeps_it_apart_from_refits(tmp_path):
    engine, forest = dr.Engine(workers=1, checkpoint=tmp_path), ensemble.RandomForestRegressor(2)
    runs = [dr.loocv(forest, NUMBERS, SIGNAL, approximate=on, engine=engine).run for on in (True, False, True)]
    assert [run.resumed for run in runs] == [0, 0, runs[0].draws]


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        (ensemble.ExtraTreesRegressor(2), {}, "too few rows"),
        (make_pipeline(SelectKBest(f_regression, k=1), ensemble.RandomForestRegressor(2)), {}, "reads the target"),
        (ensemble.RandomForestRegressor(2), {"groups": np.arange(30) // 3}, "single rows"),
    ],
)
def test_declines_with_the_reason(model, options, reason):
    assert reason in dr.loocv(model, NUMBERS, SIGNAL, approximate=True, engine=HERE, **options).run.declined
