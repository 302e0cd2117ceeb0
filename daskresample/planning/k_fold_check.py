"""A few more fits by k-fold, which show whether a classifier's leave-one-out score is an artefact."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from daskresample.core.errors import DrawError
from daskresample.engine.execute import execute
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.intervals.of_folds import CHECK_FOLDS, may_be_erratic
from daskresample.metrics.held_out import HeldOut
from daskresample.planning.model_task import ModelTask, fold_plan


def k_fold_check(
    task: ModelTask, left_out: Mapping[int, HeldOut], engine: Engine | None, lazy: bool
) -> dict[int, dict[str, float]]:
    """Each metric's pooled estimate by stratified k-fold, for the models whose leave-one-out predictions call for it.

    A model is missing if those folds cannot be made or fitted. A lazy result is made on a worker, which does the fits.
    They are too few to checkpoint.
    """
    engine = Engine(workers=1) if lazy else replace(check_engine(engine), checkpoint=None, on_error="raise")
    found = {}
    for at in (at for at, held in left_out.items() if may_be_erratic(held)):
        measures = [measure for measure in task.by_model[at] if measure.response != "model"]
        evaluator = FitPredict.for_measures(task.fitters[at], task.seed, measures)
        with suppress(ValueError, DrawError), capture_warnings():  # Leave-one-out has given any warnings.
            plan = fold_plan(evaluator, task.sample, *task.bind(CHECK_FOLDS))
            merged = execute([plan], lambda partials, run: partials[0], engine)
            held = evaluator.held_out(merged, task.sample)
            found[at] = {measure.name: measure.score(held.scored(measure)) for measure in measures}
    return found
