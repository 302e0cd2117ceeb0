"""The compiled AUC, for the bias correction of a choice among candidates."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from daskresample.core.errors import Decline
from daskresample.core.plan import Plan
from daskresample.inference.bias_correction import SeparateScores
from daskresample.metrics.reweighted import ReweightedAUC
from daskresample.shortcuts.kernels.scores import CompiledAUC
from daskresample.shortcuts.kernels.totals import worth_compiling


def with_kernels(plan: Plan) -> Plan:
    """The plan of a bias correction, with Numba's AUC where the job is large enough to pay for it."""
    functions = [each for metric in plan.data if isinstance(metric, SeparateScores) for each in metric.functions]
    rows = sum(len(ranking.units) for each in functions if isinstance(each, ReweightedAUC) for ranking in each.rankings)
    if not worth_compiling(rows * plan.scheme.n_draws):
        raise Decline("too little AUC to compile for")

    def fast(metric: Any) -> Any:
        if not isinstance(metric, SeparateScores) or not isinstance(metric.functions[0], ReweightedAUC):
            return metric
        return SeparateScores([CompiledAUC(each.rankings) for each in metric.functions])  # type: ignore[attr-defined]

    return replace(plan, data=tuple(map(fast, plan.data)), shortcut="scores from counts")
