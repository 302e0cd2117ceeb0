"""Each fold's predictions of new rows, by a solver."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Partial
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.fold_predictions import FoldPredictions, in_fold_order
from daskresample.evaluators.predict_new import PredictNew
from daskresample.schemes.leave_one_out import EachRow
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.evaluators.base import ShortcutEvaluator, refitted
from daskresample.shortcuts.lines import Lines, is_linear
from daskresample.shortcuts.problem import Problem, Request
from daskresample.shortcuts.table import Table
from daskresample.shortcuts.verify import verified

_BATCH_VALUES = 2**19


def solve_new_rows(sample: Sample, splits: Splits, plain: PredictNew) -> SolvedNewRows:
    """The verified shortcut, or ``Decline``."""
    fitter = plain.folds.fitter
    if isinstance(splits, EachRow) and is_linear(fitter.template):
        with suppress(Decline):  # Such as for a constant column, with which predictions can still be solved.
            return SolvedLines.of(plain, sample, splits)
    data = Data(sample, fitter)
    request, draws_of = Request(["label"], splits.n_draws), partial(_with_new_rows, data, splits)
    return SolvedNewRows(*verified([fitter], data, request, draws_of, splits.n_draws, plain.folds.seed), plain)


def _with_new_rows(data: Data, splits: Splits, folds: Sequence[int]) -> Draws:
    """Draws that count the new rows 0, and predict their held-out rows and then those."""
    draws = Draws.of_splits(replace(data.target, values=data.target.values[:, : splits.n_rows]), splits, folds)[0]
    new = np.arange(splits.n_rows, data.table.n_rows)
    assert draws.tested is not None
    tested = np.hstack([draws.tested, np.broadcast_to(new, (len(draws), len(new)))])
    return Draws.of_counts(data.target, np.pad(draws.counts, ((0, 0), (0, len(new)))), tested)


@dataclass(frozen=True, eq=False)
class SolvedNewRows(ShortcutEvaluator):
    """Yields the partials of ``plain``."""

    plain: PredictNew

    def evaluate(self, data: Sample, scheme: Splits, batch: Batch) -> Partial:
        folds = np.arange(batch.draws.start, batch.draws.stop)
        found, valid = self._solve(scheme, batch.draws)
        if valid.all():
            return found.partial()
        refits = refitted(batch, partial(self.plain.one_fold, data, scheme), folds[~valid])
        return in_fold_order([found.take(np.flatnonzero(valid)).partial(), *refits])

    def _solve(self, splits: Splits, folds: range) -> tuple[FoldPredictions, Array]:
        """The folds' predictions, and which of them are valid."""
        data = self.answers.data
        draws, sizes = _with_new_rows(data, splits, folds), np.array([len(splits.test_rows(i)) for i in folds])
        responses, valid = self.answers.answer(draws)
        assert draws.tested is not None
        values = responses["label"][0, ..., 0] if valid.any() else np.zeros(draws.tested.shape)
        own = np.arange(values.shape[1]) < sizes[:, None]
        new = {"new": values[:, sizes.max() :]}
        return FoldPredictions(np.array(folds), sizes, draws.tested[own], {"label": values[own]}, new), valid[0]


@dataclass(frozen=True, eq=False)
class SolvedLines(SolvedNewRows):
    """Leave-one-out of a linear model behind scalers. Each draw's coefficients come from a rank-one downdate, and
    one product applies them all to the new rows.

    Attributes:
        new: The new rows, scaled as the solver's table is.
    """

    new: Array

    @classmethod
    def of(cls, plain: PredictNew, sample: Sample, splits: Splits) -> SolvedLines:
        fitter, both = plain.folds.fitter, Table.read(sample.X, sample.held_out.X).finite
        data = Data(replace(sample, test=None), fitter)
        draws_of = partial(_lacking_one, data)
        request = Request(["parameters"], splits.n_draws)
        answers, doubt = verified([fitter], data, request, draws_of, splits.n_draws, plain.folds.seed)
        assert isinstance(answers, Problem)
        raw, scaled, columns = both[: sample.n_rows], answers.reference.table.finite, np.arange(both.shape[1])
        low, high = raw.argmin(axis=0), raw.argmax(axis=0)
        if not (spans := raw[high, columns] - raw[low, columns]).all():
            raise Decline("a column is constant")
        slopes = (scaled[high, columns] - scaled[low, columns]) / spans
        return cls(answers, doubt, plain, scaled[low, columns] + (both[sample.n_rows :] - raw[low, columns]) * slopes)

    @property
    def seconds(self) -> float:
        return 1e-6 + 1e-8 * self.new.shape[1] ** 2 + 1e-10 * self.new.size

    @property
    def max_batch(self) -> int:
        return max(1, _BATCH_VALUES // max(len(self.new), self.new.shape[1] ** 2, self.answers.traits.width // 8))

    def _solve(self, splits: Splits, folds: range) -> tuple[FoldPredictions, Array]:
        rows = np.arange(folds.start, folds.stop)
        table, slopes, levels, valid = Lines.of(self.answers, _lacking_one(self.answers.data, rows))
        new = self.new @ slopes[:, 0].T  # Laid out by new row, as the quantiles read it.
        new += levels[:, 0]
        held_out = {"label": np.vecdot(slopes[:, 0], table[rows]) + levels[:, 0]}
        return FoldPredictions(rows, np.ones_like(rows), rows, held_out, {"new": new.T}), valid


def _lacking_one(data: Data, rows: Sequence[int] | Array) -> Draws:
    return Draws(data.target, np.arange(len(rows)), None, left_out=np.asarray(rows))
