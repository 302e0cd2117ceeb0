"""Several cross-validations of several candidates, numbered as one run of draws."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from daskresample.core.arguments import check_count
from daskresample.core.rows import Array, label_codes, take
from daskresample.core.sample import Sample
from daskresample.schemes.holdout import FixedTest
from daskresample.schemes.splits import Splits


class Round(NamedTuple):
    """One cross-validation of every candidate.

    Attributes:
        within: The outer splits and the fold whose training rows are its data, or ``None`` for all the rows.
    """

    splits: Splits
    within: tuple[Splits, int] | None = None

    def data(self, sample: Sample) -> Sample:
        """The sample that its splits are positions in."""
        return sample if self.within is None else subsample(sample, self.within[0].split(self.within[1]).train)


class Rounds:
    """Folds are numbered on from round to round, and draw ``i`` is candidate ``i % width`` on fold ``i // width``.

    Attributes:
        starts: The number of each round's first fold, and then the count of all folds.
    """

    def __init__(self, rounds: Sequence[Round], width: int) -> None:
        self.rounds, self.width = tuple(rounds), width
        self.starts = [0, *itertools.accumulate(each.splits.n_draws for each in rounds)]
        self.n_draws = check_count("candidates * folds", self.starts[-1] * width)

    def touched(self, draws: range) -> Iterator[int]:
        """The rounds that hold some of these draws."""
        first, last = (bisect.bisect(self.starts, i // self.width) - 1 for i in (draws[0], draws[-1]))
        return iter(range(first, last + 1))

    def folds(self, draws: range, index: int) -> Iterator[tuple[int, range]]:
        """Each candidate that has some of these draws in round ``index``, with its folds numbered within it."""
        start, stop = (fold * self.width for fold in self.starts[index : index + 2])
        inside = range(max(draws.start, start) - start, min(draws.stop, stop) - start)
        for first in inside[: self.width]:
            fold, candidate = divmod(first, self.width)
            yield candidate, range(fold, fold + len(range(first, inside.stop, self.width)))


class AllRows(FixedTest):
    """One draw, which is fitted and scored on every row."""

    def __init__(self, n_rows: int) -> None:
        super().__init__(n_rows, n_rows)
        self.label = "a fit on all rows"


def subsample(sample: Sample, rows: Array) -> Sample:
    """Some rows as a sample of their own, with their groups numbered afresh."""
    return Sample(
        take(sample.X, rows),
        None if sample.y is None else take(sample.y, rows),
        len(rows),
        None if sample.groups is None else label_codes("groups", sample.groups[rows]),
        None if sample.weights is None else sample.weights[rows],
        None if sample.strata is None else sample.strata[rows],
        params=sample.params and sample.params.take(rows),
        periods=None if sample.periods is None else sample.periods[rows],
    )
