"""How partial results merge."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from daskresample.core.plan import Partial, Reducer
from daskresample.core.rows import Array


def concatenate(partials: Sequence[Partial]) -> Partial:
    """Join the arrays of each name along their first axis, in draw order, from the partials that have it."""
    found: dict[str, list[Array]] = {}
    for partial in partials:
        for name, values in partial.items():
            found.setdefault(name, []).append(values)
    return {name: parts[0] if len(parts) == 1 else np.concatenate(parts) for name, parts in found.items()}


def add(partials: Sequence[Partial]) -> Partial:
    """Add each named array, element by element."""
    parts = [partial for partial in partials if partial]
    if not parts:
        return {}
    return {name: sum((part[name] for part in parts[1:]), parts[0][name]) for name in parts[0]}


CONCATENATE = Reducer(concatenate)
SUM = Reducer(add, compact=True)

REDUCERS = {"concatenate": CONCATENATE, "sum": SUM}
