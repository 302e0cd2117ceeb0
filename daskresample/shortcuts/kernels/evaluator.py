"""The evaluators that run a kernel in place of the plain statistic."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.evaluators.bound_statistics import SumsStatistic
from daskresample.evaluators.replicate import Replicate, stack
from daskresample.schemes.resamples import Resamples
from daskresample.shortcuts.kernels.totals import Kernel

_BATCH_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Fast(Evaluator):
    """Takes each draw's values from a kernel. A draw for which that gives NaN is evaluated plainly.

    Attributes:
        width: How many numbers the kernel holds for each draw of a batch.
    """

    threaded: ClassVar[bool] = True

    plain: Replicate
    kernel: Kernel
    seconds: float | None = None
    width: int = 1

    @property
    def max_batch(self) -> int:
        return max(1, _BATCH_CELLS // max(self.width, 32))

    def evaluate(self, data: Any, scheme: Resamples, batch: Batch) -> Partial:
        with np.errstate(all="ignore"):
            values = self.kernel(batch.draws)
        draws, kept = np.arange(batch.draws.start, batch.draws.stop), np.asarray(np.isfinite(values).all(axis=1))
        for i, value in batch.map(self.plain.one_draw(data, scheme.rows), draws[~kept]):
            values[i - draws[0]], kept[i - draws[0]] = value, True
        return {"draws": draws[kept], "values": values[kept]} if kept.any() else {}


class FastTotals(Fast):
    """Takes each draw's totals from a kernel, and hands them to the user's function."""

    threaded = False

    def evaluate(self, data: SumsStatistic, scheme: Resamples, batch: Batch) -> Partial:
        totals = self.kernel(batch.draws)
        return stack(batch.map(self.plain.guarded(data, lambda i: data.of_totals(totals[i - batch.draws.start]))))
