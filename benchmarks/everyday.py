"""Everyday jobs on real data, against the scikit-learn code that a user would write, on all cores.

Where the peer's draws all cost the same, it is timed on some of them and scaled up. First, each job's answer is
compared with that of refits.
"""

from __future__ import annotations

import os
import statistics
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn import model_selection
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import daskresample as dr
from benchmarks.timing import Row, best_times, duration, times_faster
from benchmarks.workloads import Workload, load, workloads

_SAMPLED = 120
_MEAN_TARGET = 30


class Sides(NamedTuple):
    """Our call, which takes an engine and returns its figures; and the peer's, which does this share of the work."""

    ours: Callable[..., Any]
    peer: Callable[[], object]
    share: float = 1.0


def _loo(job: Workload, X: Any, y: Any) -> Sides:
    rows = np.arange(len(y))
    folds = [(rows[rows != row], [row]) for row in np.linspace(0, len(y) - 1, _SAMPLED).astype(int)]

    def predict(model: Any, X: Any, y: Any) -> float:
        return 0.0 * len(model.predict(X))

    peer = partial(model_selection.cross_val_score, job.model, X, y, cv=folds, scoring=predict, n_jobs=-1)
    return Sides(lambda **options: dr.loocv(job.model, X, y, **options).estimate, peer, _SAMPLED / len(y))


def _folds(job: Workload, X: Any, y: Any) -> Sides:
    cv = model_selection.RepeatedStratifiedKFold(n_splits=10, n_repeats=job.size, random_state=0)
    peer = partial(model_selection.cross_val_score, job.model, X, y, cv=cv, scoring="roc_auc", n_jobs=-1)
    return Sides(lambda **options: dr.cross_validate(job.model, X, y, cv=cv, metric="auc", **options).estimate, peer)


def _tune(job: Workload, X: Any, y: Any) -> Sides:
    cv, grid = model_selection.KFold(job.size, shuffle=True, random_state=0), job.grid or {}
    peer = partial(model_selection.GridSearchCV(job.model, grid, cv=cv, n_jobs=-1).fit, X, y)
    return Sides(lambda **options: dr.select(dr.grid(job.model, **grid), X, y, cv=cv, **options).naive, peer)


def _on_a_resample(model: Any, X: Any, y: Any, seed: int, optimism: bool) -> Any:
    rows = np.random.default_rng(seed).integers(len(y), size=len(y))
    fitted = clone(model).fit(X.take(rows), y.take(rows))
    if not optimism:
        return fitted[-1].coef_
    risks = fitted.predict_proba(X)[:, 1]
    return roc_auc_score(y.take(rows), risks[rows]) - roc_auc_score(y, risks)


def _resamples(job: Workload, X: Any, y: Any) -> Sides:
    optimism = job.procedure == "optimism"

    def ours(**options: Any) -> Any:
        if optimism:
            return dr.bootstrap_validate(
                job.model, X, y, metric="auc", method="optimism", resamples=job.size, **options
            ).estimate
        return dr.bootstrap_model(job.model, X, y, resamples=job.size, **options).se

    def peer() -> object:
        return Parallel(n_jobs=-1)(delayed(_on_a_resample)(job.model, X, y, seed, optimism) for seed in range(_SAMPLED))

    return Sides(ours, peer, _SAMPLED / job.size)


def _permutations(job: Workload, X: Any, y: Any) -> Sides:
    peer = partial(model_selection.permutation_test_score, job.model, X, y, cv=5, n_permutations=39, n_jobs=-1)
    ours = partial(dr.permutation_test, job.model, X, y, cv=5, permutations=job.size)
    return Sides(lambda **options: np.asarray(ours(**options).null), peer, 40 / (job.size + 1))


SIDES = {
    "loo": _loo,
    "folds": _folds,
    "tune": _tune,
    "coefficients": _resamples,
    "optimism": _resamples,
    "permutations": _permutations,
}


def rows() -> Iterator[Row]:
    """``ONLY=lasso`` keeps the jobs with that word in their name."""
    warnings.simplefilter("ignore")
    ratios = []
    for job in workloads():
        if os.environ.get("ONLY", "") in job.name:
            ours, peer, share = SIDES[job.procedure](job, *load(job.data))
            # At its default tolerance an iterative refit stops short of the optimum; the tests hold the exact bound.
            np.testing.assert_allclose(ours(), ours(engine=dr.Engine(shortcuts=False)), rtol=1e-2, err_msg=job.name)
            times = best_times({"ours": ours, "peer": peer}, budget=1.0)
            ratios.append(times["peer"] / share / times["ours"])
            measured = (
                f"{duration(times['ours'])} against {duration(times['peer'] / share)}: **{times_faster(ratios[-1])}**"
            )
            yield Row(f"{job.name} ({job.data})", measured, times_faster(job.target), ratios[-1] >= job.target)
    mean = statistics.geometric_mean(ratios)
    yield Row("geometric mean", f"**{times_faster(mean)}**", times_faster(_MEAN_TARGET), mean >= _MEAN_TARGET)
