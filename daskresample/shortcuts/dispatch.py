"""Finds the shortcut for any plan: a solver, a kernel, or prepared columns in front of real fits."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from daskresample.core.errors import Decline
from daskresample.core.plan import Plan
from daskresample.core.sample import Sample
from daskresample.evaluators.bound_statistics import BoundStatistic
from daskresample.evaluators.candidates import CandidateEvaluator, ThreadedCandidateEvaluator
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.importance import DropColumns, PermuteColumns
from daskresample.evaluators.permuted_choice import PermutedChoice
from daskresample.evaluators.permuted_score import PermutedScore
from daskresample.evaluators.predict_new import PredictNew
from daskresample.evaluators.refit import ModelStatistic
from daskresample.evaluators.validate import Validate
from daskresample.shortcuts import kernels


def accelerate(plan: Plan) -> Plan:
    """Return the plan with a faster evaluator, or raise ``Decline``."""
    _check_no_params(plan)
    if isinstance(plan.evaluator, CandidateEvaluator):
        return _candidates(plan)
    if isinstance(plan.evaluator, PermutedChoice):
        return _each_candidate(plan, plan.evaluator)
    if isinstance(dropping := plan.evaluator, DropColumns):
        name = solved(dropping.plan(plan.data, plan.scheme.splits, 0)).answers.name  # type: ignore[attr-defined]
        return replace(plan, evaluator=replace(dropping, solve=solved), shortcut=name)
    if isinstance(plan.data, BoundStatistic) and not isinstance(plan.data, ModelStatistic):
        return kernels.accelerate(plan)
    try:
        evaluator = solved(plan)
    except Decline as reason:
        try:
            return replace(_with_prepared_columns(plan), declined=str(reason))
        except Decline:
            raise reason from None
    return replace(plan, evaluator=evaluator, shortcut=evaluator.answers.name)


def approximated(plan: Plan) -> Plan:
    """The plan of out-of-bag members in place of one of LOOCV; or the same plan, with the reason why not."""
    from daskresample.shortcuts.out_of_bag import out_of_bag_plan

    try:
        _check_no_params(plan)
        return out_of_bag_plan(plan)
    except Decline as reason:
        return replace(plan, accelerate=partial(_exactly, str(reason)))


def _check_no_params(plan: Plan) -> None:
    if isinstance(plan.data, Sample) and plan.data.params:
        raise Decline("only real fits take params")


def _exactly(not_approximately: str, plan: Plan) -> Plan:
    def explained(reason: str) -> str:
        return not_approximately if reason.startswith("no shortcut is known for") else reason

    try:
        plan = accelerate(plan)
    except Decline as reason:
        raise Decline(explained(str(reason))) from None
    return replace(plan, declined=plan.declined and explained(plan.declined))


def solved(plan: Plan) -> Any:
    """The evaluator that serves a plan of one model by a solver. Only the statistics' kernels load without it."""
    from daskresample.shortcuts.data import Data
    from daskresample.shortcuts.evaluators import folds, importance, new_rows, parameters, permutations, validation

    plain, scheme = plan.evaluator, plan.scheme
    if isinstance(plan.data, ModelStatistic):
        return parameters.SolvedParameters.of(plan.data, scheme, plain)  # type: ignore[arg-type]
    if isinstance(plain, Validate):
        return validation.SolvedValidation.of(plan.data, scheme, plain)  # type: ignore[arg-type]
    if isinstance(plain, PermutedScore):
        splits: Any = plain.plan(plan.data).scheme
        found = folds.solve_folds([plain.folds], Data(plan.data, plain.folds.fitter), splits, scheme.n_draws)
        return permutations.SolvedPermutations(*found, plain, splits)
    if isinstance(plain, PermuteColumns):
        return importance.SolvedShuffles.of(plain, plan.data, scheme)  # type: ignore[arg-type]
    if isinstance(plain, PredictNew):
        return new_rows.solve_new_rows(plain, plan.data, scheme)  # type: ignore[arg-type]
    assert isinstance(plain, FitPredict)
    return folds.SolvedFolds(*folds.solve_folds([plain], Data(plan.data, plain.fitter), scheme), plain)  # type: ignore[arg-type]


def _with_prepared_columns(plan: Plan) -> Plan:
    """Nothing but the package may see a model whose first step is a stand-in."""
    from daskresample.shortcuts.prepared_columns import NAME, ColumnPreparer

    def prepared(fitter: Fitter, sample: Sample, exposed: Any, fits: int = plan.scheme.n_draws) -> Fitter:
        if exposed:
            raise Decline("the user's code reads the fitted model")
        return ColumnPreparer(sample).prepare(fitter, fits)

    plain, data = plan.evaluator, plan.data
    if isinstance(data, ModelStatistic):
        statistic = replace(data, fitter=prepared(data.fitter, data.sample, data.extract or data.relabellings))
        vars(statistic)["first"] = data.first
        return replace(plan, data=statistic, shortcut=NAME)
    if isinstance(plain, PermutedScore | PredictNew):
        folds = replace(plain.folds, fitter=prepared(plain.folds.fitter, data, plain.folds.on_model))
        return replace(plan, evaluator=replace(plain, folds=folds), shortcut=NAME)
    if not isinstance(plain, FitPredict | Validate):
        raise Decline("the model predicts rows that are not in the table")
    if isinstance(plain, Validate):
        exposed: Any = any(measure.response == "model" for measure in plain.measures)
    else:
        exposed = plain.extract or plain.on_model
    return replace(plan, evaluator=replace(plain, fitter=prepared(plain.fitter, data, exposed)), shortcut=NAME)


def _each_candidate(plan: Plan, choice: PermutedChoice) -> Plan:
    plans = []
    for own in (replace(plan, evaluator=candidate) for candidate in choice.candidates):
        try:
            plans.append(accelerate(own))
        except Decline as reason:
            plans.append(replace(own, declined=str(reason)))
    if not (names := ", ".join(dict.fromkeys(own.shortcut for own in plans if own.shortcut))):
        raise Decline(plans[0].declined)
    return replace(plan, evaluator=replace(choice, candidates=tuple(own.evaluator for own in plans)), shortcut=names)


def _candidates(plan: Plan) -> Plan:
    from daskresample.shortcuts.evaluators.candidates import group_candidates

    plain: Any = plan.evaluator
    rounds = plan.scheme.rounds  # type: ignore[attr-defined]
    groups = group_candidates(plain.candidates, plan.data, rounds[0].splits)
    names = ", ".join(dict.fromkeys(group.shortcut for group in groups if group.shortcut))
    declined = "; ".join(list(dict.fromkeys(group.declined for group in groups if group.declined))[:3])
    if len(rounds) == 1 and not names:
        raise Decline(declined)
    threaded = len(rounds) == 1 and all(group.threaded for group in groups)
    fast = (ThreadedCandidateEvaluator if threaded else CandidateEvaluator)(
        plain.names, plain.candidates, group_candidates, tuple(groups)
    )
    return replace(plan, evaluator=fast, shortcut=names or None, declined=None if names else declined)
