"""The draws of a randomization test: other ways in which the rows of two samples might have been dealt.

The samples lie end to end. A draw lists the rows of its first sample, and then those of its second with ``n_rows``
added. Where the arrangements are no more than the draws asked for, draw ``i`` is the ``i``-th of them all.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_keys, mix_in_place, words_of_each
from daskresample.schemes.resamples import Resamples, read_ahead
from daskresample.schemes.units import Units

_CELLS = 1 << 16


class Arrangements(Resamples):
    """What the three kinds share.

    Attributes:
        n_rows: The rows of both samples.
        exact: Whether the draws are all the arrangements.
    """

    def __init__(self, units: Units, n_rows: int, log_count: float, most: int, seed: int) -> None:
        count = round(math.exp(min(log_count, 40)))
        super().__init__(units, min(count, most), seed)
        self.n_rows, self.exact = n_rows, count <= most

    def table(self, draws: range) -> Array:
        """An entry for each unit, a row per draw."""
        raise NotImplementedError

    def _rows(self, line: Array) -> Array:
        raise NotImplementedError

    def rows(self, i: int) -> Array:
        return self._rows(self.table(range(i, i + 1))[0])

    def reader(self, draws: range) -> Callable[[int], Array]:
        return read_ahead(self.table, self._rows, draws, max(1, _CELLS // self.units.count))

    def keys(self, draws: range) -> Array:
        return draw_keys(self.seed, Purpose.PERMUTATION, draws)

    def _digits(self, draws: range, bases: list[int]) -> Iterator[Array]:
        rest = np.arange(draws.start, draws.stop)
        for base in bases:
            rest, digit = np.divmod(rest, base)
            yield digit


class Reassignments(Arrangements):
    """Independent samples trade units within strata. The table has 1 for the units of the first sample.

    Those are the units with the lowest tickets. A ticket is a random byte and then 32 more bits, which a kernel need
    make only for the few units whose byte does not settle the matter.

    Args:
        takes: How many units of each stratum the first sample has.
    """

    def __init__(self, units: Units, takes: Array, most: int, seed: int) -> None:
        ways = _log_factorials(units.sizes) - _log_factorials(takes) - _log_factorials(units.sizes - takes)
        super().__init__(units, units.n_rows, ways, most, seed)
        self.takes, self.label = takes, f"reassignments of {units.count:,} {units.name}s"
        if self.exact:
            self.n_draws = math.prod(map(math.comb, units.sizes.tolist(), takes.tolist()))

    def table(self, draws: range) -> Array:
        if self.exact:
            return self._enumerated(draws)
        units, keys = self.units, self.keys(draws)
        tickets = words_of_each(mix_in_place(keys.copy()), units.count) >> np.uint64(32)
        tickets |= _bytes(keys, units.count).astype(np.uint64) << np.uint64(32)
        tickets |= units.strata.astype(np.uint64) << np.uint64(40)
        last = np.sort(tickets, axis=1)[:, units.starts + self.takes - 1]
        return np.asarray((tickets <= last[:, units.strata]) & (self.takes > 0)[units.strata]).view(np.uint8)

    def _enumerated(self, draws: range) -> Array:
        """A stratum's subset of rank r has the members c_k > ... > c_1 for which r = sum C(c_j, j)."""
        from scipy.special import comb

        strata = list(zip(self.units.starts.tolist(), self.units.sizes.tolist(), self.takes.tolist(), strict=True))
        table = np.zeros((len(draws), self.units.count), dtype=np.uint8)
        ranks = self._digits(draws, [math.comb(size, take) for _, size, take in strata])
        for (start, size, take), rank in zip(strata, ranks, strict=True):
            for j in range(min(take, size - take), 0, -1):
                counts = np.round(comb(np.arange(size), j))
                member = np.searchsorted(counts, rank, "right") - 1
                table[np.arange(len(draws)), start + member], rank = 1, rank - counts[member]
            table[:, start : start + size] ^= 2 * take > size
        return table

    def _rows(self, line: Array) -> Array:
        first = self.units.spread(line)
        return np.append(np.flatnonzero(first), np.flatnonzero(first == 0) + self.n_rows)


class Swaps(Arrangements):
    """The two rows of a pair trade places, or those of all the pairs in a group. The table has 1 for a swap."""

    def __init__(self, units: Units, most: int, seed: int) -> None:
        super().__init__(units, 2 * units.n_rows, units.count * math.log(2), most, seed)
        self.label = f"swaps within {units.count:,} {'groups of ' if units.grouped else ''}pairs"

    def table(self, draws: range) -> Array:
        if self.exact:
            return np.column_stack(list(self._digits(draws, [2] * self.units.count))).astype(np.uint8)
        return np.unpackbits(_bytes(self.keys(draws), -(-self.units.count // 8)), axis=1, count=self.units.count)

    def _rows(self, line: Array) -> Array:
        pairs = self.units.n_rows
        moves = pairs * self.units.spread(line).astype(np.intp)
        return np.append(np.arange(pairs) + moves, np.arange(pairs) + pairs - moves + self.n_rows)


class Pairings(Arrangements):
    """The second sample is shuffled against the first, within strata. The table has each unit's new partner."""

    def __init__(self, units: Units, most: int, seed: int) -> None:
        super().__init__(units, 2 * units.n_rows, _log_factorials(units.sizes), most, seed)
        self.label = f"pairings of {units.count:,} rows"

    def table(self, draws: range) -> Array:
        strata = self.units.strata
        if not self.exact:
            tickets = words_of_each(self.keys(draws), len(strata)) >> np.uint64(len(self.units.sizes).bit_length())
            return np.argsort(tickets | strata.astype(np.uint64) << np.uint64(64 - len(self.units.sizes).bit_length()))
        table, lines = np.tile(np.arange(len(strata)), (len(draws), 1)), np.arange(len(draws))
        places = np.arange(len(strata)) - self.units.starts[strata]
        movable = np.flatnonzero(places)
        for at, back in zip(movable, self._digits(draws, (places[movable] + 1).tolist()), strict=True):
            table[lines, at], table[lines, at - back] = table[lines, at - back], table[lines, at]
        return table

    def _rows(self, line: Array) -> Array:
        partners = self.units.rows_of(self.units.spread(line))
        return np.append(np.arange(len(line)), partners + len(line) + self.n_rows)


def _log_factorials(counts: Array) -> float:
    return math.fsum(math.lgamma(count + 1) for count in counts.tolist())


def _bytes(keys: Array, count: int) -> Array:
    return words_of_each(keys, -(-count // 8)).view(np.uint8)[:, :count]
