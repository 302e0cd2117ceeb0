"""Takes over the draws of checkpoints of key versions 1 and 2. See ``docs/checkpoints.md``.

The key of version 1 was today's outline, which several calls can share. It also stored 0 for an undefined score.
Under both versions, some shortcuts scored another fit than the model's own.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from daskresample.core.errors import warn
from daskresample.core.plan import Plan
from daskresample.core.rows import Array

_VERIFYING_SECONDS = 1.0
_ITERATIVE = {"LogisticRegression", "PoissonRegressor", "Lasso", "ElasticNet", "SVC", "SVR"}
_LINEAR = {"Ridge", "RidgeClassifier", "LinearRegression"}
_TREES = {"DecisionTreeClassifier", "DecisionTreeRegressor"}
Outcome = Any


class Store(Protocol):
    """What a migration needs of a checkpoint.

    Attributes:
        outline: The folder in which key version 1 stored this call.
        least_key_version: Files of an earlier key version are not loaded.
    """

    plan: Plan
    folder: Path
    outline: Path
    writable: bool
    least_key_version: int

    def of_version(self, folder: Path, key_version: int) -> Iterator[Outcome]: ...

    def adopt(self, outcome: Outcome) -> None: ...


def migrate(store: Store, recompute: Callable[[range, bool], Outcome], agree: Callable[[Any, Any], bool]) -> None:
    """Take over the old draws under this call's outline, if they are this call's.

    Args:
        recompute: Evaluates some draws in the caller, with shortcuts or without.
        agree: Whether two partials are equal but for rounding.
    """
    if _fits_have_changed(store.plan):
        store.least_key_version = 3
        return
    if _takes_no_training_scores(store.plan):
        for version in (1, 2):
            for stored in store.of_version(store.folder, version):
                store.adopt(_without_training_scores(stored))
    columns, marker = _undefinable_columns(store.plan), store.folder / "migrated"

    def old_draws() -> Iterator[tuple[Outcome, Outcome]]:
        found = store.of_version(store.outline, 1)
        found = map(_without_training_scores, found) if _takes_no_training_scores(store.plan) else found
        return ((stored, _rescored(stored, columns, recompute)) for stored in found)

    def are_own() -> bool:
        deadline = time.monotonic() + _VERIFYING_SECONDS
        for _, stored in old_draws():
            draws = range(stored.start, stored.stop)
            if not any(agree(stored.partial, (fresh := recompute(draws, fast)).partial) for fast in (True, False)):
                if agree(fresh.partial, recompute(draws, False).partial):
                    return False
                warn(
                    f"The draws in {store.outline} are random, so it cannot be checked that they are this call's. They "
                    "were reused. If the call has changed since they were stored, use a fresh checkpoint folder."
                )
                break
            if time.monotonic() > deadline:
                break
        return True

    if store.outline != store.folder:
        if store.outline.is_dir() and not marker.exists() and are_own():
            for _, updated in old_draws():
                store.adopt(updated)
            if store.writable:
                marker.touch()
    elif _hides_undefined_scores(store.plan):
        store.least_key_version = 1 if are_own() else 2
    elif columns:
        for stored, updated in old_draws():
            if updated is not stored:
                store.adopt(updated)


def _fits_have_changed(plan: Plan) -> bool:
    """Whether the plan fits a model whose stored draws came from an inexact shortcut, or from a leak."""
    names = set(_estimator_names(plan.identity))
    if plan.identity.get("repeats") == "drop" and any(name.startswith(("LGBM", "XGB")) for name in names):
        return True
    if "inner time order" in names and (plan.identity.get("groups") is not None or "cv" not in plan.identity):
        return True
    return bool(names & {*_ITERATIVE, *_TREES, "EarlyStopping"} or ("OneHotEncoder" in names and names & _LINEAR))


def _estimator_names(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [each for name, each in value.items() if name not in ("X", "y")]
    if isinstance(value, list | tuple):
        for each in value:
            yield from _estimator_names(each)
    elif hasattr(type(value), "get_params"):
        yield type(value).__name__
        if type(getattr(value, "cv", None)).__name__ in ("TimeSeriesSplit", "RollingOrigin"):
            yield "inner time order"
        yield from _estimator_names(value.get_params(deep=False))


def _takes_no_training_scores(plan: Plan) -> bool:
    """Whether the plan leaves out the training scores that ``select`` once always stored."""
    if plan.identity.get("procedure") != "contest":
        return False
    return bool(plan.identity["candidates"][0]["train scores"]) and not plan.evaluator.candidates[0].on_train  # type: ignore[attr-defined]


def _without_training_scores(stored: Outcome) -> Outcome:
    return replace(stored, partial={name: held for name, held in stored.partial.items() if "/train_scores" not in name})


def _rescored(stored: Outcome, columns: dict[str, Array], recompute: Callable[[range, bool], Outcome]) -> Outcome:
    """The outcome with NaN for each 0 that proves undefined, or ``stored`` itself if it has no 0 to try."""
    zeros = {name: (stored.partial[name] == 0) & some for name, some in columns.items() if name in stored.partial}
    positions = sorted({int(at) for found in zeros.values() for at in found.nonzero()[0]})
    if not positions:
        return stored
    partial = {**stored.partial, **{name: stored.partial[name].astype(float) for name in zeros}}
    draws = partial["folds" if "folds" in partial else "draws"]
    for at in positions:
        if fresh := recompute(range(draws[at], draws[at] + 1), False).partial:
            for name, found in zeros.items():
                partial[name][at][found[at] & np.isnan(fresh[name][0])] = np.nan
    return replace(stored, partial=partial)


def _measures(plan: Plan) -> dict[str, Any]:
    """The metrics behind each array of scores in the plan's partials."""
    procedure, evaluator = plan.identity.get("procedure"), plan.evaluator
    if procedure == "bootstrap_score":
        return {"values": [measure for measure, _ in plan.data.pairs]}
    if procedure == "cross-validation":
        return {"model_scores": getattr(evaluator, "on_model", ()), "train_scores": getattr(evaluator, "on_train", ())}
    return {"scores": getattr(evaluator, "measures", ())}


def _holds_summaries(plan: Plan) -> bool:
    """Whether the partials hold means or standard errors of scores, and not the scores."""
    return plan.identity.get("procedure") == "permutation test" or "standard errors" in plan.identity


def _hides_undefined_scores(plan: Plan) -> bool:
    measures = [measure for some in _measures(plan).values() for measure in some]
    return _holds_summaries(plan) and any(measure.by_predicted or measure.response == "model" for measure in measures)


def _undefinable_columns(plan: Plan) -> dict[str, Array]:
    """For each array of scores, the metrics that can be undefined: all but the means of a loss."""
    columns = {name: np.array([measure.losses is None for measure in some]) for name, some in _measures(plan).items()}
    return {} if _holds_summaries(plan) else {name: some for name, some in columns.items() if some.any()}
