"""Cheap copies for a grid of plain numbers, where cloning and checking would cost more than the shortcuts."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterator, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from daskresample.core.rows import library_of
from daskresample.core.sklearn_adapter import CLONED_SETTINGS, validate_values
from daskresample.evaluators.fitter import Fitter

_NUMBERS = (int, float)
# Values that nothing changes in place, so that copies can share them.
_SHARED = frozenset({*_NUMBERS, bool, str, type(None), type, slice, FunctionType, np.ufunc})


class _NotPlain(Exception):
    """A model holds something other than scikit-learn's own objects, lists and shareable values."""


def _is_own(value: Any) -> bool:
    """A metadata request refers back to its estimator, so an estimator that has one is not plain."""
    return library_of(value) == "sklearn" and hasattr(value, "__dict__") and CLONED_SETTINGS[1] not in vars(value)


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    if type(value) in _SHARED:
        return value
    if type(value) in (list, tuple):
        return type(value)([_copy(item, copies) for item in value])
    if type(value) is dict:
        return {key: _copy(item, copies) for key, item in value.items()}
    if not _is_own(value) or hasattr(value, "n_features_in_"):
        raise _NotPlain
    twin = copies[id(value)] = object.__new__(type(value))
    vars(twin).update(_copy(vars(value), copies))
    return twin


def quick_clone(model: Any) -> Any:
    """What scikit-learn's ``clone`` gives, without its inspection of each class where the model is plain."""
    from sklearn.base import clone

    try:
        copies: dict[int, Any] = {}
        twin = _copy(model, copies)
        if not any(name.endswith("_") or name.startswith("_") for part in copies.values() for name in vars(part)):
            return twin
    except _NotPlain:
        pass
    return clone(model)


def describe(value: Any) -> Hashable | None:
    """A key that is equal for models with equal parameters, or ``None`` unless the model is plain."""

    def key(part: Any) -> Hashable:
        if type(part) in _SHARED:
            return repr(part) if type(part) in (bool, float, slice) else part
        if type(part) in (list, tuple):
            return type(part), *map(key, part)
        if type(part) is dict or _is_own(part):
            return type(part), *((name, key(item)) for name, item in getattr(part, "__dict__", part).items())
        raise _NotPlain

    try:
        return key(value)
    except _NotPlain:
        return None


def with_numbers(model: Any, values: Mapping[str, Any]) -> Any | None:
    """A copy of a plain, unfitted model with other numbers in it or in its pipeline's steps; otherwise ``None``."""
    try:
        twin = _copy(model, {})
    except _NotPlain:
        return None
    for path, value in values.items():
        (*steps, name), part = path.split("__"), twin
        for step in steps:
            part = dict(getattr(part, "steps", ())).get(step)
        if type(value) not in _NUMBERS or name not in getattr(part, "__dict__", ()):
            return None
        setattr(part, name, value)
    return twin


def _changed_numbers(known: Any, other: Any) -> Iterator[tuple[Any, str, Any]]:
    """Each part of ``known`` with a number that differs in ``other``. Any other difference raises."""
    if type(known) is not type(other):
        raise _NotPlain
    if type(known) in _SHARED:
        if known is not other and known != other:
            raise _NotPlain
    elif type(known) in (list, tuple) and len(known) == len(other):
        for pair in zip(known, other, strict=True):
            yield from _changed_numbers(*pair)
    elif type(known) is dict and list(known) == list(other):
        yield from _changed_numbers(list(known.values()), list(other.values()))
    elif _is_own(known) and vars(known).keys() == vars(other).keys():
        for name, value in vars(other).items():
            if type(value) in _NUMBERS and type(old := vars(known)[name]) in _NUMBERS:
                if repr(value) != repr(old):
                    yield known, name, value
            else:
                yield from _changed_numbers(vars(known)[name], value)
    else:
        raise _NotPlain


def clone_fitter(fitter: Fitter, model: Any) -> Fitter | None:
    """The fitter for a model that differs from this one's only in some numbers, or else ``None``."""
    copies: dict[int, Any] = {}
    try:
        changes, template = list(_changed_numbers(fitter.template, model)), _copy(fitter.template, copies)
    except _NotPlain:
        return None
    for part, name, value in changes:
        if name == "cv" or not validate_values(part, {name: value}):
            return None
        setattr(copies[id(part)], name, value)
    twin = copy.copy(fitter)
    for name, held in vars(fitter).items():
        if isinstance(held, list):  # A fitter's lists hold parts of its template.
            setattr(twin, name, [copies.get(id(part), part) for part in held])
    twin.template = template
    return twin
