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
    """One fit, whose target is the sample's in the given order of rows."""

    order: Array
    train: Array
    test: Array


def solve_targets(
    fitter: Fitter, sample: Sample, folds: Sequence[ShuffledFold], responses: Sequence[str]
) -> Iterator[dict[str, Array] | None]:
    """Each fold's responses for its test rows, or ``None`` where it needs a refit. The call may raise ``Decline``."""
    data = Data(sample, fitter)

    def draws_of(numbers: Sequence[int], shuffled: bool = False) -> Draws:
        own, target = [folds[at] for at in numbers], data.target
        if shuffled:
            target = Target(target.values[0][np.array([fold.order for fold in own])], target.n_classes)
        counts = np.array([np.bincount(fold.train, minlength=sample.n_rows) for fold in own])
        return Draws.of_counts(target, counts, padded([fold.test for fold in own])[0], ordered=lambda at: own[at].train)

    answers, _ = verified([fitter], data, Request(responses, len(folds)), draws_of, len(folds), 0)

    def solved() -> Iterator[dict[str, Array] | None]:
        for first in range(0, len(folds), answers.block):
            numbers = range(first, min(first + answers.block, len(folds)))
            found = answers.answer(draws_of(numbers, shuffled=True))
            for at, number in enumerate(numbers):
                rows = slice(len(folds[number].test))
                wanted = responses if found.valid[0, at] else ()
                yield {name: data.as_predicted(name, found.responses[name][0, at, rows]) for name in wanted} or None

    return solved()
