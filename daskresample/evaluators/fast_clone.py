"""Cheap copies for a grid of plain numbers, where cloning and checking would cost more than the shortcuts."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from daskresample.core.rows import library_of
from daskresample.evaluators.fitter import Fitter

_NUMBERS = (int, float)
_PLAIN = (*_NUMBERS, bool, str, type(None))


def is_flat(model: Any) -> bool:
    """Whether a model is one of scikit-learn's own and holds only values that can be shared."""
    return library_of(model) == "sklearn" and all(type(value) in _PLAIN for value in vars(model).values())


def with_numbers(model: Any, values: Mapping[str, Any]) -> Any | None:
    """A copy of a flat, unfitted model with other numbers in it, or ``None`` if these are not all numbers."""
    if not all(type(value) in _NUMBERS and name in vars(model) for name, value in values.items()):
        return None
    clone = object.__new__(type(model))
    vars(clone).update(vars(model), **values)
    return clone


def clone_fitter(fitter: Fitter, model: Any) -> Fitter | None:
    """The fitter for a model that differs from this one's only in some numbers, or else ``None``."""
    from sklearn.utils._param_validation import validate_parameter_constraints

    known = fitter.template
    if type(model) is not type(known) or not (is_flat(model) and is_flat(known)):
        return None
    mine, theirs = vars(model), vars(known)
    if mine.keys() != theirs.keys():
        return None
    changed = {name: value for name, value in mine.items() if repr(value) != repr(theirs[name])}
    if any(type(theirs[name]) not in _NUMBERS for name in changed) or (twin := with_numbers(known, changed)) is None:
        return None
    validate_parameter_constraints(getattr(known, "_parameter_constraints", {}), changed, type(model).__name__)
    clone = copy.copy(fitter)
    for name, value in vars(fitter).items():
        if isinstance(value, list):  # A fitter's lists of parts can hold nothing but a flat model itself.
            setattr(clone, name, [twin for _ in value])
    clone.template = twin
    return clone
