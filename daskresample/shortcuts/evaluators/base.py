"""What the evaluators of solved draws have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.rows import Array
from daskresample.schemes.resamples import Resamples
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.kernels.totals import Effort, count_tables
from daskresample.shortcuts.locks import refitting
from daskresample.shortcuts.problem import Answers

# Refits take turns on threads, so where more than this share of draws need one, processes are faster.
MOST_DOUBT_ON_THREADS = 0.2


@dataclass(frozen=True, eq=False)
class ShortcutEvaluator(Evaluator):
    """Yields the partials of a plain evaluator, from a solver's answers and from refits of the draws in doubt.

    Attributes:
        doubt: The share of draws that the guard saw left to refits.
    """

    answers: Answers
    doubt: float

    @property
    def threaded(self) -> bool:
        return self.doubt <= MOST_DOUBT_ON_THREADS

    @property
    def seconds(self) -> float | None:
        return self.answers.traits.seconds if self.threaded else None

    @property
    def stride(self) -> int:
        return min(self.answers.traits.stride, self.max_batch)

    @property
    def max_batch(self) -> int:
        return self.answers.block


def refitted(batch: Batch, one_draw: Callable[[int], Partial], draws: Iterable[int]) -> list[Partial]:
    """The partials of real fits of these draws, but for those that fail."""
    return [part for _, part in batch.map(refitting()(one_draw), draws)]


def resampled(data: Data, scheme: Resamples, draws: Sequence[int], tested: Array | None) -> Draws:
    """The draws of a bootstrap or a jackknife. The rows of a test set count 0."""
    spans = [draws] if isinstance(draws, range) else [range(i, i + 1) for i in draws]
    compiling = Effort.of(scheme).compiling
    counts = np.concatenate([table for span in spans for table in count_tables(scheme, span, compiling)], dtype=float)
    counts = counts if scheme.units.of_row is None else counts.take(scheme.units.of_row, axis=1)
    if extra := data.target.values.shape[1] - counts.shape[1]:
        counts = np.pad(counts, ((0, 0), (0, extra)))
    return Draws.of_counts(data.target, counts, tested, ordered=lambda at: scheme.rows(draws[at]))
