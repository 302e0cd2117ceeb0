"""Exact leave-one-out of least squares and ridge, from the cross-products of all the rows."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from daskresample.collections.fits import Fit, Responses, as_labels
from daskresample.collections.steps import FitFeatures
from daskresample.collections.summaries import Summary, principal_axes
from daskresample.core.rows import Array

_LEAST_REMAINDER = 1e-9
_SLOW_CONTRACTION = 0.2
# The gap allowed between the model's own fit and the exact one: a share of a residual, or else of the target.
_MOST_GAP, _NO_GAP = 0.02, 1e-4


class LeaveOneOutFit(Fit):
    """Predicts each row from the fit without it.

    For a centred row x with target y and weight w, leaving it out takes p x xᵀ from M = XᵀWX + alpha D, where
    p = w r and r = W / (W - w). With u = M⁻¹x, Sherman and Morrison's formula gives
    x·β = (XᵀWy·u - p y x·u) / (1 - p x·u). D is 1, or behind a scaler the variance without the row over that with it.

    Args:
        model: As fitted on all the rows.
    """

    estimator = None

    def __init__(self, model: Any, features: FitFeatures, summary: Summary, centre: Array) -> None:
        width, self.features, self._intercept = len(centre), features, bool(model.fit_intercept)
        self._alpha, self._weight, self._count = float(getattr(model, "alpha", 0)), summary.weight, summary.count
        matrix, mean, self._mean_y = features.matrix(), features.of(summary.mean), summary.mean[width:, None]
        gram = matrix @ summary.scatter[:width, :width] @ matrix.T
        self._cross = summary.scatter[width:, :width] @ matrix.T
        self._origin = (matrix @ (centre - summary.mean[:width]))[:, None]
        if not self._intercept:
            gram += summary.weight * np.outer(mean, mean)
            self._cross += summary.weight * self._mean_y * mean
            self._origin, self._mean_y = self._origin + mean[:, None], 0 * self._mean_y
        self._matrix = gram + self._alpha * np.eye(len(gram))
        values, vectors, lengths = principal_axes(self._matrix)
        root = vectors[:, values > 0] / np.sqrt(values[values > 0]) / np.where(lengths > 0, lengths, np.inf)[:, None]
        self._inverse = root @ root.T
        self._check_exact(model, gram, summary.scatter.diagonal()[width:], summary.mean[width:])
        self._damping = self._alpha * np.linalg.norm(self._inverse, 2)
        squares = summary.plain_squares[features.index] * features.scale**2
        scaled = np.array([feature.scaler == "StandardScaler" for feature in features.each]) & (squares > 0)
        self._units = np.where(scaled & (self._alpha > 0), 1 / np.where(squares > 0, squares, 1), 0)[:, None]
        self._plain_origin = (matrix @ (centre - summary.plain_mean[:width]))[:, None]

    def _check_exact(self, model: Any, gram: Array, squares: Array, means: Array) -> None:
        """Refuse a model that stops early, as on a sparse matrix, or drops small singular values."""
        exact, totals = self._cross @ self._inverse, squares + self._weight * means**2 * (not self._intercept)
        gaps, residuals = exact - model.coef_, totals - np.vecdot(exact, 2 * self._cross - exact @ gram)
        if (np.vecdot(gaps @ gram, gaps) > np.maximum(_MOST_GAP**2 * residuals, _NO_GAP**2 * totals))[
            squares > 0
        ].any():
            raise ValueError(
                "On Dask collections leave-one-out needs a model that reaches the exact solution. Got a "
                f"{type(model).__name__} that stops short of it on these columns. Scale the numbers, give "
                "OneHotEncoder sparse_output=False, lower tol, or use cross_validate(cv=10)."
            )

    def respond(self, block: Array, weights: Array | None, kinds: Collection[str]) -> Responses:
        x = block[self.features.index]
        x *= self.features.scale[:, None]
        changes = self._changes(x) if self._units.any() else None
        x += self._origin
        u = self._inverse @ x if changes is None else self._solve(x, changes)
        own = 1.0 if weights is None else weights
        reach = self._weight / (self._weight - own) if self._intercept else 1.0
        y, leverage = block[-len(self._cross) :] - self._mean_y, own * reach * np.einsum("ji,ji->i", x, u)
        if not leverage.max() < 1 - _LEAST_REMAINDER:
            raise ValueError(
                "Leave-one-out needs the other rows to determine each row's prediction. Got a row that alone has some "
                "level or column. Merge rare levels, or use Ridge, or cross_validate(cv=10)."
            )
        return as_labels(self._mean_y - (reach - 1) * y + reach * (self._cross @ u - leverage * y) / (1 - leverage))

    def _changes(self, x: Array) -> Array:
        """D - 1 for each row. A column that only this row varies gets no weight, whatever its penalty."""
        ratio = self._count / (self._count - 1)
        changes = (x + self._plain_origin) ** 2
        changes *= -(ratio**2) * self._units
        changes += (ratio - 1) * (self._units > 0)
        changes[changes < _LEAST_REMAINDER - 1] = 0
        return np.asarray(changes)

    def _solve(self, x: Array, changes: Array) -> Array:
        """Iterate u = M⁻¹(x - alpha (D - 1) u) with the M of all the rows, and solve outright where that is slow."""
        u, rates = self._inverse @ x, self._damping * np.abs(changes).max(axis=0)
        slow = rates > _SLOW_CONTRACTION
        rate = error = rates.max(where=~slow, initial=0)
        while error > 1e-13:
            u, error = self._inverse @ (x - self._alpha * changes * u), error * rate
        for row in np.flatnonzero(slow):
            u[:, row] = np.linalg.solve(self._matrix + self._alpha * np.diag(changes[:, row]), x[:, row])
        return np.asarray(u)
