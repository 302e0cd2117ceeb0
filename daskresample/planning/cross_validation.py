"""The plan and the result that k-fold, leave-one-out and holdouts share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from daskresample.core.arguments import check_choice, check_extract
from daskresample.core.plan import Partial
from daskresample.core.run import Run
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.metrics.held_out import AGGREGATES
from daskresample.planning.k_fold_check import k_fold_check
from daskresample.planning.model_task import ModelTask, fold_plan
from daskresample.results.cross_validation import CrossValidationResult, RowLabels
from daskresample.schemes.holdout import Holdout
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.dispatch import approximated


def check_nothing_split(scheme: Holdout, strata: bool = False, groups: bool = False) -> None:
    """With a fixed test set, refuse the arguments that say how to split."""
    if scheme != Holdout():
        got = f"test_size={scheme.test_size}, repeats={scheme.repeats}"
    elif strata or groups:
        got = "strata" if strata else "groups"
    else:
        return
    raise ValueError(f"With a fixed test set nothing is split. Got {got}. Drop that, or drop test.")


def validate(
    task: ModelTask,
    design: tuple[Splits, Any],
    aggregate: str,
    train_scores: bool,
    extract: Callable[[Any], Any] | None,
    engine: Engine | None,
    lazy: bool,
    approximate: bool = False,
) -> CrossValidationResult:
    (splits, cv), sample, measures, groups = design, task.sample, task.measures, task.groups
    check_choice("aggregate", aggregate, AGGREGATES)
    check_extract(extract)
    evaluator = FitPredict.for_measures(task.fitter, task.seed, measures, train_scores, extract)
    exact = fold_plan(evaluator, sample, splits, cv)
    shortcuts = check_engine(engine).shortcuts
    plan = approximated(exact) if approximate and shortcuts else exact

    def finish(partials: list[Partial], run: Run) -> CrossValidationResult:
        partial = partials[0] if plan.scheme is splits else plan.evaluator.as_folds(partials[0], evaluator, sample)  # type: ignore[attr-defined]
        held = evaluator.held_out(partial, sample, paired=splits.paired)
        extras = partial.get("train_scores"), partial.get("extracted")
        checked = {0: held} if splits.leaves_one_out and not approximate else {}
        k_fold = k_fold_check(task, checked, engine, lazy).get(0)
        labels = RowLabels.of(sample, groups)
        return CrossValidationResult(held, measures, splits, aggregate, run, *extras, labels, task.subject, k_fold)

    return execute([plan], finish, engine, lazy)
