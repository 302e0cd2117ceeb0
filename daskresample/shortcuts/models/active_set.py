"""Minimises ½ βᵀHβ - cᵀβ + Σ l1_j |β_j| + ½ Σ l2_j β_j² for many problems side by side.

Each round adds the coefficients that break the KKT conditions, and solves for those in use with their signs fixed
(Lee, Battle, Raina and Ng 2007, "Efficient sparse coding algorithms"). The objective falls in every round, and a
problem is done only when the conditions hold.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array

_MAX_ROUNDS = 100
_TOLERANCE = 1e-10
# This share of the diagonal keeps a singular block solvable. It only damps the steps, so it biases nothing.
_DAMPING = 1e-12
_FIRST_ENTRIES = 8
_BLOCK_VALUES = 1 << 18


class Quadratic(NamedTuple):
    """The smooth part of some problems. Arrays have a line per problem and a column per coefficient.

    Attributes:
        slopes: Gives ``c - Hβ``.
        block: Gives ``H`` for some columns of each of some problems.
        lengths: The roots of the diagonal of ``H``.
        size: What a slope over its column's length is small against.
    """

    slopes: Callable[[Array], Array]
    block: Callable[[Array, Array], Array]
    lengths: Array
    size: Array


def minimise(quadratic: Quadratic, l1: Array, l2: Array, start: Array) -> tuple[Array, Array]:
    """The solutions, which are NaN where none was proved, and the slopes there. ``l1`` of 0 leaves a sign free."""
    beta, pending, ridged = start.copy(), np.arange(len(start)), l2.any()
    l1, l2, lengths = (np.broadcast_to(values, beta.shape) for values in (l1, l2, quadratic.lengths))
    units = 1 / (np.where(lengths > 0, lengths, np.inf) * quadratic.size)
    for _ in range(_MAX_ROUNDS):
        slopes = quadratic.slopes(beta)
        still = slice(None) if len(pending) == len(beta) else pending
        own, penalty = beta[still].copy(), l1[still]
        pull = slopes[still] - l2[still] * own if ridged else slopes[still]
        used = own != 0
        excess = np.abs(pull)
        excess -= penalty
        excess[used] = np.abs(pull[used] - np.copysign(penalty[used], own[used]))
        excess *= units[still]
        going = excess.max(axis=1) > _TOLERANCE
        if not going.any():
            return beta, slopes
        if not going.all():
            pending, own, pull, used, excess, penalty = (a[going] for a in (pending, own, pull, used, excess, penalty))
        chosen = _with_entries(used | (penalty == 0), excess)
        for some in _by_size(chosen.sum(axis=1)):
            problems, (columns, real) = pending[some], _packed(chosen[some])
            at, local = (problems[:, None], columns), (some[:, None], columns)
            block = _block(quadratic, columns, real, problems, l2[at])
            signs = np.where(own[local] != 0, np.sign(own[local]), np.sign(pull[local])) * (l1[at] > 0)
            moved = _descend(block, pull[local], own[local] * real, signs, l1[at], real)
            beta[problems[np.nonzero(real)[0]], columns[real]] = moved[real]
    beta[pending] = np.nan
    return beta, slopes


def flat_directions(quadratic: Quadratic, l1: Array, slopes: Array, independent: Array | bool = False) -> Array:
    """For each solution without an L2 penalty, a direction along which it may not be unique, or zeros.

    It is a fixed vector's part in the null space of H over the coefficients whose slopes are at their bounds.
    There is none if those are all among some columns known to be ``independent``.
    """
    lengths = np.broadcast_to(quadratic.lengths, slopes.shape)
    bounded, found = (np.abs(slopes) >= l1 * (1 - 1e-6)) & (lengths > 0), np.zeros(slopes.shape)
    unsure = np.flatnonzero((bounded > independent).any(axis=1))
    for among in _by_size(bounded[unsure].sum(axis=1)):
        columns, real = _packed(bounded[some := unsure[among]])
        own = np.where(real, lengths[some[:, None], columns], 1)
        block, probe = _block(quadratic, columns, real, some, 0.0), np.sin(1.0 + columns) * real
        part = _DAMPING * np.linalg.solve(block, (probe * own)[:, :, None])[:, :, 0]
        real &= np.abs(part * own).max(axis=1, keepdims=True) > 1e-3
        found[some[np.nonzero(real)[0]], columns[real]] = part[real]
    return found


def _with_entries(used: Array, excess: Array) -> Array:
    """The coefficients in use, and the worst offenders among the others: up to half as many again."""
    entering = (excess > _TOLERANCE) & ~used
    room = np.maximum(used.sum(axis=1) // 2, _FIRST_ENTRIES)
    if (crowded := np.flatnonzero(entering.sum(axis=1) > room)).size:
        scores = np.where(entering[crowded], excess[crowded], 0)
        entering[crowded] &= scores >= np.sort(scores, axis=1)[np.arange(len(crowded)), -room[crowded], None]
    return np.asarray(used | entering)


def _by_size(sizes: Array) -> list[Array]:
    """The problems in sets whose blocks fit in the cache, those of like size together."""
    step = max(1, _BLOCK_VALUES // max(1, int(sizes.max(initial=0))) ** 2)
    order = np.argsort(sizes) if step < len(sizes) else np.arange(len(sizes))
    return [order[at : at + step] for at in range(0, len(sizes), step)]


def _packed(chosen: Array) -> tuple[Array, Array]:
    """The chosen columns of each line, padded to one length, and which are not padding."""
    sizes = chosen.sum(axis=1)
    real = np.arange(max(1, sizes.max())) < sizes[:, None]
    columns = np.zeros(real.shape, dtype=np.intp)
    columns[real] = np.nonzero(chosen)[1]
    return columns, real


def _block(quadratic: Quadratic, columns: Array, real: Array, problems: Array, l2: Array | float) -> Array:
    block = quadratic.block(columns, problems)
    diagonal = np.einsum("bii->bi", block)
    diagonal += l2 + _DAMPING * np.abs(diagonal) + np.finfo(float).tiny
    _detach(block, ~real)
    return block


def _detach(block: Array, out: Array) -> None:
    """Turn some rows and columns into those of the identity."""
    problems, columns = np.nonzero(out)
    block[problems, columns] = block[problems, :, columns] = 0
    block[problems, columns, columns] = 1


def _descend(block: Array, pull: Array, beta: Array, signs: Array, l1: Array, used: Array) -> Array:
    """The minimum over the coefficients in use, less those that reach zero on the way."""
    result, lines = beta.copy(), np.arange(len(beta))
    while True:
        right = (pull - l1 * signs) * used
        step = np.linalg.solve(block, right[:, :, None])[:, :, 0]
        result[lines] = target = beta + step
        wrong = (target * signs < 0) & used
        if not (going := wrong.any(axis=1)).any():
            return result
        if not going.all():
            state = lines, block, pull, beta, signs, l1, used, step, wrong, right
            lines, block, pull, beta, signs, l1, used, step, wrong, right = (values[going] for values in state)
        # Either all the wrong signs go at once, or the step stops where the first is zero: whichever is lower.
        reach = np.where(wrong, -beta / np.where(wrong, step, 1), np.inf)
        share = reach.min(axis=1, keepdims=True)
        first, whole = reach <= share, np.where(wrong, -beta, step)
        change = (block @ whole[:, :, None])[:, :, 0]
        along = np.vecdot(right, step)[:, None] * share * (1 - share / 2)
        at_once = np.vecdot(right - change / 2, whole)[:, None] > along
        dropped = np.where(at_once, wrong, first)
        beta = np.where(dropped, 0, beta + np.where(at_once, whole, share * step))
        pull, used = pull - np.where(at_once, change, share * right), used & ~dropped
        _detach(block, dropped)
