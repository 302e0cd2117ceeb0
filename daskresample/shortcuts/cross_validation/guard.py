"""Checks a shortcut against real refits before a long run relies on it."""

from __future__ import annotations

import copy
import sys

import numpy as np

from daskresample.core.errors import Decline, warn
from daskresample.core.plan import Partial, Plan
from daskresample.core.rows import Array
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.model_parts import final_step
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.cross_validation.evaluator import Corrected

# The releases of scikit-learn that the solvers follow. Under any other, short runs are checked too.
TESTED_RELEASES = ("1.9.", "1.10.")
LONG_DRAWS = 5_000
_LONG_SECONDS = 0.5
_PROBES = 16
_REFITS = 3

# From this many rows on, a single refit costs about as much as the whole shortcut, so one is checked.
_MANY_ROWS = 100_000


def release_is_tested() -> bool:
    """Whether the solvers are known to follow the scikit-learn in use."""
    return bool(sys.modules["sklearn"].__version__.startswith(TESTED_RELEASES))


def guard(plan: Plan) -> None:
    """Decline a long run whose shortcut differs from refits, with a warning, or leaves most draws to them."""
    fast, splits = plan.evaluator, plan.scheme
    assert isinstance(fast, Corrected) and isinstance(splits, Splits)
    long = splits.n_draws >= LONG_DRAWS or (splits.n_draws > _PROBES and fast.seconds * splits.n_draws > _LONG_SECONDS)
    if not long and release_is_tested():
        return
    draws = np.unique(np.linspace(0, splits.n_draws - 1, _PROBES if fast.rows is not None else _REFITS).astype(int))
    doubtful = fast.solve(splits, draws)[1]
    if long and len(doubtful) > 0.75 * len(draws):
        raise Decline("ties or rows of high leverage leave most draws to refits")
    plain = _converged(fast)
    sure = np.setdiff1d(draws, doubtful)
    for draw in sure[:: max(1, len(sure) // _REFITS)][: 1 if splits.n_rows >= _MANY_ROWS else _REFITS].tolist():
        try:
            with capture_warnings():
                expected = plain.one_fold(plan.data, splits.split(draw), draw)
        except Exception as error:
            raise Decline(f"a trial refit failed with {type(error).__name__}: {error}") from None
        if not _agree(fast.solve(splits, np.array([draw]))[0], expected, fast, plan.data.target):
            reason = f"the {plan.shortcut} shortcut differs from a real refit on draw {draw}"
            warn(f"Every fold is being refitted, because {reason}. Please report this with scikit-learn's version.")
            raise Decline(reason)


def _converged(fast: Corrected) -> FitPredict:
    plain = copy.deepcopy(fast.plain)
    final_step(plain.fitter.template).set_params(**fast.solver.converged)
    return plain


def _agree(found: Partial, expected: Partial, fast: Corrected, target: Array) -> bool:
    if not found:
        return True
    classifying, tolerance = fast.plain.fitter.classifying, fast.solver.tolerance
    floor = tolerance * (1 if classifying else target.std())
    return all(
        np.array_equal(found[name], expected[name])
        if classifying and name == "label"
        else np.allclose(found[name], expected[name], rtol=tolerance, atol=floor)
        for name in fast.plain.responses
    )
