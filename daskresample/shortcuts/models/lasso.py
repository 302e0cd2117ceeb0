"""``Lasso`` and ``ElasticNet``: each draw minimises |y - Xβ|² / 2W + alpha (r |β|₁ + (1 - r) |β|² / 2)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.linalg import at_least
from daskresample.shortcuts.models.active_set import Quadratic, flat_directions, minimise
from daskresample.shortcuts.models.lasso_path import follow, root_of
from daskresample.shortcuts.models.solver import (
    DeclineMembers,
    Solver,
    Task,
    Traits,
    linear_predictors,
    parameters,
)
from daskresample.shortcuts.moments import Moments
from daskresample.shortcuts.predictions import Predictions, from_values
from daskresample.shortcuts.table import Table

# Up to this many columns each draw's whole Gram matrix is formed; under leave-one-out, only for very few.
_GRAM_COLUMNS, _ONE_OUT_GRAM_COLUMNS = 400, 32
# Penalties are solved side by side until their blocks hold about this many values.
_SIDE_BY_SIDE = 40_000
# From this many penalties and columns on, a draw follows its own path.
_LONG_PATH, _PATH_COLUMNS = 5, 48


class Lasso(Solver):
    """Starts each draw from the fit on all the rows, or from its own fit under the next stronger penalty.

    W is the draw's total weight, so the penalty is per row.
    """

    converged = {"tol": 1e-13, "max_iter": 1_000_000}  # noqa: RUF012

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        self._alphas, self._ratio = np.array([model.alpha for model in estimators], float), estimators[0].l1_ratio
        self.intercept, self.hardest = bool(estimators[0].fit_intercept), np.argsort(self._alphas).tolist()
        if not self._alphas.all():
            raise DeclineMembers("with no penalty, coordinate descent converges badly", self.hardest[:1])

    def assess(self, table: Table, one_out: bool) -> Traits:
        (n, q), members = table.source.shape, len(self._alphas)
        # Rare columns can be alike in a draw but not in its tested rows, whose predictions are then open.
        unsure = self.task.parameters or (self._ratio == 1 and 2 * q > n and table.has_rare_values)
        one_out = self.task.one_out
        used = min(n, q) if q <= _GRAM_COLUMNS else min(n, q) / 2
        seconds = members * (1e-5 + 3e-8 * used**2 + 1e-7 * q) + (0 if one_out else 3e-9 * n + 3e-11 * n * q * used)
        if not one_out and self._follows(n, q):
            seconds = members * (1e-4 + 1e-9 * q * min(n, q)) + 3e-9 * n + 3e-11 * n * q * used
        gram = q**2 if q <= (_ONE_OUT_GRAM_COLUMNS if one_out else _GRAM_COLUMNS) else 0
        return Traits(
            seconds,
            max(gram // 4, q * members // 4, q, 0 if one_out else n),
            gives_parameters=True,
            often_needs_refit=unsure,
        )

    def is_near(self, fitted: Any) -> bool:
        """A duality gap under ``tol`` keeps the fitted values within √(2 tol) of the target's spread, on average."""
        plain = self.intercept and fitted.coef_.ndim == 1 and not self.task.parameters
        return bool(plain and fitted.tol <= 1e-4 and fitted.n_iter_ < fitted.max_iter)

    def fit(self, features: Features) -> Predictions:
        draws = features.draws
        if draws.target.values.shape[2] > 1:
            raise Decline("no shortcut is known for a lasso of several outputs")
        starts = None
        if draws.target.shared and (draws.left_out is not None or len(self._alphas) == 1):
            starts = self.prepared.get((features.table, draws.target), partial(self._on_all_rows, features))
        moments = Moments(features, self.task.weights, self.intercept)
        coefficients, flat, means = self._solve(moments, starts)

        def levels(lines: Array) -> Array:
            return -np.einsum("mbkj,bj->mbk", features.to_table(lines), moments.shift)

        if self.task.parameters:
            return parameters(features, moments.centred, coefficients, means + levels(coefficients)).where(
                ~flat.any(axis=3)
            )
        values = linear_predictors(features, moments.centred, coefficients, means + levels(coefficients), ties=False)
        found = from_values(np.moveaxis(values, 0, -1))
        if not flat.any():
            return found
        return found.where(unmoved(linear_predictors(features, moments.centred, flat, levels(flat), ties=False)))

    def _on_all_rows(self, features: Features) -> Array:
        table, target = features.table, features.draws.target
        own = table if features.mixing is None else Table(table.features, table.names)
        whole = Features(own, Draws.of_counts(target, np.ones((1, table.n_rows))))
        return np.nan_to_num(self._solve(Moments(whole, self.task.weights, self.intercept), None, False)[0][:, 0, 0])

    def _solve(self, moments: Moments, starts: Array | None, checked: bool = True) -> tuple[Array, Array, Array]:
        """The coefficients and their flat directions by member, draw, output and feature; and the target's means."""
        features, table = moments.features, moments.features.table
        means, squares, products = moments.against(features.draws.target)
        most = _GRAM_COLUMNS if features.draws.left_out is None else _ONE_OUT_GRAM_COLUMNS
        grams = moments.gram() if features.mixing is not None or table.width <= min(most, 2 * table.n_rows) else None
        lengths = np.sqrt(np.maximum(moments.squares() if grams is None else np.einsum("bii->bi", grams), 0))
        # What is left of a column that a draw makes constant is rounding.
        lengths[lengths**2 < 1e-13 * moments.centred.squares[: table.width]] = 0
        unique = not checked or self._ratio < 1
        if not unique and grams is not None and table.width < table.n_rows:
            unique = bool(at_least(grams / (lengths[:, None] * lengths[:, :, None] + 1e-300), 1e-9).all())
        count, width = lengths.shape
        coefficients, flat = np.zeros((2, len(self._alphas), count, width))
        step, last = max(1, _SIDE_BY_SIDE // (count * min(width, table.n_rows) ** 2)), np.zeros((count, width))
        independent = np.zeros((count, len(self._alphas)), bool)
        if starts is not None:
            starts = np.broadcast_to(starts, (count, *starts.shape))
        elif self._follows(table.n_rows, width):
            starts, independent = self._follow(moments, grams, products[:, 0], lengths, unique)
            step = len(self._alphas)
        for at in range(0, len(self._alphas), step):
            members = self.hardest[::-1][at : at + step]
            quadratic = _quadratic(moments, grams, products, lengths, squares, len(members))
            strengths = np.outer(moments.total, self._alphas[members]).reshape(-1, 1)
            start = np.repeat(last, len(members), axis=0) if starts is None else starts[:, members].reshape(-1, width)
            l1 = self._ratio * strengths
            beta, slopes = minimise(quadratic, l1, strengths - l1, start * (quadratic.lengths > 0))
            coefficients[members] = beta.reshape(count, -1, width).transpose(1, 0, 2)
            if not unique:
                sure = independent[:, members].reshape(-1, 1) & (start != 0)
                found = flat_directions(quadratic, l1, slopes, sure)
                flat[members] = found.reshape(count, -1, width).transpose(1, 0, 2)
            last = np.nan_to_num(coefficients[members[-1]])
        return coefficients[:, :, None], flat[:, :, None], means

    def _follows(self, n_rows: int, width: int) -> bool:
        """An L2 penalty changes the matrix at each step, so an elastic net has no factorisation to keep."""
        return self._ratio == 1 and len(self._alphas) >= _LONG_PATH and min(n_rows, width) >= _PATH_COLUMNS

    def _follow(
        self, moments: Moments, grams: Array | None, products: Array, lengths: Array, unique: bool
    ) -> tuple[Array, Array]:
        """Starts by draw, member and feature; and by draw and member, whether their columns are independent."""
        order, (count, width) = self.hardest[::-1], lengths.shape
        starts, independent = np.zeros((count, len(order), width)), np.zeros((count, len(order)), bool)
        for draw, varying in enumerate(lengths > 0):
            if grams is None:
                rows = np.flatnonzero(counts := moments.counts[draw])
                centred = (moments.centred.values[rows] - moments.shift[draw]) * np.sqrt(counts[rows])[:, None]
                lines = moments.features.take(np.array([draw])).from_table(centred[None])[0].T * varying[:, None]
                lines = lines if width > len(rows) else root_of(lines @ lines.T)
            else:
                lines = root_of(grams[draw] * (varying & varying[:, None]))
            starts[draw, order], independent[draw, order] = follow(
                np.ascontiguousarray(lines), products[draw] * varying, self._alphas[order] * moments.total[draw], unique
            )
        return np.nan_to_num(starts), independent


def _quadratic(
    moments: Moments, grams: Array | None, products: Array, lengths: Array, squares: Array, members: int
) -> Quadratic:
    """The problems of each draw in turn, one for each of so many penalties."""
    count, width = lengths.shape

    def slopes(beta: Array) -> Array:
        lines = beta.reshape(count, members, width)
        return np.asarray(products - (moments.times(lines) if grams is None else lines @ grams)).reshape(-1, width)

    def block(columns: Array, problems: Array) -> Array:
        if grams is None:
            return moments.block(columns, problems // members)
        lines = (columns + (problems // members * width)[:, None]) * width
        return grams.take(lines[:, :, None] + columns[:, None])

    size = np.repeat(np.sqrt(np.maximum(squares, np.finfo(float).tiny)), members, axis=0)
    return Quadratic(slopes, block, np.repeat(lengths, members, axis=0), size)


def unmoved(changes: Array) -> Array:
    """Whether each row's predictors stay put along a flat direction, which moves a column by about its own length."""
    return np.asarray((np.abs(changes) < 1e-7).all(axis=0))
