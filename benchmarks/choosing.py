"""Choosing and testing, against scikit-learn and SciPy."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator

import numpy as np
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import daskresample as dr
from benchmarks.timing import Row, race

_SCREEN_ALONE = """
import os, resource, numpy as np, daskresample as dr
dr.screen(np.random.default_rng(0).normal(size=(100, 8000)), np.arange(100) % 2)
if os.path.exists("/proc/self/status"):  # On Linux, ru_maxrss starts from the parent's size.
    print(next(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if line.startswith("VmHWM")))
else:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def neighbours(n: int = 300, sampled: int = 15) -> Row:
    """The peer's cost is the same for each held-out row, so it is timed on some of them."""
    X, y = make_classification(n, 10, n_informative=5, random_state=0)
    counts = range(1, 51)
    some = list(LeaveOneOut().split(X))[:sampled]

    def ours() -> dr.SelectionResult:
        return dr.select(dr.grid(KNeighborsClassifier(), n_neighbors=counts), X, y, cv="loo")

    def peer(jobs: int) -> GridSearchCV:
        return GridSearchCV(KNeighborsClassifier(), {"n_neighbors": counts}, cv=some, n_jobs=jobs, refit=False).fit(
            X, y
        )

    np.testing.assert_allclose(1 - ours().scores[:sampled].mean(), peer(-1).cv_results_["mean_test_score"])
    peers = {"`GridSearchCV`": lambda: peer(1), "`GridSearchCV(n_jobs=-1)`": lambda: peer(-1)}
    work = f"k = 1 to 50 for kNN by LOOCV, n={n} (peer timed on {sampled} folds)"
    return race(work, ours, peers, 500, scale=n / sampled)


def ridge(n: int = 2_000) -> Row:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 20))
    y = X @ rng.normal(size=20) + 5 * rng.normal(size=n)
    alphas = np.logspace(4, -2, 50)

    def ours() -> dr.SelectionResult:
        return dr.select(dr.grid(Ridge(), alpha=alphas), X, y, cv="loo")

    found, expected = ours(), RidgeCV(alphas).fit(X, y)
    np.testing.assert_allclose([found.model.alpha, found.naive], [expected.alpha_, -expected.best_score_])
    work = f"50 ridge penalties by LOOCV, n={n:,}, p=20, without the bias correction"
    return race(work, ours, {"`RidgeCV`": lambda: RidgeCV(alphas).fit(X, y)}, 1 / 3)


def nested(n: int = 1_000) -> Row:
    X, y = make_classification(n, 10, n_informative=5, flip_y=0.1, random_state=0)
    tree, depths, folds = DecisionTreeClassifier(random_state=0), range(1, 11), dr.KFold(5, stratify=True)

    def ours() -> float:
        return dr.select(dr.grid(tree, max_depth=depths), X, y, cv=folds, outer=folds, metric="accuracy").estimate

    def peer(inner: int, outer: int) -> float:
        search = GridSearchCV(tree, {"max_depth": depths}, cv=folds, n_jobs=inner)
        return float(cross_val_score(search, X, y, cv=folds, n_jobs=outer).mean())

    np.testing.assert_allclose(ours(), peer(1, 1))
    peers = {
        "`cross_val_score` of a `GridSearchCV`": lambda: peer(1, 1),
        "`cross_val_score(n_jobs=-1)` of a `GridSearchCV`": lambda: peer(1, -1),
        "`cross_val_score` of a `GridSearchCV(n_jobs=-1)`": lambda: peer(-1, 1),
    }
    return race(f"nested 5x5 CV of a tree, 10 candidates, n={n:,}", ours, peers, 1)


def screen(features: int = 8_000, permutations: int = 10_000, sampled: int = 200) -> Row:
    X, y = np.random.default_rng(0).normal(size=(100, features)), np.arange(100) % 2
    first, second = X[y == 1], X[y == 0]

    def gap(a: np.ndarray, b: np.ndarray, axis: int) -> np.ndarray:
        """The cheapest statistic that ranks one feature's permutations as the t does."""
        return np.abs(a.mean(axis) - b.mean(axis))

    def peer(batch: int) -> np.ndarray:
        options = {"vectorized": True, "n_resamples": sampled, "batch": batch, "alternative": "greater"}
        return stats.permutation_test((first, second), gap, **options).pvalue

    def ours() -> dr.ScreenResult:
        return dr.screen(X, y, permutations=permutations)

    table = ours().table
    np.testing.assert_allclose(table["statistic"], stats.ttest_ind(first, second).statistic, atol=1e-9)
    np.testing.assert_allclose(table["pvalue"], peer(20), atol=3.5 / np.sqrt(sampled))
    peers = {f"`scipy.stats.permutation_test(batch={batch})`": lambda b=batch: peer(b) for batch in (1, 20)}
    work = f"`screen`, 100 rows, {features:,} features, {permutations:,} permutations (peer timed on {sampled})"
    return race(work, ours, peers, 20, scale=permutations / sampled)


def screen_memory() -> Row:
    peak = int(subprocess.run([sys.executable, "-c", _SCREEN_ALONE], capture_output=True, check=True).stdout)
    return Row("the same `screen`, peak memory of its process", f"**{peak / 1e6:,.0f} MB**", "under 1 GB", peak < 1e9)


def rows() -> Iterator[Row]:
    for job in (neighbours, ridge, nested, screen, screen_memory):
        yield job()
