"""Intervals for a model's performance that pay for their accuracy in fits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from daskresample.core.arguments import check_choice, check_count
from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.core.types import Estimator, Metrics, Rows
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.intervals.evidence import ScoredFolds
from daskresample.intervals.nested import Repeat, conservative_z, nested_error
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure
from daskresample.planning.model_task import ModelTask, fold_plan
from daskresample.results.performance import PerformanceResult
from daskresample.schemes.nested_folds import NestedFolds
from daskresample.schemes.paired_halves import PairedHalves
from daskresample.schemes.splits import Layout


def performance_interval(
    model: Estimator,
    X: Rows,
    y: Rows | None = None,
    *,
    method: str = "nested",
    metric: Metrics | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    groups: Rows | None = None,
    weights: ArrayLike | None = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> PerformanceResult:
    """Estimate a model's score with an interval that allows for the overlap of training sets.

    Args:
        model: Anything scikit-learn can clone.
        X: The features: an array, a pandas or Polars frame, a sparse matrix or a list.
        y: The target. Without one, the metric is the model's own ``score``.
        method: ``"nested"`` is for the score of the model fitted on these very rows, and needs a metric that is a
            mean over rows (Bates, Hastie and Tibshirani 2024, "Cross-validation: what does it estimate and how
            well does it do it?"). ``"conservative_z"`` is for the mean score over training sets, takes any metric,
            and errs wide (Nadeau and Bengio 2003, "Inference for the generalization error").
        metric: One metric or several, as for ``cross_validate``. The first is the main one.
        folds: A test set is ``1 / folds`` of the rows or groups. By default 5, or 10 for ``"conservative_z"``.
        repeats: How many random partitions: by default 25 (375 fits), or 10 halvings (315 fits).
        groups: A label per row. A group's rows stay together, and count as one unit.
        weights: A sampling weight per row. They reach the scores and the final step's fit.
        fit_weights: ``False`` keeps the weights from the fit.
        seed: Fixes the folds, and any ``random_state`` that is ``None``. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and fit nothing yet.

    Returns:
        The ``estimate``, its ``se`` and its ``ci()``.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If the method does not suit the metric, or the data are too few for the folds.
        DrawError: If a fit fails, unless the engine skips failures.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> result = dr.performance_interval(Ridge(0.1), *load_diabetes(return_X_y=True), repeats=5)
        >>> result.ci().low < result.estimate < result.ci().high
        True
    """
    chosen = METHODS[check_choice("method", method, METHODS)]
    folds = chosen.folds if folds is None else check_count("folds", folds, least=3, most=1_000)
    repeats = chosen.repeats if repeats is None else check_count("repeats", repeats)
    sample = check_sample(X, y, groups=groups, weights=weights)
    task = ModelTask(model, sample, metric, groups, fit_weights, seed)
    task.refuse_totals("performance_interval")
    measures, splits = task.measures, chosen.splits(task.layout(task.fitter.classifying), folds, repeats, task.seed)
    task.adopt(splits)
    for measure in measures:
        if chosen.needs_losses and measure.losses is None:
            raise ValueError(
                f"method={method!r} needs a metric that is a mean over rows, such as 'mse', 'error_rate' or "
                f"'log_loss'. Got {measure.name}. Use method='conservative_z', which takes any metric."
            )
    evaluator = FitPredict.for_measures(task.fitter, task.seed, measures)
    plan = fold_plan(evaluator, task.sample, splits, {"interval": method, "folds": folds, "repeats": repeats})

    def finish(partials: list[Partial], run: Run) -> PerformanceResult:
        held = evaluator.held_out(partials[0], sample)
        figures = [chosen.figures(held, measure, splits) for measure in measures]
        evidence = [ScoredFolds(held, measure, splits, "pooled") for measure in measures if chosen.needs_losses]
        return PerformanceResult(measures, figures, method, splits.label, run, evidence, task.subject)

    return execute([plan], finish, engine, lazy)


def _nested(held: HeldOut, measure: Measure, splits: NestedFolds) -> tuple[float, float]:
    assert measure.losses is not None
    whole = np.flatnonzero(np.bincount(held.folds // len(splits.pairs)) == len(splits.pairs))
    if not len(whole):
        raise ValueError("Every repeat had a failed fit, so there is no interval. Fix the model's errors.")
    units = np.arange(splits.n_rows) if held.groups is None else held.groups
    weights = np.ones(splits.n_rows) if held.weights is None else held.weights
    losses = np.split(measure.losses(held.scored(measure)) * weights[held.rows], held.starts[1:])
    by_draw = dict(
        zip(held.folds.tolist(), zip(np.split(held.rows, held.starts[1:]), losses, strict=True), strict=True)
    )

    def repeats() -> Iterator[Repeat]:
        for repeat in whole:
            draws = [by_draw[repeat * len(splits.pairs) + at] for at in range(len(splits.pairs))]
            yield Repeat.of(splits.pairs, draws, units)

    return nested_error(repeats(), np.bincount(units, weights))


def _conservative_z(held: HeldOut, measure: Measure, splits: PairedHalves) -> tuple[float, float]:
    series, count = held.folds // splits.holdouts, splits.n_draws // splits.holdouts
    scores = held.fold_scores(measure)
    weights = np.where(np.isnan(scores), 0, held.fold_weights)
    lacking = np.isnan(scores[held.fold_weights > 0]).any() or held.too_small(measure)
    if (lacking and not measure.compares_within_folds) or measure.kind == "calibration_slope":
        means = _pooled_by_series(held, measure, series, count)
    else:
        with np.errstate(invalid="ignore"):
            means = np.bincount(series, np.where(weights, scores, 0) * weights, count) / np.bincount(
                series, weights, count
            )
    return conservative_z(means)


def _pooled_by_series(held: HeldOut, measure: Measure, series: Array, count: int) -> Array:
    if measure.response == "model":
        return np.full(count, np.nan)
    rows, labels = held.scored(measure), np.repeat(series, held.sizes)
    return np.array([measure.score(rows.take(labels == at)) if at in series else np.nan for at in range(count)])


class Method(NamedTuple):
    """A design with its defaults, and how an estimate and a standard error are read from its predictions."""

    splits: Callable[[Layout, int, int, int], Any]
    figures: Callable[[HeldOut, Measure, Any], tuple[float, float]]
    folds: int
    repeats: int
    needs_losses: bool


METHODS = {
    "nested": Method(NestedFolds, _nested, folds=5, repeats=25, needs_losses=True),
    "conservative_z": Method(PairedHalves, _conservative_z, folds=10, repeats=10, needs_losses=False),
}
