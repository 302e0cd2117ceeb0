"""Choosing among candidates, with an estimate that allows for the choosing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from daskresample.core.arguments import check_choice, check_seed
from daskresample.core.errors import Mention, Message
from daskresample.core.plan import Partial, Plan
from daskresample.core.rows import Array, warn_of_crossed_groups
from daskresample.core.run import Run
from daskresample.core.sample import Sample, check_sample
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.procedures.candidates import Candidates
from daskresample.procedures.nesting import Nesting
from daskresample.results.candidate_scores import CandidateScores
from daskresample.results.cross_validation import CrossValidationResult
from daskresample.results.cv_intervals import refuse_time_order
from daskresample.results.selection import Assessment, SelectionResult
from daskresample.schemes.cv import bind_cv
from daskresample.schemes.holdout import FixedTest
from daskresample.schemes.rounds import AllRows, Round
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.kernels.bias_correction import with_kernels


def select(
    candidates: Mapping[Any, Any],
    X: Any,
    y: Any = None,
    *,
    cv: Any = 10,
    metric: Any = None,
    rule: str = "best",
    test: tuple[Any, ...] | None = None,
    outer: Any = None,
    groups: Any = None,
    weights: Any = None,
    strata: Any = None,
    params: Any = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> SelectionResult:
    """Choose a model by cross-validation, refit it, and estimate its performance without the winner's luck.

    Every candidate gets the folds and seeds that ``cross_validate`` would give it. Without ``test`` or ``outer``
    the estimate is by bootstrap bias correction, which needs no more fits (Tsamardinos, Greasidou and Borboudakis
    2018, "Bootstrapping the out-of-sample predictions for efficient and accurate cross-validation").
    The other arguments are those of ``cross_validate``.

    Args:
        candidates: Models by name, simplest first. ``grid`` makes such a dict. Ties go to the earlier one.
        rule: ``"best"``, or ``"one_se"`` for the first candidate within one standard error of the best (Breiman,
            Friedman, Olshen and Stone 1984, "Classification and regression trees").
        test: A fixed ``(X, y)``, or with weights ``(X, y, weights)``. Only the winner is scored on it.
        outer: Outer folds, in any form that ``cv`` takes. The choosing is repeated inside each, and its winner
            scored on the fold (Varma and Simon 2006, "Bias in error estimation when using cross-validation for
            model selection").
    """
    check_choice("rule", rule, ("best", "one_se"))
    if test is not None and outer is not None:
        raise ValueError(f"The estimate comes from test or from outer. Got both, with outer={outer!r}. Drop one.")
    whole = check_sample(X, y, groups=groups, weights=weights, strata=strata, test=test, params=params)
    seed = check_seed(seed)
    warn_of_crossed_groups(whole.groups, groups)
    sample = replace(whole, test=None)
    field = Candidates("candidates", candidates, 1, sample, metric, fit_weights, seed)
    splits, design = bind_cv(cv, sample, field.classifying, seed, groups)
    field.check_design(splits)
    nesting = None if outer is None else Nesting(field, Round(splits), cv, outer, groups)
    if whole.test is not None:
        field.check_design(FixedTest(whole.n_rows, whole.test.n_rows))
    elif nesting is None:
        _check_correctable(field, splits)
    # Where a fold lacks only a row or a group, one fit on all rows stands for the folds' training scores.
    by_fold = splits.kind not in ("loo", "pairs")
    rounds, design = (nesting.rounds, [design, nesting.design]) if nesting else ([Round(splits)], [design])
    plans = [field.plan(rounds, design, train_scores=by_fold)]
    plans += [] if by_fold else [field.plan([Round(AllRows(sample.n_rows))], "all rows")]

    kept_engine = None if lazy else engine  # A lazy result is made on a worker, where a client cannot go.

    def finish(merged: list[Partial], run: Run) -> SelectionResult:
        partials = field.unpack(merged[0])
        candidate_scores = field.candidate_scores(plans[0], partials)
        candidate_scores.require(1)
        candidate_scores.warn_of_marks()
        winner = candidate_scores.winner(rule)
        training = _fold_training(candidate_scores, partials) if by_fold else _full_training(field, plans[1], merged[1])
        model = field.fitters[winner].fit(field.sample, np.arange(sample.n_rows), seed, 0)
        if whole.test is not None:
            assessment = _on_test(field, winner, model, whole, run)
        else:
            assessment = nesting.assess(plans[0], partials, rule, run) if nesting else Assessment()
        if assessment.result is not None:
            assessment.result._name_rows(whole, groups)
        return SelectionResult(candidate_scores, rule, model, training, assessment, run, kept_engine, with_kernels)

    result: SelectionResult = execute(plans, finish, engine, lazy)
    return result


def _check_correctable(field: Candidates, splits: Splits) -> None:
    remedy = Message("Pass ", Mention("test=(X, y), or outer=", "outer"), " for nested cross-validation.")
    refuse_time_order(splits, "The bias correction of the winner's score", remedy)
    on_model = [measure.name for measure in field.measures[0] if measure.response == "model"]
    if on_model and splits.kind != "pairs" and (splits.n_draws < 2 or splits.test_sizes().sum() > splits.n_rows):
        rule = f"{on_model[0]} scores the model itself, so the bias correction needs several folds that share no rows. "
        raise ValueError(Message(rule, f"Got {splits.label}. ", remedy))


def _fold_training(candidate_scores: CandidateScores, partials: list[Partial]) -> Array:
    training = np.full(len(partials), np.nan)
    for at in candidate_scores.held:
        scores = partials[at]["train_scores"]
        if len(defined := scores[~np.isnan(scores)]):
            training[at] = defined.sum() / len(defined)
    return training


def _full_training(field: Candidates, plan: Plan, merged: Partial) -> Array:
    training = np.full(len(field.names), np.nan)
    for at, partial in enumerate(field.unpack(merged)):
        if partial:
            training[at] = field.candidate(at).held_out(partial, plan.data).fold_scores(field.measures[at][0])[0]
    return training


def _on_test(field: Candidates, winner: int, model: Any, whole: Sample, run: Run) -> Assessment:
    """Score the refitted winner on the test set, which may hold classes that the training rows lack."""
    splits, measures = FixedTest(whole.n_rows, whole.held_out.n_rows), field.measures[winner]
    fitter = Fitter(field.fitters[winner].template, whole, fit_weights=False)
    evaluator = FitPredict.for_measures(fitter, field.seed, measures)
    held = evaluator.held_out(evaluator.read(model, whole, splits.split(0), 0), whole)
    return Assessment("test", CrossValidationResult(held, measures, splits, "auto", replace(run, failures=[])))
