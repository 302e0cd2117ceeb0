"""A model's performance, judged by refits on resamples."""

from __future__ import annotations

from dataclasses import replace

from numpy.typing import ArrayLike

from daskresample.core.arguments import check_choice
from daskresample.core.plan import Partial, Plan
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.core.types import Estimator, Metrics, Rows
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.engine.settings import Engine
from daskresample.evaluators.model_parts import final_step
from daskresample.evaluators.validate import BY_DRAW_AND_ROW, ApparentScores, Validate
from daskresample.intervals.of_validation import validation_shapes
from daskresample.intervals.optimism import ESTIMATORS, validation_scores
from daskresample.metrics.resolve import check_directed
from daskresample.metrics.table import METRICS
from daskresample.planning.model_task import ModelTask
from daskresample.planning.own_data import own_data
from daskresample.planning.rare_classes import warn_of_rare_classes
from daskresample.planning.repeated_labels import LabelCheck, execute_checked, relabelling_for
from daskresample.planning.replication import population_of
from daskresample.results.bootstrap_validate import ValidationResult, corrected_curves
from daskresample.schemes.resamples import bind_scheme
from daskresample.shortcuts.dispatch import accelerate


def bootstrap_validate(
    model: Estimator,
    X: Rows | None = None,
    y: Rows | None = None,
    *,
    method: str = "auto",
    test: tuple[Rows, ...] | None = None,
    metric: Metrics | None = None,
    resamples: int = 200,
    strata: Rows | None = None,
    groups: Rows | None = None,
    weights: ArrayLike | None = None,
    fit_weights: bool = True,
    relabel: bool | None = None,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> ValidationResult:
    """Estimate how well a model predicts, from refits on resamples. One set of fits serves every method.

    Args:
        model: An estimator in scikit-learn's style. It is cloned for each fit. Or a model of statsmodels, which needs
            no ``X`` and ``y``; ``groups``, ``weights`` and ``strata`` may then name columns.
        X: The features, a row per observation.
        y: The target.
        method: ``"holdout"`` is the refits' mean score on ``test``. ``"oob"`` is the leave-one-out bootstrap.
            ``".632"`` and ``".632+"`` blend that with the apparent score. ``"optimism"`` is Harrell's corrected
            apparent score. ``"auto"`` is the first if there is a test set, and else ``".632+"``.
        test: A fixed ``(X, y)``, or with weights ``(X, y, weights)``.
        metric: Any metric of ``cross_validate``, or a list or dict of them. The first is the main one.
        resamples: How many refits to make.
        strata: A label per row. Each stratum keeps its size.
        groups: A label per row. Whole groups are resampled.
        weights: A sampling weight per row.
        fit_weights: Whether the weights reach the model's fit, as well as the scores.
        relabel: ``True`` fits on resamples in which each further copy of a group has a new label, and ``X`` a fresh
            index. The rows that are scored keep theirs. ``None`` warns if the fit depends on their repeating.
        seed: Fixes the resamples, and the model's own random numbers. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and compute nothing yet.

    Returns:
        The chosen method's estimate with ``.ci()``, and every method's in ``.table``.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If ``y`` is missing, ``"holdout"`` has no test set, or a metric does not suit the model.
        DrawError: If a refit fails.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import LinearRegression
        >>> X, y = load_diabetes(return_X_y=True)
        >>> round(dr.bootstrap_validate(LinearRegression(), X, y, metric="r2").estimate, 1)
        0.5
    """
    if own := own_data(model, X, y, test):
        model, X, y = own.models, own.X.to_numpy(), own.y
        groups, weights, strata = own.columns(groups=groups, weights=weights, strata=strata)
    if check_choice("method", method, ("auto", *ESTIMATORS)) == "auto":
        method = ".632+" if test is None else "holdout"
    if y is None or (method == "holdout" and test is None):
        name, remedy = ("y", "the target") if y is None else ("test", "test=(X, y)")
        raise ValueError(f"The {method} estimate needs {name}. Got {name}=None. Pass {remedy}.")
    check_choice("relabel", relabel, (None, True, False))
    sample = check_sample(X, y, strata=strata, groups=groups, weights=weights, test=test)
    task = ModelTask(model, sample, metric, groups, fit_weights, seed, copies=True)
    sample, fitter, measures, seed = task.sample, task.fitter, task.measures, task.seed
    task.refuse_totals("bootstrap_validate")
    if method == ".632+":  # It alone depends on which way is better.
        for measure in measures:
            check_directed(measure)
    bound = bind_scheme(None, population_of(sample, groups), resamples, seed)
    evaluator = Validate(fitter, measures, seed)
    if fitter.classes is not None and method != "holdout":
        scored = [(measure, sample.target, sample.target) for measure in measures]
        warn_of_rare_classes(scored, bound.units, absent=0.368 if method == "optimism" else 0.632)
    identity = {"procedure": "bootstrap_validate", **sample.identity(), **fitter.identity()}
    identity["metrics"] = [measure.key for measure in measures]
    probe = own_scores = ApparentScores(evaluator, sample)
    check = None
    if relabel is not False and (relabelling := relabelling_for(fitter, sample, groups)):
        if relabelling.has_labels and fitter.classes is not None and "probability" in fitter.responses:
            # A count of errors can miss that the model takes the labels for a feature.
            probe = ApparentScores(replace(evaluator, measures=(METRICS["brier"],)), sample)
        name, relabelled = type(final_step(fitter.template)).__name__, probe.relabelled([relabelling])
        check = LabelCheck(name, probe, relabelled, relabelling.has_labels, bound, relabel, probe.rough_error)
        if relabel:
            tested = [] if sample.test is None else [sample.test.X]
            evaluator = replace(evaluator, relabelling=relabelling.keeping_first(sample.X, tested))
            identity["relabel"] = True

    def finish(partials: list[Partial], run: Run) -> ValidationResult:
        (partial,) = partials
        with capture_warnings():  # The refits have reported the same kinds of warning.
            apparent, chance = own_scores.with_chance
            shapes = list(validation_shapes(own_scores, partial, bound.units))
            curves = corrected_curves(own_scores, partial)
        if check and lazy:
            check.refuse_if_misled()
        evidence = validation_scores(measures, partial, apparent, chance, sample.weights)
        return ValidationResult(
            method,
            measures,
            evidence,
            partial["draws"],
            partial["scores"],
            run,
            shapes,
            bound.groups,
            curves,
            task.subject,
        )

    shortcuts = None if evaluator.relabelling else accelerate
    plan = Plan(sample, bound, evaluator, BY_DRAW_AND_ROW, seed, identity, shortcuts)
    return execute_checked(check, [plan], finish, engine, lazy)
