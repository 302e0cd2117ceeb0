"""The evaluator that takes a solver's predictions, and refits the draws that it leaves in doubt."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.reducers import concatenate
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.cross_validation.solver import BLOCK_VALUES, Answer, Solver

_FOLD_SECONDS = 1e-4
_FEWEST_ROWS = 8

# scikit-learn's input checks swap the process's warning filters, so refits on threads take turns.
_REFITTING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Corrected(Evaluator):
    """Yields the partials of ``plain``.

    Attributes:
        rows: The row that each draw holds out, or ``None`` where folds are larger.
        fold_size: The rows in a typical fold.
    """

    plain: FitPredict
    solver: Solver
    rows: Array | None
    fold_size: int

    threaded = True

    @classmethod
    def of(cls, plain: FitPredict, solver: Solver, splits: Splits, rows: Array | None) -> Corrected:
        """The evaluator for these splits."""
        return cls(plain, solver, rows, len(splits.test_rows(0)))

    @property
    def seconds(self) -> float:
        return self.solver.seconds * self.fold_size + _FOLD_SECONDS * (self.rows is None)

    @property
    def max_batch(self) -> int:
        return max(_FEWEST_ROWS, BLOCK_VALUES // self.solver.width)

    def evaluate(self, data: Sample, scheme: Any, batch: Batch) -> Partial:
        def refit(i: int) -> Partial:
            with _REFITTING:
                return self.plain.one_fold(data, scheme.split(i), i)

        draws = np.arange(batch.draws.start, batch.draws.stop)
        solved, doubtful = self.solve(scheme, draws)
        refitted = [part for _, part in batch.map(refit, doubtful)]
        return _in_draw_order(concatenate([solved, *refitted])) if refitted else solved

    def solve(self, splits: Splits, draws: Array) -> tuple[Partial, Array]:
        """The partial of the draws that the solver vouches for, and the numbers of the others."""
        with np.errstate(all="ignore"):
            if self.rows is None:
                parts = [self._one_fold(splits.test_rows(i), i) for i in draws.tolist()]
                return concatenate(parts), draws[[not part for part in parts]]
            rows = self.rows[draws]
            answer = self.solver.without_each(rows)
        partial = self._partial(answer, draws, np.ones(len(draws), dtype=int), rows)
        if not answer.sure.all():
            partial = {name: values[answer.sure] for name, values in partial.items() if answer.sure.any()}
        return partial, draws[~answer.sure]

    def _one_fold(self, test: Array, draw: int) -> Partial:
        if (np.diff(np.sort(test)) == 0).any() or not (answer := self.solver.without_all(test)).sure.all():
            return {}
        return self._partial(answer, np.array([draw]), np.array([len(test)]), test)

    def _partial(self, answer: Answer, draws: Array, sizes: Array, rows: Array) -> Partial:
        responses = {response: answer.responses[response] for response in self.plain.responses}
        return {"folds": draws, "sizes": sizes, "rows": rows, **responses}


def _in_draw_order(partial: Partial) -> Partial:
    by_fold = np.argsort(partial["folds"])
    by_row = np.argsort(np.repeat(partial["folds"], partial["sizes"]), kind="stable")
    return {name: values[by_fold if name in ("folds", "sizes") else by_row] for name, values in partial.items()}
