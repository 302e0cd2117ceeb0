"""Forecast evaluation on a rolling origin."""

from __future__ import annotations

import datetime
import itertools
import re
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset
from pandas.tseries.offsets import BaseOffset

from daskresample.core.arguments import check_count
from daskresample.core.plan import Split
from daskresample.core.rows import Array
from daskresample.schemes.splits import Layout, Splits, Splitter
from daskresample.schemes.time_order import read_periods, row_dates, spacing_of, steps_since_first

Span: TypeAlias = int | str | datetime.timedelta | BaseOffset
MAX_ORIGINS = 100_000
_EPOCH = pd.Timestamp("2001-01-01")


@dataclass(frozen=True)
class RollingOrigin(Splitter):
    """Train on the past and test on what follows.

    Without groups each row is a period, and the rows must be in time order. With groups, as for panel data, each
    group is a period, the periods follow the order of their labels, and the rows may come in any order.

    Each argument is a number of periods, or a duration such as ``"30D"`` or ``pd.DateOffset(months=3)``. Durations
    need dates, as the groups or in the index of ``X``. Beside a duration, a number counts the dates' usual steps.

    Args:
        initial: Periods before the first origin. It can also be the first date that is not trained on.
        window: The most periods to train on, which are the latest. By default, all the past.
        horizon: Periods in each test set. Those at the end that fill no whole horizon are not tested.
        step: Periods by which the origin moves. By default, the horizon.
        gap: Periods left out between the training set and the test set.

    Raises:
        ValueError: If a count is too small. Once there are data: if they have too few periods, if their dates are out
            of order, or if the labels of the groups have no clear order in time.

    Examples:
        >>> import daskresample as dr
        >>> for train, test in dr.RollingOrigin(3, window=2).split(range(5)):
        ...     print(train, test)
        [1 2] [3]
        [2 3] [4]
    """

    initial: Span | datetime.date
    window: Span | None = None
    _: KW_ONLY
    horizon: Span = 1
    step: Span | None = None
    gap: Span = 0

    def __post_init__(self) -> None:
        self._spans()

    def _spans(self) -> dict[str, Any]:
        """Each argument as a count, a pandas offset or a date. ``step`` has its default."""
        given = {**vars(self), "step": self.horizon if self.step is None else self.step}
        return {name: _read_span(name, value) for name, value in given.items() if (name, value) != ("window", None)}

    def bind(self, layout: Layout, seed: int) -> Splits:
        periods, dates = layout.groups, None
        if periods is None:
            dates = row_dates(*layout.tables, "RollingOrigin")
        elif layout.labels is not None:
            periods, dates = read_periods(layout.labels, periods)
        spans = self._spans()
        if all(isinstance(span, int) for span in spans.values()):
            return Origins(self, layout, _counted_bounds(layout, **spans), periods, dates)
        if dates is None:
            raise ValueError(
                "RollingOrigin was given a date or a duration, but the data have no dates. Pass groups=dates, give X "
                "a DatetimeIndex, or use numbers of periods."
            )
        return Origins(self, layout, _dated_bounds(dates, spans), periods, dates)


class Origins(Splits):
    """Draw ``i`` trains on the periods before origin ``i``.

    Args:
        dates: The date of each period, if they have dates.

    Attributes:
        bounds: A row per draw: the periods at which its training set starts and stops, and then its test set.
    """

    kind = "time"
    complement = False

    def __init__(
        self, scheme: RollingOrigin, layout: Layout, bounds: Array, periods: Array | None, dates: pd.Index | None
    ) -> None:
        self.bounds, self._periods, self._dates = bounds, periods, dates
        self.n_rows, self.n_draws = layout.n_rows, len(bounds)
        self.label = "rolling origin" if layout.groups is None else "rolling origin by period"
        self.label += f", horizon {scheme.horizon}" + (f", window {scheme.window}" if scheme.window else "")
        self.dated = not all(isinstance(span, int) for span in scheme._spans().values())

    def test_rows(self, i: int) -> Array:
        return self._rows(*self.bounds[i, 2:])

    def split(self, i: int) -> Split:
        return Split(self._rows(*self.bounds[i, :2]), self.test_rows(i))

    def periods(self) -> Array:
        return super().periods() if self._periods is None else self._periods

    def horizons(self, draws: Array, sizes: Array, rows: Array) -> Array:
        """With dates, a hole in them counts for the steps that it lacks."""
        tested, last = self.periods()[rows], np.repeat(self.bounds[draws, 1] - 1, sizes)
        if self._dates is None or not self._dates.is_unique:
            return np.asarray(tested - last)
        steps = steps_since_first(self._dates)
        return np.asarray(steps[tested] - steps[last])

    def _rows(self, start: int, stop: int) -> Array:
        if self._periods is None:
            return np.arange(start, stop)
        return np.flatnonzero((start <= self._periods) & (self._periods < stop))


def _read_span(name: str, value: Any) -> Any:
    if not isinstance(value, str | datetime.timedelta | datetime.date | np.timedelta64 | np.datetime64 | BaseOffset):
        return check_count(name, value, least=0 if name == "gap" else 1)
    is_date = isinstance(value, datetime.date | np.datetime64) or re.match(r"\d{4}(-\d|$)", str(value))
    readers: list[Any] = (
        [pd.Timestamp] if is_date and name == "initial" else [] if is_date else [to_offset, pd.Timedelta]
    )
    for read in readers:
        with suppress(TypeError, ValueError):
            span = read(value)
            if is_date:
                return span.tz_localize(None)
            if _EPOCH + span > _EPOCH:
                return span
    raise ValueError(f"{name} must be a number of periods, or a positive duration such as '30D'. Got {name}={value!r}.")


def _counted_bounds(layout: Layout, initial: int, horizon: int, step: int, gap: int, window: int = 0) -> Array:
    if (needed := initial + gap + horizon) > layout.n_units:
        units = "rows" if layout.groups is None else "periods, which are the groups"
        raise ValueError(
            f"initial + gap + horizon must fit in the data. Got {needed} for {layout.n_units} {units}. "
            "Lower one of them."
        )
    origins = np.arange(initial, layout.n_units - gap - horizon + 1, step)
    starts = np.maximum(origins - (window or layout.n_units), 0)
    return np.column_stack([starts, origins, origins + gap, origins + gap + horizon])


def _dated_bounds(dates: pd.DatetimeIndex, spans: dict[str, Any]) -> Array:
    """Origins with nothing to train on or to test, as in a hole in the dates, are left out."""
    usual = spacing_of(dates.unique())
    span = {name: usual * value if isinstance(value, int) else value for name, value in spans.items()}
    first = span["initial"] if isinstance(span["initial"], pd.Timestamp) else dates[0] + span["initial"]
    end, times = dates[-1] + usual, []
    if (end - first) / (_EPOCH + span["step"] - _EPOCH) > MAX_ORIGINS:
        raise ValueError(f"With durations there can be at most {MAX_ORIGINS:,} origins. Use a longer step.")
    for i in itertools.count():
        origin = first + span["step"] * i if i else first
        start = origin + span["gap"] if spans["gap"] else origin
        if (stop := start + span["horizon"]) > end:
            break
        times += [origin - span["window"] if "window" in span else dates[0], origin, start, stop]
    bounds = np.searchsorted(dates.as_unit("us"), pd.DatetimeIndex(times).as_unit("us")).reshape(-1, 4)
    bounds = bounds[(bounds[:, 0] < bounds[:, 1]) & (bounds[:, 2] < bounds[:, 3])]
    if not len(bounds):
        raise ValueError(
            f"No origin has rows both to train on and to test: the dates run from {dates[0]} to {dates[-1]}, and the "
            f"first origin is {first}. Change initial, or shorten gap or horizon."
        )
    return np.asarray(bounds)
