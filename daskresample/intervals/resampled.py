"""What a bootstrap or a jackknife hands to its result."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array
from daskresample.intervals.doubts import few_units
from daskresample.intervals.expansion import Expansion
from daskresample.intervals.shapes import Shape
from daskresample.metrics.measure import Measure
from daskresample.statistics.output_shape import OutputShape


@dataclass(frozen=True, eq=False)
class Resampled:
    """A statistic's flat values, and the functions that some intervals need besides.

    Attributes:
        name: The statistic's name.
        design: The resamples in words, such as ``"resamples of 392 rows"``.
        draws: The number of each replicate.
        values: A row per replicate.
        default: The method that ``"auto"`` tries first.
        acceleration: Gives BCa's acceleration for each number; ``None`` where the design has none.
        errors: Gives the standard errors of the estimate and of each replicate, or of a given function of
            those flat values; ``None`` likewise.
        caveat: A sentence to print under the interval.
        weighted: Whether the rows have weights.
        jackknife: The jackknife behind a default BCa interval, in words.
        doubts: Further sentences to print.
        explained: Whether the doubts explain every NaN among the values. A number may then have no replicates.
        measures: The metrics, if the numbers are scores.
        expansion: What widens the ``"expanded"`` interval.
        tests: By position, the numbers whose default interval has a shape of its own, such as Wilson's.
        limits: The least and the greatest value that the numbers can take: floats, or an entry for each.
        groups: How many independent groups there are; 0 if rows are not grouped.
        narrowing: What small strata multiply the replicates' spread by, where that matters.
        limitation: Why the default interval cannot keep its level on these data, if that is known beforehand.
        if_undefined: What to do about replicates that are not finite.
    """

    name: str
    design: str
    output_shape: OutputShape
    estimate: Array
    draws: Array
    values: Array
    default: str = "percentile"
    acceleration: Callable[[], Array] | None = None
    errors: Callable[..., tuple[Array, Array]] | None = None
    caveat: str = ""
    weighted: bool = False
    jackknife: str = ""
    doubts: tuple[str, ...] = ()
    explained: bool = False
    measures: tuple[Measure, ...] = ()
    expansion: Expansion | None = None
    tests: Mapping[int, Shape] | None = None
    limits: tuple[Any, ...] = (-np.inf, np.inf)
    groups: int = 0
    narrowing: float = 1.0
    limitation: str = ""
    if_undefined: str = (
        "If a resample can lack a class or level, pass strata. With groups, stratify by whether a group has it."
    )

    @property
    def label(self) -> str:
        """The statistic's name for a title."""
        return f"weighted {self.name}" if self.weighted else self.name

    @property
    def small_sample_doubts(self) -> list[str]:
        """Why the default interval may cover less often than it says."""
        return [self.limitation] if self.limitation else few_units(self.groups)

    def read_null(self, null: Any) -> Array:
        """The value of each number under a hypothesis."""
        shape = self.output_shape
        try:
            if shape.names is not None and isinstance(null, list | tuple | np.ndarray):
                null = pd.Series(null, shape.names)
            one = not isinstance(null, Mapping) and not np.ndim(null)
            nulls = np.full(shape.width, float(null)) if one else shape.flatten(null)
        except (TypeError, ValueError):
            nulls = np.array([np.nan])
        if not np.isfinite(nulls).all():
            raise ValueError(
                f"null must be one finite number, or match the statistic, which has {shape}. Got null={null!r:.80}. "
                "Pass one such as 0."
            )
        return nulls
