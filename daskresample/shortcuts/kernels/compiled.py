"""Numba kernels. They make the very numbers of ``core/stream.py``, release the GIL, and are cached on disk.

Each works through short buffers in simple loops, which the compiler turns into vector instructions and whose
reads of the data do not wait on one another.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit

from daskresample.core import stream
from daskresample.core.rows import Array
from daskresample.schemes.poisson import THRESHOLDS

u8 = np.uint8
u32 = np.uint32
u64 = np.uint64
_GAMMA, _MIX_1, _MIX_2 = u64(stream.GAMMA), u64(stream.MIX_1), u64(stream.MIX_2)
_THRESHOLDS = tuple(THRESHOLDS)
_BUFFER = 1024
_TOP_BITS = 11
_TOGETHER = 4  # Draws that share one pass over the data.


def kernel(function: Callable[..., Any], cache: bool = True, **options: Any) -> Any:
    """Compile on first use. Where Numba finds no folder to write to, each process compiles for itself."""
    try:
        return njit(function, nogil=True, cache=cache, error_model="numpy", **options)
    except RuntimeError:
        return njit(function, nogil=True, error_model="numpy", **options)


summing_kernel = partial(kernel, fastmath={"reassoc", "contract"})


@kernel
def _mix(word: u64) -> u64:
    word = (word ^ (word >> u64(30))) * _MIX_1
    word = (word ^ (word >> u64(27))) * _MIX_2
    return word ^ (word >> u64(31))


@kernel
def _fill_words(key: u64, first: int, words: Array) -> None:
    counter = key + u64(first) * _GAMMA
    for j in range(len(words)):
        counter += _GAMMA
        words[j] = _mix(counter)


@kernel
def _fill_picks(key: u64, first: int, bound: u32, words: Array, picks: Array) -> None:
    """The slots of ``stream.integers`` from ``first`` on. ``words`` is scratch."""
    _fill_words(key, first >> 1, words[: len(picks) // 2 + 1])
    halves = words.view(u32)[first & 1 :]
    floor, least = u32(u32(u64(1 << 32) - u64(bound)) % bound), u32(0xFFFFFFFF)
    for j in range(len(picks)):
        product = u64(halves[j]) * u64(bound)
        picks[j] = u32(product >> u64(32))
        least = min(least, u32(product))
    if least >= floor:
        return
    for j in range(len(picks)):
        product, attempt, slot = u64(halves[j]) * u64(bound), u64(0), u64(first + j)
        while u32(product) < floor:
            attempt += u64(1)
            word = _mix(_mix(key + attempt) + ((slot >> u64(1)) + u64(1)) * _GAMMA)
            product = u64(u32(word >> ((slot & u64(1)) * u64(32)))) * u64(bound)
            picks[j] = u32(product >> u64(32))


@kernel
def _sum_at(values: Array, picks: Array) -> float:
    """Unrolled by hand: if it may reorder the sum, the compiler picks gather instructions, which are slower."""
    a = b = c = d = 0.0
    for quarter in range(len(picks) // 4):
        j = u64(4 * quarter)
        a += values[picks[j]]
        b += values[picks[j + u64(1)]]
        c += values[picks[j + u64(2)]]
        d += values[picks[j + u64(3)]]
    for pick in picks[len(picks) // 4 * 4 :]:
        a += values[pick]
    return (a + b) + (c + d)


@kernel
def gathered_sums(keys: Array, sizes: Array, takes: Array, values: Array) -> Array:
    """For each draw, the total of its units' values, which should fit in the cache."""
    totals, words, picks = np.zeros(len(keys)), np.empty(_BUFFER // 2 + 1, u64), np.empty(_BUFFER, u32)
    for draw in range(len(keys)):
        unit = slot = 0
        for stratum in range(len(sizes)):
            own, stop = values[unit:], slot + takes[stratum]
            for first in range(slot, stop, _BUFFER):
                some = picks[: min(_BUFFER, stop - first)]
                _fill_picks(keys[draw], first, u32(sizes[stratum]), words, some)
                totals[draw] += _sum_at(own, some)
            unit, slot = unit + sizes[stratum], stop
    return totals


@kernel
def _fill_counts(key: u64, sizes: Array, takes: Array, tally: Array) -> None:
    words, picks = np.empty(_BUFFER // 2 + 1, u64), np.empty(_BUFFER, u32)
    for j in range(len(tally)):
        tally[j] = 0
    unit = slot = 0
    for stratum in range(len(sizes)):
        own, stop = tally[unit:], slot + takes[stratum]
        for first in range(slot, stop, _BUFFER):
            some = picks[: min(_BUFFER, stop - first)]
            _fill_picks(key, first, u32(sizes[stratum]), words, some)
            for j in range(len(some)):
                own[some[j]] += u8(1)
        unit, slot = unit + sizes[stratum], stop


@kernel
def counts(keys: Array, sizes: Array, takes: Array) -> Array:
    """For each draw, how often it picks each unit."""
    table = np.empty((len(keys), sizes.sum()), u8)
    for draw in range(len(keys)):
        _fill_counts(keys[draw], sizes, takes, table[draw])
    return table


@summing_kernel
def _dot(tally: Array, values: Array) -> float:
    total = 0.0
    for j in range(len(tally)):
        total += np.int32(tally[j]) * values[j]
    return total


@kernel
def counted_sums(keys: Array, sizes: Array, takes: Array, columns: Array) -> Array:
    """For each draw, the total of each row of ``columns``. Only the counts, a byte a unit, are touched at random."""
    totals, table = np.zeros((len(keys), len(columns))), np.empty((min(len(keys), _TOGETHER), sizes.sum()), u8)
    for first in range(0, len(keys), _TOGETHER):
        together = min(_TOGETHER, len(keys) - first)
        for at in range(together):
            _fill_counts(keys[first + at], sizes, takes, table[at])
        for unit in range(0, table.shape[1], 2 * _BUFFER):
            for column in range(len(columns)):
                values = columns[column][unit : unit + 2 * _BUFFER]
                for at in range(together):
                    totals[first + at, column] += _dot(table[at][unit : unit + len(values)], values)
    return totals


@kernel
def _block_size(word: u64, stretch: float) -> int:
    return 1 + int(stretch * math.log(1 - np.int64(word >> u64(11)) * 2.0**-53))


@kernel
def _sizes_by_top_bits(length: float, stretch: float) -> Array:
    """The block size that a word's top bits settle, or 0. It spares most blocks a logarithm."""
    sizes = np.full(1 << _TOP_BITS, int(length))
    for top in range(len(sizes) if stretch else 0):
        least = u64(top) << u64(64 - _TOP_BITS)
        size = _block_size(least, stretch)
        sizes[top] = size if size == _block_size(least | (~u64(0) >> u64(_TOP_BITS)), stretch) else 0
    return sizes


@kernel
def block_sums(keys: Array, length_keys: Array, bound: int, length: float, stretch: float, prefix: Array) -> Array:
    """For each draw, column totals over its blocks, from the running totals of the series laid out twice."""
    n = prefix.shape[1] // 2
    step = min(_BUFFER, int(n / length / 4) + 8)
    totals, words = np.zeros((len(keys), len(prefix))), np.empty(step, u64)
    starts, ends, sizes = np.empty(step, u32), np.empty(step, u64), _sizes_by_top_bits(length, stretch)
    for draw in range(len(keys)):
        left, first = n, 0
        while left:
            _fill_picks(keys[draw], first, u32(bound), words, starts)
            if stretch:
                _fill_words(length_keys[draw], first, words)
            for j in range(step):
                size = sizes[words[j] >> u64(64 - _TOP_BITS)]
                size = min(size if size else _block_size(words[j], stretch), left)
                ends[j], left = u64(starts[j] + size), left - size
            for column in range(len(prefix)):
                totals[draw, column] += _sum_between(prefix[column], starts, ends)
            first += step
    return totals


@kernel
def _sum_between(prefix: Array, starts: Array, ends: Array) -> float:
    total = 0.0
    for j in range(len(starts)):
        total += prefix[ends[j]] - prefix[starts[j]]
    return total


@kernel
def _fill_poisson(key: u64, steps: Array, words: Array, weights: Array) -> None:
    """Each unit's weights in a pair of draws, side by side."""
    for j in range(len(steps)):
        words[j] = _mix(key + steps[j])
    halves = words.view(u32)
    for j in range(2 * len(steps)):
        weight = np.int32(0)
        for threshold in _THRESHOLDS:
            weight += np.int32(halves[j] >= threshold)
        weights[j] = weight


@kernel
def poisson_counts(keys: Array, ids: Array) -> Array:
    """The units' Poisson weights, two rows for each key."""
    table = np.empty((2 * len(keys), len(ids)), u8)
    words, weights = np.empty(_BUFFER, u64), np.empty(2 * _BUFFER, np.int32)
    for first in range(0, len(ids), _BUFFER):
        steps = (ids[first : first + _BUFFER] + u64(1)) * _GAMMA
        for pair in range(len(keys)):
            _fill_poisson(keys[pair], steps, words, weights)
            even, odd = table[2 * pair, first:], table[2 * pair + 1, first:]
            for j in range(len(steps)):
                even[j], odd[j] = weights[2 * j], weights[2 * j + 1]
    return table


@summing_kernel
def _dot_pair(weights: Array, values: Array) -> tuple[float, float]:
    even = odd = 0.0
    for j in range(len(values)):
        even += weights[2 * j] * values[j]
        odd += weights[2 * j + 1] * values[j]
    return even, odd


@kernel
def poisson_sums(keys: Array, ids: Array, columns: Array) -> Array:
    """Poisson-weighted column totals, two rows for each key."""
    totals = np.zeros((2 * len(keys), columns.shape[1]))
    words, weights = np.empty(_BUFFER, u64), np.empty(2 * _BUFFER, np.int32)
    for first in range(0, len(ids), _BUFFER):
        steps = (ids[first : first + _BUFFER] + u64(1)) * _GAMMA
        values = np.ascontiguousarray(columns[first : first + _BUFFER].T)
        for pair in range(len(keys)):
            _fill_poisson(keys[pair], steps, words, weights)
            for column in range(len(values)):
                even, odd = _dot_pair(weights, values[column])
                totals[2 * pair, column] += even
                totals[2 * pair + 1, column] += odd
    return totals


@kernel
def places(table: Array, units: Array, ranks: Array) -> Array:
    """Where the ``ranks`` of each draw fall among sorted rows, whose ``units`` the table counts."""
    found = np.empty(ranks.shape, np.int64)
    for draw in range(len(table)):
        own, at, passed = table[draw], 0, 0
        for k in range(ranks.shape[1]):
            rank = ranks[draw, k]
            while passed > rank:
                at -= 1
                passed -= own[units[at]]
            while at < len(units) - 1 and passed + own[units[u64(at)]] <= rank:
                passed += own[units[u64(at)]]
                at += 1
            found[draw, k] = at
    return found


@kernel
def areas(table: Array, units: Array, weights: Array, n_negative: int, under: Array, up_to: Array) -> Array:
    """Each draw's AUC. Rows are the sorted negatives and then the positives, each of which beats the first
    ``under`` negatives and ties with those ``up_to`` a later one."""
    found, below = np.empty(len(table)), np.zeros(n_negative + 1)
    for draw in range(len(table)):
        own, negatives, positives, wins = table[draw], 0.0, 0.0, 0.0
        for j in range(n_negative):
            negatives += own[units[j]] * weights[j]
            below[j + 1] = negatives
        for j in range(len(under)):
            weight = own[units[u64(n_negative + j)]] * weights[u64(n_negative + j)]
            positives += weight
            wins += weight * (below[under[j]] + below[up_to[j]])
        found[draw] = wins / (2 * positives * negatives)
    return found


@kernel
def _count_below(tickets: Array, bound: int) -> int:
    """In runs short enough for a narrow counter, of which a vector holds more."""
    count, last = np.int64(0), u8(bound - 1)
    for first in range(0, len(tickets) if bound else 0, 1 << 15):
        some, part = tickets[first : first + (1 << 15)], np.uint16(0)
        for j in range(len(some)):
            part = np.uint16(part + np.uint16(some[j] <= last))
        count += part
    return int(count)


@kernel
def _deciding_byte(tickets: Array, take: int) -> tuple[int, int]:
    """The byte of the last ticket that is taken, and how many lie below it. In a long stratum it is near the guess."""
    low, high, below, probe, step = 0, 256, 0, min(max(256 * take // len(tickets), 1), 255), 1
    while high - low > 1:
        count = _count_below(tickets, probe)
        if count < take:
            low, below, probe = probe, count, probe + step
        else:
            high, probe = probe, probe - step
        step *= 2
        if not low < probe < high:
            probe = (low + high) // 2
    return low, below


@kernel
def reassignments(keys: Array, sizes: Array, takes: Array) -> Array:
    """The table of ``Reassignments``."""
    n = sizes.sum()
    table, words = np.zeros((len(keys), n), u8), np.empty((n + 7) // 8, u64)
    tied, rest = np.empty(sizes.max(), np.int64), np.empty(sizes.max(), u64)
    marks, every = np.empty(sizes.max() // 8 + 1, u64), words.view(u8)
    for draw in range(len(keys)):
        _fill_words(keys[draw], 0, words)
        further, start = _mix(keys[draw]), 0
        for stratum in range(len(sizes)):
            stop = start + sizes[stratum]
            tickets, line, count = every[start:stop], table[draw, start:stop], 0
            if takes[stratum]:
                byte, below = _deciding_byte(tickets, takes[stratum])
                edge = u8(byte)
                for j in range(len(tickets)):
                    line[j] = tickets[j] < edge
                for j in _places_of(tickets, edge, marks, tied):
                    rest[count] = _mix(further + u64(start + j + 1) * _GAMMA) >> u64(32)
                    count += 1
                last = _smallest(rest[:count], takes[stratum] - below)
                for k in range(count):
                    line[tied[k]] = rest[k] <= last
            start = stop
    return table


@kernel
def _places_of(tickets: Array, byte: u8, marks: Array, found: Array) -> Array:
    """Where a byte occurs. The marks are read eight at a time, and most such words are 0."""
    count, flags = 0, marks.view(u8)
    marks[len(tickets) // 8] = 0
    for j in range(len(tickets)):
        flags[j] = tickets[j] == byte
    for word in range(len(tickets) // 8 + 1):
        if marks[word]:
            for j in range(8 * word, 8 * word + 8):
                if flags[u64(j)]:
                    found[count] = j
                    count += 1
    return found[:count]


@kernel
def _smallest(values: Array, rank: int) -> u64:
    """The least 32-bit number that ``rank`` of the values do not exceed."""
    found = u64(0xFFFFFFFF)
    for bit in range(31, -1 if rank < len(values) else 31, -1):
        trial, count = found ^ (u64(1) << u64(bit)), 0
        for j in range(len(values)):
            count += values[j] <= trial
        if count >= rank:
            found = trial
    return found


@kernel
def dots(table: Array, columns: Array) -> Array:
    """Each row of a table of bytes times each row of ``columns``."""
    totals = np.empty((len(table), len(columns)))
    for draw in range(len(table)):
        for column in range(len(columns)):
            totals[draw, column] = _dot(table[draw], columns[column])
    return totals
