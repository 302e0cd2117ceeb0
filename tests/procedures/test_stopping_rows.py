"""The rows on which a booster stops."""

import inspect

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import recall_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import daskresample as dr

pytestmark = pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
needs_x_val = pytest.mark.skipif(
    "X_val" not in inspect.signature(HistGradientBoostingRegressor.fit).parameters, reason="needs scikit-learn 1.7"
)
HERE = dr.Engine(workers=1)
QUIET = {"verbose": -1, "n_jobs": 1}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(3_000, 2))
RARE = (X[:, 0] + RNG.normal(size=3_000) > 2.2) * 1


@pytest.mark.parametrize(
    "booster",
    [
        LGBMClassifier(is_unbalance=True, max_depth=2, **QUIET),
        LGBMClassifier(scale_pos_weight=15, max_depth=2, **QUIET),
        LGBMClassifier(class_weight="balanced", max_depth=2, **QUIET),
        XGBClassifier(scale_pos_weight=15, max_depth=2, learning_rate=0.1, base_score=0.06, n_jobs=1),
        pytest.param(HistGradientBoostingClassifier(class_weight={1: 15, 0: 1}, max_depth=2), marks=needs_x_val),
    ],
)
def test_the_stopping_rows_get_the_class_weights(booster):
    model = dr.EarlyStopping(booster).fit(X[:1_500], RARE[:1_500])
    assert model.n_rounds_ > 5 and recall_score(RARE[1_500:], model.predict(X[1_500:])) > 0.6


def test_a_class_that_falls_only_in_the_stopping_rows_is_fitted_on():
    y = np.append(np.arange(59) % 2, 2)
    model = dr.EarlyStopping(LGBMClassifier(n_estimators=3, **QUIET), cv=TimeSeriesSplit(2)).fit(X[:60], y)
    assert model.classes_.tolist() == [0, 1, 2]


@needs_x_val
def test_histogram_boosting_predicts_with_its_best_round():
    y, settings = X[:300, 0] + RNG.normal(size=300), {"learning_rate": 0.3}
    model = dr.EarlyStopping(HistGradientBoostingRegressor(**settings), cv=TimeSeriesSplit(2)).fit(X[:300], y)
    plain = HistGradientBoostingRegressor(max_iter=model.n_rounds_ + 10, **settings).fit(X[:200], y[:200])
    errors = [np.mean((each - y[200:]) ** 2) for each in plain.staged_predict(X[200:300])]
    assert model.n_rounds_ == np.argmin(errors) + 1
    assert np.mean((model.predict(X[200:300]) - y[200:]) ** 2) == pytest.approx(min(errors))


def test_the_gaps_of_the_outer_and_the_inner_design_both_hold():
    model = dr.EarlyStopping(
        make_pipeline(StandardScaler(), LGBMRegressor(n_estimators=2, **QUIET)), TimeSeriesSplit(2, gap=5)
    )
    rows = np.arange(56.0)
    found = dr.cross_validate(
        model, rows[:, None], rows, cv=dr.RollingOrigin(50, gap=5), extract=lambda m: m.model_[0].mean_[0], engine=HERE
    )
    assert found.extracted == [np.arange(29).mean()]


@needs_x_val
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_histogram_boosting_stops_on_whole_groups(in_pipeline):
    """The target is noise that a group shares. Only rows of a group that was fitted on can seem to gain."""
    groups = np.arange(1_200) // 20
    table, y = RNG.normal(size=(60, 4))[groups], RNG.normal(size=60)[groups]
    booster = HistGradientBoostingRegressor(early_stopping=True, max_iter=60, max_leaf_nodes=8)
    model = make_pipeline(StandardScaler(), booster) if in_pipeline else booster
    found = dr.holdout(model, table, y, groups=groups, extract=lambda m: m[-1] if in_pipeline else m, engine=HERE)
    assert found.extracted[0].n_iter_ < 30 and "fit" not in vars(found.extracted[0])
    assert booster.fit(table, y).n_iter_ == 60
