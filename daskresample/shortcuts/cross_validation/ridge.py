"""``Ridge``, also behind a scaler, which gives each fold a penalty of its own."""

from __future__ import annotations

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.leverage import Leverage, smoother, solve_symmetric
from daskresample.shortcuts.cross_validation.penalty import Penalty, penalty_of
from daskresample.shortcuts.cross_validation.scaling import Scaling
from daskresample.shortcuts.cross_validation.solver import LEAST_REMAINDER, Answer, Solver, from_values
from daskresample.shortcuts.cross_validation.spectrum import Spectrum

# Refits solve the normal equations, which beyond this condition number lose the digits to be matched.
_MAX_CONDITION = 1e9
_MAX_STEPS = 200
_SETTLED = 1e-13


def ridge(case: Case) -> Solver:
    """The solver for the case's own penalty."""
    model = case.estimator
    if np.size(model.alpha) != 1:
        raise Decline("each output has a penalty of its own")
    case.check_origin(model.fit_intercept)
    spectrum = Spectrum(case.features, case.target, case.weights, model.fit_intercept)
    return with_penalty(case, spectrum, float(np.ravel(model.alpha)[0]))


def with_penalty(case: Case, spectrum: Spectrum, alpha: float) -> Solver:
    """The solver for any penalty, from the spectrum of the case."""
    if not (spectrum.rank and 0 <= alpha < np.inf):
        raise Decline("no column varies, or the penalty is out of range")
    if not alpha and spectrum.rank < case.features.shape[1]:
        raise Decline("with dependent columns and no penalty, refits depend on rounding")
    scaled, wide = alpha and (case.rescaled or case.inner_scaling), case.features.shape[1] >= len(case.features)
    condition = min((spectrum.values[0] ** 2 + alpha) / (spectrum.values[-1] ** 2 + alpha), spectrum.gram_condition)
    if condition > _MAX_CONDITION and (scaled or not (wide and spectrum.saturated)):
        raise Decline("the penalty is too small for columns so nearly dependent")
    if not scaled:
        return smoother(spectrum, case.target, alpha)
    penalty = penalty_of(case)
    if case.one_row:
        return ScaledRows(spectrum, case.target, alpha, penalty)
    assert case.scaling is not None
    if wide:
        raise Decline("with a scaler and as many columns as rows, an update for a fold costs more than its refit")
    return ScaledFolds(spectrum, case.target, alpha, case.scaling)


class ScaledRows(Solver):
    """In the units of all the rows, a fold's scaler changes only the penalty.

    The row's own removal is a rank-one update. The small change of penalty is iterated to a fixed point, with
    no matrix formed per row.
    """

    def __init__(self, spectrum: Spectrum, target: Array, alpha: float, penalty: Penalty) -> None:
        self._spectrum, self._target, self._alpha, self._penalty = spectrum, target, alpha, penalty
        self._wide = spectrum.centred.shape[1] > len(spectrum.values)
        self._gains = 1 / (spectrum.values**2 + alpha)
        self.width = penalty.width + spectrum.target.shape[1]
        self.seconds = 1e-7 * self.width + 1e-9 * spectrum.vectors.size

    def without_each(self, rows: Array) -> Answer:
        spectrum = self._spectrum
        x, y, weights = spectrum.centred[rows], spectrum.target[rows], spectrum.weights[rows]
        reach = 1 / (1 - weights * spectrum.share)  # The mean moves away from the row that is left out.
        pull = weights * reach
        solved, sure = self._solve(x, pull, self._penalty.without_each(rows))
        slopes = solved @ spectrum.products - (pull * np.einsum("ij,ij->i", solved, x))[:, None] * y
        values = spectrum.offset + (1 - reach)[:, None] * y + reach[:, None] * slopes
        return from_values(values, sure & (reach < 1 / LEAST_REMAINDER), self._target)

    def _solve(self, x: Array, pull: Array, folds: Array) -> tuple[Array, Array]:
        """Each row's solution of ``(A - pull x xᵀ) u = x``, where A is the cross-products with the fold's penalty."""
        base = self._inverse(x)
        remainder = 1 - pull * np.einsum("ij,ij->i", base, x)
        first = base / remainder[:, None]
        solved, settled = first.copy(), np.zeros(len(x), dtype=bool)
        active = np.flatnonzero((remainder > LEAST_REMAINDER) & np.isfinite(folds).all(axis=1))
        for _ in range(_MAX_STEPS):
            if not active.size:
                break
            old = solved[active]
            push = self._alpha * (old - self._penalty.gradient(folds[active], old[:, None])[:, 0])
            along = 1 + pull[active] * np.einsum("ij,ij->i", base[active], push)
            solved[active] = new = self._inverse(push) + along[:, None] * first[active]
            old -= new
            settled[active] = np.einsum("ij,ij->i", old, old) <= _SETTLED**2 * np.einsum("ij,ij->i", new, new)
            active = active[~settled[active]]
        return solved, settled

    def _inverse(self, lines: Array) -> Array:
        vectors = self._spectrum.vectors
        inside = lines @ vectors
        solved = (inside * self._gains) @ vectors.T
        return solved + (lines - inside @ vectors.T) / self._alpha if self._wide else solved


class ScaledFolds(Leverage):
    """The block update, with the fold's change of penalty added to its matrix."""

    def __init__(self, spectrum: Spectrum, target: Array, alpha: float, scaling: Scaling) -> None:
        super().__init__(spectrum, target, alpha)
        self._alpha, self._scaling = alpha, scaling

    def without_all(self, rows: Array) -> Answer:
        whitened, residuals = self._whiten(rows)
        ratios = self._scaling.without_all(rows)[0]
        if np.isnan(ratios).any():
            return self._answer(rows, residuals, np.array([False]))
        whitened = np.column_stack([whitened, np.full(len(rows), np.sqrt(self.spectrum.share))])
        weighted = whitened.T * self.spectrum.weights[rows]
        extra = (self.basis.T * self._alpha * (ratios - 1)) @ self.basis
        rest, right = np.eye(len(weighted)) - weighted @ whitened, weighted @ residuals
        rest[:-1, :-1] += extra
        right[:-1] += extra @ self.effects
        moves, remainder = solve_symmetric(rest, right)
        return self._answer(rows, residuals + whitened @ moves, remainder > self.least)
