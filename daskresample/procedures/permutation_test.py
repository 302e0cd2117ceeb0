"""The permutation test of a model's score."""

from __future__ import annotations

import copy
import numbers
from dataclasses import replace
from functools import partial
from typing import Any

from daskresample.core.arguments import check_seed
from daskresample.core.errors import warn
from daskresample.core.plan import Partial, Plan
from daskresample.core.rows import warn_of_crossed_groups
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.permuted_score import PermutedScore
from daskresample.metrics.custom import filled
from daskresample.metrics.held_out import check_aggregate
from daskresample.metrics.resolve import check_ranks_models, resolve_metrics
from daskresample.procedures.cross_validation import fold_plan
from daskresample.reducers import CONCATENATE
from daskresample.results.permutation import PermutationResult
from daskresample.schemes.cv import bind_cv
from daskresample.schemes.permutations import Permutations, read_permute
from daskresample.shortcuts.dispatch import accelerate


def permutation_test(
    model: Any,
    X: Any,
    y: Any,
    *,
    permutations: int = 1_000,
    cv: Any = 10,
    metric: Any = None,
    permute: str = "auto",
    groups: Any = None,
    weights: Any = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> PermutationResult:
    """Test whether a model's cross-validated score is better than it would be if ``X`` said nothing of ``y``.

    From Ojala and Garriga (2010), "Permutation tests for studying classifier performance". A draw is one shuffle
    of ``y`` with its whole cross-validation. Weights stay with the rows of ``X``. The other arguments are those
    of ``cross_validate``. A precision with no row predicted positive counts as 0, in a scorer too.

    Args:
        permutations: How many shuffles. The least possible p-value is ``1 / (1 + permutations)``.
        permute: With groups, ``"between"`` has whole groups trade targets, and ``"within"`` shuffles inside each.
            ``"auto"`` is the first where ``y`` is constant in each group.
    """
    if y is None:
        raise ValueError("A permutation test shuffles the target. Got y=None. Pass y.")
    sample, seed = check_sample(X, y, groups=groups, weights=weights), check_seed(seed)
    warn_of_crossed_groups(sample.groups, groups)
    fitter = Fitter(model, sample, fit_weights=fit_weights)
    mode = read_permute(permute, sample.target, sample.groups)
    scheme = Permutations(permutations, sample.n_rows, sample.groups, mode, seed)
    reusable = isinstance(cv, str | numbers.Integral) or hasattr(cv, "split")
    splits, design = bind_cv(copy.deepcopy(cv) if reusable else cv, sample, fitter.classifying, seed, groups)
    measures = resolve_metrics(metric, fitter.setting(sample))
    check_ranks_models(measures[0])
    for measure in measures:
        check_aggregate(measure, "auto", splits.test_sizes)
    if splits.kind == "time":
        warn("Shuffling y breaks its order in time too, so trends in X and y that are unrelated can look like signal.")
    folds = FitPredict.for_measures(fitter, seed, measures)
    folds = replace(folds, responses=tuple(name for name in folds.responses if name in {m.response for m in measures}))
    folds = replace(folds, on_model=tuple(replace(m, score=partial(filled, m.score)) for m in folds.on_model))
    evaluator = PermutedScore(folds, measures, cv if reusable else splits, groups)
    observed = fold_plan(folds, sample, splits, design)
    identity = {**observed.identity, "procedure": "permutation test", "permute": mode}
    identity["metrics"] = [measure.source for measure in measures]
    if folds.on_model:  # Under the plain key, cross_validate stores NaN for an undefined score.
        observed = replace(observed, identity={**observed.identity, "undefined scores": "filled"})
    plan = Plan(sample, scheme, evaluator, CONCATENATE, seed, identity, accelerate)

    def finish(partials: list[Partial], run: Run) -> PermutationResult:
        if (done := len(partials[1].get("folds", ()))) < splits.n_draws:
            raise ValueError(
                f"The unshuffled data must be scored on every fold. Got {done} of {splits.n_draws}. Mend the model."
            )
        estimates = evaluator.read(partials[1], observed)
        return PermutationResult(measures, estimates, partials[0]["scores"], mode, splits.label, run)

    result: PermutationResult = execute([plan, observed], finish, engine, lazy)
    return result
