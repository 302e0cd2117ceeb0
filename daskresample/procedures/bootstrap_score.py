"""The bootstrap of test-set scores."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daskresample.core.arguments import check_seed
from daskresample.core.plan import Partial
from daskresample.core.rows import as_rows, check_aligned
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.core.types import Metrics, Rows
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.fixed_scores import Scores
from daskresample.intervals.of_rates import ScoreDifferences
from daskresample.intervals.of_statistics import unit_masses
from daskresample.metrics.measure import Setting
from daskresample.metrics.resolve import resolve_metrics
from daskresample.planning.given_predictions import (
    RESPONSES,
    check_defined,
    check_predictions,
    output_shape,
    paired_with,
)
from daskresample.planning.rare_classes import warn_of_rare_classes
from daskresample.planning.replication import Replication, population_of
from daskresample.results.bootstrap_score import ScoreBootstrapResult
from daskresample.results.subject import Subject
from daskresample.schemes.resamples import bind_scheme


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
    arrays = [check_predictions(values, classes) for values in given.values()]
    setting = Setting(sample.target, True, classes, RESPONSES, sample.weights is not None)
    measures = resolve_metrics(metric, setting)
    pairs = [paired_with(measure, sample, values, classes, measures) for values in arrays for measure in measures]
    models, metrics = list(given) if named else [], [measure.name for measure in measures]
    bound_statistic = Scores(pairs, output_shape(models, metrics))
    bound = bind_scheme(None, population_of(sample, groups), resamples, check_seed(seed))
    doubts = warn_of_rare_classes([(m, rows.y, rows.prediction) for m, rows in pairs], bound.units, absent=0.368)
    identity = {"procedure": "bootstrap_score", **sample.identity(), "predictions": arrays}
    identity["metrics"] = [measure.key for measure in measures]
    replication = Replication(bound_statistic, bound, identity, check_engine(engine))
    if not lazy:
        check_defined(bound_statistic)

    def finish(partials: list[Partial], run: Run) -> ScoreBootstrapResult:
        check_defined(bound_statistic)
        left_out = replication.left_out(partials[1:])
        resampled = replication.resampled(", ".join(metrics), partials[0], setting.weighted, left_out)
        limits = np.array([measure.limits for measure, _ in pairs]).T
        resampled = replace(resampled, measures=measures, doubts=doubts, limits=tuple(limits))
        design = bound.units.sizes, unit_masses(bound_statistic, bound)
        paired, subject = ScoreDifferences(bound_statistic, bound.units), Subject.of([], replace(sample, X=None))
        return ScoreBootstrapResult(resampled, models, metrics, left_out, run, design, paired, subject)

    return execute(replication.plans_for_bca(), finish, engine, lazy)
