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
    """Add the arrays of each name, element by element, from the partials that have it."""
    totals: Partial = {}
    for partial in partials:
        for name, values in partial.items():
            totals[name] = totals[name] + values if name in totals else values
    return totals


CONCATENATE = Reducer(concatenate)
SUM = Reducer(add, compact=True)
