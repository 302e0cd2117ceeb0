"""Finds the shortcut for any plan."""

from __future__ import annotations

from dataclasses import replace

from daskresample.core.errors import Decline
from daskresample.core.plan import Plan
from daskresample.evaluators.bound_statistics import BoundStatistic
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.refit import ModelStatistic
from daskresample.shortcuts import cross_validation, gram, kernels


def accelerate(plan: Plan) -> Plan:
    """Return the plan with a faster evaluator, or raise ``Decline``."""
    if isinstance(plan.data, ModelStatistic):
        name, evaluator = gram.for_model(plan.data, plan.scheme, plan.evaluator)  # type: ignore[arg-type]
        return replace(plan, evaluator=evaluator, shortcut=name)
    if isinstance(plan.data, BoundStatistic):
        return kernels.accelerate(plan)
    if isinstance(plan.evaluator, FitPredict):
        return cross_validation.accelerate(plan)
    raise Decline("every resample needs a refit")
