"""Models of statsmodels with a canonical link: least squares, and logistic and Poisson regression.

statsmodels iterates to the optimum, so each draw takes Newton's steps from the fit on all the rows. The columns are
first turned so that the curvature of that fit is the identity. A draw that loses a direction, or that does not
converge quickly, as under separation, is refitted.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.solver import LEAST_REMAINDER, Solver, Task, Traits
from daskresample.shortcuts.predictions import Predictions, from_decisions, from_values
from daskresample.shortcuts.table import Table

_STEPS_FROM_AFAR, _STEPS_FROM_NEAR = 25, 9
_CONVERGED = 1e-5  # The last step in the linear predictor. The error that it leaves is about its square.
_MOST_PRODUCTS = 1 << 22


class _Whole(NamedTuple):
    """The fit on all the rows.

    Attributes:
        basis: The turned columns, ``X @ turn``.
        products: The products of each pair of those, by row, if they fit in memory.
        predictor: Each row's linear predictor.
    """

    basis: Array
    turn: Array
    products: Array | None
    coefficients: Array
    predictor: Array


class CanonicalLink(Solver):
    """Its table has two extra columns: each row's offset and its weight."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        design = estimators[0].design
        self._distribution = design.distribution
        if not design.row_by_row:
            raise Decline("the formula has terms that each fit learns from its own rows, such as a spline's knots")
        if not self._distribution:
            raise Decline("only the normal, binomial and Poisson families with their usual links have a shortcut")

    def assess(self, table: Table, one_out: bool) -> Traits:
        n, p, normal = table.n_rows, table.width, self._distribution == "normal"
        seconds = 1e-8 * p if one_out and normal else (1 if normal else 4) * n * (1e-8 + 1e-10 * p * p)
        return Traits(seconds, p if one_out and normal else max(n, p * p), gives_parameters=True)

    def fit(self, features: Features) -> Predictions:
        draws, source = features.draws, features.table.source
        y = draws.target.values.reshape(len(draws.target.values), -1)
        whole = self._whole(features.table, y[0])
        weights, moves = draws.counts * source[:, -1], np.zeros((len(draws), features.table.width))
        predictors, valid = whole.predictor[None], np.zeros(len(draws), bool)
        for _ in range(_STEPS_FROM_NEAR):
            means, variances = self._moments(predictors)
            curvatures = _curvatures(whole, weights * variances)
            sound = np.asarray(np.isfinite(curvatures).all(axis=(1, 2)))
            curvatures[~sound] = 0
            ridge = 1e-14 * np.eye(moves.shape[1])
            steps = np.linalg.solve(curvatures + ridge, ((weights * (y - means)) @ whole.basis)[..., None])[..., 0]
            moves += np.where(sound[:, None], steps, 0)
            predictors, before = whole.predictor + moves @ whole.basis.T, predictors
            valid = sound & (self._distribution == "normal" or np.abs(predictors - before).max(axis=1) < _CONVERGED)
            if (valid | ~sound).all():
                break
        valid = np.asarray(valid & (np.linalg.eigvalsh(curvatures)[:, 0] > LEAST_REMAINDER))
        if self.task.parameters:
            lines = np.pad(whole.coefficients + moves @ whole.turn.T, ((0, 0), (1, 0)))
            return Predictions({"parameters": lines[None, :, None]}, valid[None, :, None])
        tested = predictors if draws.tested is None else np.take_along_axis(predictors, draws.tested, axis=1)
        return self._predictions(tested[None]).where(valid[:, None])

    def leave_one_out(self, features: Features) -> Predictions | None:
        if self._distribution != "normal":
            return None
        y, rows = features.draws.target.values.ravel(), features.draws.left_out
        whole = self._whole(features.table, y)
        remainders = 1 - features.table.source[rows, -1] * np.vecdot(whole.basis[rows], whole.basis[rows])
        found = y[rows] - (y[rows] - whole.predictor[rows]) / remainders
        return self._predictions(found[None]).where(remainders > LEAST_REMAINDER)

    def _predictions(self, predictors: Array) -> Predictions:
        if self.task.classes is not None:
            return from_decisions(predictors[None], 1e-6)
        return from_values(self._moments(predictors)[0][..., None])

    def _moments(self, predictors: Array) -> tuple[Array, Any]:
        """The mean and the variance of the response."""
        if self._distribution == "normal":
            return predictors, 1.0
        if self._distribution == "poisson":
            return (means := np.exp(predictors)), means
        return (means := 1 / (1 + np.exp(-predictors))), means * (1 - means)

    def _whole(self, table: Table, y: Array) -> _Whole:
        """Any draw's target will do for the normal family, whose draws take one exact step from here."""
        whole: _Whole = self.prepared.get(table, lambda: self._fit_whole(table.source, y))
        return whole

    def _fit_whole(self, source: Array, y: Array) -> _Whole:
        X, offset, weights = source[:, :-2], source[:, -2], source[:, -1]
        starts = {"binomial": lambda: np.log((y + 0.5) / (1.5 - y)), "poisson": lambda: np.log(y + 0.1)}
        predictor = starts.get(self._distribution, lambda: y)()
        for _ in range(_STEPS_FROM_AFAR):
            means, variances = self._moments(predictor)
            roots = np.sqrt(weights * variances)
            left, values, right = np.linalg.svd(X * roots[:, None], full_matrices=False)
            if len(X) <= X.shape[1] or not values[-1] > 1e-12 * values[0]:
                raise Decline("the columns of the design are collinear, or nearly so")
            turn = right.T / values
            coefficients = turn @ (left.T @ (roots * (predictor - offset + (y - means) / variances)))
            predictor, before = X @ coefficients + offset, predictor
            if self._distribution == "normal" or np.abs(predictor - before).max() < _CONVERGED:
                basis, small = X @ turn, X.size * X.shape[1] <= _MOST_PRODUCTS and not self._closed_form
                products = (basis[:, :, None] * basis[:, None]).reshape(len(X), -1) if small else None
                return _Whole(basis, turn, products, coefficients, predictor)
        raise Decline("the fit on all the rows does not converge, as where a term separates the classes")

    @property
    def _closed_form(self) -> bool:
        return self.task.one_out and self._distribution == "normal"


def _curvatures(whole: _Whole, weights: Array) -> Array:
    """The weighted cross-products of the basis, for each line of weights."""
    if whole.products is None:
        return np.array([whole.basis.T @ (whole.basis * line[:, None]) for line in weights])
    return np.asarray(weights @ whole.products).reshape(len(weights), *whole.turn.shape)
