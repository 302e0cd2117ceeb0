"""Merges partial results that need not hold the same names."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from daskresample.core.plan import Partial, Reducer
from daskresample.core.rows import Array


def join_by_name(partials: Sequence[Partial]) -> Partial:
    """Join the arrays of each name along their first axis, in draw order, from the partials that have it."""
    found: dict[str, list[Array]] = {}
    for partial in partials:
        for name, values in partial.items():
            found.setdefault(name, []).append(values)
    return {name: parts[0] if len(parts) == 1 else np.concatenate(parts) for name, parts in found.items()}


BY_NAME = Reducer(join_by_name)
