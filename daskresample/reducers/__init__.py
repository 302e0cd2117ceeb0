"""How partial results merge."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from daskresample.core.plan import Partial, Reducer


def concatenate(partials: Sequence[Partial]) -> Partial:
    """Join each named array along its first axis, in draw order."""
    parts = [partial for partial in partials if partial]
    if len(parts) <= 1:
        return parts[0] if parts else {}
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def add(partials: Sequence[Partial]) -> Partial:
    """Add each named array, element by element."""
    parts = [partial for partial in partials if partial]
    if not parts:
        return {}
    return {name: sum((part[name] for part in parts[1:]), parts[0][name]) for name in parts[0]}


CONCATENATE = Reducer(concatenate)
SUM = Reducer(add, compact=True)

REDUCERS = {"concatenate": CONCATENATE, "sum": SUM}
