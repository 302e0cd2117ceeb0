"""Cost-complexity pruning in one pass up a tree, where the library takes a pass for each branch that it cuts."""

from __future__ import annotations

from typing import Any

import numpy as np

from daskresample.shortcuts.fits.trees.growers import TrainingSet


def pruned(training: TrainingSet, tree: Any, alpha: float) -> Any:
    """The least subtree that minimises impurity + alpha × leaves, or ``None`` if rounding decides which that is.

    See Breiman, Friedman, Olshen and Stone (1984), "Classification and regression trees", section 10.2.
    """
    left, right, weights = tree.children_left.tolist(), tree.children_right.tolist(), tree.weighted_n_node_samples
    best, splits = (tree.impurity * weights / weights[0] + alpha).tolist(), tree.children_left >= 0
    for node in np.flatnonzero(splits)[::-1].tolist():  # Children come after their parents.
        as_branch = best[left[node]] + best[right[node]]
        if abs(best[node] - as_branch) <= 1e-11 * as_branch:
            return None
        splits[node], best[node] = as_branch < best[node], min(best[node], as_branch)
    depths = [0] + [-1] * (len(left) - 1)
    for node in np.flatnonzero(splits).tolist():
        if depths[node] >= 0:
            depths[left[node]] = depths[right[node]] = depths[node] + 1
    kept = np.array(depths) >= 0
    table, places, leaves = tree.__getstate__()["nodes"][kept], np.cumsum(kept) - 1, ~splits[kept]
    for side in ("left_child", "right_child"):
        table[side] = np.where(leaves, -1, places[table[side]])
    table["feature"][leaves] = table["threshold"][leaves] = -2
    table["missing_go_to_left"][leaves] = 0
    return training.tree_of(table, tree.value[kept], max(depths))
