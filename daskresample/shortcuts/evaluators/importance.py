"""Permutation importance of a linear model: a shuffle moves the predictor by its slopes times the change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Partial
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.importance import PermuteColumns, by_draw
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.evaluators.base import ShortcutEvaluator
from daskresample.shortcuts.evaluators.folds import check_outputs
from daskresample.shortcuts.lines import Lines, is_linear
from daskresample.shortcuts.locks import refitting
from daskresample.shortcuts.predictions import from_decisions, from_values
from daskresample.shortcuts.problem import Request
from daskresample.shortcuts.verify import verified

_STACKED_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class SolvedShuffles(ShortcutEvaluator):
    """Yields the partials of ``plain``."""

    plain: PermuteColumns

    @classmethod
    def of(cls, sample: Sample, splits: Splits, plain: PermuteColumns) -> SolvedShuffles:
        """The verified shortcut, or ``Decline``."""
        check_outputs(plain.folds)
        if not is_linear((fitter := plain.folds.fitter).template):
            raise Decline("only a linear or logistic model behind scalers is shuffled without its fits")
        data, request = Data(sample, fitter), Request(["parameters"], splits.n_draws)
        draws_of = partial(_draws, data, splits)
        return cls(*verified([fitter], data, request, draws_of, splits.n_draws, plain.folds.seed), plain)

    @property
    def threaded(self) -> bool:
        return super().threaded and isinstance(self.plain.measure.source, str)

    @property
    def seconds(self) -> None:
        return None  # The metric decides it.

    def evaluate(self, data: Sample, scheme: Splits, batch: Batch) -> Partial:
        lines, orders = Lines.of(self.answers, _draws(self.answers.data, scheme, batch.draws)), self.plain.orders(data)

        def one_fold(fold: int) -> Array:
            if lines.valid[at := fold - batch.draws.start]:
                return self._scores(lines, at, data, scheme.test_rows(fold), orders)
            with refitting():
                return self.plain.one_fold(data, scheme, orders, fold)

        return by_draw(batch.map(one_fold))

    def _scores(self, lines: Lines, at: int, sample: Sample, test: Array, orders: Sequence[Array]) -> Array:
        data, response, slopes = self.answers.data, self.plain.measure.response, lines.slopes[at]
        own, changes, scores = lines.table[test], self.plain.changes(test, orders), []
        base, step = slopes @ own.T + lines.levels[at][:, None], max(1, _STACKED_ROWS // len(test))
        for start in range(0, len(changes), step):
            moved = [
                base + slopes[:, columns] @ (lines.table[donors[:, None], columns] - own[:, columns]).T
                for columns, donors in changes[start : start + step]
            ]
            with np.errstate(over="ignore"):
                eta, chances = np.hstack(moved), response == "probability"
                found = from_values(eta.T) if data.classes is None else from_decisions(eta, probabilities=chances)
            scores += self.plain.scores_of(data.as_predicted(response, found.responses[response]), sample, test)
        return self.plain.averaged(scores)


def _draws(data: Data, splits: Splits, folds: Sequence[int]) -> Draws:
    return Draws.of_rows(data.target, [splits.split(i).train for i in folds])
