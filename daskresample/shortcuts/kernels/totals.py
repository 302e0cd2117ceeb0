"""Counts of units and totals of columns for many draws at once, without building any resample."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_keys
from daskresample.evaluators.bound_statistics import totals_of_the_rest
from daskresample.schemes.blocks import BlockResamples
from daskresample.schemes.deletions import Deletions
from daskresample.schemes.poisson import PoissonCopies, pair_keys, poisson_weights
from daskresample.schemes.resamples import Resamples, WithReplacement
from daskresample.schemes.units import add_by

# Turns consecutive draws into a row of numbers each.
Kernel = Callable[[range], Array]

_COMPILED = "daskresample.shortcuts.kernels.compiled"
# The drawn rows from which Numba pays for its import, and from which it is used once it has been imported.
_WORTH_IMPORTING = 30_000_000
_WORTH_CALLING = 1_000_000
# Counts are made a few draws at a time: as many cells as stay in the cache, or more to feed a wide product.
_CELLS = 1 << 16
_MOST_CELLS = 1 << 21
_NARROW = 8
# Laying out one draw's blocks in NumPy takes as long as drawing this many rows.
_SETUP_ROWS = 5_000


def compiled() -> Any:
    """The module of Numba kernels, imported on first use."""
    return importlib.import_module(_COMPILED)


def worth_compiling(work: float) -> bool:
    """Whether a job that draws this many rows in all should use Numba. Smaller ones use NumPy."""
    return work >= (_WORTH_CALLING if _COMPILED in sys.modules else _WORTH_IMPORTING)


class Effort(NamedTuple):
    """Whether a plan is to use Numba, and the rough seconds of each of its draws."""

    compiling: bool
    seconds: float

    @classmethod
    def of(cls, scheme: Resamples, passes: int = 1) -> Effort:
        """The effort of a kernel that goes over each draw's counts this many times."""
        work = passes * scheme.units.count + _SETUP_ROWS * isinstance(scheme, BlockResamples)
        compiling = worth_compiling(work * scheme.n_draws)
        return cls(compiling, 1e-7 + work * (1e-9 if compiling else 1e-8))


def count_tables(scheme: Resamples, draws: range, compiling: bool, cells: int = _CELLS) -> Iterator[Array]:
    """How often each unit occurs in each draw, in tables of about this many cells."""
    for some in pieces(draws, cells // scheme.units.count):
        if compiling and isinstance(scheme, WithReplacement):
            yield compiled().counts(draw_keys(scheme.seed, Purpose.ROWS, some), scheme.units.sizes, scheme.takes)
        elif compiling and isinstance(scheme, PoissonCopies):
            yield _of_pairs(compiled().poisson_counts(pair_keys(scheme.seed, some), scheme.ids), some)
        else:
            yield scheme.counts(some)


def counts_kernel(function: Callable[[Array], Array], scheme: Resamples, compiling: bool, row_cells: int) -> Kernel:
    """The kernel of a function of tables of counts, which have about ``row_cells`` once they are spread over rows."""
    cells = row_cells * scheme.units.count // scheme.units.n_rows
    return lambda draws: np.concatenate([function(table) for table in count_tables(scheme, draws, compiling, cells)])


def totals_kernel(scheme: Resamples, columns: Any, compiling: bool) -> Kernel:
    """The kernel that totals these dense or sparse columns, which have an entry per row, over each draw."""
    by_unit = scheme.units.totals(columns)
    special = _BY_SCHEME.get(type(scheme))
    return (special and special(scheme, by_unit, compiling)) or partial(_by_counts, scheme, by_unit, compiling)


def poisson_totals(seed: int, draws: range, ids: Array, columns: Any, work: float | None = None) -> Array:
    """Poisson-weighted totals of dense or sparse columns, a row per draw.

    Args:
        ids: The 64-bit id of each row's unit.
        work: The rows times the draws of the whole job, if this call is a part of it.
    """
    compiling = worth_compiling(len(draws) * len(ids) if work is None else work)
    if compiling and not sparse.issparse(columns) and columns.shape[1] <= _NARROW:
        totals = compiled().poisson_sums(pair_keys(seed, draws), ids, np.ascontiguousarray(columns, dtype=float))
        return _of_pairs(totals, draws)
    totals, step = np.zeros((len(draws), columns.shape[1])), max(256, 4 * _CELLS // max(1, len(draws)))
    for first in range(0, len(ids), step):
        some_ids, part = ids[first : first + step], columns[first : first + step]
        if compiling:
            totals += _of_pairs(compiled().poisson_counts(pair_keys(seed, draws), some_ids), draws).astype(float) @ part
        else:
            totals += poisson_weights(seed, draws, some_ids).astype(float) @ part
    return totals


def pieces(draws: range, size: int) -> Iterator[range]:
    """The draws, so many at a time, and at least one."""
    return (draws[at : at + max(1, size)] for at in range(0, len(draws), max(1, size)))


def _of_pairs(table: Array, draws: range) -> Array:
    """These draws' rows, out of those of the pairs that cover them."""
    return table[draws.start % 2 :][: len(draws)]


def _by_counts(scheme: Resamples, columns: Any, compiling: bool, draws: range) -> Array:
    cells = _CELLS if sparse.issparse(columns) else min(max(_CELLS, columns.size), _MOST_CELLS)
    return np.vstack([table.astype(float) @ columns for table in count_tables(scheme, draws, compiling, cells)])


def _with_replacement(scheme: WithReplacement, columns: Any, compiling: bool) -> Kernel | None:
    """A column that is constant within each stratum has the same total in every draw."""
    if not compiling or sparse.issparse(columns) or columns.shape[1] > 2 * _NARROW:
        return None
    firsts = columns[scheme.units.starts]
    varying = np.flatnonzero((columns != np.repeat(firsts, scheme.units.sizes, axis=0)).any(axis=0))
    return partial(_over_picks, scheme, scheme.takes @ firsts, varying, np.ascontiguousarray(columns.T[varying]))


def _over_picks(scheme: WithReplacement, fixed: Array, varying: Array, columns: Array, draws: range) -> Array:
    totals = np.tile(fixed, (len(draws), 1))
    design = draw_keys(scheme.seed, Purpose.ROWS, draws), scheme.units.sizes, scheme.takes
    if len(columns) == 1 and columns.size <= _CELLS:
        totals[:, varying[0]] = compiled().gathered_sums(*design, columns[0])
    else:
        totals[:, varying] = compiled().counted_sums(*design, columns)
    return totals


def _blocks(scheme: BlockResamples, columns: Any, compiling: bool) -> Kernel | None:
    """Running totals serve unless an outlier would swamp the differences between them."""
    if not compiling or sparse.issparse(columns):
        return None
    varying = np.flatnonzero(np.ptp(columns, axis=0))
    sizes = [np.abs(column[column != 0]) for column in columns.T[varying]]
    if any(size.mean() > 1e4 * np.median(size) for size in sizes):
        return None
    prefix = np.zeros((len(varying), 2 * len(columns) + 1))
    np.cumsum(np.tile(columns.T[varying], 2), axis=1, out=prefix[:, 1:])
    return partial(_over_blocks, scheme, columns.sum(axis=0), varying, prefix)


def _over_blocks(scheme: BlockResamples, fixed: Array, varying: Array, prefix: Array, draws: range) -> Array:
    keys = (draw_keys(scheme.seed, purpose, draws) for purpose in (Purpose.ROWS, Purpose.BLOCKS))
    totals = np.tile(fixed, (len(draws), 1))
    totals[:, varying] = compiled().block_sums(*keys, scheme.bound, float(scheme.length), scheme.stretch, prefix)
    return totals


def _poisson(scheme: PoissonCopies, columns: Any, compiling: bool) -> Kernel:
    return partial(poisson_totals, scheme.seed, ids=scheme.ids, columns=columns, work=np.inf if compiling else 0)


def _deletions(scheme: Deletions, columns: Any, compiling: bool) -> Kernel:
    by_block: Any = add_by(scheme.blocks, scheme.n_draws, columns)
    if sparse.issparse(by_block):
        whole = by_block.sum(axis=0)
        return lambda draws: whole - by_block[draws.start : draws.stop].toarray()
    return partial(look_up, totals_of_the_rest(by_block))


def look_up(table: Array, draws: range) -> Array:
    """The kernel of draws whose numbers are known already."""
    return table[draws.start : draws.stop].copy()


_BY_SCHEME: dict[type, Callable[[Any, Any, bool], Kernel | None]] = {
    WithReplacement: _with_replacement,
    BlockResamples: _blocks,
    PoissonCopies: _poisson,
    Deletions: _deletions,
}
