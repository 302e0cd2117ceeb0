"""What every bootstrap scheme has in common, and the ordinary bootstrap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from daskresample.core.arguments import check_count
from daskresample.core.errors import Message, warn
from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, draw_keys, integers, integers_of_each
from daskresample.schemes.units import LEAVE_STRATA_OUT, Units

_PICKS_AT_ONCE = 1 << 16
_FEWER_STRATA = Message(" Merge similar strata, or ", LEAVE_STRATA_OUT)
_MOST_ALONE = 0.1  # If this share of the units add no variance, a standard error is about 5% too small.


class Resamples:
    """A bootstrap scheme bound to some data: draw ``i`` is a pure function of ``i``.

    Attributes:
        label: The design in words.
        independent: Whether it treats units as independent draws of full size, as a jackknife does.
        scale: What the replicates' distances from the estimate are multiplied by.
        rate: The power of the number of units by which the statistic's error shrinks.
        narrowing: What small strata multiply the replicates' spread by, where that matters.
    """

    label: str
    independent = True
    caveat = ""  # What a reader of its intervals should know.
    scale = 1.0
    rate = 0.5
    narrowing = 1.0

    def __init__(self, units: Units, n_draws: int, seed: int) -> None:
        self.units, self.n_draws, self.seed = units, n_draws, seed

    @property
    def groups(self) -> int:
        """How many independent groups there are; 0 if rows are not grouped."""
        return self.units.count * self.units.grouped

    def chosen(self, i: int) -> Array:
        """The units of draw ``i``, each as often as it was drawn. A scheme defines this, or ``counts``, or both."""
        return np.repeat(np.arange(self.units.count), self.counts(range(i, i + 1))[0])

    def rows(self, i: int) -> Array:
        """The rows of draw ``i``."""
        return self.units.rows_of(self.chosen(i))

    def reader(self, draws: range) -> Callable[[int], Array]:
        """``rows``, for a caller that goes through these draws in order."""
        return self.rows

    def counts(self, draws: range) -> Array:
        """How often each unit occurs, a row per draw. A byte is enough: the chance of 256 copies is under 1e-500."""
        return np.array([np.bincount(self.chosen(i), minlength=self.units.count) for i in draws], dtype=np.uint8)

    def identity(self) -> Any:
        """What decides the draws besides the public scheme, the seed, the groups and the strata."""
        return None


class WithReplacement(Resamples):
    """Each stratum gives ``takes`` of its units, by default as many as it has."""

    def __init__(self, units: Units, n_draws: int, seed: int, takes: Array | None = None) -> None:
        super().__init__(units, n_draws, seed)
        self.takes = units.sizes if takes is None else takes
        self.size, stratified = int(self.takes.sum()), len(units.sizes) > 1
        self._bounds: Any = np.repeat(units.sizes, self.takes).astype(np.uint64) if stratified else units.count
        self._offsets = np.repeat(units.starts, self.takes) if stratified else None
        self.label = f"resamples of {self.size:,} {units.name}s"

    def chosen(self, i: int) -> Array:
        return self.pick(draw_key(self.seed, Purpose.ROWS, i))

    def pick(self, key: int) -> Array:
        """The units that a key of the random stream picks."""
        picks = integers(key, self._bounds, self.size)
        return picks if self._offsets is None else picks + self._offsets

    def reader(self, draws: range) -> Callable[[int], Array]:
        """Short draws are picked several at a time, since each NumPy call has a fixed cost."""
        step = _PICKS_AT_ONCE // self.size
        return self.rows if step < 2 else read_ahead(self._picks, self.units.rows_of, draws, step)

    def counts(self, draws: range) -> Array:
        n, picks = self.units.count, self._picks(draws)
        picks += np.arange(len(draws))[:, None] * n
        return np.bincount(picks.ravel(), minlength=len(draws) * n).reshape(-1, n).astype(np.uint8)

    def _picks(self, draws: range) -> Array:
        picks = integers_of_each(draw_keys(self.seed, Purpose.ROWS, draws), self._bounds, self.size)
        return picks if self._offsets is None else picks + self._offsets


def read_ahead(
    table: Callable[[range], Array], rows_of: Callable[[Array], Array], draws: range, step: int
) -> Callable[[int], Array]:
    """A ``reader`` that makes the table of ``step`` draws at once, and turns a draw's line into its rows."""
    block = lru_cache(1)(lambda at: table(draws[at * step : (at + 1) * step]))
    return lambda i: rows_of(block((i - draws.start) // step)[(i - draws.start) % step])


@dataclass(frozen=True, eq=False)
class Population:
    """All that a bootstrap scheme may know of the data.

    Attributes:
        series: The data whose dependence in time decides a block length.
        labels: The group labels as the user gave them, one entry per independent sample.
        sample_sizes: The rows of each independent sample, if there are several.
        stratified: Whether the user gave strata.
    """

    units: Units
    series: Sequence[Any] = ()
    labels: Sequence[Any] | None = None
    sample_sizes: Sequence[int] = ()
    stratified: bool = False

    def refuse(self, scheme: str, why: str, *arguments: str) -> None:
        """Raise if one of these arguments, which the scheme cannot honour, was given."""
        given = {"groups": self.units.grouped, "strata": self.stratified, "paired=False": bool(self.sample_sizes)}
        for name in arguments:
            if given[name]:
                raise ValueError(f"{scheme} {why}, so it cannot be used with {name}. Leave one of them out.")


class Resampler:
    """A public bootstrap scheme."""

    def bind(self, population: Population, n_draws: int, seed: int) -> Resamples:
        """Check the scheme against the data, and fix its draws."""
        raise NotImplementedError


def bind_scheme(scheme: Any, population: Population, resamples: Any, seed: int) -> Resamples:
    """Read the ``scheme`` and ``resamples`` arguments."""
    n_draws = check_count("resamples", resamples, least=2)
    if not isinstance(scheme, Resampler | None):
        raise TypeError(
            "scheme must be Blocks(), Subsample(size), Poisson(), Residuals() or Parametric(simulate). "
            f"Got {scheme!r}. Leave it out for the ordinary bootstrap."
        )
    bound = (
        WithReplacement(population.units, n_draws, seed) if scheme is None else scheme.bind(population, n_draws, seed)
    )
    if population.stratified:
        _note_small_strata(bound, len(population.sample_sizes) or 1)
    return bound


def _note_small_strata(bound: Resamples, n_samples: int) -> None:
    """Resampling a stratum of n units gives (n - 1) / n of its variance, which can be made up for unless n is 1."""
    units, sizes = bound.units, bound.units.sizes
    lone = np.count_nonzero(sizes == 1)
    if len(sizes) - lone - n_samples > 0.1 * (units.count - lone):
        bound.narrowing = (1 - (len(sizes) - lone) / (units.count - lone)) ** 0.5
    if lone > _MOST_ALONE * units.count:
        got = f"{lone:,} of {units.count:,} {units.name}s are alone in their strata. "
        harm = "They would be in every resample, so the interval would be too narrow."
        raise ValueError(Message(got, harm, _FEWER_STRATA, "."))
    if lone:
        bound.caveat = (
            f"{lone:,} of {len(sizes):,} strata hold one {units.name}, which is in every resample and adds no "
            "variance, so standard errors and intervals are too small."
        )
        warn(Message(bound.caveat, _FEWER_STRATA, ", which errs on the wide side."))
