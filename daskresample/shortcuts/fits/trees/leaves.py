"""The sum of many trees' predictions: by the kernel where that is ready and pays, and otherwise tree by tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.fits.trees.compiler import COMPILER
from daskresample.shortcuts.fits.trees.inputs import Nodes
from daskresample.shortcuts.verify import release_is_tested

_NODES_AT_ONCE = 1 << 14
_NODES_PER_ROW = 20  # With more, copying a tree's nodes for the kernel costs more than the library's walk.


def sum_of_leaves(trees: Sequence[Any], X: Any) -> Array:
    """By row and class, for features as float32. The trees are added up in order, as the library adds them."""
    total, sizes = np.zeros((X.shape[0], trees[0].max_n_classes)), np.array([tree.node_count for tree in trees])
    pays = len(trees) > 1 and type(X) is np.ndarray and sizes.mean() < _NODES_PER_ROW * len(X)
    if not (pays and release_is_tested() and (kernels := COMPILER.ready())):
        for tree in trees:
            total += tree.predict(X)
        return total
    X, step = np.ascontiguousarray(X), max(1, _NODES_AT_ONCE // sizes.max())
    for first in range(0, len(trees), step):
        states = [tree.__getstate__() for tree in trees[first : first + step]]
        table = np.frombuffer(bytearray().join(state["nodes"] for state in states), states[0]["nodes"].dtype)
        values = np.frombuffer(bytearray().join(state["values"] for state in states)).reshape(len(table), -1)
        kernels.add_leaves(Nodes.of(table, values), sizes[first : first + step], X, total)
    return total
