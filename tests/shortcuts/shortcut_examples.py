"""A setting of every model and step in the registry, a table for them, and every procedure as a set of arrays."""

import warnings

import numpy as np
import pandas as pd
from sklearn import linear_model, preprocessing
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, SelectPercentile, VarianceThreshold, f_regression
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import daskresample as dr
from daskresample.evaluators.model_parts import final_step

STRENGTH = "alpha" if hasattr(linear_model.LogisticRegression(), "alpha") else "C"

# By the registry's name for it, each model with the values of its path, if it has one.
MODELS = {
    "LinearRegression": [(linear_model.LinearRegression(), {})],
    "Ridge": [(linear_model.Ridge(2), {"alpha": [30, 2, 0.1]})],
    "KernelRidge": [(KernelRidge(kernel="rbf", gamma=0.05), {})],
    "KNeighborsClassifier": [(KNeighborsClassifier(3), {"n_neighbors": [7, 4, 1]})],
    "KNeighborsRegressor": [(KNeighborsRegressor(3, weights="distance"), {"n_neighbors": [5, 2]})],
    "LinearDiscriminantAnalysis": [(LinearDiscriminantAnalysis(), {})],
    "QuadraticDiscriminantAnalysis": [(QuadraticDiscriminantAnalysis(reg_param=0.1), {})],
    "GaussianNB": [(GaussianNB(var_smoothing=0.01), {})],
    "LogisticRegression": [
        (linear_model.LogisticRegression(), {STRENGTH: [0.3, 1, 4]}),
        (linear_model.LogisticRegression(solver="newton-cholesky"), {STRENGTH: [0.5, 1.5]}),
    ],
    "PoissonRegressor": [(linear_model.PoissonRegressor(), {"alpha": [3, 0.2]})],
    "RidgeClassifier": [(linear_model.RidgeClassifier(class_weight={"yes": 2}), {"alpha": [10, 1]})],
    "Lasso": [(linear_model.Lasso(0.03), {"alpha": [0.4, 0.1, 0.01]})],
    "ElasticNet": [(linear_model.ElasticNet(0.05), {"alpha": [0.5, 0.02]})],
    "PLSRegression": [(PLSRegression(2), {"n_components": [1, 2, 3]})],
    "SVC": [(SVC(C=5, tol=1e-10), {"C": [0.5, 2, 10]})],
    "SVR": [(SVR(tol=1e-10), {"C": [0.5, 3]})],
    "DecisionTreeClassifier": [(DecisionTreeClassifier(max_depth=2, min_samples_leaf=4), {})],
    "DecisionTreeRegressor": [(DecisionTreeRegressor(min_samples_leaf=5), {})],
}


# The examples in which an imputer or a rotation changes the order within a column.
MIXING = ("ColumnTransformer", "SimpleImputer", "RobustScaler", "PolynomialFeatures", "PCA", "SelectKBest")


def may_decline(model, step, design):
    """Where a solver would not beat refits, or cannot tell what they would give."""
    name = type(model).__name__
    if "Tree" in name:
        return "loo" not in design or step in MIXING
    several_signs = step == "PCA" and design in ("parameters", "residuals")
    return several_signs or (step is not None and name == "QuadraticDiscriminantAnalysis")


NUMBERS, GAPS, TEXT = ["a", "b", "c"], ["a", "gappy", "b"], ["colour", "size"]


def beside_numbers(*steps, columns=TEXT):
    return ColumnTransformer([("own", make_pipeline(*steps), columns), ("numbers", "passthrough", ["a", "b"])])


# Each step in a front of a pipeline, with the columns that it gets.
STEPS = {
    "ColumnTransformer": (
        ColumnTransformer(
            [
                ("numbers", make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), slice("gappy", "b")),
                ("text", OneHotEncoder(drop="first"), make_column_selector("size")),
            ],
            remainder="passthrough",
        ),
        ["a", "gappy", "b", "size"],
    ),
    "OneHotEncoder": (beside_numbers(OneHotEncoder(handle_unknown="ignore"), columns=["colour"]), None),
    "OrdinalEncoder": (
        beside_numbers(preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
        None,
    ),
    "SimpleImputer": (make_pipeline(SimpleImputer(), StandardScaler()), GAPS),
    "StandardScaler": (StandardScaler(), NUMBERS),
    "MinMaxScaler": (preprocessing.MinMaxScaler((-1, 2)), NUMBERS),
    "MaxAbsScaler": (preprocessing.MaxAbsScaler(), NUMBERS),
    "RobustScaler": (make_pipeline(SimpleImputer(), preprocessing.RobustScaler()), GAPS),
    "SplineTransformer": (
        preprocessing.SplineTransformer(3, 1, include_bias=False, extrapolation="linear"),
        ["a", "b"],
    ),
    "PolynomialFeatures": (
        make_pipeline(StandardScaler(), preprocessing.PolynomialFeatures(include_bias=False)),
        ["a", "b"],
    ),
    "Normalizer": (preprocessing.Normalizer(), NUMBERS),
    "Binarizer": (beside_numbers(preprocessing.Binarizer(threshold=0.2), columns=["c"]), None),
    "FunctionTransformer": (preprocessing.FunctionTransformer(np.arcsinh), NUMBERS),
    "PCA": (make_pipeline(SimpleImputer(), StandardScaler(), PCA(2)), ["gappy", *NUMBERS]),
    "SelectKBest": (make_pipeline(SimpleImputer(), SelectKBest(k=2)), ["gappy", *NUMBERS]),
    "SelectPercentile": (make_pipeline(StandardScaler(), SelectPercentile(percentile=70)), NUMBERS),
    "VarianceThreshold": (VarianceThreshold(0.24), NUMBERS),
}


def behind(front, model):
    """The pipeline, in which a selector has the score for the model's kind of target."""
    pipeline = make_pipeline(clone(front), model)
    scores = [name for name in pipeline.get_params() if name.endswith("score_func") and not is_classifier(model)]
    return pipeline.set_params(**dict.fromkeys(scores, f_regression))


def table(n=44, seed=0):
    """Numbers, one column of them with gaps and ties, and text with a level that only one row has."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)) * [1, 2, 0.5] + [0, 3, 0], columns=NUMBERS)
    X.insert(1, "gappy", np.where(rng.random(n) < 0.2, np.nan, np.round(rng.normal(size=n), 1)))
    X["colour"] = np.where(np.arange(n) == 3, "amber", rng.choice(["red", "green", "blue"], n))
    X["size"] = rng.choice(["large", "small"], n)
    return X, X.a.to_numpy() + (X["size"] == "large").to_numpy() + rng.normal(size=n)


def target_for(model, signal, classes=2):
    if is_classifier(model):
        return np.array(["no", "yes", "maybe"])[np.argsort(np.argsort(signal)) * classes // len(signal)]
    return np.exp(signal / 3) if "Poisson" in type(final_step(model)).__name__ else signal


def _metrics(model):
    if not is_classifier(model):
        return ["mse", "r2"]
    return ["brier", "auc", "accuracy"] if hasattr(model, "predict_proba") else ["accuracy", "auc"]


def _folds(**options):
    def run(model, X, y, **more):
        metric = _metrics(model)[:1] if options.get("cv") == "loo" else _metrics(model)
        groups = np.arange(len(y)) % 6 if options.get("groups") else None
        result = dr.cross_validate(model, X, y, **{"metric": metric, **options, "groups": groups, **more})
        scores = [result.train_scores] if options.get("train_scores") else []
        return result, [*result._held.responses.values(), result._held.rows, *scores]

    return run


def _permutations(cv):
    def run(model, X, y, **more):
        result = dr.permutation_test(
            model, X, y, permutations=2 if cv == "loo" else 4, cv=cv, metric=_metrics(model)[0], **more
        )
        return result, [result.null]

    return run


def _parameters(**options):
    def run(model, X, y, **more):
        result = dr.bootstrap_model(model, X, y, resamples=10, **options, **more)
        return result, [result.replicates, result._stability.sizes]

    return run


def _validation(model, X, y, **more):
    weights = more.pop("weights", None)
    train, test = ([part[rows] for part in (X, y, weights) if part is not None] for rows in np.s_[8:, :8])
    weighted = {} if weights is None else {"weights": train[2]}
    result = dr.bootstrap_validate(
        model, *train[:2], test=tuple(test), resamples=8, metric=_metrics(model), **weighted, **more
    )
    return result, [result.summary().select_dtypes("number"), result.all_scores]


def _interval(model, X, y, **more):
    result = dr.performance_interval(model, X, y, folds=3, repeats=2, metric=_metrics(model)[0], **more)
    return result, [result.estimate, result.se]


DESIGNS = {
    "loo": _folds(cv="loo"),
    "folds": _folds(cv=dr.KFold(4, repeats=2), train_scores=True),
    "groups": _folds(cv="loo", groups=True),
    "holdouts": _folds(cv=dr.Holdout(0.25, repeats=5)),
    "rolling": _folds(cv=dr.RollingOrigin(32, horizon=3, step=2)),
    "interval": _interval,
    "permutation": _permutations(5),
    "permuted loo": _permutations("loo"),
    "validation": _validation,
    "parameters": _parameters(),
    "residuals": _parameters(scheme=dr.Residuals()),
}


def suits(design, model):
    """Whether the procedure takes the model, and has its coefficients to report."""
    name = type(model).__name__
    linear = type(model).__module__.startswith(("sklearn.linear_model", "sklearn.cross_dec")) or name.startswith(
        "Linear"
    )
    if design == "residuals":
        return linear and not is_classifier(model) and name != "PoissonRegressor"
    return linear or design != "parameters"


def compare_with_refits(run, model, X, y, tolerance=None, **options):
    """The shortcut's record of the run, once its numbers are seen to be those of refits."""
    with warnings.catch_warnings(action="ignore"):
        engine = dr.Engine(workers=1, on_error="skip")
        fast, found = run(model, X, y, engine=engine, **options)
        if fast.run.shortcut is None:
            assert fast.run.declined
            return fast.run
        plain, expected = run(model, X, y, engine=dr.Engine(workers=1, on_error="skip", shortcuts=False), **options)
    assert [failure.draw for failure in fast.run.failures] == [failure.draw for failure in plain.run.failures]
    tolerance = tolerance or (1e-5 if getattr(final_step(model), "tol", 1) < 1e-9 else 1e-8)
    for own, real in zip(found, expected, strict=True):
        if isinstance(real, pd.DataFrame):
            assert list(own.columns) == list(real.columns)
        own, real = np.asarray(own), np.asarray(real)
        assert own.dtype.kind == real.dtype.kind
        if real.dtype.kind == "f":
            np.testing.assert_allclose(own, real, tolerance, tolerance)
        else:
            np.testing.assert_array_equal(own, real)
    return fast.run
