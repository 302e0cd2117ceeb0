"""Reads the data, statistic and design arguments of ``bootstrap`` and ``jackknife``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.arguments import check_choice, did_you_mean
from daskresample.core.errors import warn
from daskresample.core.rows import (
    Array,
    as_rows,
    check_aligned,
    check_weights,
    label_codes,
    library_of,
    warn_of_lone_rows,
)
from daskresample.engine.runtime.current_draw import noticing_draw_rng
from daskresample.evaluators.bound_statistics import BoundStatistic, BuiltinStatistic, FunctionStatistic, SumsStatistic
from daskresample.evaluators.relabelling import Relabelling
from daskresample.metrics.custom import name_of, parameters_of
from daskresample.schemes.resamples import Population
from daskresample.schemes.units import Units
from daskresample.statistics.builtin import Builtin, as_numbers
from daskresample.statistics.output_shape import OutputShape
from daskresample.statistics.quantile import Quantile
from daskresample.statistics.sums import FromSums
from daskresample.statistics.table import for_independent_samples, read_statistic


@dataclass(frozen=True, eq=False)
class Observations:
    """A checked call. Independent samples are laid end to end, and each is resampled as a stratum.

    Attributes:
        name: The statistic's name.
        identity: What decides the statistic's value on given rows, for a checkpoint's key.
        missing: How many values are missing from data that go to a user's function.
        weighted: Whether the rows have weights.
        function: The statistic as a function of the rows, if it can see their labels or index.
        relabellings: How to relabel each sample for that function.
    """

    name: str
    bound_statistic: BoundStatistic
    population: Population
    identity: dict[str, Any]
    missing: int = 0
    weighted: bool = False
    function: FunctionStatistic | None = None
    relabellings: Sequence[Relabelling] = ()

    def estimate(self) -> tuple[Array, OutputShape]:
        """The statistic on all the data, which must be finite."""
        with noticing_draw_rng() as calls:
            value, output_shape = self.bound_statistic.original
        if calls:
            warn(
                f"{self.name} calls draw_rng(), so its estimate on the data is a random draw too. To simulate data, "
                "pass scheme=Parametric(simulate), which leaves the estimate alone."
            )
        if bad := np.count_nonzero(~np.isfinite(value)):
            cause = f"The data hold {self.missing:,} NaN: drop or fill them." if self.missing else "Check the data."
            raise ValueError(f"{self.name} must be finite on the data. Got {bad:,} NaN or infinite numbers. {cause}")
        return value, output_shape

    def warn_of_missing(self) -> None:
        """Say so if a function that is not named for it gave a number in spite of missing values."""
        if self.missing and not self.name.startswith("nan"):
            warn(
                f"The data hold {self.missing:,} NaN or missing values, which reach {self.name} as they are. "
                "Drop those rows, or pass only the columns that it uses."
            )


def check_observations(data: Any, statistic: Any, paired: Any, crossed: bool = False, **design: Any) -> Observations:
    """Check a call. ``design`` holds ``strata``, ``groups`` and ``weights``; ``crossed`` groups may be single rows."""
    parts = [as_data(part) for part in (data if isinstance(data, tuple) and data else [data])]
    statistic = read_statistic(statistic, len(parts) == 1 and len(getattr(parts[0], "shape", ())) == 1)
    apart = not is_paired(statistic, len(parts), paired)
    samples = designed_samples(parts, design, together=not apart)
    sizes = [sample.n_rows for sample in samples]
    if apart and min(sizes) < 2:
        raise ValueError(f"Every sample needs at least 2 rows. Got samples of {sizes}. Pass more data.")
    groups, strata = joined_codes("groups", samples), joined_codes("strata", samples)
    if apart and strata is None:
        strata = np.repeat(np.arange(len(sizes)), sizes)
    weights = None if "weights" not in samples[0].design else np.concatenate([s.weights for s in samples])
    labels = None if groups is None else [sample.design["groups"] for sample in samples]
    warn_of_lone_rows(None if crossed else groups, labels and labels[0])
    series = [_without(part, samples[0].named) for part in parts]
    stratified = "strata" in samples[0].design
    population = Population(Units(sum(sizes), groups, strata), series, labels, sizes if apart else (), stratified)
    bound_statistic = bind_statistic(statistic, parts, samples, weights)
    identity = {"data": parts, "statistic": statistic, "paired": not apart, "named": samples[0].named}
    identity |= {"groups": groups, "strata": strata, "weights": weights}
    missing = sum(map(_count_missing, parts)) if isinstance(bound_statistic, FunctionStatistic) else 0
    name = statistic_name(bound_statistic.statistic if isinstance(bound_statistic, BuiltinStatistic) else statistic)
    relabellable = _relabellable(bound_statistic, samples, weights)
    return Observations(name, bound_statistic, population, identity, missing, weights is not None, *relabellable)


def _relabellable(
    bound: BoundStatistic, samples: Sequence[DesignedSample], weights: Array | None
) -> tuple[FunctionStatistic | None, Sequence[Relabelling]]:
    """A function sees labels and index. A function of totals sees only the labels among its ``by``."""
    if isinstance(bound, BuiltinStatistic) or (isinstance(bound, SumsStatistic) and not bound.statistic.by):
        return None, ()
    labels = [sample.design.get("groups") for sample in samples]
    found = [Relabelling.find(s.parts, label_codes("groups", own), own) for s, own in zip(samples, labels, strict=True)]
    if isinstance(bound, FunctionStatistic):
        return (bound, found) if any(each.has_labels or each.indexed for each in found) else (None, ())
    assert isinstance(bound, SumsStatistic)
    frame = samples[0].parts[0]
    if any(frame.columns[at] in bound.statistic.by for at in found[0].columns[0]):
        return FunctionStatistic(bound.statistic, [frame], weights), found
    return None, ()


def statistic_name(statistic: Any) -> str:
    """A built-in's or a function's name, for titles and tables."""
    if isinstance(statistic, Builtin):
        return statistic.name
    name = name_of(statistic.function if isinstance(statistic, FromSums) else statistic)
    return "statistic" if name == "metric" else name


def is_paired(statistic: Any, n_parts: int, paired: Any) -> bool:
    """Whether the rows of the data's parts are resampled together."""
    check_choice("paired", paired, (None, True, False))
    builtin = isinstance(statistic, Builtin)
    if paired is False and n_parts == 1:
        raise ValueError(
            "paired=False is for a tuple of independent samples. Got one array or frame. Leave paired out."
        )
    if paired is False and builtin and not for_independent_samples(statistic):
        raise ValueError(
            f"paired=False is for a statistic of independent samples. Got {statistic.name}, which "
            + (
                "needs its rows paired. Leave paired out."
                if statistic.of_pairs
                else "takes one sample. Use 'mean_difference', a quantile, or a function of the samples."
            )
        )
    if paired is not None or n_parts == 1:
        return paired is not False
    if builtin or isinstance(statistic, FromSums):
        return not (builtin and statistic.name == "mean_difference")
    raise ValueError(
        f"A tuple of data needs paired. Got {n_parts} parts and paired=None. Pass paired=True if their rows "
        "belong together, or paired=False if they are independent samples."
    )


class DesignedSample:
    """Row-aligned parts, with their design. ``named`` lists the columns that the design was read from."""

    def __init__(self, parts: Sequence[Any], design: dict[str, Any]) -> None:
        self.parts = parts
        self.named: list[Any] = []
        self.design = {name: self._read(name, value, parts) for name, value in design.items() if value is not None}
        names = ["data"] if len(parts) == 1 else [f"data[{at}]" for at in range(len(parts))]
        self.n_rows = check_aligned(**dict(zip(names, parts, strict=True)), **self.design)
        self.weights: Any = check_weights(self.design.get("weights"))

    def _read(self, name: str, value: Any, parts: Sequence[Any]) -> Any:
        frame = next((part for part in parts if hasattr(part, "columns")), None)
        columns = [] if frame is None else list(frame.columns)
        if isinstance(value, str | int):
            if frame is None or value not in columns:
                raise ValueError(
                    f"{name} must be a column of the data, or hold one entry per row. Got {name}={value!r}."
                    + (did_you_mean(value, columns) or " Pass a frame with that column, or an array.")
                )
            self.named.append(value)
            return frame[value]
        is_list = frame is not None and isinstance(value, list) and 0 < len(value) < len(frame)
        if frame is not None and is_list and name != "weights" and all(item in columns for item in value):
            self.named += value
            return frame[value]
        return as_rows(name, value)


def designed_samples(parts: Sequence[Any], design: dict[str, Any], together: bool) -> list[DesignedSample]:
    """One sample of parts whose rows belong together, or else a sample for each part."""
    if together:
        return [DesignedSample(parts, design)]
    each = {name: one_per_sample(name, value, len(parts)) for name, value in design.items()}
    return [DesignedSample([part], {name: each[name][at] for name in each}) for at, part in enumerate(parts)]


def as_data(part: Any) -> Any:
    """Lists of numbers become arrays; other lists stay as they are."""
    part = as_rows("data", part)
    if isinstance(part, list):
        try:
            array = np.asarray(part)
        except ValueError:  # Its entries differ in length.
            return part
        return array if array.dtype.kind in "biufc" else part
    return part


def one_per_sample(name: str, value: Any, count: int) -> Sequence[Any]:
    """A design argument of independent samples, as an entry for each."""
    if value is None or isinstance(value, str):
        return [value] * count
    if not isinstance(value, tuple) or len(value) != count or any(item is None for item in value):
        raise ValueError(
            f"With independent samples, {name} must be a tuple with an entry for each of the {count}. "
            f"Got {type(value).__name__}. Pass such a tuple, or a column name."
        )
    return value


def joined_codes(name: str, samples: Sequence[DesignedSample]) -> Array | None:
    """Labels numbered through all the samples, which share none."""
    if name not in samples[0].design:
        return None
    codes: list[Any] = [label_codes(name, sample.design[name]) for sample in samples]
    firsts = np.cumsum([0, *(own.max() + 1 for own in codes)])
    return np.concatenate([own + first for own, first in zip(codes, firsts, strict=False)])


def bind_statistic(
    statistic: Any, parts: Sequence[Any], samples: Sequence[DesignedSample], weights: Array | None
) -> BoundStatistic:
    if isinstance(statistic, FromSums):
        return SumsStatistic(statistic, *statistic.columns(parts[0] if len(parts) == 1 else tuple(parts), weights))
    if not isinstance(statistic, Builtin):
        check_takes_weights(statistic, weights)
        edges = np.cumsum([0, *(sample.n_rows for sample in samples)]) if len(samples) > 1 else None
        return FunctionStatistic(statistic, parts, weights, edges)
    if len(samples) == 1:
        return BuiltinStatistic(statistic, *statistic.read(parts, samples[0].named), weights)
    columns, output_shape = two_columns(statistic, parts, [sample.named for sample in samples])
    values = np.column_stack([np.concatenate(columns), np.repeat([0, 1], [len(column) for column in columns])])
    difference = for_independent_samples(statistic)
    assert difference is not None
    return BuiltinStatistic(difference, values, output_shape, weights)


def two_columns(statistic: Builtin, parts: Sequence[Any], named: Sequence[Any]) -> tuple[list[Array], OutputShape]:
    """The numbers of two samples, without each one's ``named`` columns, and the shape of a built-in's value."""
    columns = [as_numbers(statistic.name, part, own)[0] for part, own in zip(parts, named, strict=True)]
    if (widths := [column.shape[1] for column in columns]) != [1, 1]:
        raise ValueError(f"{statistic.name} needs two samples of one column. Got widths {widths}. Pass (a, b).")
    return columns, statistic.shape_of_one if isinstance(statistic, Quantile) else OutputShape()


def check_takes_weights(function: Any, weights: Array | None) -> None:
    """Refuse a function that could not be given the weights."""
    parameters = {} if weights is None else parameters_of(function)
    if parameters and "weights" not in parameters and all(p.kind is not p.VAR_KEYWORD for p in parameters.values()):
        raise ValueError(
            f"With weights, the statistic must take them. Got {statistic_name(function)}, which does not. "
            "Give it a weights parameter, or use a built-in."
        )


def _without(part: Any, columns: Sequence[Any]) -> Any:
    return (
        part[[name for name in part.columns if name not in columns]] if columns and hasattr(part, "columns") else part
    )


def _count_missing(part: Any) -> int:
    part = part.data if sparse.issparse(part) else part.to_pandas() if library_of(part) == "polars" else part
    return int(np.count_nonzero(pd.isna(part))) if isinstance(part, np.ndarray | pd.Series | pd.DataFrame) else 0
