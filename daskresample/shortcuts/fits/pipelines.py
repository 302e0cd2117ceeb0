"""Pipelines whose first steps are the same fit those steps once a fold. imbalanced-learn's are served too."""

from __future__ import annotations

import copy
import itertools
from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config

from daskresample.core.errors import Decline
from daskresample.evaluators.model_parts import draws_at_random, holds_users_code, overwrites_rows, parts_of
from daskresample.shortcuts.fits.methods import only_reads
from daskresample.shortcuts.fits.shared import Shared
from daskresample.shortcuts.grouping import key_of


def step_keys(models: Mapping[int, Any], seeded: bool) -> dict[int, tuple[int, ...]]:
    """For each model, a number for each of its first steps. Steps of the same number fit alike.

    Args:
        seeded: Whether each fit will be seeded. Otherwise the numbers stop before a step that may draw at random.
    """

    def repeats(step: Any) -> bool:
        return seeded or not (draws_at_random(step) or holds_users_code(step))

    numbers: defaultdict[Hashable, int] = defaultdict(itertools.count().__next__)
    fronts = {at: [step for _, step in getattr(model, "steps", [])[:-1]] for at, model in models.items()}
    return {
        at: tuple(numbers[key_of(step)] for step in itertools.takewhile(repeats, front)) for at, front in fronts.items()
    }


def _check(pipeline: Any, shared: Shared, X: Any) -> None:
    if not shared.holds(X) or len(pipeline.steps) < 2 or pipeline.steps[-1][1] in (None, "passthrough"):
        raise Decline("there is nothing to share")
    if get_config()["enable_metadata_routing"]:
        raise Decline("the pipeline routes metadata")


def _own(shared: Shared, data: Any, step: Any) -> Any:
    """The data, or a copy for a step that might change it."""
    if not shared.holds(data) or only_reads(step):
        return data
    # A deep copy lays out a frame anew, and sums over it then round differently.
    safe = type(data) is pd.DataFrame and not (holds_users_code(step) or overwrites_rows(step))
    return data.copy(deep=False) if safe else copy.deepcopy(data)


def fit_first_steps(pipeline: Any, shared: Shared, X: Any, y: Any) -> tuple[Any, Any]:
    """Fit all steps but the last, or put fitted ones in their places. Returns what the last step is to be given."""
    if any(hasattr(part, "_skl_callbacks") for part, _ in parts_of(pipeline)):
        raise Decline("a callback is to see each step of each fit")
    keys = shared.steps
    pipeline.steps = list(pipeline.steps)
    pipeline._validate_steps()
    for at, (name, step) in enumerate(pipeline.steps[:-1]):
        if step in (None, "passthrough"):
            continue
        fit = partial(_fit_step, step, shared, X, y)
        step, X, y = shared.get(X, f"step {at}", (keys[at], np.asarray(y)), fit) if at < len(keys) else fit()
        pipeline.steps[at] = name, step
    return X, y


def _fit_step(step: Any, shared: Shared, X: Any, y: Any) -> tuple[Any, Any, Any]:
    X = _own(shared, X, step)
    if hasattr(step, "fit_resample"):
        return step, *step.fit_resample(X, y)
    return step, step.fit_transform(X, y) if hasattr(step, "fit_transform") else step.fit(X, y).transform(X), y


def _fit(pipeline: Any, shared: Shared, X: Any, y: Any = None, **params: Any) -> None:
    _check(pipeline, shared, X)
    name, last = pipeline.steps[-1]
    if not all(keyword.startswith(f"{name}__") for keyword in params):
        raise Decline("a first step takes params")
    X, y = fit_first_steps(pipeline, shared, X, y)
    last.fit(_own(shared, X, last), y, **{keyword[len(name) + 2 :]: value for keyword, value in params.items()})


def transformed(pipeline: Any, shared: Shared, X: Any) -> Any:
    """What the last step is given to predict from."""
    for at, (_, step) in enumerate(pipeline.steps[:-1]):
        if step not in (None, "passthrough") and not hasattr(step, "fit_resample"):
            X = shared.get(X, f"through step {at}", (step,), partial(_transform, step, shared, X))
    return X


def _transform(step: Any, shared: Shared, X: Any) -> Any:
    return step.transform(_own(shared, X, step))


def _respond(method: str, pipeline: Any, shared: Shared, X: Any) -> Any:
    _check(pipeline, shared, X)
    last = pipeline.steps[-1][1]
    return getattr(last, method)(_own(shared, transformed(pipeline, shared, X), last))


def _score(pipeline: Any, shared: Shared, X: Any, y: Any) -> Any:
    _check(pipeline, shared, X)
    last = pipeline.steps[-1][1]
    return last.score(_own(shared, transformed(pipeline, shared, X), last), y)


PIPELINE = {
    "fit": _fit,
    "score": _score,
    **{method: partial(_respond, method) for method in ("predict", "predict_proba", "decision_function")},
}
