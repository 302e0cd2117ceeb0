"""Cross-validation: k-fold, leave-one-out and holdouts."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from daskresample import collections
from daskresample.core.arguments import check_choice
from daskresample.core.sample import check_sample
from daskresample.core.types import CV, Column, Estimator, Metrics, Rows
from daskresample.engine.settings import Engine
from daskresample.planning.cross_validation import check_nothing_split, validate
from daskresample.planning.model_task import ModelTask
from daskresample.planning.own_data import own_data
from daskresample.results.cross_validation import CrossValidationResult
from daskresample.schemes.holdout import FixedTest, Holdout


def cross_validate(
    model: Estimator,
    X: Rows | None = None,
    y: Rows | None = None,
    *,
    cv: CV = 10,
    metric: Metrics | None = None,
    groups: Column | None = None,
    weights: ArrayLike | None = None,
    strata: Rows | None = None,
    params: Mapping[str, object] | None = None,
    aggregate: str = "auto",
    train_scores: bool = False,
    extract: Callable[[Any], object] | None = None,
    fit_weights: bool = True,
    approximate: bool = False,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> CrossValidationResult:
    """Estimate how well a model predicts rows that it was not fitted on.

    ``X`` and ``y`` may be Dask frames or arrays, which are read a partition at a time. ``groups`` and ``weights`` may
    then name columns of ``X``. The manual's "Larger than memory" lists the models and options that apply.

    Args:
        model: Anything scikit-learn can clone. Every step of it is refitted in every fold. Or a model of
            statsmodels, which needs no ``X`` and ``y``; ``groups``, ``weights`` and ``strata`` may then name columns.
        X: The features: an array, a pandas or Polars frame, a sparse matrix or a list.
        y: The target. Without one, the metric is the model's own ``score``.
        cv: A number of shuffled folds (stratified for classifiers in memory), ``"loo"``, a scheme, a
            scikit-learn splitter, or a list of ``(train, test)`` pairs.
        metric: A name, a scikit-learn scorer or scorer name, a loss ``(y_true, y_pred)``, a ``Metric``, or a
            list or dict of these. The first is the main one. By default ``"mse"`` or ``"error_rate"``.
        groups: A label per row. A group's rows stay together, in searches inside the model too.
        weights: A sampling weight per row. They reach the scores and the final step's fit.
        strata: A label per row, by which the splits are stratified in place of the classes.
        params: Further keywords for the model's ``fit``. Those with an entry per row are sliced with the rows.
        aggregate: ``"folds"`` averages the folds' scores, and ``"pooled"`` scores all the predictions
            together. ``"auto"`` is the first, unless the metric is undefined on a fold, a fold is too small for
            it, it is the calibration slope, or it is R² and most folds are one group.
        train_scores: Whether to score each fold's training rows too.
        extract: Called on each fitted model; the result's ``extracted`` lists what it returned.
        fit_weights: ``False`` keeps the weights from the fit.
        approximate: Allows a shortcut that equals refits in distribution only: LOOCV of a forest or of bagging from
            out-of-bag members. The result says when one was used.
        seed: Fixes the folds, and any ``random_state`` that is ``None``. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and fit nothing yet.

    Returns:
        The estimate with its interval, each fold's scores, and the held-out predictions.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If the data, splits, metrics and model do not suit each other. Nothing is fitted then.
        DrawError: If a fit fails, unless the engine skips failures.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> X, y = load_diabetes(return_X_y=True)
        >>> dr.cross_validate(Ridge(0.1), X, y, cv=5, metric=["rmse", "r2"]).scores.shape
        (5, 2)
    """
    if own := own_data(model, X, y):
        model, X, y, extract = own.models, own.X, own.y, own.extract(extract)
        groups, weights, strata = own.columns(groups=groups, weights=weights, strata=strata)
    if data := collections.of(X, y, groups, weights):
        options = collections.Options(metric, fit_weights, seed, engine, lazy).without(strata=strata, params=params)
        return collections.cross_validate(model, data, options, cv, aggregate, train_scores, extract)
    sample = check_sample(X, y, groups=groups, weights=weights, strata=strata, params=params)
    task = ModelTask(model, sample, metric, groups, fit_weights, seed)
    outputs = aggregate, train_scores, extract, engine, lazy
    return validate(task, task.bind(cv, aggregate), *outputs, check_choice("approximate", approximate, (False, True)))


def loocv(
    model: Estimator,
    X: Rows | None = None,
    y: Rows | None = None,
    *,
    metric: Metrics | None = None,
    groups: Column | None = None,
    weights: ArrayLike | None = None,
    strata: Rows | None = None,
    params: Mapping[str, object] | None = None,
    aggregate: str = "auto",
    train_scores: bool = False,
    extract: Callable[[Any], object] | None = None,
    fit_weights: bool = True,
    approximate: bool = False,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> CrossValidationResult:
    """Leave each row out in turn, or with ``groups`` each group.

    An exact shortcut replaces the refits where one applies; ``run.shortcut`` and ``run.declined`` say so. Where a
    classifier's predictions may be an artefact of leaving one out, five more fits check them, and the result says so.

    ``X`` and ``y`` may be Dask frames or arrays, which are read a partition at a time. ``groups`` and ``weights`` may
    then name columns of ``X``. The manual's "Larger than memory" lists the models and options that apply.

    Args:
        model: Anything scikit-learn can clone. Every step of it is refitted in every fold. Or a model of
            statsmodels, which needs no ``X`` and ``y``; ``groups``, ``weights`` and ``strata`` may then name columns.
        X: The features: an array, a pandas or Polars frame, a sparse matrix or a list.
        y: The target. Without one, the metric is the model's own ``score``.
        metric: A name, a scikit-learn scorer or scorer name, a loss ``(y_true, y_pred)``, a ``Metric``, or a
            list or dict of these. The first is the main one. By default ``"mse"`` or ``"error_rate"``.
        groups: A label per row. A group's rows stay together, in searches inside the model too.
        weights: A sampling weight per row. They reach the scores and the final step's fit.
        strata: Ignored for leave-one-out.
        params: Further keywords for the model's ``fit``. Those with an entry per row are sliced with the rows.
        aggregate: ``"folds"`` averages the folds' scores, and ``"pooled"`` scores all the predictions
            together. ``"auto"`` is the first, unless the metric is undefined on a fold, a fold is too small for
            it, it is the calibration slope, or it is R² and most folds are one group.
        train_scores: Whether to score each fold's training rows too.
        extract: Called on each fitted model; the result's ``extracted`` lists what it returned.
        fit_weights: ``False`` keeps the weights from the fit.
        approximate: Allows a shortcut that equals refits in distribution only: LOOCV of a forest or of bagging from
            out-of-bag members. The result says when one was used.
        seed: Fixes any ``random_state`` that is ``None``. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and fit nothing yet.

    Returns:
        The estimate with its interval, each fold's scores, and the held-out predictions.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If the data, splits, metrics and model do not suit each other. Nothing is fitted then.
        DrawError: If a fit fails, unless the engine skips failures.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> X, y = load_diabetes(return_X_y=True)
        >>> round(dr.loocv(Ridge(0.1), X, y).estimate)
        3005
    """
    return cross_validate(**locals(), cv="loo")


def holdout(
    model: Estimator,
    X: Rows | None = None,
    y: Rows | None = None,
    *,
    test_size: float | int = 0.5,
    repeats: int = 1,
    test: tuple[Rows, ...] | None = None,
    metric: Metrics | None = None,
    groups: Column | None = None,
    weights: ArrayLike | None = None,
    strata: Rows | None = None,
    params: Mapping[str, object] | None = None,
    aggregate: str = "auto",
    train_scores: bool = False,
    extract: Callable[[Any], object] | None = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> CrossValidationResult:
    """Score a model on random holdouts, or on a fixed test set.

    ``X`` and ``y`` may be Dask frames or arrays, which are read a partition at a time. ``groups`` and ``weights`` may
    then name columns of ``X``. The manual's "Larger than memory" lists the models and options that apply.

    Args:
        model: Anything scikit-learn can clone. Every step of it is refitted in every fold. Or a model of
            statsmodels, which needs no ``X`` and ``y``; ``groups``, ``weights`` and ``strata`` may then name columns.
        X: The features: an array, a pandas or Polars frame, a sparse matrix or a list.
        y: The target. Without one, the metric is the model's own ``score``.
        test_size: The share to hold out, or a whole number of rows. With groups it counts groups.
        repeats: How many random splits to make.
        test: A fixed ``(X, y)``, or with weights ``(X, y, weights)``. The model is then fitted on all of ``X``.
        metric: A name, a scikit-learn scorer or scorer name, a loss ``(y_true, y_pred)``, a ``Metric``, or a
            list or dict of these. The first is the main one. By default ``"mse"`` or ``"error_rate"``.
        groups: A label per row. A group's rows stay together, in searches inside the model too.
        weights: A sampling weight per row. They reach the scores and the final step's fit.
        strata: A label per row, by which the splits are stratified in place of the classes.
        params: Further keywords for the model's ``fit``. Those with an entry per row are sliced with the rows.
        aggregate: ``"folds"`` averages the folds' scores, and ``"pooled"`` scores all the predictions
            together. ``"auto"`` is the first, unless the metric is undefined on a fold, a fold is too small for
            it, it is the calibration slope, or it is R² and most folds are one group.
        train_scores: Whether to score each fold's training rows too.
        extract: Called on each fitted model; the result's ``extracted`` lists what it returned.
        fit_weights: ``False`` keeps the weights from the fit.
        seed: Fixes the splits, and any ``random_state`` that is ``None``. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and fit nothing yet.

    Returns:
        The estimate with its interval, each fold's scores, and the held-out predictions.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If the data, splits, metrics and model do not suit each other. Nothing is fitted then.
        DrawError: If a fit fails, unless the engine skips failures.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> X, y = load_diabetes(return_X_y=True)
        >>> len(dr.holdout(Ridge(0.1), X, y, test_size=100).to_frame())
        100
    """
    scheme = Holdout(test_size, repeats=repeats)
    if own := own_data(model, X, y, test):
        model, X, y, extract = own.models, own.X, own.y, own.extract(extract)
        groups, weights, strata = own.columns(groups=groups, weights=weights, strata=strata)
    if data := collections.of(X, y, groups, weights):
        options = collections.Options(metric, fit_weights, seed, engine, lazy).without(strata=strata, params=params)
        return collections.cross_validate(model, data, options, scheme, aggregate, train_scores, extract, test)
    sample = check_sample(X, y, groups=groups, weights=weights, strata=strata, test=test, params=params)
    task = ModelTask(model, sample, metric, groups, fit_weights, seed)
    if sample.test is None:
        design = task.bind(scheme, aggregate)
    else:
        check_nothing_split(scheme, strata is not None, groups is not None and not task.fitter.splits_inside)
        design = FixedTest(sample.n_rows, sample.test.n_rows), "fixed test"
        task.adopt(design[0], aggregate)
    return validate(task, design, aggregate, train_scores, extract, engine, lazy)
