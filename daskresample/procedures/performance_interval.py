"""Intervals for a model's performance that pay for their accuracy in fits."""

from __future__ import annotations

from numpy.typing import ArrayLike

from daskresample.core.arguments import check_choice, check_count
from daskresample.core.plan import Partial
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.core.types import Estimator, Metrics, Rows
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.intervals.evidence import ScoredFolds
from daskresample.intervals.of_performance import METHODS
from daskresample.planning.model_task import ModelTask, fold_plan
from daskresample.results.performance import PerformanceResult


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
