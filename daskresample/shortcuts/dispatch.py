"""Finds the shortcut for a plan: a solver, a kernel, or prepared columns in front of real fits.

Each table maps the type of a plain evaluator to a function of the plan, which may raise ``Decline``.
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
from daskresample.evaluators.fitter import Fitter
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
        if _kind(plan) not in _FITTERS or (faster := _with_faster_fits(plan, approximate)).shortcut is None:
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
    from daskresample.shortcuts.fits.quick import faster_fitter
    from daskresample.shortcuts.prepared_columns import ColumnPreparer

    names = []

    def exchange(fitter: Fitter, sample: Sample, seen: Any) -> Fitter:
        preparer = None if seen or sample.params else ColumnPreparer(sample)
        fitter, name = faster_fitter(fitter, sample.X, plan.scheme.n_draws, preparer, approximate)
        names.append(name)
        return fitter

    return replace(_FITTERS[_kind(plan)](plan, exchange), shortcut=names[0])


# Gives a faster fitter for a plain one and its data. Its third argument says that the steps must be the real ones,
# because the fitted model is read, or it predicts rows that are not in the table.
Exchange = Callable[[Fitter, Sample, Any], Fitter]


def _in_statistic(plan: Plan, exchange: Exchange) -> Plan:
    data = plan.data
    seen = data.extract or data.relabellings or isinstance(plan.scheme, Simulations)
    seen = seen or has_nameless_step(data.fitter.template)
    statistic = replace(data, fitter=exchange(data.fitter, data.sample, seen))
    vars(statistic)["first"] = data.first
    return replace(plan, data=statistic)


def _in_folds(plan: Plan, exchange: Exchange, seen: bool = False) -> Plan:
    plain: Any = plan.evaluator
    fitter = exchange(plain.fitter, plan.data, seen or plain.extract or plain.on_model)
    return replace(plan, evaluator=replace(plain, fitter=fitter))


def _in_inner_folds(plan: Plan, exchange: Exchange, seen: bool = False) -> Plan:
    plain: Any = plan.evaluator
    folds = _in_folds(replace(plan, evaluator=plain.folds), exchange, seen).evaluator
    return replace(plan, evaluator=replace(plain, folds=folds))


def _in_validation(plan: Plan, exchange: Exchange) -> Plan:
    plain: Any = plan.evaluator
    seen = any(measure.response == "model" for measure in plain.measures)
    return replace(plan, evaluator=replace(plain, fitter=exchange(plain.fitter, plan.data, seen)))


# Where each kind of plan keeps its fitter.
_FITTERS: dict[type, Callable[[Plan, Exchange], Plan]] = {
    DropColumns: partial(_in_inner_folds, seen=True),
    FitPredict: _in_folds,
    ModelStatistic: _in_statistic,
    PermuteColumns: partial(_in_inner_folds, seen=True),
    PermutedScore: _in_inner_folds,
    PredictNew: _in_inner_folds,
    Validate: _in_validation,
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
