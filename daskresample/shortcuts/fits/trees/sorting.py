"""Finds a column's best split of a regression whose sums round.

The order of adding then decides between tied splits, and it is the order in which the library's unstable sort leaves
the rows. So this sort makes the same exchanges, but without the branches on which most of the library's time goes.
"""

from __future__ import annotations

import math

from daskresample.core.rows import Array
from daskresample.shortcuts.fits.trees.inputs import Limits, Rows
from daskresample.shortcuts.fits.trees.scratch import LOW_HALF, TOO_CLOSE, Scratch, count_below, halfway, i64, part, u64

_SHORT = 15  # The library sorts so few stably.


@part
def _around_pivot(pairs: Array, first: int, stop: int) -> tuple[int, int]:
    """Dijkstra's three-way partition about the median of three. Returns the span of the pivot's equals."""
    a, b, c = pairs[u64(first)], pairs[u64((first + stop) >> 1)], pairs[u64(stop - 1)]
    most = max(min(a, b), min(max(a, b), c)) | LOW_HALF
    least, at, pair = most - LOW_HALF, first, a
    while at < stop:
        below, above = (pair - least) >> 63, (most - pair) >> 63  # All bits set, or none.
        ahead, behind = pairs[u64(at + 1)], pairs[u64(stop - 1)]
        place = u64(at + ((first - at) & below) + ((stop - 1 - at) & above))
        pairs[u64(at)] = pairs[place]
        pairs[place] = pair
        pair = ahead ^ ((ahead ^ behind) & above)
        first, at, stop = first - below, at + 1 + above, stop + above
    return first, stop


@part
def _heapsort(pairs: Array) -> None:
    n = len(pairs)
    for turn in range(n // 2 + n - 1, 0, -1):  # The first turns build the heap, and the others empty it.
        root, size = max(turn - n, 0), min(turn, n)
        if turn < n:
            pairs[0], pairs[size] = pairs[size], pairs[0]
        while 2 * root + 1 < size:
            child = 2 * root + 1
            if child + 1 < size and pairs[child] >> 32 < pairs[child + 1] >> 32:
                child += 1
            if pairs[root] >> 32 >= pairs[child] >> 32:
                break
            pairs[root], pairs[child], root = pairs[child], pairs[root], child


@part
def sort_rows(start: int, n: int, scratch: Scratch) -> None:
    """Sort a node's rows by their ``keys``, into ``pairs`` and ``order``."""
    pairs, keys, spans, spare, order = scratch.pairs, scratch.keys, scratch.spans, scratch.heads, scratch.order[start:]
    for j in range(u64(n)):
        pairs[j] = (i64(keys[j]) << 32) + order[j]
    spans[0, 0], spans[0, 1], spans[0, 2], top = 0, n, 2 * (math.frexp(n)[1] - 1) if n > _SHORT else 0, 1
    while top:
        top -= 1
        first, stop, turns = spans[u64(top), 0], spans[u64(top), 1], spans[u64(top), 2]
        while stop - first > _SHORT and turns:
            turns, (equal, above) = turns - 1, _around_pivot(pairs, first, stop)
            spans[u64(top), 0], spans[u64(top), 1], spans[u64(top), 2] = above, stop, turns
            top, stop = top + (stop - above > 1), equal
        span = pairs[first:stop]
        if len(span) > _SHORT:
            _heapsort(span)
            continue
        for j in range(u64(_SHORT + 1)):
            spare[j] = pair = pairs[u64(first) + j]
            keys[j] = (pair >> 28) & ~_SHORT | i64(j)
        for j in range(u64(len(span))):
            span[count_below(keys, keys[j], len(span))] = spare[j]
    for j in range(u64(n)):
        order[j] = pairs[j] & LOW_HALF


@part
def left_sums(rows: Rows, order: Array, sums: Array, split: int, from_end: bool) -> tuple[float, float]:
    """The weight and the weighted sum of the rows before ``split``: added up, or as the total less the others."""
    weight, total = (sums[1], sums[2]) if from_end else (0.0, 0.0)
    for j in range(len(order) - 1, split - 1, -1) if from_end else range(0, split, 1):
        own = -rows.weights[order[u64(j)]] if from_end else rows.weights[order[u64(j)]]
        weight, total = weight + own, total + own * rows.targets[order[u64(j)]]
    return weight, total


@part
def best_sorted(
    values: Array, rows: Rows, order: Array, sums: Array, best: float, limits: Limits, scratch: Scratch
) -> tuple[float, float]:
    """The best merit so far among the splits of these sorted rows, and its threshold if it is new."""
    n, weight, total, bar = len(order), sums[1], sums[2], best * (1 - 1e-12)
    threshold, w_left, left, reached, following = 0.0, 0.0, 0.0, 0, values[u64(scratch.pairs[0] >> 32)]
    for split in range(1, n - limits.leaf_rows + 1):
        row, value, following = order[u64(split - 1)], following, values[u64(scratch.pairs[u64(split)] >> 32)]
        w_left, left = w_left + rows.weights[row], left + rows.weights[row] * rows.targets[row]
        allowed = -i64((following > value + TOO_CLOSE) & (split >= limits.leaf_rows))
        if (split - reached) & allowed > n - split:  # The library takes the shorter way to its next split.
            w_left, left = left_sums(rows, order, sums, split, True)
        reached += (split - reached) & allowed
        w_right, right = weight - w_left, total - left
        if allowed & -i64(not left * left * w_right + right * right * w_left < bar * w_left * w_right):
            merit = left * left / w_left + right * right / w_right
            if merit > best and min(w_left, w_right) >= limits.leaf_weight:
                best, bar, threshold = merit, merit * (1 - 1e-12), halfway(value, following)
    return best, threshold


@part
def partition_in_place(ranks: Array, last: int, start: int, end: int, order: Array) -> int:
    """Put first the rows whose rank is at most ``last``, by the library's exchanges. Returns where the others start."""
    row = i64(order[u64(start)])
    while start < end:
        above, ahead, behind = (last - ranks[u64(row)]) >> 63, i64(order[u64(start + 1)]), i64(order[u64(end - 1)])
        order[u64(start + ((end - 1 - start) & above))] = row
        row, start, end = ahead ^ ((ahead ^ behind) & above), start + 1 + above, end + above
    return end
