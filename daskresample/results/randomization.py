"""The result of a randomization test."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.intervals.doubts import warn_of
from daskresample.intervals.resampled import Resampled
from daskresample.results.base import Result
from daskresample.results.subject import Subject


class RandomizationResult(Result):
    """Whether two samples differ by more than chance arrangements of their rows do.

    Every figure is shaped like the statistic: a float, an array, or for named numbers a Series.

    Attributes:
        estimate: The statistic on the data as they are.
        null: Its value on each arrangement.
        pvalue: The share of arrangements at least as extreme; if two-sided, twice the smaller share. Among random
            arrangements the data count as one more (Phipson and Smyth 2010).
        exact: Whether every arrangement was evaluated.
        alternative: ``"two-sided"``, ``"less"`` or ``"greater"``.
        name: The statistic's name.
    """

    _exported = ("estimate", "pvalue", "exact", "alternative", "null")

    def __init__(
        self, resampled: Resampled, alternative: str, exact: bool, run: Run, subject: Subject | None = None
    ) -> None:
        self._subject = subject
        self._resampled = resampled
        self.name = resampled.name
        self.alternative = alternative
        self.exact = exact
        self.run = run
        columns, shape = zip(resampled.estimate, resampled.values.T, strict=True), resampled.output_shape
        self._pvalues = np.array([_pvalue(*own, alternative, exact) for own in columns])
        self.estimate, self.pvalue = shape.one(resampled.estimate), shape.one(self._pvalues)
        self.null = shape.many(resampled.values, pd.Index(resampled.draws, name="draw"))
        warn_of(self._doubts())

    @property
    def title(self) -> str:
        resampled = self._resampled
        count = ("all " if self.exact else "") + f"{len(resampled.draws):,}"
        return f"Randomization test of {resampled.label}: {count} {resampled.design}"

    def summary(self) -> pd.DataFrame:
        resampled = self._resampled
        means = pd.DataFrame(resampled.values).mean().to_numpy()
        table = {"estimate": resampled.estimate, "null_mean": means, "pvalue": self._pvalues}
        return pd.DataFrame(table, resampled.output_shape.labels(self.name))

    def notes(self) -> list[str]:
        sides = "two-sided" if self.alternative == "two-sided" else f"one-sided, for {self.alternative} than chance"
        least = min(1, (1 + (self.alternative == "two-sided")) / (len(self._resampled.draws) + (not self.exact)))
        return [f"pvalue: {'exact, ' if self.exact else ''}{sides}; it cannot be under {least:.3g}.", *self._doubts()]

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"notes": self.notes()}

    def _doubts(self) -> list[str]:
        values = self._resampled.values
        undefined = np.count_nonzero(np.isnan(values).any(axis=1))
        doubt = f"The statistic is NaN on {undefined:,} of {len(values):,} arrangements, which count as extreme."
        return [doubt] if undefined else []


def _pvalue(estimate: float, null: Array, alternative: str, exact: bool) -> float:
    """Values equal up to rounding are as extreme. The data are among all the arrangements, even if that draw failed."""
    distances = null - estimate
    sizes = np.abs(distances[np.isfinite(distances)])
    rounding = 1e-13 * abs(estimate) + (1e-9 * np.quantile(sizes, 0.75) if len(sizes) else 0)
    counts = np.count_nonzero(~(distances > rounding)), np.count_nonzero(~(distances < -rounding))
    less, greater = (max(1, int(count) + (not exact)) / (len(null) + (not exact)) for count in counts)
    return float({"less": less, "greater": greater}.get(alternative, min(1, 2 * min(less, greater))))
