"""Choosing among candidates, with an estimate that allows for the choosing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daskresample import collections
from daskresample.core.arguments import check_choice
from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.core.types import CV, Column, Estimator, Metrics, Rows
from daskresample.engine.execute import execute
from daskresample.engine.rounds import execute_rounds
from daskresample.engine.scheduling.placement import local_workers
from daskresample.engine.settings import Engine, check_engine
from daskresample.planning.candidates import Candidates
from daskresample.planning.nesting import Nesting
from daskresample.planning.own_data import own_data
from daskresample.planning.racing import check_race, run_race
from daskresample.planning.selection import assess_on_test, check_correctable, fold_training, full_training
from daskresample.results.candidate_scores import CandidateScores
from daskresample.results.candidate_settings import settings_of
from daskresample.results.cross_validation import RowLabels
from daskresample.results.selection import Assessment, SelectionResult
from daskresample.schemes.holdout import FixedTest
from daskresample.schemes.rounds import AllRows, Round
from daskresample.shortcuts.fits.quick import for_winner
from daskresample.shortcuts.kernels.bias_correction import with_kernels


def select(
    candidates: Mapping[Any, Estimator],
    X: Rows | None = None,
    y: Rows | None = None,
    *,
    cv: CV = 10,
    metric: Metrics | None = None,
    rule: str = "best",
    race: bool = False,
    test: tuple[Rows, ...] | None = None,
    outer: CV | None = None,
    groups: Column | None = None,
    weights: ArrayLike | None = None,
    strata: Rows | None = None,
    params: Mapping[str, object] | None = None,
    train_scores: bool | None = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> SelectionResult:
    """Choose a model by cross-validation, refit it, and estimate its performance without the winner's luck.

    Every candidate gets the folds and seeds that ``cross_validate`` would give it. Without ``test`` or ``outer``
    the estimate is by bootstrap bias correction, which needs no more fits (Tsamardinos, Greasidou and Borboudakis
    2018, "Bootstrapping the out-of-sample predictions for efficient and accurate cross-validation"). Time-ordered
    folds then give a winner, but no corrected estimate.

    ``X`` and ``y`` may be Dask frames or arrays, which are read a partition at a time. ``groups`` and ``weights`` may
    then name columns of ``X``. The manual's "Larger than memory" lists the models and options that apply.

    Args:
        candidates: Models by name, simplest first. ``grid`` and ``random_grid`` make such a dict. Ties go to the
            earlier one. Models of statsmodels need no ``X`` and ``y``.
        X: The features: an array, a pandas or Polars frame, a sparse matrix or a list.
        y: The target. Without one, the metric is the models' own ``score``.
        cv: The splits, in any form that ``cross_validate`` takes.
        metric: One or several, as for ``cross_validate``. The first decides.
        rule: ``"best"``, or ``"one_se"`` for the first candidate within one standard error of the best (Breiman,
            Friedman, Olshen and Stone 1984, "Classification and regression trees").
        race: Whether to drop candidates that cannot win, fold by fold from the third on.
        test: A fixed ``(X, y)``, or with weights ``(X, y, weights)``. Only the winner is scored on it.
        outer: Outer folds, in any form that ``cv`` takes. The choosing is repeated inside each, and its winner
            scored on the fold (Varma and Simon 2006, "Bias in error estimation when using cross-validation for
            model selection").
        groups: A label per row. A group's rows stay together.
        weights: A sampling weight per row. They reach the scores and the final step's fit.
        strata: A label per row, by which the splits are stratified in place of the classes.
        params: Further keywords for every model's ``fit``. Those with an entry per row are sliced with the rows.
        train_scores: Whether to fill the table's ``training`` column. By default only where that is nearly free: for
            linear models, discriminants, naive Bayes and single trees, and under leave-one-out. A race takes none.
        fit_weights: ``False`` keeps the weights from the fit.
        seed: Fixes the folds, and any ``random_state`` that is ``None``. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and fit nothing yet.

    Returns:
        The winner's name, parameters and refit, its corrected estimate, and a table of every candidate.

    Raises:
        TypeError: If ``candidates`` is no dict of models.
        ValueError: If the data, splits, metrics and models do not suit each other, or no candidate has a score.
        DrawError: If a fit fails, unless the engine skips failures.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> dr.select(dr.grid(Ridge(), alpha=[10, 1, 0.1]), *load_diabetes(return_X_y=True)).best_params
        {'alpha': 0.1}
    """
    check_choice("rule", rule, ("best", "one_se"))
    check_choice("train_scores", train_scores, (None, True, False))
    if test is not None and outer is not None:
        raise ValueError(f"The estimate comes from test or from outer. Got both, with outer={outer!r}. Drop one.")
    if own := own_data(candidates, X, y, test, several=True):
        candidates, X, y = own.models, own.X, own.y
        groups, weights, strata = own.columns(groups=groups, weights=weights, strata=strata)
    if data := collections.of(X, y, groups, weights):
        options = collections.Options(metric, fit_weights, seed, engine, lazy)
        options.without(outer=outer, race=race, strata=strata, params=params)
        return collections.select(candidates, data, options, cv, rule, test)
    whole = check_sample(X, y, groups=groups, weights=weights, strata=strata, test=test, params=params)
    sample = replace(whole, test=None)
    task = Candidates(candidates, sample, metric, groups, fit_weights, seed, argument="candidates")
    splits, design = task.bind(cv)
    if check_choice("race", race, (False, True)):
        check_race(splits, outer)
    nesting = None if outer is None else Nesting(task, Round(splits), cv, outer)
    if whole.test is not None:
        task.adopt(FixedTest(whole.n_rows, whole.test.n_rows))
    elif nesting is None and not splits.time_ordered:
        check_correctable(task, splits)
    threads = 1 if lazy else local_workers(check_engine(engine))
    kept_engine = None if lazy else engine  # A lazy result is made on a worker, where a client cannot go.

    def conclude(scores: CandidateScores, training: Array, run: Run, nested: Assessment) -> SelectionResult:
        scores.warn_of_marks()
        winner, models = scores.winner(rule), [fitter.template for fitter in task.fitters]
        fitter = for_winner(task.fitters[winner], threads) if run.shortcut else task.fitters[winner]
        model = fitter.fit(task.sample, np.arange(sample.n_rows), task.seed, 0)
        assessment = nested if whole.test is None else assess_on_test(task, winner, model, whole, run)
        settings = () if own else settings_of(task.names, models)
        return SelectionResult(
            scores,
            rule,
            model,
            training,
            assessment,
            run,
            kept_engine,
            with_kernels,
            settings,
            task.subject,
            RowLabels.of(sample, groups),
        )

    def raced(scores: CandidateScores, run: Run) -> SelectionResult:
        scores.require(1)
        return conclude(scores, np.full(len(task.names), np.nan), run, Assessment())

    if race:
        plan = task.plan([Round(splits)], [design])
        return execute_rounds([plan], lambda rounds: run_race(task, splits, rule, rounds, raced), engine, lazy)
    # Where a fold lacks only a row or a group, one fit on all rows stands for the folds' training scores.
    by_fold = not splits.nearly_whole
    rounds, design = (nesting.rounds, [design, nesting.design]) if nesting else ([Round(splits)], [design])
    plans = [task.plan(rounds, design, by_fold, train_scores)]
    plans += [] if by_fold or train_scores is False else [task.plan([Round(AllRows(sample.n_rows))], "all rows")]

    def finish(merged: list[Partial], run: Run) -> SelectionResult:
        partials = task.unpack(merged[0])
        scores = task.candidate_scores(plans[0], partials)
        scores.require(1)
        training = full_training(task, plans[1], merged[1]) if merged[1:] else fold_training(scores, partials)
        return conclude(
            scores, training, run, nesting.assess(plans[0], partials, rule, run) if nesting else Assessment()
        )

    return execute(plans, finish, engine, lazy)
