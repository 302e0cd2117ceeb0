"""The result of a jackknife."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_choice, check_share
from daskresample.core.errors import warn
from daskresample.core.interval import Interval
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.core.types import Numbers
from daskresample.inference.jackknife import acceleration, bias, standard_error
from daskresample.intervals.doubts import warn_of
from daskresample.intervals.expansion import Expansion, of_jackknife
from daskresample.intervals.resampled import Resampled
from daskresample.intervals.shapes import ALTERNATIVES, Abc, inverted
from daskresample.results.base import Result
from daskresample.results.subject import Subject


class JackknifeResult(Result):
    """How a statistic changes when each row, or each group, is left out.

    Every figure is shaped like the statistic: a float, an array, or for named numbers a Series.

    Attributes:
        estimate: The statistic on all the data.
        replicates: The statistic without each row, or each group in order of first appearance. Independent
            samples follow one another.
        se: The jackknife standard error.
        bias: The jackknife estimate of bias.
        acceleration: The skewness of the replicates, as BCa uses it; NaN where they are all equal.
        name: The statistic's name.
    """

    _exported = ("estimate", "se", "bias")

    def __init__(
        self,
        resampled: Resampled,
        samples: Array,
        run: Run,
        masses: Array | None = None,
        subject: Subject | None = None,
    ) -> None:
        self._subject = subject
        self._resampled, self.run, self.name = resampled, run, resampled.name
        output_shape, defined = resampled.output_shape, np.asarray(np.isfinite(resampled.values).all(axis=1))
        values, sizes = resampled.values[defined], np.unique(samples[defined], return_counts=True)[1]
        if sizes.max(initial=0) < 2:
            raise ValueError(
                f"A jackknife needs at least 2 finite replicates. Got {len(values)} of {len(defined):,}. Add rows."
            )
        if not defined.all():
            warn(
                f"{len(defined) - len(values):,} of {len(defined):,} replicates are NaN or infinite, and are left out."
            )
        self._se, self._freedom = standard_error(values, sizes), int((sizes - 1).sum())
        self._expansion: Expansion | None = of_jackknife(values, sizes, sizes, masses)
        self._bias = bias(resampled.estimate, values, sizes)
        self.estimate, self.se, self.bias = map(output_shape.one, (resampled.estimate, self._se, self._bias))
        self.acceleration = output_shape.one(acceleration(values, sizes))
        self.replicates = output_shape.many(resampled.values, pd.Index(resampled.draws, name="left out"))

    @property
    def title(self) -> str:
        return f"Jackknife of {self._resampled.label}: {self._resampled.design}"

    def ci(self, level: float = 0.95, method: str = "auto") -> Interval[Numbers]:
        """A confidence interval. It suits smooth statistics and the built-in quantiles.

        Args:
            level: The coverage to aim at.
            method: ``"t"`` is Student's interval about the estimate. ``"auto"`` is a score interval for a rate or a
                quantile, and else ``"abc"``, which allows for skewness, heavy tails and unequal groups.

        Returns:
            The two ends, each shaped like the statistic.

        Raises:
            ValueError: If the level or method is not one of those allowed.
        """
        check_share("level", level)
        check_choice("method", method, ("auto", "abc", "t", self.method))
        ends = self._ends(level, method)
        if (ends[0] == ends[1]).all():
            warn("The replicates are all equal, so the interval has no width. Use bootstrap for a quantile.")
        if method == "auto":
            warn_of(self._resampled.small_sample_doubts)
        return Interval(*map(self._resampled.output_shape.one, ends))

    def pvalue(
        self, null: Numbers | Sequence[float] | Mapping[Any, float] = 0, alternative: str = "two-sided"
    ) -> Numbers:
        """The p-value of a hypothesis about the statistic's true value, from inverting the default interval.

        Args:
            null: The value under the hypothesis: one number, or something shaped like the statistic.
            alternative: ``"two-sided"``, or that the true value is ``"less"`` or ``"greater"`` than the null.

        Returns:
            The p-values, shaped like the statistic and not corrected for their number.

        Raises:
            ValueError: If the null is not finite, or is not shaped like the statistic.
        """
        check_choice("alternative", alternative, ALTERNATIVES)
        ends, nulls = cache(lambda tail: self._ends(1 - 2 * tail).T), self._resampled.read_null(null)
        found = [inverted(lambda tail: ends(tail)[at], own, alternative, 1e-12) for at, own in enumerate(nulls)]  # noqa: B023
        warn_of(self._resampled.small_sample_doubts)
        return self._resampled.output_shape.one(np.array(found))

    def summary(self) -> pd.DataFrame:
        resampled, (low, high) = self._resampled, self._ends(0.95)
        table = {"estimate": resampled.estimate, "se": self._se, "bias": self._bias, "low": low, "high": high}
        return pd.DataFrame(table, resampled.output_shape.labels(self.name))

    def notes(self) -> list[str]:
        if self._expansion is None:
            return [f"low, high: 95% t interval with {self._freedom:,} degrees of freedom."]
        kind = f"ABC interval, widened as Student's t is for {self._expansion.freedom.min():,.0f} degrees of freedom"
        if tests := self._resampled.tests:
            own = f"{next(iter(tests.values())).label} interval"
            kind = own if len(tests) == len(self._se) else f"{own} where it applies, and else {kind}"
        return [f"low, high: 95% {kind}.", *self._resampled.small_sample_doubts]

    def _fields(self) -> dict[str, Any]:
        low, high = map(self._resampled.output_shape.one, self._ends(0.95))
        interval = {"low": low, "high": high, "level": 0.95, "method": self.method}
        return {**super()._fields(), "ci": interval, "weighted": self._resampled.weighted}

    @property
    def method(self) -> str:
        """The default interval's: ``"score"`` for rates and quantiles, ``"skewed_t"`` for variances, or ``"abc"``."""
        tests = list((self._resampled.tests or {}).values())
        return "t" if self._expansion is None else tests[0].method if len(tests) == len(self._se) else "abc"

    def _ends(self, level: float, method: str = "auto") -> Array:
        resampled, tail = self._resampled, (1 - level) / 2
        if method == "t" or self._expansion is None:
            return np.array(Abc(resampled.estimate, self._se, self._freedom).ends(tail))
        shape = Abc(r := resampled.estimate, self._se, self._expansion.freedom, self._expansion.acceleration)
        ends = np.clip(shape.ends(tail), *resampled.limits)
        if resampled.limits == (-1, 1) and (np.abs(r) < 1).all():  # A correlation, on Fisher's scale.
            ends = np.tanh(replace(shape, value=np.arctanh(r), error=self._se / (1 - r * r)).ends(tail))
        for at, test in (resampled.tests or {}).items() if method != "abc" else ():
            ends[:, at] = test.ends(tail)
        return np.asarray(ends)
