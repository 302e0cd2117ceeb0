"""Cross-validation by solvers, of one model or of many candidates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Partial
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.fit_predict import FitPredict, responses_of
from daskresample.evaluators.fold_predictions import FoldPredictions, in_fold_order
from daskresample.schemes.leave_one_out import EachRow
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.evaluators.base import ShortcutEvaluator
from daskresample.shortcuts.fits.quick import faster_fitter, name_of
from daskresample.shortcuts.locks import refitting
from daskresample.shortcuts.predictions import Predictions
from daskresample.shortcuts.problem import Answers, Request
from daskresample.shortcuts.scoring import Scorer
from daskresample.shortcuts.verify import verified


def check_outputs(plain: FitPredict) -> None:
    """Decline unless predictions are all that is wanted."""
    if plain.extract is not None:
        raise Decline("extract needs each fold's fitted model")
    if plain.on_model:
        raise Decline("a metric scores the fitted model itself")


def solve_folds(plains: Sequence[FitPredict], data: Data, splits: Splits, rounds: int = 1) -> tuple[Answers, float]:
    """The verified shortcut for the members of a path on these splits, which will be run so many times."""
    first = plains[0]
    check_outputs(first)
    if data.sample.test is not None:
        raise Decline("so few refits cost no more than a shortcut")
    one_out = (
        splits.complement and not first.on_train and (isinstance(splits, EachRow) or splits.test_sizes().max() == 1)
    )
    request = Request([*first.responses, *responses_of(first.on_train)], splits.n_draws * rounds, bool(one_out))

    def draws_of(folds: Sequence[int]) -> Draws:
        return FoldBlock(data, splits, folds, bool(first.on_train)).draws

    return verified([plain.fitter for plain in plains], data, request, draws_of, splits.n_draws, first.seed)


class FoldBlock:
    """A block of folds, as draws.

    Args:
        training: Whether the training rows are to be predicted too.
    """

    def __init__(self, data: Data, splits: Splits, folds: Sequence[int], training: bool = False) -> None:
        self._data, self._splits, self._training = data, splits, training
        self.numbers = np.arange(folds.start, folds.stop) if isinstance(folds, range) else np.asarray(folds)
        self.draws, self.sizes = Draws.of_splits(data.target, splits, folds)
        assert self.draws.tested is not None
        self.tested = self.draws.tested
        self._real = (
            None if self.tested.size == self.sizes.sum() else np.arange(self.tested.shape[1]) < self.sizes[:, None]
        )
        self._rows = self.tested.ravel() if self._real is None else self.tested[self._real]
        self.draws = replace(self.draws, tested=None) if training else self.draws

    def held_out(self, answers: Answers, plains: Sequence[FitPredict], found: Predictions) -> list[FoldPredictions]:
        """Each member's predictions, for all the folds, whether valid or not."""
        responses = {}
        for name in plains[0].responses:
            values = found.responses[name]
            if self._training:
                values = values[:, np.arange(len(self.tested))[:, None], self.tested]
            flat = values.reshape(len(values), -1, *values.shape[3:]) if self._real is None else values[:, self._real]
            responses[name] = self._data.as_predicted(name, flat, answers.traits.labels_as_text)
        scores = self._training_scores(plains[0], found) if self._training else None
        return [
            FoldPredictions(
                self.numbers,
                self.sizes,
                self._rows,
                {name: values[at] for name, values in responses.items()},
                {} if scores is None else {"train_scores": scores[at]},
            )
            for at in range(len(plains))
        ]

    def _training_scores(self, plain: FitPredict, found: Predictions) -> Array:
        """By member, fold and measure."""
        data, members, folds = self._data, *np.nonzero(found.valid)
        scores = np.zeros((*found.valid.shape, len(plain.on_train)))
        for at, measure in enumerate(plain.on_train):
            predictions = found.responses[measure.response][members, folds]
            scorer = Scorer(measure, data, self.draws.target.values, predictions, data.sample.weights)
            scores[members, folds, at] = scorer(self.draws.counts[folds])
        return scores

    def partials(
        self, answers: Answers, plains: Sequence[FitPredict], sample: Sample, batches: Sequence[Batch | None]
    ) -> list[Partial]:
        """The partial of each member's batch, which is among these folds, with refits where the solver is in doubt."""
        found = answers.answer_once(self.draws)
        partials: list[Partial] = []
        try:
            held = self.held_out(answers, plains, found) if found.valid.any() else None
        except Exception:
            if not self._training:
                raise
            held = None  # A training score failed. Refits meet that error fold by fold.
        for at, (plain, batch) in enumerate(zip(plains, batches, strict=True)):
            valid = found.valid[at] & bool(held)
            if batch is None:
                partials.append({})
            elif held and len(batch.draws) == len(valid) and valid.all():
                partials.append(held[at].partial())
            else:
                asked = (self.numbers >= batch.draws.start) & (self.numbers < batch.draws.stop)
                refits = batch.map(partial(refit, plain, sample, self._splits), self.numbers[asked & ~valid])
                solved = held[at].take(np.flatnonzero(asked & valid)).partial() if held else {}
                partials.append(in_fold_order([solved, *(part for _, part in refits)]))
        return partials


def for_refits(path: list[FitPredict], answers: Answers, splits: Splits) -> list[FitPredict]:
    """The candidates along a path, with the quick fits by which they refit the draws in doubt."""
    if not name_of(path[0].fitter.template):
        return path
    X = answers.data.sample.X
    return [replace(each, fitter=faster_fitter(each.fitter, X, splits.n_draws, None)[0]) for each in path]


def refit(plain: FitPredict, sample: Sample, splits: Splits, fold: int) -> Partial:
    """One fold's partial, by a real fit."""
    with refitting():
        return plain.one_fold(sample, splits.split(fold), fold)


@dataclass(frozen=True, eq=False)
class SolvedFolds(ShortcutEvaluator):
    """Yields the partials of ``plain``."""

    plain: FitPredict

    @classmethod
    def of(cls, sample: Sample, splits: Splits, plain: FitPredict) -> SolvedFolds:
        """The verified evaluator, or ``Decline``."""
        answers, doubt = solve_folds([plain], Data(sample, plain.fitter), splits)
        return cls(answers, doubt, *for_refits([plain], answers, splits))

    @property
    def max_batch(self) -> int:
        return min(self.answers.block, most_folds(self.answers, self.plain))

    def evaluate(self, data: Sample, scheme: Splits, batch: Batch) -> Partial:
        folds = FoldBlock(self.answers.data, scheme, batch.draws, bool(self.plain.on_train))
        return folds.partials(self.answers, [self.plain], data, [batch])[0]


def most_folds(answers: Answers, plain: FitPredict) -> int:
    """How many folds' predictions of all the rows, which training scores need, to hold at once."""
    cells = answers.data.table.n_rows * len(answers.models) * max(answers.data.target.n_classes, 1)
    return max(1, (1 << 20) // cells) if plain.on_train else answers.block
