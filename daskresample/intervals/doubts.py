"""The sentences that say why an interval may cover less often than it should."""

from __future__ import annotations

from collections.abc import Iterable

from daskresample.core.errors import warn
from daskresample.intervals.constants import FEWEST_UNITS


def few_units(count: int, units: str = "groups") -> list[str]:
    """The doubt about an interval or a test that rests on very few rows or groups. A count of 0 means no groups."""
    if not 0 < count < FEWEST_UNITS:
        return []
    return [f"With only {count} {units}, intervals may be too narrow and p-values too small. More {units} would help."]


def no_width(name: str, parts: str) -> str:
    """The doubt about a score that does not vary."""
    return f"{name} is the same for all the {parts}, so its interval has no width and understates the uncertainty."


def warn_of(doubts: Iterable[str]) -> None:
    """Give a warning for each doubt."""
    for doubt in doubts:
        warn(doubt)
