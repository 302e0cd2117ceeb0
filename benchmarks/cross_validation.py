"""Cross-validation by refits on this machine, and what a cold start costs."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.tree import DecisionTreeRegressor

import daskresample as dr
from benchmarks.timing import CORES, Row, best_times, duration, race, seconds

SCORING = "neg_mean_squared_error"
IRIS = "from sklearn.datasets import load_iris; from sklearn.linear_model import LogisticRegression as M\n"
OUR_SCRIPT = IRIS + "import daskresample as dr; dr.cross_validate(M(max_iter=999), *load_iris(return_X_y=True), cv=5)"
THEIR_SCRIPT = (
    IRIS + "from sklearn.model_selection import cross_val_score as cv; cv(M(max_iter=999), *load_iris(return_X_y=True))"
)
FIRST_AND_SECOND = """
import time, numpy as np, daskresample as dr
from sklearn.dummy import DummyRegressor
x = np.random.default_rng(0).normal(size=10_000)
def timed():
    began = time.perf_counter(); {}; return time.perf_counter() - began
print(timed() - timed())
"""


def regression(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    """Normal features, and a target that is their sum plus noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, X.sum(axis=1) + rng.normal(size=n)


def scikit_learn(model: Any, X: np.ndarray, y: np.ndarray) -> dict[str, Callable[[], Any]]:
    """scikit-learn's LOOCV at each setting that may be its best."""
    run = partial(cross_val_score, model, X, y, cv=LeaveOneOut(), scoring=SCORING)
    return {f"scikit-learn, n_jobs={jobs}": partial(run, n_jobs=jobs) for jobs in (1, CORES)}


def rows() -> Iterator[Row]:
    X, y = regression(500, 20)
    tree = DecisionTreeRegressor(random_state=0)

    def bare_loop() -> list[float]:
        fits = (DecisionTreeRegressor(random_state=0).fit(np.delete(X, i, 0), np.delete(y, i)) for i in range(len(y)))
        return [fit.predict(X[[i]])[0] for i, fit in enumerate(fits)]

    plain = dr.Engine(shortcuts=False)
    ours = partial(dr.loocv, tree, X, y, engine=plain)
    np.testing.assert_allclose(ours().predictions, bare_loop())
    yield race("LOOCV by refits, tree, n=500, p=20", ours, {"a bare one-core loop": bare_loop}, 0.85 * CORES)
    yield race("the same", ours, scikit_learn(tree, X, y), 1)
    yield race("the same, with shortcuts allowed", partial(dr.loocv, tree, X, y), scikit_learn(tree, X, y), 1)
    data = LinearRegression(), *regression(1_000, 5)
    refits = partial(dr.loocv, *data, engine=plain)
    yield race("LOOCV by refits, least squares, n=1,000, p=5", refits, scikit_learn(*data), 1.4)
    yield _whole_script()
    yield _graph()
    yield from _cold_starts()


def _python(code: str, **environment: str) -> str:
    return subprocess.check_output([sys.executable, "-c", code], text=True, env={**os.environ, **environment})


def _whole_script() -> Row:
    times = best_times({"ours": partial(_python, OUR_SCRIPT), "theirs": partial(_python, THEIR_SCRIPT)}, budget=10)
    ratio = times["ours"] / times["theirs"]
    measured = (
        f"{duration(times['ours'])} against {duration(times['theirs'])} for scikit-learn: **{ratio:.2f}x its time**"
    )
    return Row("a whole script: imports and 5-fold CV on 150 rows", measured, "at most 1.25x", ratio <= 1.25)


def _graph() -> Row:
    build = partial(dr.loocv, DecisionTreeRegressor(), lazy=True, engine=dr.Engine(batch_size=1, shortcuts=False))
    small, large = (seconds(partial(build, *regression(n, 5))) for n in (10_000, 100_000))
    measured = f"{duration(large)}; {duration(small)} for 10,000 rows"
    return Row("building the graph of a 100,000-row LOOCV, a node per fit", measured, "seconds", large < 10)


def _cold_starts() -> Iterator[Row]:
    imports = best_times({"": partial(_python, "import daskresample as dr; dr.bootstrap; dr.loocv")})[""]
    yield Row("cold: starting Python and importing", duration(imports), "none", True)
    pool = FIRST_AND_SECOND.format("dr.loocv(DummyRegressor(), x[:9, None], x[:9], engine=dr.Engine(workers=2))")
    yield Row("cold: starting the process pool", duration(float(_python(pool))), "none", True)
    with tempfile.TemporaryDirectory() as cache:
        for work in ("compiling the mean's kernel, once per installation", "loading it from Numba's cache"):
            extra = float(_python(FIRST_AND_SECOND.format("dr.bootstrap(x, 'mean')"), NUMBA_CACHE_DIR=cache))
            yield Row(f"cold: {work}", duration(extra), "none", True)
