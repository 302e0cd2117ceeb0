"""Tells a metric that rests on a quantile, for which leaving out one row at a time says nothing of its spread."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from daskresample.metrics.measure import Measure, Scored

_ROWS, _MOST_VALUES = 25, 6


def rests_on_quantile(measure: Measure, rows: Scored) -> bool:
    """Whether a regression metric, such as the median error, takes only a few values as each row is left out.

    It is tried on made-up values, so the answer is the same for every model that is scored on these rows.
    """
    if measure.losses or measure.task == "classification" or rows.classes is not None or rows.y.dtype.kind not in "fiu":
        return False
    truth = np.linspace(0.3, 0.7, _ROWS)
    trial = Scored(truth, truth + np.sin(np.arange(_ROWS)) / 5)
    with suppress(Exception):  # A metric that refuses such values is taken to be smooth.
        return 1 < len({measure.score(trial.take(np.arange(_ROWS) != row)) for row in range(_ROWS)}) <= _MOST_VALUES
    return False
