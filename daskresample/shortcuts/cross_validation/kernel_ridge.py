"""``KernelRidge``: a held-out residual is the row's dual coefficient over its entry of the inverse's diagonal."""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack
from sklearn.metrics.pairwise import pairwise_kernels

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.solver import Answer, Solver, from_values

_MAX_CONDITION = 1e9


class KernelRidge(Solver):
    """One factorisation gives every prediction, so only those are kept and the kernel matrix never travels."""

    seconds = 2e-8

    def __init__(self, case: Case) -> None:
        alpha = np.ravel(case.estimator.alpha)
        if case.scaling is not None:
            raise Decline("each fold's scaler changes every entry of the kernel matrix")
        if alpha.size != 1:
            raise Decline("each output has a penalty of its own")
        self._target, outputs = case.target, case.target.reshape(len(case.target), -1)
        self.width = outputs.shape[1]
        kernel, roots = _kernel(case), np.sqrt(case.row_weights)[:, None]
        weightless = roots[:, 0] == 0
        onlookers = kernel[weightless]
        kernel *= roots
        kernel *= roots.T
        kernel.flat[:: len(kernel) + 1] += alpha[0]
        inverse_root = _inverse_root(kernel)
        duals = inverse_root.T @ (inverse_root @ (roots * outputs))
        self._values = outputs - duals / (roots * np.einsum("ij,ij->j", inverse_root, inverse_root)[:, None])
        self._values[weightless] = onlookers @ (roots * duals)

    def without_each(self, rows: Array) -> Answer:
        return from_values(self._values[rows], np.ones(len(rows), dtype=bool), self._target)


def _kernel(case: Case) -> Array:
    model, X = case.estimator, case.features
    if model.kernel == "precomputed":
        if X.shape != X.T.shape or np.abs(X - X.T).max() > 1e-14 * np.abs(X).max():
            raise Decline("the precomputed kernel is not symmetric")
        return X.copy()
    settings = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
    try:
        return np.asarray(pairwise_kernels(X, metric=model.kernel, filter_params=True, **settings))
    except (TypeError, ValueError) as error:
        raise Decline(f"the kernel refused the data: {error}") from None


def _inverse_root(matrix: Array) -> Array:
    """The inverse of the lower Cholesky factor, in the matrix's own memory."""
    norm = lapack.dlange("1", matrix.T)
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed or not lapack.dpocon(factor, norm, uplo="L")[0] * _MAX_CONDITION > 1:
        raise Decline("the penalised kernel matrix is not safely positive definite")
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])
