"""Held-out residuals of a linear smoother, from its residuals and its hat matrix."""

from __future__ import annotations

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.solver import EPSILON, LEAST_REMAINDER, Answer, Solver, from_values
from daskresample.shortcuts.cross_validation.spectrum import Spectrum

_ACCURACY = 2e-9


def smoother(spectrum: Spectrum, target: Array, alpha: float) -> Leverage | Dual:
    """The solver for one penalty, which may be 0. Any number of them can share a spectrum."""
    return (Dual if spectrum.saturated else Leverage)(spectrum, target, alpha)


class Leverage(Solver):
    """A fold's held-out residuals are ``(I - H)⁻¹ r``, where H is its block of the hat matrix.

    Attributes:
        basis: Maps centred features to coordinates in which the penalised cross-products are the identity.
        least: The smallest eigenvalue of ``I - H`` at which the result keeps its accuracy.
    """

    def __init__(self, spectrum: Spectrum, target: Array, alpha: float) -> None:
        self.spectrum, self.target = spectrum, target
        kept = len(spectrum.values) if alpha else spectrum.rank
        lengths = np.sqrt(spectrum.values[:kept] ** 2 + alpha)
        error = spectrum.rounding + EPSILON * (lengths[0] / lengths[-1] if kept else 1)
        self.least = max(LEAST_REMAINDER, error / _ACCURACY)
        if not self.least < 0.5:
            raise Decline("the columns are too ill-conditioned for an exact update; scale them first")
        self.basis = spectrum.vectors[:, :kept] / lengths
        self.effects = self.basis.T @ spectrum.products
        self.width = sum(spectrum.products.shape)
        self.seconds = 5e-8 + 4e-9 * self.width + 1e-10 * self.basis.size

    def without_each(self, rows: Array) -> Answer:
        spectrum = self.spectrum
        whitened, residuals = self._whiten(rows)
        remainder = 1 - spectrum.weights[rows] * (np.einsum("ij,ij->i", whitened, whitened) + spectrum.share)
        return self._answer(rows, residuals / remainder[:, None], self.trusts(remainder, rows, together=False))

    def without_all(self, rows: Array) -> Answer:
        whitened, residuals = self._whiten(rows)
        whitened = np.column_stack([whitened, np.full(len(rows), np.sqrt(self.spectrum.share))])
        roots = np.sqrt(self.spectrum.weights[rows])[:, None]
        weighted = whitened * roots
        # Of two equal forms, the one with the smaller matrix.
        if len(rows) < whitened.shape[1]:
            moves, remainder = solve_symmetric(np.eye(len(rows)) - weighted @ weighted.T, residuals * roots)
            moves = weighted.T @ moves
        else:
            rest = np.eye(whitened.shape[1]) - weighted.T @ weighted
            moves, remainder = solve_symmetric(rest, weighted.T @ (residuals * roots))
        return self._answer(rows, residuals + whitened @ moves, self.trusts(remainder, rows, together=True))

    def trusts(self, remainder: Array, rows: Array, together: bool) -> Array:
        """Whether to vouch for each fold, given the smallest eigenvalue of its ``I - H``."""
        return remainder > self.least

    def _whiten(self, rows: Array) -> tuple[Array, Array]:
        whitened = self.spectrum.centred.take(rows, axis=0) @ self.basis
        return whitened, self.spectrum.target.take(rows, axis=0) - whitened @ self.effects

    def _answer(self, rows: Array, errors: Array, sure: Array) -> Answer:
        return from_values(self.target[rows].reshape(errors.shape) - errors, sure, self.target)


class Dual(Solver):
    """With as many columns as rows, ``I - H`` vanishes with the penalty, so it is formed over the penalty.

    That is the inverse of the penalised kernel matrix. With no penalty it gives the least-norm fit.
    """

    def __init__(self, spectrum: Spectrum, target: Array, alpha: float) -> None:
        kept = len(target) - spectrum.intercept
        values = spectrum.values[:kept]
        if values[0] > 1e6 * values[-1] or EPSILON * (values[0] ** 2 + alpha) > _ACCURACY * (values[-1] ** 2 + alpha):
            raise Decline("the rows are too nearly dependent for an exact update")
        self.target, self._roots = target, np.sqrt(spectrum.weights)[:, None]
        left = self._roots * spectrum.centred @ (spectrum.vectors[:, :kept] / values)
        self._factor = left / np.sqrt(values**2 + alpha)
        self._duals = self._factor @ (self._factor.T @ (self._roots * spectrum.target))
        self._least = LEAST_REMAINDER / (values[0] ** 2 + alpha)
        self.width, self.seconds = kept, 5e-8 + 2e-9 * kept

    def without_each(self, rows: Array) -> Answer:
        diagonal = (self._factor[rows] ** 2).sum(axis=1)
        return self._answer(rows, self._duals[rows] / diagonal[:, None], diagonal)

    def without_all(self, rows: Array) -> Answer:
        factor = self._factor[rows]
        return self._answer(rows, *solve_symmetric(factor @ factor.T, self._duals[rows]))

    def _answer(self, rows: Array, errors: Array, smallest: Array) -> Answer:
        values = self.target[rows].reshape(errors.shape) - errors / self._roots[rows]
        return from_values(values, smallest > self._least, self.target)


def solve_symmetric(matrix: Array, right: Array) -> tuple[Array, Array]:
    """The solution, and the matrix's smallest eigenvalue as an array of one."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors @ (vectors.T @ right / values[:, None]), values[:1]
