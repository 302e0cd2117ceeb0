"""The kernel's working memory, and the small operations that both of its searches use."""

from __future__ import annotations

import zlib
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from daskresample.core.rows import Array
from daskresample.shortcuts.kernels.compiled import kernel

u32: Any = np.uint32
u64: Any = np.uint64
i64: Any = np.int64
LOW_HALF = 0xFFFFFFFF
FEW = 32  # So many keys are compared at once.
TOO_CLOSE = np.float32(1e-7)  # The library does not split between values that are no further apart.

# Parts of the kernel, which Python does not call. Most allocate nothing, so no array's references need counting.
allocating = partial(kernel, cache=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
part = partial(allocating, _nrt=False, forceinline=True)


def kernel_of_parts(function: Any) -> Any:
    """Numba's cache looks only at a function's own file, so its name there gets a checksum of its parts' files too."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += f"_{zlib.crc32(sources):08x}"
    return kernel(function)


class Scratch(NamedTuple):
    """Tallies and marks are zero between columns.

    Attributes:
        order: The rows, with those of each node side by side.
        packed: For two classes, what each row of the table adds to a packed tally.
        keys: The ranks of the open node's rows in one column.
        heads: What each of those rows adds to the first word of a tally.
        amounts: What it adds to one other word.
        words: Which word that is.
        class_words: The word of each class.
        occupied: The keys that have a tally, in order.
        fine_marks: A bit for each key that is occupied.
        coarse_marks: A bit for each word of those that is not zero.
        entropies: ``w log2(w)`` for every weight up to the total.
        pairs: For sorting, a rank in the high half and a row in the low half.
        spans: The parts of ``pairs`` that are still to be sorted.
        drawn: The columns, as shuffled so far.
        constant: Those found to be constant, in the order of finding.
        stack: The nodes still to be grown: their rows' start and end, depth, constant columns, and parent.
        sums: For each of those, its impurity, its weight, and then its weight in each class, or its weighted sums of
            the target and of the target's square.
    """

    order: Array
    packed: Array
    keys: Array
    heads: Array
    amounts: Array
    words: Array
    class_words: Array
    tallies: Array
    occupied: Array
    fine_marks: Array
    coarse_marks: Array
    total: Array
    left: Array
    right: Array
    entropies: Array
    pairs: Array
    spans: Array
    drawn: Array
    constant: Array
    stack: Array
    sums: Array


@allocating
def make_scratch(order: Array, n_columns: int, n_ranks: int, width: int, most_weight: int) -> Scratch:
    """For tallies of ``width`` words. Pages that a tree does not reach take no memory."""
    entropies = np.zeros(most_weight + 1)
    for weight in range(1, most_weight + 1):
        entropies[weight] = weight * np.log2(float(weight))
    room = len(order) + 3 * FEW
    return Scratch(
        order=order,
        packed=np.empty(room, i64),
        keys=np.empty(room, u32),
        heads=np.empty(room, i64),
        amounts=np.empty(room, i64),
        words=np.empty(room, u32),
        class_words=np.empty(width, u32),
        tallies=np.zeros((n_ranks + FEW) * width, i64),
        occupied=np.empty(room, u32),
        fine_marks=np.zeros(n_ranks // 64 + 1, i64),
        coarse_marks=np.zeros(n_ranks // 4096 + 1, i64),
        total=np.empty(width + 1, i64),
        left=np.empty(width, i64),
        right=np.empty(width, i64),
        entropies=entropies,
        pairs=np.empty(room, i64),
        spans=np.empty((2 * FEW, 3), i64),
        drawn=np.empty(n_columns, u32),
        constant=np.empty(n_columns, u32),
        stack=np.empty((room, 5), i64),
        sums=np.empty((room, 2 + width)),
    )


@intrinsic
def count_below(context: Any, keys: Any, key: Any, n: Any) -> Any:
    """How many of the first ``n`` keys are less than this one, in a few vector instructions. It reads ``FEW``."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, bits = ir.IntType(32), ir.IntType(FEW)
        lanes, data = ir.VectorType(word, FEW), context.make_array(keys)(context, builder, arguments[0]).data
        first = builder.insert_element(lanes(None), arguments[1], word(0))
        every = builder.shuffle_vector(first, first, lanes(None))
        below = builder.icmp_signed("<", builder.load(builder.bitcast(data, lanes.as_pointer()), align=4), every)
        return builder.ctpop(builder.shl(builder.bitcast(below, bits), builder.sub(word(FEW), arguments[2])))

    return types.uint32(keys, types.uint32, types.uint32), write


@part
def last_at_most(values: Array, limit: float) -> int:
    """The place of the last of these ordered values that is not above the limit."""
    last, span, limit = i64(0), len(values), limit + 0.0  # No negative zero.
    while span > 1:
        half = span >> 1
        last += half & ~(np.float64(limit - values[u64(last + half)]).view(i64) >> 63)  # A sign needs no branch.
        span -= half
    return last


@part
def halfway(below: float, above: float) -> float:
    """The threshold between two values."""
    return np.float64(below) / 2.0 + np.float64(above) / 2.0
