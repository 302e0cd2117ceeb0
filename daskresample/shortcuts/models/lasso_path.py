"""Follows one lasso from its strongest penalty to its weakest, on a factorisation that is updated and never redone.

The rounds are those of ``active_set``. There each costs a³ for a coefficients in use, and here a² for each
coefficient that comes or goes. The solutions are only starts: ``active_set.minimise`` proves them.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from daskresample.core.rows import Array

_MAX_ROUNDS = 60
_MOST_ENTRIES = 16
# The share of a column's squared length that the others leave: below the first it is damped, and above the second
# it is surely independent of them.
_DAMPING, _INDEPENDENT = 1e-13, 1e-6


def root_of(gram: Array) -> Array:
    """A line per column, as short as the rank allows, whose products with each other are this Gram matrix."""
    lengths = np.sqrt(np.maximum(gram.diagonal(), np.finfo(float).tiny))
    factor, pivots, rank, _ = lapack.dpstrf(gram / lengths / lengths[:, None], lower=1)
    lines = np.empty((len(gram), rank))
    lines[pivots - 1] = np.tril(factor[:, :rank])
    return np.asarray(lines * lengths[:, None])


def follow(lines: Array, products: Array, penalties: Array, unique: bool) -> tuple[Array, Array]:
    """The coefficients for each falling penalty, and whether the columns that each uses are independent.

    Args:
        lines: A line per column, such that ``lines @ lines.T`` is the Gram matrix.
        products: The columns' products with the target.
        unique: Whether all the columns are known to be independent.
    """
    used, pull = _InUse(lines), products.copy()
    coefficients, independent = np.zeros((len(penalties), len(lines))), np.zeros(len(penalties), bool)
    falls, before = np.diff(penalties, prepend=np.inf).tolist(), pull.copy()
    for at, penalty in enumerate(penalties.tolist()):
        # The first round lets in what the last stretch of the path points to, which mostly saves a second.
        expected = pull + (pull - before) * (min(falls[at] / falls[at - 1], 1) if at and falls[at - 1] else 0)
        before = pull.copy()
        for turn in range(_MAX_ROUNDS):
            if turn and used.count:
                pull -= lines @ used.descend(pull, penalty)
            excess = np.abs(pull if turn else expected)
            excess[used.columns[: used.count]] = 0
            entering = (excess > penalty * (1 + 1e-11)).nonzero()[0]
            if not (len(entering) and used.room > (0 if turn else 2)):
                if turn:
                    break
                continue
            if len(entering) > (most := min(max(used.room - 2, 1), _MOST_ENTRIES)):
                entering = entering[excess[entering].argpartition(-most)[-most:]]
            used.add(entering, np.sign((pull if turn else expected)[entering]))
        coefficients[at, used.columns[: used.count]] = used.beta[: used.count]
        independent[at] = unique or used.independent()
    return coefficients, independent


class _InUse:
    """The columns in use. Each line of ``_basis`` is a unit vector of their span, then its weights on them."""

    def __init__(self, lines: Array) -> None:
        self._lines, self._length = lines, lines.shape[1]
        self._squares = np.einsum("ij,ij->i", lines, lines)
        most = min(len(lines), self._length) + 1  # One too many lets a column take another's place.
        self._basis = np.zeros((most, self._length + most))
        self.columns, self.count, self.room = np.zeros(most, np.intp), 0, most
        self.beta, self._signs = np.zeros((2, most))

    def add(self, columns: Array, signs: Array) -> None:
        """Bring columns in at zero, by block Gram-Schmidt. Of several that are dependent, take the first ones."""
        old, length = self.count, self._length
        own, basis = self._lines[columns], self._basis[:old, : length + old + len(columns)]
        rest = -(own @ basis[:, :length].T) @ basis
        rest[:, :length] += own
        rest.ravel()[length + old :: rest.shape[1] + 1] = 1
        block = rest[:, :length] @ rest[:, :length].T
        block.ravel()[:: len(block) + 1] += _DAMPING * self._squares[columns]
        factor = lapack.dpotrf(block, lower=1)[0]
        if len(columns) > 1 and (weak := factor.diagonal() ** 2 < _INDEPENDENT * self._squares[columns])[1:].any():
            kept = 1 + weak[1:].argmax()
            return self.add(columns[:kept], signs[:kept])
        new = self.count = old + len(columns)
        self.room -= len(columns)
        self._basis[old:new, : length + new] = lapack.dtrtri(factor, lower=1)[0] @ rest
        self.columns[old:new], self._signs[old:new], self.beta[old:new] = columns, signs, 0

    def descend(self, pull: Array, penalty: float) -> Array:
        """Go to the minimum with the signs fixed, dropping what reaches zero on the way. Gives the fit's change."""
        length, moved = self._length, np.zeros(self._length)
        right = pull[self.columns[: self.count]] - penalty * self._signs[: self.count]
        while count := self.count:
            basis, beta = self._basis[:count, : length + count], self.beta[:count]
            change = (basis[:, length:] @ right[:count]) @ basis
            step = change[length:]
            wrong = ((beta + step) * self._signs[:count] < 0).nonzero()[0]
            if not len(wrong):
                beta += step
                return np.asarray(moved + change[:length])
            reach = -beta[wrong] / step[wrong]
            first, share = wrong[reach.argmin()], reach.min()
            beta += share * step
            moved += share * change[:length]
            right *= 1 - share
            right[first] = right[count - 1]
            self._drop(first)
        return moved

    def independent(self) -> bool:
        weights = self._basis[: self.count, self._length : self._length + self.count]
        inflation = np.einsum("ij,ij->j", weights, weights) * self._squares[self.columns[: self.count]]
        return bool(inflation.max(initial=0) < 1 / _INDEPENDENT)

    def _drop(self, at: int) -> None:
        """Reflect the basis so that only its last line uses this column, and move the last column into its place."""
        last, length = self.count - 1, self._length
        basis = self._basis[: last + 1, : length + last + 1]
        normal = basis[:, length + at].copy()
        normal[last] += np.copysign(np.sqrt(normal @ normal), normal[last])
        basis -= (normal * (2 / (normal @ normal)))[:, None] * (normal @ basis)
        basis[:, length + at] = basis[:, -1]
        basis[:, -1] = basis[last] = 0
        for values in (self.columns, self.beta, self._signs):
            values[at] = values[last]
        self.count, self.room = last, self.room + 1
