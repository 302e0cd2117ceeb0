"""The logistic loss in vector instructions. NumPy takes its exponentials and logarithms one at a time."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.kernels.compiled import kernel
from daskresample.shortcuts.models.families import Binomial

_ROUNDER = 1.5 * 2.0**52  # Adding this leaves a number's nearest whole number in its last bits.
_LN2_HIGH, _LN2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10
# The series of exp(r) for |r| < ln(2) / 2, and of atanh(s) / s in s² for s < 1 / 3, from the last term to the first.
_EXP = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])
_ATANH = 1 / np.arange(31, 0, -2)


@partial(kernel, fastmath={"contract"})
def _one_problem(eta: Array, signs: Array, weights: Array, losses: Array) -> None:
    """The odd and the even powers of each series are summed apart, so that neither waits for the other."""
    for j in range(len(eta)):
        power = max(-abs(eta[j]), -700.0)
        rounded = np.float64(power * (1 / math.log(2)) + _ROUNDER)
        rest = power - (rounded - _ROUNDER) * _LN2_HIGH - (rounded - _ROUNDER) * _LN2_LOW
        odd = even = 0.0
        for at in range(7):
            odd, even = odd * (rest * rest) + _EXP[2 * at], even * (rest * rest) + _EXP[2 * at + 1]
        losses[j] = (odd * rest + even) * np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    for j in range(len(eta)):
        margin, odds = eta[j] * signs[j], losses[j]
        ratio = odds / (2 + odds)
        square, odd, even = ratio * ratio, 0.0, 0.0
        for at in range(8):
            odd, even = odd * (square * square) + _ATANH[2 * at], even * (square * square) + _ATANH[2 * at + 1]
        losses[j] = (margin + abs(margin)) / 2 + 2 * ratio * (odd * square + even)
        eta[j] = (1.0 if margin > 0 else odds) / (1 + odds) * signs[j] * weights[j]


@kernel
def _each_problem(eta: Array, signs: Array, weights: Array, losses: Array) -> None:
    for at in range(len(eta)):
        _one_problem(eta[at], signs[at % len(signs)], weights[at], losses[at])


class CompiledBinomial(Binomial):
    """The same to rounding, for jobs so long that loading a kernel pays."""

    def errors(self, eta: Array, target: Array, weights: Array, binary: bool = False) -> tuple[Array, Array]:
        lines, losses = np.ascontiguousarray(eta[:, 0]), np.empty(weights.shape)
        _each_problem(lines, np.ascontiguousarray(1.0 - 2 * target), np.ascontiguousarray(weights), losses)
        return np.vecdot(losses, weights), lines[:, None]
