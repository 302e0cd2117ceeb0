"""Finds a column's best split without sorting, where all sums are whole numbers.

A node tallies its rows by rank, and walks the occupied ranks in order. Tallies do not depend on the order of the rows,
and every impurity is rounded as the library rounds it.

A tally is a few words. The first holds the weight in its high half and the number of rows in its low half. For a
regression the second is the weighted sum of the target. For classes, word ``k`` is the weight of the node's class
``k``, and its class 0 has the rest. Classes that the node lacks have no word.

The commonest case, a light node of two classes, has both its words packed into one.
"""

from __future__ import annotations

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from daskresample.core.rows import Array
from daskresample.shortcuts.fits.trees.inputs import ENTROPY, SQUARED_ERROR, Limits, Rows
from daskresample.shortcuts.fits.trees.scratch import (
    FEW,
    LOW_HALF,
    TOO_CLOSE,
    Scratch,
    count_below,
    halfway,
    i64,
    last_at_most,
    part,
    u32,
    u64,
)

_BITS = 21  # For each number in a packed tally: its weight, its second class's weight, and its rows.
_FIELD = (1 << _BITS) - 1
_FEW_ROWS = 24


@part
def packed(weight: int, second_class: bool) -> int:
    """What a row adds to a packed tally."""
    return (weight << 2 * _BITS) + (weight * second_class << _BITS) + 1


@part
def _weight(head: int, width: int) -> int:
    return head >> (2 * _BITS if width == 1 else 32)


@part
def _rows(head: int, width: int) -> int:
    return head & (_FIELD if width == 1 else LOW_HALF)


@part
def lay_out(rows: Rows, start: int, n: int, sums: Array, criterion: int, scratch: Scratch) -> int:
    """Work out what each of a node's rows adds to a tally, and their total. Returns the words in a tally."""
    order, total, width = scratch.order[start:], scratch.total, 0
    if criterion == SQUARED_ERROR:
        total[1], width = sums[2], 2
        for j in range(u64(n)):
            weight = i64(rows.weights[order[j]])
            scratch.heads[j], scratch.amounts[j] = (weight << 32) + 1, weight * i64(rows.targets[order[j]])
    elif len(scratch.class_words) == 2 and sums[1] <= _FIELD:
        total[0], total[1] = (i64(sums[1]) << 2 * _BITS) + (i64(sums[3]) << _BITS) + n, sums[3]
        for j in range(u64(n)):
            scratch.heads[j] = scratch.packed[order[j]]
        return 1
    else:
        for k in range(u64(len(scratch.class_words))):
            scratch.class_words[k], total[u64(width)] = width, sums[k + u64(2)]
            width += sums[k + u64(2)] > 0
        for j in range(u64(n)):
            weight, word = i64(rows.weights[order[j]]), scratch.class_words[u64(i64(rows.targets[order[j]]))]
            scratch.heads[j], scratch.amounts[j], scratch.words[j] = (weight << 32) + 1, weight * (word > 0), word
    total[0] = (i64(sums[1]) << 32) + n
    return width


@part
def _add(key: int, j: int, width: int, scratch: Scratch) -> None:
    at = key * u64(width)
    scratch.tallies[at] += scratch.heads[j]
    if width > 1:
        scratch.tallies[at + u64(1 if width == 2 else scratch.words[j])] += scratch.amounts[j]


@part
def _tally_sides(last: int, n: int, width: int, scratch: Scratch) -> None:
    """Tally the rows whose rank is at most ``last`` under key 0."""
    tallies, keys, head, second = scratch.tallies, scratch.keys, 0, 0
    if width <= 2:  # Sums in registers do not wait on one another, as those in memory do.
        for j in range(u64(n)):
            on_left = -i64(keys[j] <= last)
            head, second = head + (scratch.heads[j] & on_left), second + (scratch.amounts[j] & on_left)
        tallies[0], tallies[1] = head, second if width == 2 else 0
    else:
        for j in range(u64(n)):
            _add(u64(keys[j] > last), j, width, scratch)
    scratch.occupied[0], scratch.occupied[1] = 0, 1


@part
def _last_left(values: Array, low: int, high: int, n: int, cut: float, keys: Array) -> int:
    """A rank that parts the rows as the cut does. For a few rows, trying each costs less than a search."""
    if n > _FEW_ROWS:
        return low + last_at_most(values[low:high], cut)
    last = u32(low)
    for j in range(u64(n)):
        last = max(last, u32(keys[j] * u32(values[keys[j]] <= cut)))
    return i64(last)


@part
def _tally(keys: Array, low: int, high: int, n: int, width: int, scratch: Scratch) -> int:
    """Tally the rows by key, and list the occupied keys in order. Returns how many there are."""
    occupied, count, span = scratch.occupied, 0, high - low
    if span < 64 and n < 4 * span:
        marks = 0
        for j in range(u64(n)):
            _add(u64(keys[j] - low), j, width, scratch)
            marks |= 1 << (keys[j] - low)
        while marks:
            occupied[u64(count)] = trailing_zeros(marks)
            count, marks = count + 1, marks & (marks - 1)
    elif span <= 4 * n:
        for j in range(u64(n)):
            _add(u64(keys[j] - low), j, width, scratch)
        for key in range(u64(span + 1)):
            occupied[u64(count)] = key
            count += scratch.tallies[key * u64(width)] != 0
    else:
        fine, coarse, marks = scratch.fine_marks, scratch.coarse_marks, 0
        for j in range(u64(n)):
            own = keys[j] - low
            _add(u64(own), j, width, scratch)
            fine[u64(own >> 6)] |= 1 << (own & 63)
            marks |= 1 << ((own >> 6) & 63)
        coarse[0] = marks if span < 4096 else 0  # Marks in a register do not wait on one another.
        for j in range(u64(0 if span < 4096 else n)):
            coarse[u64((keys[j] - low) >> 12)] |= 1 << (((keys[j] - low) >> 6) & 63)
        for block in range((span >> 12) + 1):
            words, coarse[block] = coarse[block], 0
            while words:
                word = block * 64 + trailing_zeros(words)
                marks, fine[u64(word)], words = fine[u64(word)], 0, words & (words - 1)
                while marks:
                    occupied[u64(count)] = word * 64 + trailing_zeros(marks)
                    count, marks = count + 1, marks & (marks - 1)
    return count


@part
def class_impurity(counts: Array, classes: int, weight: float, criterion: int) -> float:
    """From the weight of each class."""
    total = 0.0
    for k in range(u64(classes)):
        count = float(counts[k])
        if criterion != ENTROPY:
            total += count * count
        elif count > 0:
            total -= count / weight * (math.log(count / weight) / math.log(2.0))
    return total if criterion == ENTROPY else 1.0 - total / (weight * weight)


@part
def _merit(head: int, second: int, width: int, criterion: int, scratch: Scratch) -> float:
    """What the library maximises, to the last bit. The left side's further words are in ``scratch.left``."""
    total, left, right = scratch.total, scratch.left, scratch.right
    left[0], right[0] = _weight(head, width), _weight(total[0] - head, width)
    left[1], right[1] = second, total[1] - second
    w_left, w_right = float(left[0]), float(right[0])
    if criterion == SQUARED_ERROR:
        return float(second) * second / w_left + float(right[1]) * right[1] / w_right
    width = max(width, 2)
    for k in range(u64(1), u64(width)):
        right[k] = total[k] - left[k]
        left[0], right[0] = left[0] - left[k], right[0] - right[k]
    on_right = class_impurity(right, width, w_right, criterion)
    return -w_right * on_right - w_left * class_impurity(left, width, w_left, criterion)


@part
def _walk(
    j: int, stop: int, head: int, second: int, bar: float, width: int, criterion: int, scratch: Scratch
) -> tuple[int, int, int]:
    """Move tallies to the left side, from the ``j``th on, until a split may reach the bar. It errs only by stopping.

    Returns where that was, or else ``stop``, and the left side's first two words."""
    tallies, total, left, table = scratch.tallies, scratch.total, scratch.left, scratch.entropies
    weight, whole = _weight(total[0], width), total[1]
    while j < stop:
        at = scratch.occupied[u64(j)] * u64(width)
        head, tallies[at] = head + tallies[at], 0
        if width == 1:
            second = head >> _BITS & _FIELD
        else:
            second, tallies[at + u64(1)] = second + tallies[at + u64(1)], 0
        for k in range(u64(2), u64(width)):
            left[k], tallies[at + k] = left[k] + tallies[at + k], 0
        w_left = _weight(head, width)
        if criterion == ENTROPY:
            rest, others = w_left - second, weight - w_left - (whole - second)
            merit = table[u64(second)] + table[u64(whole - second)] - table[u64(w_left)] - table[u64(weight - w_left)]
            for k in range(u64(2), u64(width)):
                merit += table[u64(left[k])] + table[u64(total[k] - left[k])]
                rest, others = rest - left[k], others - (total[k] - left[k])
            if merit + table[u64(rest)] + table[u64(others)] >= bar:
                break
        else:  # A split gains the squares of the left side's excess over its share, over the product of the weights.
            excess = float(second) * weight - float(whole) * w_left  # A regression's would overflow as integers.
            excess = float(second * weight - whole * w_left) if width == 1 else excess
            squares = excess * excess
            for k in range(u64(2), u64(width)):
                own = float(left[k] * weight - total[k] * w_left)
                squares, excess = squares + own * own, excess + own
            if (squares if width <= 2 else squares + excess * excess) >= bar * (w_left * (weight - w_left)):
                break
        j += 1
    return j, head, second


@part
def _bar(best: float, unsplit: float, width: int, criterion: int, weight: int) -> float:
    """The best merit in the units of ``_walk``, less an allowance for rounding."""
    if criterion == SQUARED_ERROR:
        return (best * (1 - 1e-10) - unsplit) * weight
    least = best - 1e-10 * weight
    return least if criterion == ENTROPY else (least - unsplit) * weight * (0.5 if width <= 2 else 1.0)


@part
def best_tallied(
    values: Array,
    low: int,
    high: int,
    n: int,
    cut: float,
    best: float,
    unsplit: float,
    width: int,
    limits: Limits,
    scratch: Scratch,
) -> tuple[float, float, int, int]:
    """The best split of the rows whose ranks are in ``scratch.keys``; for an extra tree, the split at ``cut``.

    Returns the best merit so far. If that is new, also its threshold, the last rank that goes left, and where missing
    values go: 1 for left, 0 for right, and -1 if there are none. ``unsplit`` is the merit of not splitting."""
    keys, tallies, occupied, criterion = scratch.keys, scratch.tallies, scratch.occupied, limits.criterion
    gaps, renamed = high == len(values), n <= FEW and high - low >= 64 and not limits.at_random
    for row in range(u64(n * renamed)):  # A few far ranks become their places among one another.
        keys[u64(FEW) + row] = place = count_below(keys, keys[row], n)
        keys[u64(2 * FEW) + place] = keys[row]
    threshold, side, total = 0.0, -1, scratch.total[0]
    last_left = _last_left(values, low, high, n, cut, keys) if limits.at_random else low
    for missing_left in range(1 + gaps):
        if limits.at_random or (high == low + 1 and not gaps):
            _tally_sides(last_left, n, width, scratch)
            stop = 1
        else:
            stop = _tally(keys[FEW * renamed :], low * (not renamed), n if renamed else high, n, width, scratch) - 1
        j, last = -1, occupied[u64(stop)] * u64(width)
        head, second = tallies[last] * missing_left, tallies[last + u64(1)] * missing_left
        for k in range(u64(width)):
            scratch.left[k], tallies[last + k] = tallies[last + k] * missing_left, 0
        while True:
            bar = _bar(best, unsplit, width, criterion, _weight(total, width))
            j, head, second = _walk(j + 1, stop, head, second, bar, width, criterion, scratch)
            if j == stop:
                break
            fewest, lighter = min(_rows(head, width), _rows(total - head, width)), min(head, total - head)
            if fewest < limits.leaf_rows or _weight(lighter, width) < limits.leaf_weight:
                continue
            merit = _merit(head, second, width, criterion, scratch)
            if merit <= best:
                continue
            rank, following = low + occupied[u64(j)], low + occupied[u64(j + 1)]
            if renamed:
                rank, following = keys[u64(2 * FEW + rank - low)], keys[u64(2 * FEW + following - low)]
            if limits.at_random:
                threshold = cut
            elif following == len(values):
                threshold = np.inf
            elif values[u64(following)] > values[u64(rank)] + TOO_CLOSE:
                threshold = halfway(values[u64(rank)], values[u64(following)])
            else:
                continue
            best, last_left = merit, last_left if limits.at_random else rank
            side = missing_left if gaps else -1
    return best, threshold, last_left, side


@part
def partition(ranks: Array, last: int, missing: int, start: int, end: int, scratch: Scratch) -> int:
    """Put first the rows whose rank is at most ``last``, or is ``missing``. Returns where the others start."""
    order, spare, middle, others = scratch.order, scratch.occupied, u64(start), u64(0)
    bound, gap = u32(last), u32(missing)
    for j in range(u64(start), u64(end)):
        row = order[j]
        goes_left = u64(ranks[row] <= bound if missing < 0 else (ranks[row] <= bound) | (ranks[row] == gap))
        order[middle], spare[others] = row, row
        middle, others = middle + goes_left, others + u64(1) - goes_left
    for j in range(others):
        order[middle + j] = spare[j]
    return i64(middle)
