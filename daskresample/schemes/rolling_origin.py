"""Forecast evaluation on a rolling origin."""

from __future__ import annotations

import re
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from daskresample.core.arguments import check_count
from daskresample.core.errors import warn
from daskresample.core.plan import Split
from daskresample.core.rows import Array
from daskresample.core.sample import group_names
from daskresample.schemes.splits import Layout, Splits, Splitter


@dataclass(frozen=True)
class RollingOrigin(Splitter):
    """Train on the past and test on what follows.

    Without groups each row is a period, and the rows must be in time order. With groups, as for panel data, each
    group is a period, the periods follow the sorted order of their labels, and the rows may come in any order.

    Args:
        initial: Periods before the first origin.
        window: The most periods to train on, which are the latest. By default, all the past.
        horizon: Periods in each test set. Those at the end that fill no whole horizon are not tested.
        step: Periods by which the origin moves. By default, the horizon.
        gap: Periods left out between the training set and the test set.

    Raises:
        ValueError: If a count is too small, or, once there are data, if they have too few periods.

    Examples:
        >>> import daskresample as dr
        >>> for train, test in dr.RollingOrigin(3, window=2).split(range(5)):
        ...     print(train, test)
        [1 2] [3]
        [2 3] [4]
    """

    initial: int
    window: int | None = None
    _: KW_ONLY
    horizon: int = 1
    step: int | None = None
    gap: int = 0

    def __post_init__(self) -> None:
        check_count("initial", self.initial)
        check_count("horizon", self.horizon)
        check_count("gap", self.gap, least=0)
        for name in ("step", "window"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))

    def bind(self, layout: Layout, seed: int) -> Splits:
        if (needed := self.initial + self.gap + self.horizon) > layout.n_units:
            units = "rows" if layout.groups is None else "periods, which are the groups"
            raise ValueError(
                f"initial + gap + horizon must fit in the data. Got {needed} for {layout.n_units} {units}. "
                "Lower one of them."
            )
        return Origins(self, layout)


class Origins(Splits):
    """Draw ``i`` trains on the periods before origin ``i``."""

    kind = "time"
    complement = False
    _window: int | None = None
    _periods: Array | None = None

    def __init__(self, scheme: RollingOrigin, layout: Layout) -> None:
        self._gap, self._horizon, self._window = scheme.gap, scheme.horizon, scheme.window
        last = layout.n_units - scheme.gap - scheme.horizon
        self._origins = range(scheme.initial, last + 1, scheme.step or scheme.horizon)
        self._periods = _periods(layout)
        self.n_rows, self.n_draws = layout.n_rows, len(self._origins)
        self.label = f"rolling origin{' by period' * (layout.groups is not None)}, horizon {scheme.horizon}"
        self.label += f", window {scheme.window}" if scheme.window else ""

    def test_rows(self, i: int) -> Array:
        start = self._origins[i] + self._gap
        return self._rows(start, start + self._horizon)

    def split(self, i: int) -> Split:
        origin = self._origins[i]
        return Split(self._rows(max(0, origin - (self._window or origin)), origin), self.test_rows(i))

    def periods(self) -> Array:
        return super().periods() if self._periods is None else self._periods

    def last_trained(self, draws: Array) -> Array:
        last = np.asarray(self._origins.start + self._origins.step * draws - 1)
        return last if self._periods is None else np.unique(self._periods, return_index=True)[1][last]

    def _rows(self, start: int, stop: int) -> Array:
        if self._periods is None:
            return np.arange(start, stop)
        return np.flatnonzero((start <= self._periods) & (self._periods < stop))


def _periods(layout: Layout) -> Array | None:
    """The rank of each row's group among the sorted labels."""
    if layout.groups is None or layout.labels is None:
        return layout.groups
    try:
        order = (names := group_names(layout.labels, layout.groups)).argsort()
    except TypeError as error:
        raise ValueError(f"Periods must be labels that sort. Got groups of which {error}. Pass dates.") from None
    if not getattr(names, "ordered", False) and not _sorts_by_time(listed := names[order].tolist()):
        warn(
            f"RollingOrigin takes the groups for periods, and text sorts by the alphabet: {listed[0]!r}, then "
            f"{listed[1]!r}. If that is not their order in time, it trains on the future. Pass dates, as from "
            "pd.to_datetime, or numbers."
        )
    return np.asarray(np.argsort(order)[layout.groups])


def _sorts_by_time(labels: list[Any]) -> bool:
    """Text does so if all has one form, with one number or else the year first, as "week 07" and "2024-Q1" have."""
    if not isinstance(labels[0], str):
        return True
    forms = {re.sub(r"\d", "0", label) for label in labels}
    return len(forms) == 1 and bool(re.fullmatch(r"\D*(0+\D*|0000.*)", forms.pop()))
