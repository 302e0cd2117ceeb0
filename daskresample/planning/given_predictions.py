"""Reads the predictions that ``bootstrap_score`` is given, in the form that each metric needs."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array
from daskresample.core.sample import Sample, flat
from daskresample.evaluators.fixed_scores import Scores
from daskresample.metrics.describe import named_class
from daskresample.metrics.measure import Measure, Scored
from daskresample.statistics.output_shape import OutputShape

RESPONSES = ("label", "probability", "decision")
_NEEDS = {
    "label": "predictions like y_true, one for each of its values",
    "probability": "probabilities from 0 to 1, of the later class or with a column per class",
    "decision": "scores, for the later class or with a column per class",
}


def check_predictions(predictions: Any, classes: Array | None) -> Array:
    """The predictions as an array. Columns that are named for the classes are put in their order."""
    values, names = flat(predictions), list(map(str, getattr(predictions, "columns", ())))
    if classes is not None and len(names) == len(classes) > 1 and set(names) == set(map(str, classes)):
        values = values[:, [names.index(str(label)) for label in classes]]
    if bad := np.count_nonzero(~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)):
        raise ValueError(f"Every row needs a prediction. Got {bad:,} missing or infinite. Drop those rows.")
    return values


def _are_labels(values: Array) -> bool:
    return values.dtype.kind != "f" or not (values % 1).any()


def _is_numeric(values: Array) -> bool:
    return values.dtype.kind in "biuf"


def paired_with(
    measure: Measure, sample: Sample, values: Array, classes: Array | None, measures: Sequence[Measure]
) -> tuple[Measure, Scored]:
    """A measure with the predictions in the form that it reads."""
    target = sample.target
    classifying = measure.task == "classification" or measure.per_class or measure.response != "label"
    if measure.response == "model" or (classifying and not _are_labels(target)):
        got = "a scorer of fitted models" if measure.response == "model" else "continuous values in y_true"
        raise ValueError(f"{measure.name} cannot score these predictions. Got {got}. Choose another metric.")
    if measure.response != "label":
        assert classes is not None
        return measure, Scored(target, _by_class(measure, values, classes, measures), sample.weights, classes)
    comparable = _is_numeric(values) == _is_numeric(target) and (_are_labels(values) or not classifying)
    if (values.shape != target.shape or not comparable) and (measure.task == "regression" or classifying):
        raise ValueError(
            f"{measure.name} needs {_NEEDS['label']}. Got {values.dtype} of shape {values.shape}, such as "
            f"{values.flat[0]}. Pass what predict() gives, or turn probabilities into labels."
        )
    classes = np.union1d(classes, values) if classifying and classes is not None else None
    return measure, Scored(target, values, sample.weights, classes)


def _by_class(measure: Measure, values: Array, classes: Array, measures: Sequence[Measure]) -> Array:
    """Probabilities with a column per class. A measure of ranks takes any scores in their place."""
    shape, bounded = values.shape, measure.response == "probability" and not measure.ranks
    n_classes = len(classes)
    named = {measure.positive for measure in measures if named_class(measure) is not None}
    if len(shape) == 1 and len(named) > 1:
        raise ValueError(
            f"One column of predictions belongs to one class. Got metrics for {len(named)} positive classes. Pass a "
            "column per class, as predict_proba() gives."
        )
    if n_classes < 2:
        raise ValueError(
            f"{measure.name} needs two classes in y_true, and there is only one. Pass a test set that has both."
        )
    fits = shape[1:] == (n_classes,) or (len(shape) == 1 and (n_classes == 2 or measure.positive in named))
    if not (fits and _is_numeric(values)) or (bounded and not 0 <= values.min() <= values.max() <= 1):
        raise ValueError(
            f"{measure.name} needs {_NEEDS['probability' if bounded else 'decision']}. Got {values.dtype} of shape "
            f"{shape} for {n_classes} classes, from {values.min()} to {values.max()}. Pass what predict_proba() gives."
        )
    if measure.ranks and values.dtype.kind in "iu" and max(-int(values.min()), int(values.max())) > 2**53:
        values = np.unique(values, return_inverse=True)[1]  # As floats, neighbours would tie.
    values = values.astype(float)
    if values.ndim == 2:
        return values
    own = classes.tolist().index(named.pop()) if named else 1
    if measure.response != "probability" and n_classes == 2:
        return values if own else -values
    return np.where(np.arange(n_classes) == own, values[:, None], (1 - values[:, None]) / (n_classes - 1))


def output_shape(models: Sequence[Hashable], metrics: Sequence[str]) -> OutputShape:
    if models and len(metrics) > 1:
        return OutputShape.named(pd.MultiIndex.from_product([models, metrics], names=["model", "metric"]))
    if models:
        return OutputShape.named(pd.Index(models, name="model", tupleize_cols=False))
    return OutputShape.named(pd.Index(metrics, name="metric")) if len(metrics) > 1 else OutputShape()


def check_defined(bound_statistic: Scores) -> None:
    for (measure, _), value in zip(bound_statistic.pairs, bound_statistic.original[0], strict=True):
        if not np.isfinite(value):
            raise ValueError(f"{measure.name} must be finite on the test set. Got {value}. Choose another metric.")
