"""Quick fits of decision trees, random forests and extra trees.

The library's own ``fit`` of a single root checks the input and gives the fitted attributes. Only the growing is ours.
"""

from __future__ import annotations

import copy
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.utils import check_array, check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import validate_data

from daskresample.core.cache import Cache
from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.core.sample import flat
from daskresample.shortcuts.fits.shared import Shared, settings_of
from daskresample.shortcuts.fits.trees.growers import LARGEST_SEED, Grower, TrainingSet, generator_of
from daskresample.shortcuts.fits.trees.inputs import CRITERIA
from daskresample.shortcuts.fits.trees.leaves import sum_of_leaves
from daskresample.shortcuts.fits.trees.pruning import pruned

_GROWTH = (
    *("criterion", "max_depth", "max_features", "max_leaf_nodes"),
    *("min_samples_split", "min_samples_leaf", "min_weight_fraction_leaf", "min_impurity_decrease"),
)
_WORK_PER_THREAD = 300_000  # Trees times rows times columns tried. With less, threads mostly wait for one another.
_SMALL_TABLE = 40_000  # One tree on fewer values takes less time than the Python around it.
_ROOT_ONLY = {"min_samples_split": LARGEST_SEED, "max_leaf_nodes": None, "ccp_alpha": 0.0, "random_state": 0}
_FITTED = ("_n_samples", "_n_samples_bootstrap", "_sample_weight")
_ONE_ROOT = {**_ROOT_ONLY, "n_estimators": 1, "oob_score": False, "n_jobs": None}


def is_plain_frame(X: Any) -> bool:
    """Whether this is a pandas frame whose columns all hold NumPy's own numbers."""
    return type(X) is pd.DataFrame and all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(X.dtypes))


def as_float32(X: Any, shared: Shared, sparse_format: str) -> Any:
    """Features as trees take them. The library looks at a frame's columns one by one, which is slow."""

    def convert() -> Any:
        if is_plain_frame(X):
            return X.to_numpy(np.float32)
        if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "biuf":
            return X.astype(np.float32, copy=False)
        return check_array(X, sparse_format, dtype=np.float32, ensure_all_finite=False, ensure_min_samples=0)

    return shared.get(X, f"float32 {sparse_format}", (), convert)


def suits_threads(model: Any, fits: int, X: Any) -> bool:
    """Whether a fit spends its time outside the interpreter."""
    return hasattr(model, "n_estimators") or math.prod(getattr(X, "shape", ())) > _SMALL_TABLE


def fit_tree(model: Any, shared: Shared, X: Any, y: Any, sample_weight: Any = None) -> None:
    """Fit a decision tree or an extra tree."""
    training, targets, weights, fitted = _checked(model, shared, X, y, sample_weight)
    grower = Grower(training, _growth(model), targets, weights, approximate=shared.approximate)
    seed = model.random_state
    seed = seed if isinstance(seed, int | np.integer) else check_random_state(seed)
    (tree,) = _trees(model, shared, grower, [seed], 4 * shared.candidates)
    vars(model).update(fitted, max_features_=grower.columns_tried, tree_=tree)


def fit_forest(model: Any, shared: Shared, X: Any, y: Any, sample_weight: Any = None) -> None:
    """Fit a random forest or extra trees."""
    if not model.bootstrap and model.oob_score:
        raise Decline("there are no out-of-bag rows")
    training, targets, weights, fitted = _checked(model, shared, X, y, sample_weight)
    draws = int(fitted["_n_samples_bootstrap"] or 0)
    grower = Grower(training, _growth(model), targets, weights, draws, "_sample_weight" in fitted, shared.approximate)
    if draws and getattr(model, "class_weight", None) == "balanced_subsample":
        grower.balance()
    seeds = generator_of(model.random_state).randint(LARGEST_SEED, size=model.n_estimators).tolist()
    trees = _trees(model, shared, grower, seeds, 4 * len(seeds))
    alike = {"ccp_alpha": model.ccp_alpha, "max_features_": grower.columns_tried}
    members = [
        grower.estimator(random_state=seed, tree_=tree, **alike) for seed, tree in zip(seeds, trees, strict=True)
    ]
    vars(model).update(fitted, estimator_=model.estimator, estimators_=members)
    if model.oob_score:
        unpacked = copy.copy(model)
        vars(unpacked).update({name: [fitted[name]] for name in ("classes_", "n_classes_") if name in fitted})
        unpacked._set_oob_score_and_attributes(
            training.X, targets[:, None], model.oob_score if callable(model.oob_score) else None
        )
        vars(model).update({name: value for name, value in vars(unpacked).items() if name.startswith("oob_")})


def _growth(model: Any) -> dict[str, Any]:
    return {name: getattr(model, name) for name in _GROWTH}


def _checked(
    model: Any, shared: Shared, X: Any, y: Any, weights: Any
) -> tuple[TrainingSet, Array, Array | None, dict[str, Any]]:
    """The training set, the targets and the weights that trees are given, and the model's fitted attributes."""
    if weights is not None and hasattr(model, "bootstrap") and np.asarray(weights).dtype == np.float32:
        raise Decline("the library draws its rows by these weights in their own precision")
    nullable = hasattr(getattr(y, "dtype", None), "numpy_dtype") and y.dtype.kind in "biu"  # Read as floats.
    y, weights = np.asarray(y, float if nullable else None), None if weights is None else np.asarray(weights, float)
    if y.ndim != 1 or (weights is not None and weights.shape != y.shape):
        raise Decline("the target is not one column")
    class_weight = getattr(model, "class_weight", None)

    def fit_root(matrix: Any, clean: bool) -> tuple[Any, dict[str, Any]]:
        twin, own = object.__new__(type(model)), settings_of(model)
        own = {name: value for name, value in own.items() if not name.endswith("_") and name not in _FITTED}
        vars(twin).update(own, **{name: value for name, value in _ONE_ROOT.items() if name in own})
        checks = {"check_input": False} if clean and y.dtype.kind in "biu" and hasattr(model, "splitter") else {}
        with config_context(skip_parameter_validation=True):
            root = getattr(twin.fit(matrix, y, sample_weight=weights, **checks), "estimators_", [twin])[0]
        if hasattr(X, "columns"):
            validate_data(twin, X, skip_check_array=True)
        return root, {name: value for name, value in vars(twin).items() if name not in own}

    def check() -> Any:
        matrix, classes = as_float32(X, shared, "csc"), np.unique(y) if is_classifier(model) else y[:0]
        finite = type(matrix) is np.ndarray and len(matrix) == len(y) and bool(np.isfinite(matrix).all())
        clean = finite and matrix.size > 0 and _is_plain_target(y, classes) and criterion is True
        fit = partial(fit_root, matrix, clean)
        if clean and weights is None and class_weight is None and 2 * len(classes) < len(y):
            # The library would find nothing else in these rows than in those of another fold.
            names = tuple((type(name), name) for name in getattr(X, "columns", ()))
            alike = (type(model), *map(repr, settings), matrix.shape, names, y.dtype, tuple(classes.tolist()))
            root, fitted = shared.call.get("roots", Cache).get(alike, fit)
        else:
            root, fitted = fit()
        targets = np.searchsorted(classes, y) if len(classes) else y
        total = fitted.get("_sample_weight", weights)
        per_resample = class_weight == "balanced_subsample" and model.bootstrap
        if "_sample_weight" not in fitted and class_weight is not None and not per_resample:
            by_class = compute_sample_weight("balanced" if isinstance(class_weight, str) else class_weight, y)
            total = by_class if weights is None else weights * by_class
        return TrainingSet(matrix, root, finite), np.array(targets, dtype=float), total, fitted

    settings = [getattr(model, name, None) for name in ("splitter", "bootstrap", "max_samples")]
    criterion = model.criterion in CRITERIA or model.criterion  # Others have checks of their own.
    try:
        return shared.get(X, "training", (type(model), y, weights, class_weight, criterion, *settings), check)
    except (TypeError, ValueError) as error:
        raise Decline("the library refuses this input, and its own fit says why") from error


def _is_plain_target(y: Array, classes: Array) -> bool:
    """Whether the library is sure to accept it: whole numbers, text as classes, or finite numbers as a regression's."""
    if y.dtype.kind == "f":
        return bool(not len(classes) and np.isfinite(y).all())
    return y.dtype.kind in "biu" or set(map(type, classes.tolist())) == {str}


def _trees(model: Any, shared: Shared, grower: Grower, seeds: list[Any], to_come: int) -> list[Any]:
    """Each seed's tree. One from the last candidate serves if only the depth limit differs, and neither was reached."""
    depth, key = grower.limits.depth, (grower.limits._replace(depth=0), model.criterion, model.max_leaf_nodes, seeds[0])
    known: dict[Any, tuple[int, Any]] = {}
    if not isinstance(seeds[0], np.random.RandomState):
        known = shared.get(grower.training, "trees", key, dict)

    def serves(limit: int, tree: Any) -> bool:
        return limit == depth or tree.max_depth < min(limit, depth)

    wanted, lock = [seed for seed in seeds if seed not in known or not serves(*known[seed])], threading.Lock()
    threads = min(max(shared.threads, effective_n_jobs(getattr(model, "n_jobs", None) or 1)), len(wanted))
    if grower.rows is not None:
        threads = min(threads, 1 + len(wanted) * len(grower.y) * grower.columns_tried // _WORK_PER_THREAD)

    def next_seeds() -> list[Any]:
        with lock:  # Threads take ever fewer, so as to end together.
            count = min(grower.batch, len(wanted) if threads < 2 else 4 + len(wanted) // (2 * threads))
            some, wanted[:] = wanted[:count], wanted[count:]
            return some

    def work() -> None:
        while some := next_seeds():
            known.update({seed: (depth, tree) for seed, tree in zip(some, grower.grow(some, to_come), strict=True)})

    with ThreadPoolExecutor(threads - 1) if threads > 1 else nullcontext() as pool:
        others = [pool.submit(work) for _ in range(threads - 1)] if pool else []
        try:
            work()
        finally:
            wanted.clear()  # An interrupt stops the other threads too.
    for other in others:
        other.result()
    trees = [known[seed][1] for seed in seeds]
    return [_prune(grower, tree, model.ccp_alpha) for tree in trees] if model.ccp_alpha else trees


def _prune(grower: Grower, tree: Any, alpha: float) -> Any:
    if grower.attributes["max_leaf_nodes"] is None and (found := pruned(grower.training, tree, alpha)) is not None:
        return found
    estimator = grower.estimator(tree_=tree, ccp_alpha=alpha)
    estimator._prune_tree()
    return estimator.tree_


def _mean_of_leaves(model: Any, shared: Shared, X: Any) -> Array:
    """By row and class, or in one column for a regression."""
    members = getattr(model, "estimators_", [model])
    if getattr(model, "n_outputs_", None) != 1:
        raise Decline("the model is not fitted to one column")
    try:
        matrix = as_float32(X, shared, "csr")
    except (TypeError, ValueError) as error:
        raise Decline("the library refuses this input") from error
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if not matrix.shape[0] or not (np.isfinite(values).all() or _takes_missing(members[0], matrix)):
        raise Decline("the library refuses this input")
    if hasattr(model, "feature_names_in_") or type(X) is not np.ndarray or X.shape[1] != model.n_features_in_:
        fitted_on = model.n_features_in_, getattr(model, "feature_names_in_", None)
        shared.get(X, "names", fitted_on, lambda: validate_data(model, X, reset=False, skip_check_array=True) is X)

    def mean() -> Array:
        return sum_of_leaves([member.tree_ for member in members], matrix) / len(members)

    return shared.get(matrix, "leaves", (members if len(members) > 1 else members[0].tree_,), mean).copy()


def _takes_missing(tree: Any, matrix: Any) -> bool:
    return isinstance(matrix, np.ndarray) and tree._support_missing_values(matrix) and not np.isinf(matrix).any()


def predict(model: Any, shared: Shared, X: Any) -> Array:
    """Labels or values, without the library's task for each tree."""
    values = _mean_of_leaves(model, shared, X)
    return model.classes_.take(values.argmax(axis=1)) if hasattr(model, "classes_") else flat(values)


METHODS = {"predict": predict, "predict_proba": _mean_of_leaves}
TREE, FOREST = {"fit": fit_tree, **METHODS}, {"fit": fit_forest, **METHODS}
