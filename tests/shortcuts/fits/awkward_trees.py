"""Seeded awkward tables and settings, on which quick forests must equal scikit-learn's. Run it as a script."""

import itertools
import re

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from daskresample.shortcuts.fits.methods import quick_methods
from daskresample.shortcuts.fits.shared import Shared
from daskresample.shortcuts.fits.trees.compiler import COMPILER, rounds_alike

COLUMNS = {
    "real": lambda rng, n: rng.normal(size=n),
    "ties": lambda rng, n: rng.integers(0, rng.choice([2, 5, 70]), n),
    "constant": lambda rng, n: np.full(n, 3.0),
    "close": lambda rng, n: rng.random(n) * 1e-5,
    "huge": lambda rng, n: rng.normal(size=n) * 1e30,
    "rare": lambda rng, n: rng.random(n) < 0.03,
    "zeros": lambda rng, n: rng.choice([-0.0, 0.0, 1.0], n),
}
SETTINGS = {
    "max_depth": [None, None, 1, 4],
    "min_samples_split": [2, 2, 7, 0.1],
    "min_samples_leaf": [1, 1, 3, 0.05],
    "min_weight_fraction_leaf": [0.0, 0.0, 0.0, 0.07],
    "max_features": [None, "sqrt", "log2", 1, 0.6],
    "min_impurity_decrease": [0.0, 0.0, 0.0, 0.004],
    "ccp_alpha": [0.0, 0.0, 0.0, 0.01],
    "max_leaf_nodes": [None] * 9 + [6],
    "class_weight": [None, None, "balanced", {0: 3}],
    "bootstrap": [True, True, False],
}
HISTOGRAM_SETTINGS = {
    "max_leaf_nodes": [31, 31, 2, 7, None],
    "max_depth": [None, None, 1, 4],
    "min_samples_leaf": [20, 1, 1, 3],
    "l2_regularization": [0.0, 0.0, 2.5],
    "learning_rate": [0.1, 1, 3.0],
    "max_bins": [255, 255, 2, 9],
    "early_stopping": [False, False, True],
}


def case(seed):
    """A model, features, a target and weights."""
    rng = np.random.default_rng(seed)

    def pick(options):
        return options[rng.integers(len(options))]

    n, family = pick([2, 9, 60, 300]), pick(["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"])
    X = np.column_stack([pick(list(COLUMNS.values()))(rng, n) for _ in range(pick([1, 3, 12]))]).astype(float)
    if rng.random() < 0.3:
        X[rng.random(X.shape) < rng.choice([0, 0.2, 1], X.shape[1], p=[0.4, 0.5, 0.1])] = np.nan
    classes = pick([0, 0, 2, 2, 3, 40])
    y = np.arange(n) % classes if classes else rng.integers(-50, 50, n) / pick([1, 7])
    kind = getattr(tree if family.endswith("Tree") else ensemble, family + ("Classifier" if classes else "Regressor"))
    model = kind(random_state=seed, criterion=pick(["gini", "entropy"]) if classes else "squared_error")
    model.set_params(**{name: pick(values) for name, values in SETTINGS.items() if name in model.get_params()})
    if hasattr(model, "bootstrap"):
        model.set_params(n_estimators=4, max_samples=pick([None, None, n // 2]) if model.bootstrap else None)
    return model, X, rng.permutation(y), pick([None, None, rng.integers(0, 4, n) + (np.arange(n) == 0), rng.random(n)])


def large_cases():
    """More than 65,536 distinct values, and a tree with a level for every row.

    Then sums that round, on columns whose order makes the library's sort change over to a heap.
    """
    rng = np.random.default_rng(0)
    X = rng.permutation(70_000)[:, None] + np.array([0.0, 0.5])
    yield tree.DecisionTreeClassifier(random_state=0), X, (X[:, 0] // 9_000 + (rng.random(70_000) < 0.001)) % 2, None
    yield tree.DecisionTreeClassifier(random_state=0), np.arange(1_500.0)[:, None], np.arange(1_500) % 2, None
    steps = np.arange(3_000)
    X = np.column_stack([np.abs(steps - 1_500), steps % 700, steps // 2, -steps // 3, _worst_case_for_sorting(3_000)])
    for seed in range(5):
        model = tree.DecisionTreeRegressor(max_depth=5, random_state=seed)
        yield model, X[:, -1 - seed :], rng.normal(size=3_000), rng.random(3_000)
    yield ensemble.GradientBoostingClassifier(n_estimators=9, subsample=0.8, random_state=0), X, steps % 7 % 3, None


def _worst_case_for_sorting(n):
    """A column for which the median of three is always among the greatest, so that each pass sheds only a few rows."""
    values, rows = np.random.default_rng(1).integers(0, 50, n), list(range(n))
    for top in range(10 * n, 10 * n - 60, -2):
        values[[rows[len(rows) // 2], rows[-1]]] = top, top - 1
        at = low = 0
        high = len(rows)
        while at < high:
            if values[rows[at]] > top - 1:
                high -= 1
                rows[at], rows[high] = rows[high], rows[at]
            elif values[rows[at]] < top - 1:
                rows[at], rows[low] = rows[low], rows[at]
                at, low = at + 1, low + 1
            else:
                at += 1
        rows = rows[:low]
    return values


def _members(model):
    members = getattr(model, "estimators_", [model])
    return members.ravel() if isinstance(members, np.ndarray) else members


def assert_same_trees(ours, theirs):
    for own, other in zip(*(_members(model) for model in (ours, theirs)), strict=True):
        found, expected = own.tree_.__getstate__(), other.tree_.__getstate__()
        for name in expected["nodes"].dtype.names:
            np.testing.assert_array_equal(found["nodes"][name], expected["nodes"][name], err_msg=f"{name} of {theirs}")
        np.testing.assert_array_equal(found["values"], expected["values"])
        assert found["max_depth"] == expected["max_depth"]
        assert vars(own).keys() == vars(other).keys()
        unseeded = {"random_state": 0} if isinstance(own.random_state, np.random.RandomState) else {}
        assert own.get_params() | unseeded == other.get_params() | unseeded


def assert_same_histogram_trees(ours, theirs):
    for own, other in zip(*(itertools.chain(*each._predictors) for each in (ours, theirs)), strict=True):
        assert own.nodes.tobytes() == other.nodes.tobytes(), theirs


def check(model, X, y, weights):
    ours, theirs = clone(model), clone(model)
    try:
        theirs.fit(X, y, sample_weight=weights)
    except (ValueError, ZeroDivisionError) as error:  # As for a class of no weight.
        with quick_methods(ours, Shared()), pytest.raises(type(error), match=re.escape(str(error)[:20])):
            ours.fit(X, y, sample_weight=weights)
        return
    with quick_methods(ours, Shared()):
        predicted = ours.fit(X, y, sample_weight=weights).predict(X[::-1])
    (assert_same_histogram_trees if hasattr(model, "max_bins") else assert_same_trees)(ours, theirs)
    assert vars(ours).keys() == vars(theirs).keys()
    np.testing.assert_array_equal(predicted, theirs.predict(X[::-1]))
    for name in ("feature_importances_", "train_score_"):
        if hasattr(theirs, name):
            np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))


def boosting_case(seed):
    """The same for gradient boosting. With ``init="zero"``, a first round has whole targets and later ones do not."""
    one_tree, X, y, weights = case(seed)
    rng, classifying = np.random.default_rng([seed, 2]), y.dtype.kind == "i"
    model = (ensemble.GradientBoostingClassifier if classifying else ensemble.GradientBoostingRegressor)()
    losses = ["log_loss", "exponential"] if classifying else ["squared_error", "absolute_error", "huber", "quantile"]
    model.set_params(**{name: getattr(one_tree, name) for name in SETTINGS if name in model.get_params()})
    model.set_params(n_estimators=4, loss=str(rng.choice(losses)), subsample=rng.choice([1, 1, 0.7]), random_state=seed)
    return model.set_params(init=[None, "zero"][seed % 2]), np.nan_to_num(X), y % 3 if classifying else y, weights


def histogram_case(seed):
    """The same for histogram boosting."""
    _, X, y, weights = case(seed)
    rng, classifying = np.random.default_rng([seed, 1]), y.dtype.kind == "i"
    model = (ensemble.HistGradientBoostingClassifier if classifying else ensemble.HistGradientBoostingRegressor)()
    settings = {name: values[rng.integers(len(values))] for name, values in HISTOGRAM_SETTINGS.items()}
    loss = "log_loss" if classifying else rng.choice(["squared_error", "poisson", "gamma", "absolute_error"])
    model.set_params(max_iter=6, loss=str(loss), random_state=seed, **settings)
    return model, X, y % 4 if classifying else np.abs(y) + 1, weights


if __name__ == "__main__":
    import sys

    COMPILER.load()
    for arguments in (*map(case, range(int(sys.argv[1]))), *large_cases()):
        check(*arguments)
    with threadpool_limits(1):
        for seed in range(int(sys.argv[1])):
            check(*histogram_case(seed))
            check(*boosting_case(seed))
    assert bool(COMPILER.checked.pop("histograms", 0)) == rounds_alike()
    print(bool(COMPILER.ready() and COMPILER.checked))
