"""Paths and out-of-bag members, against the tools made for just those."""

from __future__ import annotations

import contextlib
import io
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from ikpls.fast_cross_validation.numpy import PLS
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Lasso, LassoCV
from sklearn.model_selection import KFold

import daskresample as dr
from benchmarks.timing import Row, duration, race, seconds, times_faster
from benchmarks.workloads import load


def _standardised(X: Any) -> np.ndarray:
    values = np.asarray(X, dtype=float)
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _squared_errors(truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return ((predictions - truth) ** 2).ravel()


def pls(name: str, X: np.ndarray, y: np.ndarray, most: int = 20) -> Row:
    def ours() -> dr.SelectionResult:
        return dr.select(dr.grid(PLSRegression(), n_components=range(1, most + 1)), X, y, cv="loo")

    def peer(algorithm: int, jobs: int) -> np.ndarray:
        with contextlib.redirect_stdout(io.StringIO()):
            found = PLS(algorithm).cross_validate(X, y, most, range(len(y)), _squared_errors, n_jobs=jobs, verbose=0)
        return np.mean(list(found.values()), axis=0)

    np.testing.assert_allclose(ours().table["validation"], peer(2, 1), rtol=1e-4)
    peers = {f"`ikpls`, algorithm {a}, n_jobs={jobs}": partial(peer, a, jobs) for a in (1, 2) for jobs in (1, -1)}
    return race(f"1 to {most} PLS components by LOOCV, {name}, {X.shape[0]:,} × {X.shape[1]}", ours, peers, 2)


def lasso(name: str, X: np.ndarray, y: np.ndarray, least: float) -> Row:
    """The penalties run from the least that keeps every column out, down to a share of that."""
    cv, strongest = KFold(10, shuffle=True, random_state=0), np.abs(X.T @ (y - y.mean())).max() / len(y)
    alphas = np.geomspace(strongest, least * strongest, 50)

    def ours() -> dr.SelectionResult:
        return dr.select(dr.grid(Lasso(), alpha=alphas), X, y, cv=cv)

    def peer(jobs: int) -> LassoCV:
        return LassoCV(alphas=alphas, cv=cv, n_jobs=jobs).fit(X, y)

    np.testing.assert_allclose(ours().table["validation"], peer(1).mse_path_.mean(axis=1), rtol=5e-2)
    peers = {"`LassoCV`": partial(peer, 1), "`LassoCV(n_jobs=-1)`": partial(peer, -1)}
    return race(f"50 lasso penalties by 10-fold, {name}, {X.shape[0]:,} × {X.shape[1]:,}", ours, peers, 1)


def forest() -> Row:
    """Closeness is the root mean square gap to refits' probabilities, on the rows that two seeds' refits cover."""
    X, y = load("breast_cancer")
    rows, model = np.arange(len(y)), RandomForestClassifier()
    sampled = rows[::4]
    folds = [(rows[rows != row], [row]) for row in sampled]
    refits: list[np.ndarray] = []

    def refit(seed: int) -> None:
        refits.append(
            dr.cross_validate(model, X, y, cv=folds, seed=seed)
            .to_frame()
            .filter(like="probability")
            .iloc[:, 1]
            .to_numpy()
        )

    theirs = min(seconds(partial(refit, seed)) for seed in (1, 2)) * len(rows) / len(sampled)
    ours = partial(dr.loocv, model, X, y, approximate=True)
    mine = min(seconds(ours) for _ in range(4))
    found = [np.asarray(ours(seed=seed).probabilities)[sampled, 1] for seed in (3, 4)]
    gap, natural = (
        np.sqrt(np.mean([(a - b) ** 2 for a in found for b in refits])),
        np.sqrt(np.mean(np.diff(refits, axis=0) ** 2)),
    )
    measured = (
        f"{duration(mine)} against {duration(theirs)} for refits: **{times_faster(theirs / mine)}**; "
        f"{gap:.4f} from them, and a second seed's refits {natural:.4f}"
    )
    return Row(
        "approximate LOOCV of a forest, breast_cancer, 569 × 30",
        measured,
        "80x, as close",
        theirs / mine >= 80 and gap < 1.2 * natural,
    )


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    yield pls("meats", *(np.asarray(part, dtype=float) for part in load("meats")))
    yield pls("simulated", *make_regression(2_000, 200, n_informative=50, effective_rank=30, noise=1, random_state=0))
    X, y = make_regression(1_000, 200, n_informative=30, noise=30, random_state=0)
    yield lasso("simulated", X, y, 1e-3)
    X, y = make_regression(100, 5_000, n_informative=10, noise=30, random_state=0)
    yield lasso("simulated", X, y, 1e-2)
    X, y = load("pd_speech")
    yield lasso("pd_speech", _standardised(X), y.to_numpy(), 2e-2)
    yield forest()
