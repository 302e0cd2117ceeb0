"""Runs scikit-learn's own work for one fold as a draw of the engine."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from daskresample.core.errors import DrawError, warn
from daskresample.core.plan import Batch, Evaluator, Partial, Plan
from daskresample.core.run import Run
from daskresample.engine.execute import execute
from daskresample.engine.runtime.captured_warnings import raising_warnings
from daskresample.engine.settings import Engine
from daskresample.evaluators.fitter import SHARED_GENERATOR
from daskresample.evaluators.model_parts import parts_of, shares_random_state
from daskresample.reducers import CONCATENATE
from daskresample.schemes.splits import Splits


@dataclass(frozen=True)
class Call:
    """What a call of one of the three functions is about, once its arguments are read."""

    estimator: Any
    X: Any
    y: Any
    splits: Splits
    engine: Engine
    verbose: int

    def identity(self) -> dict[str, Any]:
        """The splits, for a checkpoint's key."""
        return {"cv": getattr(self.splits, "pairs", "loo")}

    def run(self, plan: Plan) -> tuple[Partial, Run]:
        """Execute a plan, and with ``verbose`` say on stderr how it went."""
        partial, run = execute([plan], lambda partials, run: (partials[0], run), self.engine)
        if self.verbose:
            print(f"[daskresample] {run}", file=sys.stderr)
        return partial, run


@dataclass(frozen=True)
class EachFold(Evaluator):
    """Keeps ``work(clone, X, y, train=..., test=..., **options)`` of each fold.

    Attributes:
        exclusive: Whether the estimator draws from a generator that the threads of a process share.
        filters: The caller's warning filters. A warning that they make an error fails the fit or the score.
    """

    work: Callable[..., Any]
    estimator: Any
    options: Mapping[str, Any]
    exclusive: bool
    filters: tuple[Any, ...]

    def evaluate(self, data: tuple[Any, Any], scheme: Splits, batch: Batch) -> Partial:
        def one_fold(i: int) -> Any:
            train, test = scheme.split(i)
            with SHARED_GENERATOR if self.exclusive else nullcontext(), raising_warnings(self.filters):
                return self.work(clone(self.estimator), *data, train=train, test=test, **self.options)

        return {"folds": np.fromiter((value for _, value in batch.map(one_fold)), dtype=object)}


def warn_of_plain_call() -> None:
    """Say that scikit-learn itself will run the call."""
    warn(
        "This release of scikit-learn lacks a function that daskresample.compat needs, so scikit-learn runs the call "
        "itself, with no engine and no shortcuts. Upgrade daskresample.",
        RuntimeWarning,
    )


def _filters_that_raise() -> tuple[Any, ...]:
    """The warning filters up to the last that makes an error, since later ones cannot matter."""
    last = max((at for at, entry in enumerate(warnings.filters) if entry[0] == "error"), default=-1)
    return tuple(entry for entry in warnings.filters[: last + 1] if "<locals>" not in repr(entry[2]))


def refit(call: Call, work: Callable[..., Any], **options: Any) -> list[Any]:
    """What ``work`` returns for each fold. A fold's error is raised as itself, as scikit-learn does."""
    exclusive = any(shares_random_state(part) for part, _ in parts_of(call.estimator))
    filters = _filters_that_raise()
    evaluator = EachFold(work, call.estimator, options, exclusive, filters)
    identity = {"procedure": work.__name__, "model": call.estimator, "X": call.X, "y": call.y, **call.identity()}
    try:
        partial, _ = call.run(Plan((call.X, call.y), call.splits, evaluator, CONCATENATE, 0, {**identity, **options}))
    except DrawError as failed:
        if not failed.traceback:  # The worker died, so there is no error of the model's to raise.
            raise
        error = failed.failure.error
        if error.__traceback__ is None:
            error.__cause__ = RuntimeError(f"The worker's traceback:\n{failed.traceback}")
    else:
        return list(partial["folds"])
    raise error
