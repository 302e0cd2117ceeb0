"""The evaluator of a permutation test of a whole selection: the choosing is repeated on each shuffle."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.rows import Array
from daskresample.inference.choice import as_losses, choose


@dataclass(frozen=True)
class PermutedChoice(Evaluator):
    """Its partial has ``scores``: those of each shuffle's winner. A shuffle fails if any candidate does.

    Attributes:
        candidates: Each one's ``PermutedScore``, or a shortcut for that.
        best: Which end of the main metric is good.
    """

    candidates: tuple[Evaluator, ...]
    best: str

    @property
    def threaded(self) -> bool:
        return all(each.threaded for each in self.candidates)

    @property
    def seconds(self) -> float | None:
        costs = [each.seconds for each in self.candidates]
        return None if None in costs else sum(filter(None, costs))

    @property
    def max_batch(self) -> int | None:
        return min((each.max_batch for each in self.candidates if each.max_batch), default=None)

    def evaluate(self, data: Any, scheme: Any, batch: Batch) -> Partial:
        failed: list[set[int]] = []

        def on_failure(draw: int, error: Exception) -> None:
            if not any(draw in own for own in failed):
                batch.on_failure(draw, error)
            failed[-1].add(draw)

        tables = []
        for candidate in self.candidates:
            failed.append(set())
            scores = candidate.evaluate(data, scheme, replace(batch, on_failure=on_failure)).get("scores", ())
            tables.append(dict(zip((i for i in batch.draws if i not in failed[-1]), scores, strict=True)))
        scored = [[table[i] for table in tables] for i in batch.draws if all(i in table for table in tables)]
        return {"scores": np.array([own[winner(np.array(own), self.best)] for own in scored])} if scored else {}


def winner(scores: Array, best: str) -> int:
    """The best candidate (rows) by the first metric (columns)."""
    return int(choose(as_losses(scores[:, 0], best), np.zeros(len(scores))))
