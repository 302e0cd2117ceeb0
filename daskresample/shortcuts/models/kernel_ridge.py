"""``KernelRidge``: each draw solves (K + alpha I) c = y."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import lapack
from sklearn.metrics.pairwise import pairwise_kernels

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Target
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.fits.support_vectors import MOST_SIZE
from daskresample.shortcuts.locks import SKLEARN
from daskresample.shortcuts.models.solver import DrawByDraw, Task, Traits
from daskresample.shortcuts.predictions import Predictions, from_values, stack
from daskresample.shortcuts.table import Table

_MAX_CONDITION = 1e9
# Where each draw has a kernel of its own, only a small one costs much less than a refit.
_MOST_ROWS_ALONE = 400


class KernelRidge(DrawByDraw):
    """On a fixed table, one inverse A = (K + alpha I)⁻¹ serves every fold: its residuals are A_SS⁻¹ c_S for rows S."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        model = estimators[0]
        if np.size(model.alpha) != 1:
            raise Decline("each output has a penalty of its own")
        self._alpha, self._metric = np.ravel(model.alpha)[0], model.kernel
        self._settings = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
        self._first: tuple[Table, Target, Array] | None = None

    def assess(self, table: Table, one_out: bool) -> Traits:
        seconds, width = (2e-8, 4) if one_out else (2e-4 + 2e-12 * table.n_rows**3, table.n_rows)
        return Traits(seconds, width, stacks_targets=True)

    def leave_one_out(self, features: Features) -> Predictions | None:
        if not features.fixed:
            return None
        table, target = features.table, features.draws.target
        if self._first is None:  # This is sent to the workers, so that none factorises the kernel again.
            self._first = table, target, self._held_out(table, target)
        known = self._first[0] is table and self._first[1] is target
        values = self._first[2] if known else self.prepared.get((table, target), lambda: self._held_out(table, target))
        return from_values(values[features.draws.left_out][None])

    def _held_out(self, table: Table, target: Target) -> Array:
        y, roots, kernel = target.values[0], self._roots(table.n_rows), self._kernel(table.features)
        weightless = roots[:, 0] == 0
        onlookers = kernel[weightless]
        factor = self._factor(kernel, roots)
        inverse_root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        duals = inverse_root.T @ (inverse_root @ (roots * y))
        values = y - duals / (roots * np.einsum("ij,ij->j", inverse_root, inverse_root)[:, None])
        values[weightless] = onlookers @ (roots * duals)
        return np.asarray(values)

    def fit(self, features: Features) -> Predictions:
        draws, table = features.draws, features.table
        if not features.fixed:
            if table.n_rows > _MOST_ROWS_ALONE or self._metric == "precomputed":
                raise Decline("each fold's scaler changes every entry of the kernel matrix")
            return super().fit(features)
        kernel, parts = self.prepared.get(table, lambda: self._kernel(table.features)), []
        for draw, counts in enumerate(draws.counts):
            tested, y = slice(None) if draws.tested is None else draws.tested[draw], draws.target.of(draw)
            lacking = np.flatnonzero(counts == 0)
            downdate = self.task.weights is None and counts.max() == 1 and 0 < 3 * len(lacking) < len(counts)
            values = self._downdated(table, kernel, y, lacking) if downdate else self._solved(kernel, y, counts)
            parts.append(from_values(values[tested][None]))
        return stack(parts, axis=1)

    def fit_one(self, X: Array, y: Array, train: Array, tested: Array | slice) -> Predictions:
        return from_values(self._solved(self._kernel(X), y, np.bincount(train, minlength=len(X)))[tested][None])

    def _downdated(self, table: Table, kernel: Array, y: Array, lacking: Array) -> Array:
        def invert() -> Array:
            lower = lapack.dpotri(self._factor(kernel.copy(), self._roots(len(y))), lower=True, overwrite_c=True)[0]
            return np.asarray(lower + np.tril(lower, -1).T)

        inverse = self.prepared.get((table, "inverse"), invert)
        duals, lines = inverse @ y, inverse[lacking]
        residuals = np.linalg.solve(lines[:, lacking], duals[lacking])
        values = y - self._alpha * (duals - lines.T @ residuals)
        values[lacking] = y[lacking] - residuals
        return np.asarray(values)

    def _solved(self, kernel: Array, y: Array, counts: Array) -> Array:
        rows = np.flatnonzero(counts)
        roots, lines = (self._roots(len(y)) * np.sqrt(counts)[:, None])[rows], kernel[rows]
        duals = lapack.dpotrs(self._factor(lines[:, rows], roots), roots * y[rows], lower=True)[0]
        return np.asarray(lines.T @ (roots * duals))

    def _roots(self, n_rows: int) -> Array:
        return np.ones((n_rows, 1)) if self.task.weights is None else np.sqrt(self.task.weights)[:, None]

    def _kernel(self, X: Array) -> Array:
        if self._metric == "precomputed":
            if X.shape != X.T.shape or np.abs(X - X.T).max() > 1e-14 * np.abs(X).max():
                raise Decline("the precomputed kernel is not symmetric")
            return X.copy()
        if self._metric == "rbf" and (self._settings["gamma"] or 1 / X.shape[1]) * np.vecdot(X, X).max() > MOST_SIZE:
            raise Decline("the features are so large that the kernel's own rounding decides the fit")
        try:
            with SKLEARN:
                return np.asarray(pairwise_kernels(X, metric=self._metric, filter_params=True, **self._settings))
        except (TypeError, ValueError) as error:
            raise Decline(f"the kernel refused the data: {error}") from None

    def _factor(self, kernel: Array, roots: Array) -> Array:
        """The lower Cholesky factor of the weighted and penalised kernel, in the kernel's own memory."""
        kernel *= roots
        kernel *= roots.T
        np.einsum("ii->i", kernel)[...] += self._alpha
        norm = lapack.dlange("1", kernel.T)
        factor, failed = lapack.dpotrf(kernel.T, lower=True, overwrite_a=True)
        if failed or not lapack.dpocon(factor, norm, uplo="L")[0] * _MAX_CONDITION > 1:
            raise Decline("the penalised kernel matrix is not safely positive definite")
        return np.asarray(factor)
