"""One real fit serves a path of sizes, rounds or prunings, and a step's path shares its decomposition."""

from functools import wraps
from importlib import import_module

import numpy as np
import pytest
from shortcut_examples import STEPS, compare_with_refits, table, target_for
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import daskresample as dr
from daskresample.shortcuts.fits.methods import quick_methods
from daskresample.shortcuts.fits.shared import Shared
from daskresample.shortcuts.fits.trees.growers import Grower
from daskresample.shortcuts.registry import QUICK, recognise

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


@pytest.mark.parametrize("name", sorted(QUICK.keys() - {"Pipeline"}))
def test_this_release_s_default_model_has_its_quick_fit(name):
    assert recognise(getattr(import_module(QUICK[name].module), name)(), QUICK) is QUICK[name]


@pytest.fixture
def grown(monkeypatch):
    """A mark for each tree that a quick fit grows."""
    grow, marks = Grower.grow, []
    monkeypatch.setattr(Grower, "grow", lambda self, seeds, more: marks.extend(seeds) or grow(self, seeds, more))
    return marks


@pytest.mark.parametrize(
    "name", [name for name in QUICK if name.endswith(("Classifier", "Regressor")) and QUICK[name].path]
)
@pytest.mark.slow
def test_equals_refits_from_one_fit_a_fold(name, grown, monkeypatch):
    known, family = QUICK[name], name.removesuffix("Classifier").removesuffix("Regressor")
    model, classifying = getattr(import_module(known.module), name)(**SETTINGS.get(family, {})), "Class" in name
    y = np.unique(target_for(model, SIGNAL, 2 + len(name) % 2), return_inverse=True)[1] if classifying else SIGNAL
    values = {"ccp_alpha": [0.0731, 0.0213, 0.0]} if known.name == "tree" else {known.path.split()[0]: [2, 6, 4]}
    fit, fits = type(model).fit, []
    monkeypatch.setattr(type(model), "fit", wraps(fit)(lambda *call, **named: fits.append(1) or fit(*call, **named)))
    run, features = selecting(values, ["brier", "accuracy"] if classifying else "mse"), X[["a", "b", "c"]]
    expected = "pruning path" if known.name == "tree" else f"{known.name} path"
    assert compare_with_refits(run, model, features, y, 1e-12).shortcut == expected
    fits.clear()
    grown.clear()
    winner = dr.select(dr.grid(model, **values), features, y, cv=3, engine=dr.Engine(workers=1)).best_params
    if known.name == "boosting":
        assert len(fits) == 3 + 1
    else:
        assert len(grown) == (3 + 1 if known.name == "tree" else 3 * 6 + winner["n_estimators"])


def test_a_path_for_each_combination_of_the_other_axes_behind_prepared_columns(grown):
    from sklearn.ensemble import RandomForestRegressor

    front, columns = STEPS["ColumnTransformer"]
    values = {"randomforestregressor__n_estimators": [2, 3], "randomforestregressor__max_depth": [1, 3]}
    model = make_pipeline(front, RandomForestRegressor())
    assert (
        compare_with_refits(selecting(values, "mse"), model, X[columns], SIGNAL, 1e-12).shortcut
        == "shared steps, forest path"
    )
    assert len(grown) <= 3 * 2 * 3 + 3  # The last three are the winner's.


@pytest.mark.parametrize(
    ("step", "parameter"), [(PCA(), "pca__n_components"), (SelectKBest(f_regression), "selectkbest__k")]
)
@pytest.mark.slow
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


def test_a_fold_s_candidates_stay_in_one_node_however_slow(grown, monkeypatch):
    from sklearn.ensemble import RandomForestRegressor

    from daskresample.engine.scheduling.pacing import Pace

    monkeypatch.setattr(Pace, "costly", lambda self, backend: True)
    candidates = dr.grid(RandomForestRegressor(), n_estimators=[1, 2, 3, 4])
    chosen = dr.select(candidates, X[["a", "b"]], SIGNAL, cv=3, engine=dr.Engine(workers=1))
    assert len(grown) == 3 * 4 + chosen.best_params["n_estimators"]


def test_a_shared_frame_keeps_the_layout_that_decides_how_the_next_step_rounds():
    wine, kind = load_wine(return_X_y=True, as_frame=True)
    columns = make_column_transformer((StandardScaler(), [0, 1]), (StandardScaler(), [2, 3]))
    model, shared = make_pipeline(columns.set_output(transform="pandas"), StandardScaler(), Ridge()), Shared(steps=(0,))
    expected = clone(model).fit(wine, kind)
    with quick_methods(model, shared):
        np.testing.assert_array_equal(model.fit(shared.hold(wine), kind)[1].mean_, expected[1].mean_)
