"""Says where a sample is too small or too skewed for any interval to keep its level."""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np

from daskresample.inference.expansion import Expansion

_FEWEST_GROUPS = 10
# The acceleration is at most 1 / 6, where one unit holds all the variance.
_TOO_SKEWED = 0.1


def small_sample_doubts(
    groups: int, expansion: Expansion | None, name: Callable[[list[int]], str], exempt: Collection[int] = ()
) -> list[str]:
    """The sentences to print, and to warn with.

    Args:
        groups: How many groups there are; 0 if rows are not grouped.
        name: Gives words for the numbers at some positions.
        exempt: The positions whose intervals do not rest on the expansion.
    """
    if 0 < groups < _FEWEST_GROUPS:
        return [f"With {groups} groups the interval is rough, and may cover less than it says. More groups would help."]
    if expansion is None or expansion.acceleration is None:
        return []
    if skewed := [
        at for at in np.flatnonzero(np.abs(expansion.acceleration) > _TOO_SKEWED).tolist() if at not in exempt
    ]:
        return [
            f"One or two {'groups' if groups else 'rows'} hold most of the variance of {name(skewed)}, so the "
            "interval may cover less than it says. More data would help, or a measure that extremes move less."
        ]
    return []
