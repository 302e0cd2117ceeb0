"""The score of a model against the number of rows that it is fitted on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from daskresample.core.errors import DrawError
from daskresample.core.plan import Partial
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.core.types import CV, Estimator, Metrics, Rows
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.fit_predict import FitPredict, responses_of
from daskresample.evaluators.fold_predictions import FoldPredictions
from daskresample.planning.model_task import ModelTask, fold_plan
from daskresample.results.cross_validation import CrossValidationResult
from daskresample.results.learning_curve import LearningCurveResult
from daskresample.schemes.training_sizes import training_sizes


def learning_curve(
    model: Estimator,
    X: Rows,
    y: Rows | None = None,
    *,
    sizes: int | Sequence[float] | ArrayLike = 5,
    cv: CV = 10,
    metric: Metrics | None = None,
    groups: Rows | None = None,
    weights: ArrayLike | None = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> LearningCurveResult:
    """Cross-validate a model on growing parts of each training set, to see whether more data would help.

    The parts are random, of whole groups, and stratified for classifiers. In a time-ordered design they are the
    latest rows. Every size is scored on the same held-out rows.

    Args:
        model: Anything scikit-learn can clone.
        X: The features: an array, a pandas or Polars frame, a sparse matrix or a list.
        y: The target. Without one, the metric is the model's own ``score``.
        sizes: How many sizes, evenly spaced from a tenth of each training set, or from where a classifier first has
            two classes, to all of it. Or a list of shares, or of whole numbers of rows, which with groups count groups.
        cv: The splits, in any form that ``cross_validate`` takes.
        metric: One or several, as for ``cross_validate``. The first is the main one.
        groups: A label per row. A group's rows stay together.
        weights: A sampling weight per row. They reach the scores and the final step's fit.
        fit_weights: ``False`` keeps the weights from the fit.
        seed: Fixes the folds, the parts, and any ``random_state`` that is ``None``. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and fit nothing yet.

    Returns:
        A result whose ``table`` has a row per size, with ``training``, ``validation``, ``low`` and ``high``.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If a size is larger than a training set, or the data, splits, metrics and model do not suit
            each other.
        DrawError: If a fit fails, as it may on few rows, unless the engine skips failures.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> curve = dr.learning_curve(Ridge(0.1), *load_diabetes(return_X_y=True), sizes=[30, 100, 300])
        >>> curve.table["validation"].is_monotonic_decreasing
        True
    """
    task = ModelTask(model, check_sample(X, y, groups=groups, weights=weights), metric, groups, fit_weights, seed)
    splits, design = task.bind(cv)
    sample, measures = task.sample, task.measures
    scheme = training_sizes(sizes, splits, task.layout(task.stratifying), task.seed)
    evaluator = FitPredict.only_for(task.fitter, task.seed, measures, on_train=measures[:1])
    evaluator = replace(evaluator, responses=tuple(responses_of(measures)))  # A checkpoint's key has this order.

    def finish(partials: list[Partial], run: Run) -> LearningCurveResult:
        found, count, points = FoldPredictions.read(partials[0]), splits.n_draws, []
        for at in range(len(scheme.sizes)):
            own = scheme.of_size(at)
            part = found.between(at * count, (at + 1) * count)
            validation, training = None, np.nan
            if len(part.folds):
                held = evaluator.held_out(part.partial(), sample, own.paired)
                validation = CrossValidationResult(held, measures, own, "auto", replace(run, failures=[]))
                training = np.ma.masked_invalid(part.per_fold["train_scores"]).mean(axis=0).filled(np.nan)[0]
            points.append((scheme.mean_rows(at), training, validation))
        return LearningCurveResult(points, measures, splits.label, run, task.subject)

    plan = fold_plan(evaluator, sample, scheme, ("learning curve", design, scheme.sizes))
    try:
        return execute([plan], finish, engine, lazy)
    except DrawError as error:
        at = error.draw // splits.n_draws
        if isinstance(error.failure.error, TimeoutError) or at == len(scheme.sizes) - 1:
            raise
        remedy = (
            f"It is of the size with {scheme.mean_rows(at):,} rows. If those are too few for the model, pass larger "
            "sizes, such as sizes=[0.5, 0.75, 1.0]."
        )
        raise DrawError(error.failure, remedy) from error.failure.error
