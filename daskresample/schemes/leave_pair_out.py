"""Leave-pair-out cross-validation, for AUC."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from daskresample.core.arguments import check_count
from daskresample.core.errors import Mention, Message
from daskresample.core.rows import Array
from daskresample.schemes.kfold import shuffled_units
from daskresample.schemes.splits import Layout, Splits, Splitter

_NAME = Mention("LeavePairOut", "cv", "pairs")


@dataclass(frozen=True)
class LeavePairOut(Splitter):
    """Hold out one row of each of two classes at a time (Airola et al. 2011).

    One fit scores both rows of a pair, so the AUC is free of the bias that pooling brings.

    Args:
        pairs: How many distinct pairs to hold out, or all of them if there are fewer.

    Raises:
        ValueError: If ``pairs`` is under 1, or, once there are data, if they have groups or not just two classes.

    Examples:
        >>> import daskresample as dr
        >>> sorted(sorted(test.tolist()) for _, test in dr.LeavePairOut().split(range(4), [0, 0, 1, 1]))
        [[0, 2], [0, 3], [1, 2], [1, 3]]
    """

    pairs: int = 1_000

    def __post_init__(self) -> None:
        check_count("pairs", self.pairs)

    def bind(self, layout: Layout, seed: int) -> Splits:
        layout.refuse_groups(_NAME)
        flat = layout.target is not None and layout.target.ndim == 1
        classes, codes = np.unique(layout.target if layout.target is not None and flat else [], return_inverse=True)
        if len(classes) != 2:
            rule = f" needs y to be one column of two classes. Got {len(classes)} classes. Use "
            raise ValueError(Message(_NAME, rule, Mention("KFold", "cv", 10), "."))
        order = shuffled_units(layout.n_rows, codes, seed, 0)
        return Pairs(order[codes[order] == 0], order[codes[order] == 1], self.pairs)


class Pairs(Splits):
    """Cycles through both shuffled classes, so that no pair repeats and rows take equal turns."""

    kind = "pairs"

    def __init__(self, first: Array, second: Array, most: int) -> None:
        self._first, self._second = first, second
        self.n_rows, self.n_draws = len(first) + len(second), min(most, len(first) * len(second))
        self.label = f"leave-pair-out cross-validation, {self.n_draws:,} pairs"

    def test_rows(self, i: int) -> Array:
        a, b = len(self._first), len(self._second)
        return np.sort([self._first[i % a], self._second[(i + i // math.lcm(a, b)) % b]])
