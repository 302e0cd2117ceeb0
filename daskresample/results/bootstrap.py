"""The result of a bootstrap."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_choice, check_share
from daskresample.core.errors import warn
from daskresample.core.interval import Interval
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.inference.bootstrap_intervals import (
    INTERVALS,
    Intervals,
    Replicates,
    intervals,
    monte_carlo_error,
    spread,
)
from daskresample.metrics.describe import metric_fields, metric_label, metric_notes
from daskresample.metrics.measure import Measure
from daskresample.results.base import Result
from daskresample.statistics.output_shape import OutputShape

_TAIL = 0.025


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
        explained: Whether those account for the NaN among the values, so that a number may lack any replicate.
        measures: The metrics, if the numbers are scores.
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


class BootstrapResult(Result):
    """How a statistic varies over resamples.

    Every figure is shaped like the statistic: a float, an array, or for named numbers a Series. Replicates
    that are NaN or infinite stay in ``replicates`` and are left out of the other figures.

    Attributes:
        estimate: The statistic on the original data.
        se: The standard deviation of the replicates.
        bias: Their mean less the estimate.
        name: The statistic's name.
    """

    def __init__(self, resampled: Resampled, run: Run) -> None:
        self._resampled, self.run, self.name = resampled, run, resampled.name
        finite = np.isfinite(resampled.values)
        self._undefined = 0 if resampled.explained else int(np.count_nonzero(~finite.all(axis=1)))
        if (fewest := int(finite.sum(axis=0).min())) < 2 and not (resampled.explained and len(finite) > 1):
            raise ValueError(
                f"A bootstrap needs at least 2 finite replicates. Got {fewest} of {len(finite):,}. Check that the "
                "statistic is defined on repeated rows, and pass strata if it needs every class or level."
            )
        if self._undefined:
            warn(f"{self._undefined_note()} If a resample can lack a class or level, pass strata.")
        self._se = np.array([spread(draws.values) for draws in self._columns("percentile")])
        with np.errstate(invalid="ignore"):
            self._bias = (resampled.values - resampled.estimate).sum(axis=0, where=finite) / finite.sum(axis=0)
        self.estimate, self.se, self.bias = map(resampled.output_shape.one, (resampled.estimate, self._se, self._bias))

    @property
    def title(self) -> str:
        resampled = self._resampled
        name = "weighted " * resampled.weighted + self.name
        if len(resampled.measures) == 1 and resampled.measures[0].name == self.name:
            name = metric_label(resampled.measures[0])
        return f"Bootstrap of {name}: {len(resampled.draws):,} {resampled.design}"

    @cached_property
    def replicates(self) -> Any:
        """The statistic on each resample: an array, or for named numbers a frame indexed by draw."""
        resampled = self._resampled
        return resampled.output_shape.many(resampled.values, pd.Index(resampled.draws, name="draw"))

    @property
    def method(self) -> str:
        """The method of the default interval: ``"bca"``, or ``"percentile"`` if no number has a BCa interval."""
        return "percentile" if len(self._default[1]) == len(self._se) else self._resampled.default

    @property
    def acceleration(self) -> Any:
        """BCa's acceleration, from a jackknife; NaN where it is undefined."""
        return self._resampled.output_shape.one(self._acceleration)

    @cached_property
    def mc_error(self) -> Any:
        """The Monte Carlo error of the default 95% interval: the standard deviation of an end over seeds.

        It is that of the less certain end. Four times the resamples halve it.
        """
        default, fallbacks = self._resampled.default, self._default[1]
        errors = [
            monte_carlo_error(draws, _TAIL, default == "bca" and at not in fallbacks and not draws.constant)
            if len(draws.values) > 1
            else np.nan
            for at, draws in enumerate(self._columns(default))
        ]
        return self._resampled.output_shape.one(np.array(errors))

    def ci(self, level: float = 0.95, method: str = "auto") -> Interval:
        """A confidence interval.

        Args:
            level: The coverage to aim at.
            method: ``"bca"``, ``"percentile"``, ``"basic"``, ``"normal"`` (bias-corrected) or ``"studentized"``.
                ``"auto"`` is BCa for statistics and scores of independent rows or groups, and else percentile.
                Where BCa is undefined it warns and gives the percentile interval. ``"studentized"``, and
                ``"bca"`` for a model, go back to the data on first use.
        """
        tail = (1 - check_share("level", level)) / 2
        automatic = check_choice("method", method, ("auto", *INTERVALS)) == "auto"
        ends, fallbacks, constant = self._intervals(self._resampled.default if automatic else method, tail)
        if fallbacks and not automatic:
            at, reason = next(iter(fallbacks.items()))
            raise ValueError(
                f"The {method} interval of {self._label(at)} is undefined: {reason}. Use method='percentile'."
            )
        count = len(self._resampled.draws) - self._undefined
        if fallbacks:
            warn(self._fallback_note(fallbacks))
        if np.isnan(ends[:, 2]).all():
            warn("No number has two replicates, so there is no interval.")
        elif constant:
            warn(f"All {count:,} replicates are equal, so the interval has no width and understates the uncertainty.")
        elif (count + 1) * np.nanmin(ends[:, 2]) < 1:
            warn(
                f"{count:,} resamples are too few for level={level:g}: an end rests on the most extreme replicates. "
                f"Use at least {max(10 / tail, 10 * count):,.0f} resamples, or a lower level."
            )
        return Interval(*map(self._resampled.output_shape.one, ends[:, :2].T))

    def summary(self) -> pd.DataFrame:
        resampled, ends = self._resampled, self._default[0]
        table = {"estimate": resampled.estimate, "se": self._se, "bias": self._bias, "low": ends[:, 0]}
        return pd.DataFrame({**table, "high": ends[:, 1]}, resampled.output_shape.labels(self.name))

    def notes(self) -> list[str]:
        resampled, fallbacks = self._resampled, self._default.fallbacks
        notes = [f"low, high: 95% {'BCa' if self.method == 'bca' else self.method} interval."]
        if self.method == "bca" and resampled.jackknife:
            notes[0] += f" Its acceleration is from {resampled.jackknife}."
        notes += metric_notes(resampled.measures) if resampled.measures else []
        notes += filter(None, [resampled.caveat, *resampled.doubts])
        notes += [self._fallback_note(fallbacks)] if fallbacks else []
        return notes + ([self._undefined_note()] if self._undefined else [])

    def _fields(self) -> dict[str, Any]:
        low, high = map(self._resampled.output_shape.one, self._default[0][:, :2].T)
        return {
            "estimate": self.estimate,
            "se": self.se,
            "bias": self.bias,
            "mc_error": self.mc_error,
            "ci": {"low": low, "high": high, "level": 1 - 2 * _TAIL, "method": self.method},
            "resamples": len(self._resampled.draws),
            "weighted": self._resampled.weighted,
            **(metric_fields(self._resampled.measures) if self._resampled.measures else {}),
            "notes": self.notes(),
        }

    @property
    def _default(self) -> Intervals:
        return self._intervals(self._resampled.default, _TAIL)

    @cached_property
    def _known_intervals(self) -> dict[tuple[str, float], Intervals]:
        return {}

    def _intervals(self, method: str, tail: float) -> Intervals:
        key = method, float(f"{tail:.13g}")  # (1 - 0.95) / 2 is not quite 0.025.
        if key not in self._known_intervals:
            self._known_intervals[key] = intervals(self._columns(method), *key)
        return self._known_intervals[key]

    @cached_property
    def _acceleration(self) -> Array:
        return np.asarray(self._offered("bca", self._resampled.acceleration)())

    @cached_property
    def _errors(self) -> tuple[Array, Array]:
        error, errors = self._offered("studentized", self._resampled.errors)()
        return error, errors

    def _offered(self, method: str, function: Callable[[], Any] | None) -> Callable[[], Any]:
        if function is None:
            raise ValueError(
                f"The {method} interval needs independent rows or groups in memory, resampled in full. "
                f"Got {self._resampled.design}. Use method='percentile', 'basic' or 'normal'."
            )
        return function

    def _columns(self, method: str) -> Iterator[Replicates]:
        resampled = self._resampled
        for at, values in enumerate(resampled.values.T):
            finite = np.isfinite(values)
            draws = Replicates(resampled.estimate[at], values[finite])
            if method == "bca":
                draws.acceleration = self._acceleration[at]
            if method == "studentized":
                draws.error, draws.errors = self._errors[0][at], self._errors[1][finite, at]
                if resampled.explained and not finite.all():  # Inner resamples lose it too: use the basic interval.
                    draws.error, draws.errors = 1.0, np.ones(len(draws.values))
            yield draws

    def _label(self, at: int) -> str:
        return str(self._resampled.output_shape.labels(self.name)[at])

    def _fallback_note(self, fallbacks: dict[int, str]) -> str:
        at, reason = next(iter(fallbacks.items()))
        others = f" and {len(fallbacks) - 1:,} more" * (len(fallbacks) > 1)
        return f"The percentile interval stands in for BCa for {self._label(at)}{others}: {reason}."

    def _undefined_note(self) -> str:
        resampled = self._resampled
        note = f"{self._undefined:,} of {len(resampled.draws):,} replicates are NaN or infinite, and are left out"
        if resampled.output_shape.width == 1:
            return f"{note}."
        affected = np.flatnonzero(~np.isfinite(resampled.values).all(axis=0))
        return f"{note} for {self._label(affected[0])}{f' and {len(affected) - 1:,} more' * (len(affected) > 1)}."
