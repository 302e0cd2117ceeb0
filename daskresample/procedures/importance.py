"""How much a model's held-out score owes to each feature."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daskresample.core.arguments import check_choice, check_count
from daskresample.core.columns import as_table, column_names
from daskresample.core.plan import Evaluator, Partial, Plan, Scheme
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.core.types import CV, Estimator, OneMetric, Rows
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.importance import DropColumns, PermuteColumns, Refits, censoring_weights
from daskresample.planning.importance import check_measure, read_features
from daskresample.planning.model_task import ModelTask
from daskresample.reducers import CONCATENATE
from daskresample.results.importance import ImportanceResult
from daskresample.shortcuts.dispatch import accelerate

MAX_REPEATS = 1_000


def importance(
    model: Estimator,
    X: Rows,
    y: Rows | None = None,
    *,
    cv: CV = 10,
    method: str = "permutation",
    features: Sequence[Hashable] | Mapping[Any, Sequence[Hashable]] | None = None,
    repeats: int = 5,
    metric: OneMetric | None = None,
    groups: Rows | None = None,
    weights: ArrayLike | None = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> ImportanceResult:
    """Measure how much of a model's held-out score is lost without each column of ``X``.

    The columns are the input's own, before any steps of a pipeline.

    Args:
        model: Anything scikit-learn can clone.
        X: The features: a 2-D array, a pandas or Polars frame, or a sparse matrix.
        y: The target. Without one, the metric is the model's own ``score``.
        cv: The splits, in any form that ``cross_validate`` takes. Each fold must hold enough for the metric.
        method: ``"permutation"`` shuffles a column and keeps the fit, so it says what that model leans on (Breiman
            2001, "Random forests"). ``"drop"`` refits without it, so it says what no other column can replace.
        features: The columns to measure, by name or position; by default all. A dict of lists of columns measures
            each list as a whole, as suits related columns.
        repeats: How many shuffles of each column to average, for ``"permutation"``.
        metric: One metric, in any form that ``cross_validate`` takes.
        groups: A label per row. A group's rows stay together.
        weights: A sampling weight per row. They reach the scores and the final step's fit.
        fit_weights: ``False`` keeps the weights from the fit.
        seed: Fixes the folds, the shuffles, and any ``random_state`` that is ``None``. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and fit nothing yet.

    Returns:
        A result whose ``table`` has each feature's ``importance``, ``low`` and ``high``. Positive means useful.

    Raises:
        TypeError: If ``X`` is no table of columns.
        ValueError: If a feature is no column, there are several metrics, or the folds are too small for the metric.
        DrawError: If a fit fails, unless the engine skips failures.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> dr.importance(Ridge(0.1), X, y).table["importance"].idxmax()
        'bmi'
    """
    check_choice("method", method, ("permutation", "drop"))
    repeats = check_count("repeats", repeats, most=MAX_REPEATS)
    sample = check_sample(X, y, groups=groups, weights=weights)
    task = ModelTask(model, replace(sample, X=as_table(sample.X)), metric, groups, fit_weights, seed)
    splits, design = task.bind(cv)
    sample, measure = task.sample, check_measure(task, splits)
    names, columns = read_features(features, column_names(sample.X))
    folds = FitPredict.only_for(task.fitter, task.seed, [measure])
    identity = {"procedure": "importance", **sample.identity(), **task.fitter.identity(), "cv": design}
    identity |= {"metric": measure.key, "features": columns, "repeats": repeats if method != "drop" else method}
    if (known := censoring_weights(measure, sample, splits)) is not None:
        identity["censoring"] = "of all held-out rows"
    scheme: Scheme = splits
    evaluator: Evaluator = PermuteColumns(folds, measure, columns, repeats, known)
    if method == "drop":
        scheme = Refits(splits, check_count("features * folds", (len(columns) + 1) * splits.n_draws))
        evaluator = DropColumns(folds, measure, columns, known)
    plan = Plan(sample, scheme, evaluator, CONCATENATE, task.seed, identity, accelerate)

    def finish(partials: list[Partial], run: Run) -> ImportanceResult:
        scores = np.full((scheme.n_draws, partials[0]["scores"].shape[1]), np.nan)
        scores[partials[0]["draws"]] = partials[0]["scores"]
        by_fold = scores.reshape(-1, splits.n_draws).T if method == "drop" else scores
        return ImportanceResult(names, by_fold, method, measure, splits, sample.weights, run, task.subject)

    return execute([plan], finish, engine, lazy)
