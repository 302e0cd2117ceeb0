"""The dual of a support vector machine: minimise ½ βᵀKβ - yᵀβ + ε |β|₁, with Σ β = 0 and low <= β <= high.

A classifier has y = ±1, ε = 0 and one bound of each row at 0. The decision function is Kβ + b.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array

_MAX_ROUNDS = 14
_TOLERANCE = 1e-8
_DAMPING = 1e-11


class Dual(NamedTuple):
    """The problem on some rows, but for its kernel. The bounds may have a line per draw."""

    y: Array
    epsilon: float
    low: Array
    high: Array

    def take(self, rows: Array) -> Dual:
        return Dual(self.y[rows], self.epsilon, self.low[..., rows], self.high[..., rows])

    def of_draws(self, draws: Array | int) -> Dual:
        return self._replace(low=self.low[draws], high=self.high[draws])

    def fixes_intercept(self, beta: Array) -> bool:
        """Whether some row lies between its bounds. If none does, b has a range, and rounding decides if libsvm
        takes its middle or an end.
        """
        sizes = np.abs(beta)
        return bool(np.minimum(sizes, np.maximum(self.high, -self.low) - sizes).max() > 1e-6 * sizes.max())

    def slack(self, decisions: Array) -> Array:
        """How far each row is from needing a coefficient; infinite for one that can have none."""
        errors = self.y - decisions
        return np.asarray(
            self.epsilon
            - np.maximum(np.where(self.high > 0, errors, -np.inf), np.where(self.low < 0, -errors, -np.inf))
        )


def pivot(kernels: Array, dual: Dual, start: Array, free: Array) -> tuple[Array, Array]:
    """Each draw's β and b, or NaN, by the primal-dual active-set method from a nearby solution.

    With the rows at a bound held there, the free ones lie exactly on the margin, which is a linear system. Rows then
    change sides until the KKT conditions hold.

    Args:
        kernels: One for each draw, or one for all.
        start: Coefficients, which for a row that is not ``free`` are 0 or at a bound of the draw.
    """
    beta, free, signs = start.copy(), free.copy(), np.sign(start)
    biases, pending = np.full(len(beta), np.nan), np.arange(len(beta))
    tolerance, size = _TOLERANCE * max(1, np.ptp(dual.y)), kernels.shape[1]

    def times(lines: Array) -> Array:
        if len(kernels) == 1:
            return np.asarray(lines @ kernels[0])
        return np.array([kernels[draw].dot(line) for draw, line in zip(pending.tolist(), lines, strict=True)])

    for _ in range(_MAX_ROUNDS):
        # With no free row the intercept is not determined.
        if not (pending := pending[free[pending].any(axis=1)]).size:
            break
        own, side, low, high = free[pending], signs[pending], dual.low[pending], dual.high[pending]
        held = np.where(own, 0, beta[pending])
        counts = own.sum(axis=1)
        real = np.arange(counts.max()) < counts[:, None]
        rows = np.zeros(real.shape, dtype=np.intp)
        rows[real] = np.nonzero(own)[1]
        lines = (rows + (pending * size * (len(kernels) > 1))[:, None]) * size
        system = np.zeros((len(pending), real.shape[1] + 1, real.shape[1] + 1))
        system[:, :-1, :-1] = kernels.take(lines[:, :, None] + rows[:, None])
        draws, padding = np.nonzero(~real)
        system[draws, padding] = system[draws, :, padding] = 0
        system[:, -1, :-1] = system[:, :-1, -1] = real
        diagonal = np.einsum("bii->bi", system)[:, :-1]
        diagonal += _DAMPING * diagonal.max() + ~real
        right = np.zeros(system.shape[:2])
        right[:, :-1][real], right[:, -1] = (dual.y - dual.epsilon * side - times(held))[own], -held.sum(axis=1)
        solved = np.linalg.solve(system, right[:, :, None])[:, :, 0]
        held[own] = solved[:, :-1][real]
        errors = dual.y - times(held) - solved[:, -1:]
        clipped = np.clip(held, np.where(side < 0, low, 0), np.where(side > 0, high, 0))
        leaving = own & (clipped != held)
        rising = ~own & (held < high) & (errors - np.where(held < 0, -dual.epsilon, dual.epsilon) > tolerance)
        falling = ~own & (held > low) & (errors - np.where(held > 0, dual.epsilon, -dual.epsilon) < -tolerance)
        beta[pending], free[pending] = np.where(own, clipped, held), (own & ~leaving) | rising | falling
        signs[pending] = np.where(~own & (held == 0), 1.0 * rising - falling, side)
        done = ~(leaving | rising | falling).any(axis=1)
        on_margin = (np.abs(errors - dual.epsilon * side) * own).max(axis=1) < 100 * tolerance
        # A free row that sits on its bound leaves the intercept open, unless another does not.
        inside = (own & (np.minimum(np.abs(held), np.minimum(high - held, held - low)) > 1e-9 * (high - low))).any(
            axis=1
        )
        biases[pending[done]] = np.where(on_margin & inside, solved[:, -1], np.nan)[done]
        pending = pending[~done]
    return beta, biases
