"""Grows scikit-learn's decision tree without sorting.

Each column is ranked once. A node tallies its rows by rank, and walks the occupied ranks in order. Tallies are whole
numbers, so they do not depend on the order of the rows, and every impurity is rounded as the library rounds it.
Columns are drawn by the library's generator, in its order, and the first of equally good splits wins.

A tally is a few words. The first holds the weight in its high half and the number of rows in its low half. For a
regression the second is the weighted sum of the target. For classes, word ``k`` is the weight of class ``k``, and
class 0 has the rest.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from daskresample.core.rows import Array
from daskresample.shortcuts.fits.tree_inputs import ENTROPY, SQUARED_ERROR, Columns, Limits, Nodes, Rows, Scratch
from daskresample.shortcuts.kernels.compiled import kernel

u32 = np.uint32
u64: Any = np.uint64
i64: Any = np.int64
_LOW_HALF = 0xFFFFFFFF
_LARGEST_DRAW = 0x7FFFFFFF
_EPSILON = float(np.finfo(float).eps)
_TOO_CLOSE = np.float32(1e-7)  # The library does not split between values that are no further apart.

# The caller supplies all memory, so that no array's references need counting.
_whole = partial(kernel, _nrt=False)
_part = partial(kernel, _nrt=False, forceinline=True)


@_part
def _next_state(state: int) -> int:
    state = state if state else 1
    state ^= (state << 13) & _LOW_HALF
    state ^= state >> 17
    return state ^ ((state << 5) & _LOW_HALF)


@_part
def _add(tallies: Array, rank: int, width: int, scratch: Scratch, j: int) -> None:
    at = rank * u64(width)
    tallies[at] += scratch.heads[j]
    tallies[at + u64(1 if width == 2 else scratch.words[j])] += scratch.amounts[j]


@_part
def _last_at_most(values: Array, limit: float) -> int:
    """The place of the last of these ordered values that is not above the limit."""
    last, span = 0, len(values)
    while span > 1:
        half = span >> 1
        last += half * (values[u64(last + half)] <= limit)
        span -= half
    return last


@_part
def _tally_sides(ranks: Array, last: int, start: int, end: int, width: int, scratch: Scratch) -> int:
    """The same as ``_tally``, with the ranks up to ``last`` taken as 0 and the others as 1."""
    tallies, order, head, second = scratch.tallies, scratch.order, 0, 0
    if width == 2:  # Sums in registers do not wait on one another, as those in memory do.
        for j in range(u64(start), u64(end)):
            above = -i64(ranks[order[j]] > last)
            head, second = head + (scratch.heads[j] & above), second + (scratch.amounts[j] & above)
        tallies[0], tallies[1], tallies[2], tallies[3] = (
            scratch.total[0] - head,
            scratch.total[1] - second,
            head,
            second,
        )
    else:
        for j in range(u64(start), u64(end)):
            _add(tallies, u64(ranks[order[j]] > last), width, scratch, j)
    scratch.occupied[0], scratch.occupied[1] = tallies[0] == 0, 1
    return int(i64(tallies[0] != 0) + i64(tallies[u64(width)] != 0))


@_part
def _tally(ranks: Array, n_ranks: int, start: int, end: int, width: int, scratch: Scratch) -> int:
    """Tally the node's rows by rank, and list the occupied ranks in order. Returns how many there are."""
    tallies, order, occupied, count = scratch.tallies, scratch.order, scratch.occupied, 0
    if n_ranks <= 64:
        marks = u64(0)
        for j in range(u64(start), u64(end)):
            rank = u64(ranks[order[j]])
            _add(tallies, rank, width, scratch, j)
            marks |= u64(1) << rank
        while marks:
            occupied[u64(count)] = trailing_zeros(marks)
            count, marks = count + 1, marks & (marks - u64(1))
    elif n_ranks <= 4 * (end - start):
        for j in range(u64(start), u64(end)):
            _add(tallies, u64(ranks[order[j]]), width, scratch, j)
        for rank in range(u64(n_ranks)):
            occupied[u64(count)] = rank
            count += tallies[rank * u64(width)] != 0
    else:
        fine, coarse = scratch.fine_marks, scratch.coarse_marks
        for j in range(u64(start), u64(end)):
            rank = u64(ranks[order[j]])
            _add(tallies, rank, width, scratch, j)
            fine[rank >> u64(6)] |= u64(1) << (rank & u64(63))
            coarse[rank >> u64(12)] |= u64(1) << ((rank >> u64(6)) & u64(63))
        for block in range(u64((n_ranks + 4095) >> 12)):
            words, coarse[block] = coarse[block], 0
            while words:
                word = u64(block) * u64(64) + trailing_zeros(words)
                marks, fine[word], words = fine[word], 0, words & (words - u64(1))
                while marks:
                    occupied[u64(count)] = word * u64(64) + trailing_zeros(marks)
                    count, marks = count + 1, marks & (marks - u64(1))
    return count


@_part
def _extremes(ranks: Array, start: int, end: int, order: Array) -> tuple[int, int]:
    low, high = u32(_LOW_HALF), u32(0)
    for j in range(u64(start), u64(end)):
        rank = ranks[order[j]]
        low, high = min(low, rank), max(high, rank)
    return i64(low), i64(high)


@_part
def _impurity(tally: Array, width: int, criterion: int) -> float:
    """Of classes."""
    weight = rest = tally[0] >> 32
    for k in range(1, width):
        rest -= tally[u64(k)]
    total = 0.0
    for k in range(width):
        count = float(tally[u64(k)] if k else rest)
        if criterion != ENTROPY:
            total += count * count
        elif count > 0:
            total -= count / weight * (math.log(count / weight) / math.log(2.0))
    return total if criterion == ENTROPY else 1.0 - total / (float(weight) * weight)


@_part
def _merit(left: Array, right: Array, width: int, criterion: int) -> float:
    """What the library maximises, to the last bit."""
    w_left, w_right = float(left[0] >> 32), float(right[0] >> 32)
    if criterion == SQUARED_ERROR:
        return float(left[1]) * left[1] / w_left + float(right[1]) * right[1] / w_right
    return -w_right * _impurity(right, width, criterion) - w_left * _impurity(left, width, criterion)


@_part
def _may_reach(best: float, head: int, second: int, width: int, criterion: int, scratch: Scratch) -> bool:
    """A test of a split that takes no quotient or logarithm, and errs only by saying yes.

    The left side's first two words are given, and any others are in ``scratch.left``."""
    total, left = scratch.total, scratch.left
    weight, w_left = total[0] >> 32, head >> 32
    w_right, other = weight - w_left, total[1] - second
    rest_left, rest_right = w_left - second, w_right - other
    if criterion == ENTROPY:
        table = scratch.entropies
        merit = table[u64(second)] + table[u64(other)] - table[u64(w_left)] - table[u64(w_right)]
        for k in range(u64(2), u64(width)):
            merit += table[u64(left[k])] + table[u64(total[k] - left[k])]
            rest_left, rest_right = rest_left - left[k], rest_right - (total[k] - left[k])
        return bool(merit + table[u64(rest_left)] + table[u64(rest_right)] >= best - 1e-10 * weight)
    if criterion == SQUARED_ERROR:
        on_left, on_right, bar = float(second) * second, float(other) * other, best * (1 - 1e-12)
    else:
        squares_left, squares_right = second * second, other * other
        for k in range(u64(2), u64(width)):
            own, others = left[k], total[k] - left[k]
            squares_left, squares_right = squares_left + own * own, squares_right + others * others
            rest_left, rest_right = rest_left - own, rest_right - others
        on_left = float(squares_left + rest_left * rest_left)
        on_right, bar = float(squares_right + rest_right * rest_right), best + weight * (1 - 1e-12)
    return bool(on_left * w_right + on_right * w_left >= bar * (float(w_left) * w_right))


@_part
def _scan(
    values: Array, stop: int, missing: int, best: float, width: int, limits: Limits, scratch: Scratch
) -> tuple[float, int]:
    """Move the occupied ranks before ``stop`` to the left one by one, after the rank ``missing`` unless that is -1.

    Returns the best merit so far, and the place of the last rank on the left if that merit is new, or else -1."""
    tallies, occupied, total, left, right = (
        scratch.tallies,
        scratch.occupied,
        scratch.total,
        scratch.left,
        scratch.right,
    )
    head = second = 0
    for k in range(u64(2), u64(width)):
        left[k] = tallies[u64(missing * width) + k] if missing >= 0 else 0
    if missing >= 0:
        head, second = tallies[u64(missing * width)], tallies[u64(missing * width + 1)]
    place = -1
    for j in range(u64(stop)):
        at = occupied[j] * u64(width)
        head, second = head + tallies[at], second + tallies[at + u64(1)]
        for k in range(u64(2), u64(width)):
            left[k] += tallies[at + k]
        if not _may_reach(best, head, second, width, limits.criterion, scratch):
            continue
        other = total[0] - head
        if min(head & _LOW_HALF, other & _LOW_HALF) < limits.leaf_rows or min(head, other) >> 32 < limits.leaf_weight:
            continue
        rank, following = occupied[j], occupied[j + u64(1)]
        if not limits.at_random and following < len(values) and values[following] <= values[rank] + _TOO_CLOSE:
            continue
        left[0], left[1] = head, second
        for k in range(u64(width)):
            right[k] = total[k] - left[k]
        merit = _merit(left, right, width, limits.criterion)
        if merit > best:
            best, place = merit, i64(j)
    return best, place


@_part
def _find_split(
    columns: Columns, start: int, end: int, known: int, state: int, width: int, limits: Limits, scratch: Scratch
) -> tuple[int, float, int, int, int]:
    """Returns the column or -1, the threshold, where missing values go (1 left, 0 right, -1 if there are none), how
    many columns are now known to be constant, and the generator's state."""
    drawn, tallies, occupied = scratch.drawn, scratch.tallies, scratch.occupied
    best, chosen, threshold, side = -np.inf, -1, 0.0, -1
    undrawn, visited, skipped, constant = len(drawn), 0, 0, known
    while undrawn > constant and (visited < limits.columns or visited <= constant - known + skipped):
        visited, state = visited + 1, _next_state(state)
        pick = skipped + i64(u32(state & _LARGEST_DRAW) % u32(undrawn - (constant - known) - skipped))
        if pick < known:
            drawn[u64(skipped)], drawn[u64(pick)] = drawn[u64(pick)], drawn[u64(skipped)]
            skipped += 1
            continue
        pick += constant - known
        column = drawn[u64(pick)]
        ranks, values = columns.ranks[column], columns.values[columns.starts[column] : columns.starts[column + u32(1)]]
        count = present = 0
        if limits.at_random:
            low, high = _extremes(ranks, start, end, scratch.order)
        else:
            if len(values) <= 2 and not columns.gaps[column]:
                count = _tally_sides(ranks, 0, start, end, width, scratch)
            else:
                count = _tally(ranks, len(values) + 1, start, end, width, scratch)
            present = count - (occupied[u64(count - 1)] == len(values))
            low, high = i64(occupied[0]), i64(occupied[u64(max(present - 1, 0))])
        if low == len(values) or (present == count and values[u64(high)] <= values[u64(low)] + _TOO_CLOSE):
            drawn[u64(pick)], drawn[u64(constant)] = drawn[u64(constant)], column
            constant += 1
        else:
            undrawn -= 1
            drawn[u64(pick)], drawn[u64(undrawn)] = drawn[u64(undrawn)], column
            cut = 0.0
            if limits.at_random:
                state, least, most = _next_state(state), np.float64(values[low]), np.float64(values[high])
                cut = (most - least) * (state & _LARGEST_DRAW) / _LARGEST_DRAW + least
                cut = least if cut == most else cut
                last = low + _last_at_most(values[low:high], cut)
                count = present = _tally_sides(ranks, last, start, end, width, scratch)
            for missing_left in range(1 + (present < count)):
                missing, stop = (len(values), present - 1) if missing_left else (-1, count - 1)
                best, place = _scan(values, stop, missing, best, width, limits, scratch)
                if place >= 0:
                    chosen, side, threshold = i64(column), missing_left if present < count else -1, cut
                    if place == present - 1:
                        threshold = np.inf
                    elif not limits.at_random:
                        below, above = values[occupied[u64(place)]], values[occupied[u64(place + 1)]]
                        threshold = np.float64(below) / 2.0 + np.float64(above) / 2.0
        for j in range(u64(count)):
            at = occupied[j] * u64(width)
            tallies[at] = tallies[at + u64(1)] = 0
            for k in range(u64(2), u64(width)):
                tallies[at + k] = 0
    for j in range(u64(known)):
        drawn[j] = scratch.constant[j]
    for j in range(u64(known), u64(constant)):
        scratch.constant[j] = drawn[j]
    return chosen, threshold, side, constant, state


@_part
def _partition(
    columns: Columns, column: int, threshold: float, side: int, start: int, end: int, scratch: Scratch
) -> int:
    """Put the rows that go left first. Returns where the others start."""
    values, ranks = columns.values[columns.starts[column] : columns.starts[column + 1]], columns.ranks[column]
    last, missing = _last_at_most(values, threshold), len(values) if side == 1 else -1
    order, spare, middle, others = scratch.order, scratch.occupied, u64(start), u64(0)
    for j in range(u64(start), u64(end)):
        row = order[j]
        goes_left = u64((ranks[row] <= last) | (ranks[row] == missing))
        order[middle], spare[others] = row, row
        middle, others = middle + goes_left, others + u64(1) - goes_left
    for j in range(others):
        order[middle + j] = spare[j]
    return i64(middle)


@_part
def _gather(rows: Rows, start: int, end: int, width: int, criterion: int, scratch: Scratch, tally: Array) -> float:
    """Lay out what each of these rows adds to a tally, and total it. Returns their impurity."""
    head = second = 0
    squares = 0.0
    for k in range(u64(2), u64(width)):
        tally[k] = 0
    for j in range(u64(start), u64(end)):
        row = scratch.order[j]
        weight, target = rows.weights[row], rows.targets[row]
        amount = weight * (target if width == 2 else target > 0)
        scratch.heads[j], scratch.amounts[j], head = (weight << 32) + 1, amount, head + (weight << 32) + 1
        if width == 2:
            second += amount
            squares += float(amount) * target if criterion == SQUARED_ERROR else 0.0
        else:
            scratch.words[j] = target
            second += weight * (target == 1)
            tally[u64(target)] += weight
    tally[0], tally[1] = head, second
    if criterion != SQUARED_ERROR:
        return _impurity(tally, width, criterion)
    mean = second / (head >> 32)
    return squares / (head >> 32) - mean * mean


@_part
def _grow(
    columns: Columns, rows: Rows, state: int, width: int, limits: Limits, scratch: Scratch, nodes: Nodes
) -> tuple[int, int]:
    n = 0
    for row in range(len(rows.weights)):
        scratch.order[u64(n)] = row
        n += rows.weights[row] != 0
    for column in range(len(scratch.drawn)):
        scratch.drawn[column] = column
    stack, totals, total, criterion = scratch.stack, scratch.stacked_totals, scratch.total, limits.criterion
    scratch.stacked_impurities[0] = _gather(rows, 0, n, width, criterion, scratch, totals[0])
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3], stack[0, 4] = 0, n, 0, 0, -1
    top, node, deepest, all_weight = 0, -1, 0, totals[0, 0] >> 32
    while top >= 0:
        start, end, depth, known, parent = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3], stack[top, 4]
        node, impurity, deepest = node + 1, scratch.stacked_impurities[top], max(deepest, depth)
        weight = rest = totals[top, 0] >> 32
        total[0] = totals[top, 0]
        for k in range(1, width):
            total[k] = totals[top, k]
            nodes.values[node, k - (criterion == SQUARED_ERROR)], rest = total[k] / weight, rest - total[k]
        if criterion != SQUARED_ERROR:
            nodes.values[node, 0] = rest / weight
        if parent >= 0:
            nodes.right[parent] = node
        nodes.impurity[node], nodes.rows[node], nodes.weight[node] = impurity, end - start, weight
        nodes.left[node], nodes.right[node], nodes.column[node], nodes.threshold[node] = -1, -1, -2, -2.0
        nodes.missing_left[node], top = 0, top - 1
        if depth >= limits.depth or end - start < limits.split_rows or weight < 2 * limits.leaf_weight:
            continue
        if impurity <= _EPSILON:
            continue
        column, threshold, side, known, state = _find_split(columns, start, end, known, state, width, limits, scratch)
        if column < 0:
            continue
        middle = _partition(columns, column, threshold, side, start, end, scratch)
        on_right = _gather(rows, middle, end, width, criterion, scratch, totals[top + 1])
        on_left = _gather(rows, start, middle, width, criterion, scratch, totals[top + 2])
        w_right, w_left = totals[top + 1, 0] >> 32, totals[top + 2, 0] >> 32
        gain = weight / all_weight * (impurity - w_right / weight * on_right - w_left / weight * on_left)
        if gain + _EPSILON < limits.gain:
            continue
        nodes.left[node], nodes.column[node], nodes.threshold[node] = node + 1, column, threshold
        nodes.missing_left[node] = side if side >= 0 else middle - start > end - middle
        for own, first, last, above in ((on_right, middle, end, node), (on_left, start, middle, -1)):
            top += 1
            stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3] = first, last, depth + 1, known
            stack[top, 4], scratch.stacked_impurities[top] = above, own
    return node + 1, deepest


@_whole
def rank_columns(columns: Columns, X: Array, ordered: Array) -> None:
    """Fill ``columns`` from ``X`` and its sorted copy, which both hold a column in each line."""
    values, at = columns.values, 0
    for column in range(len(X)):
        columns.starts[column], line, ranks = at, ordered[column], columns.ranks[column]
        first = at
        for j in range(len(line)):
            value = line[j]
            if value == value and (j == 0 or value != line[j - 1]):
                values[at] = value
                at += 1
        own, line, span = values[first:at], X[column], at - first
        for j in range(len(line)):
            ranks[j] = 0 if line[j] == line[j] else span
        while span > 1:  # All rows' binary searches go in step, so that no read waits on another.
            half = u32(span >> 1)
            for j in range(len(line)):
                ranks[j] += half * u32(own[min(ranks[j] + half, u64(len(own) - 1))] <= line[j])
            span -= i64(half)
        columns.gaps[column] = ordered[column, -1] != ordered[column, -1]
    columns.starts[len(X)] = at


@_whole
def grow_narrow(
    columns: Columns, rows: Rows, state: int, limits: Limits, scratch: Scratch, nodes: Nodes
) -> tuple[int, int]:
    """Grow a tree of two classes or a regression into ``nodes``. Returns their number, and the tree's depth."""
    return _grow(columns, rows, state, 2, limits, scratch, nodes)


@_whole
def grow_wide(
    columns: Columns, rows: Rows, state: int, limits: Limits, scratch: Scratch, nodes: Nodes
) -> tuple[int, int]:
    """The same for more classes."""
    return _grow(columns, rows, state, len(scratch.total), limits, scratch, nodes)
