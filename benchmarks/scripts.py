"""Lines of scikit-learn, timed as they are and under the accelerator."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from sklearn import feature_selection
from sklearn import model_selection as ms
from threadpoolctl import threadpool_limits

import daskresample as dr
from benchmarks.public_tables import load
from daskresample.shortcuts.fits.trees.compiler import COMPILER

# Takes features, a target and ``n_jobs``, and returns scores.
Lines = Callable[[Any, Any, int | None], Any]


class Script(NamedTuple):
    """Some lines, and the arguments of ``load`` for their data.

    Attributes:
        tolerance: How far the scores may differ. An optimiser magnifies rounding.
    """

    name: str
    data: tuple[Any, ...]
    lines: Lines
    tolerance: float = 1e-9


def scores(*models: Any, **options: Any) -> Lines:
    """``cross_val_score`` of each model in turn."""
    return lambda X, y, n_jobs: [ms.cross_val_score(model, X, y, n_jobs=n_jobs, **options) for model in models]


def call(name: str, read: Callable[[Any], Any], model: Any, **options: Any) -> Lines:
    """Another function of ``model_selection``, and the scores that ``read`` takes from its result."""
    return lambda X, y, n_jobs: read(getattr(ms, name)(model, X, y, n_jobs=n_jobs, **options))


def search(model: Any, *space: Any, kind: str = "GridSearchCV", **options: Any) -> Lines:
    """The mean scores of a search, or of ``RFECV``."""
    searcher = getattr(ms, kind, feature_selection.RFECV)
    return lambda X, y, n_jobs: (
        searcher(model, *space, n_jobs=n_jobs, **options).fit(X, y).cv_results_["mean_test_score"]
    )


def timed(script: Script, accelerated: bool, one_thread: bool = True) -> tuple[float, Any]:
    """The seconds and the scores. One thread is timed by its processor time, and all cores by the clock."""
    (X, y), clock = load(*script.data), time.process_time if one_thread else time.perf_counter
    with dr.accelerate() if accelerated else nullcontext(), threadpool_limits(1 if one_thread else None):
        np.random.seed(0)
        started, found = clock(), script.lines(X, y, 1 if one_thread else None)
        return clock() - started, found


def speed_up(script: Script, one_thread: bool = True) -> tuple[float, float]:
    """scikit-learn's seconds and how many times faster we are, each side's best of two. The scores must agree."""
    COMPILER.load()
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = zip(
            *((timed(script, True, one_thread), timed(script, False, one_thread)) for _ in range(2)), strict=True
        )
        ours += (timed(script, True, one_thread),)  # Its first run was the warm-up.
    # On all cores the two sides give BLAS different numbers of threads, which changes how an optimiser rounds.
    tolerance = script.tolerance if one_thread else 10 * script.tolerance
    np.testing.assert_allclose(ours[0][1], theirs[0][1], tolerance, tolerance, err_msg=script.name)
    peer = min(seconds for seconds, _ in theirs)
    return peer, peer / min(seconds for seconds, _ in ours[1:])
