"""The p-value that agrees with a family of intervals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import NormalDist

ALTERNATIVES = ("two-sided", "less", "greater")
_NORMAL = NormalDist()


def inverted(
    ends: Callable[[float], Sequence[float]], null: float, alternative: str, least: float = 1e-16, rounding: float = 0.0
) -> float:
    """The smallest tail at which the interval leaves the null out on the given side; twice that for either side.

    Args:
        ends: Gives the interval that has a given tail on each side.
        least: The smallest tail that the intervals can resolve.
        rounding: A null that is no farther from an end counts as inside.
    """

    def tail_beyond(side: int) -> float:
        def excludes(z: float) -> bool:
            return bool((2 * side - 1) * (null - ends(_NORMAL.cdf(z))[side]) > rounding)

        outside, inside = 0.0, _NORMAL.inv_cdf(least)
        if not excludes(outside):
            return 0.5
        if excludes(inside):
            return least
        for _ in range(32):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if excludes(middle) else (middle, outside)
        return _NORMAL.cdf(outside)

    below, above = tail_beyond(0), tail_beyond(1)
    if alternative == "two-sided":
        return min(1.0, 2 * min(below, above))
    own, other = (below, above) if alternative == "greater" else (above, below)
    return own if own < 0.5 else 1 - other
