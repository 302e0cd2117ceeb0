"""Block bootstraps, for rows in time order."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.arguments import check_choice
from daskresample.core.rows import Array, library_of
from daskresample.core.stream import Purpose, draw_key, integers, uniforms
from daskresample.inference.block_length import block_length
from daskresample.schemes.resamples import Population, Resampler, Resamples
from daskresample.schemes.units import Units, runs

KINDS = ("stationary", "moving", "circular")
_NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "complex")


@dataclass(frozen=True)
class Blocks(Resampler):
    """Resample runs of consecutive rows, which keeps the dependence between neighbours.

    Args:
        length: Rows per block, or their mean number for stationary blocks. ``"auto"`` applies Politis and
            White's rule to each numeric column (for a model, to ``y``) and takes the longest.
        kind: ``"stationary"`` blocks have geometric lengths and wrap around the end of the series.
            ``"circular"`` ones have one length and wrap. ``"moving"`` ones have one length and do not.

    Raises:
        TypeError: If ``length`` is neither a number nor ``"auto"``.
        ValueError: If ``kind`` is unknown, or ``length`` is under 1 or, unless blocks are stationary, not whole. A
            procedure also refuses groups, strata, and blocks as long as the series.

    Examples:
        >>> import numpy as np
        >>> import daskresample as dr
        >>> series = np.sin(np.arange(200) / 10)
        >>> by_block = dr.bootstrap(series, "mean", scheme=dr.Blocks(20), resamples=200)
        >>> by_block.se > 2 * dr.bootstrap(series, "mean", resamples=200).se
        True
    """

    length: float | Literal["auto"] = "auto"
    kind: Literal["stationary", "moving", "circular"] = "stationary"

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, KINDS)
        length: Any = self.length
        if isinstance(length, str) and length == "auto":
            return
        if isinstance(length, bool) or not isinstance(length, numbers.Real):
            raise TypeError(f"length must be a number of rows or 'auto'. Got length={length!r}. Pass one of those.")
        if not 1 <= float(length) < math.inf or (self.kind != "stationary" and length % 1):
            raise ValueError(
                f"length must be at least 1, and whole unless blocks are stationary. Got length={length}. "
                "Pass a number of rows, or 'auto'."
            )

    def bind(self, population: Population, n_draws: int, seed: int) -> Resamples:
        population.refuse("Blocks", "resamples runs of one series", "groups", "strata", "paired=False")
        n = population.units.n_rows
        length = self._automatic(population.series) if isinstance(self.length, str) else self.length
        if length >= n:
            raise ValueError(f"Blocks must be shorter than the series. Got length={length} for {n:,} rows. Lower it.")
        return BlockResamples(population.units, n_draws, seed, self.kind, length, population.series)

    def _automatic(self, series: Sequence[Any]) -> float:
        lengths = [block_length(column, self.kind == "stationary") for column in _numeric_columns(series)]
        if not lengths:
            raise ValueError(
                "An automatic block length needs a numeric column without missing values, and the data have none. "
                "Pass Blocks(length=...)."
            )
        return round(max(lengths), 2) if self.kind == "stationary" else round(max(lengths))


class BlockResamples(Resamples):
    """Blocks laid end to end, the last cut so that the resample is as long as the series.

    Attributes:
        bound: How many rows a block can start at.
        stretch: A stationary block has ``1 + floor(stretch * log(1 - u))`` rows, for a uniform ``u``.
            It is 0 where all blocks have ``length`` rows.
    """

    independent = False
    caveat = "Block intervals can be too narrow where dependence lasts long, or the statistic is skewed."
    _series: Sequence[Any] = ()

    def __init__(
        self, units: Units, n_draws: int, seed: int, kind: str, length: float, series: Sequence[Any] = ()
    ) -> None:
        super().__init__(units, n_draws, seed)
        self.length, self._series = length, series
        self.bound = units.count - int(length) + 1 if kind == "moving" else units.count
        self.stretch = 1 / math.log1p(-1 / length) if kind == "stationary" and length > 1 else 0.0
        self.label = f"resamples of {units.count:,} rows in {kind} blocks of length {length:g}"

    def columns(self) -> Iterator[Array]:
        """The numeric columns of the data."""
        return _numeric_columns(self._series)

    @property
    def kept(self) -> Array:
        """For the lags 0, 1, ..., the chance that two rows so far apart in a resample are in one block."""
        lags = np.arange(min(self.units.count, math.ceil(self.length * (20 if self.stretch else 1))))
        return np.asarray((1 - 1 / self.length) ** lags if self.stretch else 1 - lags / self.length)

    def blocks(self, i: int) -> tuple[Array, Array]:
        """Where each block of draw ``i`` starts, and how long it is."""
        n = self.units.count
        expected = math.ceil(n / self.length)
        ends = np.cumsum(self._lengths(i, expected + 4 * math.isqrt(expected)))
        if ends[-1] < n:
            ends = np.cumsum(self._lengths(i, n))
        ends = np.minimum(ends[: np.searchsorted(ends, n) + 1], n)
        return integers(draw_key(self.seed, Purpose.ROWS, i), self.bound, len(ends)), np.diff(ends, prepend=0)

    def chosen(self, i: int) -> Array:
        rows = runs(*self.blocks(i))
        rows[rows >= self.units.count] -= self.units.count
        return rows

    def _lengths(self, i: int, count: int) -> Array:
        if not self.stretch:
            return np.full(count, int(self.length))
        uniform = uniforms(draw_key(self.seed, Purpose.BLOCKS, i), count)
        return 1 + (self.stretch * np.log(1 - uniform)).astype(np.int64)


def _numeric_columns(series: Sequence[Any]) -> Iterator[Array]:
    for data in series:
        if sparse.issparse(data):
            continue
        if library_of(data) == "polars":
            data = data.to_pandas()
        table = pd.DataFrame(data.reshape(len(data), -1) if isinstance(data, np.ndarray) else data)
        for _, column in table.items():
            # Categories are labels, unless they are all the data.
            if pd.api.types.infer_dtype(np.asarray(column) if table.shape[1] == 1 else column) in _NUMBERS:
                values = column.to_numpy(dtype=float, na_value=np.nan)
                if np.isfinite(values).all():
                    yield values
