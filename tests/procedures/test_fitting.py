"""Keywords for the fit, strata, early stopping, and periods of time."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from xgboost import XGBClassifier

import daskresample as dr

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = X[:, 0] + RNG.normal(size=120)
W = RNG.uniform(0.1, 5, 120)
NUMBERED = np.c_[np.arange(120), X]
HERE = dr.Engine(workers=1)


def test_params_with_an_entry_per_row_are_sliced_as_in_scikit_learn():
    model, params = make_pipeline(StandardScaler(), Ridge(20)), {"ridge__sample_weight": W}
    expected = ms.cross_val_predict(model, X, Y, cv=dr.KFold(), params=params)
    np.testing.assert_allclose(dr.cross_validate(model, X, Y, params=params).predictions, expected)
    search = ms.GridSearchCV(model, {"ridge__alpha": [99, 1]}, cv=dr.KFold(3), scoring="neg_mean_squared_error")
    nested = ms.cross_val_score(search, X, Y, cv=dr.KFold(4), params=params, scoring="neg_mean_squared_error")
    chosen = dr.select(dr.grid(model, ridge__alpha=[99, 1]), X, Y, cv=3, outer=4, params=params)
    assert chosen.estimate == pytest.approx(-nested.mean())
    np.testing.assert_allclose(chosen.model.predict(X), search.fit(X, Y, **params).predict(X))


def test_a_checkpoint_tells_params_apart(tmp_path):
    engine = dr.Engine(checkpoint=tmp_path)
    runs = [dr.cross_validate(Ridge(), X, Y, params={"sample_weight": w}, engine=engine).run for w in (W, W**2, W)]
    assert [run.resumed for run in runs] == [0, 0, 10]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"ridge__sample_weight": W[1:]}}, "119 for 120 rows"),
        ({"params": {"ridge__sample_weight": [1.0, 2.0]}}, "2 for 120 rows"),
        ({"params": {"sample_weight": W}}, "ridge__sample_weight"),
        ({"params": {"ridge__sample_weight": W}, "weights": W}, "one set of weights"),
        ({"strata": Y > 0, "cv": dr.RollingOrigin(50)}, "a scheme that stratifies"),
        ({"metric": "mape", "y": Y * (Y > 0)}, "zeros in y"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        dr.cross_validate(make_pipeline(StandardScaler(), Ridge()), X, **{"y": Y, **options})


@pytest.mark.parametrize("cv", [dr.KFold(4, repeats=2), dr.Holdout(0.25)])
def test_a_numeric_column_as_strata_is_refused_and_its_bands_work(cv):
    values = np.random.default_rng(0).normal(size=32)
    with pytest.raises(ValueError, match=r"32 of 32 rows with a label of their own.*pd.qcut\(values, 4\)"):
        dr.cross_validate(Ridge(), values[:, None], values, cv=cv, strata=values)
    bands = pd.qcut(values, 4)
    held = dr.cross_validate(Ridge(), values[:, None], values, cv=cv, strata=bands).to_frame()
    assert (pd.crosstab(held.fold, bands.codes[held.row]) == 2).all(axis=None)


def test_strata_are_shared_out_evenly():
    site = np.arange(120) % 12 == 0
    frame = dr.cross_validate(Ridge(), X, Y, strata=site).to_frame()
    assert np.bincount(frame["fold"], site[frame["row"]]).tolist() == [1] * 10
    frame = dr.holdout(Ridge(), X, Y, strata=site, repeats=6).to_frame()
    assert np.bincount(frame["fold"], site[frame["row"]]).tolist() == [5] * 6


def test_a_sliding_window_is_that_of_scikit_learn():
    ours, theirs = dr.RollingOrigin(60, window=25, horizon=20), ms.TimeSeriesSplit(3, max_train_size=25, test_size=20)
    assert dr.cross_validate(Ridge(), X, Y, cv=ours).estimate == pytest.approx(
        -ms.cross_val_score(Ridge(), X, Y, cv=theirs, scoring="neg_mean_squared_error").mean()
    )


def test_a_panel_is_split_by_whole_periods_in_sorted_order():
    month = RNG.permutation(np.arange(120) % 12)
    dates, scheme = pd.date_range("2020", periods=12, freq="MS")[month], dr.RollingOrigin(5, window=4, horizon=2, gap=1)
    pairs = [
        (np.flatnonzero((origin - 4 <= month) & (month < origin)), np.flatnonzero(np.isin(month - origin, [1, 2])))
        for origin in (5, 7, 9)
    ]
    result = dr.cross_validate(Ridge(), X, Y, cv=scheme, groups=dates)
    np.testing.assert_allclose(result.scores, dr.cross_validate(Ridge(), X, Y, cv=pairs).scores)
    held = result._held
    np.testing.assert_array_equal(
        result._splits.horizons(held.folds, held.sizes, held.rows), month[held.rows] - np.repeat([4, 6, 8], 20)
    )


class Spy(TransformerMixin, BaseEstimator):
    def fit_transform(self, X, y=None):
        self.fitted_ = X[:, 0].astype(int)
        return X[:, 1:]

    def fit(self, X, y=None):
        raise NotImplementedError

    def transform(self, X):
        vars(self).setdefault("stopped_", X[:, 0].astype(int))
        return X[:, 1:]


@pytest.mark.parametrize("design", ["rows", "groups", "time", "panel"])
def test_the_stopping_rows_follow_the_design(design):
    groups = RNG.permutation(np.arange(120) // 4) if design in ("groups", "panel") else None
    cv = {"time": dr.RollingOrigin(80, horizon=20), "panel": dr.RollingOrigin(20, horizon=5)}.get(design, dr.KFold(2))
    model = dr.EarlyStopping(make_pipeline(Spy(), HistGradientBoostingRegressor(max_iter=3)))
    result = dr.cross_validate(model, NUMBERED, Y, cv=cv, groups=groups, extract=lambda m: m.model_[0], engine=HERE)
    units = np.arange(120) if groups is None else groups
    for spy, (train, _) in zip(result.extracted, cv.split(X, Y, groups), strict=True):
        assert sorted([*spy.fitted_, *spy.stopped_]) == train.tolist()
        assert len(spy.stopped_) == len(train) / 5
        assert not set(units[spy.fitted_]) & set(units[spy.stopped_])
        assert (units[spy.fitted_].max() < units[spy.stopped_].min()) == (design in ("time", "panel"))


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'", "ignore:X does not have valid feature names")
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "sklearn"])
def test_early_stopping_equals_the_library_called_by_hand(library):
    y, cv = (Y > 0) * 1, dr.Holdout(0.25, stratify=True)
    ((train, stop),) = cv.split(X, y)
    scaler = StandardScaler().fit(X[train])
    Z, small = scaler.transform(X), {"n_estimators": 300, "n_jobs": 1, "random_state": 0}
    booster = {
        "xgboost": XGBClassifier(**small),
        "lightgbm": LGBMClassifier(verbose=-1, **small),
        "sklearn": HistGradientBoostingClassifier(max_iter=300),
    }[library]
    ours = dr.EarlyStopping(make_pipeline(StandardScaler(), booster), cv).fit(X, y, W)
    rows = [(Z[stop], y[stop])]
    settings, keywords = {
        "xgboost": ({"early_stopping_rounds": 10}, {"eval_set": rows, "sample_weight_eval_set": [W[stop]]}),
        "lightgbm": ({}, {"eval_set": rows, "eval_sample_weight": [W[stop]], "callbacks": [early_stopping(10)]}),
        "sklearn": ({"early_stopping": True}, {"X_val": Z[stop], "y_val": y[stop], "sample_weight_val": W[stop]}),
    }[library]
    booster.set_params(**settings).fit(Z[train], y[train], sample_weight=W[train], **keywords)
    best = list(booster.staged_predict_proba(Z))[-11] if library == "sklearn" else booster.predict_proba(Z)
    np.testing.assert_allclose(ours.predict_proba(X), best)
    assert ours.n_rounds_ < 200


def test_early_stopping_behind_shared_steps_equals_refits():
    model = make_pipeline(StandardScaler(), dr.EarlyStopping(LGBMRegressor(verbose=-1, n_jobs=1)))
    candidates, groups = dr.grid(model, earlystopping__model__learning_rate=[0.1, 0.3]), np.arange(120) // 4
    shared, plain = (
        dr.select(candidates, X, Y, cv=3, groups=groups, engine=dr.Engine(workers=1, shortcuts=on))
        for on in (True, False)
    )
    np.testing.assert_allclose(shared.scores, plain.scores)


def test_early_stopping_refuses_other_models_before_any_fit():
    with pytest.raises(TypeError, match="Got Ridge"):
        dr.cross_validate(dr.EarlyStopping(Ridge()), X, Y)


@pytest.mark.parametrize("labels", [(1, 2), ("no", "yes")], ids=str)
@pytest.mark.parametrize("booster", [LGBMClassifier(verbose=-1, n_jobs=1), HistGradientBoostingClassifier()], ids=type)
def test_early_stopping_does_not_depend_on_how_the_classes_are_spelt(booster, labels):
    codes = (Y > 0).astype(int)
    spelt, plain = (dr.EarlyStopping(booster).fit(X, y) for y in (np.array(labels)[codes], codes))
    assert spelt.n_rounds_ == plain.n_rounds_ > 5
    np.testing.assert_array_equal(spelt.predict_proba(X), plain.predict_proba(X))


def test_early_stopping_takes_a_pipelines_keywords():
    model = dr.EarlyStopping(make_pipeline(StandardScaler(), LGBMRegressor(verbose=-1, n_jobs=1)))
    named, bare = (
        dr.cross_validate(model, X, Y, cv=2, params={name: W}, engine=HERE).predictions
        for name in ("lgbmregressor__sample_weight", "sample_weight")
    )
    np.testing.assert_array_equal(named, bare)


def test_params_whose_index_is_in_another_order_are_refused():
    with pytest.raises(ValueError, match=r"params\['sample_weight'\] has the index labels of X"):
        dr.cross_validate(Ridge(), pd.DataFrame(X), Y, cv=2, params={"sample_weight": pd.Series(W)[::-1]}, engine=HERE)


@pytest.mark.parametrize("form", ["%Y-%m", "month %y"])
def test_periods_as_text_that_sorts_by_time(form):
    periods = pd.date_range("2020", periods=120, freq="MS").strftime(form)
    result = dr.cross_validate(Ridge(), X, Y, groups=periods, cv=dr.RollingOrigin(5, horizon=3), engine=HERE)
    frame = result.to_frame()
    errors = ((frame["y"] - frame["prediction"]) ** 2).groupby(frame["horizon"]).mean()
    np.testing.assert_allclose(result.by_horizon()["mse"], errors)
    assert result.by_group().index.is_monotonic_increasing


def test_rows_whose_dates_are_out_of_order_can_be_given_as_groups():
    table = pd.DataFrame(X, pd.date_range("2020", periods=120)[::-1])
    with pytest.raises(ValueError, match=r"train on the future.*groups=dates"):
        dr.cross_validate(Ridge(), table, Y, cv=dr.RollingOrigin(115), engine=HERE)
    remedied = dr.cross_validate(Ridge(), table, Y, cv=dr.RollingOrigin(115), groups=table.index, engine=HERE)
    assert remedied.to_frame()["row"].tolist() == [4, 3, 2, 1, 0]


def test_a_time_ordered_design_gets_a_remedy_that_keeps_the_order():
    models = {"a": LogisticRegression(), "b": LogisticRegression(C=0.01)}
    with pytest.raises(ValueError, match=r"longer horizon, such as RollingOrigin\(\.\.\., horizon=20\)\.$"):
        dr.compare(models, X, Y > 0, cv=dr.RollingOrigin(40), metric="auc")


def test_a_step_with_inner_folds_keeps_groups_whole_among_the_rows_that_early_stopping_fits_on():
    class Spy(TransformerMixin, BaseEstimator):
        def __init__(self, cv=3):
            self.cv = cv

        def fit(self, X, y):
            self.sides_ = [[X[side, 0].astype(int) for side in split] for split in self.cv]
            self.rows_ = X[:, 0].astype(int)
            return self

        def transform(self, X):
            return X[:, 1:]

    groups, model = np.arange(120) % 20, dr.EarlyStopping(make_pipeline(Spy(), LGBMRegressor(verbose=-1)))
    result = dr.cross_validate(model, NUMBERED, Y, cv=2, groups=groups, extract=lambda m: m.model_[0], engine=HERE)
    for spy in result.extracted:
        assert sorted(np.concatenate([test for _, test in spy.sides_])) == sorted(spy.rows_)
        assert len(spy.rows_) == 48
        assert not any(set(groups[train]) & set(groups[test]) for train, test in spy.sides_)
    encoded = dr.EarlyStopping(make_pipeline(TargetEncoder(), LGBMRegressor(verbose=-1, min_child_samples=3)))
    assert dr.cross_validate(encoded, np.round(X), Y, cv=3, groups=groups, metric="r2").estimate > 0.1
