"""Ways in which cross-validation goes silently wrong, each with its right value."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsRegressor, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler, TargetEncoder

import daskresample as dr

X = np.arange(1.0, 9)[:, None]
Y = np.array([1.2, 1.9, 3.4, 3.8, 5.5, 5.7, 7.4, 7.7])
GROUPS = np.repeat(np.arange(20), 3)
PLAIN = dr.Engine(shortcuts=False)
both_ways = pytest.mark.parametrize("engine", [None, PLAIN], ids=["default", "refits"])


class NoLeak(RegressorMixin, BaseEstimator):
    """Its only feature is the row's group. It refuses to predict a group that it has seen."""

    def __init__(self, knob=0):
        self.knob = knob

    def fit(self, X, y):
        self.seen_ = set(X[:, 0])
        return self

    def predict(self, X):
        assert not self.seen_ & set(X[:, 0])
        return np.zeros(len(X))


@both_ways
def test_one_row_folds_are_pooled_where_the_metric_needs_more(engine):
    result = dr.loocv(LinearRegression(), X, Y, metric=["r2", "rmse", "mae"], engine=engine)
    assert result.estimates == pytest.approx({"r2": 0.968188, "rmse": 0.400786, "mae": 0.373214}, abs=1e-6)
    assert result.aggregates == {"r2": "pooled", "rmse": "pooled", "mae": "folds"}


@both_ways
def test_weights_reach_the_fit_and_the_score(engine):
    model = make_pipeline(StandardScaler(), LinearRegression())
    assert dr.loocv(model, X, Y, weights=[1] * 7 + [10], engine=engine).estimate == pytest.approx(0.195510, abs=1e-6)


def test_weights_may_skip_a_fit_that_cannot_take_them():
    model, weights = KNeighborsRegressor(2), np.arange(8)
    with pytest.raises(ValueError, match="fit_weights=False"):
        dr.cross_validate(model, X, Y, cv=3, weights=weights)
    result = dr.cross_validate(model, X, Y, cv=3, weights=weights, fit_weights=False)
    errors = (Y - ms.cross_val_predict(model, X, Y, cv=dr.KFold(3))) ** 2
    assert result.estimate == pytest.approx(np.average(errors, weights=weights))


def test_auc_of_one_row_folds_is_refused_and_pairs_give_chance():
    data = DummyClassifier(), np.zeros((20, 1)), [0, 1] * 10
    wrapped = dr.Metric(lambda y, p: roc_auc_score(y, p), "probability", "high")
    for name in ("auc", "roc_auc", roc_auc_score, dr.Metric(roc_auc_score, "probability", "high"), wrapped):
        with pytest.raises(ValueError, match="LeavePairOut"):
            dr.loocv(*data, metric=name)
    with pytest.warns(dr.ResamplingWarning, match="biases"):
        assert dr.loocv(*data, metric="auc", aggregate="pooled").estimate == 0
    assert dr.cross_validate(*data, cv=dr.LeavePairOut(), metric="auc").estimate == 0.5


def test_pairs_warn_that_they_change_the_balance_of_the_classes():
    with pytest.warns(dr.ResamplingWarning, match="one is 10.0% of the rows"):
        assert (
            dr.cross_validate(DummyClassifier(), np.zeros((20, 1)), [0] * 18 + [1] * 2, cv=dr.LeavePairOut()).estimate
            == 0.5
        )


@pytest.mark.parametrize("cv", [5, "loo", dr.Holdout(repeats=3), ms.GroupKFold(3), ms.GroupShuffleSplit(3)])
def test_no_group_lies_on_both_sides(cv):
    assert dr.cross_validate(NoLeak(), GROUPS[:, None], np.ones(60), cv=cv, groups=GROUPS).estimate == 1


@pytest.mark.parametrize("cv", [ms.KFold(5), ms.LeaveOneOut(), ms.ShuffleSplit(), [(np.arange(1, 60), [0])]])
def test_a_splitter_that_ignores_groups_is_refused(cv):
    with pytest.raises(ValueError, match="keep each group whole"):
        dr.cross_validate(NoLeak(), GROUPS[:, None], np.ones(60), cv=cv, groups=GROUPS)


@pytest.mark.parametrize("inner", [None, 3, ms.KFold(3, shuffle=True), ms.GroupKFold(3), ms.LeaveOneOut(), dr.KFold(3)])
def test_folds_inside_a_model_keep_groups_whole(inner):
    search = ms.GridSearchCV(
        NoLeak(), {"knob": [0, 1]}, cv=inner, scoring="neg_mean_squared_error", error_score="raise"
    )
    groups = np.random.default_rng(0).permutation(GROUPS)
    assert dr.cross_validate(make_pipeline(search), groups[:, None], np.ones(60), cv=2, groups=groups).estimate == 1


@pytest.mark.parametrize(
    "model", [LassoCV(alphas=3), StackingRegressor([("r", Ridge())], Ridge()), make_pipeline(TargetEncoder(), Ridge())]
)
def test_other_models_with_inner_folds_take_groups(model):
    features = np.random.default_rng(0).integers(4, size=(60, 1)).astype(float)
    assert dr.cross_validate(model, features, features[:, 0] + 0.5, cv=2, groups=GROUPS, metric="r2").estimate > 0.9


def test_a_step_that_takes_only_a_number_of_folds_is_refused_with_groups(monkeypatch):
    monkeypatch.setitem(TargetEncoder._parameter_constraints, "cv", [int])  # As before scikit-learn 1.9.
    model, features = make_pipeline(TargetEncoder(), Ridge()), GROUPS[:, None] % 2
    with pytest.raises(ValueError, match=r"TargetEncoder, whose cv can only be a number.*1\.9"):
        dr.cross_validate(model, features, features[:, 0] + 0.5, cv=2, groups=GROUPS)
    assert dr.cross_validate(model, features, features[:, 0] + 0.5, cv=2, metric="r2").estimate > 0.9


def test_inner_folds_are_no_more_than_the_groups():
    rng = np.random.default_rng(0)
    features, target, sites = rng.integers(3, size=(60, 1)), rng.normal(size=60), GROUPS % 4
    result = dr.loocv(make_pipeline(TargetEncoder(), Ridge()), features, target, groups=sites)
    for train, test in ms.LeaveOneGroupOut().split(features, groups=sites):
        inner = list(ms.LeaveOneGroupOut().split(train, groups=sites[train]))
        refit = make_pipeline(TargetEncoder(cv=inner), Ridge()).fit(features[train], target[train])
        np.testing.assert_allclose(result.predictions[test], refit.predict(features[test]))
    with pytest.raises(dr.DrawError, match="inside TargetEncoder need two groups"):
        dr.loocv(make_pipeline(TargetEncoder(), Ridge()), features, target, groups=GROUPS % 2)


def test_target_encoding_the_groups_own_column_warns():
    table = pd.DataFrame({"ward": np.arange(60) % 3, "patient": GROUPS})
    model, target = make_pipeline(TargetEncoder(), Ridge()), np.sin(GROUPS)
    with pytest.warns(dr.ResamplingWarning, match="encodes column 'patient', whose levels the groups do not share"):
        dr.cross_validate(model, table, target, cv=2, groups=GROUPS)
    with warnings.catch_warnings(action="error"):
        dr.cross_validate(model, table[["ward"]], target, cv=2, groups=GROUPS)


@pytest.mark.slow
def test_a_model_with_inner_folds_comes_back_with_its_own_cv():
    features = np.random.default_rng(0).normal(size=(60, 2))
    model = dr.select({"lasso": LassoCV(cv=3)}, features, features[:, 0], cv=2, groups=GROUPS).model
    expected = LassoCV(cv=3).fit(features[:20], features[:20, 1])
    np.testing.assert_allclose(model.fit(features[:20], features[:20, 1]).coef_, expected.coef_)


def test_two_levels_of_inner_folds_are_refused_with_groups():
    with pytest.raises(ValueError, match="LassoCV inside GridSearchCV"):
        dr.cross_validate(ms.GridSearchCV(LassoCV(), {"eps": [0.1]}), GROUPS[:, None], GROUPS, groups=GROUPS)


@both_ways
@pytest.mark.slow
def test_unscaled_powers_match_refits_and_warn(auto, engine):
    model = make_pipeline(PolynomialFeatures(3), LinearRegression())
    with pytest.warns(dr.ResamplingWarning, match="scale them first"):
        result = dr.loocv(model, auto[["horsepower"]].to_numpy(float), auto["mpg"], engine=engine)
    assert result.estimate == pytest.approx(20.3348, abs=1e-4)


def test_feature_selection_is_refitted_in_every_fold():
    noise, y = np.random.default_rng(1).normal(size=(60, 2_000)), np.arange(60) % 2
    selected_once = SelectKBest(k=20).fit_transform(noise, y)
    assert dr.cross_validate(NearestCentroid(), selected_once, y).estimate < 0.15
    assert dr.cross_validate(make_pipeline(SelectKBest(k=20), NearestCentroid()), noise, y).estimate > 0.35


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": Y[:7]}, "8 in X, 7 in y"),
        ({"X": X[:0], "y": Y[:0]}, "Got 0 rows"),
        ({"X": "table.csv"}, "one entry per row"),
        ({"y": None}, "needs a target"),
        ({"y": np.where(Y > 7, np.nan, Y)}, "2 missing"),
        ({"cv": 9}, "9 folds for 8 rows"),
        ({"cv": "kfold"}, "cv must be"),
        ({"cv": 0.2}, "cv must be"),
        ({"cv": []}, "at least one split"),
        ({"cv": [([0, 1], [8])]}, "row position below 8"),
        ({"metric": "rmes"}, "Did you mean 'rmse'"),
        ({"metric": "auc"}, "scores classifiers"),
        ({"metric": ["mse", "mse"]}, "its own name"),
        ({"metric": lambda y, p: 0, "weights": Y}, "takes no weights"),
        ({"weights": -Y}, "not negative"),
        ({"groups": [None, *"abcdefg"]}, "1 missing"),
        ({"aggregate": "mean"}, "aggregate must be"),
        ({"model": Ridge}, "the class Ridge"),
        ({"model": Ridge(alpha=-1)}, "alpha"),
        ({"model": LogisticRegression()}, "continuous values"),
        ({"extract": "coef_"}, "extract must be a function"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"engine": 4}, "must be an Engine"),
    ],
)
def test_bad_input_is_refused_before_any_fit(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dr.cross_validate(**{"model": Ridge(), "X": X, "y": Y, "cv": 4, **change})


SPLITTING = {
    "cross_validate": dr.cross_validate,
    "holdout": dr.holdout,
    "select": lambda model, *data, **options: dr.select({"a": model}, *data, **options),
    "compare": lambda model, *data, **options: dr.compare({"a": model, "b": Ridge(2)}, *data, **options),
    "permutation_test": dr.permutation_test,
    "performance_interval": dr.performance_interval,
}


@pytest.mark.parametrize("call", SPLITTING.values(), ids=SPLITTING)
def test_columns_of_groups_that_leave_every_row_alone_are_refused(call):
    panel, y = np.column_stack([GROUPS, np.arange(60) % 3]), np.sin(np.arange(60))
    with pytest.raises(ValueError, match=r"60 of 60 groups are one row.*only the column"):
        call(Ridge(), panel, y, groups=panel, lazy=True)
    for groups in (GROUPS, np.column_stack([GROUPS, GROUPS % 2]), np.arange(60).clip(1)):
        call(Ridge(), panel, y, groups=groups, lazy=True)


@pytest.mark.parametrize("call", SPLITTING.values(), ids=SPLITTING)
def test_a_statsmodels_model_of_another_kind_is_refused_with_what_to_do(call):
    model = pytest.importorskip("statsmodels.robust.robust_linear_model").RLM(Y, X)
    with pytest.raises(TypeError, match=r"Of statsmodels.*wrap it in a class"):
        call(model, X, Y)
