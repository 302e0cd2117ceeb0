"""Calls that would leak, or give a wrong number, are put right or refused before any work."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import KFold, TunedThresholdClassifierCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

import daskresample as dr

pytestmark = pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
HERE = {"engine": dr.Engine(workers=1)}
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(60, 3)), columns=list("abc"))
Y, WEIGHTS, GROUPS = X.a + RNG.normal(size=60), RNG.uniform(0.1, 5, 60), np.arange(60) // 5


@pytest.mark.parametrize("name", ["y", "groups", "weights"])
def test_the_labels_of_x_in_another_order_are_refused(name):
    given = {"y": Y, "groups": pd.Series(GROUPS), "weights": pd.Series(WEIGHTS)}
    shuffled = given[name].sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=f"{name} has the index labels of X in another order"):
        dr.cross_validate(Ridge(), X, **given | {name: shuffled}, cv=3)
    aligned = dr.cross_validate(Ridge(), X, **given | {name: shuffled.loc[X.index]}, cv=3)
    assert aligned.estimate == dr.cross_validate(Ridge(), X, **given, cv=3).estimate


def test_a_frozen_model_must_be_declared_as_fitted_elsewhere():
    fitted, labels = KNeighborsClassifier(1).fit(X[:30], Y[:30] > 0), Y[30:] > 0
    with pytest.raises(ValueError, match="fitted_elsewhere"):
        dr.cross_validate(make_pipeline(FrozenEstimator(fitted)), X[1:], Y[1:] > 0, cv=3)
    found = dr.cross_validate(dr.fitted_elsewhere(fitted), X[30:], labels, cv=3, metric="accuracy", **HERE)
    assert found.estimate == pytest.approx(fitted.score(X[30:], labels))


def test_a_split_that_trains_on_its_test_rows_is_refused():
    with pytest.raises(ValueError, match="Split 0 trains on 10 of the rows that it tests"):
        dr.cross_validate(Ridge(), X, Y, cv=[(np.arange(40), np.arange(30, 60))])


def test_strata_that_leave_most_rows_alone_are_refused():
    with pytest.raises(ValueError, match="54 of 60 rows are alone in their strata"):
        dr.bootstrap(Y, "mean", strata=np.minimum(np.arange(60), 54))


def test_a_statistic_that_groups_by_the_resampled_label_is_refused_after_a_few_calls():
    calls = []

    def mean_total(frame):
        calls.append(1)
        return frame.groupby("g").a.sum().abs().mean()

    with pytest.raises(ValueError, match=r"relabel=True.*relabel=False"):
        dr.bootstrap(X.assign(g=GROUPS), mean_total, groups="g", **HERE)
    assert len(calls) < 15


def test_a_share_as_an_inner_cv_holds_out_that_share_of_the_groups():
    class Recording(LogisticRegression):
        def fit(self, X, y):
            fitted_groups.append(np.unique(GROUPS[X.index], return_counts=True)[1].tolist())
            return super().fit(X, y)

    fitted_groups = []
    model = TunedThresholdClassifierCV(Recording(), cv=0.25, refit=False, thresholds=3)
    dr.cross_validate(model, X, Y > 0, groups=GROUPS, cv=3, **HERE)
    assert {tuple(sizes) for sizes in fitted_groups} == {(5,) * 6}


def test_a_setting_that_needs_leave_one_out_is_named():
    with pytest.raises(ValueError, match="alpha_per_target=True can only leave out single rows"):
        dr.cross_validate(RidgeCV(alpha_per_target=True), X, np.c_[Y, Y], groups=GROUPS, cv=3)


@pytest.mark.parametrize("last_asks", [True, False])
@pytest.mark.slow
def test_routed_weights_reach_the_steps_that_ask_for_them(last_asks):
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        model = make_pipeline(scaler, Ridge(30).set_fit_request(sample_weight=last_asks))
        scorer = sklearn.metrics.get_scorer("r2").set_score_request(sample_weight=True)
        expected = cross_val_score(model, X, Y, cv=KFold(20), scoring=scorer, params={"sample_weight": WEIGHTS})
        options = {"cv": KFold(20), "metric": "r2", "weights": WEIGHTS, **HERE}
        np.testing.assert_allclose(dr.cross_validate(model, X, Y, **options).scores["r2"], expected)
        chosen = dr.select(dr.grid(model, ridge__alpha=[30, 1]), X, Y, **options)
        np.testing.assert_allclose(chosen.scores.iloc[:, 0], expected)
        assert np.isfinite(dr.loocv(model, X, Y, **HERE).estimate)


def test_a_step_that_uses_numpys_global_generator_gives_one_answer_and_leaves_it_alone():
    model, tied = (
        make_pipeline(SelectKBest(mutual_info_classif, k=2), LogisticRegression()),
        RNG.integers(2, size=(60, 8)),
    )
    found = []
    for seed in (1, 2):
        np.random.seed(seed)
        scores = dr.select(
            dr.grid(model, logisticregression__C=[1, 9]), tied, Y > 0, cv=3, metric="brier", **HERE
        ).scores
        found.append([*np.ravel(scores), dr.cross_validate(model, tied, Y > 0, cv=3, metric="brier", **HERE).estimate])
        assert np.random.random() == np.random.RandomState(seed).random()
    assert found[0] == found[1]


def test_dropping_a_column_does_not_shift_settings_by_position():
    from lightgbm import LGBMRegressor

    table = RNG.normal(size=(300, 3))
    model = LGBMRegressor(
        n_estimators=20, learning_rate=0.3, interaction_constraints=[[0], [1, 2]], verbose=-1, n_jobs=1
    )
    found = dr.importance(model, table, 2 * table[:, 1] * table[:, 2], method="drop", cv=2, **HERE).summary()
    assert abs(found["importance"][0]) < 0.1 * found["importance"][1]
    levels = pd.DataFrame({"noise": RNG.choice(["a", "b"], 60), "signal": np.where(Y > 0, "y", "x")})
    model = make_pipeline(OrdinalEncoder(categories=[["a", "b"], ["x", "y"]]), Ridge())
    found = dr.importance(model, levels, Y, method="drop", cv=2, **HERE).summary()
    assert abs(found["importance"]["noise"]) < 0.1 * found["importance"]["signal"]


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_decimals_are_numbers(container):
    rounded = Y.round(2).to_numpy()
    decimals = container([Decimal(f"{value:.2f}") for value in rounded])
    for call in (
        lambda y: dr.cross_validate(Ridge(), X, y, cv=3, **HERE).estimate,
        lambda y: dr.bootstrap_score(X.a, y, "mse", resamples=9).estimate,
        lambda y: dr.bootstrap(y, "mean", resamples=9).estimate,
        lambda y: dr.screen(X, y, permutations=19).summary().iloc[0, 0],
    ):
        assert call(decimals) == pytest.approx(call(rounded))


def test_a_result_too_large_for_memory_is_refused_at_once():
    with pytest.raises(ValueError, match="100,000,000 replicates of 1,000 numbers would take 801 GB"):
        dr.bootstrap(np.eye(1_000)[:9], "mean", resamples=10**8)
    with pytest.raises(ValueError, match="held-out predictions would take 1,600 GB"):
        dr.cross_validate(Ridge(), np.zeros((10_000, 1)), np.arange(10_000), cv=dr.KFold(10, repeats=10**7))


def test_the_default_interval_adds_few_calls_of_a_function():
    calls = []
    dr.bootstrap(np.arange(400.0), lambda values: calls.append(1) or values.mean(), **HERE)
    assert len(calls) < 1.15 * 10_000
