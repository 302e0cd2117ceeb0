"""Leave-one-out results against R 4.2.2 (boot::cv.glm, MASS::lda and qda, and Newton refits), and known traps."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import daskresample as dr

FAST, PLAIN = dr.Engine(workers=1), dr.Engine(workers=1, shortcuts=False)
BOTH_WAYS = pytest.mark.parametrize("engine", [FAST, PLAIN], ids=["shortcut", "refits"])
POLYNOMIAL_ERRORS = [
    24.2315135179292,
    19.2482131244897,
    19.334984064029,
    19.4244303104303,
    19.0332138547041,
    18.9786436582254,
    18.8330450653183,
    18.9611507120531,
    19.0686299814599,
    19.4909322993313,
]
LINE = np.arange(1.0, 9)[:, None], np.array([1.2, 1.9, 3.4, 3.8, 5.5, 5.7, 7.4, 7.7])


@pytest.mark.parametrize(("degree", "engine"), [*((degree, FAST) for degree in range(1, 11)), (2, PLAIN), (10, PLAIN)])
@pytest.mark.slow
def test_polynomials_of_horsepower(auto, degree, engine):
    model = make_pipeline(StandardScaler(), PolynomialFeatures(degree), LinearRegression())
    result = dr.loocv(model, auto[["horsepower"]].to_numpy(), auto["mpg"].to_numpy(), engine=engine)
    assert result.estimate == pytest.approx(POLYNOMIAL_ERRORS[degree - 1], abs=1e-6)
    assert result.run.shortcut == ("least squares" if engine.shortcuts else None)


@pytest.mark.parametrize(
    ("alpha", "expected", "engine"),
    [(1, 11.3701251811257, FAST), (100, 11.4603908142969, FAST), (100, 11.4603908142969, PLAIN)],
)
def test_ridge(auto, alpha, expected, engine):
    result = dr.loocv(Ridge(alpha), auto.drop(columns=["mpg", "name"]).to_numpy(), auto["mpg"], engine=engine)
    assert result.estimate == pytest.approx(expected, abs=1e-6)
    assert result.run.shortcut == ("ridge" if engine.shortcuts else None)


@pytest.mark.parametrize(
    ("model", "errors"), [(LinearDiscriminantAnalysis(), 276), (QuadraticDiscriminantAnalysis(), 274)]
)
def test_discriminant_analysis(default, model, errors):
    X = default[["balance"]].assign(student=default["student"] == "Yes")
    result = dr.loocv(model, X, default["default"], engine=FAST)
    assert result.run.shortcut
    assert (result.predictions != default["default"]).sum() == errors


@pytest.mark.slow
def test_logistic_regression(default):
    X, y = default[["balance", "income"]], default["default"]
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    result = dr.loocv(model, X, y, metric=["error_rate", "log_loss"], engine=FAST)
    assert result.run.shortcut == "logistic"
    assert result.estimates == pytest.approx({"error_rate": 0.0263, "log_loss": 0.0792420644065935}, abs=1e-8)


@BOTH_WAYS
@pytest.mark.parametrize(
    ("options", "expected"),
    [({"metric": "r2"}, 0.968188), ({"metric": "rmse"}, 0.400786), ({"weights": [1] * 7 + [10]}, 0.195510)],
)
def test_a_line(options, expected, engine):
    assert dr.loocv(LinearRegression(), *LINE, engine=engine, **options).estimate == pytest.approx(expected, abs=1e-6)


def test_dropped_singular_values_give_the_refits_answer_and_a_warning(auto):
    X = auto[["horsepower"]].to_numpy(float) ** [1, 2, 3]
    with pytest.warns(dr.ResamplingWarning, match="scale them first"):
        result = dr.loocv(LinearRegression(), X, auto["mpg"], engine=FAST)
    assert result.estimate == pytest.approx(20.3348, abs=1e-4)
    assert "drops small singular values" in result.run.declined


def test_each_fold_has_its_own_scale():
    rng = np.random.default_rng(0)
    X, y = rng.lognormal(size=(30, 3)), rng.normal(size=30)
    model = make_pipeline(StandardScaler(), Ridge(10))
    result = dr.loocv(model, X, y, engine=FAST)
    scaled_once = dr.loocv(Ridge(10), StandardScaler().fit_transform(X), y, engine=FAST)
    assert result.run.shortcut == "ridge"
    np.testing.assert_allclose(result.predictions, cross_val_predict(model, X, y, cv=LeaveOneOut()), atol=1e-12)
    assert np.abs(result.predictions - scaled_once.predictions).max() > 1e-3


def test_a_row_of_leverage_one_is_the_only_one_refitted(monkeypatch):
    X, y = np.column_stack([LINE[0], np.arange(8) == 3]), LINE[1]
    expected = cross_val_predict(LinearRegression(), X, y, cv=LeaveOneOut())
    fit, fitted = LinearRegression.fit, []
    monkeypatch.setattr(LinearRegression, "fit", lambda self, X, y: fitted.append(y.tolist()) or fit(self, X, y))
    result = dr.loocv(LinearRegression(), X, y, engine=FAST)
    np.testing.assert_allclose(result.predictions, expected, rtol=1e-10)
    assert fitted == [np.delete(y, 3).tolist()]
