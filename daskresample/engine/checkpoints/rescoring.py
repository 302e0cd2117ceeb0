"""Brings the scores that release 0.1.0 stored up to date. It took a metric that was undefined for 0."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from daskresample.core.plan import Plan
from daskresample.core.rows import Array
from daskresample.engine.graph.nodes import Outcome
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fixed_scores import Scores
from daskresample.evaluators.permuted_score import PermutedScore
from daskresample.evaluators.replicate import Replicate, StandardErrors
from daskresample.evaluators.validate import Validate
from daskresample.metrics.measure import Measure

# Evaluates some draws in the caller, with shortcuts or without.
Recompute = Callable[[range, bool], Outcome]


def has_doubtful_scores(plan: Plan) -> bool:
    """Whether the plan's partials hold scores of a metric that can be undefined."""
    return bool(_doubtful_columns(plan))


def has_doubtful_summaries(plan: Plan) -> bool:
    """Whether they hold means or spreads of such scores, in which a 0 cannot be seen."""
    measures: Sequence[Measure] = ()
    if isinstance(plan.evaluator, PermutedScore):
        measures = plan.evaluator.measures
    elif isinstance(plan.evaluator, StandardErrors) and isinstance(plan.data, Scores):
        measures = [measure for measure, _ in plan.data.pairs]
    return any(measure.by_predicted or measure.response == "model" for measure in measures)


def rescored(plan: Plan, stored: Outcome, recompute: Recompute) -> Outcome:
    """The outcome with NaN for each 0 that proves undefined; ``stored`` itself if it has no 0 to try."""
    columns = _doubtful_columns(plan) if stored.partial else {}
    zeros = {name: (stored.partial[name] == 0) & doubtful for name, doubtful in columns.items()}
    positions = sorted({int(at) for found in zeros.values() for at in found.nonzero()[0]})
    if not positions:
        return stored
    partial = {**stored.partial, **{name: stored.partial[name].astype(float) for name in zeros}}
    draws = partial["folds" if "folds" in partial else "draws"]
    for at in positions:
        if fresh := recompute(range(draws[at], draws[at] + 1), False).partial:
            for name, found in zeros.items():
                partial[name][at][found[at] & np.isnan(fresh[name][0])] = np.nan
    return replace(stored, partial=partial)


def _doubtful_columns(plan: Plan) -> dict[str, Array]:
    """For each array of scores in a partial, which of its measures are not the mean of a loss."""
    evaluator = plan.evaluator
    measures: dict[str, Sequence[Measure]] = {}
    if isinstance(evaluator, Validate):
        measures = {"scores": evaluator.measures}
    elif isinstance(evaluator, FitPredict):
        measures = {"model_scores": evaluator.on_model, "train_scores": evaluator.on_train}
    elif isinstance(evaluator, Replicate) and isinstance(plan.data, Scores):
        measures = {"values": [measure for measure, _ in plan.data.pairs]}
    columns = {name: np.array([measure.losses is None for measure in some]) for name, some in measures.items()}
    return {name: doubtful for name, doubtful in columns.items() if doubtful.any()}
