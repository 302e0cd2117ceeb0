"""Every shortcut equals refits on awkward data, or declines with a reason."""

import os
import warnings
from itertools import islice

import numpy as np
import pytest
from sklearn import preprocessing
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_selection import VarianceThreshold
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import (
    ElasticNet,
    Lasso,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

import daskresample as dr
from daskresample.shortcuts import registry

pytestmark = pytest.mark.slow

# How many cases each shortcut must take. Set it higher for a deeper search, as after an upgrade of scikit-learn.
CASES = int(os.environ.get("SHORTCUT_CASES", "10"))
BOTH = [True, True, False]
OPTIMISERS = {"solver": ["lbfgs", "newton-cholesky"], "tol": [1e-4, 1e-4, 1e-2, 1e-8], "fit_intercept": BOTH}
PENALTY = {"alpha": [20, 1, 1 / 30, 0]} if hasattr(LogisticRegression(), "alpha") else {"C": [0.05, 1, 30, np.inf]}
NEIGHBOURS = {
    "n_neighbors": [1, 2, 5, 9],
    "weights": ["uniform", "distance"],
    "p": [2, 2, 2, 1, 3, np.inf],
    "algorithm": ["auto", "auto", "brute", "ball_tree"],
}
DESCENT = {"tol": [1e-4, 1e-4, 1e-2, 1e-10], "max_iter": [1_000, 20], "fit_intercept": BOTH}
KERNELS = {
    "C": [0.1, 1, 5],
    "kernel": ["rbf", "rbf", "rbf", "linear", "poly"],
    "gamma": ["scale", "scale", "auto"],
    "tol": [1e-12],
}
TREES = {"max_depth": [None, 2, 4], "min_samples_split": [2, 6, 0.3], "min_samples_leaf": [1, 3, 5]}
SETTINGS = {
    LinearRegression: {"fit_intercept": BOTH, "tol": [1e-6, 1e-6, 1e-2, 1e-10]},
    Ridge: {"alpha": [0, 1e-4, 0.1, 1, 300], "fit_intercept": BOTH, "solver": ["auto", "svd"]},
    KernelRidge: {"alpha": [1e-3, 0.1, 1], "kernel": ["linear", "rbf", "poly", "laplacian"], "gamma": [None, 0.1]},
    KNeighborsClassifier: NEIGHBOURS,
    KNeighborsRegressor: NEIGHBOURS,
    LinearDiscriminantAnalysis: {"solver": ["svd", "svd", "svd", "lsqr", "eigen"], "tol": [1e-4, 1e-4, 0.1]},
    QuadraticDiscriminantAnalysis: {"reg_param": [0, 0.01, 0.5], "solver": ["svd", "svd", "eigen"]},
    GaussianNB: {"var_smoothing": [1e-9, 1e-9, 0.1]},
    LogisticRegression: {**PENALTY, "class_weight": [None, None, "balanced", {1: 3}], **OPTIMISERS},
    PoissonRegressor: {"alpha": [0, 0.01, 1], **OPTIMISERS},
    RidgeClassifier: {"alpha": [1e-3, 1, 50], "fit_intercept": BOTH, "class_weight": [None, "balanced", {1: 3}]},
    Lasso: {"alpha": [0.02, 0.1, 0.5], **DESCENT},
    ElasticNet: {"alpha": [0.02, 0.3], "l1_ratio": [0.1, 0.5, 0.95], **DESCENT},
    PLSRegression: {"n_components": [1, 1, 2, 3, 6], "scale": BOTH},
    SVC: {"class_weight": [None, None, "balanced", {1: 3}], **KERNELS},
    SVR: {"epsilon": [0.1, 0.5], **KERNELS},
    DecisionTreeClassifier: {"criterion": ["gini", "entropy"], "class_weight": [None, None, {1: 2.3}], **TREES},
    DecisionTreeRegressor: TREES,
}
MODELS = {kind.__name__: kind for kind in SETTINGS}
STEPS = [
    [],
    [],
    [],
    [StandardScaler()],
    [StandardScaler()],
    [StandardScaler(with_mean=False)],
    [StandardScaler(with_std=False)],
    [PolynomialFeatures(2)],
    [PolynomialFeatures(2, include_bias=False), StandardScaler()],
    [StandardScaler(), PolynomialFeatures(2)],
    [StandardScaler(), PolynomialFeatures(3, include_bias=False)],
    [StandardScaler(), PolynomialFeatures(2, interaction_only=True), StandardScaler()],
    [FunctionTransformer(np.arcsinh), Normalizer()],
    [preprocessing.MinMaxScaler()],
    [preprocessing.MinMaxScaler(clip=True)],
    [preprocessing.RobustScaler()],
    [VarianceThreshold(), preprocessing.MaxAbsScaler()],
    [StandardScaler(), PCA(0.9)],
    [PCA(1, whiten=True)],
]


def pick(rng, options):
    return options[rng.integers(len(options))]


def awkward_features(rng, n, p):
    X = rng.normal(size=(n, p))
    if rng.random() < 0.2:
        X = np.round(2 * X)
    if rng.random() < 0.2:
        X[-3:] = X[:3]
    if rng.random() < 0.15:
        X[4] *= 20
    if rng.random() < 0.3:
        X = (X + pick(rng, [0, 30])) * 10 ** rng.uniform(-2, 2, p)
    extras = [X[:, 0] - 2 * X[:, -1], X[:, 0] + 1e-5 * rng.normal(size=n), np.arange(n) == 2, np.full(n, 0.1)]
    return np.column_stack([X, *(column for column in extras if rng.random() < 0.1)])


def random_case(name, seed, **fixed):
    rng = np.random.default_rng([seed, len(name)])
    model = MODELS[name](**{key: pick(rng, values) for key, values in SETTINGS[MODELS[name]].items()})
    steps = pick(rng, STEPS[: fixed.pop("steps", None)])
    powers = any(isinstance(step, PolynomialFeatures) for step in steps)
    n = int(rng.integers(12, 36))
    widths = [1, 2] if powers else [1, 2, 3, 4] if "Discriminant" in name else [1, 2, 3, 8, 17, 40]
    X = awkward_features(rng, n, pick(rng, widths))
    if name in ("SVC", "SVR") and model.kernel != "rbf":
        X = np.tanh(X)  # libsvm takes minutes to converge on large values.
    signal = np.tanh((X[:, 0] - X[:, 0].mean()) / (X[:, 0].std() or 1)) + rng.normal(size=n)
    options = {}
    if model.__sklearn_tags__().estimator_type == "classifier":
        y = np.argsort(np.argsort(signal)) * pick(rng, [2, 2, 3]) // n
        if rng.random() < 0.2:
            y[: pick(rng, [1, 2])] = y.max() + 1
        if hasattr(model, "priors") and rng.random() < 0.3:
            model.priors = rng.dirichlet(np.full(y.max() + 1, 5))
        if y.max() == 1 and hasattr(model, "decision_function"):
            options = {"metric": ["error_rate", "average_precision"], "aggregate": "pooled"}
    elif name == "PoissonRegressor":
        y = rng.poisson(np.exp(signal / 2 + 1))
    else:
        y = np.column_stack([signal, rng.normal(50, 3, n)]) if rng.random() < 0.25 and name != "SVR" else signal
    if rng.random() < 0.35:
        options["weights"] = rng.exponential(size=n) * (rng.random(n) > pick(rng, [0, 0.15]))
        options["fit_weights"] = has_fit_parameter(model, "sample_weight") and rng.random() < 0.8
    options["cv"] = pick(rng, ["loo", "loo", "loo", 3, dr.KFold(6, repeats=2), dr.Holdout(0.3, repeats=4)])
    options["groups"] = pick(rng, [None, None, None, np.arange(n) % 7])
    options |= fixed
    return make_pipeline(*steps, model) if steps else model, X, y, options


def run(model, X, y, options, shortcuts):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            engine = dr.Engine(workers=1, shortcuts=shortcuts, on_error="skip")
            return dr.cross_validate(model, X, y, engine=engine, **options)
        except dr.DrawError:
            return None


def check_case(name, seed, **fixed):
    """Whether the shortcut applied."""
    case = random_case(name, seed, **fixed)
    fast = run(*case, shortcuts=True)
    if fast is None or fast.run.shortcut is None:
        assert fast is None or fast.run.declined
        return False
    plain = run(*case, shortcuts=False)
    note = f"{name}, seed {seed}"
    assert [failure.draw for failure in fast.run.failures] == [failure.draw for failure in plain.run.failures], note
    np.testing.assert_array_equal(fast.to_frame()[["row", "fold"]], plain.to_frame()[["row", "fold"]], note)
    tolerance = 1e-5 if name in ("LogisticRegression", "PoissonRegressor", "SVC", "SVR") else 1e-8
    assert list(fast._held.responses) == list(plain._held.responses)
    for response, expected in plain._held.responses.items():
        found = fast._held.responses[response]
        assert found.dtype.kind == expected.dtype.kind, note
        np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=f"{note}, {response}")
    return True


@pytest.mark.parametrize("name", sorted(registry.MODELS))
def test_equals_refits_or_declines(name):
    applied = (seed for seed in range(6 * CASES) if check_case(name, seed))
    with threadpool_limits(1):  # On tiny fits, OpenMP's and BLAS's threads only wait for each other.
        assert len(list(islice(applied, CASES))) == CASES
