"""The evaluator that repeats a choice among candidates on resamples of their held-out predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.rows import Array
from daskresample.inference.bias_correction import RESAMPLES, MeanScores, SeparateScores, out_of_bag, resample_counts

_BATCH_CELLS = 2**21


@dataclass(frozen=True)
class UnitResamples:
    """The scheme: each draw takes ``n_units`` rows, groups or folds with replacement."""

    seed: int
    n_units: int
    n_draws: int = RESAMPLES


@dataclass(frozen=True, eq=False)
class RepeatChoice(Evaluator):
    """Its data are the candidates' scores by each metric. Its partial has ``scores``, a row per resample.

    Attributes:
        allowances: How far each candidate, when best, lets an earlier one fall behind and still win.
        width: How many numbers a resample takes up.
    """

    best: str
    allowances: Array
    width: int

    @property
    def max_batch(self) -> int:
        return max(1, _BATCH_CELLS // self.width)

    def evaluate(self, data: Sequence[MeanScores | SeparateScores], scheme: UnitResamples, batch: Batch) -> Partial:
        counts = resample_counts(scheme.seed, scheme.n_units, batch.draws)
        try:
            return {"scores": out_of_bag(data, self.best, self.allowances, counts)}
        except Exception as error:
            batch.on_failure(batch.draws.start, error)
            raise  # The correction skips no resample.


class RepeatChoiceOfBuiltins(RepeatChoice):
    """The same where every metric is the package's own, so that threads suit it and its cost is known."""

    threaded = True

    @property
    def seconds(self) -> float:
        return self.width * (1e-8 + 1e-9 * len(self.allowances))
