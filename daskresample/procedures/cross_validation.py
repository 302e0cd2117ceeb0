"""Cross-validation: k-fold, leave-one-out and holdouts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from daskresample.core.arguments import check_choice, check_seed
from daskresample.core.plan import Partial, Plan
from daskresample.core.rows import warn_of_crossed_groups
from daskresample.core.run import Run
from daskresample.core.sample import Sample, check_sample
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.metrics.held_out import AGGREGATES, check_aggregate
from daskresample.metrics.resolve import resolve_metrics
from daskresample.reducers import CONCATENATE
from daskresample.results.cross_validation import CrossValidationResult
from daskresample.schemes.cv import bind_cv
from daskresample.schemes.holdout import FixedTest, Holdout
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.dispatch import accelerate, approximated


def cross_validate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = 10,
    metric: Any = None,
    groups: Any = None,
    weights: Any = None,
    aggregate: str = "auto",
    train_scores: bool = False,
    extract: Callable[[Any], Any] | None = None,
    fit_weights: bool = True,
    approximate: bool = False,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> CrossValidationResult:
    """Estimate how well a model predicts rows that it was not fitted on.

    Args:
        model: Anything scikit-learn can clone. Every step of it is refitted in every fold.
        X: The features: an array, a pandas or Polars frame, a sparse matrix or a list.
        y: The target. Without one, the metric is the model's own ``score``.
        cv: A number of shuffled folds (stratified for classifiers), ``"loo"``, a scheme, a scikit-learn
            splitter, or a list of ``(train, test)`` pairs.
        metric: A name, a scikit-learn scorer or scorer name, a loss ``(y_true, y_pred)``, a ``Metric``, or a
            list or dict of these. The first is the main one. By default ``"mse"`` or ``"error_rate"``.
        groups: A label per row. A group's rows stay together, in searches inside the model too.
        weights: A sampling weight per row. They reach the scores and the final step's fit.
        aggregate: ``"folds"`` averages the folds' scores, and ``"pooled"`` scores all the predictions
            together. ``"auto"`` is the first, unless the metric is undefined on a fold or a fold
            is too small for it.
        train_scores: Whether to score each fold's training rows too.
        extract: Called on each fitted model; the result's ``extracted`` lists what it returned.
        fit_weights: ``False`` keeps the weights from the fit.
        approximate: Allows a shortcut that equals refits in distribution only: LOOCV of a forest or of bagging from
            out-of-bag members. The result says when one was used.
        seed: Fixes the folds, and any ``random_state`` that is ``None``. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and fit nothing yet.
    """
    sample = check_sample(X, y, groups=groups, weights=weights)
    warn_of_crossed_groups(sample.groups, groups)
    fitter, seed = Fitter(model, sample, fit_weights=fit_weights), check_seed(seed)
    design = bind_cv(cv, sample, fitter.classifying, seed, groups)
    options = metric, aggregate, train_scores, extract, seed, engine, lazy
    return _validate(fitter, sample, groups, design, *options, check_choice("approximate", approximate, (False, True)))


def loocv(model: Any, X: Any, y: Any = None, **options: Any) -> CrossValidationResult:
    """Leave each row out in turn, or with ``groups`` each group.

    An exact shortcut replaces the refits where one applies; ``run.shortcut`` and ``run.declined`` say so.
    The options are those of ``cross_validate``, without ``cv``.
    """
    if "cv" in options:
        raise TypeError(f"loocv fixes the scheme. Got cv={options['cv']!r}. Call cross_validate for another one.")
    return cross_validate(model, X, y, cv="loo", **options)


def holdout(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    test_size: float | int = 0.5,
    repeats: int = 1,
    test: tuple[Any, ...] | None = None,
    metric: Any = None,
    groups: Any = None,
    weights: Any = None,
    aggregate: str = "auto",
    train_scores: bool = False,
    extract: Callable[[Any], Any] | None = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> CrossValidationResult:
    """Score a model on random holdouts, or on a fixed test set.

    The other arguments are those of ``cross_validate``.

    Args:
        test_size: The share to hold out, or a whole number of rows. With groups it counts groups.
        repeats: How many random splits to make.
        test: A fixed ``(X, y)``, or with weights ``(X, y, weights)``. The model is then fitted on all of ``X``.
    """
    sample = check_sample(X, y, groups=groups, weights=weights, test=test)
    warn_of_crossed_groups(sample.groups, groups)
    fitter, seed = Fitter(model, sample, fit_weights=fit_weights), check_seed(seed)
    scheme = Holdout(test_size, repeats=repeats)
    if sample.test is None:
        design = bind_cv(scheme, sample, fitter.classifying, seed)
    elif scheme != Holdout() or (groups is not None and not fitter.splits_inside):
        got = "groups" if scheme == Holdout() else f"test_size={test_size}, repeats={repeats}"
        raise ValueError(f"With a fixed test set nothing is split. Got {got}. Drop that, or drop test.")
    else:
        design = FixedTest(sample.n_rows, sample.test.n_rows), "fixed test"
    return _validate(fitter, sample, groups, design, metric, aggregate, train_scores, extract, seed, engine, lazy)


def fold_plan(evaluator: FitPredict, sample: Sample, splits: Splits, cv: Any) -> Plan:
    """The plan that fits a model on each split. ``cv`` identifies the splits in a checkpoint's key."""
    identity = {"procedure": "cross-validation", **sample.identity(), **evaluator.identity(), "cv": cv}
    return Plan(sample, splits, evaluator, CONCATENATE, evaluator.seed, identity, accelerate)


def _validate(
    fitter: Fitter,
    sample: Sample,
    groups: Any,
    design: tuple[Splits, Any],
    metric: Any,
    aggregate: str,
    train_scores: bool,
    extract: Callable[[Any], Any] | None,
    seed: int,
    engine: Engine | None,
    lazy: bool,
    approximate: bool = False,
) -> CrossValidationResult:
    splits, cv = design
    check_choice("aggregate", aggregate, AGGREGATES)
    if not (extract is None or callable(extract)):
        raise TypeError(f"extract must be a function of the fitted model. Got {extract!r}. Try lambda m: m.coef_.")
    measures = resolve_metrics(metric, fitter.setting(sample))
    for measure in measures:
        check_aggregate(measure, aggregate, splits.test_sizes)
    evaluator = FitPredict.for_measures(fitter, seed, measures, train_scores, extract)
    exact = fold_plan(evaluator, sample, splits, cv)
    plan = approximated(exact) if approximate and check_engine(engine).shortcuts else exact

    def finish(partials: list[Partial], run: Run) -> CrossValidationResult:
        partial = partials[0] if plan.scheme is splits else plan.evaluator.as_folds(partials[0], evaluator, sample)  # type: ignore[attr-defined]
        held = evaluator.held_out(partial, sample, paired=splits.kind == "pairs")
        extras = partial.get("train_scores"), partial.get("extracted")
        return CrossValidationResult(held, measures, splits, aggregate, run, *extras)._name_rows(sample, groups)

    result: CrossValidationResult = execute([plan], finish, engine, lazy)
    return result
