"""Turns totals that are known already into replicates."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.rows import Array
from daskresample.evaluators.replicate import stack


@dataclass(frozen=True)
class FunctionOfTotals(Evaluator):
    """Calls ``function`` on each draw's row of the data. It is its own scheme, as no rows are drawn."""

    function: Callable[[Array], Array]
    n_draws: int

    def evaluate(self, data: Array, scheme: Any, batch: Batch) -> Partial:
        return stack(batch.map(lambda i: self.function(data[i])))
