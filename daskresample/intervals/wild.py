"""The wild bootstrap-t of a least-squares coefficient, with the null imposed (Cameron, Gelbart and Miller 2008).

Nothing is refitted. A draw's numerator is linear in the distance of the null from the estimate, and its squared
denominator is quadratic, so five numbers a draw give the test of every null (Roodman and others 2019).

The variant is WCR-S (MacKinnon, Nielsen and Webb 2023), or "31": each cluster's residuals are from the restricted fit
without it, which keeps the level where clusters differ in size or leverage.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.least_squares import LeastSquares
from daskresample.intervals.replicates import Undefined
from daskresample.intervals.shapes import Shape

_CELLS = 1 << 21
_RIDGE = 1e-9  # Stands in for a generalised inverse where only one cluster has some column.
_FARTHEST = 1e6  # In standard errors.


@dataclass(frozen=True, eq=False)
class WildDraws:
    """The draws that the tests of all the coefficients share.

    Attributes:
        weights: Gives the clusters' weights, a row for each of some draws.
    """

    fit: LeastSquares
    weights: Callable[[range], Array]
    count: int

    @cached_property
    def errors(self) -> Array:
        """The cluster-robust standard errors. A small-sample factor would cancel in the test."""
        return np.asarray(np.linalg.norm(self.fit.influence, axis=0))

    @cached_property
    def terms(self) -> Array:
        """For each coefficient, the five rows a to e.

        A draw's t is (a + b t) / sqrt(c + d t + e t^2), at the null for which that of the data is t.
        """
        found = np.zeros((len(self.errors), 5, self.count))
        step = max(1, _CELLS // sum(self.fit.scores.shape))
        basis = self.fit.basis
        grams = np.stack([self.fit.totals(basis * column[:, None]) for column in basis.T], axis=1)
        others = np.linalg.inv((1 + _RIDGE) * np.eye(basis.shape[1]) - grams)
        scores = {at: self._restricted_scores(at, grams, others) for at in np.flatnonzero(self.errors).tolist()}
        for first in range(0, self.count, step):
            v = self.weights(range(first, min(first + step, self.count)))
            squares = np.ones((1, v.shape[1])) if (np.abs(v) == 1).all() else v * v
            for at, (W, S) in scores.items():
                found[at, :, first : first + step] = _terms(self.fit.inverse[at], W, S, v, squares)
        return found

    def _restricted_scores(self, at: int, grams: Array, others: Array) -> tuple[Array, list[Array]]:
        """The clusters' totals W of the basis times w, and the fixed and the moving part of their scores S.

        With the coefficient ``w @ y``, the residuals under a null that lies h below it are ``u + h w / (w @ w)``.
        Leaving a cluster out moves the fit by ``others @ S``, less the part that would break the restriction.
        """
        row = self.fit.inverse[at]
        W, along, parts = grams @ row, others @ row, []
        for S in (self.fit.scores / self.errors[at], W / (row @ row)):
            move = np.einsum("gij,gj->gi", others, S)
            move -= along * (move @ row / (along @ row))[:, None]
            parts.append(S + np.einsum("gij,gj->gi", grams, move))
        return W, parts

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "terms"}


def _terms(row: Array, W: Array, S: list[Array], v: Array, squares: Array) -> list[Array]:
    """A draw gives cluster g the score ``v_g c_g - W_g @ (v @ S)``, for ``c = S @ row``. Their squares add up so."""
    c = [own @ row for own in S]
    if W.shape[1] > len(W):
        S, W = [own @ W.T for own in S], np.eye(len(W))
    moved, crossed = [v @ own for own in S], [v @ (own[:, None] * W) for own in c]
    less = [own @ (W.T @ W) - other for own, other in zip(moved, crossed, strict=True)]

    def product(i: int, j: int) -> Array:
        both = np.einsum("ij,ij->i", moved[i], less[j]) - np.einsum("ij,ij->i", crossed[i], moved[j])
        return np.asarray(squares @ (c[i] * c[j]) + both)

    return [v @ c[0], v @ c[1], product(0, 0), 2 * product(0, 1), product(1, 1)]


@dataclass(frozen=True, eq=False)
class WildTest(Shape):
    """The test of one coefficient."""

    shared: WildDraws
    position: int
    label: str

    method = "wild"

    @property
    def draws(self) -> int:  # type: ignore[override]
        return self.shared.count

    def two_sided(self, null: float) -> float:
        """The share of draws, and the data, whose absolute t is at least that of the data."""
        return self._pvalue((self.shared.fit.coefficients[self.position] - null) / self.shared.errors[self.position])

    def ends(self, tail: float) -> tuple[float, float]:
        estimate, error = self.shared.fit.coefficients[self.position], self.shared.errors[self.position]
        return estimate - self._edge(1, tail) * error, estimate - self._edge(-1, tail) * error

    def _pvalue(self, t: float) -> float:
        a, b, c, d, e = self.shared.terms[self.position]
        return (1 + np.count_nonzero((a + b * t) ** 2 >= t * t * (1 - 1e-9) * (c + t * (d + t * e)))) / (1 + len(a))

    def _edge(self, side: int, tail: float) -> float:
        """The t at which the test starts to reject."""
        inside, outside = 0.0, 1.0
        while self._pvalue(side * outside) > 2 * tail:
            inside, outside = outside, 1.5 * outside
            if outside > _FARTHEST and self._pvalue(side * outside) <= 0.05:  # The 95% interval has this end.
                return side * math.inf
            if outside > _FARTHEST:
                raise Undefined("the clusters or resamples are too few for the test to reject any value")
        while not math.isclose(inside, outside, rel_tol=1e-9, abs_tol=1e-12):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if self._pvalue(side * middle) > 2 * tail else (inside, middle)
        return side * inside
