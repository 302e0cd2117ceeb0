"""Reads a survival model in the style of scikit-survival."""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.core.rows import Array, library_of, n_rows, take
from daskresample.core.sample import Sample, survival_fields
from daskresample.evaluators.model_parts import final_step, tags_of
from daskresample.evaluators.parameters import unwrap
from daskresample.metrics.custom import parameters_of

_VALUES_AT_ONCE = 1 << 22


def has_survival_function(model: Any) -> bool:
    """Whether it predicts survival curves. Some models have the method, and settings under which it raises."""
    last = _predictor(model)
    refuses = getattr(last, "low_memory", False) or getattr(last, "loss", "coxph") != "coxph"
    method = getattr(last, "predict_survival_function", None)
    able = method and not refuses and getattr(last, "fit_baseline_model", True)
    return bool(able and "return_array" in parameters_of(method))


def check_survival_target(model: Any, sample: Sample) -> None:
    """Refuse to give a model from scikit-survival anything but records of an event and a time, and the reverse."""
    last, records = _predictor(model), sample.y is not None and survival_fields(sample.target) is not None
    plain = records and library_of(last) == "sklearn" and not hasattr(last, "regressor")
    if plain and getattr(tags_of(last), "estimator_type", None) in ("classifier", "regressor"):
        raise ValueError(
            f"A y of events and times needs a survival model. Got {type(last).__name__}. "
            "Use one from scikit-survival, such as CoxPHSurvivalAnalysis."
        )
    if library_of(last) == "sksurv" and hasattr(last, "predict") and not records:
        got = "y=None" if sample.y is None else f"{sample.target.dtype} values of shape {sample.target.shape}"
        raise ValueError(
            f"A survival model needs a y of records, each a boolean event and a time. Got {got}. "
            "Build one with sksurv.util.Surv.from_arrays(event, time)."
        )


def risks_by(fitted: Any, X: Any, time: float) -> Array:
    """Each row's probability of the event by this time. Whole curves are large, so a few rows are read at once."""
    steps, last = unwrap(fitted)
    for step in steps:
        X = X if hasattr(step, "fit_resample") else step.transform(X)
    if not hasattr(last, "unique_times_"):  # One of scikit-survival's wrappers that change ``score``.
        return risks_by(last.estimator_, X, time)
    count, times = n_rows(X), last.unique_times_
    if not (passed := int(np.searchsorted(times, time, "right"))):
        return np.zeros(count)
    blocks = np.array_split(np.arange(count), min(count, 1 + count * len(times) // _VALUES_AT_ONCE))
    curves = (last.predict_survival_function(take(X, rows), return_array=True) for rows in blocks)
    return np.concatenate([1 - some[:, passed - 1] for some in curves])


def _predictor(model: Any) -> Any:
    """The model inside any pipelines, searches and wrappers of ``score``."""
    last = final_step(model)
    wraps = library_of(last) in ("sklearn", "sksurv") and not hasattr(last, "n_estimators")
    return _predictor(last.estimator) if wraps and getattr(last, "estimator", None) is not None else last
