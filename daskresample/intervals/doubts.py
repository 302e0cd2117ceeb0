"""Says where a sample is too small or too skewed for any interval to keep its level."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from daskresample.intervals.expansion import Expansion
from daskresample.intervals.replicates import InvertedTest
from daskresample.intervals.tails import too_heavy

_FEWEST_GROUPS = 10


def small_sample_doubts(
    groups: int, expansion: Expansion | None, name: Callable[[list[int]], str], tests: Mapping[int, InvertedTest] | None
) -> list[str]:
    """The sentences to print, and to warn with.

    Args:
        groups: How many groups there are; 0 if rows are not grouped.
        name: Gives words for the numbers at some positions.
        tests: By position, the intervals that do not rest on the expansion.
    """
    if 0 < groups < _FEWEST_GROUPS:
        return [f"With {groups} groups the interval is rough, and may cover less than it says. More groups would help."]
    accelerations = np.ravel([] if expansion is None or expansion.acceleration is None else expansion.acceleration)
    heavy = dict(enumerate(too_heavy(6 * each) for each in accelerations))
    heavy |= {at: test.doubtful for at, test in (tests or {}).items()}
    if skewed := [at for at in sorted(heavy) if heavy[at]]:
        return [
            f"A few {'groups' if groups else 'rows'} hold most of the variance of {name(skewed)}, so the "
            "interval may cover less than it says. More data would help, or a measure that extremes move less."
        ]
    return []
