"""Refuses a statistic whose subsamples cannot be rescaled, because its size depends on the number of rows."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.bound_statistics import FunctionStatistic

_LEAST_POWER = 0.4  # Just under that of a t statistic or a standard error, which is a half.
_FEWEST_REPLICATES = 20
_RULE = "Subsample needs a statistic that does not grow or shrink with the number of rows."
_REMEDY = (
    "Write it with the data's size as a constant: a total is lambda x: len(data) * x.mean(), or from_sums. "
    "Otherwise leave scheme out."
)


def refuse_growth(name: str, statistic: FunctionStatistic, subsamples: Iterable[tuple[int, Array]]) -> None:
    """Raise if a value follows a power of the number of rows, as each subsample is taken once, twice and four times.

    This finds a total that lies near 0, whose replicates show nothing amiss.
    """
    grows = []
    for draw, rows in subsamples:
        values = np.array([statistic.value(np.tile(rows, times), draw) for times in (1, 2, 4)])
        with np.errstate(divide="ignore", invalid="ignore"):
            first, second = np.log2(values[1:] / values[:-1])
            grows.append((np.abs(first) > _LEAST_POWER) & (np.abs(second - first) < 0.1))
    if np.all(grows, axis=0).any():
        raise ValueError(f"{_RULE} Got {name}, which does when the same rows are taken twice. {_REMEDY}")


def lies_apart(estimate: Array, replicates: Array, spreads: float) -> bool:
    """Whether the mean of some value's replicates is over so many of their standard deviations from it."""
    distances = np.ma.masked_invalid(replicates - estimate)
    far = np.abs(distances.mean(axis=0)) > spreads * distances.std(axis=0) + 1e-9 * np.abs(estimate)
    return len(replicates) >= _FEWEST_REPLICATES and bool(np.ma.any(far))


def refuse_drift(name: str, estimate: Array, replicates: Array) -> None:
    """Raise if the replicates of some value all lie far to one side of it, as those of a count of distinct rows do."""
    if lies_apart(estimate, replicates, 3):
        raise ValueError(
            f"{_RULE} Got {name}, which lies far from the data's on the subsamples. If one row or a penalty is the "
            f"cause, raise size. {_REMEDY}"
        )
