"""Reads the two samples of a randomization test, their statistic, and how their rows may be dealt out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.rows import Array, label_codes, library_of, n_rows
from daskresample.evaluators.two_samples import TwoSamples
from daskresample.planning.observations import DesignedSample, check_takes_weights, statistic_name, two_columns
from daskresample.schemes.arrangements import Arrangements, Pairings, Reassignments, Swaps
from daskresample.schemes.units import Units
from daskresample.statistics.builtin import Builtin, within_weighted_range
from daskresample.statistics.moments import Correlation, Mean, PairedDifference, Ratio
from daskresample.statistics.output_shape import OutputShape
from daskresample.statistics.sums import FromSums


def check_statistic(statistic: Any, together: bool, groups: Any) -> None:
    if isinstance(statistic, FromSums) or statistic is np.mean or statistic is np.median:
        raise TypeError(
            f"The statistic must take two samples. Got {statistic_name(statistic)}, which takes one. Pass a built-in "
            "by name, or a function such as lambda a, b: f(a) - f(b)."
        )
    if isinstance(statistic, Ratio) and not together:
        raise ValueError("ratio needs its rows paired. Got paired=False. Pass paired=True, or a function of (a, b).")
    if isinstance(statistic, Correlation) and groups is not None:
        raise ValueError("corr shuffles single rows, so it cannot keep groups whole. Pass the labels as strata.")


def shared_strata(samples: Sequence[DesignedSample]) -> Array | None:
    if "strata" not in samples[0].design:
        return None
    tables = [pd.DataFrame(np.asarray(sample.design["strata"], dtype=object)) for sample in samples]
    return label_codes("strata", pd.concat(tables, ignore_index=True))


def arrangements_for(
    statistic: Any, samples: Sequence[DesignedSample], groups: Array | None, strata: Array | None, most: int, seed: int
) -> Arrangements:
    rows = sum(sample.n_rows for sample in samples)
    if isinstance(statistic, Correlation):
        return Pairings(Units(rows, None, strata), most, seed)
    if len(samples) == 1:  # A swap never leaves its stratum.
        return Swaps(Units(rows, groups), most, seed)
    units = Units(rows, groups, strata)
    first = np.unique(units.spread(None)[: samples[0].n_rows])
    takes = np.bincount(units.strata[first], minlength=len(units.sizes))
    if ((takes == 0) | (takes == units.sizes)).all():
        raise ValueError(
            "Some stratum must hold both samples, or nothing can be rearranged. Give the strata "
            "the same labels in both samples, or leave them out."
        )
    return Reassignments(units, takes, most, seed)


def bind_statistic(statistic: Any, parts: Sequence[Any], named: Sequence[Any], weights: Array | None) -> TwoSamples:
    if not isinstance(statistic, Builtin):
        check_takes_weights(statistic, weights)
        return TwoSamples(statistic, _pooled(*parts), n_rows(parts[0]), weights)
    columns, shape = two_columns(statistic, parts, [named, named])
    own = Mean() if isinstance(statistic, PairedDifference) else statistic
    return TwoSamples(own, _centred(statistic, columns, weights), len(columns[0]), weights, shape)


def _centred(statistic: Builtin, columns: Sequence[Array], weights: Array | None) -> Array:
    """Both samples in one column. All but a ratio ignore a shift, and ties show better without one."""
    pooled, centre = np.vstack(columns), Mean().centre
    if isinstance(statistic, Correlation):  # Its two sides can have different units, and one must not swamp the other.
        apart = any(abs(centre(pooled) - centre(own)) > 1e6 * np.ptp(own) for own in columns)
        return np.vstack([own - centre(own if apart else pooled) for own in columns])
    pooled = within_weighted_range(pooled, weights)
    return pooled if isinstance(statistic, Ratio) else pooled - centre(pooled)


def _pooled(a: Any, b: Any) -> Any:
    """The rows of both samples in one container."""
    names, shapes = ([getattr(part, name, None) for part in (a, b)] for name in ("columns", "shape"))
    if (shapes[0] or ())[1:] != (shapes[1] or ())[1:] or (
        names[0] is not None and names[1] is not None and set(names[0]) != set(names[1])
    ):
        raise TypeError(
            f"The samples must have the same columns. Got shapes {shapes}, or other names. Make them alike."
        )
    if names[0] is not None and names[1] is not None and list(names[0]) != list(names[1]):
        b = b[list(names[0])]
    if library_of(a) == library_of(b) == "polars":
        import polars

        tables = [a, b] if names[0] else [a.to_frame(), b.to_frame(a.name)]
        pooled = polars.concat(tables, how="vertical_relaxed")
        return pooled if names[0] else pooled.to_series()
    if isinstance(a, pd.DataFrame | pd.Series) and type(a) is type(b):
        return pd.concat([a, b], ignore_index=True)
    if sparse.issparse(a) or sparse.issparse(b):
        return sparse.vstack([a, b], format="csr")
    return [*a, *b] if isinstance(a, list) or isinstance(b, list) else np.concatenate([a, b])


def observed(bound: TwoSamples, name: str) -> tuple[Array, OutputShape]:
    value, shape = bound.original
    if not np.isfinite(value).all():
        raise ValueError(f"{name} must be finite on the data. Got {value}. Drop missing values, or check the data.")
    return value, shape
