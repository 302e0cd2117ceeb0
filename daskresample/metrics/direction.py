"""Checks a plain function, which is taken for a loss, for rewarding good predictions instead."""

from __future__ import annotations

import warnings
from collections.abc import Iterable

import numpy as np

from daskresample.core.errors import warn
from daskresample.core.rows import Array
from daskresample.metrics.measure import Measure, Scored
from daskresample.metrics.one_class import OneClass

_TRIAL_ROWS = 64


def trial_targets(target: Array, classes: Array | None) -> Array:
    """A few true values to try a metric on, sorted, with every class among them."""
    some = target[:: 1 + len(target) // _TRIAL_ROWS]
    if classes is not None and len(classes) <= _TRIAL_ROWS:
        some = np.concatenate([some, classes])
    return np.sort(some) if some.ndim == 1 and some.dtype.kind != "O" else some.copy()


def looks_like_a_score(measure: Measure) -> bool:
    """Whether a presumed loss is higher for perfect predictions than for the same values on the wrong rows."""
    if (y := measure.trial) is None:
        return False
    score = measure.score.function if isinstance(measure.score, OneClass) else measure.score
    try:
        with warnings.catch_warnings(action="ignore"):
            perfect, *poor = (score(Scored(y, p)) for p in (y, y[::-1], np.roll(y, len(y) // 2, axis=0)))
    except Exception:  # The function may need its real rows, and then it tells nothing.
        return False
    size = float(np.abs(y).max()) if y.dtype.kind in "iuf" else 1.0
    rounding = 1e-12 * max(size, 1.0)
    return perfect > min(poor) + rounding and perfect >= max(poor)


def direction_doubts(measures: Iterable[Measure]) -> list[str]:
    """A sentence for each plain function that would rank models backwards."""
    return [
        f"{measure.name} is taken for a loss, so lower counts as better, but it scores perfect predictions higher "
        "than poor ones. If higher is better, pass Metric(function, best='high')."
        for measure in measures
        if looks_like_a_score(measure)
    ]


def warn_if_backwards(measures: Iterable[Measure]) -> None:
    """Warn of each plain function that would rank models backwards."""
    for doubt in direction_doubts(measures):
        warn(doubt)
