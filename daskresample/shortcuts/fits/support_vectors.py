"""Quick fits of ``SVC`` and ``SVR``: libsvm is handed a kernel matrix, which all values of ``C`` share.

libsvm works out each entry by itself, where a matrix product makes them all at once. It keeps the entries as float32,
so a difference in the last bit of a float64 seldom reaches the fit.
"""

from __future__ import annotations

import copy
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.evaluators.model_parts import draws_from_shared_state
from daskresample.shortcuts.fits.shared import Shared, settings_of

_MOST_ROWS = 5_000  # Their matrix is as large as libsvm's own cache.
# libsvm needs only the rows of the support vectors. For one fit of many narrow rows, that may be less work.
_FEW_ROWS, _MANY_COLUMNS = 2_000, 50
_ENTRIES_AT_ONCE = 1 << 17
MOST_SIZE = 1e6  # Of a row's squared length, times gamma or C.


def suits_threads(model: Any, fits: int, X: Any) -> bool:
    """libsvm solves outside the interpreter, but has one generator for the whole process."""
    return not draws_from_shared_state(model)


def _check_rounding(model: Any, X: Any) -> None:
    scale = {"linear": model.C, "rbf": model._gamma}.get(model.kernel, model._gamma * max(1, model.C))
    if scale * row_norms(X, squared=True).max() > MOST_SIZE or model.max_iter != -1:
        raise Decline("libsvm's own rounding decides the fit")


def _kernel_matrix(model: Any, X: Any, others: Any) -> Array:
    found, step = np.empty((X.shape[0], others.shape[0])), max(1, _ENTRIES_AT_ONCE // max(1, others.shape[0]))
    lengths, other_lengths = row_norms(X, squared=True), row_norms(others, squared=True)
    others = others.T.tocsr() if sparse.issparse(others) else others.T
    for first in range(0, len(found), step):
        part = found[first : first + step]
        part[:] = safe_sparse_dot(X[first : first + step], others, dense_output=True)
        if model.kernel == "rbf":
            np.exp(-model._gamma * (lengths[first : first + step, None] + other_lengths - 2 * part), out=part)
        elif model.kernel != "linear":
            part[:] = model._gamma * part + model.coef0
            part[:] = np.tanh(part) if model.kernel == "sigmoid" else part**model.degree
    return found


def _solve(
    model: Any, shared: Shared, X: Any, y: Array, weights: Array, kind: int, kernel: str, random_seed: int
) -> None:
    (n, p), is_sparse = X.shape, sparse.issparse(X)
    if not shared.candidates:
        raise Decline("the user keeps this model, so it is to be the library's to the last bit")
    if n > _MOST_ROWS or (n > _FEW_ROWS and p < _MANY_COLUMNS and shared.candidates < 3) or not np.all(weights > 0):
        raise Decline("a kernel matrix would not pay")
    _check_rounding(model, X)
    if is_sparse:
        X.sort_indices()
    shape = () if kernel == "linear" else (model._gamma, model.coef0, model.degree)
    key = (kernel, *shape, *((X.data, X.indices, X.indptr) if is_sparse else (X,)))
    matrix = shared.get(None, "kernel matrix", key, lambda: _kernel_matrix(model, X, X))

    def solved() -> dict[str, Any]:
        before = dict(vars(model))
        type(model)._dense_fit(model, matrix, y, weights, kind, "precomputed", random_seed)
        return {name: value for name, value in vars(model).items() if before.get(name, before) is not value}

    if kernel == "linear" and getattr(model, "probability", False) is not True:  # Grids often repeat it for each gamma.
        settings = (getattr(model, name, None) for name in ("C", "nu", "epsilon", "tol", "shrinking", "class_weight_"))
        vars(model).update(copy.deepcopy(shared.get(matrix, "fit", (kind, y, weights, *settings), solved)))
    else:
        solved()
    model.support_vectors_ = X[model.support_]
    if is_sparse:
        every = type(X)(np.ones(model.dual_coef_.shape))  # libsvm reads the zeros too.
        every.data[:] = model.dual_coef_.ravel()
        model.dual_coef_ = every


def _respond(method: str, model: Any, shared: Shared, X: Any) -> Array:
    vectors, coefficients = model.support_vectors_, model._dual_coef_
    if not (count := vectors.shape[0]):
        raise Decline("there are no support vectors")
    _check_rounding(model, X)
    twin = object.__new__(type(model))
    vars(twin).update(
        settings_of(model),
        kernel="precomputed",
        support_=np.arange(count, dtype=np.int32),
        support_vectors_=np.empty((0, 0)),
        shape_fit_=(count, count),
        _dual_coef_=coefficients.toarray() if sparse.issparse(coefficients) else coefficients,
    )
    step, respond = max(1, 8 * _ENTRIES_AT_ONCE // count), getattr(twin, method)
    parts = [respond(_kernel_matrix(model, X[at : at + step], vectors)) for at in range(0, X.shape[0], step)]
    return np.concatenate(parts)


SUPPORT_VECTORS = {
    f"_{layout}_{method}": _solve if method == "fit" else partial(_respond, f"_dense_{method}")
    for layout in ("dense", "sparse")
    for method in ("fit", "predict", "decision_function")
}
