"""The jackknife's draws: each leaves out one unit, or one block of them."""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, words
from daskresample.schemes.resamples import Resamples
from daskresample.schemes.units import Units

# The acceleration of a BCa interval from this many blocks is off by about 0.4 / MOST_BLOCKS, whatever the row count.
MOST_BLOCKS = 200
_FEWEST_PER_STRATUM = 4


class Deletions(Resamples):
    """Draw ``i`` leaves out the units of block ``i``.

    Args:
        most: Units are dealt at random into at most this many blocks. By default each is its own.

    Attributes:
        blocks: Each unit's block.
        sizes: How many consecutive blocks each stratum has.
    """

    def __init__(self, units: Units, seed: int, most: int | None = None) -> None:
        if most is None or units.count <= most:
            self.blocks, self.sizes = np.arange(units.count), units.sizes
        else:
            self.blocks, self.sizes = _deal(units, seed, most)
        super().__init__(units, int(self.sizes.sum()), seed)
        self.label = f"{units.count:,} {units.name}s"

    def rows(self, i: int) -> Array:
        return np.flatnonzero(self.units.spread(self.blocks != i))

    def counts(self, draws: range) -> Array:
        return (self.blocks != np.arange(draws.start, draws.stop)[:, None]).astype(np.uint8)


def _deal(units: Units, seed: int, most: int) -> tuple[Array, Array]:
    """Give each stratum blocks of its own, or where strata are too many, spread each over all the blocks."""
    strata = units.strata
    turn = np.empty(units.count, dtype=np.intp)
    turn[np.lexsort((words(draw_key(seed, Purpose.FOLDS, 0), units.count), strata))] = np.arange(units.count)
    each = most // len(units.sizes)
    if each < _FEWEST_PER_STRATUM:
        return turn % most, np.array([most])
    sizes = np.minimum(units.sizes, each)
    return (np.cumsum(sizes) - sizes)[strata] + turn % sizes[strata], sizes
