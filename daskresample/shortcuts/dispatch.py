"""Finds the shortcut for a plan: a solver, a kernel, or prepared columns in front of real fits.

Each table is keyed by the type of the plain evaluator. A function that builds a shortcut may raise ``Decline``.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from daskresample.core.errors import Decline
from daskresample.core.plan import Plan
from daskresample.core.sample import Sample
from daskresample.evaluators.bound_statistics import BoundStatistic
from daskresample.evaluators.candidates import CandidateEvaluator
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.importance import DropColumns, PermuteColumns
from daskresample.evaluators.parameters import has_nameless_step
from daskresample.evaluators.permuted_choice import PermutedChoice
from daskresample.evaluators.permuted_score import PermutedScore
from daskresample.evaluators.predict_new import PredictNew
from daskresample.evaluators.refit import ModelStatistic
from daskresample.evaluators.validate import Validate
from daskresample.schemes.parametric import Simulations
from daskresample.shortcuts import kernels
from daskresample.shortcuts.registry import NotListed


def accelerate(plan: Plan, if_not_listed: str | None = None, approximate: bool = False) -> Plan:
    """Return the plan with a faster evaluator, or raise ``Decline``.

    Args:
        if_not_listed: A better reason to give, if the registry has no entry for the model.
        approximate: Whether trees of any target may come from the kernel.
    """
    try:
        _check_no_params(plan)
        if composite := _COMPOSITES.get(_kind(plan)):
            return composite(plan)
        evaluator = solved(plan)
    except Decline as decline:
        reason = if_not_listed if if_not_listed and isinstance(decline, NotListed) else str(decline)
        if (faster := _with_faster_fits(plan, approximate)).shortcut is None:
            raise Decline(reason) from None
        needless = isinstance(decline, NotListed) and not if_not_listed and faster.shortcut != "prepared columns"
        return replace(faster, declined=None if needless else reason)
    return replace(plan, evaluator=evaluator, shortcut=evaluator.answers.name)


def approximated(plan: Plan) -> Plan:
    """A plan of out-of-bag members in place of LOOCV, or else one whose trees may all come from the kernel."""
    from daskresample.shortcuts.fits.quick import rounds_targets
    from daskresample.shortcuts.out_of_bag import out_of_bag_plan

    try:
        _check_no_params(plan)
        return out_of_bag_plan(plan)
    except Decline as reason:
        rounded = rounds_targets(plan.evaluator.fitter.template)  # type: ignore[attr-defined]
        identity = {**plan.identity, "approximate": "trees"} if rounded else plan.identity
        return replace(
            plan, identity=identity, accelerate=partial(accelerate, if_not_listed=str(reason), approximate=rounded)
        )


def solved(plan: Plan) -> Any:
    """The evaluator that serves a plan of one model with a solver."""
    # Imported here, so that a bootstrap of a statistic does not wait for scikit-learn.
    from daskresample.shortcuts.evaluators import folds, importance, new_rows, parameters, permutations, validation

    builders: dict[type, Callable[[Any, Any, Any], Any]] = {
        FitPredict: folds.SolvedFolds.of,
        ModelStatistic: parameters.SolvedParameters.of,
        PermuteColumns: importance.SolvedShuffles.of,
        PermutedScore: permutations.SolvedPermutations.of,
        PredictNew: new_rows.solve_new_rows,
        Validate: validation.SolvedValidation.of,
    }
    return builders[_kind(plan)](plan.data, plan.scheme, plan.evaluator)


def _kind(plan: Plan) -> type:
    """The key of a plan in the tables. The evaluators of statistics are shared, so there the data decide."""
    if isinstance(plan.data, ModelStatistic):
        return ModelStatistic
    return BoundStatistic if isinstance(plan.data, BoundStatistic) else type(plan.evaluator)


def _check_no_params(plan: Plan) -> None:
    if isinstance(plan.data, Sample) and plan.data.params:
        raise Decline("only real fits take params")


def _with_faster_fits(plan: Plan, approximate: bool) -> Plan:
    """The plan with real fits that are made sooner, if they can be."""
    if (needs_real_steps := _NEEDS_REAL_STEPS.get(_kind(plan))) is None:
        return plan
    from daskresample.shortcuts.fits.quick import faster_fitter
    from daskresample.shortcuts.prepared_columns import ColumnPreparer

    plain: Any = plan.evaluator
    statistic = isinstance(plan.data, ModelStatistic)
    owner, sample = (plan.data, plan.data.sample) if statistic else (getattr(plain, "folds", plain), plan.data)
    preparer = None if sample.params or needs_real_steps(owner, plan.scheme) else ColumnPreparer(sample)
    fitter, name = faster_fitter(owner.fitter, sample.X, plan.scheme.n_draws, preparer, approximate)
    faster = replace(owner, fitter=fitter)
    if statistic:
        vars(faster)["first"] = owner.first
        return replace(plan, data=faster, shortcut=name)
    return replace(plan, evaluator=faster if owner is plain else replace(plain, folds=faster), shortcut=name)


def _folds_read_model(folds: FitPredict, scheme: Any) -> bool:
    return bool(folds.extract or folds.on_model)


def _statistic_reads_model(statistic: ModelStatistic, scheme: Any) -> bool:
    own_rows = statistic.relabellings or isinstance(scheme, Simulations)
    return bool(statistic.extract or own_rows or has_nameless_step(statistic.fitter.template))


# The plans that can have faster fits. Each entry says, from the owner of the fitter and the scheme, whether the steps
# must be the real ones, because the fitted model is read, or it meets rows that are not in the table.
_NEEDS_REAL_STEPS: dict[type, Callable[[Any, Any], bool]] = {
    DropColumns: lambda folds, scheme: True,
    FitPredict: _folds_read_model,
    ModelStatistic: _statistic_reads_model,
    PermuteColumns: lambda folds, scheme: True,
    PermutedScore: _folds_read_model,
    PredictNew: _folds_read_model,
    Validate: lambda plain, scheme: any(measure.response == "model" for measure in plain.measures),
}


def _dropped_columns(plan: Plan) -> Plan:
    plain: Any = plan.evaluator
    name = solved(plain.plan(plan.data, plan.scheme.splits, 0)).answers.name  # type: ignore[attr-defined]
    return replace(plan, evaluator=replace(plain, solve=solved), shortcut=name)


def _permuted_candidates(plan: Plan) -> Plan:
    plain: Any = plan.evaluator
    plans = []
    for own in (replace(plan, evaluator=candidate) for candidate in plain.candidates):
        try:
            plans.append(accelerate(own))
        except Decline as reason:
            plans.append(replace(own, declined=str(reason)))
    if not (names := ", ".join(dict.fromkeys(own.shortcut for own in plans if own.shortcut))):
        raise Decline(plans[0].declined)
    return replace(plan, evaluator=replace(plain, candidates=tuple(own.evaluator for own in plans)), shortcut=names)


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
    fast = CandidateEvaluator(plain.names, plain.candidates, group_candidates, tuple(groups), threaded)
    return replace(plan, evaluator=fast, shortcut=names or None, declined=None if names else declined)


# The plans that are not of a single model.
_COMPOSITES: dict[type, Callable[[Plan], Plan]] = {
    BoundStatistic: kernels.accelerate,
    CandidateEvaluator: _candidates,
    DropColumns: _dropped_columns,
    PermutedChoice: _permuted_candidates,
}
