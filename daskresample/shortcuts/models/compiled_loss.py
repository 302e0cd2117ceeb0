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
_EXP = np.array([1 / math.factorial(power) for power in range(12, -1, -1)])
_ATANH = 1 / np.arange(31, 0, -2)


@partial(kernel, fastmath={"contract"})
def _one_problem(eta: Array, signs: Array, weights: Array, losses: Array) -> None:
    for j in range(len(eta)):
        margin = eta[j] * signs[j]
        power = max(-abs(margin), -700.0)
        rounded = np.float64(power * (1 / math.log(2)) + _ROUNDER)
        rest, odds, series = power - (rounded - _ROUNDER) * _LN2_HIGH - (rounded - _ROUNDER) * _LN2_LOW, 0.0, 0.0
        for term in range(len(_EXP)):
            odds = odds * rest + _EXP[term]
        odds *= np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
        ratio = odds / (2 + odds)
        for term in range(len(_ATANH)):
            series = series * (ratio * ratio) + _ATANH[term]
        losses[j] = (margin + abs(margin)) / 2 + 2 * ratio * series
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
