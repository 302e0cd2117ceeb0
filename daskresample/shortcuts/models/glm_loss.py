"""The mean loss of a generalised linear model in each of a block of draws."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from daskresample.core.rows import Array
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.families import Family
from daskresample.shortcuts.models.optimiser import Loss
from daskresample.shortcuts.moments import Moments

# The predictors that are worked on at once, and the values of the table: few enough to stay in a core's cache.
_PREDICTORS, _TABLE_VALUES = 1 << 15, 1 << 17
_FEWEST_ROWS = 256
_WORTH_MERGING = 50


class _Distinct(NamedTuple):
    """A table's distinct pairs of a row and its target, and a matrix that adds up the weights of each pair's copies."""

    rows: Array
    merge: Any


def _distinct(matrix: Array, target: Array) -> _Distinct | None:
    """``None`` unless many rows repeat."""
    keys = np.einsum("ij,j->i", matrix, np.cos(np.arange(matrix.shape[1]))) + np.pi * target
    _, rows, places = np.unique(keys, return_index=True, return_inverse=True)
    if 2 * len(rows) > len(keys) or (matrix[rows[places]] != matrix).any() or (target[rows[places]] != target).any():
        return None
    return _Distinct(rows, sparse.csr_array((np.ones(len(keys)), (places, np.arange(len(keys))))))


def _with_ones(matrix: Any) -> Any:
    """With a last column for the intercept, which saves two passes over every draw's predictors.

    A dense table is stored by column, from which BLAS makes the products of a few draws much faster.
    """
    if sparse.issparse(matrix):
        return sparse.hstack([matrix, np.ones((matrix.shape[0], 1))], format="csr")
    whole = np.ones((len(matrix), matrix.shape[1] + 1), order="F")
    for first in range(0, len(matrix), _FEWEST_ROWS):
        whole[first : first + _FEWEST_ROWS, :-1] = matrix[first : first + _FEWEST_ROWS]
    return whole


class DrawLoss:
    """Problem ``i`` is of draw ``i % len(draws)``, so that each member of a path has a run of problems.

    Args:
        weights: Each row's weight in each draw.

    Attributes:
        totals: Each draw's weight.
        clear: False for a draw in which some column is nearly constant, so that only a refit can tell if it is.
    """

    def __init__(self, family: Family, features: Features, weights: Array, intercept: bool, hessians: bool) -> None:
        self._family, self._features, self._intercept, self._hessians = family, features, intercept, hessians
        table, target = features.table, features.draws.target
        matrix = table.cached(_with_ones, partial(_with_ones, table.matrix))
        self.totals, self._target = weights.sum(axis=1), target.values if target.n_classes else target.values[..., 0]
        self._used, self.clear = _used_columns(features, weights)
        if target.shared and len(weights) >= _WORTH_MERGING and isinstance(matrix, np.ndarray):
            distinct = table.cached((_Distinct, target), partial(_distinct, matrix, self._target[0]))
            if distinct is not None:
                matrix, self._target = matrix[distinct.rows], self._target[:, distinct.rows]
                weights = (distinct.merge @ weights.T).T
        self._matrix, self._weights = matrix, np.ascontiguousarray(weights)
        self._binary = bool(((weights == 0) | (weights == 1)).all())

    def mean_target(self) -> Array:
        """Each draw's weighted mean of the target."""
        return np.asarray(np.vecdot(self._weights, self._target) / self.totals)

    def _of(self, draws: Array) -> Features:
        own = self._features
        scale, mixing, offset = (None if a is None else a[draws] for a in (own.scale, own.mixing, own.offset))
        return Features(own.table, own.draws, scale, mixing, offset)

    def _to_table(self, features: Features, lines: Array) -> tuple[Array, Array]:
        """Coefficients of each problem's features and intercept, as those of the table's columns and a level."""
        width = features.table.width
        levels = lines[..., width:].sum(axis=2)
        if features.offset is not None:
            levels += np.vecdot(lines[..., :width], features.offset[:, None])
        return features.to_table(lines[..., :width]), levels

    def _from_table(self, features: Features, draws: Array, sums: Array) -> Array:
        """Derivatives by the table's coefficients and a last level, as those by the features' and the intercept."""
        own, levels = features.from_table(sums[..., :-1]), sums[..., -1:]
        if features.offset is not None:
            own = own + levels * features.offset[:, None]
        if self._used is not None:
            own = own * self._used[draws, None]
        return np.concatenate([own, levels], axis=2) if self._intercept else own

    def at(self, problems: Array, points: Array) -> Loss:
        """The loss of these problems at their points."""
        family, matrix, count = self._family, self._matrix, len(problems)
        draws, n, q = problems % len(self.totals), matrix.shape[0], matrix.shape[1] - 1
        features = self._of(draws)
        lines, levels = self._to_table(features, points.reshape(count, family.outputs, -1))
        lines = np.concatenate([lines, levels[..., None]], axis=2)
        values, sums = np.zeros(count), np.zeros((count, family.outputs, q + 1))
        hessians = np.zeros((count, *sums.shape[1:] * 2)) if self._hessians else None
        rows = n if sparse.issparse(matrix) else min(n, max(_FEWEST_ROWS, _TABLE_VALUES // q))
        rows = min(rows, 4 * _FEWEST_ROWS) if self._hessians else rows
        step = max(-(-32 // family.outputs), _PREDICTORS // (rows * family.outputs))
        for first in range(0, n, rows):
            span = slice(first, first + rows)
            block = matrix if rows == n else matrix[span]
            for some in (slice(at, at + step) for at in range(0, count, step)):
                weights = self._weights[draws[some], span]
                target = self._target[:, span] if len(self._target) == 1 else self._target[draws[some], span]
                eta = np.ascontiguousarray(lines[some].reshape(-1, q + 1) @ block.T)
                eta = eta.reshape(len(weights), family.outputs, -1)
                if hessians is not None:
                    hessians[some] += family.hessians(eta, weights, block)
                losses, errors = family.errors(eta, target, weights, self._binary)
                values[some] += losses
                sums[some] += (errors.reshape(-1, errors.shape[2]) @ block).reshape(len(weights), -1, q + 1)
        totals = self.totals[draws]
        if hessians is not None:
            for _ in range(2):
                half = self._from_table(features, draws, hessians.reshape(count, -1, q + 1))
                hessians = half.reshape(count, -1, points.shape[1]).transpose(0, 2, 1)
            hessians = hessians / totals[:, None, None]
        return Loss(
            values / totals, self._from_table(features, draws, sums).reshape(count, -1) / totals[:, None], hessians
        )

    def predictors(self, lines: Array) -> Array:
        """Those of the tested rows, by output, member, draw and row. Equal rows get equal ones, to the last bit."""
        count, tested, matrix = len(self.totals), self._features.draws.tested, self._features.table.matrix
        lines, levels = self._to_table(self._of(np.arange(len(lines)) % count), lines)
        lines, levels = lines.reshape(-1, count, *lines.shape[1:]), levels.reshape(-1, count, levels.shape[1], 1)
        if sparse.issparse(matrix):
            each = [
                (matrix if tested is None else matrix[tested[at]]) @ lines[:, at].reshape(-1, matrix.shape[1]).T
                for at in range(count)
            ]
            products = np.array(each).reshape(count, -1, len(lines), lines.shape[2]).transpose(2, 0, 3, 1)
        elif tested is None:
            products = np.einsum("mbkj,nj->mbkn", lines, matrix)
        else:
            products = np.einsum("mbkj,brj->mbkr", lines, matrix.take(tested, axis=0))
        return np.asarray((products + levels).transpose(2, 0, 1, 3))


def _used_columns(features: Features, weights: Array) -> tuple[Array | None, Array]:
    """Which features of each draw are not zero throughout, and whether that is clear.

    A real fit gives such a feature a coefficient of exactly zero. Behind a shift, rounding would leave a tiny one.
    """
    if features.offset is None and features.mixing is None:
        return None, np.ones(len(weights), dtype=bool)
    moments = Moments(features)
    constant, clear = moments.constant(moments.squares())
    if not constant.any():
        return None, clear
    return ~(constant & (np.abs(moments.mean()) < 1e-10)), clear
