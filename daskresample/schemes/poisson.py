"""The Poisson bootstrap, whose weights need no knowledge of the other rows.

A unit's weight in draw ``i`` depends only on the seed, ``i`` and the unit's 64-bit id. Draws ``2k`` and
``2k + 1`` read the low and high half of word ``id`` of one key, so one hash serves two draws.
"""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_choice
from daskresample.core.rows import Array
from daskresample.core.stream import GAMMA, Purpose, draw_keys, mix, mix_in_place
from daskresample.schemes.resamples import Population, Resampler, Resamples
from daskresample.schemes.units import Units

# A 32-bit number stands for the count of these that it reaches: the Poisson(1) distribution function.
THRESHOLDS = np.round(np.cumsum([math.exp(-1) / math.factorial(k) for k in range(12)]) * 2**32).astype(np.uint32)


@dataclass(frozen=True)
class Poisson(Resampler):
    """Give each row, or each group, an independent Poisson(1) number of copies.

    The weights follow from a row's position or a group's label alone, so data in memory and the same data
    as a Dask collection, however partitioned, give the same replicates.

    Args:
        crossed: ``True`` is two-way clustering, for ``groups`` of two or three columns in memory. Each label of each
            column gets a weight, and a row has the product of its own (Owen and Eckles 2012).

    Raises:
        ValueError: From a procedure, if there are strata, or crossed groups do not have two or three columns.

    Examples:
        >>> import daskresample as dr
        >>> round(dr.bootstrap(range(100), "mean", scheme=dr.Poisson(), resamples=1_000).se)
        3
    """

    _: KW_ONLY
    crossed: bool = False

    def __post_init__(self) -> None:
        check_choice("crossed", self.crossed, (False, True))

    def bind(self, population: Population, n_draws: int, seed: int) -> Resamples:
        population.refuse("Poisson", "lets the size of every part of the data vary", "strata")
        if not self.crossed:
            return PoissonCopies(population, n_draws, seed)
        population.refuse("Poisson(crossed=True)", "weights the labels of one table", "paired=False")
        table = pd.DataFrame() if population.labels is None else _table(population.labels[0])
        if not 2 <= table.shape[1] <= 3:
            raise ValueError(
                f"Poisson(crossed=True) needs groups of two or three columns. Got {table.shape[1]}. Pass both, such "
                "as groups=frame[['firm', 'year']], or leave crossed out."
            )
        return CrossedCopies(population.units, table, n_draws, seed)


class PoissonCopies(Resamples):
    """Each unit occurs as often as its weight says."""

    def __init__(self, population: Population, n_draws: int, seed: int) -> None:
        units = population.units
        super().__init__(units, n_draws, seed)
        if population.labels is None:
            parts = [position_ids(0, size) for size in population.sample_sizes or [units.n_rows]]
        else:
            parts = [label_ids(labels) for labels in population.labels]
        self.ids = np.empty(units.count, dtype=np.uint64)
        labelled = population.labels is not None
        self.ids[units.spread(None)] = np.concatenate([in_sample(ids, k, labelled) for k, ids in enumerate(parts)])
        self.label = f"Poisson resamples of {units.count:,} {units.name}s"

    def counts(self, draws: range) -> Array:
        return poisson_weights(self.seed, draws, self.ids)

    def identity(self) -> Any:
        return self.ids if self.units.grouped else None


class CrossedCopies(Resamples):
    """The units are the cells in which the labels meet. Each occurs as often as the product of its labels' weights.

    Attributes:
        factors: For each column of labels, every cell's level, numbered from 0.
    """

    independent = False

    def __init__(self, units: Units, table: pd.DataFrame, n_draws: int, seed: int) -> None:
        super().__init__(units, n_draws, seed)
        cells = table.iloc[np.unique(units.spread(None), return_index=True)[1]]
        coded = [pd.factorize(in_sample(label_ids(own), k, of_labels=True)) for k, (_, own) in enumerate(cells.items())]
        self.factors, self._ids = [codes for codes, _ in coded], [ids for _, ids in coded]
        if self.groups < 2:
            raise ValueError(
                "Every column of crossed groups needs at least 2 labels. Leave out the column that has only one."
            )
        self.label = f"Poisson resamples of {' by '.join(f'{len(ids):,}' for ids in self._ids)} crossed groups"

    @property
    def groups(self) -> int:
        return min(map(len, self._ids))

    def counts(self, draws: range) -> Array:
        product = np.ones((len(draws), self.units.count), dtype=np.uint16)
        for ids, levels in zip(self._ids, self.factors, strict=True):
            product *= poisson_weights(self.seed, draws, ids).take(levels, axis=1)
        return product

    def identity(self) -> Any:
        return [ids[levels] for ids, levels in zip(self._ids, self.factors, strict=True)]


def is_crossed(scheme: Any) -> bool:
    """Whether a ``scheme`` argument reads each column of the groups by itself."""
    return isinstance(scheme, Poisson) and scheme.crossed


def pair_keys(seed: int, draws: range) -> Array:
    """The keys of the pairs of draws that cover these consecutive ones."""
    return draw_keys(seed, Purpose.POISSON, range(draws.start // 2, (draws.stop + 1) // 2))


def poisson_weights(seed: int, draws: range, ids: Array) -> Array:
    """The weights of these units, a row per draw."""
    words = mix_in_place(pair_keys(seed, draws)[:, None] + (ids + np.uint64(1)) * np.uint64(GAMMA))
    halves = words.view(np.uint32).reshape(len(words), len(ids), 2).transpose(0, 2, 1)
    halves = halves.reshape(2 * len(words), len(ids))[draws.start % 2 :][: len(draws)]
    weights = np.zeros(halves.shape, dtype=np.uint8)
    for threshold in THRESHOLDS[halves.max(initial=0) >= THRESHOLDS]:
        weights += halves >= threshold
    return weights


def position_ids(start: int, stop: int) -> Array:
    """The ids of the rows at these positions."""
    return np.arange(start, stop, dtype=np.uint64)


def in_sample(ids: Array, sample: int, of_labels: bool) -> Array:
    """Ids made distinct for each of several independent samples. The first sample keeps its own."""
    if of_labels and sample:  # The label j has the id mix(j), which would meet the label ``sample`` of sample j.
        ids = np.where(np.isin(ids, np.array([mix(j) for j in range(sample)], np.uint64)), ~ids, ids)
    return ids + np.uint64(mix(sample))


def label_ids(labels: Any) -> Array:
    """Each row's id from its group label, in one column or several, whatever dtype holds the label."""
    table = _table(labels)
    ids = np.zeros(len(table), dtype=np.uint64)
    for _, column in table.items():
        codes, distinct = pd.factorize(column)
        if missing := np.count_nonzero(codes < 0):
            raise ValueError(f"Every row needs a label in groups. Got {missing:,} missing. Drop or label those rows.")
        ids = mix_in_place(ids * np.uint64(GAMMA) + _hashes(np.asarray(distinct))[codes])
    return ids


def _table(labels: Any) -> pd.DataFrame:
    return pd.DataFrame(labels if isinstance(labels, pd.DataFrame | pd.Series | list) else np.asarray(labels))


def _hashes(labels: Array) -> Array:
    """A whole number stands for itself, and any other label for the hash of its text."""
    if labels.dtype.kind in "biu":
        return labels.astype(np.uint64)
    values = pd.Index(labels, tupleize_cols=False).tolist()
    hashes = pd.util.hash_array(np.array([str(value) for value in values], dtype=object), categorize=False)
    if pd.api.types.infer_dtype(labels) != "string":
        for at, value in enumerate(values):
            if isinstance(value, int | float | np.integer | np.floating) and value % 1 == 0:
                hashes[at] = math.floor(value) % 2**64
    return np.asarray(hashes)
