"""The bootstrap of test-set scores."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from daskresample.core.arguments import check_seed
from daskresample.core.plan import Partial
from daskresample.core.rows import Array, as_rows, check_aligned
from daskresample.core.run import Run
from daskresample.core.sample import Sample, check_sample, flat
from daskresample.core.types import Metrics, Rows
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.fixed_scores import Scores
from daskresample.intervals.of_rates import ScoreDifferences
from daskresample.intervals.of_statistics import unit_masses
from daskresample.metrics.describe import named_class
from daskresample.metrics.measure import Measure, Scored, Setting
from daskresample.metrics.resolve import resolve_metrics
from daskresample.planning.rare_classes import warn_of_rare_classes
from daskresample.planning.replication import Replication, population_of
from daskresample.results.bootstrap_score import ScoreBootstrapResult
from daskresample.results.subject import Subject
from daskresample.schemes.resamples import bind_scheme
from daskresample.statistics.output_shape import OutputShape

_RESPONSES = ("label", "probability", "decision")
_NEEDS = {
    "label": "predictions like y_true, one for each of its values",
    "probability": "probabilities from 0 to 1, of the later class or with a column per class",
    "decision": "scores, for the later class or with a column per class",
}


def bootstrap_score(
    y_true: Rows,
    predictions: Rows | Mapping[Any, Rows],
    metric: Metrics,
    *,
    resamples: int = 10_000,
    strata: Rows | None = None,
    groups: Rows | None = None,
    weights: ArrayLike | None = None,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> ScoreBootstrapResult:
    """Resample a test set, to see how sure a score is and whether one model beats another.

    Nothing is refitted, so the interval covers the choice of test rows, not that of training rows.

    Args:
        y_true: The true values or labels.
        predictions: What the metric reads: values, labels, or probabilities or scores of the later class or
            with a column per class in sorted order. If a ``Metric`` names a positive class, a single column is that
            class's. A dict of these by model name scores every model on the same resamples.
        metric: Any metric of ``cross_validate`` that reads predictions, or a list or dict of them.
        resamples: How many to draw.
        strata: A label per row. Each stratum keeps its size; pass ``y_true`` for a rare class.
        groups: A label per row. Whole groups are resampled.
        weights: A sampling weight per row.
        seed: Fixes the resamples. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and compute nothing yet.

    Returns:
        The scores with their intervals, and ``.difference(a, b)`` for two models.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If the predictions are not what the metric reads, or the score is not finite.
        DrawError: If a metric raises on a resample.

    Examples:
        >>> import daskresample as dr
        >>> low, high = dr.bootstrap_score([0, 1] * 25, [0, 1] * 25, "accuracy", resamples=500).ci()
        >>> round(low, 3), high
        (0.929, 1.0)
    """
    named = isinstance(predictions, Mapping)
    by_model = predictions if isinstance(predictions, Mapping) else {None: predictions}
    given = {name: as_rows("predictions", p) for name, p in by_model.items()}
    if not given or metric is None:
        raise ValueError("bootstrap_score needs predictions and a metric. Pass both, such as p and 'auc'.")
    y_true = as_rows("y_true", y_true)
    check_aligned(
        y_true=y_true, **{f"predictions[{name!r}]" if named else "predictions": given[name] for name in given}
    )
    sample = check_sample(y_true, y_true, strata=strata, groups=groups, weights=weights)
    classes = np.unique(sample.target) if sample.target.ndim == 1 else None
    arrays = [_check_predictions(values, classes) for values in given.values()]
    setting = Setting(sample.target, True, classes, _RESPONSES, sample.weights is not None)
    measures = resolve_metrics(metric, setting)
    pairs = [_pair(measure, sample, values, classes, measures) for values in arrays for measure in measures]
    models, metrics = list(given) if named else [], [measure.name for measure in measures]
    bound_statistic = Scores(pairs, _output_shape(models, metrics))
    bound = bind_scheme(None, population_of(sample, groups), resamples, check_seed(seed))
    doubts = warn_of_rare_classes([(m, rows.y, rows.prediction) for m, rows in pairs], bound.units, absent=0.368)
    identity = {"procedure": "bootstrap_score", **sample.identity(), "predictions": arrays}
    identity["metrics"] = [measure.key for measure in measures]
    replication = Replication(bound_statistic, bound, identity, check_engine(engine))
    if not lazy:
        _check_defined(bound_statistic)

    def finish(partials: list[Partial], run: Run) -> ScoreBootstrapResult:
        _check_defined(bound_statistic)
        left_out = replication.left_out(partials[1:])
        resampled = replication.resampled(", ".join(metrics), partials[0], setting.weighted, left_out)
        limits = np.array([measure.limits for measure, _ in pairs]).T
        resampled = replace(resampled, measures=measures, doubts=doubts, limits=tuple(limits))
        design = bound.units.sizes, unit_masses(bound_statistic, bound)
        paired, subject = ScoreDifferences(bound_statistic, bound.units), Subject.of([], replace(sample, X=None))
        return ScoreBootstrapResult(resampled, models, metrics, left_out, run, design, paired, subject)

    return execute(replication.plans_for_bca(), finish, engine, lazy)


def _check_predictions(predictions: Any, classes: Array | None) -> Array:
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


def _pair(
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
    shape, chances = values.shape, measure.response == "probability" and not measure.ranks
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
    if not (fits and _is_numeric(values)) or (chances and not 0 <= values.min() <= values.max() <= 1):
        raise ValueError(
            f"{measure.name} needs {_NEEDS['probability' if chances else 'decision']}. Got {values.dtype} of shape "
            f"{shape} for {n_classes} classes, from {values.min()} to {values.max()}. Pass what predict_proba() gives."
        )
    values = values.astype(float)
    if values.ndim == 2:
        return values
    own = classes.tolist().index(named.pop()) if named else 1
    if measure.response != "probability" and n_classes == 2:
        return values if own else -values
    return np.where(np.arange(n_classes) == own, values[:, None], (1 - values[:, None]) / (n_classes - 1))


def _output_shape(models: Sequence[Hashable], metrics: Sequence[str]) -> OutputShape:
    if models and len(metrics) > 1:
        return OutputShape.named(pd.MultiIndex.from_product([models, metrics], names=["model", "metric"]))
    if models:
        return OutputShape.named(pd.Index(models, name="model", tupleize_cols=False))
    return OutputShape.named(pd.Index(metrics, name="metric")) if len(metrics) > 1 else OutputShape()


def _check_defined(bound_statistic: Scores) -> None:
    for (measure, _), value in zip(bound_statistic.pairs, bound_statistic.original[0], strict=True):
        if not np.isfinite(value):
            raise ValueError(f"{measure.name} must be finite on the test set. Got {value}. Choose another metric.")
