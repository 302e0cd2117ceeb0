"""Five folds of forests, boosters and the other common models: one thread against one, and the whole call."""

from __future__ import annotations

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn import ensemble, linear_model
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import KFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import daskresample as dr
from benchmarks.public_tables import load
from benchmarks.scripts import Script, scores, search, speed_up
from benchmarks.timing import Row, best_times, duration, race, times_faster
from benchmarks.wild import forest, logistic, random_search, xgboost
from daskresample import compat
from daskresample.shortcuts.fits.trees.compiler import COMPILER

_FORESTS = ("College", "attrition", "digits", "cells", "email", "mlc_churn")
_REGRESSORS = {
    "regression forest": ensemble.RandomForestRegressor(50, random_state=0),
    "gradient boosting of a real target": ensemble.GradientBoostingRegressor(random_state=0),
}
_SCRIPT = """
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
import numpy as np
X, y = np.load("X.npy"), np.load("y.npy")
print(cross_val_score(RandomForestClassifier(random_state=0), X, y))
grid = {"n_estimators": [50, 100], "max_depth": [10, None]}
print(GridSearchCV(RandomForestClassifier(random_state=0), grid, cv=3).fit(X, y).best_score_)
"""
_FIT = """
import re, time, numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
import daskresample.compat, daskresample.shortcuts.fits.trees.compiler as compiler
compiler.COMPILER.load()
X, y = np.load("X.npy"), np.load("y.npy")
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before, started = peak(), time.process_time()
{}cross_val_score(RandomForestClassifier(20, random_state=0), X, y, n_jobs=1)
print(time.process_time() - started, (peak() - before) / 1024)
"""


def _scripts() -> Iterator[tuple[Script, float]]:
    for name in _FORESTS:
        yield Script("forest", (name,), scores(forest())), 10
    whole = ensemble.RandomForestRegressor(20, random_state=0)
    yield Script("forest of a whole-number target, 3,000 rows", ("diamonds", "array", 3000), scores(whole)), 10
    dear = scores(forest(20))
    yield Script("forest, 53,940 rows", ("diamonds",), lambda X, y, n_jobs: dear(X, y > 2400, n_jobs)), 4
    for name in ("attrition", "mlc_churn"):
        yield Script("extra trees", (name,), scores(ensemble.ExtraTreesClassifier(random_state=0))), 4
    for name in ("cells", "mlc_churn"):
        yield Script("one tree", (name,), scores(DecisionTreeClassifier(random_state=0))), 4
    limits = {"n_estimators": [50, 100], "max_depth": [10, 20, None], "min_samples_leaf": [1, 4]}
    yield Script("grid of forests", ("College",), search(forest(), limits)), 15
    limits |= {"min_samples_split": [2, 5, 10]}
    yield Script("random search of forests", ("attrition",), random_search(forest(), limits)), 15
    for name, model in _REGRESSORS.items():
        yield Script(name, ("concrete",), scores(model)), 1.8
    yield (
        Script("gradient boosting of classes", ("OJ",), scores(ensemble.GradientBoostingClassifier(random_state=0))),
        1.8,
    )
    for name in ("OJ", "mlc_churn"):
        yield (
            Script("histogram boosting", (name,), scores(ensemble.HistGradientBoostingClassifier(random_state=0))),
            1.8,
        )
    rates = {"n_estimators": [50, 100, 200], "max_depth": [3, 6], "learning_rate": [0.03, 0.1]}
    for name, model in {"XGBoost": xgboost(), "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1)}.items():
        yield Script(name, ("mlc_churn", "frame"), scores(model)), 1
        yield Script(f"grid of {name}", ("HMDA",), search(model, rates)), 1.8
    yield Script("least squares, collinear", ("hotel_rates",), scores(linear_model.LinearRegression()), 1e-3), 5
    yield Script("ridge", ("diamonds",), scores(linear_model.Ridge()), 1e-3), 5
    yield Script("ridge, sparse", ("trump_tweets", "sparse"), scores(linear_model.Ridge()), 1e-3), 5
    for words in (CountVectorizer(ngram_range=(1, 2)), TfidfVectorizer()):
        lines = scores(make_pipeline(words, MultinomialNB()))
        yield Script(f"{type(words).__name__}, naive Bayes", ("trump_tweets", "raw"), lines), 3.5
    kernels = {"C": [0.1, 1, 10], "gamma": ["scale", 0.01]}
    yield Script("grid of SVC", ("cells", "scaled"), search(SVC(), kernels), 1e-3), 2
    yield Script("grid of SVR", ("concrete", "scaled"), search(SVR(), kernels), 1e-3), 2
    yield Script("grid of SVC, sparse", ("trump_tweets", "sparse", 1000), search(SVC(), kernels), 1e-3), 4
    near = {"n_neighbors": [3, 5, 7, 9], "weights": ["uniform", "distance"], "metric": ["euclidean", "manhattan"]}
    yield Script("grid of neighbours, with ties", ("digits",), search(KNeighborsClassifier(), near)), 6
    for data in (("lending_club", "scaled"), ("trump_tweets", "embedded", 8000), ("trump_tweets", "sparse")):
        yield Script(f"logistic, {data[1]}", data, scores(logistic()), 1e-3), 1.7


def _against_scikit_learn() -> Iterator[Row]:
    for script, target in _scripts():
        if os.environ.get("ONLY", "") in script.name:
            peer, ratio = speed_up(script)
            measured = f"{duration(peer / ratio)} against {duration(peer)}: **{times_faster(ratio)}**"
            yield Row(f"{script.name} ({script.data[0]})", measured, times_faster(target), ratio >= target)


def _approximate() -> Iterator[Row]:
    from sklearn.model_selection import cross_val_score

    data, folds = load("concrete"), KFold(5, shuffle=True, random_state=0)
    for name, model in _REGRESSORS.items():
        ours = partial(dr.cross_validate, model, *data, cv=folds, approximate=True, engine=dr.Engine(workers=1))
        peer = {"scikit-learn": partial(cross_val_score, model, *data, cv=folds)}
        yield race(f"{name}, approximate (concrete)", ours, peer, 6)


def _intelex() -> Iterator[Row]:
    """Its trees are not scikit-learn's, so the scores are not compared."""
    from sklearn.model_selection import cross_val_score
    from sklearnex.ensemble import RandomForestClassifier

    for name in _FORESTS:
        ours = partial(compat.cross_val_score, forest(), *load(name), n_jobs=1)
        peer = partial(cross_val_score, RandomForestClassifier(random_state=42, n_jobs=1), *load(name))
        yield race(f"forest ({name})", ours, {"scikit-learn-intelex": peer}, 1)


def _forest_folds(name: str, n_jobs: int = 1) -> None:
    compat.cross_val_score(forest(), *load(name), n_jobs=n_jobs)


def _two_cores() -> Iterator[Row]:
    """Two processes that each make the call on one core show what this machine's second core can give."""
    with ProcessPoolExecutor(2, get_context("spawn"), _load_kernel) as pool:

        def twice(name: str) -> None:
            list(pool.map(_forest_folds, [name, name]))

        for name in ("attrition", "mlc_churn"):
            calls = {"one": partial(_forest_folds, name), "two": partial(_forest_folds, name, 2)}
            times = best_times(calls | {"apart": partial(twice, name)})
            ratio, most = times["one"] / times["two"], 2 * times["one"] / times["apart"]
            measured = f"**{times_faster(ratio)}**, where two separate processes get {times_faster(most)}"
            yield Row(f"forest, two cores against one ({name})", measured, "1.8x", ratio >= 1.8)


def _load_kernel() -> None:
    COMPILER.load()


def _python(folder: str, *arguments: str, **environment: str) -> tuple[float, str]:
    started, command = time.perf_counter(), [sys.executable, *arguments]
    printed = subprocess.check_output(command, cwd=folder, env={**os.environ, **environment}, text=True)
    return time.perf_counter() - started, printed


def _save(folder: str, X: Any, y: Any) -> None:
    np.save(f"{folder}/X.npy", X)
    np.save(f"{folder}/y.npy", y)


def _fresh_processes() -> Iterator[Row]:
    compileall.compile_dir(Path(dr.__file__).parent, quiet=1)  # As pip does at an install, and did for the peer.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        _save(folder, *load("mlc_churn"))
        Path(folder, "train.py").write_text(_SCRIPT)
        peer, expected = _python(folder, "train.py")
        for name, cache, target in (("warm", {}, 3), ("empty", {"NUMBA_CACHE_DIR": f"{folder}/cache"}, 1)):
            seconds, printed = _python(folder, "-m", "daskresample", "run", "train.py", **cache)
            assert printed == expected
            measured = f"{duration(seconds)} against {duration(peer)}: **{times_faster(peer / seconds)}**"
            yield Row(
                f"a whole script, {name} compiler cache", measured, times_faster(target), peer / seconds >= target
            )


def _larger() -> Iterator[Row]:
    (X, y), rng = load("mlc_churn"), np.random.default_rng(0)
    noisy = [X * rng.normal(1, 0.01, X.shape) for _ in range(10)]
    for name, data in {"rows": (np.vstack(noisy), np.tile(y, 10)), "columns": (np.hstack(noisy), y)}.items():
        with tempfile.TemporaryDirectory() as folder:
            _save(folder, *data)
            printed = (_python(folder, "-c", _FIT.format(own))[1] for own in ("daskresample.compat.", ""))
            (seconds, memory), (peer, peers_memory) = (map(float, line.split()) for line in printed)
        measured = f"**{times_faster(peer / seconds)}**, in {memory:.0f} MB against {peers_memory:.0f} MB"
        yield Row(f"forest at ten times the {name}, jittered", measured, "twice the memory", memory <= 2 * peers_memory)


def rows() -> Iterator[Row]:
    """``ONLY=forest`` keeps the races against scikit-learn that have that word in their name."""
    yield from _against_scikit_learn()
    if "ONLY" not in os.environ:
        with threadpool_limits(1):
            yield from _approximate()
            yield from _intelex()
        for more in (_two_cores, _larger, _fresh_processes):
            yield from more()
