"""A permutation test by a solver: the folds of many shuffles are one block of draws."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from daskresample.core.plan import Batch, Partial, Plan, Split
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.fold_predictions import FoldPredictions, in_fold_order
from daskresample.evaluators.permuted_score import PermutedScore, shuffled
from daskresample.reducers import CONCATENATE
from daskresample.schemes.hash_folds import HashFolds
from daskresample.schemes.kfold import KFold
from daskresample.schemes.leave_one_out import EachRow, LeaveOneOut
from daskresample.schemes.listed import ListedSplits
from daskresample.schemes.permutations import Permutations
from daskresample.schemes.rolling_origin import RollingOrigin
from daskresample.schemes.splits import Layout, Splits, Splitter
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.draws import Draws, Target, padded
from daskresample.shortcuts.evaluators.base import ShortcutEvaluator
from daskresample.shortcuts.evaluators.folds import refit, solve_folds
from daskresample.shortcuts.predictions import Predictions
from daskresample.shortcuts.scoring import Scorer

_MOST_TARGETS = 1 << 18
# Factorising a fold costs about as much as solving it for this many shuffles.
_SHUFFLES_PER_FIT = 128


@dataclass(frozen=True, eq=False)
class _Shuffle:
    """One shuffle's folds and their predictions, by fold and padded row."""

    splits: Splits
    tested: Array
    sizes: Array
    found: Predictions


@dataclass(frozen=True, eq=False)
class SolvedPermutations(ShortcutEvaluator):
    """Yields the partials of ``plain``.

    Attributes:
        splits: The folds of the data as they are.
    """

    plain: PermutedScore
    splits: Splits

    @classmethod
    def of(cls, sample: Sample, scheme: Permutations, plain: PermutedScore) -> SolvedPermutations:
        """The verified evaluator, or ``Decline``."""
        splits: Any = plain.plan(sample).scheme
        return cls(*solve_folds([plain.folds], Data(sample, plain.folds.fitter), splits, scheme.n_draws), plain, splits)

    @property
    def _fixed(self) -> bool:
        """Whether every shuffle has the same folds."""
        cv = self.plain.cv
        unstratified = isinstance(cv, numbers.Integral) or getattr(cv, "stratify", True) == "auto"
        regression = unstratified and not self.plain.stratify
        return regression or isinstance(cv, str | ListedSplits | LeaveOneOut | HashFolds | RollingOrigin)

    @property
    def _stacked(self) -> bool:
        """Whether the shuffles can be so many outputs of one fit."""
        return self._fixed and self.answers.traits.stacks_targets

    @property
    def seconds(self) -> float | None:
        each = self.answers.traits.seconds * self.splits.n_draws
        return (each / 50 if self._stacked else each) + 5e-5 if self.threaded else None

    @property
    def max_batch(self) -> int:
        stacked = _MOST_TARGETS // self.answers.data.target.values.size
        return max(1, stacked if self._stacked else self.answers.block // self.splits.n_draws)

    @property
    def stride(self) -> int:
        return min(self.max_batch, _SHUFFLES_PER_FIT) if self._stacked else 1

    def evaluate(self, data: Sample, scheme: Permutations, batch: Batch) -> Partial:
        orders, target = scheme.orders(batch.draws), self.answers.data.target
        values = target.values[0][orders]
        splits = dict(batch.map(lambda i: self._splits(data, orders[i - batch.draws.start])))
        lines = [i - batch.draws.start for i in splits]
        solved = dict(zip(splits, self._solve(values[lines], list(splits.values())), strict=True)) if lines else {}
        if (means := self._mean_losses(data, values[lines], list(solved.values()))) is not None:
            return {"scores": means}

        def score(i: int) -> list[float]:
            at = i - batch.draws.start
            return self.plain.checked(self._score(data, orders[at], values[at], solved[i]))

        scores = [row for _, row in batch.map(score, solved)]
        return {"scores": np.array(scores)} if scores else {}

    def _splits(self, sample: Sample, order: Array) -> Splits:
        if self._fixed:
            return self.splits
        cv, folds = KFold(int(cv)) if isinstance(cv := self.plain.cv, numbers.Integral) else cv, self.plain.folds
        if isinstance(cv, Splitter):
            target = self.answers.data.target.values[0] if folds.fitter.classifying else sample.target
            return cv.bind(Layout(sample.n_rows, sample.groups, target[order], self.plain.stratify), folds.seed)
        return self.plain.plan(shuffled(sample, order)).scheme  # type: ignore[return-value]

    def _solve(self, values: Array, splits: Sequence[Splits]) -> Iterator[_Shuffle]:
        n_classes = self.answers.data.target.n_classes
        if self._stacked:
            both = self._by_blocks(Target(values.transpose(1, 0, 2).reshape(1, values.shape[1], -1)), self.splits)
            labels = np.split(both.found.responses["label"], len(values), axis=-1)
            yield from (replace(both, found=Predictions({"label": own}, both.found.valid)) for own in labels)
        elif self.answers.request.one_out or self.splits.n_draws > self.answers.block:
            yield from (self._by_blocks(Target(v[None], n_classes), own) for v, own in zip(values, splits, strict=True))
        else:
            yield from self._together(
                Target(np.repeat(values, [own.n_draws for own in splits], axis=0), n_classes), splits
            )

    def _by_blocks(self, target: Target, splits: Splits) -> _Shuffle:
        folds, one_out = range(splits.n_draws), self.answers.request.one_out
        per_fold = target.values[0, 0].size * (1 if one_out else splits.n_rows)
        block = max(1, min(self.answers.block, 4 * _MOST_TARGETS // per_fold))
        if isinstance(splits, EachRow):
            tested, sizes = np.arange(splits.n_rows)[:, None], splits.test_sizes()
        else:
            tested, sizes = padded([splits.test_rows(i) for i in folds])
        parts = [
            self._answer(
                replace(Draws.of_splits(target, splits, folds[at : at + block])[0], tested=tested[at : at + block])
            )
            for at in folds[::block]
        ]
        responses = {name: np.concatenate([part.responses[name] for part in parts]) for name in parts[0].responses}
        return _Shuffle(splits, tested, sizes, Predictions(responses, np.concatenate([part.valid for part in parts])))

    def _together(self, target: Target, splits: Sequence[Splits]) -> Iterator[_Shuffle]:
        joined = _Joined(splits)
        draws, sizes = Draws.of_splits(target, joined, range(joined.n_draws))
        found, start = self._answer(draws), 0
        assert draws.tested is not None
        for own in splits:
            span = slice(start, start := start + own.n_draws)
            responses = {name: values[span] for name, values in found.responses.items()}
            yield _Shuffle(own, draws.tested[span], sizes[span], Predictions(responses, found.valid[span]))

    def _answer(self, draws: Draws) -> Predictions:
        """By draw and row. Where no draw is valid there are still arrays, of zeros."""
        assert draws.tested is not None
        found, target = self.answers.answer(draws), draws.target
        if found.responses:
            return Predictions({name: found.responses[name][0] for name in self.plain.folds.responses}, found.valid[0])
        widths = {"label": target.values.shape[2:], "probability": (target.n_classes,)}
        widths["decision"] = (target.n_classes,) if target.n_classes > 2 else ()
        shapes = {name: (*draws.tested.shape, *widths[name]) for name in self.plain.folds.responses}
        return Predictions(
            {name: np.zeros(shape, target.values.dtype) for name, shape in shapes.items()}, found.valid[0]
        )

    def _mean_losses(self, sample: Sample, values: Array, shuffles: Sequence[_Shuffle]) -> Array | None:
        """The scores of several shuffles at once, if all are means over folds of the rows' finite losses."""
        measures = self.plain.measures
        if sample.weights is not None or self.splits.paired or not all(m.losses for m in measures):
            return None
        if len({each.tested.shape for each in shuffles}) != 1 or not all(each.found.valid.all() for each in shuffles):
            return None
        truths = np.concatenate([own[each.tested] for own, each in zip(values, shuffles, strict=True)])
        real = np.arange(truths.shape[1]) < np.concatenate([each.sizes for each in shuffles])[:, None]
        scores = np.empty((len(shuffles), len(measures)))
        for at, measure in enumerate(measures):
            predictions = np.concatenate([each.found.responses[measure.response] for each in shuffles])
            by_fold = Scorer(measure, self.answers.data, truths, predictions)(real)
            scores[:, at] = by_fold.reshape(len(shuffles), -1).mean(axis=1)
        return scores if np.isfinite(scores).all() else None

    def _score(self, sample: Sample, order: Array, values: Array, shuffle: _Shuffle) -> list[float]:
        if (means := self._mean_losses(sample, values[None], [shuffle])) is not None:
            return list(means[0])
        data, (responses, valid) = self.answers.data, shuffle.found
        real = np.arange(shuffle.tested.shape[1]) < shuffle.sizes[:, None]
        own = shuffled(sample, order)
        held = {name: data.as_predicted(name, found[real]) for name, found in responses.items()}
        folds = FoldPredictions(np.arange(len(valid)), shuffle.sizes, shuffle.tested[real], held, {})
        refits = map(partial(refit, self.plain.folds, own, shuffle.splits), np.flatnonzero(~valid).tolist())
        whole = in_fold_order([folds.take(np.flatnonzero(valid)).partial(), *refits])
        return self.plain.read(whole, Plan(own, shuffle.splits, self.plain.folds, CONCATENATE, self.plain.folds.seed))


class _Joined(Splits):
    """The folds of several shuffles, one after another."""

    def __init__(self, splits: Sequence[Splits]) -> None:
        self._folds = [(own, fold) for own in splits for fold in range(own.n_draws)]
        self.n_rows, self.n_draws = splits[0].n_rows, len(self._folds)
        self.complement = all(own.complement for own in splits)

    def test_rows(self, i: int) -> Array:
        return self._folds[i][0].test_rows(self._folds[i][1])

    def split(self, i: int) -> Split:
        return self._folds[i][0].split(self._folds[i][1])
