"""A ``GridSearchCV`` makes the same choice by solvers as by refits."""

import numpy as np
import pytest
from shortcut_examples import DESIGNS, STEPS, STRENGTH, compare_with_refits, table, target_for
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import daskresample as dr

X, SIGNAL = table(30)
FRONT, COLUMNS = STEPS["SimpleImputer"]
SEARCHES = {
    "r2": (Ridge(), {"ridge__alpha": np.geomspace(0.1, 100, 3)}, {"cv": 3}),
    "shuffled": (
        Ridge(),
        {"ridge__alpha": [1, 9], "ridge__fit_intercept": [True, False]},
        {"cv": KFold(2, shuffle=True, random_state=1), "scoring": "neg_mean_absolute_error"},
    ),
    "tied accuracies": (KNeighborsClassifier(), {"kneighborsclassifier__n_neighbors": [1, 3, 5]}, {"cv": 2}),
    "log loss": (
        LogisticRegression(),
        {f"logisticregression__{STRENGTH}": [0.2, 5]},
        {"cv": 2, "scoring": "neg_log_loss"},
    ),
}


@pytest.mark.parametrize(
    ("name", "design"),
    [*zip(SEARCHES, ["groups", "validation", "loo", "permutation"], strict=True), ("tied accuracies", "folds")],
)
@pytest.mark.slow
def test_equals_refits(name, design):
    model, values, options = SEARCHES[name]
    search = GridSearchCV(make_pipeline(FRONT, model), values, **options)
    run = compare_with_refits(DESIGNS[design], search, X[COLUMNS], target_for(model, SIGNAL), 1e-7)
    assert "in a grid search" in run.shortcut


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"cv": KFold(2, shuffle=True)}, "random_state"), ({"scoring": "explained_variance"}, "scoring")],
)
def test_declines_what_it_cannot_match(options, reason):
    search = GridSearchCV(Ridge(), {"alpha": [1, 2]}, **options)
    assert reason in dr.cross_validate(search, X[["a"]], SIGNAL, cv=3, engine=dr.Engine(workers=1)).run.declined
