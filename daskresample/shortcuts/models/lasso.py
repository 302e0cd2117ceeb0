"""``Lasso`` and ``ElasticNet``, by scikit-learn's own coordinate descent on each draw's cross-products.

It takes the same steps as on the rows, so it stops where a real fit does, and gives the same warning.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import coordinate_descent
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.solver import DeclineMembers, Solver, Task, Traits, linear_predictors, parameters
from daskresample.shortcuts.moments import Moments
from daskresample.shortcuts.predictions import Predictions, from_values
from daskresample.shortcuts.table import Table

_MOST_COLUMNS, _MOST_COLUMNS_PER_ROW = 1_500, 6
# Cross-products cannot show a smaller duality gap than this.
_LEAST_TOL = 1e-13
_MOST_OFFSET = 1e7  # A squared mean over a variance.


class Lasso(Solver):
    """Serves a path of penalties. Like a real fit, each starts from zero."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        model, self._alphas = estimators[0], np.array([each.alpha for each in estimators], dtype=float)
        self._ratio, self._tol, self._max_iter = model.l1_ratio, model.tol, model.max_iter
        self.intercept = bool(model.fit_intercept)
        if not self._alphas.all():
            raise DeclineMembers("the model has no penalty", np.flatnonzero(self._alphas == 0).tolist())
        if self._tol < _LEAST_TOL:
            raise Decline(f"with tol={self._tol}, rounding decides where refits stop")
        if coordinate_descent() is None:
            raise Decline("this release of scikit-learn does not offer its coordinate descent")

    def assess(self, table: Table, one_out: bool) -> Traits:
        (n, q), members = table.source.shape, len(self._alphas)
        if q > min(_MOST_COLUMNS, max(_MOST_COLUMNS_PER_ROW * n, 200)) or (q > 200 and self.task.fits * members < 20):
            raise Decline("with so many columns, their cross-products cost more than refits")
        seconds = members * (1e-4 + 2e-8 * q * min(n, q)) + 3e-9 * q**2
        if not self.task.one_out:
            seconds += 3e-9 * n + 3e-11 * n * q**2
        width = max(q**2 * (1 if q < 200 else 8), q * members, 0 if self.task.one_out else n)
        return Traits(seconds, width, gives_parameters=True, often_needs_refit=self.task.parameters)

    def fit(self, features: Features) -> Predictions:
        if features.draws.target.values.shape[2] > 1:
            raise Decline("no shortcut is known for a lasso of several outputs")
        moments, descend = Moments(features, self.task.weights, self.intercept), coordinate_descent()
        assert descend is not None
        means, squares, products = moments.against(features.draws.target)
        grams = np.ascontiguousarray(moments.gram())
        constant, valid = moments.constant(diagonal := np.einsum("bii->bi", grams))
        if self.task.sparse and self.intercept:  # A refit does not centre those, and loses digits to a distant mean.
            valid &= (constant | (moments.offsets() < _MOST_OFFSET * diagonal)).all(axis=1)
        if constant.any():  # What is left of such a column is rounding.
            grams, products = grams * (~constant[:, None] & ~constant[:, :, None]), products * ~constant[:, None]
        lines, lengths = np.zeros((len(self._alphas), len(grams), 1, grams.shape[1])), np.sqrt(np.abs(squares))
        for draw in np.flatnonzero(valid).tolist():
            gram, own, length = grams[draw], np.ascontiguousarray(products[draw, 0]), lengths[draw]
            for line, strength in zip(lines[:, draw, 0], (self._alphas * moments.total[draw]).tolist(), strict=True):
                l1 = strength * self._ratio
                descend(line, l1, strength - l1, gram, own, length, self._max_iter, self._tol)
        levels = means - np.einsum("mbkj,bj->mbk", features.to_table(lines), moments.shift)
        if self.task.parameters:
            found = parameters(features, moments.centred, lines, levels)
            return found.where((valid & ~self._uses_a_copy(grams, lines[:, :, 0]))[..., None])
        values = linear_predictors(features, moments.centred, lines, levels, ties=False)
        return from_values(np.moveaxis(values, 0, -1)).where(valid[:, None])

    def _uses_a_copy(self, grams: Array, lines: Array) -> Array:
        """By member and draw, whether a chosen column has a copy. Rounding then decides if the copy is chosen too."""
        squares = np.einsum("bii->bi", grams)
        copied = (grams**2 > (1 - 1e-9) * squares[:, None] * squares[:, :, None]).sum(axis=2) > 1
        return np.asarray(((lines != 0) & copied).any(axis=2) & (self._ratio == 1))
