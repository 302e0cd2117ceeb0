"""Kernels for the bootstrap, jackknife and randomization tests of built-in statistics, and for test-set scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from daskresample.core.errors import Decline
from daskresample.core.plan import Evaluator, Plan
from daskresample.evaluators.bound_statistics import BuiltinStatistic, SumsStatistic
from daskresample.evaluators.fixed_scores import Scores
from daskresample.evaluators.two_samples import TwoSamples
from daskresample.shortcuts.kernels.arrangements import for_two_samples
from daskresample.shortcuts.kernels.builtins import for_builtin, for_sums
from daskresample.shortcuts.kernels.scores import for_scores

SHORTCUTS: dict[type, Callable[[Any, Any, Any], tuple[str, Evaluator]]] = {
    BuiltinStatistic: for_builtin,
    SumsStatistic: for_sums,
    Scores: for_scores,
    TwoSamples: for_two_samples,
}


def accelerate(plan: Plan) -> Plan:
    """Return the plan with a faster evaluator, or raise ``Decline``."""
    if (shortcut := SHORTCUTS.get(type(plan.data))) is None:
        raise Decline("the statistic is a function; built-ins and from_sums have kernels")
    name, evaluator = shortcut(plan.data, plan.scheme, plan.evaluator)
    return replace(plan, evaluator=evaluator, shortcut=name)
