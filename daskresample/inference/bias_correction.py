"""Bootstrap bias correction of the winner's cross-validated score.

From Tsamardinos, Greasidou and Borboudakis (2018), "Bootstrapping the out-of-sample predictions for efficient
and accurate cross-validation": choose on a resample of the held-out predictions, and score on the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, integers
from daskresample.inference.choice import as_losses, choose

RESAMPLES = 1_000
# Resamples share a random key until they have drawn this many units. It fixes which units they draw.
_KEY_CELLS = 2**18


def resample_counts(seed: int, n_units: int, draws: range) -> Array:
    """How often each of these consecutive resamples draws each unit, a row per resample.

    A byte holds a count: the chance of one above 255 is under 1 / 256!.
    """
    per_key, counts = max(1, _KEY_CELLS // n_units), np.empty((len(draws), n_units), np.uint8)
    for key in range(draws.start // per_key, (draws.stop - 1) // per_key + 1):
        start, stop = max(draws.start, key * per_key), min(draws.stop, (key + 1) * per_key)
        drawn = integers(draw_key(seed, Purpose.CORRECTION, key), n_units, (stop - key * per_key) * n_units)
        cells = drawn.reshape(-1, n_units)[start - key * per_key :]
        cells += np.arange(len(cells))[:, None] * n_units
        counts[start - draws.start : stop - draws.start] = np.bincount(cells.ravel(), None, cells.size).reshape(
            cells.shape
        )
    return counts


@dataclass(frozen=True, eq=False)
class MeanScores:
    """The candidates' scores by a metric that is a weighted mean: ``counts @ totals / counts @ weights``.

    Attributes:
        totals: Each unit's (rows) weighted loss by each candidate (columns).
        weights: Each unit's weight, or a column of those for each candidate.
        pairs: If the terms of the mean are pairs, the two units of each. A pair's count is the product of theirs.
    """

    totals: Array
    weights: Array
    pairs: Array | None = None

    def of_all(self, counts: Array) -> Array:
        """A row per resample and a column per candidate."""
        counts = counts.astype(float)
        if self.pairs is not None:
            counts = counts[:, self.pairs[:, 0]] * counts[:, self.pairs[:, 1]]
        with np.errstate(invalid="ignore"):
            return np.asarray(counts @ self.totals / (counts @ self.weights).reshape(len(counts), -1))

    def of_winners(self, counts: Array, winners: Array) -> Array:
        """Each resample's score of its own winner, where -1 stands for none."""
        return np.where(winners >= 0, self.of_all(counts)[np.arange(len(counts)), winners], np.nan)


@dataclass(frozen=True, eq=False)
class SeparateScores:
    """The candidates' scores by any other metric: a function each, from a table of counts to a score per resample."""

    functions: Sequence[Callable[[Array], Array]]

    def of_all(self, counts: Array) -> Array:
        return np.column_stack([function(counts) for function in self.functions])

    def of_winners(self, counts: Array, winners: Array) -> Array:
        scores = np.full(len(counts), np.nan)
        for at in np.unique(winners[winners >= 0]):
            scores[winners == at] = self.functions[at](counts[winners == at])
        return scores


def out_of_bag(metrics: Sequence[MeanScores | SeparateScores], best: str, allowances: Array, counts: Array) -> Array:
    """Each resample's winner by the first metric, scored on the units left out: a column per metric."""
    winners = choose(as_losses(metrics[0].of_all(counts), best), allowances)
    left_out = (counts == 0).astype(counts.dtype)
    return np.column_stack([metric.of_winners(left_out, winners) for metric in metrics])
