"""The evidence for an interval where Dask collections left only sums, in cells that stand for held-out rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.cells import SummedHeldOut
from daskresample.intervals.evidence import ScoredFolds
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure, mean_of
from daskresample.metrics.tallies import OfCells
from daskresample.schemes.splits import Splits


@dataclass(frozen=True, eq=False)
class ScoredCells(ScoredFolds):
    """Reads from the sums what ``ScoredFolds`` reads from predictions. Each cell is one row or group."""

    held: SummedHeldOut

    @property
    def response(self) -> str:
        return score.tally.response if isinstance(score := self.measure.score, OfCells) else self.measure.response

    @property
    def squares(self) -> Measure | None:
        name, response = self.measure.name, self.measure.response
        if self.measure.kind != "rmse" or self.held.responses[response].shape[1] != 3:  # Three sums an output.
            return None
        return mean_of(name, "low", lambda cells: cells.prediction[:, 0], responses=(response,))

    @property
    def grouped(self) -> bool:
        return self.held.groups is not None and self.held.grouped

    @cached_property
    def counted(self) -> list[Array]:
        if not self.measure.within_classes or self.held.classes is None or self.measure.ranks:
            return []
        return [own > 0 for own in self._by_class() if own.any()]

    def hits(self) -> Array:
        matrices = self.held.responses[self.measure.response]
        return np.asarray(matrices[:, :: round(matrices.shape[1] ** 0.5) + 1].sum(axis=1))  # Their diagonals.

    def dispersion(self) -> float:
        held, losses, shares = self.held, self.losses, self.shares()
        if (squares := (held.squared_losses or {}).get(self.measure.response)) is not None:
            if self.measure.kind == "r2" and held.errors is not None and held.moments is not None:
                losses = held.errors / (held.moments.shape[1] // 2)  # A mean over the outputs.
            if losses is not None and 0 < (squared_mean := np.average(losses, weights=shares) ** 2) < np.inf:
                return float(np.average(np.repeat(squares, held.sizes), weights=shares) / squared_mean - 1)
        return super().dispersion()

    @cached_property
    def noise_and_errors(self) -> Array | None:
        """A cell's part in the noise is its fold's covariance of predictions and errors."""
        held = self.held
        if held.errors is None or held.moments is None:
            return None
        predictions, errors = np.split(held.moments[:, 1:], 2, axis=1)
        centre = np.average(predictions, axis=0, weights=np.add.reduceat(self.shares(), held.starts))
        return np.array([np.repeat(held.moments[:, 0] - errors @ centre, held.sizes), held.errors])

    @property
    def _weighted(self) -> bool:
        return self.held.weighted

    def _by_class(self) -> list[Array]:
        assert isinstance(self.measure.score, OfCells)
        return self.measure.score.tally.holders(self.held.responses[self.measure.response])


class ScoredBuckets(ScoredCells):
    """The same where each cell is a bucket of many rows or groups, and counts as those."""

    @property
    def n_units(self) -> int:
        return round(self._behind[0])

    @property
    def effective_units(self) -> float:
        return self._behind[1]

    @property
    def freedom(self) -> float:
        return max(self.effective_units - 1, 1)

    @property
    def _behind(self) -> tuple[float, float, float]:
        assert self.held.behind
        return self.held.behind

    def _units_with(self, weights: Array) -> float:
        """Units fall into buckets by chance, so the share of buckets without the class tells how many have it."""
        buckets, without = len(weights) / (self.splits.repeats_of(self.held.folds)[-1] + 1), np.mean(weights == 0)
        rows = max(self._behind[2] * weights.sum() / self.shares().sum(), buckets * (1 - without))
        return float(min(rows, -buckets * np.log(without)) if self.grouped and without else rows)


def evidence_of(held: HeldOut, measure: Measure, splits: Splits, aggregate: str) -> ScoredFolds:
    """The evidence in held-out predictions, or in their sums."""
    if isinstance(held, SummedHeldOut):
        return (ScoredBuckets if held.behind else ScoredCells)(held, measure, splits, aggregate)
    return ScoredFolds(held, measure, splits, aggregate)
