"""A confidence interval."""

from __future__ import annotations

from typing import Generic, NamedTuple, TypeVar

End = TypeVar("End")


class Interval(NamedTuple, Generic[End]):
    """The ends of a confidence interval: floats, arrays or Series, shaped like the estimate.

    Attributes:
        low: The lower end.
        high: The upper end.

    Examples:
        >>> import daskresample as dr
        >>> low, high = dr.jackknife([1, 2, 3, 4, 5], "mean").ci(method="t")
        >>> round(low, 2), round(high, 2)
        (1.04, 4.96)
    """

    low: End
    high: End
