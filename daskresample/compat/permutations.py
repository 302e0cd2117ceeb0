"""Answers the tasks of ``permutation_test_score`` from a solver."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from daskresample.compat.arguments import Task
from daskresample.compat.shortcuts import measure_of
from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.sample import check_sample
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import final_step
from daskresample.metrics.measure import Measure, Scored
from daskresample.shortcuts.evaluators.targets import ShuffledFold, TargetSolver


def _folds(task: Task) -> list[ShuffledFold]:
    _, X, y, cv, _ = task.arguments
    return [ShuffledFold(np.asarray(y), *split) for split in cv.split(X, y, **task.keywords["split_params"])]


@dataclass(frozen=True)
class SolvedTasks(Evaluator):
    """A draw is one task. One that the solver cannot answer whole is given to ``run``."""

    solver: TargetSolver
    measure: Measure
    run: Callable[[Task], Any]

    max_batch = 32

    @classmethod
    def of(cls, tasks: Sequence[Task], run: Callable[[Task], Any]) -> SolvedTasks:
        """The evaluator, or ``Decline``."""
        first = tasks[0]
        if first.function.__name__ != "_permutation_test_score" or len(first.arguments) != 5:
            raise Decline("no solver serves these tasks")
        model, X, y, _, scorer = first.arguments
        if first.keywords["fit_params"] or first.keywords["score_params"] or np.ndim(y) != 1:
            raise Decline("the call has params, or the target is not one column")
        if hasattr(final_step(model), "splitter"):
            raise Decline("a tree's solver needs leave-one-out")
        try:
            sample = check_sample(X, np.asarray(y))
            fitter, splits = Fitter(model, sample), [fold[1:] for fold in _folds(first)]
        except (TypeError, ValueError) as error:
            raise Decline(str(error)) from error
        fits = len(tasks) * len(splits)
        measure = measure_of(scorer, model, fits)
        return cls(TargetSolver(fitter, sample, measure.response, splits, fits), measure, run)

    def evaluate(self, data: Sequence[Task], scheme: Any, batch: Batch) -> Partial:
        folds = dict(batch.map(lambda i: _folds(data[i])))
        solved = self.solver.solve([fold for own in folds.values() for fold in own])
        predictions: dict[int, list[Any]] = {i: list(islice(solved, len(own))) for i, own in folds.items()}
        classes = self.solver.answers.data.classes

        def score(i: int) -> Any:
            if any(values is None for values in predictions[i]):
                return self.run(data[i])
            pairs = zip(folds[i], predictions[i], strict=True)
            return np.mean([self.measure.score(Scored(y[test], own, None, classes)) for (y, _, test), own in pairs])

        return {"folds": np.fromiter((value for _, value in batch.map(score, folds)), dtype=object)}
