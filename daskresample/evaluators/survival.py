"""Reads a survival model in the style of scikit-survival."""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.core.rows import Array, library_of, n_rows, take
from daskresample.core.sample import Sample, survival_fields
from daskresample.evaluators.model_parts import final_step, parts_of
from daskresample.evaluators.parameters import unwrap

_VALUES_AT_ONCE = 1 << 22


def has_survival_function(model: Any) -> bool:
    """Whether it is, or wraps, a model that predicts survival curves."""
    return any(hasattr(final_step(part), "predict_survival_function") for part, _ in parts_of(model))


def check_survival_target(model: Any, sample: Sample) -> None:
    """Refuse to give a model from scikit-survival anything but records of an event and a time."""
    last = final_step(model)
    if library_of(last) != "sksurv" or not hasattr(last, "predict"):
        return
    if sample.y is None or survival_fields(sample.target) is None:
        got = "y=None" if sample.y is None else f"{sample.target.dtype} values of shape {sample.target.shape}"
        raise ValueError(
            f"A survival model needs a y of records, each a boolean event and a time. Got {got}. "
            "Build one with sksurv.util.Surv.from_arrays(event, time)."
        )


def risks_by(fitted: Any, X: Any, time: float) -> Array:
    """Each row's probability of the event by this time. Whole curves are large, so a few rows are read at once."""
    steps, last = ([], fitted) if hasattr(fitted, "unique_times_") and not hasattr(fitted, "steps") else unwrap(fitted)
    for step in steps:
        X = X if hasattr(step, "fit_resample") else step.transform(X)
    count, times = n_rows(X), last.unique_times_
    if not (passed := int(np.searchsorted(times, time, "right"))):
        return np.zeros(count)
    blocks = np.array_split(np.arange(count), min(count, 1 + count * len(times) // _VALUES_AT_ONCE))
    curves = (last.predict_survival_function(take(X, rows), return_array=True) for rows in blocks)
    return np.concatenate([1 - some[:, passed - 1] for some in curves])
