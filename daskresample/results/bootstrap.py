"""The result of a bootstrap."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_choice, check_share
from daskresample.core.errors import warn
from daskresample.core.interval import Interval
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.core.types import Numbers
from daskresample.intervals.bands import simultaneous_tail
from daskresample.intervals.doubts import warn_of
from daskresample.intervals.replicates import (
    INTERVALS,
    Intervals,
    Replicates,
    intervals,
    monte_carlo_error,
    pvalue,
    spread,
    uncorrected,
)
from daskresample.intervals.resampled import Resampled
from daskresample.intervals.shapes import ALTERNATIVES
from daskresample.metrics.describe import metric_fields, metric_label, metric_notes
from daskresample.results.base import Result
from daskresample.results.phrases import names_by_kind
from daskresample.results.subject import Subject, versions

_TAIL = 0.025


class BootstrapResult(Result):
    """How a statistic varies over resamples.

    Every figure is shaped like the statistic: a float, an array, or for named numbers a Series. Replicates
    that are NaN or infinite stay in ``replicates`` and are left out of the other figures.

    Attributes:
        estimate: The statistic on the original data.
        se: The standard deviation of the replicates, scaled up where small strata narrow it.
        bias: Their mean less the estimate.
        name: The statistic's name.
    """

    _exported: tuple[str, ...] = ("estimate", "se", "bias", "mc_error")

    def __init__(self, resampled: Resampled, run: Run, subject: Subject | None = None) -> None:
        self._subject = subject or Subject(weighted=resampled.weighted, versions=versions())
        self._resampled, self.run, self.name = resampled, run, resampled.name
        finite = np.isfinite(resampled.values)
        self._undefined = 0 if resampled.explained else int(np.count_nonzero(~finite.all(axis=1)))
        if (fewest := int(finite.sum(axis=0).min())) < 2 and not (resampled.explained and len(finite) > 1):
            raise ValueError(
                f"A bootstrap needs at least 2 finite replicates. Got {fewest} of {len(finite):,}. Check that the "
                "statistic is defined on repeated rows, and pass strata if it needs every class or level."
            )
        if self._undefined:
            warn(f"{self._undefined_note()} {resampled.if_undefined}")
        self._se = np.array([spread(draws.values) for draws in self._columns("percentile")]) / resampled.narrowing
        with np.errstate(invalid="ignore"):
            self._bias = (resampled.values - resampled.estimate).sum(axis=0, where=finite) / finite.sum(axis=0)
        self.estimate, self.se, self.bias = map(resampled.output_shape.one, (resampled.estimate, self._se, self._bias))

    @property
    def title(self) -> str:
        resampled = self._resampled
        name = resampled.label
        if len(resampled.measures) == 1 and resampled.measures[0].name == self.name:
            name = metric_label(resampled.measures[0])
        return f"Bootstrap of {name}: {len(resampled.draws):,} {resampled.design}"

    @cached_property
    def replicates(self) -> Array | pd.DataFrame:
        """The statistic on each resample: an array, or for named numbers a frame indexed by draw."""
        resampled = self._resampled
        return resampled.output_shape.many(resampled.values, pd.Index(resampled.draws, name="draw"))

    @property
    def method(self) -> str:
        """The default interval's method: ``"expanded"``, ``"score"``, ``"skewed_t"``, ``"wild"`` or ``"basic"``."""
        resampled, fallbacks = self._resampled, self._default.fallbacks
        if resampled.default == "bca" and len(fallbacks) == len(self._se):
            return "percentile"
        tests = [test for at, test in (resampled.tests or {}).items() if at not in fallbacks]
        alike = len(tests) == len(self._se) and len({test.method for test in tests}) == 1
        return tests[0].method if alike else resampled.default

    @property
    def acceleration(self) -> Numbers:
        """BCa's acceleration, from a jackknife; NaN where it is undefined."""
        return self._resampled.output_shape.one(self._acceleration)

    @cached_property
    def mc_error(self) -> Numbers:
        """The Monte Carlo error of the default 95% interval: the standard deviation of an end over seeds.

        It is that of the less certain end. Four times the resamples halve it.
        """
        errors = np.full(len(self._se), np.nan)
        for at, draws in enumerate(self._columns("auto")):
            if len(draws.values) > 1:
                plain = at in self._default.fallbacks or (draws.constant and not draws.test)
                method = "percentile" if plain else self._resampled.default
                errors[at] = monte_carlo_error(uncorrected(draws) if plain else draws, _TAIL, method)
        return self._resampled.output_shape.one(errors)

    def ci(self, level: float = 0.95, method: str = "auto") -> Interval[Numbers]:
        """A confidence interval.

        Args:
            level: The coverage to aim at.
            method: ``"auto"`` is a score interval for a rate, a skewness-corrected t for a mean of squares, the
                wild bootstrap-t for least squares under ``Residuals(wild=True)``, and else ``"expanded"``: BCa or
                percentile, widened for a small sample.
                The plain methods are ``"bca"``, ``"percentile"``, ``"basic"``, ``"normal"`` (bias-corrected) and
                ``"studentized"``. The last, and ``"bca"`` for a model, go back to the data on first use.

        Returns:
            The two ends, each shaped like the statistic.

        Raises:
            ValueError: If a method that was asked for by name is undefined here. ``"auto"`` warns instead.
        """
        return self._checked(level, (1 - check_share("level", level)) / 2, self._read_method(method))

    def _checked(self, level: float, tail: float, method: str) -> Interval[Numbers]:
        """The intervals at this tail, with a warning of any reason to doubt them."""
        ends, fallbacks, constant = self._intervals(method, tail)
        automatic = method in ("auto", "expanded")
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
        elif self._resampled.tests and np.isinf(ends[:, :2]).any():
            warn(
                f"The groups or resamples are too few for level={level:g}: the test rejects no value on one side, "
                "so that end is infinite. Use a lower level."
            )
        elif (count + 1) * np.nanmin(ends[:, 2]) < 1:
            warn(
                f"{count:,} resamples are too few for level={level:g}: an end rests on the most extreme replicates. "
                f"Use at least {max(10 / tail, 10 * count):,.0f} resamples, or a lower level."
            )
        else:
            self._warn_of_small_samples(method)
        return Interval(*map(self._resampled.output_shape.one, ends[:, :2].T))

    def band(self, level: float = 0.95) -> Interval[Numbers]:
        """Intervals that hold for all the statistic's numbers at once, such as the points of a curve (sup-t).

        Each is the default interval of ``ci``, at the higher level that the replicates' correlation calls for.

        Args:
            level: The chance to aim at that every true value lies inside.

        Returns:
            The two ends, each shaped like the statistic.

        Raises:
            ValueError: If the level is not between 0 and 1.

        Examples:
            >>> import numpy as np, daskresample as dr
            >>> result = dr.bootstrap(np.random.default_rng(0).normal(size=(50, 8)), "mean")
            >>> bool((result.band().low < result.ci().low).all())
            True
        """
        return self._checked(level, simultaneous_tail(self._resampled.values, check_share("level", level)), "auto")

    def _band(self, level: float) -> Array:
        return self._intervals("auto", simultaneous_tail(self._resampled.values, level)).ends[:, :2]

    def pvalue(
        self, null: Numbers | Sequence[float] | Mapping[Any, float] = 0, alternative: str = "two-sided"
    ) -> Numbers:
        """The p-value of a hypothesis about the statistic's true value, from inverting the default interval.

        A two-sided p-value is under 0.05 exactly when the 95% interval leaves the null out. One that rests on B
        replicates is never under 1 / (B + 1).

        Args:
            null: The value under the hypothesis: one number, or something shaped like the statistic.
            alternative: ``"two-sided"``, or that the true value is ``"less"`` or ``"greater"`` than the null.

        Returns:
            The p-values, shaped like the statistic and not corrected for their number.

        Raises:
            ValueError: If the null is not finite, or is not shaped like the statistic.

        Examples:
            >>> import daskresample as dr
            >>> round(dr.bootstrap([1] * 32 + [0] * 18, "mean").pvalue(0.5), 3)
            0.048
        """
        check_choice("alternative", alternative, ALTERNATIVES)
        nulls, default = self._resampled.read_null(null), self._resampled.default
        columns = zip(self._columns("auto"), nulls, strict=True)
        found = np.array([pvalue(draws, default, own, alternative) for draws, own in columns])
        if all(len(draws.values) > 1 and draws.constant and not draws.test for draws in self._columns("auto")):
            warn("All the replicates are equal, so the p-value overstates the evidence.")
        self._warn_of_small_samples("auto")
        return self._resampled.output_shape.one(found)

    def summary(self) -> pd.DataFrame:
        resampled, ends = self._resampled, self._default[0]
        table = {"estimate": resampled.estimate, "se": self._se, "bias": self._bias, "low": ends[:, 0]}
        return pd.DataFrame({**table, "high": ends[:, 1]}, resampled.output_shape.labels(self.name))

    def notes(self) -> list[str]:
        resampled, fallbacks = self._resampled, self._default.fallbacks
        notes = self._method_notes()
        notes += metric_notes(resampled.measures)
        notes += filter(None, [resampled.caveat, self._strata_note(), *resampled.doubts])
        notes += resampled.small_sample_doubts
        notes += [self._fallback_note(fallbacks)] if fallbacks else []
        if flat := np.flatnonzero((self._default.ends[:, 0] == self._default.ends[:, 1]) & (self._se == 0)).tolist():
            notes.append(f"The replicates of {self._some(flat)} are all equal, which understates the uncertainty.")
        return notes + ([self._undefined_note()] if self._undefined else [])

    def _fields(self) -> dict[str, Any]:
        low, high = map(self._resampled.output_shape.one, self._default[0][:, :2].T)
        return {
            **super()._fields(),
            "ci": {"low": low, "high": high, "level": 1 - 2 * _TAIL, "method": self.method},
            "resamples": len(self._resampled.draws),
            "weighted": self._resampled.weighted,
            **metric_fields(self._resampled.measures),
            "notes": self.notes(),
        }

    @property
    def _default(self) -> Intervals:
        return self._intervals("auto", _TAIL)

    @cached_property
    def _known_intervals(self) -> dict[tuple[str, float], Intervals]:
        return {}

    def _intervals(self, method: str, tail: float) -> Intervals:
        key = method, float(f"{tail:.13g}")  # (1 - 0.95) / 2 is not quite 0.025.
        if key not in self._known_intervals:
            name = self._resampled.default if method == "auto" else method
            self._known_intervals[key] = intervals(self._columns(method), name, key[1])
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
        tests, method = ((resampled.tests or {}), resampled.default) if method == "auto" else ({}, method)
        if method == "expanded" and resampled.expansion is None:
            raise ValueError(f"There is no expanded interval for {resampled.design}. Got that method. Leave it out.")
        for at, values in enumerate(resampled.values.T):
            finite = np.isfinite(values)
            draws = Replicates(resampled.estimate[at], values[finite])
            if method == "expanded" and resampled.expansion is not None:
                low, high = (limit[at] if np.ndim(limit) else limit for limit in resampled.limits)
                draws.expansion, draws.limits, draws.test = resampled.expansion.at(at), (low, high), tests.get(at)
            if method == "bca":
                draws.acceleration = self._acceleration[at]
            if method == "studentized":
                draws.error, draws.errors = self._errors[0][at], self._errors[1][finite, at]
                if resampled.explained and not finite.all():  # Inner resamples lose it too: use the basic interval.
                    draws.error, draws.errors = 1.0, np.ones(len(draws.values))
            yield draws

    def _read_method(self, method: str) -> str:
        """The name of a test's interval, as ``.method`` gives it, stands for the default."""
        own = sorted({test.method for test in (self._resampled.tests or {}).values()})
        return "auto" if check_choice("method", method, ("auto", *INTERVALS, *own)) in own else method

    def _kinds(self) -> tuple[str, dict[str, list[int]]]:
        """The usual kind of default interval in words, and the positions of the numbers that have each kind."""
        resampled, fallbacks, expansion = self._resampled, self._default.fallbacks, self._resampled.expansion
        corrected = self.method == "bca" or (expansion is not None and expansion.acceleration is not None)
        corrected &= len(fallbacks) < len(self._se)
        usual = "expanded " if resampled.default == "expanded" else ""
        usual += "BCa" if corrected else "percentile" if usual else self.method
        tests = {at: test for at, test in (resampled.tests or {}).items() if at not in fallbacks}
        return usual, names_by_kind({at: tests[at].label if at in tests else usual for at in range(len(self._se))})

    def _method_notes(self) -> list[str]:
        resampled, expansion, (usual, kinds) = self._resampled, self._resampled.expansion, self._kinds()
        parts = [
            f"{kind} interval" + (f" for {self._some(own)}" if len(kinds) > 1 else "") for kind, own in kinds.items()
        ]
        note = f"low, high: 95% {'; '.join(parts)}."
        if usual in kinds and expansion is not None:
            freedom = np.broadcast_to(expansion.freedom, len(self._se))[kinds[usual]]
            span = " to ".join(dict.fromkeys(f"{end:,.0f}" for end in (freedom.min(), freedom.max())))
            note += f" It is widened as Student's t is for {span} degrees of freedom."
        if usual in kinds and usual.endswith("BCa") and resampled.jackknife:
            note += f" Its acceleration is from {resampled.jackknife}."
        return [note]

    def _strata_note(self) -> str:
        lost = 1 - self._resampled.narrowing
        note = f"Small strata make the replicates' spread about {lost:.0%} too small."
        return f"{note} The standard error and the default interval make up for it." if lost else ""

    def _warn_of_small_samples(self, method: str) -> None:
        if method == "auto":
            warn_of(self._resampled.small_sample_doubts)
        elif method not in ("expanded", "studentized") and (note := self._strata_note()):
            warn(f"{note} The {method} interval does not: leave method out.")

    def _some(self, positions: list[int]) -> str:
        return self._label(positions[0]) + (f" and {len(positions) - 1:,} more" if len(positions) > 1 else "")

    def _label(self, at: int) -> str:
        return str(self._resampled.output_shape.labels(self.name)[at])

    def _fallback_note(self, fallbacks: dict[int, str]) -> str:
        at, reason = next(iter(fallbacks.items()))
        replaced = "the wild bootstrap-t" if at in (self._resampled.tests or ()) else "BCa"
        return f"The percentile interval is used instead of {replaced} for {self._some(list(fallbacks))}: {reason}."

    def _undefined_note(self) -> str:
        resampled = self._resampled
        note = f"{self._undefined:,} of {len(resampled.draws):,} replicates are NaN or infinite, and are left out"
        if resampled.output_shape.width == 1:
            return f"{note}."
        affected = np.flatnonzero(~np.isfinite(resampled.values).all(axis=0))
        return f"{note} for {self._some(affected.tolist())}."
