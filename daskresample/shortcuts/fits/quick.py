"""Gives a call's fits their quick methods, and puts its candidates in the order that shares the most work."""

from __future__ import annotations

import copy
import math
import numbers
from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.base import is_classifier

from daskresample.core.cache import Cache
from daskresample.core.errors import Decline
from daskresample.core.rows import library_of
from daskresample.engine.graph.nodes import threads_per_fit
from daskresample.engine.scheduling.placement import cores
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import final_step, holds_users_code
from daskresample.shortcuts.fits.methods import quick_methods, quick_parts
from daskresample.shortcuts.fits.shared import Shared, settings_of
from daskresample.shortcuts.grouping import key_of
from daskresample.shortcuts.prepared_columns import NAME as PREPARED_COLUMNS
from daskresample.shortcuts.prepared_columns import ColumnPreparer
from daskresample.shortcuts.registry import QUICK, recognise

# Threads take turns at the Python around each tree. With more cores and fits than this, processes do better.
_FEW_CORES, _FEW_FITS = 4, 50


@dataclass(frozen=True)
class Quick:
    """Called with a model, it gives the block within which that has quick methods.

    Attributes:
        only_predicts: As for ``Shared``.
        fold: The work that is shared with other candidates, if there are any.
    """

    approximate: bool = False
    only_predicts: bool = False
    call: Cache = field(default_factory=Cache)
    fold: Shared | None = None

    def __call__(self, model: Any) -> AbstractContextManager[None]:
        return quick_methods(model, self.fold or self.shared())

    def shared(self, candidates: int = 1, threads: int | None = None) -> Shared:
        """A new store for the work of one fold."""
        return Shared(self.call, threads or threads_per_fit(), self.approximate, candidates, self.only_predicts)


def name_of(model: Any) -> str:
    """What ``run.shortcut`` says of this model's quick fits. It is empty if it gains only as one of several."""
    alone = (known for _, known in quick_parts(model) if not known.code.startswith(("fits.boosters", "fits.pipelines")))
    return ", ".join(dict.fromkeys(known.name for known in alone))


def shared_names(models: Mapping[int, Any], paths: Sequence[Sequence[int]]) -> list[str]:
    """What ``run.shortcut`` says of candidates that share their folds' work, along these paths."""
    names = ["shared steps" for model in models.values() if final_step(model) is not model]
    for path in paths:
        lasts = [final_step(models[at]) for at in path]
        if len(path) == 1:
            names.append("binned table" if library_of(lasts[0]) == "xgboost" else name_of(models[path[0]]))
        elif (name := recognise(lasts[0], QUICK).name) == "tree" and any(last.ccp_alpha for last in lasts):
            names.append("pruning path")
        else:
            names.append(f"{name} path")
    return list(filter(None, dict.fromkeys(names)))


def reads_float32(model: Any, frame: Any) -> bool:
    """Whether a model reads nothing of a frame but its numbers, as float32."""
    try:
        known = recognise(model, QUICK)
    except Decline:
        return False
    if known.module == "xgboost":  # It refuses some names, and takes constraints by name.
        by_name = model.monotone_constraints, model.interaction_constraints, model.feature_types
        return all(value is None for value in by_name) and not set("[]<") & set("".join(map(str, frame.columns)))
    return known.code.startswith("fits.forests")


def suits_threads(model: Any, fits: int, X: Any) -> bool:
    """Whether the model is all library code, and spends its time on ``X`` outside the interpreter, on one thread."""
    last, few = final_step(model), fits <= _FEW_FITS or cores() <= _FEW_CORES
    if type(last).__module__ == "sklearn.naive_bayes":  # Each process would split the documents for itself.
        suits = "word counts" in name_of(model)
    else:
        rules = [(part, known.load("suits_threads")) for part, known in quick_parts(last) if final_step(part) is part]
        suits = bool(rules) and all(rule and rule(part, fits, X) for part, rule in rules)
    return few and suits and not holds_users_code(model)


def rounds_targets(model: Any) -> bool:
    """Whether ``approximate=True`` can change this model's trees."""
    parts = [(part, known.code) for part, known in quick_parts(model)]
    return any(
        code.startswith("fits.gradient") or ("forests" in code and not is_classifier(part)) for part, code in parts
    )


def faster_fitter(
    fitter: Fitter, X: Any, fits: int, preparer: ColumnPreparer | None, approximate: bool = False
) -> tuple[Fitter, str | None]:
    """A fitter with prepared columns and quick methods, as far as the model allows, and the name of those."""
    name, threaded = name_of(fitter.template), suits_threads(fitter.template, fits, X)
    names = [f"{name} (approximate)" if approximate else name]
    if names[0]:
        fitter = copy.copy(fitter)
        fitter.quick, fitter.threaded = Quick(approximate), threaded
    if preparer is not None:
        with suppress(Decline):
            fitter, names = preparer.prepare(fitter, fits), [PREPARED_COLUMNS, *names]
    return fitter, ", ".join(filter(None, names)) or None


def for_winner(fitter: Fitter, threads: int) -> Fitter:
    """A fitter for one fit that the user keeps, which has all these threads."""
    twin, quick = copy.copy(fitter), Quick()
    twin.quick = replace(quick, fold=quick.shared(0, threads))
    return twin


def paths_of(models: Mapping[int, Any]) -> list[list[int]]:
    """The models in sets that differ only in a size or a limit of their last step, the largest first.

    Sets with the same first steps are neighbours, since only the last candidate's work is kept.
    """
    fronts: dict[Hashable, dict[Hashable, list[int]]] = {}
    sizes: dict[int, list[float]] = {}
    for member, model in models.items():
        last, key = final_step(model), member
        with suppress(Decline):
            path, twin = recognise(last, QUICK).path.split(), object.__new__(type(last))
            idle = ("gamma", "degree", "coef0") if getattr(last, "kernel", None) == "linear" else ()
            vars(twin).update(settings_of(last, *path, *idle))
            values = [getattr(last, name) for name in reversed(path)]
            sizes[member] = [-float(value) if isinstance(value, numbers.Real) else -math.inf for value in values]
            key = key_of(twin)  # type: ignore[assignment]
        front = tuple(key_of(step) for _, step in model.steps[:-1]) if last is not model else ()
        fronts.setdefault(front, {}).setdefault(key, []).append(member)
    return [sorted(path, key=lambda at: sizes.get(at, [])) for paths in fronts.values() for path in paths.values()]
