"""``SVC`` and ``SVR``. Every C and every pair of classes shares a draw's kernel, which is one matrix product."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import libsvm_solver
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.fits.support_vectors import MOST_SIZE
from daskresample.shortcuts.models.class_weights import ClassWeights
from daskresample.shortcuts.models.solver import Solver, Task, Traits
from daskresample.shortcuts.models.svm_dual import Dual, pivot
from daskresample.shortcuts.models.svm_kernel import KernelExpansion, Kernels
from daskresample.shortcuts.moments import Moments
from daskresample.shortcuts.predictions import Predictions, from_values
from daskresample.shortcuts.table import Table

_TOL, _ACCURACY = 1e-7, 1e-5
# libsvm stops within ``tol`` of the margin, so a pivoted decision is within a few times that of a real fit's. That
# holds while C times the kernel is small enough for libsvm's float32 cache.
_TOLS_OF_ERROR, _MOST_COST = 5, 3e3
# A whole kernel is formed up to this many rows. Under leave-one-out the limit is on the rows near the margin.
_MOST_ROWS = 3_000
# The rows this close to the margin, as a share of the target's spread, are the working sets that are tried in turn.
_REACHES = (0.06, 0.25, 0.6)
_KERNEL_VALUES = 1 << 19
_WORK_PER_PAIR = 3e5
_WORTH_A_PROBE = 20


class _Fit(NamedTuple):
    """The fit of a pair of classes on all the rows.

    Attributes:
        rows: The rows of the pair. All the arrays but ``decisions`` are over those.
        shares: β over its bound.
        slack: How far each row is from joining the support, as a share of the target's spread.
    """

    kernels: Kernels
    rows: Array
    beta: Array
    shares: Array
    slack: Array
    decisions: Array

    @property
    def free(self) -> Array:
        return np.asarray((self.beta != 0) & (np.abs(self.shares) < 1 - 1e-9))

    def held_out(self, kernels: Kernels, dual: Dual, working: Array, same: bool) -> Array:
        """Each draw's decision for the row it lacks; NaN where a row outside the working set should have joined it."""
        near, far, count = self.rows[working], self.rows[~working], len(kernels.gammas)
        inside, outside = dual.take(working), dual.take(~working)
        bounds, beta, biases = np.maximum(inside.high, -inside.low), np.empty((count, len(near))), np.empty(count)
        step = 64 if same else max(1, _KERNEL_VALUES // max(1, len(near)) ** 2)
        for some in np.array_split(np.arange(count), -(-count // step)):
            start, free = self.shares[working] * bounds[some], self.free[working] & (bounds[some] > 0)
            beta[some], biases[some] = pivot(kernels.take(some).between(near, near), inside.of_draws(some), start, free)
        estimates, errors = KernelExpansion(self.kernels, far, near, self.beta[working]).decisions(kernels, beta, same)
        slack = outside.slack(estimates + biases[:, None])
        biases[(slack < -errors[:, None]).any(axis=1)] = np.nan
        unsure = (slack < errors[:, None]) & np.isfinite(biases)[:, None]
        for draw in np.flatnonzero(unsure.any(axis=1)).tolist():
            rows, support = np.flatnonzero(unsure[draw]), np.flatnonzero(beta[draw])
            decisions = kernels.take(draw).between(far[rows], near[support])[0] @ beta[draw, support] + biases[draw]
            biases[draw] = biases[draw] if outside.of_draws(draw).take(rows).slack(decisions).min() >= 0 else np.nan
        left_out = kernels.features.draws.left_out
        assert left_out is not None
        parts = np.array_split(np.arange(count), 1 + beta.size * kernels.features.table.width // _KERNEL_VALUES)
        lines = [kernels.take(some).between(left_out[some, None], near)[:, 0] for some in parts if some.size]
        return np.asarray(np.vecdot(np.concatenate(lines), beta) + biases)


class SupportVectors(Solver):
    """Folds and resamples go to libsvm with their kernel ready. Leave-one-out pivots from the fit on all the rows
    among the rows near the margin, and then checks all the others. That gives the optimum, so it serves only where
    libsvm stops close to it.
    """

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        model, self._costs = estimators[0], np.array([each.C for each in estimators], dtype=float)
        self._kind, self._gamma, self._degree, self._coef0 = model.kernel, model.gamma, model.degree, model.coef0
        self._epsilon = 0.0 if task.classes is not None else model.epsilon
        self._class_weights = None if task.classes is None else ClassWeights(model.class_weight, task, False)
        self._pairs = [(0, 0)] if task.classes is None else list(combinations(range(len(task.classes)), 2))
        self._tol, self._shrinking = model.tol, model.shrinking
        if libsvm_solver() is None:
            raise Decline("this release of scikit-learn does not offer libsvm's solver")
        if not np.isfinite(self._costs).all() or (self._kind == "poly" and self._coef0 < 0):
            raise Decline("the margin is hard, or the kernel is not positive definite")

    def assess(self, table: Table, one_out: bool) -> Traits:
        (n, q), members = table.source.shape, len(self._costs)
        gamma = {"scale": 1 / (q * table.features.var()), "auto": 1 / q}.get(self._gamma, self._gamma)
        scale = self._costs.max() if self._kind == "linear" else gamma
        if scale * np.vecdot(table.features, table.features).max() > MOST_SIZE:
            raise Decline("the features are so large that libsvm's own rounding decides the fit")
        if self.task.one_out and self._stops_near(table):
            return Traits(members * (1e-4 + n**2 * (1e-9 + 1e-11 * q)), 2 * n, accuracy=1e-2, iterates=True)
        if n > _MOST_ROWS:
            raise Decline("with so many rows, the whole kernel costs more than refits")
        if self._kind == "linear" and 4 * q < n:
            raise Decline("with so few columns, a linear kernel saves refits nothing")
        if len(self._pairs) > 6 and n**2 * max(q, 16) < _WORK_PER_PAIR * len(self._pairs):
            raise Decline("with so many small classes, solving each pair costs more than refits")
        seconds = n**2 * (3e-9 + 4e-11 * q) + members * (1e-4 + 5e-9 * n**2)
        return Traits(
            seconds,
            n * members * len(self._pairs),
            accuracy=5e-3,
            iterates=True,
            often_needs_refit=self.task.fits >= _WORTH_A_PROBE,
        )

    def _stops_near(self, table: Table) -> bool:
        """Whether libsvm stops so near the optimum that this can stand in for it."""
        largest = 1 if self._kind == "rbf" else np.vecdot(table.features, table.features).max()
        heaviest = 1 if self.task.weights is None else self.task.weights.max()
        loosest = 1e-3 if self.task.classes is not None else min(1e-3, 0.01 * self._epsilon)
        return self._kind != "poly" and self._tol <= loosest and largest * heaviest * self._costs.max() <= _MOST_COST

    def fit(self, features: Features) -> Predictions:
        draws = features.draws
        if self.task.classes is None and draws.target.values.shape[2] > 1:
            raise Decline("the target is not one column")
        kernels, weights = self._kernels(features), self._weights(features)
        if draws.leaves_one_out and self._stops_near(features.table):
            return self._respond(self._pivoted(kernels, weights)[..., None], max(_ACCURACY, _TOLS_OF_ERROR * self._tol))
        found = [self._one_draw(kernels.take(draw), weights[draw]) for draw in range(len(draws))]
        return self._respond(np.stack(found, axis=2), _ACCURACY)

    def _kernels(self, features: Features) -> Kernels:
        return Kernels(self._kind, self._degree, self._coef0, features, self._gammas(features))

    def _gammas(self, features: Features) -> Array:
        if self._gamma != "scale" or self._kind == "linear":
            gamma = 1 / features.table.width if isinstance(self._gamma, str) else self._gamma
            return np.full(len(features.draws), gamma)
        moments = Moments(features)
        variances = moments.squares().mean(axis=1) / moments.total + moments.mean().var(axis=1)
        return np.asarray(1 / (features.table.width * variances))

    def _weights(self, features: Features) -> Array:
        """What multiplies each row's C in each draw. A resample's copies add up."""
        own = self.task.weights if self._class_weights is None else self._class_weights.by_draw(features)
        return features.draws.counts if own is None else features.draws.counts * own

    def _problem(self, y: Array, pair: tuple[int, int], bounds: Array) -> tuple[Array, Dual]:
        """The rows of a pair of classes, of which the first is positive, and their problem."""
        if self.task.classes is None:
            return np.arange(len(y)), Dual(y[:, 0], self._epsilon, -bounds, bounds)
        rows = np.flatnonzero((y == pair[0]) | (y == pair[1]))
        positive, bounds = y[rows] == pair[0], bounds[..., rows]
        return rows, Dual(2.0 * positive - 1, 0.0, -bounds * ~positive, bounds * positive)

    def _libsvm(self, matrix: Array, dual: Dual, tol: float, **kernel: Any) -> tuple[Array, float]:
        """β and b, from a kernel matrix or from features and their kernel's settings."""
        classifying, beta = self.task.classes is not None, np.zeros(len(matrix))
        y = dual.y < 0 if classifying else dual.y
        support, coefficients, bias = libsvm_solver()(
            matrix,
            y,
            dual.high - dual.low if classifying else dual.high,
            classifying,
            dual.epsilon,
            tol,
            shrinking=self._shrinking,
            **kernel,
        )  # type: ignore[misc]
        beta[support] = coefficients
        return beta, bias

    def _one_draw(self, kernels: Kernels, weights: Array) -> Array:
        """Decisions by pair, member and tested row. libsvm gets the rows in a refit's order, so takes its steps."""
        draws = kernels.features.draws
        train = draws.in_order(0)
        train, weights = train[weights[train] > 0], weights / np.maximum(draws.counts[0], 1)
        tested = np.arange(draws.n_rows) if draws.tested is None else draws.tested[0]
        if len(train) > _MOST_ROWS:
            return np.full((len(self._pairs), len(self._costs), len(tested)), np.nan)
        kernel, y = kernels.between(train, train)[0], draws.target.of(0)[train]
        betas = np.zeros((len(self._pairs), len(self._costs), len(train)))
        biases = np.zeros((len(self._pairs), len(self._costs), 1))
        for at, pair in enumerate(self._pairs):
            rows = self._problem(y, pair, weights[train])[0]
            own = kernel if len(rows) == len(train) else kernel[np.ix_(rows, rows)]
            for member, cost in enumerate(self._costs):
                dual = self._problem(y, pair, cost * weights[train])[1]
                beta, bias = self._libsvm(own, dual, self._tol, kernel="precomputed")
                betas[at, member, rows], biases[at, member] = beta, bias if dual.fixes_intercept(beta) else np.nan
        support = np.flatnonzero(betas.any(axis=(0, 1)))
        lines = kernels.between(tested, train[support])[0]
        return np.asarray(np.einsum("kms,rs->kmr", betas.take(support, axis=2), lines) + biases)

    def _on_all_rows(self, features: Features, member: int, pair: tuple[int, int]) -> _Fit:
        table, target = features.table, features.draws.target
        whole = Features(Table(table.features, table.names), Draws.of_counts(target, np.ones((1, table.n_rows))))
        kernels, weights = self._kernels(whole), self._weights(whole)[0]
        rows, dual = self._problem(target.values[0], pair, self._costs[member] * weights)
        used, beta = np.flatnonzero(weights[rows]), np.zeros(len(rows))
        settings = {"kernel": self._kind, "gamma": kernels.gammas[0], "degree": self._degree, "coef0": self._coef0}
        tol = _TOL * min(1, np.ptp(dual.y) or 1)
        beta[used], bias = self._libsvm(whole.table.values[rows[used]], dual.take(used), tol, **settings)
        beta[np.abs(beta) < 1e-12 * np.abs(beta).max()] = 0  # What rounding left must not pass for a free row.
        support = np.flatnonzero(beta)
        if len(support) > _MOST_ROWS or np.isnan(bias):
            raise Decline("the support vectors are too many, or libsvm does not converge")
        parts = np.array_split(np.arange(table.n_rows), 1 + table.n_rows * len(support) // _KERNEL_VALUES)
        decisions = np.concatenate([kernels.between(part, rows[support])[0] @ beta[support] for part in parts]) + bias
        slack = np.where(beta, -np.inf, dual.slack(decisions[rows])) / dual.y.std() ** (self.task.classes is None)
        return _Fit(kernels, rows, beta, beta / np.where(beta, np.maximum(dual.high, -dual.low), 1), slack, decisions)

    def _pivoted(self, kernels: Kernels, weights: Array) -> Array:
        """Decisions by pair, member and draw, each for the row that the draw lacks."""
        features, draws = kernels.features, kernels.features.draws
        assert draws.left_out is not None
        found = np.empty((len(self._pairs), len(self._costs), len(draws)))
        balanced = self._class_weights is not None and self._class_weights.balanced
        same = features.fixed and (self._gamma != "scale" or self._kind == "linear")
        fits = self.prepared.get((features.table, draws.target), dict)
        for (at, pair), (member, cost) in product(enumerate(self._pairs), enumerate(self._costs)):
            if (member, pair) not in fits:
                fits[member, pair] = self._on_all_rows(features, member, pair)
            fit, own = fits[member, pair], found[at, member]
            dual = self._problem(draws.target.values[0], pair, cost * weights)[1]
            own[:] = fit.decisions[draws.left_out]
            # Without a row that is no support vector, the solution is the same if the kernel is.
            moved = np.isin(draws.left_out, fit.rows[fit.beta != 0]) | (not same or balanced or not fit.free.any())
            todo = np.flatnonzero(moved)
            for reach in _REACHES:
                if todo.size:
                    own[todo] = fit.held_out(kernels.take(todo), dual.of_draws(todo), fit.slack < reach, same)
                    todo = todo[np.isnan(own[todo])]
        for draw in np.flatnonzero(np.isnan(found).any(axis=(0, 1))).tolist():
            found[..., draw] = self._one_draw(kernels.take(draw), weights[draw])[..., 0]
        return found

    def _respond(self, decisions: Array, accuracy: float) -> Predictions:
        """From decisions by pair, member, draw and row. Each pair votes, and a tie goes to the earlier class."""
        if self.task.classes is None:
            return from_values(decisions[0][..., None])
        valid = np.asarray((np.abs(decisions) > accuracy).all(axis=0))
        if len(decisions) == 1:
            return Predictions({"label": (decisions[0] < 0).astype(np.intp), "decision": -decisions[0]}, valid)
        votes, sums = np.zeros((2, *valid.shape, len(self.task.classes)))
        for (first, second), decision in zip(self._pairs, decisions, strict=True):
            votes[..., first] += decision > 0
            votes[..., second] += decision <= 0
            sums[..., first] += decision
            sums[..., second] -= decision
        return Predictions({"label": votes.argmax(axis=-1), "decision": votes + sums / (3 * (np.abs(sums) + 1))}, valid)
