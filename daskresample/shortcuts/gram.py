"""Least-squares and ridge coefficients from each resample's weighted Gram matrix.

The features are first turned into a basis in which the Gram matrix of all the data, with any penalty, is the
identity. A resample's is then near it, so forming it squares no large condition number.
"""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Partial
from daskresample.core.rows import Array
from daskresample.evaluators.refit import ModelStatistic
from daskresample.evaluators.replicate import Replicate
from daskresample.schemes.resamples import Resamples
from daskresample.schemes.residuals import NewErrors
from daskresample.shortcuts.kernels.evaluator import Fast
from daskresample.shortcuts.kernels.totals import Effort, count_tables, totals_kernel

_MOST_PRODUCTS = 1 << 23
_LEAST_EIGENVALUE = 1e-4
_LEAST_SPREAD = 1e-7


class FastRefit(Fast):
    """Adds what the plain refits say of each model."""

    def evaluate(self, data: ModelStatistic, scheme: Resamples, batch: Batch) -> Partial:
        if not (partial := super().evaluate(data, scheme, batch)):
            return partial
        slopes = partial["values"][:, int(data.fitter.template.fit_intercept) :]
        return {**partial, "sizes": np.count_nonzero(slopes, axis=1), "others": np.full(len(slopes), None)}


def for_model(bound_statistic: ModelStatistic, scheme: Resamples, plain: Any) -> tuple[str, Fast]:
    """The shortcut's name and evaluator."""
    if bound_statistic.extract is not None:
        raise Decline("extract needs each fitted model")
    if isinstance(scheme, NewErrors):
        raise Decline("the residual bootstrap changes the target")
    penalty, cutoff = _read_model(bound_statistic.fitter.template)
    X, y = _read_data(bound_statistic)
    weights = bound_statistic.sample.weights if bound_statistic.fitter.weight_keyword else None
    effort, width = Effort.of(scheme), (X.shape[1] + 2) ** 2
    kernel = _Coefficients(X, y, weights, bool(bound_statistic.fitter.template.fit_intercept), penalty, cutoff)
    kernel.bind(scheme, effort.compiling)
    cost = effort.seconds + width * (3e-11 * len(X) + 3e-8)
    evaluator = (
        Fast(plain, kernel, cost, width)
        if isinstance(plain, Replicate)
        else FastRefit(Replicate(), kernel, cost, width)
    )
    return "weighted Gram matrices", evaluator


def _read_model(model: Any) -> tuple[float, float]:
    """The penalty, and the ratio of singular values under which a refit stops being the exact solution."""
    from sklearn.linear_model import LinearRegression, Ridge

    if type(model) not in (LinearRegression, Ridge):
        raise Decline("only LinearRegression and Ridge have a kernel")
    if model.positive:
        raise Decline("positive=True has no closed form")
    if type(model) is LinearRegression:
        return 0.0, max(2 * model.tol, _LEAST_SPREAD)
    if model.solver not in ("auto", "cholesky", "svd") or not isinstance(model.alpha, numbers.Real):
        raise Decline("Ridge needs one alpha and an exact solver")
    return float(model.alpha), _LEAST_SPREAD


def _read_data(bound_statistic: ModelStatistic) -> tuple[Array, Array]:
    X, y = bound_statistic.sample.X, bound_statistic.sample.target
    if sparse.issparse(X) or any("Sparse" in str(dtype) for dtype in getattr(X, "dtypes", ())):
        raise Decline("sparse features are fitted by an iterative solver")
    X = np.asarray(X)
    if X.dtype in (np.float32, np.float16) or y.ndim != 1 or X.shape[1] >= len(X):
        raise Decline("the kernel needs double precision, one target and more rows than features")
    return X.astype(float, copy=False), y.astype(float, copy=False)


class _Coefficients:
    """The kernel. It gives NaN for a draw that is near singular, or in which a coefficient may be exactly 0."""

    def __init__(
        self, X: Array, y: Array, weights: Array | None, intercept: bool, penalty: float, cutoff: float
    ) -> None:
        p, self._intercept = X.shape[1], intercept
        self._x_mean, self._y_mean = (np.average(part, axis=0, weights=weights) * intercept for part in (X, y))
        roots = np.ones((len(X), 1)) if weights is None else np.sqrt(weights)[:, None]
        centred = (X - self._x_mean) * roots
        triangle = np.linalg.qr(np.vstack([centred, np.sqrt(penalty) * np.eye(p)]), mode="r")
        singular = np.linalg.svd(triangle, compute_uv=False)
        if not singular[-1] > cutoff * singular[0]:
            raise Decline("the features are collinear, or differ too much in size")
        self._least_ratio = max((cutoff * singular[0] / singular[-1]) ** 2, _LEAST_EIGENVALUE)
        self._basis, self._sizes = np.linalg.inv(triangle), np.linalg.norm(triangle, axis=0)
        self._penalty = penalty * self._basis.T @ self._basis
        self._terms = np.column_stack([roots, centred @ self._basis, (y - self._y_mean)[:, None] * roots])

    def bind(self, scheme: Resamples, compiling: bool) -> None:
        """Fix the draws. Where each row's products fit in memory, one matrix product makes many Gram matrices."""
        self._scheme, self._compiling, self._totals = scheme, compiling, None
        left, right = np.triu_indices(self._terms.shape[1])
        if len(self._terms) * len(left) <= _MOST_PRODUCTS:
            self._totals = totals_kernel(scheme, self._terms[:, left] * self._terms[:, right], compiling)
            self._places = np.zeros((self._terms.shape[1],) * 2, dtype=np.intp)
            self._places[left, right] = self._places[right, left] = np.arange(len(left))

    def __call__(self, draws: range) -> Array:
        grams = self._grams(draws)
        means = grams[:, 0, 1:] / grams[:, :1, 0] * self._intercept
        grams = grams[:, 1:, 1:] - means[:, :, None] * grams[:, :1, 1:]
        matrices = np.nan_to_num(grams[:, :-1, :-1] + self._penalty, copy=False)
        sure, solved = self._well_posed(matrices), np.full((len(grams), len(self._basis)), np.nan)
        solved[sure] = np.linalg.solve(matrices[sure], grams[sure, :-1, -1:])[..., 0]
        slopes = solved @ self._basis.T
        effects = np.abs(slopes) * self._sizes
        slopes[effects.min(axis=1) <= 1e-13 * effects.max(axis=1)] = np.nan
        if not self._intercept:
            return slopes
        intercepts = self._y_mean + means[:, -1] - (means[:, :-1] * solved).sum(axis=1) - slopes @ self._x_mean
        return np.column_stack([intercepts, slopes])

    def _grams(self, draws: range) -> Array:
        if self._totals is not None:
            return self._totals(draws).take(self._places, axis=1)
        tables = count_tables(self._scheme, draws, self._compiling)
        return np.array([self._gram(self._scheme.units.spread(counts)) for table in tables for counts in table])

    def _gram(self, counts: Array) -> Array:
        rows = np.flatnonzero(counts)
        terms = self._terms[rows] * np.sqrt(counts[rows], dtype=float)[:, None]
        return np.asarray(terms.T @ terms)

    def _well_posed(self, matrices: Array) -> Array:
        """The distance from the identity bounds the eigenvalues, which settles most draws without finding them."""
        away = matrices - np.eye(matrices.shape[1])
        distances = np.sqrt(np.einsum("ijk,ijk->i", away, away))
        sure = 1 - distances > self._least_ratio * (1 + distances)
        values = np.linalg.eigvalsh(matrices[~sure])
        sure[~sure] = values[:, 0] > np.maximum(self._least_ratio * values[:, -1], _LEAST_EIGENVALUE)
        return np.asarray(sure)
