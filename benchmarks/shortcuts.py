"""LOOCV by shortcut against scikit-learn, the shortcuts' memory, and the accuracy of ``estimate_cost``.

scikit-learn refits every fold, which takes seconds, so it is timed once, with its workers started already.
"""

from __future__ import annotations

import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import daskresample as dr
from benchmarks.timing import CORES, Row, duration, race, seconds, times_faster

# Each model with its target speed-up.
MODELS = {
    "ridge": (Ridge(), 500),
    "LDA": (LinearDiscriminantAnalysis(), 200),
    "QDA": (QuadraticDiscriminantAnalysis(), 200),
    "Gaussian naive Bayes": (GaussianNB(), 200),
    "kNN": (KNeighborsClassifier(), 100),
    "kernel ridge": (KernelRidge(kernel="rbf"), 50),
    "logistic": (LogisticRegression(), 25),
    "Poisson": (PoissonRegressor(), 25),
}
SCALED_TARGET = 20
GIGABYTE = 1e9


def make_data(model: Any, n: int, p: int = 20) -> tuple[np.ndarray, np.ndarray]:
    """Normal features with a linear signal, and the kind of target that the model takes."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    signal = X @ rng.normal(size=p) / np.sqrt(p)
    if is_classifier(model):
        return X, (signal + rng.logistic(size=n) > 0).astype(int)
    if isinstance(model, PoissonRegressor):
        return X, rng.poisson(np.exp(signal / 2))
    return X, signal + rng.normal(size=n)


def rows() -> Iterator[Row]:
    yield from least_squares()
    for name, (model, target) in MODELS.items():
        yield against_refits(name, model, make_data(model, 1_000 if name == "kernel ridge" else 2_000), target)
    compact = {name: model for name, (model, _) in MODELS.items() if name != "kernel ridge"}
    for name, model in compact.items():
        scaled = make_pipeline(StandardScaler(), model)
        yield against_refits(f"{name} behind a scaler", scaled, make_data(model, 2_000), SCALED_TARGET)
    yield memory(list(compact))
    yield cost_accuracy("decision tree, LOOCV", DecisionTreeRegressor(), "loo")
    yield cost_accuracy("random forest, repeated 10-fold", RandomForestRegressor(30), "kfold")


def least_squares(n: int = 2_000, large: int = 1_000_000) -> Iterator[Row]:
    """Least squares against all its refits, and on a million rows against a single fit."""
    model = LinearRegression()
    X, y = make_data(model, n)
    peer = partial(cross_val_score, model, X, y, cv=LeaveOneOut(), scoring="neg_mean_squared_error", n_jobs=-1)
    np.testing.assert_allclose(dr.loocv(model, X, y).estimate, -peer().mean(), rtol=1e-8)
    work = f"LOOCV, least squares, n={n:,}, p=20"
    yield race(work, partial(dr.loocv, model, X, y), {"cross_val_score": peer}, 500)
    X, y = make_data(model, large)
    peers = {"one LinearRegression.fit": partial(model.fit, X, y)}
    yield race(f"LOOCV, least squares, n={large:,}, p=20", partial(dr.loocv, model, X, y), peers, 1 / 3)


def against_refits(name: str, model: Any, data: tuple[np.ndarray, np.ndarray], target: float) -> Row:
    """The speed-up over ``cross_val_predict`` on all cores, whose answer must match."""
    X, y = data
    ours = partial(dr.loocv, model, X, y)
    found = ours()
    assert found.run.shortcut, found.run.declined
    expected: list[np.ndarray] = []
    peer = partial(cross_val_predict, model, X, y, n_jobs=-1)
    peer(cv=2 * CORES)
    theirs = seconds(lambda: expected.append(peer(cv=LeaveOneOut())))
    mine = min(seconds(ours) for _ in range(9))
    # At its default tolerance an iterative refit stops short of the optimum, which can tip a close call.
    clear = np.abs(found.probabilities[:, 1] - 0.5) > 0.005 if found.run.shortcut == "logistic" else slice(None)
    tolerance = 1e-2 if found.run.shortcut == "Poisson" else 1e-8
    np.testing.assert_allclose(found.predictions[clear], expected[0][clear], tolerance, 1e-10)
    measured = f"{duration(mine)} against {duration(theirs)} for cross_val_predict: **{times_faster(theirs / mine)}**"
    return Row(f"LOOCV, {name}, n={len(y):,}, p=20", measured, times_faster(target), theirs / mine >= target)


def memory(names: list[str], n: int = 20_000) -> Row:
    """The peak of a fresh process that runs each shortcut, bare and behind a scaler."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        peak = process.submit(_peak_bytes, names, n).result()
    work = f"peak memory of the process, every shortcut but kernel ridge, n={n:,}, p=20"
    return Row(work, f"**{peak / 1e6:.0f} MB**", "under 1 GB", peak < GIGABYTE)


def _peak_bytes(names: list[str], n: int) -> int:
    for model in (MODELS[name][0] for name in names):
        for candidate in (model, make_pipeline(StandardScaler(), model)):
            run = dr.loocv(candidate, *make_data(model, n)).run
            assert run.shortcut and run.backend in ("serial", "threads")
    if sys.platform == "linux":  # There the figure from getrusage includes the parent's peak.
        with open("/proc/self/status") as status:
            return 1024 * next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def cost_accuracy(name: str, model: Any, scheme: str, least: float = 10.0) -> Row:
    """The error of ``estimate_cost`` on a run that is sized, from one plain fit, to take over ``least`` seconds."""
    n = 1_000
    X, y = make_data(model, n)
    fit = min(seconds(partial(clone(model).fit, X, y)) for _ in range(2))
    fits = 1.4 * least * CORES / fit
    if scheme == "loo":
        X, y = make_data(model, n := int(np.sqrt(fits * n)))
    cv = "loo" if scheme == "loo" else dr.KFold(10, repeats=int(np.ceil(fits / 9)))
    predicted = dr.estimate_cost(model, X, y, cv=cv).seconds
    actual = seconds(partial(dr.cross_validate, model, X, y, cv=cv))
    error = predicted / actual - 1
    measured = f"{duration(predicted)} predicted, {duration(actual)} taken: **{error:+.0%}**"
    return Row(f"estimate_cost, {name}, n={n:,}", measured, "within 30%", abs(error) <= 0.3)
