"""What the tree kernel reads and writes. It is apart from the kernel so that it needs no compiler."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array

GINI, ENTROPY, SQUARED_ERROR = range(3)
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY, "squared_error": SQUARED_ERROR}


class Columns(NamedTuple):
    """Features as ranks.

    Attributes:
        ranks: By column and row. A missing value ranks after all others.
        values: Each column's distinct values in order, one column after another.
        starts: Where each column's values start, and then where the last one's end.
        gaps: Whether each column has missing values.
    """

    ranks: Array
    values: Array
    starts: Array
    gaps: Array


class Rows(NamedTuple):
    """Each row's class or target and its weight, as whole numbers."""

    targets: Array
    weights: Array


class Limits(NamedTuple):
    """A tree's settings, as counts.

    Attributes:
        columns: How many columns a node tries.
        at_random: 1 if each column gets one random threshold, as in extra trees, and otherwise 0.
        gain: The least decrease in impurity that is worth a split.
    """

    criterion: int
    at_random: int
    columns: int
    depth: int
    split_rows: int
    leaf_rows: int
    leaf_weight: float
    gain: float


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


class Scratch(NamedTuple):
    """One thread's working memory. Tallies and marks are zero between nodes.

    Attributes:
        order: The rows, with those of each node side by side.
        heads: In that order, what each row adds to the first word of a tally.
        amounts: What it adds to one other word.
        words: Which word that is, when there are more than two classes.
        fine_marks: A bit for each rank that is occupied.
        coarse_marks: A bit for each word of those that is not zero.
        drawn: The columns, as shuffled so far.
        constant: Those found to be constant, in the order of finding.
        stack: The nodes still to be grown: their rows' start and end, depth, constant columns, and parent.
        entropies: ``w log2(w)`` for every weight up to the total.
    """

    order: Array
    heads: Array
    amounts: Array
    words: Array
    tallies: Array
    occupied: Array
    fine_marks: Array
    coarse_marks: Array
    total: Array
    left: Array
    right: Array
    drawn: Array
    constant: Array
    stack: Array
    stacked_totals: Array
    stacked_impurities: Array
    entropies: Array

    @classmethod
    def sized(cls, n_rows: int, n_columns: int, n_ranks: int, width: int, most_weight: int) -> Scratch:
        """For tallies of ``width`` words. Pages that a tree does not reach take no memory."""
        weights = np.arange(most_weight + 1.0)
        return cls(
            order=np.empty(n_rows + 1, np.uint32),
            heads=np.empty(n_rows, np.int64),
            amounts=np.empty(n_rows, np.int64),
            words=np.empty(n_rows, np.uint32),
            tallies=np.zeros((n_ranks + 2) * width, np.int64),
            occupied=np.empty(n_rows + 2, np.uint32),
            fine_marks=np.zeros(n_ranks // 64 + 1, np.uint64),
            coarse_marks=np.zeros(n_ranks // 4096 + 1, np.uint64),
            total=np.empty(width, np.int64),
            left=np.empty(width, np.int64),
            right=np.empty(width, np.int64),
            drawn=np.empty(n_columns, np.uint32),
            constant=np.empty(n_columns, np.uint32),
            stack=np.empty((n_rows + 2, 5), np.int64),
            stacked_totals=np.empty((n_rows + 2, width), np.int64),
            stacked_impurities=np.empty(n_rows + 2),
            entropies=weights * np.log2(np.maximum(weights, 1)),
        )
