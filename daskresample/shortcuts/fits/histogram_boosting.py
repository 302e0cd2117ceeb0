"""Quick fits of ``HistGradientBoosting`` models: the library's own rounds, with each tree from the kernel.

On a table of ordinary size the library spends most of its time on the Python around each node.
"""

from __future__ import annotations

import math
import time
from functools import partial
from typing import Any

import numpy as np
import sklearn
from sklearn.ensemble._hist_gradient_boosting import gradient_boosting, grower

from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import rebound
from daskresample.shortcuts.fits.boosters import by_rounds
from daskresample.shortcuts.fits.shared import Shared
from daskresample.shortcuts.fits.trees.compiler import COMPILER, NODES_TO_CHECK, rounds_alike
from daskresample.shortcuts.fits.trees.inputs import GROWING_NODE, GROWN_NODE, Bins, LeafLimits

_MOST_VALUES = 500_000  # On a larger table the Python counts for little.
# With more bins and values for each leaf, the library is as fast: on one thread, and where it has several.
_MOST_WORK, _MOST_BESIDE_THREADS = 16_000, 5_000
_MOST_SUMS = 1 << 21  # Leaves times bins.
_MOST_LEAVES = 1 << 10
_PLAIN: dict[str, Any] = {"monotonic_cst": None, "interaction_cst": None, "max_features": 1.0}
_SMOOTH_LOSSES = ("log_loss", "squared_error", "poisson", "gamma")
_NO_CATEGORIES = np.zeros((0, 8), np.uint32)


def _is_covered(model: Any, X: Any) -> bool:
    """Whether the kernel can grow this model's trees."""
    plain = all(np.array_equal(getattr(model, name), value) for name, value in _PLAIN.items())
    named = model.categorical_features is not None and not isinstance(model.categorical_features, str)
    kinds = getattr(X, "dtypes", ()) if hasattr(X, "columns") else ()
    typed = any(str(kind).lower().startswith(("categor", "enum")) for kind in kinds)
    small = math.prod(getattr(X, "shape", [math.inf])) <= _MOST_VALUES
    return plain and small and not (named or typed) and model.loss in _SMOOTH_LOSSES and rounds_alike()


def suits_threads(model: Any, fits: int, X: Any) -> bool:
    """Only with the kernel does a fit spend its time outside the interpreter."""
    return _is_covered(model, X)


class _Grower:
    """Stands in for the library's grower of each tree of one fit."""

    total_apply_split_time = total_find_split_time = total_compute_hist_time = 0.0

    def __init__(self, model: Any) -> None:
        self._model = model
        self._serves: bool | None = None
        self._library: Any = None

    def start(self, **given: Any) -> _Grower:
        self._given = given
        self._serves = self._set_up() if self._serves is None else self._serves
        return self

    def grow(self) -> None:
        self._library, started = None, time.perf_counter()
        self._tree = self._by_kernel(kernels) if self._serves and (kernels := COMPILER.ready()) else None
        if self._tree is None or COMPILER.checked["histograms"] < NODES_TO_CHECK:
            self._library = grower.TreeGrower(**self._given)
            self._library.grow()
        if self._serves and self._tree is None:
            seconds = time.perf_counter() - started
            COMPILER.ready(seconds, seconds * 4 * self._model.max_iter)

    def make_predictor(self, binning_thresholds: Any) -> Any:
        if self._library is None:
            return grower.TreePredictor(self._tree, _NO_CATEGORIES.copy(), _NO_CATEGORIES.copy())
        predictor = self._library.make_predictor(binning_thresholds)
        if self._tree is not None:
            COMPILER.checked["histograms"] += len(self._tree)
            if not np.array_equal(self._tree, predictor.nodes):
                COMPILER.distrust()
        return predictor

    def add_to(self, predictions: Array, _: Any, threads: int) -> None:
        """Move each training row's prediction by the value of its leaf."""
        if self._library is None:
            predictions += self._steps
        else:
            gradient_boosting._update_raw_predictions(predictions, self._library, threads)

    def _set_up(self) -> bool:
        """Lay out the table and the kernel's working memory, if the kernel is to grow this fit's trees."""
        model, given = self._model, self._given
        binned, sizes = given["X_binned"], given["n_bins_non_missing"]
        starts = np.r_[0, np.cumsum(sizes + 1, dtype=np.int64)]
        depth, rows = int(model.max_depth or len(binned)), int(model.min_samples_leaf)
        leaves = int(model.max_leaf_nodes or 1 + min(len(binned) // rows, 2 ** min(depth, 30)))
        if leaves > _MOST_LEAVES or leaves * int(starts[-1]) > _MOST_SUMS or np.any(given["is_categorical"]):
            return False
        if starts[-1] + binned.size / (3 * leaves) > (_MOST_WORK if given["n_threads"] == 1 else _MOST_BESIDE_THREADS):
            return False
        lines = np.ascontiguousarray(np.minimum(binned, sizes) + starts[:-1].astype(np.uint32), np.uint32)
        thresholds = np.concatenate([np.r_[own, np.inf, np.inf] for own in model._bin_mapper.bin_thresholds_])
        self._bins = Bins(lines, starts, np.array(given["has_missing_values"], np.int64), thresholds)
        penalty, rate = float(model.l2_regularization), float(model.learning_rate)
        self._limits = LeafLimits(leaves, depth, rows, penalty, rate, sklearn.__version__.startswith("1.9."))
        # The library takes a tree's totals from the first column's histogram, so they are added up as the kernel's are.
        self._first_column = binned[:, 0].astype(np.intp)
        if not self._limits.before_1_10:
            self._first_column[1 : len(binned) & -4 : 2] += given["n_bins"]
        self._room = np.empty(2 * leaves, GROWING_NODE), np.zeros((leaves + 1, starts[-1], 3))
        self._steps, self._ones = np.empty(len(lines)), np.ones(len(lines), np.float32)
        return True

    def _by_kernel(self, kernels: Any) -> Array | None:
        """The table of nodes, unless a tie leaves it to the library."""
        given, tree = self._given, np.zeros(2 * self._limits.leaves, GROWN_NODE)
        terms = given["gradients"], given["hessians"] if len(given["hessians"]) > 1 else self._ones
        halves = (np.bincount(self._first_column, own, 2 * given["n_bins"]).reshape(2, -1) for own in terms)
        totals = tuple((one + other).sum() for one, other in halves)
        count = kernels.grow_leaves(self._bins, *terms, totals, self._limits, *self._room, tree, self._steps)
        return tree[:count].copy() if count else None


def _own_fit(model: Any, X: Any, *arguments: Any, **keywords: Any) -> None:
    own = _Grower(model)
    names = {"TreeGrower": own.start, "_update_raw_predictions": own.add_to} if _is_covered(model, X) else {}
    rebound(model.__class__.fit, **names)(model, X, *arguments, **keywords)


def _shorten(model: Any, rounds: int) -> None:
    model._predictors = model._predictors[:rounds]
    model.train_score_ = model.train_score_[: rounds + 1]
    model.validation_score_ = model.validation_score_[: rounds + 1]


def _fit(model: Any, shared: Shared, X: Any, y: Any, sample_weight: Any = None, **stopping: Any) -> None:
    """Rounds are not shared where the caller gives the rows to stop by."""
    by_rounds(
        "max_iter",
        _shorten,
        model,
        Shared() if stopping else shared,
        X,
        y,
        sample_weight,
        partial(_own_fit, **stopping),
    )


HISTOGRAM = {"fit": _fit}
