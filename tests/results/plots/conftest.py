"""Small results of every class and shape, with names that Matplotlib or a browser would take for markup."""

from functools import cache

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import daskresample as dr

NAMES = [r"$\bad{x}$ in $", "_hidden", "<script>1</script>"]
HERE = {"engine": dr.Engine(workers=1)}

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(60, 3)) * [1, 100, 1], columns=NAMES)
y = 2 * X[NAMES[0]] + 0.01 * X[NAMES[1]] + rng.normal(size=60)
labels = np.array(NAMES)[np.digitize(y, [-1, 2])]
WIDE = pd.DataFrame(rng.normal(size=(60, 1_000))).add_prefix("gene ")
WIDE["gene 700"] += y
MODELS = dict(zip(NAMES, [DummyRegressor(), LinearRegression(), Ridge(30)], strict=True))
MANY = dr.grid(Ridge(), alpha=np.logspace(4, -2, 45))
RANDOM = dr.random_grid(Ridge(), 60, alpha=np.logspace(4, -2, 45), fit_intercept=[True, False])
LOSS = dr.Metric(lambda true, predicted: np.abs(true - predicted).mean(), name=NAMES[0])
TREE = DecisionTreeRegressor(max_depth=3)
UNEVEN = DecisionTreeRegressor(min_samples_leaf=7)

CASES = {
    "mean": lambda: dr.bootstrap(X[NAMES[0]], "mean", resamples=2_000, **HERE),
    "tied median": lambda: dr.bootstrap([1, 2, 2, 2, 2, 2, 2, 3, 4, 9], "median", resamples=500, **HERE),
    "constant": lambda: dr.bootstrap([0.1] * 7, "mean", resamples=100, **HERE),
    "three means": lambda: dr.bootstrap(X, "mean", resamples=500, **HERE),
    "a constant among means": lambda: dr.bootstrap(X.assign(same=5.0), "mean", resamples=500, **HERE),
    "quantiles": lambda: dr.bootstrap(y, dr.quantile([0.75, 0.25, 0.5]), resamples=2_000, **HERE),
    "thousand means": lambda: dr.bootstrap(WIDE, "mean", resamples=200, **HERE),
    "model": lambda: dr.bootstrap_model(LinearRegression(), X, y, resamples=100, **HERE),
    "tree of a thousand": lambda: dr.bootstrap_model(UNEVEN, WIDE.to_numpy(), y, resamples=30, **HERE),
    "model without features": lambda: dr.bootstrap_model(
        DummyRegressor(), X, y, resamples=50, extract=lambda fitted: fitted.constant_.item(), **HERE
    ),
    "validation": lambda: dr.bootstrap_validate(Ridge(), X, y, metric=LOSS, resamples=40, **HERE),
    "calibrated": lambda: dr.bootstrap_validate(GaussianNB(), X, np.where(y > 0, *NAMES[::2]), resamples=40, **HERE),
    "partitions": lambda: dr.cross_validate(
        GaussianNB(), dd.from_pandas(X, 2), dd.from_pandas(pd.Series(labels), 2), cv=3, **HERE
    ),
    "scores": lambda: dr.bootstrap_score(y, {name: X[name] for name in NAMES}, ["mse", "mae"], resamples=200, **HERE),
    "scores of one model": lambda: dr.bootstrap_score(y, X[NAMES[0]], ["mse", "mae"], resamples=200, **HERE),
    "jackknife": lambda: dr.jackknife(np.append(y, 20), "mean", **HERE),
    "jackknife of three": lambda: dr.jackknife(X, "mean", **HERE),
    "folds": lambda: dr.cross_validate(Ridge(), X, y, metric=[LOSS, "r2"], train_scores=True, **HERE),
    "loocv": lambda: dr.loocv(LinearRegression(), X, y, **HERE),
    "pooled": lambda: dr.loocv(LinearRegression(), X, y, metric="r2", **HERE),
    "a metric without fold scores": lambda: dr.loocv(LinearRegression(), X, y, metric=["mse", "r2"], **HERE),
    "two targets": lambda: dr.holdout(Ridge(), X, np.c_[y, y], **HERE),
    "time": lambda: dr.cross_validate(Ridge(), X, y, cv=dr.RollingOrigin(30, horizon=5), **HERE),
    "classes": lambda: dr.loocv(GaussianNB(), X, labels, **HERE),
    "two classes": lambda: dr.cross_validate(GaussianNB(), X, np.where(y > 0, *NAMES[::2]), cv=3, **HERE),
    "threshold": lambda: result_of("two classes").choose_threshold("f1"),
    "many classes": lambda: dr.holdout(DummyClassifier(strategy="uniform"), X, np.arange(60) // 2, **HERE),
    "curve": lambda: dr.select(
        dr.grid(KNeighborsRegressor(), n_neighbors=range(12, 0, -1)), X, y, cv=4, train_scores=True, **HERE
    ),
    "named candidates": lambda: dr.select(MODELS, X, y, cv=dr.Holdout(repeats=10), **HERE),
    "many candidates": lambda: dr.select(MANY, X.to_numpy(), y, cv=2, **HERE),
    "race": lambda: dr.select(RANDOM, X, y, cv=5, race=True, **HERE),
    "one candidate": lambda: dr.select({NAMES[1]: Ridge()}, X, y, cv=3, **HERE),
    "comparison": lambda: dr.compare(MODELS, X, y, cv=10, **HERE),
    "many pairs": lambda: dr.compare(dict(list(MANY.items())[::5]), X, y, cv=5, **HERE),
    "performance": lambda: dr.performance_interval(Ridge(), X, y, folds=3, repeats=5, **HERE),
    "permutation": lambda: dr.permutation_test(Ridge(), X, y, permutations=70, cv=2, metric=LOSS, **HERE),
    "randomization": lambda: dr.randomization_test((y[:9], y[9:]), permutations=70, **HERE),
    "screen of three": lambda: dr.screen(X, y, permutations=200, **HERE),
    "screen of a thousand": lambda: dr.screen(WIDE, y, permutations=200, **HERE),
    "importance": lambda: dr.importance(Ridge(), X, y, cv=3, **HERE),
    "learning curve": lambda: dr.learning_curve(Ridge(), X, y, cv=3, **HERE),
    "prediction": lambda: dr.predict_interval(Ridge(), X, y, X[:9], **HERE),
    "cost": lambda: dr.estimate_cost(TREE, X, y, **HERE),
}


@cache
def result_of(case):
    return CASES[case]()


@pytest.fixture
def results():
    """A function from a case's name to its result, which tests must not change."""
    return result_of


@pytest.fixture
def every_result():
    return [result_of(case) for case in CASES]


@pytest.fixture(params=CASES)
def result(request):
    return result_of(request.param)


@pytest.fixture
def names():
    return NAMES


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
