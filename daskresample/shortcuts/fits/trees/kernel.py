"""Grows trees node by node, from columns that were ranked once.

Columns are drawn by the library's generator, in its order, and the first of equally good splits wins.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.fits.trees.inputs import (
    ENTROPY,
    SQUARED_ERROR,
    Limits,
    Nodes,
    RankedColumns,
    Resampling,
    Rows,
)
from daskresample.shortcuts.fits.trees.scratch import (
    LOW_HALF,
    TOO_CLOSE,
    Scratch,
    i64,
    kernel_of_parts,
    last_at_most,
    make_scratch,
    part,
    u32,
    u64,
)
from daskresample.shortcuts.fits.trees.sorting import best_sorted, left_sums, partition_in_place, sort_rows
from daskresample.shortcuts.fits.trees.tallying import best_tallied, class_impurity, lay_out, packed, partition
from daskresample.shortcuts.fits.trees.twister import resample
from daskresample.shortcuts.kernels.compiled import kernel

_LARGEST_DRAW = 0x7FFFFFFF
_EPSILON = float(np.finfo(float).eps)


@part
def _next_state(state: int) -> int:
    state = state if state else 1
    state ^= (state << 13) & LOW_HALF
    state ^= state >> 17
    return state ^ ((state << 5) & LOW_HALF)


@part
def _read_ranks(ranks: Array, order: Array, keys: Array) -> tuple[int, int]:
    """Copy these rows' ranks, and return the least and the greatest."""
    low, high = u32(LOW_HALF), u32(0)
    for j in range(u64(len(order))):
        keys[j] = ranks[order[j]]
    for j in range(u64(len(order))):  # By itself, this loop becomes vector instructions.
        low, high = min(low, keys[j]), max(high, keys[j])
    return i64(low), i64(high)


@part
def _find_split(
    columns: RankedColumns, rows: Rows, top: int, state: int, limits: Limits, scratch: Scratch
) -> tuple[int, float, int, int, int, int]:
    """For a node on the stack: the column or -1, the threshold, the last rank that goes left, where missing values
    go, how many columns are now known to be constant, and the generator's state."""
    start, end, known = scratch.stack[top, 0], scratch.stack[top, 1], scratch.stack[top, 3]
    drawn, order, sums, n = scratch.drawn, scratch.order[start:end], scratch.sums[top], end - start
    width = 0 if limits.sorting else lay_out(rows, start, n, sums, limits.criterion, scratch)
    unbeatable = 0.0 if limits.criterion != SQUARED_ERROR else -1.0 if n == 2 and width else np.inf
    unsplit = sums[2] * sums[2] / sums[1] if limits.criterion == SQUARED_ERROR else -sums[1] * sums[0]
    best, chosen, threshold, last, side = -np.inf, -1, 0.0, 0, -1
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
        values = columns.values[columns.starts[column] : columns.starts[column + u32(1)]]
        low, high = _read_ranks(columns.ranks[column], order, scratch.keys)
        if limits.sorting and low < high:
            sort_rows(start, n, scratch)
        if low == high or (high < len(values) and values[u64(high)] <= values[u64(low)] + TOO_CLOSE):
            drawn[u64(pick)], drawn[u64(constant)] = drawn[u64(constant)], column
            constant += 1
            continue
        undrawn, cut = undrawn - 1, 0.0
        drawn[u64(pick)], drawn[u64(undrawn)] = drawn[u64(undrawn)], column
        if limits.at_random:
            state, least, most = _next_state(state), np.float64(values[low]), np.float64(values[high])
            cut = (most - least) * (state & _LARGEST_DRAW) / _LARGEST_DRAW + least
            cut = least if cut == most else cut
        if best >= unbeatable:
            continue
        if limits.sorting:
            merit, cut = best_sorted(values, rows, order, sums, best, limits, scratch)
            found = merit, cut, last_at_most(values, cut) if merit > best else 0, -1
        elif width == 1:  # Compiled apart, with no loops over words.
            found = best_tallied(values, low, high, n, cut, best, unsplit, 1, limits, scratch)
        elif width == 2:
            found = best_tallied(values, low, high, n, cut, best, unsplit, 2, limits, scratch)
        else:
            found = best_tallied(values, low, high, n, cut, best, unsplit, max(width, 3), limits, scratch)
        if found[0] > best:
            (best, threshold, last, side), chosen = found, i64(column)
    for j in range(u64(known)):
        drawn[j] = scratch.constant[j]
    for j in range(u64(known), u64(constant)):
        scratch.constant[j] = drawn[j]
    return chosen, threshold, last, side, constant, state


@part
def _variance(weight: float, total: float, squares: float) -> float:
    return squares / weight - (total / weight) * (total / weight)


@part
def _add_up(rows: Rows, order: Array, criterion: int, scratch: Scratch, sums: Array) -> None:
    """Fill in these rows' line of ``sums``."""
    weight = total = squares = 0.0
    if criterion == SQUARED_ERROR:
        for row in order:
            amount = rows.weights[row] * rows.targets[row]
            weight, total, squares = weight + rows.weights[row], total + amount, squares + amount * rows.targets[row]
        sums[0], sums[1], sums[2], sums[3] = _variance(weight, total, squares), weight, total, squares
        return
    counts = scratch.left
    for k in range(len(counts)):
        counts[k] = 0
    for row in order:
        counts[u64(i64(rows.targets[row]))] += i64(rows.weights[row])
    for k in range(len(counts)):
        sums[2 + k], weight = counts[k], weight + counts[k]
    sums[0], sums[1] = class_impurity(counts, len(counts), weight, criterion), weight


@part
def _add_up_children(rows: Rows, order: Array, split: int, top: int, criterion: int, scratch: Scratch) -> float:
    """Put the right child's sums in place of the node's, and the left one's after them. Returns by how much the split
    lowers the node's impurity."""
    sums, n = scratch.sums, len(order)
    whole, left, right = sums[top + 2], sums[top + 1], sums[top]
    for k in range(len(whole)):
        whole[k] = right[k]
    if criterion == SQUARED_ERROR:
        _add_up(rows, order[:split], criterion, scratch, left)
        _add_up(rows, order[split:], criterion, scratch, right)
        w_left, total = left_sums(rows, order, whole, split, True) if split > n - split else (left[1], left[2])
        left[0] = _variance(w_left, total, left[3])
        right[0] = _variance(whole[1] - w_left, whole[2] - total, whole[3] - left[3])
    else:
        smaller, larger = (left, right) if split < n - split else (right, left)
        _add_up(rows, order[:split] if split < n - split else order[split:], criterion, scratch, smaller)
        for k in range(1, len(whole)):
            larger[k] = whole[k] - smaller[k]
        larger[0], w_left = class_impurity(larger[2:], len(whole) - 2, larger[1], criterion), left[1]
    return whole[0] - (whole[1] - w_left) / whole[1] * right[0] - w_left / whole[1] * left[0]


@part
def _grow(
    columns: RankedColumns, rows: Rows, state: int, limits: Limits, scratch: Scratch, nodes: Nodes, first: int
) -> tuple[int, int]:
    """Grow a tree into the nodes from ``first`` on. Returns their number, and the tree's depth."""
    order, stack, sums, n = scratch.order, scratch.stack, scratch.sums, 0
    for row in range(len(rows.weights)):
        order[u64(n)], scratch.packed[row] = row, packed(i64(rows.weights[row]), rows.targets[row] > 0)
        n += rows.weights[row] != 0
    for column in range(len(scratch.drawn)):
        scratch.drawn[column] = column
    _add_up(rows, order[:n], limits.criterion, scratch, sums[0])
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3], stack[0, 4] = 0, n, 0, 0, -1
    top, node, deepest, all_weight = 0, first - 1, 0, sums[0, 1]
    while top >= 0:
        start, end, depth, parent = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 4]
        node, impurity, weight, deepest = node + 1, sums[top, 0], sums[top, 1], max(deepest, depth)
        for k in range(nodes.values.shape[1]):
            nodes.values[node, k] = sums[top, 2 + k] / weight
        if parent >= 0:
            nodes.right[parent] = node - first
        nodes.impurity[node], nodes.rows[node], nodes.weight[node] = impurity, end - start, weight
        nodes.left[node], nodes.right[node], nodes.column[node], nodes.threshold[node] = -1, -1, -2, -2.0
        nodes.missing_left[node], top = 0, top - 1
        if depth >= limits.depth or end - start < limits.split_rows or weight < 2 * limits.leaf_weight:
            continue
        if impurity <= _EPSILON:
            continue
        column, threshold, last, side, known, state = _find_split(columns, rows, top + 1, state, limits, scratch)
        if column < 0:
            continue
        ranks, missing = columns.ranks[column], columns.starts[column + 1] - columns.starts[column]
        if limits.sorting:
            middle = partition_in_place(ranks, last, start, end, order)
        else:
            middle = partition(ranks, last, missing if side == 1 else -1, start, end, scratch)
        gain = _add_up_children(rows, order[start:end], middle - start, top + 1, limits.criterion, scratch)
        if weight / all_weight * gain + _EPSILON < limits.gain:
            continue
        nodes.left[node], nodes.column[node], nodes.threshold[node] = node + 1 - first, column, threshold
        nodes.missing_left[node] = side if side >= 0 else middle - start > end - middle
        for own, stop, above in ((middle, end, node), (start, middle, -1)):
            top += 1
            stack[top, 0], stack[top, 1] = own, stop
            stack[top, 2], stack[top, 3], stack[top, 4] = depth + 1, known, above
    return node + 1 - first, deepest


@kernel_of_parts
def grow(
    columns: RankedColumns,
    rows: Rows,
    resampling: Resampling,
    limits: Limits,
    seeds: Array,
    nodes: Nodes,
    sizes: Array,
    order: Array,
) -> int:
    """Grow the seeds' trees one after another into ``nodes``, while there is room. Returns how many that were.

    Each gets a line in ``sizes``, with its number of nodes and its depth. ``order`` ends with the last tree's rows,
    leaf after leaf, and has one place more than there are rows."""
    (p, n), heaviest, total, n_ranks = columns.ranks.shape, 0.0, 0.0, 0
    for weight in rows.weights:
        heaviest, total = max(heaviest, weight), total + weight
    for column in range(0 if limits.sorting else p):
        n_ranks = max(n_ranks, columns.starts[column + 1] - columns.starts[column] + 1)
    most = i64(resampling.draws * heaviest if resampling.draws else total) if limits.criterion == ENTROPY else 0
    scratch = make_scratch(order, p, n_ranks, max(2, nodes.values.shape[1]), most)
    drawn, counts, first = Rows(rows.targets, rows.weights.copy()), np.empty(n, i64), 0
    for at, seed in enumerate(seeds):
        if first + 2 * n > len(nodes.left):
            return at
        state = resample(seed, resampling.draws, resampling.cumulative, counts) if resampling.seeded else seed
        if resampling.draws:
            for row in range(n):
                drawn.weights[row] = counts[row] * rows.weights[row]
            total = drawn.weights.sum() if limits.leaf_weight else 0.0
        criterion, at_random, tried, depth, split_rows, leaf_rows, share, gain, sorting = limits
        own = Limits(criterion, at_random, tried, depth, split_rows, leaf_rows, share * total, gain, sorting)
        sizes[at, 0], sizes[at, 1] = _grow(columns, drawn, state, own, scratch, nodes, first)
        first += sizes[at, 0]
    return len(seeds)


@part
def _place_of(value: Any, shift: Any) -> Any:
    """Fibonacci hashing of a float32. Adding 0 makes its two zeros one."""
    return (u64(np.float32(value + np.float32(0)).view(np.uint32)) * u64(0x9E3779B97F4A7C15)) >> shift


@kernel
def rank_columns(columns: RankedColumns, X: Array, ordered: Array) -> None:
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
        own, line, bits = values[first:at], X[column], 2
        while 1 << bits < 4 * len(own):
            bits += 1
        places, shift, last = np.full(1 << bits, len(own), np.uint32), u64(64 - bits), u64((1 << bits) - 1)
        for rank in range(len(own)):  # A hash table finds a rank in about one read, where a search takes many.
            place = _place_of(own[rank], shift)
            while places[place] != len(own):
                place = (place + u64(1)) & last
            places[place] = rank
        for j in range(len(line)):  # A missing value ends on an empty place, and so ranks last.
            place = _place_of(line[j], shift)
            while places[place] != len(own) and own[places[place]] != line[j]:
                place = (place + u64(1)) & last
            ranks[j] = places[place]
    columns.starts[len(X)] = at
