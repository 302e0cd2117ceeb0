"""Grows a tree of histogram boosting: always the leaf that gains most, from sums by bin.

Sums are added up in the library's order, and the larger child's are its parent's less its sibling's, as there. So they
round alike. A histogram has a line for each bin, and then one for missing values, column after column.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.fits.trees.inputs import Bins, LeafLimits
from daskresample.shortcuts.fits.trees.scratch import i64, kernel_of_parts, part, u64

_LEAST_HESSIAN, _TINY = 1e-3, 1e-15


@part
def _add_up(
    bins: Bins, rows: Array, gradients: Array, hessians: Array, histograms: Array, at: int, apart: bool
) -> None:
    """Fill in histogram ``at`` with these rows' gradients, hessians and number, by bin.

    With ``apart``, every second row is first added up in the last histogram, but for those after the last whole four.
    """
    own, others = histograms[at].reshape(-1), histograms[-1].reshape(-1)
    for j in range(u64(len(own))):
        own[j] = 0
    for j, row in enumerate(rows):
        histogram = histograms[-1 if apart and j & 1 and j < len(rows) & -4 else at]
        gradient, hessian = np.float64(gradients[row]), np.float64(hessians[row])
        for line in bins.lines[row]:
            sums = histogram[line, 0] + gradient, histogram[line, 1] + hessian, histogram[line, 2] + 1
            histogram[line, 0], histogram[line, 1], histogram[line, 2] = sums
    for j in range(u64(len(own) if apart else 0)):
        own[j], others[j] = own[j] + others[j], 0


@part
def _value(gradient: float, hessian: float, limits: LeafLimits) -> float:
    return -gradient / (hessian + limits.penalty + _TINY)


@part
def _find_split(bins: Bins, histogram: Array, limits: LeafLimits, node: Any) -> None:
    """Note the node's best split, if any gains. Missing values go right, and on a second pass left."""
    best, unsplit, total, weight, count = 0.0, node.gradient * node.value, node.gradient, node.hessian, node.count
    for column in range(len(bins.gaps)):
        first, missing = bins.starts[column], bins.starts[column + 1] - 1
        for missing_left in range(1 + bins.gaps[column]):
            backwards, stop = missing_left and limits.before_1_10, missing - 1 + bins.gaps[column] - missing_left
            gradient = hessian = rows = 0.0
            if missing_left and not backwards:
                gradient, hessian, rows = histogram[missing, 0], histogram[missing, 1], histogram[missing, 2]
            for line in range(missing - 1, first, -1) if backwards else range(first, stop, 1):
                own = histogram[u64(line)]
                gradient, hessian, rows = gradient + own[0], hessian + own[1], rows + own[2]
                if rows < limits.leaf_rows or hessian < _LEAST_HESSIAN:
                    continue
                if count - rows < limits.leaf_rows or weight - hessian < _LEAST_HESSIAN:
                    break
                near = gradient * _value(gradient, hessian, limits)
                far = (total - gradient) * _value(total - gradient, weight - hessian, limits)
                gain = unsplit - far - near if backwards else unsplit - near - far
                if gain > best:
                    best = node.gain = gain
                    node.feature_idx, node.bin_threshold = column, line - first - backwards
                    node.missing_go_to_left = missing_left
                    node.left_gradient = total - gradient if backwards else gradient
                    node.left_hessian = weight - hessian if backwards else hessian


@part
def _partition(bins: Bins, node: Any, rows: Array, spare: Array) -> int:
    """Put first the rows that go left, and keep the order on each side. Returns how many they are."""
    column, middle, others = node.feature_idx, u64(0), u64(0)
    last = bins.starts[column] + node.bin_threshold
    also = bins.starts[column + 1] - 1 if node.missing_go_to_left else -1
    for row in rows:
        line = bins.lines[row, u64(column)]
        goes_left = u64((line <= last) | (line == also))
        rows[middle], spare[others] = row, row
        middle, others = middle + goes_left, others + u64(1) - goes_left
    for j in range(others):
        rows[middle + j] = spare[j]
    return i64(middle)


@part
def _open(node: Any, start: int, count: int, depth: int, gradient: float, hessian: float, value: float) -> None:
    node.start, node.count, node.depth, node.gradient, node.hessian = start, count, depth, gradient, hessian
    node.value, node.gain, node.is_leaf, node.left, node.right, node.histogram, node.size = value, -1, 1, 0, 0, 0, 1


@part
def _split(bins: Bins, limits: LeafLimits, nodes: Array, at: int, free: int, order: Array, spare: Array) -> None:
    """Give a node its two children, from ``free`` on."""
    node = nodes[at]
    middle = _partition(bins, node, order[node.start : node.start + node.count], spare)
    node.is_leaf, node.left, node.right = 0, free, free + 1
    if not bins.gaps[node.feature_idx]:
        node.missing_go_to_left = 2 * middle > node.count
    gradient, hessian, depth = node.left_gradient, node.left_hessian, node.depth + 1
    _open(nodes[free], node.start, middle, depth, gradient, hessian, _value(gradient, hessian, limits))
    gradient, hessian, count = node.gradient - gradient, node.hessian - hessian, node.count - middle
    _open(nodes[free + 1], node.start + middle, count, depth, gradient, hessian, _value(gradient, hessian, limits))


@part
def _finish(bins: Bins, limits: LeafLimits, nodes: Array, order: Array, tree: Array, steps: Array) -> None:
    """Copy the nodes to the library's table, where each comes before its left branch, and note each row's step."""
    for at in range(len(nodes) - 1, -1, -1):
        if not nodes[at].is_leaf:
            nodes[at].size += nodes[nodes[at].left].size + nodes[nodes[at].right].size
    nodes[0].place = 0
    for node in nodes:
        own = tree[node.place]
        own.count, own.depth, own.gain, own.is_leaf = node.count, node.depth, node.gain, node.is_leaf
        own.value = node.value * limits.rate if node.is_leaf else node.value
        if node.is_leaf:
            for row in order[node.start : node.start + node.count]:
                steps[row] = own.value
            continue
        own.left = nodes[node.left].place = node.place + 1
        own.right = nodes[node.right].place = node.place + 1 + nodes[node.left].size
        own.feature_idx, own.bin_threshold = node.feature_idx, node.bin_threshold
        own.missing_go_to_left = node.missing_go_to_left
        own.num_threshold = bins.thresholds[bins.starts[node.feature_idx] + node.bin_threshold]


@kernel_of_parts
def grow_leaves(
    bins: Bins,
    gradients: Array,
    hessians: Array,
    totals: tuple[float, float],
    limits: LeafLimits,
    nodes: Array,
    histograms: Array,
    tree: Array,
    steps: Array,
) -> int:
    """Fill in ``tree`` and ``steps``, and return the number of nodes. It is 0 if a tie decided which leaves were split.

    Args:
        totals: Those of the gradients and of the hessians.
        nodes: Room to work in, as are ``histograms``, of which there is one for each leaf and a last of zeros.
    """
    order, spare = np.arange(len(gradients)).astype(np.uint32), np.empty(len(gradients), np.uint32)
    count, tied, apart = 1, False, not limits.before_1_10
    _open(nodes[0], 0, len(order), 0, totals[0], totals[1], 0.0)
    _add_up(bins, order, gradients, hessians, histograms, 0, apart)
    _find_split(bins, histograms[0], limits, nodes[0])
    while count < 2 * limits.leaves - 1:
        chosen, best, equals = 0, 0.0, False
        for at in range(count):
            if nodes[at].is_leaf and nodes[at].gain >= best:
                chosen, best, equals = at, nodes[at].gain, nodes[at].gain == best
        if not best:
            break
        _split(bins, limits, nodes, chosen, count, order, spare)
        left, right, count, tied = nodes[count], nodes[count + 1], count + 2, tied or equals
        if count == 2 * limits.leaves - 1 and tied:
            return 0
        small, large = (left, right) if left.count < right.count else (right, left)
        if count == 2 * limits.leaves - 1 or left.depth == limits.depth or large.count < 2 * limits.leaf_rows:
            continue
        small.histogram, large.histogram = count // 2, nodes[chosen].histogram
        own, whole = histograms[small.histogram], histograms[large.histogram]
        _add_up(
            bins, order[small.start : small.start + small.count], gradients, hessians, histograms, count // 2, apart
        )
        np.subtract(whole.ravel(), own.ravel(), whole.ravel())
        _find_split(bins, whole, limits, large)
        if small.count >= 2 * limits.leaf_rows:
            _find_split(bins, own, limits, small)
    _finish(bins, limits, nodes[:count], order, tree, steps)
    return count
