"""``cross_validate``, ``select`` and ``compare`` where the data are Dask collections."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from daskresample.collections.arguments import Collections, Options
from daskresample.collections.validation import Summed, Validation
from daskresample.core.arguments import check_choice, check_extract
from daskresample.core.rows import is_dask
from daskresample.core.run import Run
from daskresample.engine.graph.partitions import as_collection
from daskresample.engine.rounds import RoundRunner, execute_rounds
from daskresample.metrics.held_out import AGGREGATES
from daskresample.metrics.resolve import check_ranks_models
from daskresample.planning.cross_validation import check_nothing_split
from daskresample.planning.model_task import check_named
from daskresample.results.candidate_scores import CandidateScores
from daskresample.results.candidate_settings import settings_of
from daskresample.results.comparison import ComparisonResult, check_test
from daskresample.results.partitions import PartitionedResult
from daskresample.results.selection import Assessment, SelectionResult
from daskresample.results.subject import Subject
from daskresample.schemes.by_hash import HashDesign, hash_design
from daskresample.shortcuts.kernels.bias_correction import with_kernels


def cross_validate(
    model: Any,
    data: Collections,
    options: Options,
    cv: Any,
    aggregate: str,
    train_scores: bool,
    extract: Callable[[Any], Any] | None,
    test: Any = None,
) -> PartitionedResult:
    """With ``test``, the model is fitted on all the data."""
    check_choice("aggregate", aggregate, AGGREGATES)
    check_extract(extract)
    design, tested = hash_design(cv, options.seed, data.grouped), None
    if test is not None:
        check_nothing_split(cv, groups=data.grouped)
        design, tested = HashDesign("holdout", "a fixed test set", options.seed), _test_set(test, data)
    if design.leaves_one_out and (train_scores or extract or aggregate == "folds"):
        raise ValueError(
            "Leave-one-out on Dask collections makes no fit for each row, and pools the rows. Got train_scores, "
            "extract or aggregate='folds'. Leave them out, or use cross_validate(cv=10)."
        )
    validation = Validation({"model": model}, data, design, options)

    def work(rounds: RoundRunner) -> PartitionedResult:
        validation.fit(rounds)
        on_training = len(validation.measures[0]) if train_scores else 0
        if tested is None:
            (summed,) = validation.score(on_training)
        else:
            training = validation.score(on_training)[0].training if on_training else None
            summed = validation.score_test(0, tested)._replace(training=training)
        extracted = extract and [extract(validation.model(0, draw)) for draw in range(design.n_draws)]
        how = "pooled" if design.leaves_one_out else aggregate
        return _result(summed, how, validation.record(), extracted, validation.subject())

    return execute_rounds([], work, options.engine, options.lazy, [model])


def select(
    candidates: Mapping[Any, Any], data: Collections, options: Options, cv: Any, rule: str, test: Any
) -> SelectionResult:
    """The bias correction resamples the cells of the scores, so it needs no further pass."""
    check_named("candidates", candidates, 1)
    design, tested = hash_design(cv, options.seed, data.grouped), None if test is None else _test_set(test, data)
    validation = Validation(candidates, data, design, options, "candidates")

    def work(rounds: RoundRunner) -> SelectionResult:
        scores, summed = _compete(list(candidates), validation, rounds, least=1, on_training=1)
        winner = scores.winner(rule)
        model, on_test = validation.model(winner, design.n_draws), tested and validation.score_test(winner, tested)
        run = validation.record()
        assessment = Assessment("test", _result(on_test, "auto", run)) if on_test else Assessment()
        training = np.array([np.mean(each.training) for each in summed])  # type: ignore[arg-type]
        settings = settings_of(scores.names, [fitter.template for fitter in validation.fitters])
        here = None if options.lazy else options.engine
        return SelectionResult(
            scores, rule, model, training, assessment, run, here, with_kernels, settings, validation.subject()
        )

    return execute_rounds([], work, options.engine, options.lazy, candidates.values())


def compare(
    models: Mapping[Any, Any], data: Collections, options: Options, cv: Any, correction: str, level: float, method: str
) -> ComparisonResult:
    """All the models share each pass."""
    check_named("models", models, 2)
    design = hash_design(cv, options.seed, data.grouped)
    check_test(method, design.kind, design.n_draws, design.label)
    validation = Validation(models, data, design, options, "models")

    def work(rounds: RoundRunner) -> ComparisonResult:
        scores, _ = _compete(list(models), validation, rounds, least=2, on_training=0)
        return ComparisonResult(
            scores, correction, level, validation.record(), method=method, subject=validation.subject()
        )

    return execute_rounds([], work, options.engine, options.lazy, models.values())


def _compete(
    names: Sequence[Any], validation: Validation, rounds: RoundRunner, least: int, on_training: int
) -> tuple[CandidateScores, list[Summed]]:
    validation.fit(rounds)
    check_ranks_models(validation.measures[0][0])
    summed = validation.score(on_training)
    measures, folds = [each.measures for each in summed], [each.held.folds for each in summed]
    scores = CandidateScores(names, measures, folds, lambda at: summed[at].held, summed[0].splits)
    scores.require(least)
    scores.warn_of_marks()
    return scores, summed


def _result(
    summed: Summed, aggregate: str, run: Run, extracted: Any = None, subject: Subject | None = None
) -> PartitionedResult:
    scores = summed.held, summed.measures, summed.splits, aggregate, run, summed.training, extracted
    return PartitionedResult(summed.confusion, summed.predictions, *scores, subject=subject)


def _test_set(test: Any, data: Collections) -> Collections:
    """A fixed test set, which may be in memory."""
    if not isinstance(test, tuple | list) or len(test) != 2 + data.weighted:
        form = "(X, y, weights), as the data are weighted" if data.weighted else "(X, y)"
        got = f"{len(test)} items" if isinstance(test, tuple | list) else type(test).__name__
        raise TypeError(f"test must be the tuple {form}. Got {got}. Pass the test set in that form.")
    X, y, *weights = test if any(map(is_dask, test)) else map(as_collection, test)
    wanted: Any = data.empty["X"]
    if hasattr(wanted, "columns"):
        if lacking := [name for name in wanted.columns if name not in list(getattr(X, "columns", ()))]:
            raise ValueError(f"The test set must have the training set's columns. Got no {lacking[0]!r}. Add it.")
        X = X[list(wanted.columns)]
        for name, own, given in zip(X.columns, wanted.dtypes, X.dtypes, strict=False):
            if own.kind in "biuf" and given.kind in "mM":
                raise TypeError(f"The test set must have numbers in {name!r}, as X has. Got {given}. Convert it.")
    elif X.shape[1:] != wanted.shape[1:]:
        raise ValueError(
            f"The test set must have the training set's columns. Got {X.shape[-1]} against {wanted.shape[1]}. "
            "Prepare both in the same way."
        )
    return Collections(X, y, None, weights[0] if weights else None)
