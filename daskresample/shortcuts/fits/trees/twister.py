"""NumPy's legacy Mersenne Twister, for the resample of each tree. Seeding it in NumPy costs as much as a small tree."""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.fits.trees.scratch import allocating, part, u32, u64

_SIZE, _SHIFT = 624, 397


@part
def _turn(state: Array, words: Array) -> None:
    """Make the next words. ``state`` has room for the old state and the new one, so that no index wraps."""
    for j in range(_SIZE):
        mixed = u32((state[j] & u32(0x80000000)) | (state[j + 1] & u32(0x7FFFFFFF)))
        state[j + _SIZE] = state[j + _SHIFT] ^ (mixed >> u32(1)) ^ (u32(0x9908B0DF) * (mixed & u32(1)))
    for j in range(_SIZE):
        word = state[j] = state[j + _SIZE]
        word = u32(word ^ (word >> u32(11)))
        word = u32(word ^ ((word << u32(7)) & u32(0x9D2C5680)))
        word = u32(word ^ ((word << u32(15)) & u32(0xEFC60000)))
        words[j] = word ^ (word >> u32(18))


@allocating
def resample(seed: int, draws: int, cumulative: Array, counts: Array) -> int:
    """Count how often ``RandomState(seed)`` draws each row: by ``randint``, or by ``choice`` if there are
    ``cumulative`` probabilities. Returns what a fresh such generator gives first, which seeds the tree's own."""
    state, words = np.empty(2 * _SIZE, u32), np.empty(_SIZE, u32)
    state[0] = last = u32(seed)
    for j in range(1, _SIZE):
        state[j] = last = u32(u32(1812433253) * u32(last ^ (last >> u32(30))) + u32(j))
    _turn(state, words)
    at, n, mask = 0, len(counts), 0
    while words[at] & 0x7FFFFFFF == 0x7FFFFFFF:
        at += 1
    first = words[at] & 0x7FFFFFFF
    while mask < n - 1:
        mask = 2 * mask + 1
    for row in range(n if draws else 0):
        counts[row] = 0
    shares, rows = np.empty(_SIZE // 2), np.empty(_SIZE // 2 if len(cumulative) else _SIZE, u64)
    while draws:
        if len(cumulative):
            for j in range(len(rows)):
                shares[j], rows[j] = ((words[2 * j] >> 5) * 67108864.0 + (words[2 * j + 1] >> 6)) / 2.0**53, 0
            span = n
            while span > 1:  # The binary searches go in step, so that no read waits on another.
                half = span >> 1
                for j in range(len(rows)):
                    rows[j] += u64(half) * u64(cumulative[rows[j] + u64(half - 1)] <= shares[j])
                span -= half
        else:
            for j in range(_SIZE):
                rows[j] = words[j] & mask
        for j in range(len(rows)):
            kept = int((np.int64(rows[j]) < n) & (draws > 0))
            counts[rows[j] * u64(kept)] += kept
            draws -= kept
        _turn(state, words)
    return int(first)
