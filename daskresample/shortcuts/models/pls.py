"""``PLSRegression``, by the improved kernel algorithm (Dayal and MacGregor 1997, "Improved PLS algorithms").

It needs only XᵀY and products with XᵀX, so one matrix product takes a whole block of draws a component further.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.solver import DeclineMembers, Solver, Task, Traits, linear_predictors
from daskresample.shortcuts.moments import Moments
from daskresample.shortcuts.predictions import Predictions, from_values
from daskresample.shortcuts.table import Table

# A component with less than this share of the features' variance is mostly rounding.
_LEAST_VARIANCE = 1e-13


class PLS(Solver):
    """Serves a path over the number of components, since each model's are the first of the next one's."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        model, self._counts = estimators[0], np.array([each.n_components for each in estimators])
        self._scales, self._tol, self._max_iter = model.scale, model.tol, model.max_iter

    def assess(self, table: Table, one_out: bool) -> Traits:
        (n, q), most = table.source.shape, self._counts.max()
        if (beyond := np.flatnonzero(self._counts > min(n - 1, table.width))).size:
            raise DeclineMembers("n_components is more than the data allow", beyond.tolist())
        rows = min(n, 3 * q) if self.task.one_out else n
        seconds = most * (8e-11 * rows * q + q * (1e-8 + 5e-10 * most) + 2e-9 * n * (not self.task.one_out))
        return Traits(seconds, q * max(most // 4, 2), gives_parameters=True, takes_sparse=False)

    def fit(self, features: Features) -> Predictions:
        moments, draws = Moments(features), features.draws
        means, spreads, products = moments.against(draws.target)
        squares, whole = moments.squares(), moments.centred.squares[: features.table.width]
        if self._scales and (moments.centred.centre[: len(whole)][whole == 0] % 1).any():
            raise Decline("a constant column's scale depends on rounding")
        lost, units = np.zeros(len(draws), dtype=bool), np.ones(squares.shape)
        if self._scales:
            constant, clear = moments.constant(squares)
            lost, units = ~clear, np.where(constant, np.inf, squares) ** -0.5
            # The estimator's mean of a constant is exact only for a whole number, and it would scale up the rest.
            for draw in np.flatnonzero((constant & (whole > 0)).any(axis=1)).tolist():
                lost[draw] |= (features.matrix(draw)[draws.train(draw)[0], constant[draw]] % 1).any()
        sizes = np.sqrt(spreads) if self._scales else np.ones(spreads.shape)
        products = products * units[:, None] / sizes[:, :, None]
        rotations, loadings, good = self._components(moments, products, units, np.vecdot(squares, units**2))
        rotations *= units[:, None]
        loadings *= sizes[:, None]
        valid = good[:, self._counts - 1].T & ~lost & (draws.sizes > self._counts[:, None])
        if self.task.parameters:
            lines = np.cumsum(loadings[..., None] * rotations[:, :, None], axis=1)[:, self._counts - 1].transpose(
                1, 0, 2, 3
            )
            # The estimator centres the features as it predicts, so its intercept is the target's mean.
            values = np.concatenate([np.broadcast_to(means[..., None], (*lines.shape[:3], 1)), lines], axis=-1)
            return Predictions({"parameters": values}, valid[..., None])
        levels = -np.einsum("bkj,bj->bk", features.to_table(rotations), moments.shift)
        scores = linear_predictors(features, moments.centred, rotations[None], levels[None], ties=False)[:, 0]
        values = np.cumsum(scores[..., None] * loadings.transpose(1, 0, 2)[:, :, None], axis=0)[self._counts - 1]
        return from_values(values + means[:, None]).where(valid[..., None])

    def _components(
        self, moments: Moments, products: Array, units: Array, variance: Array
    ) -> tuple[Array, Array, Array]:
        """By draw and component: the rotation r, the targets' loadings q, and whether all up to it can be trusted.

        For weights w, r = w - Σ (p_j · w) r_j; then with t = X r, p = Xᵀt / tᵀt, q = Yᵀt / tᵀt, and XᵀY loses p q tᵀt.
        """
        (count, outputs, width), most = products.shape, self._counts.max()
        rotations, x_loadings = np.empty((2, count, most, width))
        y_loadings, good = np.empty((count, most, outputs)), np.empty((count, most), dtype=bool)
        for k in range(most):
            weights, good[:, k] = (products[:, 0], True) if outputs == 1 else self._leading(products)
            along = x_loadings[:, :k] @ weights[:, :, None]
            rotations[:, k] = rotation = weights - (along.transpose(0, 2, 1) @ rotations[:, :k])[:, 0] if k else weights
            image = moments.times((rotation * units)[:, None])[:, 0]
            image *= units
            length = np.vecdot(rotation, image)[:, None]
            good[:, k] &= length[:, 0] > _LEAST_VARIANCE * variance * np.vecdot(weights, weights)
            y_loadings[:, k] = np.vecdot(products, rotation[:, None]) / length
            products -= y_loadings[:, k, :, None] * image[:, None]
            np.divide(image, length, out=x_loadings[:, k])
        return rotations, y_loadings, np.logical_and.accumulate(good, axis=1)

    def _leading(self, products: Array) -> tuple[Array, Array]:
        """The power method from the first output, stopped just where the estimator stops it."""
        weights = products[:, 0] / np.linalg.norm(products[:, 0], axis=1, keepdims=True)
        going, clear = np.arange(len(weights)), np.ones(len(weights), dtype=bool)
        for _ in range(self._max_iter - 2):
            own, old = products[going], weights[going]
            new = (np.vecdot(own, old[:, None])[:, None] @ own)[:, 0]
            weights[going] = new = new / np.linalg.norm(new, axis=1, keepdims=True)
            change = np.vecdot(new - old, new - old)
            clear[going] &= np.abs(change - self._tol) > 1e-6 * self._tol
            if not (going := going[change >= self._tol]).size:
                break
        clear[going] = False
        return weights, clear
