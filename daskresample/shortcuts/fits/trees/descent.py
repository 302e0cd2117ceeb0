"""Sends rows down many trees in one call. The library's walk of one row at a time stalls at every branch."""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.fits.trees.inputs import Nodes
from daskresample.shortcuts.fits.trees.scratch import u32, u64
from daskresample.shortcuts.kernels.compiled import kernel

_ROWS_AT_ONCE, _LEVELS_AT_ONCE = 512, 3


@kernel
def add_leaves(nodes: Nodes, sizes: Array, X: Array, total: Array) -> None:
    """Add to each row's total the values of its leaf in each tree, in the trees' order.

    A block of rows goes down a few levels at a time, with no branch that depends on a value. A leaf leads to itself.

    Args:
        nodes: Those of one tree after another. ``sizes`` says how many each has.
    """
    count, root = len(nodes.left), 0
    columns, thresholds, ways = np.empty(count, u32), nodes.threshold.copy(), np.empty((count, 4), u32)
    for size in sizes:
        for node in range(u64(root), u64(root + size)):
            leaf = nodes.left[node] < 0
            left, right = (
                (u32(node), u32(node)) if leaf else (u32(root + nodes.left[node]), u32(root + nodes.right[node]))
            )
            ways[node, 0], ways[node, 1], ways[node, 2] = left, right, left if nodes.missing_left[node] else right
            columns[node], ways[node, 3] = max(nodes.column[node], 0), not leaf
        root += size
    rows, places, flat = np.empty(_ROWS_AT_ONCE, u32), np.empty(_ROWS_AT_ONCE, u32), ways.ravel()
    for first in range(0, len(X), _ROWS_AT_ONCE):
        block, sums, root = X[first : first + _ROWS_AT_ONCE], total[first : first + _ROWS_AT_ONCE], 0
        for size in sizes:
            going = u64(len(block))
            for row in range(going):
                rows[row], places[row] = row, root
            while going:
                kept = u64(0)
                for j in range(going):
                    row, node = rows[j], u64(places[rows[j]])
                    for _ in range(_LEVELS_AT_ONCE):
                        value = block[row, columns[node]]
                        node = u64(flat[u64(4) * node + u64(value > thresholds[node]) + u64(2) * u64(value != value)])
                    places[row] = node
                for j in range(going):
                    rows[kept] = row = rows[j]
                    kept += u64(flat[u64(4) * places[row] + u64(3)])
                going = kept
            for k in range(u64(sums.shape[1])):
                for row in range(u64(len(block))):
                    sums[row, k] += nodes.values[places[row], k]
            root += size
