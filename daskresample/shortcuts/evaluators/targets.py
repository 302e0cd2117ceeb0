"""Held-out predictions of one model under many targets, by a solver."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.fitter import Fitter
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.draws import Draws, Target, padded
from daskresample.shortcuts.problem import Request
from daskresample.shortcuts.verify import verified


class ShuffledFold(NamedTuple):
    """One fit, whose ``y`` is the sample's target in some order."""

    y: Array
    train: Array
    test: Array


class TargetSolver:
    """Building one may raise ``Decline``.

    Args:
        splits: The training and test rows of some folds, on which the solver is checked.
        fits: How many fits there will be.
    """

    def __init__(
        self, fitter: Fitter, sample: Sample, response: str, splits: Sequence[tuple[Array, Array]], fits: int
    ) -> None:
        self._data, self._response = Data(sample, fitter), response

        def draws_of(numbers: Sequence[int]) -> Draws:
            return _draws(self._data.target, [splits[at] for at in numbers])

        self.answers, _ = verified([fitter], self._data, Request([response], fits), draws_of, len(splits), 0)

    def solve(self, folds: Sequence[ShuffledFold]) -> Iterator[Array | None]:
        """Each fold's predictions for its test rows, or ``None`` where it needs a refit."""
        data, block = self._data, self.answers.block
        for some in (folds[at : at + block] for at in range(0, len(folds), block)):
            y = np.array([fold.y for fold in some])
            values = y.astype(float)[..., None] if data.classes is None else np.searchsorted(data.classes, y)
            draws = _draws(Target(values, data.target.n_classes), [(fold.train, fold.test) for fold in some])
            responses, valid = self.answers.answer(draws)
            for at, fold in enumerate(some):
                own = responses[self._response][0, at, : len(fold.test)] if valid[0, at] else None
                yield None if own is None else data.as_predicted(self._response, own)


def _draws(target: Target, splits: Sequence[tuple[Array, Array]]) -> Draws:
    trains, tests = zip(*splits, strict=True)
    return Draws.of_rows(target, trains, padded(tests)[0])
