"""The m-out-of-n bootstrap."""

from __future__ import annotations

import numbers
from dataclasses import KW_ONLY, dataclass

import numpy as np

from daskresample.core.arguments import check_count, check_share
from daskresample.schemes.resamples import Population, Resampler, Resamples, WithReplacement


@dataclass(frozen=True)
class Subsample(Resampler):
    """Draw m of the n rows with replacement, and rescale the replicates to the spread of n rows.

    Args:
        size: m, as a whole number or a share of n. With groups it counts groups. Strata and independent
            samples each give their share.
        rate: The statistic's error shrinks as ``n ** -rate``: 0.5 for most, 1 for the end of a bounded range.

    Raises:
        ValueError: If ``size`` is neither a share nor a count, or ``rate`` is not above 0. A procedure also refuses a
            size over that of the data, and a statistic that grows with the number of rows, such as ``np.sum``.

    Examples:
        The ordinary bootstrap fails for a maximum.

        >>> import daskresample as dr
        >>> result = dr.bootstrap(range(400), dr.quantile(1), scheme=dr.Subsample(20, rate=1), resamples=1_000)
        >>> result.ci().high > 399
        True
    """

    size: int | float
    _: KW_ONLY
    rate: float = 0.5

    def __post_init__(self) -> None:
        if isinstance(self.size, numbers.Integral):
            check_count("size", self.size)
        else:
            check_share("size", self.size, 0.25)
        if not (isinstance(self.rate, numbers.Real) and 0 < self.rate < np.inf):
            raise ValueError(f"rate must be a number above 0. Got rate={self.rate!r}. Most statistics have 0.5.")

    def bind(self, population: Population, n_draws: int, seed: int) -> Resamples:
        units = population.units
        if self.size > units.count:
            raise ValueError(
                f"A subsample cannot outgrow the data. Got size={self.size} for {units.count:,} {units.name}s. "
                "Lower size."
            )
        share = self.size if self.size < 1 else self.size / units.count
        takes = np.maximum(1, np.diff(np.round(np.cumsum(units.sizes) * share), prepend=0)).astype(np.intp)
        bound = WithReplacement(units, n_draws, seed, takes)
        bound.independent, bound.scale = False, (bound.size / units.count) ** self.rate
        bound.rate = self.rate
        bound.label = f"rescaled resamples of {bound.size:,} out of {units.count:,} {units.name}s"
        return bound
