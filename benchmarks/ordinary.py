"""Twenty ordinary calls at ten times their usual rows, columns, classes or candidates, against scikit-learn.

Each side's best of three fresh processes with one thread. ``ONLY=word`` keeps the calls with that word in their name.
"""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model as lm
from sklearn import model_selection as ms
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import daskresample as dr
from benchmarks.timing import Row, duration

MOST_CPU, MOST_MEMORY, SPARE_MEGABYTES = 1.15, 3, 100
_TURNS = 3


class Call(NamedTuple):
    """Five folds of a model, of a grid over its last step, or of permutations. ``uneven`` leaves columns unscaled."""

    model: Any
    rows: int
    columns: int
    classes: int = 2
    grid: dict[str, Any] | None = None
    permutations: int = 0
    uneven: bool = False


def scaled(*steps: Any) -> Any:
    return make_pipeline(StandardScaler(), *steps)


CALLS = {
    "logistic, rows": Call(scaled(lm.LogisticRegression()), 100_000, 50),
    "logistic, unscaled rows": Call(lm.LogisticRegression(), 50_000, 50, uneven=True),
    "logistic, columns": Call(scaled(lm.LogisticRegression()), 200, 20_000),
    "logistic, classes": Call(scaled(lm.LogisticRegression()), 6_000, 60, 30),
    "logistic, candidates": Call(scaled(lm.LogisticRegression()), 2_000, 40, grid={"C": np.logspace(-3, 3, 70)}),
    "logistic, permutations": Call(
        make_pipeline(SelectKBest(k=50), StandardScaler(), lm.LogisticRegression()), 60, 7_000, 8, permutations=30
    ),
    "least squares, rows": Call(lm.LinearRegression(), 300_000, 50),
    "ridge, columns": Call(scaled(lm.Ridge()), 1_000, 8_000),
    "ridge, rows and columns": Call(lm.Ridge(), 8_000, 1_200),
    "ridge, candidates": Call(scaled(lm.Ridge()), 5_000, 100, grid={"alpha": np.logspace(-3, 3, 100)}),
    "lasso, columns": Call(scaled(lm.Lasso(0.05)), 1_000, 1_400, grid={"alpha": np.logspace(-1.5, 0, 5)}),
    "lasso, candidates": Call(scaled(lm.Lasso()), 2_000, 100, grid={"alpha": np.logspace(-3, 0, 100)}),
    "PCA and ridge, columns": Call(scaled(PCA(20, random_state=0), lm.Ridge()), 2_000, 2_000),
    "LDA, classes": Call(LinearDiscriminantAnalysis(), 20_000, 100, 200),
    "naive Bayes, rows": Call(GaussianNB(), 300_000, 50, 10),
    "neighbours, rows": Call(scaled(KNeighborsClassifier()), 15_000, 20, grid={"n_neighbors": [3, 5, 9]}),
    "neighbours, columns": Call(KNeighborsClassifier(), 2_000, 3_000, grid={"n_neighbors": [3, 5]}),
    "SVC, classes": Call(SVC(), 1_800, 64, 10, grid={"C": [1, 10], "gamma": [0.001, 0.01]}),
    "SVC, rows": Call(scaled(SVC()), 6_000, 20),
    "forest, rows": Call(RandomForestClassifier(20, random_state=0), 20_000, 20),
}


def data(call: Call, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated columns, of which the first ten decide the target."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, call.columns))
    X += rng.normal(size=(rows, 1))
    y = X[:, :10] @ rng.normal(size=10) + 2 * rng.normal(size=rows)
    X *= np.logspace(0, 3, call.columns) if call.uneven else 1
    return X, np.argsort(np.argsort(y)) * call.classes // rows if is_classifier(call.model) else y


def run(call: Call, X: np.ndarray, y: np.ndarray, ours: bool) -> object:
    model, cv = call.model, (ms.StratifiedKFold if is_classifier(call.model) else ms.KFold)(5)
    options = {"cv": cv, "engine": dr.Engine(workers=1)}
    if call.permutations:
        if ours:
            return dr.permutation_test(model, X, y, permutations=call.permutations, **options)
        return ms.permutation_test_score(model, X, y, cv=cv, n_permutations=call.permutations)
    if call.grid is None:
        return dr.cross_validate(model, X, y, **options) if ours else ms.cross_val_score(model, X, y, cv=cv)
    prefix = f"{model.steps[-1][0]}__" if hasattr(model, "steps") else ""
    grid = {prefix + name: values for name, values in call.grid.items()}
    return dr.select(dr.grid(model, **grid), X, y, **options) if ours else ms.GridSearchCV(model, grid, cv=cv).fit(X, y)


def measure(name: str, ours: bool) -> tuple[float, float]:
    """The CPU seconds of one call, after a small one has loaded the code; and the process's peak megabytes."""
    warnings.simplefilter("ignore")
    call = CALLS[name]
    small = call._replace(columns=60, classes=2, permutations=min(call.permutations, 2))
    run(
        small._replace(grid=call.grid and {key: values[:2] for key, values in call.grid.items()}),
        *data(small, 100),
        ours,
    )
    X, y = data(call, call.rows)
    began = time.process_time()
    run(call, X, y, ours)
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def rows() -> Iterator[Row]:
    """A row for each call. One that takes less than a second need only meet the limit on memory."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for name in (name for name in CALLS if os.environ.get("ONLY", "") in name):
        commands = [[sys.executable, "-m", __name__, name, side] for side in ("ours", "plain") * _TURNS]
        turns = np.array([subprocess.check_output(command, env=environment).split() for command in commands], float)
        (cpu, memory), (plain_cpu, plain_memory) = turns.reshape(_TURNS, 2, 2).min(axis=0)
        met = (cpu < 1 or cpu <= MOST_CPU * plain_cpu) and memory <= MOST_MEMORY * plain_memory + SPARE_MEGABYTES
        measured = f"{duration(cpu)}: **{cpu / plain_cpu:.2f}** of its CPU; {memory:.0f} MB against {plain_memory:.0f}"
        yield Row(name, measured, f"{MOST_CPU}", met)


if __name__ == "__main__":
    print(*measure(sys.argv[1], sys.argv[2] == "ours"))
