"""Reads the order in time of rows and of period labels, and refuses any that would train on the future."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.errors import Mention, Message, python_only
from daskresample.core.rows import Array, library_of
from daskresample.core.sample import group_names

_YEARS = range(1500, 3000)
_DATE_TYPES = ("date", "datetime", "datetime64", "period")


def as_dates(values: Any) -> pd.DatetimeIndex | None:
    """The values as dates, if they are dates, periods or text that starts like ``2024-01``. Otherwise ``None``."""
    index = pd.Index(values)
    index = pd.Index(np.asarray(index)) if isinstance(index, pd.CategoricalIndex) else index
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    kind = "datetime" if index.dtype.kind == "M" else index.inferred_type
    if kind in _DATE_TYPES or (kind == "string" and re.match(r"\d{4}-\d\d(-\d\d|$)", index[0])):
        dates = pd.to_datetime(
            index, errors="coerce", format="ISO8601", utc=kind != "datetime" or index.dtype == object
        )
        return None if dates.hasnans else pd.DatetimeIndex(dates).tz_localize(None)
    return None


def row_dates(X: Any, y: Any, scheme: str) -> pd.DatetimeIndex | None:
    """The dates in the index of rows that must be in time order. Refuses rows whose dates show that they are not."""
    for name, data in (("X", X), ("y", y)):
        index = data.index if isinstance(data, pd.DataFrame | pd.Series) else pd.RangeIndex(0)
        levels = [as_dates(index.get_level_values(at)) for at in range(index.nlevels)]
        if found := [dates for dates in levels if dates is not None]:
            if (ordered := next((dates for dates in found if dates.is_monotonic_increasing), None)) is None:
                raise _out_of_order(scheme, f"the index of {name}")
            return ordered
    columns = _date_columns(X)
    if not any(dates.is_monotonic_increasing for dates in columns.values()):
        for name, dates in columns.items():
            if dates.is_monotonic_decreasing:
                raise _out_of_order(scheme, f"column {name!r}")
    return None


def read_periods(labels: Any, groups: Array) -> tuple[Array, pd.DatetimeIndex | None]:
    """The place in time of each row's group, from 0; and the date of each place, if the labels are dates."""
    if library_of(labels) == "polars":
        labels = labels.to_pandas()  # An Enum becomes an ordered category.
    names = group_names(labels, groups)
    table = labels if isinstance(labels, pd.DataFrame) and labels.shape[1] > 1 else None
    if table is not None:
        table = table.iloc[np.unique(groups, return_index=True)[1]]
    else:
        table = pd.DataFrame(names.tolist()) if isinstance(names[0], tuple) else names.to_frame()
    columns = [pd.Index(column) for _, column in table.items()]
    if len(columns) > 1 and not _starts_with_largest_unit(columns):
        raise _unclear_order(names[0])
    order = np.lexsort([_ranks(column) for column in reversed(columns)])
    dates = as_dates(names[order]) if len(columns) == 1 else None
    return np.argsort(order)[groups], dates if dates is not None and dates.is_monotonic_increasing else None


def spacing_of(dates: pd.DatetimeIndex) -> Any:
    """The usual step between sorted, distinct dates: months, working days, or the least difference."""
    if len(dates) < 2:
        return pd.Timedelta(days=1)
    least = (dates[1:] - dates[:-1]).min()
    if least >= pd.Timedelta(days=28) and (dates.is_month_end.all() or dates.day.nunique() == 1):
        return pd.DateOffset(months=int(np.diff(dates.year * 12 + dates.month).min()))
    weekdays_only = len(dates) > 10 and (dates.day_of_week < 5).all()
    return pd.offsets.BDay() if weekdays_only and least == pd.Timedelta(days=1) else least


def steps_since_first(dates: pd.DatetimeIndex) -> Array:
    """How many of the usual steps each of these sorted, distinct dates lies after the first."""
    step = spacing_of(dates)
    if isinstance(step, pd.Timedelta):
        return np.asarray(np.floor((dates - dates[0]) / step + 0.5), dtype=np.intp)
    if isinstance(step, pd.offsets.BDay):
        days = dates.to_numpy("datetime64[D]")
        return np.asarray(np.busday_count(days[0], days), dtype=np.intp)
    months = np.asarray(dates.year * 12 + dates.month, dtype=np.intp)
    return np.asarray((months - months[0]) // step.months)


def _date_columns(X: Any) -> dict[Any, pd.Index]:
    if library_of(X) == "polars" and hasattr(X, "schema"):
        X = X[[name for name, dtype in X.schema.items() if dtype.is_temporal()]].to_pandas()
    columns = X.items() if isinstance(X, pd.DataFrame) else ()
    return {name: pd.Index(column) for name, column in columns if column.dtype.kind == "M"}


def _ranks(labels: pd.Index) -> Array:
    """The order in time of one column of labels."""
    if isinstance(labels, pd.CategoricalIndex):
        if labels.ordered:
            return np.asarray(labels.codes)
        labels = pd.Index(np.asarray(labels))
    if labels.inferred_type.startswith("mixed") or not _sorts_by_time(labels):
        raise _unclear_order(labels.tolist()[0])
    return np.asarray(pd.factorize(labels, sort=True)[0])


def _sorts_by_time(labels: pd.Index) -> bool:
    """Text must have one form, and be a short counter or start with the year, as "week 07" and "2024-Q1" do."""
    if labels.dtype.kind in "iu":  # A number such as 1022020 is a date that ends in its year.
        return not all(10**6 <= label < 10**8 and 1900 <= label % 10**4 < 2100 for label in labels.tolist())
    if labels.inferred_type != "string" or labels.nunique() == 1:
        return True
    if len({re.sub(r"\d", "0", label) for label in labels}) > 1:
        return False
    return all(map(_is_counter_or_year_first, (re.findall(r"\d+", label) for label in labels)))


def _is_counter_or_year_first(numbers: list[str]) -> bool:
    if not numbers or len(first := numbers[0]) < 4:
        return len(numbers) == 1
    if len(first) in (6, 8) and not 1 <= int(first[4:6]) <= 12:
        return False
    return int(first[:4]) in _YEARS or (len(numbers) == 1 and first.startswith("00"))


def _starts_with_largest_unit(columns: list[pd.Index]) -> bool:
    """Whether no later column holds years or dates, unless the first does."""
    first, *later = (
        as_dates(column) is not None or all(str(label).isdigit() and int(label) in _YEARS for label in column)
        for column in columns
    )
    return first or not any(later)


def _unclear_order(label: Any) -> ValueError:
    return ValueError(
        Message(
            f"The groups are the periods, but labels such as {label!r} do not sort into time order, so the folds could "
            "train on the future. Give each period one date or number, or text such as '2024-01-31'.",
            python_only(" Use pd.to_datetime(labels, format=...), or pd.Categorical(labels, order, ordered=True)."),
        )
    )


def _out_of_order(scheme: str, where: str) -> ValueError:
    return ValueError(
        Message(
            f"For {scheme} the rows must be in time order, but the dates in {where} are not, so it would train on the "
            "future. Sort the rows by date, or use RollingOrigin with ",
            Mention("groups=dates", "groups"),
            ". If those dates are not the rows' times, remove them.",
        )
    )
