"""Fits that are not unique, columns that do not vary, and solvers that stop short."""

import warnings

import numpy as np
import pytest
from shortcut_examples import DESIGNS, beside_numbers, compare_with_refits, table
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_diabetes, load_iris
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, SVR

import daskresample as dr

X, SIGNAL = table()
HERE, REFITS = dr.Engine(workers=1), dr.Engine(workers=1, shortcuts=False)
ONE_HOT = beside_numbers(OneHotEncoder(handle_unknown="ignore"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("resamples", [10, 30])
@pytest.mark.parametrize("model", [SVC(C=0.01, tol=1e-9), SVR(C=0.1, tol=1e-9)])
def test_an_intercept_that_no_support_vector_fixes_is_that_of_refits(model, resamples):
    classifying = isinstance(model, SVC)
    features, y = (part[50:150] for part in (load_iris if classifying else load_diabetes)(return_X_y=True))
    options = {"resamples": resamples, "strata": y if classifying else None}
    fast, plain = (dr.bootstrap_validate(model, features, y, engine=e, **options) for e in (HERE, REFITS))
    np.testing.assert_allclose(fast.all_scores, plain.all_scores, 1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), LogisticRegression(tol=1e-10, max_iter=999)])
def test_a_constant_column_needs_no_refit(model, refits):
    y = SIGNAL > 0.5 if isinstance(model, LogisticRegression) else SIGNAL
    model = make_pipeline(StandardScaler(), PolynomialFeatures(2), model)
    fast = dr.bootstrap_model(model, X[["a", "b"]], y, resamples=10, engine=HERE)
    assert not [draw for draw in refits if draw >= 0]
    plain = dr.bootstrap_model(model, X[["a", "b"]], y, resamples=10, engine=REFITS)
    np.testing.assert_allclose(fast.replicates, plain.replicates, atol=1e-5)


def test_pls_serves_folds_that_lose_a_rare_indicator(refits):
    features = np.c_[X[["a", "b", "c"]], np.eye(len(X))[:, :20]]
    assert dr.cross_validate(PLSRegression(), features, SIGNAL, engine=HERE).run.shortcut == "PLS"
    assert not refits
    compare_with_refits(DESIGNS["folds"], PLSRegression(), features, SIGNAL)


def test_a_level_that_a_resample_lacks_is_no_unknown_category():
    model = make_pipeline(beside_numbers(OneHotEncoder(drop="first", handle_unknown="ignore")), Ridge())
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert dr.bootstrap_model(model, X, SIGNAL, resamples=20, engine=HERE).run.shortcut == "ridge"
    assert not [warning for warning in caught if "unknown categories" in str(warning.message)]


def test_whole_number_indicators():
    model = make_pipeline(beside_numbers(OneHotEncoder(dtype=int, handle_unknown="ignore")), Ridge())
    assert compare_with_refits(DESIGNS["folds"], model, X, SIGNAL).shortcut == "ridge"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        (LogisticRegression(solver="newton-cg"), {}, "newton-cg"),
        (ExtraTreesRegressor(1), {"approximate": True}, "bootstrap=True"),
    ],
)
def test_prepared_columns_keep_the_solver_s_reason(model, options, reason):
    y = SIGNAL > 0.5 if isinstance(model, LogisticRegression) else SIGNAL
    run = dr.loocv(make_pipeline(ONE_HOT, model), X.head(16), y[:16], engine=HERE, **options).run
    assert run.shortcut.startswith("prepared columns")
    assert reason in run.declined


def test_a_search_behind_steps_has_a_remedy():
    def run(model):
        return dr.cross_validate(model, X[["a", "b"]], SIGNAL, cv=3, engine=HERE).run

    behind = make_pipeline(StandardScaler(), GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=2))
    around = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1, 9]}, cv=2)
    assert "inside the search" in run(behind).declined
    assert run(around).shortcut == "ridge path in a grid search"


def test_a_selector_that_splits_twins_says_so():
    model = make_pipeline(SelectKBest(f_regression, k=1), Ridge())
    assert "repeat" in dr.cross_validate(model, X[["a", "a", "b"]].to_numpy(), SIGNAL).run.declined
    assert dr.cross_validate(model, X[["a", "b"]].to_numpy(), SIGNAL).run.shortcut == "ridge"
