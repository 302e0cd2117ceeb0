"""The built-in statistics, by name."""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.core.arguments import check_choice
from daskresample.statistics import moments
from daskresample.statistics.builtin import Builtin
from daskresample.statistics.quantile import Quantile, QuantileDifference

STATISTICS: dict[str, Builtin] = {
    statistic.name: statistic
    for statistic in (
        moments.Mean(),
        moments.Variance(),
        moments.StandardDeviation(),
        Quantile(0.5),
        moments.PairedDifference(),
        moments.Correlation(),
        moments.Ratio(),
    )
}

_SAME_ON_ONE_COLUMN = ((np.mean, "mean"), (np.median, "median"))


def for_independent_samples(statistic: Builtin) -> Builtin | None:
    """What takes a built-in's place for two independent samples, if anything does."""
    if isinstance(statistic, Quantile):
        return QuantileDifference(statistic)
    return moments.IndependentDifference() if isinstance(statistic, moments.PairedDifference) else None


def read_statistic(statistic: Any, one_column: bool) -> Any:
    """The built-in that a ``statistic`` argument stands for, or else the user's function."""
    if isinstance(statistic, str):
        return STATISTICS[check_choice("statistic", statistic, STATISTICS)]
    if not callable(statistic):
        raise TypeError(
            f"statistic must be a function or one of {', '.join(STATISTICS)}. Got {type(statistic).__name__}. "
            "The data come first, then the statistic."
        )
    same = (STATISTICS[name] for function, name in _SAME_ON_ONE_COLUMN if statistic is function and one_column)
    return next(same, statistic)
