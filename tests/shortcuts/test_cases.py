"""Where a shortcut must apply, where it must decline, and that it runs wherever refits do."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.decomposition import KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GroupKFold, LeavePOut
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

import daskresample as dr

FAST, PLAIN = dr.Engine(workers=1), dr.Engine(workers=1, shortcuts=False)
MODELS = {
    type(model).__name__: model
    for model in [
        LinearRegression(),
        Ridge(5),
        KernelRidge(kernel="rbf"),
        KNeighborsClassifier(),
        KNeighborsRegressor(weights="distance"),
        LinearDiscriminantAnalysis(),
        QuadraticDiscriminantAnalysis(reg_param=0.1),
        GaussianNB(),
        LogisticRegression(),
        PoissonRegressor(),
    ]
}
EVERY_MODEL = pytest.mark.parametrize("name", MODELS)
STEPS = {
    "bare": [],
    "scaler": [StandardScaler()],
    "powers, scaler": [PolynomialFeatures(2), StandardScaler()],
    "scaler, powers": [StandardScaler(), PolynomialFeatures(3)],
}


def make_data(n=36, p=2):
    """The target serves as a number, a count and a class."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n, p))
    return X, np.argsort(np.argsort(X[:, 0] + rng.normal(size=n))) * 3 // n


X, y = make_data()


def assert_same(found, expected, tolerance=1e-8):
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), rtol=tolerance, atol=tolerance)


def assert_applies(refits, model, X, y, **options):
    found = dr.cross_validate(model, X, y, engine=FAST, **{"cv": "loo", **options})
    assert found.run.shortcut, found.run.declined
    assert not refits
    iterative = found.run.shortcut in ("logistic", "Poisson")
    expected = dr.cross_validate(model, X, y, engine=PLAIN, **{"cv": "loo", **options})
    assert_same(found, expected, 1e-5 if iterative else 1e-8)


@pytest.mark.parametrize("steps", STEPS)
@EVERY_MODEL
@pytest.mark.slow
def test_ordinary_data_need_no_refit(name, steps, refits):
    assert_applies(refits, make_pipeline(*STEPS[steps], MODELS[name]), X, y)


@pytest.mark.parametrize(
    "model",
    [LinearRegression(), Ridge(), make_pipeline(StandardScaler(), Ridge())],
    ids=["least squares", "ridge", "scaled"],
)
@pytest.mark.parametrize(
    "options",
    [
        {"cv": 4},
        {"cv": dr.KFold(18, repeats=2)},
        {"cv": dr.Holdout(0.3, repeats=3)},
        {"cv": "loo", "groups": np.arange(36) % 9},
        {"cv": GroupKFold(3), "groups": np.arange(36) % 9},
        {"cv": list(LeavePOut(2).split(X))[:9]},
        {"cv": 4, "weights": np.arange(36)},
        {"weights": np.arange(36)},
        {"weights": np.arange(36), "fit_weights": False},
    ],
    ids=lambda options: "-".join(options),
)
def test_block_updates_and_weights_for_several_outputs(model, options, refits):
    assert_applies(refits, model, X, np.column_stack([y, X[:, 1] ** 2]), **options)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(1e-6), Ridge(), make_pipeline(StandardScaler(), Ridge())])
def test_more_columns_than_rows(model, refits):
    assert_applies(refits, model, *make_data(20, 90), weights=np.arange(1, 21))


@pytest.mark.parametrize("steps", [[], [StandardScaler()]], ids=["bare", "scaler"])
@pytest.mark.parametrize("p", [3, 18])
@pytest.mark.slow
def test_neighbours_among_many_rows(p, steps, refits):
    assert_applies(refits, make_pipeline(*steps, KNeighborsRegressor(3)), *make_data(131, p))


def test_a_precomputed_kernel(refits):
    assert_applies(refits, KernelRidge(kernel="precomputed"), X @ X.T, y)


def test_listed_folds_of_one_row_in_any_order(refits):
    cv = [(np.delete(np.arange(36), row), [row]) for row in (7, 2, 30, 2)]
    assert_applies(refits, GaussianNB(), X, y, cv=cv)


def test_nested_pipelines_and_idle_steps(refits):
    model = Pipeline([("idle", "passthrough"), ("inner", make_pipeline(FunctionTransformer(np.tanh), Ridge()))])
    assert_applies(refits, model, X, y)


@pytest.mark.parametrize(
    "features",
    [
        X.tolist(),
        np.asfortranarray(X),
        (100 * X).astype(int),
        pd.DataFrame({"a": X[:, 0], "b": X[:, 1] > 0, "c": pd.array(range(36), "Int64")}),
        pl.DataFrame(X),
    ],
    ids=["list", "fortran", "integers", "pandas", "polars"],
)
@pytest.mark.slow
def test_containers(features, refits):
    labels = pd.Series(np.array(["a", "b", "c"])[y], dtype="category")
    assert_applies(refits, make_pipeline(StandardScaler(), LinearDiscriminantAnalysis()), features, labels)


def test_only_ties_that_matter_are_refitted(refits):
    line, labels = np.array([[0.0], [1], [2], [10], [11], [12]]), np.array([0, 0, 1, 1, 1, 1])
    found = dr.loocv(KNeighborsClassifier(1), line, labels, engine=FAST)
    assert refits == [1]
    assert_same(found, dr.loocv(KNeighborsClassifier(1), line, labels, engine=PLAIN))


@pytest.mark.parametrize("name", ["GaussianNB", "LinearDiscriminantAnalysis", "LogisticRegression"])
def test_the_last_row_of_a_class_is_refitted(name, refits):
    labels = np.where(np.arange(36) == 5, 9, y)
    found = dr.loocv(MODELS[name], X, labels, engine=FAST)
    assert refits == [5]
    assert_same(found, dr.loocv(MODELS[name], X, labels, engine=PLAIN), 1e-5)


DECLINED = {
    "float32": (Ridge(), X.astype("float32"), {}),
    "extract": (Ridge(), X, {"extract": lambda fitted: fitted.coef_}),
    "fitted model itself": (Ridge(), X, {"metric": lambda fitted, X, y: fitted.coef_[0]}),
    "so few refits": (Ridge(), X, {"cv": dr.Holdout()}),
    "behind KernelPCA": (make_pipeline(KernelPCA(1), Ridge()), X, {}),
    "across rows": (make_pipeline(FunctionTransformer(lambda X: X - X[0]), Ridge()), X, {}),
    "positive=True": (LinearRegression(positive=True), X, {}),
    "metric='cosine'": (KNeighborsRegressor(metric="cosine"), X, {}),
    "slow convergence": (PoissonRegressor(max_iter=1), X, {}),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("reason", DECLINED)
def test_declines_with_the_reason(reason):
    model, features, options = DECLINED[reason]
    run = dr.cross_validate(model, features, y, engine=FAST, **{"cv": "loo", **options}).run
    assert run.shortcut is None
    assert reason in run.declined


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
@pytest.mark.parametrize("C", [0.05, np.inf])
def test_a_penalty_given_as_c(C, refits):
    assert_applies(
        refits,
        LogisticRegression(
            C=C,
        ),
        X,
        y,
    )


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@EVERY_MODEL
def test_missing_values_fail_as_refits_do(name, bad):
    with pytest.raises(dr.DrawError, match=r"NaN|infinity"):
        dr.loocv(MODELS[name], np.where(X > 1.5, bad, X), y, engine=FAST)


@EVERY_MODEL
def test_neither_data_nor_model_is_changed(name):
    features, model = X.copy(), make_pipeline(PolynomialFeatures(1, include_bias=False), clone(MODELS[name]))
    dr.loocv(model, features, y, engine=FAST)
    dr.loocv(model[-1], features, y, engine=FAST)
    np.testing.assert_array_equal(features, X)
    assert not any(key.endswith("_") for step in model for key in vars(step))


@EVERY_MODEL
@pytest.mark.slow
def test_one_answer_on_every_backend(name, client):
    model = make_pipeline(*STEPS["bare" if name == "KernelRidge" else "scaler"], MODELS[name])
    expected = dr.loocv(model, X, y, engine=FAST)
    results = [dr.loocv(model, X, y, engine=e) for e in (dr.Engine(client), dr.Engine(workers=2, batch_size=1))]
    results.append(dr.loocv(model, X, y, lazy=True).compute(scheduler="threads"))
    for result in results:
        assert result.run.shortcut == expected.run.shortcut
        assert_same(result, expected, 1e-11)
    assert (results[0].run.backend, results[1].run.tasks) == ("cluster", 36)


@pytest.mark.parametrize("name", ["Ridge", "LinearDiscriminantAnalysis"])
def test_refits_resume_from_a_shortcuts_checkpoint(name, tmp_path):
    labels = np.array(["a", "b", "c"])[y] if is_classifier(MODELS[name]) else y
    first = dr.loocv(MODELS[name], X, labels, engine=dr.Engine(workers=1, checkpoint=tmp_path))
    again = dr.loocv(MODELS[name], X, labels, engine=dr.Engine(workers=1, checkpoint=tmp_path, shortcuts=False))
    assert (first.run.resumed, again.run.resumed) == (0, 36)
    assert_same(again, first, 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(MODELS) - {"KernelRidge"}))
def test_memory_is_far_below_a_square_of_the_rows(name):
    dr.loocv(MODELS[name], X, y, engine=FAST)
    data = make_data(5_000, 8)
    tracemalloc.start()
    try:
        assert dr.loocv(MODELS[name], *data, engine=FAST).run.shortcut
        assert tracemalloc.get_traced_memory()[1] < 5_000**2 * 8 / 3
    finally:
        tracemalloc.stop()
