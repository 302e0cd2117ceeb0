"""Grows the trees of one fit: by the kernel where that is exact and ready, and otherwise by the library's builder."""

from __future__ import annotations

import copy
import math
import numbers
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from daskresample.core.rows import Array
from daskresample.shortcuts.fits.trees.compiler import COMPILER, NODES_TO_CHECK, rounds_alike
from daskresample.shortcuts.fits.trees.inputs import CRITERIA, ENTROPY, Limits, Nodes, RankedColumns, Resampling, Rows
from daskresample.shortcuts.verify import release_is_tested

LARGEST_SEED = 2**31 - 1
_EXACT = 2.0**53  # Whole numbers up to this are exact as floats.
# Targets of a size outside these are not rounded: the library takes a tiny variance for none, and squares overflow.
_LEAST_ROUNDED, _MOST_ROUNDED = 1e-4, 1e100
_COLUMNS_AT_ONCE = 1 << 18  # Values that are sorted together.
_NODES_AT_ONCE, _ROWS_AT_ONCE = 1 << 13, 1 << 16  # The kernel returns after about so many.
_NO_PROBABILITIES = np.empty(0)


class TrainingSet:
    """Checked training rows, on which any number of trees can grow, in any number of threads.

    Args:
        X: Features as float32.
        root: The library's own tree of one node on these rows. It has the fitted attributes of any other.
        finite: Whether the features are known to have no missing value.
    """

    def __init__(self, X: Any, root: Any, finite: bool = False) -> None:
        self.X, self.root, self.classifying = X, root, hasattr(root, "classes_")
        self.width = max(2, int(root.n_classes_)) if self.classifying else 2
        self.missing = None if sparse.issparse(X) or finite else root._compute_missing_values_in_feature_mask(X)
        self.blank, self.state = root.tree_.__reduce__()[:2], root.tree_.__getstate__()
        self._columns: RankedColumns | None = None
        self.checked: Counter[Any] = Counter()
        self._lock, self._local = threading.Lock(), threading.local()

    def columns(self, kernels: Any) -> RankedColumns:
        """The ranked features."""
        with self._lock:
            if self._columns is None:
                (n, p), step = self.X.shape, max(1, _COLUMNS_AT_ONCE // self.X.shape[0])
                values = np.empty(n * p, np.float32)  # The pages that it does not reach take no memory.
                ranks, starts = np.empty((p, n), np.uint32), np.zeros(p + 1, np.int64)
                for first in range(0, p, step):
                    lines, taken = np.array(self.X[:, first : first + step].T, order="C"), starts[first]
                    kernels.rank(
                        RankedColumns(ranks[first:], values[taken:], starts[first:]), lines, np.sort(lines, axis=1)
                    )
                    starts[first : first + len(lines) + 1] += taken
                self._columns = RankedColumns(ranks, values[: starts[-1]], starts)
            return self._columns

    def table(self) -> tuple[Array, Nodes, Array]:
        """What the kernel fills for this thread: a table of nodes, the views of it, and the order of the rows."""
        if not hasattr(self._local, "table"):
            room = 2 * self.X.shape[0] + _NODES_AT_ONCE
            table, values = np.zeros(room, self.state["nodes"].dtype), np.empty((room, self.state["values"].shape[2]))
            self._local.table = table, Nodes.of(table, values), np.empty(self.X.shape[0] + 1, np.uint32)
        return self._local.table

    def tree_of(self, table: Array, values: Array, depth: int) -> Any:
        """The library's ``Tree``, with a copy of these nodes."""
        if "split_kind" in (table.dtype.names or ()):
            table["split_kind"] = (table["left_child"] < 0) * self.state["nodes"]["split_kind"][0]
        tree = self.blank[0](*self.blank[1])
        tree.__setstate__(
            {**self.state, "max_depth": depth, "node_count": len(table), "nodes": table, "values": values}
        )
        return tree


class Grower:
    """Grows trees of one setting.

    Args:
        settings: The tree's parameters, where they differ from those of the training set's root.
        y: Class numbers or targets, as floats.
        weights: The rows' weights, if any.
        draws: The size of each tree's resample, or 0 for none.
        drawn_by_weight: Whether the weights are a resample's probabilities. Otherwise they multiply its counts.
        approximate: Whether the kernel may take targets that are not whole, rounded to about 12 digits.
    """

    def __init__(
        self,
        training: TrainingSet,
        settings: Mapping[str, Any],
        y: Array,
        weights: Array | None,
        draws: int = 0,
        drawn_by_weight: bool = False,
        approximate: bool = False,
    ) -> None:
        self.training, self.draws, self.cumulative = training, draws, _NO_PROBABILITIES
        self.attributes = {**vars(training.root), **settings, "class_weight": None, "ccp_alpha": 0.0}
        self.weights, self._approximate, self._balanced = weights, approximate, False
        if draws and weights is not None and drawn_by_weight:
            self.cumulative, self.weights = np.cumsum(weights / np.sum(weights)), None
            self.cumulative /= self.cumulative[-1]
        self.limits = _limits(self.estimator(), *training.X.shape)
        self.columns_tried = self.limits.columns
        self._last: Any = None  # The kernel's latest tree.
        self._kernel_weights = self._weights_for_kernel()
        self.set_targets(y)

    def set_targets(self, y: Array) -> None:
        """Grow the next trees for these targets, as each round of boosting does."""
        self.y, self.scale, self.rounded = np.ascontiguousarray(y, float), 1.0, False
        self.rows, sorting = self._kernel_rows(*self._kernel_weights) if self._kernel_weights else (None, False)
        if sorting != self.limits.sorting:
            self.limits = self.limits._replace(sorting=sorting)

    def estimator(self, **attributes: Any) -> Any:
        """A tree estimator with these further attributes."""
        tree = object.__new__(type(self.training.root))
        tree.__dict__ = {**self.attributes, **attributes}
        return tree

    @property
    def batch(self) -> int:
        """How many trees to ask for at once."""
        return max(1, _ROWS_AT_ONCE // len(self.y)) if self.rows is not None else 1

    def grow(self, seeds: Sequence[Any], to_come: int = 0) -> list[Any]:
        """The ``Tree`` of each seed, or that of one generator. ``to_come`` more will be asked for."""
        trees: list[Any] = []
        while waiting := seeds[len(trees) :]:
            if self.rows is not None and (kernels := COMPILER.ready()):
                trees += self._checked_by_kernel(kernels, waiting)
                continue
            started = time.perf_counter()
            trees.append(self.by_library(waiting[0]))
            if self.rows is not None:
                seconds = time.perf_counter() - started
                COMPILER.ready(seconds, seconds * to_come)
        return trees

    def leaves(self, tree: Any) -> Array:
        """Each row's leaf in a tree that was just grown. The kernel has left them in order, if all have weight."""
        sizes, (_, _, order) = tree.n_node_samples, self.training.table()
        if tree is not self._last or sizes[0] < len(self.y):
            return np.asarray(tree.apply(self.training.X))
        found, (ends,) = np.empty(len(self.y), np.intp), (tree.children_left < 0).nonzero()
        found[order[:-1]] = ends.repeat(sizes[ends])
        return found

    def balance(self) -> None:
        """Weight the classes of each resample equally."""
        self._balanced, self.rows = True, None

    def by_library(self, random_state: Any) -> Any:
        """One tree from the library's builder."""
        weights, n = self.weights, len(self.y)
        if self.draws:
            generator = generator_of(random_state)
            if len(self.cumulative):
                drawn = self.cumulative.searchsorted(generator.random_sample(self.draws), side="right")
            else:
                drawn = generator.randint(0, n, self.draws)
            counts = np.bincount(drawn, minlength=n).astype(float)
            weights = counts if weights is None else weights * counts
            if self._balanced:
                classes = self.y.astype(np.intp)
                sizes = np.bincount(classes, counts)
                weights = weights * (self.draws / (np.count_nonzero(sizes) * np.maximum(sizes, 1)))[classes]
        tree = self.estimator(random_state=generator_of(random_state))
        return tree._fit(self.training.X, self.y, weights, False, self.training.missing).tree_

    def _weights_for_kernel(self) -> tuple[Array, float, bool] | None:
        """If the kernel knows these settings: the weights, the most that a tree has, and whether they are whole."""
        training, limits, n = self.training, self.limits, self.training.X.shape[0]
        weights = np.ones(n) if self.weights is None else np.ascontiguousarray(self.weights, float)
        if sparse.issparse(training.X) or limits.criterion < 0 or self.attributes["max_leaf_nodes"] is not None:
            return None
        if (limits.at_random and training.missing is not None) or training.width > max(64, 2 * training.X.shape[1]):
            return None
        total = float(self.draws * weights.max() if self.draws else weights.sum())
        if (training.classifying and training.root.n_classes_ < 2) or weights.min() < 0 or not total > 0 or n >= 2**26:
            return None
        return weights, total, bool((weights == np.rint(weights)).all())

    def _kernel_rows(self, weights: Array, total: float, whole: bool) -> tuple[Rows | None, bool]:
        """Targets and weights for the kernel, if it can grow these trees, and whether it must sort."""
        training, limits, y = self.training, self.limits, self.y
        if whole and total < (20 * len(y) if limits.criterion == ENTROPY else 2**26):
            if training.classifying:
                return Rows(y, weights), False
            if y[0].is_integer() and (y == np.rint(y)).all() and total * np.abs(y).max() ** 2 < _EXACT:
                return Rows(y, weights), False
            if self._approximate and not limits.gain and _LEAST_ROUNDED < (size := np.abs(y).max()) < _MOST_ROUNDED:
                self.rounded, self.scale = True, 2.0 ** math.floor(math.log2(_EXACT / total / size))
                return Rows(np.rint(y * self.scale), weights), False
        if (
            training.classifying
            or limits.at_random
            or training.missing is not None
            or (limits.leaf_weight and not whole)
        ):
            return None, False
        return (Rows(y, weights) if rounds_alike() else None), True

    def _checked_by_kernel(self, kernels: Any, seeds: Sequence[Any]) -> list[Any]:
        """Each kind's first trees are grown both ways: once a process, or in a new release once a training set."""
        kind = *self.limits[:2], self.limits.sorting, self.training.missing is None, bool(self.draws)
        checked = COMPILER.checked if release_is_tested() else self.training.checked
        if checked[kind] >= NODES_TO_CHECK or self.rounded:
            return self._by_kernel(kernels, seeds)
        found = self._by_kernel(kernels, copy.deepcopy(seeds[:1]))[0].__getstate__()
        expected = (tree := self.by_library(seeds[0])).__getstate__()
        if np.array_equal(found["values"], expected["values"]) and np.array_equal(found["nodes"], expected["nodes"]):
            checked[kind] += tree.node_count
        else:
            COMPILER.distrust()
        return [tree]

    def _by_kernel(self, kernels: Any, seeds: Sequence[Any]) -> list[Any]:
        """The trees of as many of the first seeds as the table has room for."""
        seeded, (table, nodes, order) = not isinstance(seeds[0], np.random.RandomState), self.training.table()
        numbers = np.array(seeds if seeded else [seeds[0].randint(0, LARGEST_SEED)], np.int64)
        resampling, sizes = Resampling(self.draws, self.cumulative, seeded), np.empty((len(numbers), 2), np.int64)
        columns = self.training.columns(kernels)
        grown = kernels.grow(columns, self.rows, resampling, self.limits, numbers, nodes, sizes, order)
        trees, stop = [], 0
        for count, depth in sizes[:grown].tolist():
            own, stop = slice(stop, stop + count), stop + count
            if self.rounded:
                nodes.values[own] /= self.scale
                nodes.impurity[own] /= self.scale**2
            trees.append(self.training.tree_of(table[own], nodes.values[own, None], depth))
        self._last = trees[-1]
        return trees


def _limits(tree: Any, n_rows: int, n_columns: int) -> Limits:
    def rows(value: Any) -> int:
        return int(value) if isinstance(value, numbers.Integral) else math.ceil(value * n_rows)

    tried = {"sqrt": math.sqrt(n_columns), "log2": math.log2(n_columns), None: n_columns}.get(tree.max_features)
    if tried is None:
        tried = tree.max_features * (1 if isinstance(tree.max_features, numbers.Integral) else n_columns)
    leaf_rows = rows(tree.min_samples_leaf)
    return Limits(
        criterion=CRITERIA.get(tree.criterion, -1),
        at_random=tree.splitter == "random",
        columns=max(1, int(tried)),
        depth=int(tree.max_depth or LARGEST_SEED),
        split_rows=max(rows(tree.min_samples_split), 2 * leaf_rows),
        leaf_rows=leaf_rows,
        leaf_weight=float(tree.min_weight_fraction_leaf),
        gain=float(tree.min_impurity_decrease),
    )


_generators = threading.local()


def generator_of(random_state: Any) -> np.random.RandomState:
    """What the library makes of a ``random_state``, good until this thread's next call.

    Seeding a generator again costs a twentieth of making one.
    """
    if not isinstance(random_state, numbers.Integral):
        return check_random_state(random_state)
    if not hasattr(_generators, "own"):
        _generators.own = np.random.RandomState()
    _generators.own.seed(random_state)
    return _generators.own
