"""The everyday jobs on ten times the rows, and on ten times the columns, against the package's own refits.

More rows are the real ones drawn again, and more columns are copies with their rows' values blurred; all numbers get
a little noise. Each job makes fewer draws where it can, and refits are timed on a few folds and scaled up.
"""

from __future__ import annotations

import os
import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import daskresample as dr
from benchmarks.everyday import SIDES
from benchmarks.timing import Row, duration, seconds, times_faster
from benchmarks.workloads import Workload, load, workloads

_FACTOR = 10
_FOLDS = 6
_SIZES = {"folds": 1, "coefficients": 40, "optimism": 40, "permutations": 9, "tune": 4}


def _blurred(X: pd.DataFrame, share: float, rng: np.random.Generator) -> pd.DataFrame:
    numbers = X.select_dtypes("number")
    return X.assign(**dict((numbers + share * numbers.std().to_numpy() * rng.normal(size=numbers.shape)).items()))


def _larger(name: str, axis: str) -> tuple[pd.DataFrame, pd.Series]:
    (X, y), rng = load(name), np.random.default_rng(0)
    if axis == "rows":
        rows = rng.integers(len(y), size=_FACTOR * len(y))
        return _blurred(X.take(rows).reset_index(drop=True), 0.2, rng), y.take(rows).reset_index(drop=True)
    copies = [_blurred(X.select_dtypes("number"), 0.5, rng).add_suffix(f" {at}") for at in range(_FACTOR - 1)]
    return pd.concat([X, *copies], axis=1), y


def _with_exact_pca(model: Any) -> Any:
    """On wide data ``PCA`` would pick its randomised solver, which has no shortcut to time."""
    return clone(model).set_params(**{name: "full" for name in model.get_params() if name.endswith("svd_solver")})


def _refit_seconds(job: Workload, X: Any, y: Any) -> float:
    plain = dr.Engine(shortcuts=False, workers=os.cpu_count())
    if job.procedure != "loo":
        return seconds(partial(SIDES[job.procedure](job, X, y).ours, engine=plain))
    rows = np.arange(len(y))

    def timed(count: int) -> float:
        return seconds(
            partial(dr.cross_validate, job.model, X, y, cv=[(rows[rows != i], [i]) for i in range(count)], engine=plain)
        )

    timed(_FOLDS)
    few, more = timed(_FOLDS), timed(4 * _FOLDS)
    return max(more - few, more / 4) / (3 * _FOLDS) * len(y)


def rows() -> Iterator[Row]:
    """``ONLY=lasso`` keeps the jobs with that word in their name."""
    warnings.simplefilter("ignore")
    for job in workloads():
        for axis in ("rows", "columns") if os.environ.get("ONLY", "") in job.name and job.target > 1 else ():
            X, y = _larger(job.data, axis)
            job = job._replace(model=_with_exact_pca(job.model), size=_SIZES.get(job.procedure, 0))
            ours = SIDES[job.procedure](job, X, y).ours
            theirs, mine = _refit_seconds(job, X, y), seconds(ours)
            peak = ""
            if mine < 2:
                tracemalloc.start()
                ours()
                peak = (
                    f"; peak {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB, for {X.size * 8 / 1e6:.1f} MB of data"
                )
                tracemalloc.stop()
                mine = min(mine, seconds(ours))
            measured = f"{duration(mine)} against {duration(theirs)}: **{times_faster(theirs / mine)}**{peak}"
            yield Row(f"{job.name}, {X.shape[0]:,} × {X.shape[1]:,}", measured, "1x", theirs >= mine)
