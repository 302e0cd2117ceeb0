"""Cost-complexity pruning in one pass up a tree, where the library takes a pass for each branch that it cuts."""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.shortcuts.fits.growers import Plot


def pruned(plot: Plot, tree: Any, alpha: float) -> Any:
    """The least subtree that minimises impurity + alpha × leaves, or ``None`` if rounding decides which that is.

    See Breiman, Friedman, Olshen and Stone (1984), "Classification and regression trees", section 10.2.
    """
    left, right, weights = tree.children_left, tree.children_right, tree.weighted_n_node_samples
    as_leaf = tree.impurity * weights / weights[0] + alpha
    levels, best, splits = [np.zeros(1, np.intp)], as_leaf.copy(), left >= 0
    while (inner := levels[-1][splits[levels[-1]]]).size:
        levels[-1:] = inner, np.append(left[inner], right[inner])
    for nodes in reversed(levels[:-1]):
        as_branch = best[left[nodes]] + best[right[nodes]]
        if (np.abs(as_leaf[nodes] - as_branch) <= 1e-11 * as_branch).any():
            return None
        splits[nodes], best[nodes] = as_branch < as_leaf[nodes], np.minimum(as_leaf[nodes], as_branch)
    kept, depth = np.arange(len(left)) == 0, 0
    for nodes in levels[:-1]:
        open_ = nodes[kept[nodes] & splits[nodes]]
        kept[left[open_]] = kept[right[open_]] = True
        depth += bool(open_.size)
    table, places, leaves = tree.__getstate__()["nodes"][kept], np.cumsum(kept) - 1, ~splits[kept]
    for side in ("left_child", "right_child"):
        table[side] = np.where(leaves, -1, places[table[side]])
    table["feature"][leaves] = table["threshold"][leaves] = -2
    table["missing_go_to_left"][leaves] = 0
    return plot.tree_of(table, tree.value[kept], depth)
