"""One real fit serves a path of sizes, rounds or prunings, and a step's path shares its decomposition."""

from importlib import import_module

import numpy as np
import pytest
from shortcut_examples import STEPS, compare_with_refits, table, target_for
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import daskresample as dr
from daskresample.shortcuts.registry import STAGED

X, SIGNAL = table(60)
SETTINGS = {
    "DecisionTree": {"min_samples_leaf": 2},
    "GradientBoosting": {"subsample": 0.8},
    "HistGradientBoosting": {"min_samples_leaf": 3},
    "XGB": {"subsample": 0.8, "n_jobs": 1},
    "LGBM": {"min_child_samples": 3, "verbose": -1, "n_jobs": 1},
}


def selecting(values, metric):
    def run(model, X, y, **options):
        result = dr.select(dr.grid(model, **values), X, y, cv=3, metric=metric, **options)
        return result, [result.table, result.scores, result.best]

    return run


@pytest.mark.parametrize("name", STAGED)
def test_equals_refits_from_one_fit_a_fold(name, refits):
    known, family, classifying = (
        STAGED[name],
        name.removesuffix("Classifier").removesuffix("Regressor"),
        "Class" in name,
    )
    model = getattr(import_module(known.module), name)(**SETTINGS.get(family, {}))
    y = np.unique(target_for(model, SIGNAL, 2 + len(name) % 2), return_inverse=True)[1] if classifying else SIGNAL
    values = [0.0731, 0.0213, 0.0] if known.path == "ccp_alpha" else [2, 6, 4]
    run, features = selecting({known.path: values}, ["brier", "accuracy"] if classifying else "mse"), X[["a", "b", "c"]]
    assert compare_with_refits(run, model, features, y, 1e-12).shortcut == f"{known.name} path"
    assert len(refits) == (3 + 1) + (3 * 3 + 1)


def test_a_path_for_each_combination_of_the_other_axes_behind_prepared_columns(refits):
    from sklearn.ensemble import RandomForestRegressor

    front, columns = STEPS["ColumnTransformer"]
    values = {"randomforestregressor__n_estimators": [2, 3], "randomforestregressor__max_depth": [1, 3]}
    model = make_pipeline(front, RandomForestRegressor())
    assert (
        compare_with_refits(selecting(values, "mse"), model, X[columns], SIGNAL, 1e-12).shortcut
        == "shared steps, forest path"
    )
    assert len(refits) == (3 * (1 + 2) + 1) + (3 * 4 + 1)


@pytest.mark.parametrize(
    ("step", "parameter"), [(PCA(), "pca__n_components"), (SelectKBest(f_regression), "selectkbest__k")]
)
def test_a_path_over_a_step(step, parameter, monkeypatch):
    from daskresample.shortcuts.steps import pca, selection

    calls = []
    for owner, name in [(pca, "_decompose"), (selection.Best, "_ranking")]:
        work = getattr(owner, name)
        monkeypatch.setattr(
            owner,
            name,
            lambda *a, work=work: calls.append(max(len(f.draws) for f in a if hasattr(f, "draws"))) or work(*a),
        )
    front, columns = STEPS["SimpleImputer"]
    run = selecting({parameter: [1, 2, 3], "ridge__alpha": [1, 9]}, "mse")
    assert compare_with_refits(run, make_pipeline(front, step, Ridge()), X[columns], SIGNAL).shortcut == "ridge path"
    assert calls.count(3) == 1


def test_a_fold_s_candidates_stay_in_one_node_however_slow(refits, monkeypatch):
    from sklearn.ensemble import RandomForestRegressor

    from daskresample.engine.scheduling.pacing import Pace

    monkeypatch.setattr(Pace, "costly", lambda self, backend: True)
    candidates = dr.grid(RandomForestRegressor(), n_estimators=[1, 2, 3, 4])
    dr.select(candidates, X[["a", "b"]], SIGNAL, cv=3, engine=dr.Engine(workers=1))
    assert len(refits) == 3 + 1


@pytest.mark.parametrize("settings", [{}, {"bootstrap": False}, {"max_features": 1, "min_samples_leaf": 0.1}])
def test_a_forest_grown_tree_by_tree_is_the_estimator_s_own(settings):
    from sklearn.base import clone
    from sklearn.ensemble import RandomForestClassifier

    from daskresample.shortcuts.models.staged import Forest

    model, features = RandomForestClassifier(5, random_state=3, **settings), X[["a", "b", "c"]]
    y, stages = target_for(model, SIGNAL, 3), Forest([model], "n_estimators")
    stages.fit(grown := clone(model), features, y)
    (found,) = stages.predict(grown, features + 0.3, ["probability"])
    np.testing.assert_allclose(found["probability"], model.fit(features, y).predict_proba(features + 0.3), 1e-12)
