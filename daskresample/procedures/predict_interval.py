"""Prediction intervals for new rows, by jackknife+ and CV+."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_share
from daskresample.core.errors import Message
from daskresample.core.plan import Partial, Plan
from daskresample.core.rows import Array, as_rows, check_aligned
from daskresample.core.run import Run
from daskresample.core.sample import Sample, check_sample, with_columns_of
from daskresample.core.types import CV, Estimator, Rows
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.predict_new import PredictNew
from daskresample.inference.conformal import fewest_rows, plus_interval, tail_rank
from daskresample.planning.model_task import ModelTask
from daskresample.planning.prediction import check_design, check_enough, check_regression
from daskresample.reducers import CONCATENATE
from daskresample.results.prediction import PredictionResult
from daskresample.shortcuts.dispatch import accelerate


def predict_interval(
    model: Estimator,
    X: Rows,
    y: Rows,
    X_new: Rows,
    *,
    level: float = 0.9,
    cv: CV = "loo",
    groups: Rows | None = None,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> PredictionResult:
    """Predict new rows, each with an interval for its true value, by jackknife+ or CV+.

    From Barber, Candès, Ramdas and Tibshirani (2021), "Predictive inference with the jackknife+". Over new rows
    that are exchangeable with the old, the intervals cover about ``level`` of the values, whatever the model.

    Args:
        model: A regressor. Every step of it is refitted in every fold.
        X: The features to fit on.
        y: Their target, which is one column of numbers.
        X_new: The rows to predict, with the columns of ``X``.
        level: The share of true values that the intervals should cover.
        cv: ``"loo"`` for jackknife+. For CV+, a number of folds, or any splits that hold out each row once.
        groups: A label per row. Groups are left out whole, so the intervals are for rows of new groups.
        seed: Fixes the folds, and any ``random_state`` that is ``None``. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and fit nothing yet.

    Returns:
        The arrays ``prediction``, from a fit on all the rows, ``low`` and ``high``.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If the model is no regressor of one column, the rows are too few for the level, the splits do
            not hold out each row once, or folds times new rows are over 100 million.
        DrawError: If a fit fails, unless the engine skips failures.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> X, y = load_diabetes(return_X_y=True)
        >>> result = dr.predict_interval(Ridge(0.1), X[:300], y[:300], X[300:])
        >>> print(((result.low <= y[300:]) & (y[300:] <= result.high)).mean() > 0.85)
        True
    """
    level, sample = check_share("level", level, 0.9), check_sample(X, y, groups=groups)
    task = ModelTask(model, sample, None, groups, True, seed)
    check_regression(task)
    splits, design = task.bind(cv)
    rows = with_columns_of(sample.X, as_rows("X_new", X_new), "X_new")
    count = check_aligned(X_new=rows)
    check_design(splits, count)
    check_enough(sample.n_rows, level)
    if sample.groups is not None and not tail_rank(n_groups := int(sample.groups.max()) + 1, level):
        raise ValueError(
            f"For new groups, level={level} needs at least {fewest_rows(level):,} groups. Got {n_groups}. "
            "Lower the level, or leave groups out if the new rows belong to these same groups."
        )
    whole = replace(sample, test=Sample(rows, np.repeat(sample.target[:1], count), count))
    folds = FitPredict(task.fitter, task.seed, ("label",))
    identity = {"procedure": "prediction interval", **whole.identity(), **task.fitter.identity(), "cv": design}

    def prediction() -> Array:
        fitted = task.fitter.fit(sample, every := np.arange(sample.n_rows), task.seed, 0)
        try:
            return folds.predict(fitted, whole.held_out, np.arange(count), every, ["label"])["label"]
        except (TypeError, ValueError) as error:
            raise ValueError(Message("The model must be able to predict X_new. Got: ", error)) from error

    def finish(partials: list[Partial], run: Run) -> PredictionResult:
        (found,) = partials
        check_enough(len(found["rows"]), level)
        ends = plus_interval(found["new"], found["sizes"], sample.target[found["rows"]] - found["label"], level)
        index = rows.index if isinstance(rows, pd.DataFrame | pd.Series) else None
        predicted = prediction() if early is None else early
        return PredictionResult(predicted, *ends, level, splits, index, run, task.subject)

    early = None if lazy else prediction()  # A model that cannot predict X_new is refused before the folds.
    plan = Plan(whole, splits, PredictNew(folds), CONCATENATE, task.seed, identity, accelerate)
    return execute([plan], finish, engine, lazy)
