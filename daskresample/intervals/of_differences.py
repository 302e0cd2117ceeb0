"""Intervals and tests for the differences between paired estimates."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from daskresample.core.rows import Array
from daskresample.inference.choice import ROUNDING
from daskresample.inference.multiplicity import CORRECTIONS
from daskresample.intervals.spread import Spread, margin, two_sided_pvalue

# With these corrections the intervals hold for all pairs at once, by Bonferroni's inequality.
SIMULTANEOUS = ("holm", "bonferroni")


def paired_tests(
    estimates: Array,
    spreads: Mapping[int, Spread],
    pairs: Sequence[tuple[int, int]],
    level: float,
    correction: str,
    allow: Callable[[Spread, int, int], Spread],
) -> Array:
    """A row per pair: the difference, its interval's ends and its corrected p-value. NaN where a spread is lacking.

    Args:
        allow: Turns the spread of the difference between two estimates into one that allows for dependence.
    """
    tested = [at for at, (a, b) in enumerate(pairs) if a in spreads and b in spreads]
    level = 1 - (1 - level) / max(len(tested), 1) if correction in SIMULTANEOUS else level
    table = np.full((len(pairs), 4), np.nan)
    for at in tested:
        a, b = pairs[at]
        table[at] = _paired_test(estimates[a], estimates[b], allow(spreads[a] - spreads[b], a, b), level)
    table[tested, 3] = CORRECTIONS[correction](table[tested, 3])
    return table


def _paired_test(first: float, second: float, spread: Spread, level: float) -> list[float]:
    rounding = ROUNDING * max(abs(first), abs(second))
    difference, se = (value if abs(value) > rounding else 0.0 for value in (first - second, spread.se))
    half = margin(se, spread.df, level)
    return [difference, difference - half, difference + half, two_sided_pvalue(difference, se, spread.df)]
