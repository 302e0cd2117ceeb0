"""A confidence interval."""

from __future__ import annotations

from typing import Generic, NamedTuple, TypeVar

End = TypeVar("End")


class Interval(NamedTuple, Generic[End]):
    """The ends of a confidence interval: floats, arrays or Series, shaped like the estimate."""

    low: End
    high: End
