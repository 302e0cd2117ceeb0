"""What the tree kernel reads and writes. It is apart from the kernel so that it needs no compiler."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array

GINI, ENTROPY, SQUARED_ERROR = range(3)
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY, "squared_error": SQUARED_ERROR}


class RankedColumns(NamedTuple):
    """Features as ranks.

    Attributes:
        ranks: By column and row. A missing value ranks after all others.
        values: Each column's distinct values in order, one column after another.
        starts: Where each column's values start, and then where the last one's end.
    """

    ranks: Array
    values: Array
    starts: Array


class Rows(NamedTuple):
    """Each row's class or target, and its weight."""

    targets: Array
    weights: Array


class Limits(NamedTuple):
    """A tree's settings.

    Attributes:
        columns: How many columns a node tries.
        at_random: Whether each column gets one random threshold, as in extra trees.
        leaf_weight: The least share of the total weight in a leaf.
        gain: The least decrease in impurity that is worth a split.
        sorting: Whether sums are added up in the library's order, since they are not whole numbers.
    """

    criterion: int
    at_random: bool
    columns: int
    depth: int
    split_rows: int
    leaf_rows: int
    leaf_weight: float
    gain: float
    sorting: bool = False


class Nodes(NamedTuple):
    """Views of the fields of scikit-learn's table of nodes, in the order of ``FIELDS``, and the nodes' values."""

    left: Array
    right: Array
    column: Array
    threshold: Array
    impurity: Array
    rows: Array
    weight: Array
    missing_left: Array
    values: Array

    @classmethod
    def of(cls, table: Array, values: Array) -> Nodes:
        """The views of such a table."""
        return cls._make([*(table[name] for name in FIELDS), values])


FIELDS = (
    "left_child",
    "right_child",
    "feature",
    "threshold",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "missing_go_to_left",
)


class Resampling(NamedTuple):
    """How each tree's rows are drawn.

    Attributes:
        draws: The size of a resample, or 0 for none.
        cumulative: The rows' cumulative probabilities. It is empty if they are all alike.
        seeded: Whether a tree's number seeds NumPy's generator. Otherwise it is what that generator gave the tree.
    """

    draws: int
    cumulative: Array
    seeded: bool


class Bins(NamedTuple):
    """Binned features, for histogram boosting.

    Attributes:
        lines: By row and column, the line of a histogram to which a value belongs.
        starts: Where each column's lines start, and then where the last one's end. Its last is for missing values.
        gaps: 1 for a column that has any of those.
        thresholds: The upper end of each line's values.
    """

    lines: Array
    starts: Array
    gaps: Array
    thresholds: Array


class LeafLimits(NamedTuple):
    """The settings of a tree of histogram boosting.

    Attributes:
        before_1_10: Whether to add up in the order of scikit-learn 1.9. It fills a histogram row by row, and tries
            missing values on the left from the top bin down.
    """

    leaves: int
    depth: int
    leaf_rows: int
    penalty: float
    rate: float
    before_1_10: bool


# A node of such a tree in the library's table; and as it grows, where what the two share has one name.
_GROWN = "value count feature_idx num_threshold missing_go_to_left left right gain depth is_leaf bin_threshold"
GROWN_NODE = np.dtype(list(zip([*_GROWN.split(), "is_categorical", "bitset_idx"], "dIpdBIIdIBBBI", strict=True)))
_REAL = "value gain gradient hessian left_gradient left_hessian"
_WHOLE = "count depth is_leaf left right feature_idx bin_threshold missing_go_to_left start histogram size place"
GROWING_NODE = np.dtype([(name, "d") for name in _REAL.split()] + [(name, "q") for name in _WHOLE.split()], align=True)
