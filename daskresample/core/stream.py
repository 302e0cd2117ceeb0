"""The random stream: every number is a pure function of (seed, purpose, draw, slot).

The generator is SplitMix64 (Steele, Lea and Flood 2014), used as a counter: word ``j`` of a key is
``mix(key + (j + 1) * GAMMA)``. Any worker can therefore jump to any draw, and compiled kernels can
make the very same numbers. Releases keep this stream; ``tests/core/test_stream.py`` pins it.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

GAMMA = 0x9E3779B97F4A7C15
MIX_1 = 0xBF58476D1CE4E5B9
MIX_2 = 0x94D049BB133111EB
_MASK = (1 << 64) - 1
_STEPS = np.arange(1, (1 << 14) + 1, dtype=np.uint64) * np.uint64(GAMMA)


class Purpose(IntEnum):
    """Keeps the numbers of different uses apart. The values are part of the pinned stream."""

    ROWS = 0
    FOLDS = 1
    MODEL = 2
    INNER = 3
    BLOCKS = 4
    POISSON = 5
    SIGNS = 6
    PERMUTATION = 7
    CORRECTION = 8
    SIMULATION = 9


def mix(word: int) -> int:
    """SplitMix64's finalizer on one Python integer."""
    word &= _MASK
    word = ((word ^ (word >> 30)) * MIX_1) & _MASK
    word = ((word ^ (word >> 27)) * MIX_2) & _MASK
    return word ^ (word >> 31)


def mix_in_place(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finalizer on an array, which it overwrites."""
    shifted = words >> np.uint64(30)
    words ^= shifted
    words *= np.uint64(MIX_1)
    words ^= np.right_shift(words, np.uint64(27), out=shifted)
    words *= np.uint64(MIX_2)
    words ^= np.right_shift(words, np.uint64(31), out=shifted)
    return words


def root_key(seed: int, purpose: Purpose) -> int:
    """The key whose word ``i`` is the key of draw ``i``."""
    return mix(mix(seed + GAMMA) + (int(purpose) + 1) * GAMMA)


def subkey(key: int, i: int) -> int:
    """Word ``i`` of a key, for use as a key of its own."""
    return mix(key + (int(i) + 1) * GAMMA)


def draw_key(seed: int, purpose: Purpose, i: int) -> int:
    """The key of draw ``i``."""
    return subkey(root_key(seed, purpose), i)


def draw_keys(seed: int, purpose: Purpose, draws: range) -> NDArray[np.uint64]:
    """The keys of consecutive draws: the root key's words, from the first of these draws on."""
    return words((root_key(seed, purpose) + draws.start * GAMMA) & _MASK, len(draws))


def words(key: int, size: int) -> NDArray[np.uint64]:
    """The first ``size`` words of a key."""
    return mix_in_place(_steps(size) + np.uint64(key))


def words_of_each(keys: NDArray[np.uint64], size: int) -> NDArray[np.uint64]:
    """The first ``size`` words of several keys, a row each."""
    return mix_in_place(keys[:, None] + _steps(size))


def _steps(size: int) -> NDArray[np.uint64]:
    return _STEPS[:size] if size <= len(_STEPS) else np.arange(1, size + 1, dtype=np.uint64) * np.uint64(GAMMA)


def uniforms(key: int, size: int) -> NDArray[np.float64]:
    """Numbers in [0, 1), from the top 53 bits of each word."""
    return (words(key, size) >> np.uint64(11)) * 2.0**-53


def integers(key: int, bound: int | NDArray[Any], size: int) -> NDArray[np.int64]:
    """Exactly uniform integers below ``bound``: one number, or one per slot, each under 2**32.

    Slot ``j`` takes the low (even ``j``) or high half of word ``j // 2`` and multiplies it by the bound
    (Lemire 2019). A product that would bias the result is rejected, and attempt ``a`` = 1, 2, ... reads
    the same slot of the key ``mix(key + a)``, so one rejection never shifts the other slots.
    """
    bounds = np.asarray(bound, dtype=np.uint64)
    floors = ((1 << 32) % bounds).astype(np.uint32)
    products, lows = _multiply(words(key, (size + 1) // 2), bounds, size)
    slots = (lows < floors).nonzero()[0]
    attempt = 0
    while slots.size:
        attempt += 1
        at = slots.astype(np.uint64)
        again = mix_in_place((at // 2 + 1) * np.uint64(GAMMA) + np.uint64(mix(key + attempt)))
        fresh = (again >> (at % 2 * 32)) & np.uint64(0xFFFFFFFF)
        products[slots] = fresh * np.broadcast_to(bounds, size)[slots]
        slots = slots[products[slots].astype(np.uint32) < np.broadcast_to(floors, size)[slots]]
    products >>= np.uint64(32)
    return products.view(np.int64)


def integers_of_each(keys: NDArray[np.uint64], bound: int | NDArray[Any], size: int) -> NDArray[np.int64]:
    """``integers`` of several keys, a row each. A key that meets a rejection is redone alone."""
    bounds = np.asarray(bound, dtype=np.uint64)
    products, lows = _multiply(words_of_each(keys, (size + 1) // 2), bounds, size)
    products >>= np.uint64(32)
    floors = ((1 << 32) % bounds).astype(np.uint32)
    rejected = (lows < floors).any(axis=1) if floors.ndim else lows.min(axis=1) < floors
    for at in np.flatnonzero(rejected):
        products[at] = integers(int(keys[at]), bound, size)
    return products.view(np.int64)


def _multiply(words: NDArray[np.uint64], bounds: NDArray[np.uint64], size: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each slot times its bound, and those products' low halves. It overwrites the words."""
    halves = words.view(np.uint32)[..., :size]
    products = halves.astype(np.uint64)
    products *= bounds
    halves *= bounds.astype(np.uint32)
    return products, halves


def permutation(key: int, size: int) -> NDArray[np.intp]:
    """A uniform shuffle of ``range(size)``. A key's words never tie, so any sort gives this order."""
    return np.argsort(words(key, size))
