"""Procedures make and score folds as cross-validation does, where groups, dates or events decide them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, cross_val_predict, cross_val_score

import daskresample as dr
from daskresample.schemes.paired_halves import PairedHalves
from daskresample.schemes.permutations import Permutations
from daskresample.schemes.splits import Layout

HERE = {"engine": dr.Engine(workers=1)}
RNG = np.random.default_rng(0)
CODES = np.arange(60) // 6
YEARS = 2024 - CODES
X = RNG.normal(size=(60, 3)) + RNG.normal(size=(10, 3))[CODES]
Y = X[:, 0] + RNG.normal(size=60)


def shuffles(y, count, groups=CODES):
    scheme = Permutations(count, len(y), groups, "rows" if groups is None else "within", 0)
    return [y[scheme.order(i)] for i in range(count)]


@pytest.mark.parametrize("cv", [dr.HashFolds(3, seed=1), dr.RollingOrigin(6, horizon=2)], ids=["hashed", "rolling"])
def test_shuffles_have_the_folds_of_the_users_group_labels(cv):
    result = dr.permutation_test(Ridge(), X, Y, cv=cv, groups=YEARS, permute="within", permutations=20, **HERE)
    options = {"cv": list(cv.split(X, groups=YEARS)), "scoring": "neg_mean_squared_error"}
    assert result.run.shortcut
    assert result.null[:3] == pytest.approx([-cross_val_score(Ridge(), X, y, **options).mean() for y in shuffles(Y, 3)])


def test_shuffles_have_the_folds_of_the_dates():
    frame, cv = pd.DataFrame(X, pd.date_range("2024-01-01", periods=60)), dr.RollingOrigin("2024-02-10", horizon="10D")
    result = dr.permutation_test(Ridge(), frame, Y, cv=cv, permute="rows", permutations=20, **HERE)
    options = {"cv": list(cv.split(frame)), "scoring": "neg_mean_squared_error"}
    expected = [-cross_val_score(Ridge(), X, y, **options).mean() for y in shuffles(Y, 3, None)]
    assert result.null[:3] == pytest.approx(expected)


@pytest.mark.parametrize("shortcuts", [True, False])
def test_a_permutation_test_pools_r2_over_single_groups(shortcuts):
    engine = dr.Engine(workers=1, shortcuts=shortcuts)
    result = dr.permutation_test(Ridge(), X, Y, groups=YEARS, metric="r2", permutations=2, engine=engine)
    options = {"groups": YEARS, "cv": LeaveOneGroupOut()}
    expected = [r2_score(y, cross_val_predict(Ridge(), X, y, **options)) for y in (Y, *shuffles(Y, 2))]
    assert [result.estimate, *result.null] == pytest.approx(expected)


def test_conservative_z_pools_r2_over_single_groups():
    result = dr.performance_interval(Ridge(), X, Y, groups=YEARS, metric="r2", method="conservative_z", **HERE)
    splits = PairedHalves(Layout(60, CODES), 10, 10, 0)
    rows = np.concatenate([splits.test_rows(i) for i in range(splits.holdouts)])
    predictions = cross_val_predict(Ridge(), X, Y, groups=YEARS, cv=LeaveOneGroupOut())
    assert result.estimate == pytest.approx(r2_score(Y[rows], predictions[rows]))


def test_importance_says_that_its_r2_is_within_groups():
    with pytest.warns(dr.ResamplingWarning, match="r2 within groups"):
        result = dr.importance(Ridge(), X, Y, groups=YEARS, metric="r2", **HERE)
    assert result.baseline == pytest.approx(cross_val_score(Ridge(), X, Y, groups=YEARS, cv=LeaveOneGroupOut()).mean())


def test_a_permutation_test_stratifies_survival_folds_by_event():
    model = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis(alpha=1)
    y, options = np.rec.fromarrays([np.arange(60) % 3 == 0, np.exp(-Y)], names="event,time"), {"metric": "c_index"}
    result = dr.permutation_test(model, X, y, cv=3, permutations=2, **options, **HERE)
    options |= {"cv": dr.KFold(3, stratify=True), **HERE}
    expected = [dr.cross_validate(model, X, own, **options).estimate for own in (y, *shuffles(y, 2, None))]
    assert [result.estimate, *result.null] == pytest.approx(expected)


def test_moving_the_residuals_of_a_weighted_model_brings_a_warning():
    model = pytest.importorskip("statsmodels.api").WLS(Y, X, weights=np.linspace(1, 9, 60))
    with pytest.warns(dr.ResamplingWarning, match="wild=True"):
        dr.bootstrap_model(model, scheme=dr.Residuals(), resamples=20, **HERE)


def test_r2_is_pooled_where_most_folds_are_one_group():
    rng, groups = np.random.default_rng(0), np.arange(120) // 10
    X = rng.normal(size=(120, 1)) + 3 * rng.normal(size=(12, 1))[groups]
    y = X[:, 0] + rng.normal(size=12)[groups] + rng.normal(size=120)
    found = dr.cross_validate(LinearRegression(), X, y, groups=groups, cv=GroupKFold(10), metric="r2")
    predicted = cross_val_predict(LinearRegression(), X, y, groups=groups, cv=GroupKFold(10))
    assert found.estimate == pytest.approx(r2_score(y, predicted))
