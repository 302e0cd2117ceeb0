"""Leave-one-out predictions of a linear smoother, from its residuals and its hat matrix."""

from __future__ import annotations

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Target
from daskresample.shortcuts.models.solver import EPSILON, LEAST_REMAINDER
from daskresample.shortcuts.models.spectrum import Spectrum

_ACCURACY = 2e-9
_MAX_STEPS = 200
_SETTLED = 1e-13


class Leverages:
    """Ridge fits on all the rows, for any penalties, 0 included. Each method gives values by penalty, row and output,
    and by penalty and row the share of the row's information that the others hold, or 0 where that is too little.
    """

    def __init__(self, spectrum: Spectrum, target: Target, alphas: Array) -> None:
        self._spectrum, self._alphas, centred = spectrum, alphas, spectrum.centred
        self._weights, self._share = centred.weights, centred.intercept / centred.total
        self._mean, self._target, products = centred.against(target)
        self._products = products[:, : spectrum.columns.shape[1]]
        kept = len(self._target) - centred.intercept if spectrum.saturated else len(spectrum.values)
        kept = kept if alphas.all() else min(kept, spectrum.rank)
        self._values, self._vectors = spectrum.values[:kept], spectrum.vectors[:, :kept]
        self._gains = 1 / (self._values**2 + alphas[:, None])
        self._effects = self._products @ self._vectors

    def unscaled(self, rows: Array) -> tuple[Array, Array]:
        """Row i's prediction is y_i - e_i / (1 - h_i), for residual e_i and leverage h_i (Allen 1974)."""
        if self._spectrum.saturated:
            return self._dual(rows)
        rotated = (self._spectrum.columns.take(rows, axis=0) @ self._vectors).T
        remainders = 1 - self._weights[rows] * (self._gains @ rotated**2 + self._share)
        lines = (self._gains[:, None] * self._effects).reshape(-1, len(rotated))
        fitted = (lines @ rotated).reshape(len(remainders), -1, len(rows)).transpose(0, 2, 1)
        y = self._target.take(rows, axis=0)
        error = self._spectrum.rounding + EPSILON * np.sqrt(self._gains[:, -1:] / self._gains[:, :1])
        remainders[remainders <= np.maximum(LEAST_REMAINDER, error / _ACCURACY)] = 0
        return self._mean + y - (y - fitted) / remainders[:, :, None], remainders

    def _dual(self, rows: Array) -> tuple[Array, Array]:
        """With as many columns as rows, e_i and 1 - h_i vanish with the penalty, so both are formed over it."""
        values, roots = self._values, np.sqrt(self._weights)[:, None]
        if values[0] > 1e6 * values[-1] or (EPSILON * self._gains[:, -1] > _ACCURACY * self._gains[:, 0]).any():
            raise Decline("the rows are too nearly dependent for an exact update")
        left = roots[rows] * self._spectrum.columns[rows] @ (self._vectors / values)
        diagonal = self._gains @ left.T**2
        duals = left @ (self._gains[:, :, None] * (self._effects / values).T)
        predicted = self._mean + self._target[rows] - duals / (diagonal[:, :, None] * roots[rows])
        return predicted, 1.0 * (diagonal > LEAST_REMAINDER * self._gains[:, :1])

    def scaled(self, rows: Array, ratios: Array) -> tuple[Array, Array]:
        """A draw's own scaler multiplies each column's penalty by its ratio of variances.

        The row's removal is a rank-one update. The small change of penalty is iterated to a fixed point, with no
        matrix formed per row.
        """
        x, y, weights = self._spectrum.columns[rows], self._target[rows], self._weights[rows]
        reach = 1 / (1 - weights * self._share)  # The mean moves away from the row that is left out.
        pull, values, valid = weights * reach, [], []
        for member in range(len(self._alphas)):
            solved, settled = self._solve(member, x, pull, ratios)
            slopes = solved @ self._products.T - (pull * np.einsum("ij,ij->i", solved, x))[:, None] * y
            values.append(self._mean + (1 - reach)[:, None] * y + reach[:, None] * slopes)
            valid.append(settled & (reach < 1 / LEAST_REMAINDER))
        return np.array(values), 1.0 * np.array(valid)

    def _solve(self, member: int, x: Array, pull: Array, ratios: Array) -> tuple[Array, Array]:
        """Each row's solution of (A - pull x xᵀ) u = x, where A is the cross-products with the draw's penalty."""
        base = self._inverse(member, x)
        remainder = 1 - pull * np.einsum("ij,ij->i", base, x)
        first, changes = base / remainder[:, None], self._alphas[member] * (1 - ratios)
        solved, settled = first.copy(), np.zeros(len(x), dtype=bool)
        active = np.flatnonzero(remainder > LEAST_REMAINDER)
        for _ in range(_MAX_STEPS):
            if not active.size:
                break
            old = solved[active]
            push = changes[active] * old
            along = 1 + pull[active] * np.einsum("ij,ij->i", base[active], push)
            solved[active] = new = self._inverse(member, push) + along[:, None] * first[active]
            old -= new
            settled[active] = np.einsum("ij,ij->i", old, old) <= _SETTLED**2 * np.einsum("ij,ij->i", new, new)
            active = active[~settled[active]]
        return solved, settled & np.isfinite(np.einsum("ij,ij->i", solved, solved))

    def _inverse(self, member: int, lines: Array) -> Array:
        inside = lines @ self._vectors
        solved = (inside * self._gains[member]) @ self._vectors.T
        if lines.shape[1] > inside.shape[1]:
            solved += (lines - inside @ self._vectors.T) / self._alphas[member]
        return np.asarray(solved)
