"""Finds the shortcut for a bootstrap or jackknife plan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from daskresample.core.errors import Decline
from daskresample.core.plan import Evaluator, Plan
from daskresample.evaluators.fixed_scores import Scores
from daskresample.evaluators.refit import Refitted
from daskresample.evaluators.subjects import Computed, Summed
from daskresample.shortcuts.bootstrap.builtins import for_builtin, for_sums
from daskresample.shortcuts.bootstrap.gram import for_model
from daskresample.shortcuts.bootstrap.scores import for_scores

SHORTCUTS: dict[type, Callable[[Any, Any, Any], tuple[str, Evaluator]]] = {
    Computed: for_builtin,
    Summed: for_sums,
    Scores: for_scores,
    Refitted: for_model,
}


def accelerate(plan: Plan) -> Plan:
    """Return the plan with a faster evaluator, or raise ``Decline``."""
    if (shortcut := SHORTCUTS.get(type(plan.data))) is None:
        raise Decline("the statistic is a function; built-ins and from_sums have kernels")
    name, evaluator = shortcut(plan.data, plan.scheme, plan.evaluator)
    return replace(plan, evaluator=evaluator, shortcut=name)
