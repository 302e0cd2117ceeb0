"""Finds what models have in common, from their types and parameters alone."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Mapping
from typing import Any

from daskresample.core.errors import Decline
from daskresample.engine.runtime.fingerprint import fingerprint
from daskresample.evaluators.fast_clone import describe
from daskresample.shortcuts.registry import MODELS, recognise, steps_of


def key_of(estimator: Any) -> Hashable:
    """A key that is equal for estimators that fit alike."""
    return describe(estimator) or fingerprint(estimator)


def off_its_path(estimator: Any, path: str) -> Any:
    """A shallow copy without the numbers that vary along a path."""
    twin = object.__new__(type(estimator))
    varying = path.split()
    vars(twin).update(
        {
            k: v
            for k, v in vars(estimator).items()
            if not (k in varying and (k == "weights" or isinstance(v, numbers.Real)))
        }
    )
    return twin


def paths(models: Mapping[int, Any]) -> list[list[int]]:
    """The models in sets that differ only along their solver's path. One that has no solver stands alone."""
    found: dict[Hashable, list[int]] = {}
    for member, model in models.items():
        try:
            *steps, last = steps_of(model) or [model]
            path = recognise(last, MODELS).path
            key: Hashable = tuple(map(key_of, [*steps, off_its_path(last, path)])) if path else member
        except Decline:
            key = member
        found.setdefault(key, []).append(member)
    return list(found.values())
