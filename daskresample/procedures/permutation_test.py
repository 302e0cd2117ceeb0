"""The permutation test of a model's score."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daskresample.core.plan import Partial, Plan
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.core.types import CV, Estimator, Metrics, Rows
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.permuted_choice import PermutedChoice, winner
from daskresample.evaluators.permuted_score import PermutedScore, folds_for
from daskresample.metrics.resolve import check_directed, check_ranks_models, points_otherwise
from daskresample.planning.model_task import ModelTask, fold_plan
from daskresample.reducers import CONCATENATE
from daskresample.results.permutation import PermutationResult
from daskresample.schemes.hash_folds import HashFolds
from daskresample.schemes.permutations import Permutations, read_permute
from daskresample.schemes.rolling_origin import RollingOrigin
from daskresample.shortcuts.dispatch import accelerate


def permutation_test(
    model: Estimator | Mapping[Any, Estimator],
    X: Rows,
    y: Rows,
    *,
    permutations: int = 1_000,
    cv: CV = 10,
    metric: Metrics | None = None,
    permute: str = "auto",
    groups: Rows | None = None,
    weights: ArrayLike | None = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> PermutationResult:
    """Test whether a model's cross-validated score is better than it would be if ``X`` said nothing of ``y``.

    From Ojala and Garriga (2010), "Permutation tests for studying classifier performance". A draw is one shuffle
    of ``y`` with its whole cross-validation. A precision with no row predicted positive counts as 0, in a scorer too.

    Args:
        model: Anything scikit-learn can clone. Or a dict of candidates, as for ``select``: the best one's score is
            then set against the best score on each shuffle, so that the test allows for the choosing.
        X: The features: an array, a pandas or Polars frame, a sparse matrix or a list.
        y: The target.
        permutations: How many shuffles. The least possible p-value is ``1 / (1 + permutations)``.
        cv: The splits, in any form that ``cross_validate`` takes.
        metric: One or several, as for ``cross_validate``. The first is the main one.
        permute: With groups, ``"between"`` has whole groups trade targets, and ``"within"`` shuffles inside each.
            ``"auto"`` is the first where ``y`` is constant in each group. Without groups it is ``"rows"``.
            Under a time-ordered design it must be named, since any shuffle also breaks the order in time.
        groups: A label per row. A group's rows stay together.
        weights: A sampling weight per row. They stay with the rows of ``X``.
        fit_weights: ``False`` keeps the weights from the fit.
        seed: Fixes the shuffles, the folds, and any ``random_state`` that is ``None``. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and fit nothing yet.

    Returns:
        The score, its ``pvalue``, and the scores on the shuffles as ``null``.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If the data, splits, metrics and model do not suit each other, or the data have no score.
        DrawError: If a fit fails, unless the engine skips failures.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> dr.permutation_test(Ridge(0.1), *load_diabetes(return_X_y=True), permutations=99).pvalue
        0.01
    """
    if y is None:
        raise ValueError("A permutation test shuffles the target. Got y=None. Pass y.")
    sample, choosing = check_sample(X, y, groups=groups, weights=weights), isinstance(model, Mapping)
    task = ModelTask(model, sample, metric, groups, fit_weights, seed, argument="model" if choosing else None)
    measures, seed = task.measures, task.seed
    check_ranks_models(measures[0])
    for measure in measures[1:]:
        check_directed(measure)
    mode = read_permute(permute, sample.target, sample.groups)
    scheme = Permutations(permutations, sample.n_rows, sample.groups, mode, seed)
    reusable = isinstance(cv, str | numbers.Integral) or hasattr(cv, "split")
    splits, design = task.bind(copy.deepcopy(cv) if reusable else cv)
    sample = task.sample
    if splits.time_ordered and permute == "auto":
        raise ValueError(
            "Shuffling y breaks its order in time too, so unrelated trends in X and y would look like signal. Use "
            f"compare() against a DummyRegressor or DummyClassifier. If y has no trend, pass permute={mode!r}."
        )
    evaluators = [
        PermutedScore(folds_for(fitter, seed, own), own, cv if reusable else splits, groups, task.stratifying)
        for fitter, own in zip(task.fitters, task.by_model, strict=True)
    ]
    observed = [fold_plan(each.folds, sample, splits, design) for each in evaluators]
    identity = {**observed[0].identity, "procedure": "permutation test", "permute": mode}
    identity["metrics"] = [measure.key for measure in measures]
    if pooled := task.misleading_on_folds(splits):
        identity["pooled"] = pooled
    if isinstance(cv, HashFolds | RollingOrigin) and design != cv:  # Release 0.1.0's shortcut ignored labels and dates.
        identity["shuffles' folds"] = "the data's own"
    if choosing:
        identity["candidates"] = [each.folds.identity() for each in evaluators]
    if choosing and points_otherwise(measures[0]):
        identity["best"] = measures[0].best
    if evaluators[0].folds.on_model:  # Under the plain key, cross_validate stores NaN for an undefined score.
        observed = [replace(each, identity={**each.identity, "undefined scores": "filled"}) for each in observed]
    evaluator = PermutedChoice(tuple(evaluators), measures[0].best) if choosing else evaluators[0]
    plan = Plan(sample, scheme, evaluator, CONCATENATE, seed, identity, accelerate)

    def finish(partials: list[Partial], run: Run) -> PermutationResult:
        if (done := min(len(found.get("folds", ())) for found in partials[1:])) < splits.n_draws:
            raise ValueError(
                f"Only {done} of {splits.n_draws} folds of the unshuffled data have a score. Fix the model's errors."
            )
        estimates = [each.read(found, own) for each, found, own in zip(evaluators, partials[1:], observed, strict=True)]
        at = winner(np.array(estimates), measures[0].best)
        best = task.names[at] if choosing else None
        return PermutationResult(
            measures, estimates[at], partials[0]["scores"], mode, splits.label, run, best, task.subject
        )

    return execute([plan, *observed], finish, engine, lazy)
