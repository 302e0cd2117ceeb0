"""A confidence interval."""

from __future__ import annotations

from typing import Any, NamedTuple


class Interval(NamedTuple):
    """The ends of a confidence interval: floats, arrays or Series, shaped like the estimate."""

    low: Any
    high: Any
