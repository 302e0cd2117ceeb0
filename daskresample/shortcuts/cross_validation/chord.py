"""Takes many folds of a generalised linear model from the full fit to their own optima at once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.newton import Objective
from daskresample.shortcuts.cross_validation.penalty import Penalty, penalty_of
from daskresample.shortcuts.cross_validation.secants import Secants
from daskresample.shortcuts.cross_validation.solver import BLOCK_VALUES, Answer, Solver, from_scores, from_values

_MAX_STEPS = 40
_LEAST_REMAINDER = 1e-4

# The error allowed in a held-out row's linear predictor.
_ACCURACY = 2e-7


class Chord(Solver):
    """Newton steps with each fold's exact gradient, and the full fit's Hessian less the row's own term.

    They converge to the fold's optimum, and fast, since one row barely changes the others' curvature; secant
    updates make up for what it does change. A fold that still does not settle gets Newton's method proper, and
    one that has no optimum is left to a refit.

    Args:
        mean_loss: Whether the penalty is proportional to the fold's total weight.
        balanced: Whether each fold reweights its classes to equal totals.
    """

    tolerance = 1e-4
    converged: ClassVar[Mapping[str, Any]] = {"solver": "newton-cholesky", "tol": 1e-10, "max_iter": 200}

    def __init__(
        self, case: Case, objective: Objective, start: Array, mean_loss: bool = False, balanced: bool = False
    ) -> None:
        self._target, self._classes, self._mean_loss, self._balanced = case.target, case.classes, mean_loss, balanced
        self._strength, self._penalised = objective.penalty[0, 0], np.count_nonzero(objective.penalty.diagonal())
        self._penalty = penalty_of(case) if self._strength else Penalty()
        self._weights, self._total = objective.weights, objective.weights.sum()
        self._totals = None if case.classes is None else np.bincount(case.target, self._weights)
        if balanced and self._totals is not None:
            objective = replace(objective, weights=self._weights * (self._totals.mean() / self._totals)[case.target])
        optimum = objective.minimise(start)
        if optimum is None or (inverse := objective.inverse_hessian(optimum)) is None:
            raise Decline("the fit has no finite, unique optimum, as when classes can be separated and not penalised")
        self._objective, self._optimum, self._inverse = objective, optimum, inverse
        self._columns = np.ascontiguousarray(objective.design.T)
        self._weighted = objective.design * objective.weights[:, None]
        self._observed = objective.family.observed @ self._weighted
        self.width = max(8 * start.size, self._penalty.width) * len(start)
        self.seconds = len(case.target) * len(start) * (1.5e-8 + 4e-10 * start.shape[1]) + 1e-9 * start.size**2

    def fitted(self) -> Array:
        """The values or classes' scores of the fit on all the rows."""
        return self._objective.family.response(self._optimum @ self._columns)

    def without_each(self, rows: Array) -> Answer:
        objective, folds = self._objective, self._penalty.without_each(rows)
        x = objective.design[rows]
        eta = self._optimum @ x.T
        curvature = objective.family.curvature(eta) * objective.weights[rows, None, None]
        # Woodbury's identity takes the row's own curvature out of the inverse.
        reach = (x @ self._inverse.reshape(*self._optimum.shape, -1)).transpose(1, 0, 2)
        variance = np.einsum("iabj,ij->iab", reach.reshape(len(rows), -1, *self._optimum.shape), x)
        remainder = np.eye(len(eta)) - curvature @ variance
        sure = (np.linalg.det(remainder) > _LEAST_REMAINDER) & np.isfinite(folds).all(axis=1)
        if self._totals is not None:
            sure &= self._weights[rows] < (1 - _LEAST_REMAINDER) * self._totals[self._target[rows]]
        gain = np.linalg.solve(remainder[sure], curvature[sure])
        variance = variance[sure]
        sensitivity = np.sqrt(np.einsum("iaa->i", variance + variance @ gain @ variance))
        coefficients = self._converge(rows[sure], folds[sure], reach[sure], gain, sensitivity)
        eta[:, sure] = np.einsum("iaj,ij->ai", coefficients, x[sure])
        response = objective.family.response(eta)
        if self._classes is None:
            return from_values(response, sure, self._target)
        return from_scores(response, sure, self._classes, _ACCURACY)

    def _converge(self, rows: Array, folds: Array, reach: Array, gain: Array, sensitivity: Array) -> Array:
        """Each fold's optimum, or NaN. ``sensitivity`` turns a step's length into a bound on the row's predictor."""
        coefficients = np.tile(self._optimum, (len(rows), 1, 1))
        active, previous = np.arange(len(rows)), np.zeros(len(rows))
        settled, secants = np.zeros(len(rows), dtype=bool), Secants()

        def precondition(slopes: Array) -> Array:
            own = gain[active] @ (reach[active] @ slopes[:, :, None])
            return slopes @ self._inverse + (own * reach[active]).sum(axis=1)

        for turn in range(_MAX_STEPS):
            if not active.size:
                break
            current = coefficients[active]
            slopes = self._slopes(rows[active], current, at_optimum=not turn)
            slopes = (slopes + self._pull(rows[active], folds[active], current)).reshape(len(active), -1)
            steps = secants.step(slopes, precondition)
            coefficients[active] -= steps.reshape(current.shape)
            lengths = np.sqrt(np.abs(np.einsum("ij,ij->i", steps, slopes))) * sensitivity[active]
            # Where the steps shrink fast, the last ratio bounds what is left; it understates that by about half.
            rate = lengths / previous[active]
            done = (lengths < _ACCURACY / 10) | ((rate < 0.02) & (turn < 3) & (4 * rate * lengths < _ACCURACY))
            settled[active], previous[active] = done & (turn > 0), lengths
            if not turn:
                first = lengths
            # After an overshoot, the next step would pass for fast convergence, so such a fold goes no further here.
            going = ~settled[active] & np.isfinite(lengths) & (lengths <= first[active])
            secants.keep(going)
            active = active[going]
        for at in np.flatnonzero(~settled):
            coefficients[at] = self._newton(rows[[at]], folds[[at]])
        return coefficients

    def _newton(self, row: Array, fold: Array) -> Array | float:
        penalty = self._pull(row, fold, np.eye(len(self._columns))[None])[0]
        optimum = replace(self._objective, weights=self._fold_weights(row)[0], penalty=penalty).minimise(self._optimum)
        return np.nan if optimum is None else optimum

    def _slopes(self, rows: Array, coefficients: Array, at_optimum: bool) -> Array:
        """The gradient of each fold's loss, without the penalty."""
        objective = self._objective
        if at_optimum and not self._balanced:
            errors = objective.family.mean(self._optimum @ self._columns[:, rows]) - objective.family.observed[:, rows]
            return -self._optimum @ objective.penalty - errors.T[:, :, None] * self._weighted[rows, None]
        step = max(8, BLOCK_VALUES // (2 * objective.family.observed.size))
        blocks = (slice(at, at + step) for at in range(0, len(rows), step))
        return np.concatenate([self._block_slopes(rows[block], coefficients[block]) for block in blocks])

    def _block_slopes(self, rows: Array, coefficients: Array) -> Array:
        """``dot`` lets other threads run, where ``@`` would not for so small a result."""
        family, (count, outputs, columns) = self._objective.family, coefficients.shape
        means = family.mean((coefficients.reshape(-1, columns) @ self._columns).reshape(count, outputs, -1))
        if self._balanced:
            errors = (means - family.observed) * self._fold_weights(rows)[:, None]
            return errors.reshape(count * outputs, -1).dot(self._objective.design).reshape(coefficients.shape)
        means[np.arange(count), :, rows] = family.observed[:, rows].T  # The row left out then has no error.
        return means.reshape(count * outputs, -1).dot(self._weighted).reshape(coefficients.shape) - self._observed

    def _fold_weights(self, rows: Array) -> Array:
        lines = np.arange(len(rows))
        weights = np.tile(self._weights, (len(rows), 1))
        weights[lines, rows] = 0
        if self._balanced and self._totals is not None:
            totals = np.tile(self._totals, (len(rows), 1))
            totals[lines, self._target[rows]] -= self._weights[rows]
            weights *= (totals.mean(axis=1, keepdims=True) / totals).take(self._target, axis=1)
        return weights

    def _pull(self, rows: Array, folds: Array, coefficients: Array) -> Array:
        """The gradient of each fold's penalty."""
        strengths = self._strength * (1 - self._mean_loss * self._weights[rows] / self._total)
        pull, penalised = np.zeros_like(coefficients), np.s_[..., : self._penalised]
        pull[penalised] = strengths[:, None, None] * self._penalty.gradient(folds, coefficients[penalised])
        return pull
