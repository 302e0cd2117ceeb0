"""Runs the bias correction of a selection on the engine, when its estimate is first asked for."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from daskresample.core.errors import Decline, DrawError
from daskresample.core.plan import Plan
from daskresample.core.rows import Array
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.bias_correction import RepeatChoice, RepeatChoiceOfBuiltins, UnitResamples
from daskresample.inference.bias_correction import MeanScores, SeparateScores
from daskresample.metrics.reweighted import is_vectorised, reweighter
from daskresample.reducers import CONCATENATE
from daskresample.results.candidate_scores import CandidateScores


def out_of_bag_scores(
    scores: CandidateScores, rule: str, seed: int, engine: Engine, with_kernels: Callable[[Plan], Plan] | None
) -> Array:
    """The score of each resample's winner on the units left out, a column per measure; NaN where undefined."""
    plan = _plan(scores, rule, seed)
    if with_kernels is not None and engine.shortcuts:
        with suppress(Decline):
            plan = with_kernels(plan)
    # The selection's cluster may have closed since, and a metric may not be able to travel.
    with suppress(Exception):
        return _run(plan, replace(engine, batch_size="auto", on_error="raise", checkpoint=None))
    try:
        return _run(plan, Engine(workers=1, progress=engine.progress))
    except DrawError as error:
        raise error.failure.error from None


def _run(plan: Plan, engine: Engine) -> Array:
    return execute([plan], lambda partials, run: partials[0]["scores"], engine)


def _plan(scores: CandidateScores, rule: str, seed: int) -> Plan:
    """Units are rows or groups. Where a measure scores the model itself only folds have scores, and are the units."""
    first = scores.evidence(min(scores.held))
    held, measures = first.held, scores.measures[0]
    by_fold = any(measure.response == "model" for measure in measures) and not held.paired
    units = np.repeat(np.arange(len(held.folds)), held.sizes) if by_fold else first.units
    metrics = tuple(_scores_by(scores, column, units, by_fold) for column in range(len(measures)))
    builtin = all(isinstance(each, MeanScores) or is_vectorised(m) for each, m in zip(metrics, measures, strict=True))
    allowances = np.nan_to_num([scores.standard_error(at) if rule == "one_se" else 0.0 for at in scores.held])
    kind = RepeatChoiceOfBuiltins if builtin else RepeatChoice
    evaluator = kind(scores.main.best, allowances, max(len(units), len(allowances)))
    return Plan(metrics, UnitResamples(seed, int(units.max()) + 1), evaluator, CONCATENATE, seed)


def _scores_by(scores: CandidateScores, column: int, units: Array, by_fold: bool) -> MeanScores | SeparateScores:
    every = [scores.evidence(at, column) for at in scores.held]
    first, held = every[0], every[0].held
    if (by_fold or held.paired) and first.aggregate == "folds":
        weights = np.column_stack([each.fold_weights for each in every])
        totals = np.column_stack([each.fold_scores() for each in every]) * weights
        return MeanScores(totals, weights, units.reshape(-1, 2) if held.paired else None)
    if (losses := first.measure.losses) is not None:
        shares = first.shares()
        by_unit = [np.bincount(units, shares * losses(each.held.scored(each.measure))) for each in every]
        return MeanScores(np.column_stack(by_unit), np.bincount(units, shares))
    return SeparateScores([reweighter(each.measure, each.held.scored(each.measure), units) for each in every])
