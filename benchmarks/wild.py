"""The mix of calls that public code makes, unedited: on one thread, and as written on all cores."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from scipy.stats import loguniform, randint, uniform
from sklearn import ensemble, linear_model, naive_bayes
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, ParameterSampler, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from benchmarks.scripts import Script, call, scores, search, speed_up
from benchmarks.timing import Row, duration, times_faster

forest = partial(ensemble.RandomForestClassifier, random_state=42)
logistic = partial(linear_model.LogisticRegression, max_iter=1000)
xgboost = partial(XGBClassifier, random_state=42, n_jobs=1)
shuffled, stratified = (partial(kind, shuffle=True, random_state=42) for kind in (KFold, StratifiedKFold))
random_search = partial(search, kind="RandomizedSearchCV", random_state=42)
_ITERATES = 1e-3


def _behind_columns(model: Any) -> Any:
    numbers = (
        make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
        make_column_selector(dtype_include="number"),
    )
    text = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer(numbers, text), model)


def _metrics(model: Any, cv: Any, *names: str) -> Any:
    return call("cross_validate", lambda found: [found[f"test_{name}"] for name in names], model, cv=cv, scoring=names)


def common() -> Iterator[Script]:
    """In the shares in which 251 public calls use each function, model, number of folds and kind of input."""
    yield Script("forest", ("attrition", "frame"), scores(forest()))
    unseeded = ensemble.RandomForestRegressor(max_depth=10)
    yield Script("regression forest without a seed", ("concrete",), scores(unseeded, cv=shuffled(5)))
    five = _metrics(
        _behind_columns(forest(class_weight="balanced")),
        stratified(5),
        "accuracy",
        "precision",
        "recall",
        "f1",
        "roc_auc",
    )
    yield Script("columns, forest, five metrics", ("credit_data", "raw", 2000), five)
    yield Script(
        "a forest's held-out labels", ("email",), call("cross_val_predict", list, forest(max_depth=8), cv=stratified(5))
    )
    sizes = {"n_estimators": [25, 50], "max_depth": [5, 10, None], "min_samples_split": [2, 5]}
    yield Script("grid of forests", ("College", "frame"), search(forest(), sizes, cv=3))
    limits = {"max_depth": [5, 10, 20, None], "min_samples_split": [2, 5, 10], "min_samples_leaf": [1, 2, 4]}
    limits |= {"n_estimators": [25, 50, 75], "max_features": ["sqrt", "log2"]}
    yield Script(
        "random search of forests", ("TitanicSurvival", "scaled"), random_search(forest(), limits, cv=3, scoring="f1")
    )
    trees = [DecisionTreeClassifier(max_depth=depth, random_state=0) for depth in range(1, 13)]
    yield Script("a loop over a tree's depths", ("mlc_churn", "frame"), scores(*trees, cv=stratified(5), scoring="f1"))
    space = {"max_depth": randint(3, 20), "min_samples_split": randint(2, 30), "min_samples_leaf": randint(1, 30)}
    tuned = random_search(DecisionTreeClassifier(), space | {"criterion": ["gini", "entropy"]}, n_iter=20)
    yield Script("random search of trees without a seed", ("wa_churn", "frame"), tuned)
    yield Script(
        "gradient boosting",
        ("credit_data", "scaled", 2000),
        scores(ensemble.GradientBoostingClassifier(random_state=42)),
    )
    yield Script("XGBoost", ("lending_club", "frame"), scores(xgboost(), cv=stratified(5), scoring="roc_auc"))
    rates = {"n_estimators": [50, 100], "max_depth": [3, 5, 7], "learning_rate": [0.01, 0.1]}
    yield Script("grid of XGBoost", ("HMDA", "scaled"), search(xgboost(), rates, scoring="f1"))
    space = {"n_estimators": randint(50, 300), "max_depth": randint(3, 9), "learning_rate": loguniform(0.01, 0.3)}
    space |= dict.fromkeys(("subsample", "colsample_bytree"), uniform(0.6, 0.4))
    trials = [xgboost(**settings) for settings in ParameterSampler(space, 15, random_state=42)]
    yield Script("trials of XGBoost, one at a time", ("OJ",), scores(*trials, cv=stratified(3), scoring="f1_macro"))
    light = LGBMClassifier(n_estimators=300, learning_rate=0.05, random_state=42, n_jobs=1, verbose=-1)
    yield Script("LightGBM", ("wa_churn", "frame"), scores(light, cv=stratified(5), scoring="roc_auc"))
    balanced = logistic(class_weight="balanced")
    scaled = scores(make_pipeline(StandardScaler(), balanced), cv=stratified(10), scoring="f1")
    yield Script("scaler, logistic", ("Caravan",), scaled, _ITERATES)
    yield Script(
        "logistic on float32", ("trump_tweets", "embedded", 8000), scores(balanced, cv=stratified(5)), _ITERATES
    )
    penalties = search(logistic(), {"C": np.logspace(-3, 3, 7)}, scoring="roc_auc")
    yield Script("grid of logistic", ("lending_club", "scaled"), penalties, _ITERATES)
    yield Script(
        "linear SVC on tf-idf", ("trump_tweets", "sparse", 2000), scores(SVC(kernel="linear"), cv=3), _ITERATES
    )
    kernels = {"C": [0.1, 1, 10], "gamma": ["scale", 0.01], "kernel": ["linear", "rbf"]}
    yield Script("grid of SVC", ("OJ", "scaled"), search(SVC(), kernels), _ITERATES)
    near = {"n_neighbors": [3, 5, 7, 9], "weights": ["uniform", "distance"], "metric": ["euclidean", "manhattan"]}
    near = {f"kneighborsclassifier__{name}": values for name, values in near.items()}
    yield Script(
        "grid of neighbours", ("cells", "frame"), search(make_pipeline(StandardScaler(), KNeighborsClassifier()), near)
    )
    yield Script("least squares", ("hotel_rates",), scores(linear_model.LinearRegression(), cv=10), _ITERATES)
    three = _metrics(
        _behind_columns(linear_model.Ridge()), shuffled(10), "r2", "neg_mean_squared_error", "neg_mean_absolute_error"
    )
    yield Script("columns, ridge, three metrics", ("diamonds", "raw"), three, _ITERATES)
    yield Script(
        "tf-idf, naive Bayes",
        ("trump_tweets", "raw"),
        scores(make_pipeline(TfidfVectorizer(), naive_bayes.MultinomialNB())),
    )
    six = (
        logistic(),
        LinearDiscriminantAnalysis(),
        KNeighborsClassifier(),
        DecisionTreeClassifier(),
        naive_bayes.GaussianNB(),
        SVC(),
    )
    yield Script("six models in turn", ("cells", "scaled"), scores(*six, cv=shuffled(10)), _ITERATES)
    yield Script(
        "neural network", ("breast_cancer", "scaled"), scores(MLPClassifier(random_state=42), cv=stratified(5))
    )


def rare() -> Iterator[tuple[Script, float]]:
    """Calls that stand outside the mean, each with its target."""
    curve = call("learning_curve", lambda found: found[2], forest(50))
    yield Script("a forest's learning curve", ("OJ", "frame"), curve), 4
    sizes = {"param_name": "n_estimators", "param_range": [25, 50, 75, 100]}
    yield (
        Script(
            "a forest's validation curve", ("College",), call("validation_curve", list, forest(max_depth=4), **sizes)
        ),
        4,
    )
    yield Script("RFECV of a forest", ("TitanicSurvival", "frame"), search(forest(25), kind="RFECV")), 4
    shuffles = call("permutation_test_score", lambda found: found[1], LinearDiscriminantAnalysis(), cv=stratified(5))
    yield Script("100 permutations of LDA", ("breast_cancer",), shuffles), 10


def rows() -> Iterator[Row]:
    """``ONLY=forest`` keeps the scripts with that word in their name."""
    ratios: list[tuple[float, float]] = []
    for script, target in [*((script, 0.9) for script in common()), *rare()]:
        if os.environ.get("ONLY", "") in script.name:
            (peer, alone), (_, together) = speed_up(script), speed_up(script, one_thread=False)
            ratios += [(alone, together)] * (target < 1)
            measured = f"{duration(peer)}; **{times_faster(alone)}** on one thread, {times_faster(together)} as written"
            yield Row(f"{script.name} ({script.data[0]})", measured, times_faster(target), alone >= target)
    for how, column, target in zip(("on one thread", "as written"), zip(*ratios, strict=True), (3, 5), strict=False):
        mean = geometric_mean(column)
        yield Row(f"geometric mean, {how}", f"**{times_faster(mean)}**", times_faster(target), mean >= target)
