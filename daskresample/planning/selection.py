"""What ``select`` reports beside its ranking: training scores, and the winner's score on a test set."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from daskresample.core.errors import Mention, Message
from daskresample.core.plan import Partial, Plan
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.core.sample import Sample
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.planning.candidates import Candidates
from daskresample.results.candidate_scores import CandidateScores
from daskresample.results.cross_validation import CrossValidationResult, RowLabels
from daskresample.results.selection import Assessment
from daskresample.schemes.holdout import FixedTest
from daskresample.schemes.splits import Splits


def check_correctable(task: Candidates, splits: Splits) -> None:
    remedy = Message("Pass ", Mention("test=(X, y), or outer=", "outer"), " for nested cross-validation.")
    on_model = [measure.name for measure in task.measures if measure.response == "model"]
    if on_model and not splits.paired and (splits.n_draws < 2 or splits.test_sizes().sum() > splits.n_rows):
        rule = f"{on_model[0]} scores the model itself, so the bias correction needs several folds that share no rows. "
        raise ValueError(Message(rule, f"Got {splits.label}. ", remedy))


def fold_training(candidate_scores: CandidateScores, partials: list[Partial]) -> Array:
    training = np.full(len(partials), np.nan)
    for at in candidate_scores.held:
        scores = partials[at].get("train_scores", np.empty(0))
        if len(defined := scores[~np.isnan(scores)]):
            training[at] = defined.sum() / len(defined)
    return training


def full_training(task: Candidates, plan: Plan, merged: Partial) -> Array:
    training = np.full(len(task.names), np.nan)
    for at, partial in enumerate(task.unpack(merged)):
        if partial:
            training[at] = task.candidate(at).held_out(partial, plan.data).fold_scores(task.by_model[at][0])[0]
    return training


def assess_on_test(task: Candidates, winner: int, model: Any, whole: Sample, run: Run) -> Assessment:
    """Score the refitted winner on the test set, which may hold classes that the training rows lack."""
    splits, measures = FixedTest(whole.n_rows, whole.held_out.n_rows), task.by_model[winner]
    fitter = Fitter(task.fitters[winner].template, whole, fit_weights=False)
    evaluator = FitPredict.for_measures(fitter, task.seed, measures)
    held = evaluator.held_out(evaluator.read(model, whole, splits.split(0), 0), whole)
    result = CrossValidationResult(
        held, measures, splits, "auto", replace(run, failures=[]), labels=RowLabels.of(whole, task.groups)
    )
    return Assessment("test", result)
