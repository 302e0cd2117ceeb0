"""Grows the trees of one fit: by the kernel where that is exact and ready, and otherwise by the library's builder."""

from __future__ import annotations

import copy
import math
import numbers
import threading
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from daskresample.core.rows import Array
from daskresample.shortcuts.fits.compiler import COMPILERS
from daskresample.shortcuts.fits.tree_inputs import CRITERIA, ENTROPY, FIELDS, Columns, Limits, Nodes, Rows, Scratch
from daskresample.shortcuts.verify import release_is_tested

LARGEST_SEED = 2**31 - 1
_EXACT = 2.0**53  # Whole numbers up to this are exact as floats.
_COLUMNS_AT_ONCE = 1 << 20  # Values that are sorted together.
_NO_PROBABILITIES = np.empty(0)


class Plot:
    """Checked training rows, on which any number of trees can grow, in any number of threads.

    Args:
        X: Features as float32.
        root: The library's own tree of one node on these rows. It has the fitted attributes of any other.
    """

    def __init__(self, X: Any, root: Any) -> None:
        self.X, self.root, self.classifying = X, root, hasattr(root, "classes_")
        self.width = max(2, int(root.n_classes_)) if self.classifying else 2
        self.missing = None if sparse.issparse(X) else root._compute_missing_values_in_feature_mask(X)
        self.blank, self.state = root.tree_.__reduce__()[:2], root.tree_.__getstate__()
        self._columns: Columns | None = None
        self.checked: set[Any] = set()
        self._lock, self._local = threading.Lock(), threading.local()

    def columns(self, kernels: Any) -> Columns:
        """The ranked features."""
        with self._lock:
            if self._columns is None:
                (n, p), values, starts = self.X.shape, [], [np.zeros(1, np.int64)]
                ranks, gaps, step = np.empty((p, n), np.uint32), np.empty(p, bool), max(1, _COLUMNS_AT_ONCE // n)
                for first in range(0, p, step):
                    lines = np.array(self.X[:, first : first + step].T, order="C")
                    distinct, ends = np.empty(lines.size, np.float32), np.empty(len(lines) + 1, np.int64)
                    kernels.rank(Columns(ranks[first:], distinct, ends, gaps[first:]), lines, np.sort(lines, axis=1))
                    values.append(distinct[: ends[-1]].copy())
                    starts.append(ends[1:] + starts[-1][-1])
                self._columns = Columns(ranks, np.concatenate(values), np.concatenate(starts), gaps)
            return self._columns

    def workspace(self, kernels: Any, most_weight: int) -> tuple[Columns, Scratch, Array, Nodes]:
        """The ranked features, and this thread's memory for the kernel, with its table of nodes."""
        found = getattr(self._local, "workspace", None)
        if found is None or len(found[1].entropies) <= most_weight:
            columns, (n, p) = self.columns(kernels), self.X.shape
            scratch = Scratch.sized(n, p, int(np.diff(columns.starts).max()) + 1, self.width, most_weight)
            table, values = np.zeros(2 * n, self.state["nodes"].dtype), np.empty((2 * n, self.state["values"].shape[2]))
            nodes = Nodes(*(table[name] for name in FIELDS), values)  # type: ignore[call-arg]
            found = self._local.workspace = columns, scratch, table, nodes
        return found

    def tree_of(self, table: Array, values: Array, depth: int) -> Any:
        """The library's ``Tree``, with a copy of these nodes."""
        if "split_kind" in (table.dtype.names or ()):
            table["split_kind"] = np.where(table["left_child"] < 0, self.state["nodes"]["split_kind"][0], 0)
        tree = self.blank[0](*self.blank[1])
        tree.__setstate__(
            {**self.state, "max_depth": depth, "node_count": len(table), "nodes": table, "values": values}
        )
        return tree


class Grower:
    """Grows trees of one setting.

    Args:
        settings: The tree's parameters, where they differ from those of the plot's root.
        y: Class numbers or targets, as floats.
        weights: The rows' weights, if any.
        draws: The size of each tree's resample, or 0 for none.
        drawn_by_weight: Whether the weights are a resample's probabilities. Otherwise they multiply its counts.
        approximate: Whether the kernel may take targets that are not whole, rounded to about 12 digits.
    """

    def __init__(
        self,
        plot: Plot,
        settings: Mapping[str, Any],
        y: Array,
        weights: Array | None,
        draws: int = 0,
        drawn_by_weight: bool = False,
        approximate: bool = False,
    ) -> None:
        self.plot, self.y, self.draws, self.cumulative = plot, y, draws, _NO_PROBABILITIES
        self.attributes = {**vars(plot.root), **settings, "class_weight": None, "ccp_alpha": 0.0}
        self.weights, self.scale, self.rounded = weights, 1.0, False
        if draws and weights is not None and drawn_by_weight:
            self.cumulative, self.weights = np.cumsum(weights / np.sum(weights)), None
            self.cumulative /= self.cumulative[-1]
        self.limits = _limits(self.estimator(), *plot.X.shape)
        self.columns_tried = self.limits.columns
        self.rows = self._whole_numbers(approximate)
        self._compiler = COMPILERS[plot.width > 2]

    def estimator(self, **attributes: Any) -> Any:
        """A tree estimator with these further attributes."""
        tree = object.__new__(type(self.plot.root))
        tree.__dict__ = {**self.attributes, **attributes}
        return tree

    def grow(self, random_state: Any, to_come: int = 0) -> Any:
        """The ``Tree`` of a seed or a generator. ``to_come`` more will be asked for."""
        if self.rows is not None and (kernels := self._compiler.ready()):
            return self._checked_by_kernel(kernels, self.rows, random_state)
        started, tree = time.perf_counter(), self.by_library(random_state)
        if self.rows is not None:
            seconds = time.perf_counter() - started
            self._compiler.ready(seconds, seconds * to_come)
        return tree

    def by_library(self, random_state: Any, balanced: bool = False) -> Any:
        """The same from the library's builder. ``balanced`` weights the classes of the resample equally."""
        weights, n = self.weights, len(self.y)
        if self.draws:
            generator = _seeded(random_state)
            if len(self.cumulative):
                drawn = self.cumulative.searchsorted(generator.random_sample(self.draws), side="right")
            else:
                drawn = generator.randint(0, n, self.draws)
            counts = np.bincount(drawn, minlength=n).astype(float)
            weights = counts if weights is None else weights * counts
            if balanced:
                classes = self.y.astype(np.intp)
                sizes = np.bincount(classes, counts)
                weights = weights * (self.draws / (np.count_nonzero(sizes) * np.maximum(sizes, 1)))[classes]
        tree = self.estimator(random_state=_seeded(random_state))
        return tree._fit(self.plot.X, self.y, weights, False, self.plot.missing).tree_

    def _whole_numbers(self, approximate: bool) -> Rows | None:
        """Targets and weights for the kernel, if it can grow these trees."""
        plot, limits, y, n = self.plot, self.limits, self.y, len(self.y)
        weights = np.ones(n) if self.weights is None else self.weights
        if sparse.issparse(plot.X) or limits.criterion < 0 or self.attributes["max_leaf_nodes"] is not None:
            return None
        if (limits.at_random and plot.missing is not None) or plot.width > max(64, 2 * plot.X.shape[1]):
            return None
        if plot.classifying and plot.root.n_classes_ < 2:
            return None
        self.most_weight = total = int(self.draws * weights.max() if self.draws else weights.sum())
        if (
            weights.min() < 0
            or (weights % 1).any()
            or not 0 < total < (20 * n if limits.criterion == ENTROPY else 2**26)
        ):
            return None
        if not plot.classifying and ((y % 1).any() or total * np.abs(y).max() ** 2 >= _EXACT):
            if not approximate or limits.gain:
                return None
            self.rounded = True
            self.scale = 2.0 ** math.floor(math.log2(_EXACT / total / np.abs(y).max()))
        return Rows(np.rint(y * self.scale).astype(np.int64), weights.astype(np.int64))

    def _checked_by_kernel(self, kernels: Any, rows: Rows, random_state: Any) -> Any:
        """The first tree of each kind is grown both ways: once a process, or once a plot if the release is new."""
        kind = self.limits.criterion, self.limits.at_random, self.plot.missing is None, bool(self.draws)
        checked = self._compiler.checked if release_is_tested() else self.plot.checked
        if kind in checked or self.rounded:
            return self._by_kernel(kernels, rows, random_state)
        found = self._by_kernel(kernels, rows, copy.deepcopy(random_state)).__getstate__()
        expected = (tree := self.by_library(random_state)).__getstate__()
        if np.array_equal(found["values"], expected["values"]) and np.array_equal(found["nodes"], expected["nodes"]):
            checked.add(kind)
        else:
            self._compiler.distrust()
        return tree

    def _by_kernel(self, kernels: Any, rows: Rows, random_state: Any) -> Any:
        limits = self.limits
        columns, scratch, table, nodes = self.plot.workspace(kernels, self.most_weight * (limits.criterion == ENTROPY))
        if isinstance(random_state, np.random.RandomState):
            state = int(random_state.randint(0, LARGEST_SEED))
        else:
            counts = np.empty(len(self.y), np.int64)
            state = kernels.resample(int(random_state), self.draws, self.cumulative, counts)
            if self.draws:
                rows = Rows(rows.targets, counts if self.weights is None else counts * rows.weights)
        if limits.leaf_weight:
            limits = limits._replace(leaf_weight=limits.leaf_weight * float(rows.weights.sum()))
        count, depth = kernels.grow(columns, rows, state, limits, scratch, nodes)
        if self.scale != 1:
            nodes.values[:count] /= self.scale
            nodes.impurity[:count] /= self.scale**2
        return self.plot.tree_of(table[:count], nodes.values[:count, None], depth)


def _limits(tree: Any, n_rows: int, n_columns: int) -> Limits:
    """The settings as counts, but for ``leaf_weight``, which is still a share of the total weight."""

    def rows(value: Any) -> int:
        return int(value) if isinstance(value, numbers.Integral) else math.ceil(value * n_rows)

    tried = {"sqrt": math.sqrt(n_columns), "log2": math.log2(n_columns), None: n_columns}.get(tree.max_features)
    if tried is None:
        tried = tree.max_features * (1 if isinstance(tree.max_features, numbers.Integral) else n_columns)
    leaf_rows = rows(tree.min_samples_leaf)
    return Limits(
        criterion=CRITERIA.get(tree.criterion, -1),
        at_random=int(tree.splitter == "random"),
        columns=max(1, int(tried)),
        depth=int(tree.max_depth or LARGEST_SEED),
        split_rows=max(rows(tree.min_samples_split), 2 * leaf_rows),
        leaf_rows=leaf_rows,
        leaf_weight=float(tree.min_weight_fraction_leaf),
        gain=float(tree.min_impurity_decrease),
    )


_generators = threading.local()


def _seeded(random_state: Any) -> np.random.RandomState:
    """Seeding a generator again costs a twentieth of making one."""
    if isinstance(random_state, np.random.RandomState):
        return random_state
    if not hasattr(_generators, "own"):
        _generators.own = np.random.RandomState()
    _generators.own.seed(random_state)
    return _generators.own
