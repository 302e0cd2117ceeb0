"""``SVC`` and ``SVR``. Every C and every pair of classes shares a draw's kernel, which is one matrix product."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import libsvm_solver
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.class_weights import ClassWeights
from daskresample.shortcuts.models.solver import Cost, Solver, Task
from daskresample.shortcuts.models.svm_dual import Dual, pivot
from daskresample.shortcuts.moments import Moments
from daskresample.shortcuts.predictions import Predictions, from_values
from daskresample.shortcuts.table import Table

_TOL, _ACCURACY = 1e-7, 1e-5
# A whole kernel is formed up to this many rows. Under leave-one-out the limit is on the rows near the margin.
_MOST_ROWS = 3_000
# A row this close to the margin, as a share of the target's spread, may join the support when another is left out.
_NEAR = 0.12
_KERNEL_VALUES = 1 << 19


class SupportVectors(Solver):
    """Folds and resamples go to libsvm with their kernel ready. Leave-one-out pivots from the fit on all the rows
    among the rows near the margin, and then checks all the others.
    """

    converged = {"tol": 1e-9}  # noqa: RUF012
    mixes_one_out = True

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        model, self._costs = estimators[0], np.array([each.C for each in estimators], dtype=float)
        self._kind, self._gamma, self._degree, self._coef0 = model.kernel, model.gamma, model.degree, model.coef0
        self._epsilon = 0.0 if task.classes is not None else model.epsilon
        self._class_weights = None if task.classes is None else ClassWeights(model.class_weight, task, False)
        self._pairs = [(0, 0)] if task.classes is None else list(combinations(range(len(task.classes)), 2))
        self.hardest = np.argsort(-self._costs).tolist()
        if libsvm_solver() is None:
            raise Decline("this release of scikit-learn does not offer libsvm's solver")
        if not np.isfinite(self._costs).all() or (self._kind == "poly" and self._coef0 < 0):
            raise Decline("the margin is hard, or the kernel is not positive definite")

    def cost(self, table: Table, one_out: bool) -> Cost:
        (n, q), members = table.source.shape, len(self._costs)
        if one_out:
            return Cost(members * (1e-4 + n**2 * (1e-9 + 1e-11 * q)), 2 * n)
        if n > _MOST_ROWS or (self._kind == "linear" and 4 * q < n):
            raise Decline("with so many rows, the whole kernel costs more than refits")
        return Cost(n**2 * (3e-9 + 4e-11 * q) + members * (1e-4 + 5e-9 * n**2), n * members * len(self._pairs))

    def fit(self, features: Features) -> Predictions:
        draws = features.draws
        if self.task.classes is None and draws.target.values.shape[2] > 1:
            raise Decline("the target is not one column")
        gammas, weights = self._gammas(features), self._weights(features)
        if draws.leaves_one_out:
            return self._respond(self._pivoted(features, gammas, weights)[..., None])
        tested = [slice(None)] * len(draws) if draws.tested is None else draws.tested
        found = [
            self._one_draw(features, draw, gammas[draw], weights[draw], tested[draw]) for draw in range(len(draws))
        ]
        return self._respond(np.stack(found, axis=2))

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

    def _sides(self, X: Array, gamma: float) -> tuple[Array, Array]:
        """Two forms of the rows, whose products ``_kernel`` turns into the kernel."""
        if self._kind == "poly":
            return np.c_[gamma * X, np.full(len(X), self._coef0)], np.c_[X, np.ones(len(X))]
        if self._kind == "linear":
            return X, X
        left, right = np.ones((2, len(X), X.shape[1] + 2))
        own = np.multiply(X - X[0], np.sqrt(2 * gamma), out=left[:, :-2])
        right[:, :-2] = own
        left[:, -1] = right[:, -2] = -np.vecdot(own, own) / 2
        return left, right

    def _kernel(self, left: Array, right: Array, out: Array | None = None) -> Array:
        products = np.dot(left, right.T, out=out)
        if self._kind == "poly":
            return np.asarray(np.power(products, self._degree, out=products))
        return np.asarray(np.exp(products, out=products) if self._kind == "rbf" else products)

    def _problem(self, y: Array, pair: tuple[int, int], bounds: Array) -> tuple[Array, Dual]:
        """The rows of a pair of classes, of which the first is positive, and their problem."""
        if self.task.classes is None:
            return np.arange(len(y)), Dual(y[:, 0], self._epsilon, -bounds, bounds)
        rows = np.flatnonzero((y == pair[0]) | (y == pair[1]))
        positive, bounds = y[rows] == pair[0], bounds[..., rows]
        return rows, Dual(2.0 * positive - 1, 0.0, -bounds * ~positive, bounds * positive)

    def _libsvm(self, matrix: Array, dual: Dual, **kernel: Any) -> tuple[Array, float]:
        """β and b, from a kernel matrix or from features and their kernel's settings."""
        classifying, beta = self.task.classes is not None, np.zeros(len(matrix))
        y, tol = (dual.y < 0, _TOL) if classifying else (dual.y, _TOL * min(1, np.ptp(dual.y) or 1))
        support, coefficients, bias = libsvm_solver()(
            matrix, y, dual.high - dual.low if classifying else dual.high, classifying, dual.epsilon, tol, **kernel
        )  # type: ignore[misc]
        beta[support] = coefficients
        return beta, bias

    def _one_draw(self, features: Features, draw: int, gamma: float, weights: Array, tested: Any) -> Array:
        """Decisions by pair, member and tested row."""
        left, right = self._sides(features.matrix(draw), gamma)
        train = np.flatnonzero(weights)
        if len(train) > _MOST_ROWS:
            return np.full((len(self._pairs), len(self._costs), len(left[tested])), np.nan)
        kernel, y = self._kernel(left[train], right[train]), features.draws.target.of(draw)[train]
        betas, biases = (
            np.zeros((len(self._pairs), len(self._costs), len(train))),
            np.zeros((len(self._pairs), len(self._costs), 1)),
        )
        for at, pair in enumerate(self._pairs):
            rows = self._problem(y, pair, weights[train])[0]
            own = kernel if len(rows) == len(train) else kernel[np.ix_(rows, rows)]
            for member, cost in enumerate(self._costs):
                betas[at, member, rows], biases[at, member] = self._libsvm(
                    own, self._problem(y, pair, cost * weights[train])[1]
                )
        support = np.flatnonzero(betas.any(axis=(0, 1)))
        lines = self._kernel(left[tested], right[train[support]])
        return np.asarray(np.einsum("kms,rs->kmr", betas[..., support], lines) + biases)

    def _on_all_rows(self, features: Features, member: int, pair: tuple[int, int]) -> tuple[Array, Array, Array, Array]:
        """For a pair's rows: β over its bound, which are free, which are near the margin; and all decisions."""
        table, target = features.table, features.draws.target
        whole = Features(Table(table.features, table.names), Draws.of_counts(target, np.ones((1, table.n_rows))))
        X, gamma, weights = whole.table.values, self._gammas(whole)[0], self._weights(whole)[0]
        rows, dual = self._problem(target.values[0], pair, self._costs[member] * weights)
        used, beta = np.flatnonzero(weights[rows]), np.zeros(len(rows))
        settings = {"kernel": self._kind, "gamma": gamma, "degree": self._degree, "coef0": self._coef0}
        beta[used], bias = self._libsvm(X[rows[used]], dual.take(used), **settings)
        if np.count_nonzero(beta) > _MOST_ROWS or np.isnan(bias):
            raise Decline("the support vectors are too many, or libsvm does not converge")
        left, right = self._sides(X, gamma)
        parts = np.array_split(left, 1 + len(left) * np.count_nonzero(beta) // _KERNEL_VALUES)
        decisions = (
            np.concatenate([self._kernel(part, right[rows[beta != 0]]) @ beta[beta != 0] for part in parts]) + bias
        )
        shares = beta / np.where(beta, np.maximum(dual.high, -dual.low), 1)
        near = (beta != 0) | (dual.slack(decisions[rows]) < _NEAR * dual.y.std() ** (self.task.classes is None))
        return shares, (beta != 0) & (np.abs(shares) < 1 - 1e-9), near, decisions

    def _pivoted(self, features: Features, gammas: Array, weights: Array) -> Array:
        """Decisions by pair, member and draw, each for the row that the draw lacks."""
        draws = features.draws
        assert draws.left_out is not None and draws.tested is not None
        found = np.empty((len(self._pairs), len(self._costs), len(draws)))
        balanced = self._class_weights is not None and self._class_weights.balanced
        same = features.fixed and (self._gamma != "scale" or self._kind == "linear")
        for at, pair in enumerate(self._pairs):
            for member, cost in enumerate(self._costs):
                full = self.prepared.get((features.table, draws.target), dict)
                if (member, pair) not in full:
                    full[member, pair] = self._on_all_rows(features, member, pair)
                shares, free, near, decisions = full[member, pair]
                rows, dual = self._problem(draws.target.values[0], pair, cost * weights)
                found[at, member] = decisions[draws.left_out]
                # Without a row that is no support vector, the solution is the same if the kernel is.
                todo = np.flatnonzero(
                    np.isin(draws.left_out, rows[shares != 0]) | (not same or balanced or not free.any())
                )
                solve = partial(self._some, features, gammas, same, rows, dual, shares, free)
                wider = near | (
                    dual._replace(low=dual.low.min(0), high=dual.high.max(0)).slack(decisions[rows])
                    < 5 * _NEAR * dual.y.std()
                )
                for working in (np.flatnonzero(near), np.flatnonzero(wider)):
                    step = 64 if same else max(1, _KERNEL_VALUES // max(1, len(working)) ** 2)
                    for some in (todo[start : start + step] for start in range(0, len(todo), step)):
                        found[at, member, some] = solve(working, some)
                    todo = todo[np.isnan(found[at, member, todo])]
        for draw in np.flatnonzero(np.isnan(found).any(axis=(0, 1))).tolist():
            found[..., draw] = self._one_draw(features, draw, gammas[draw], weights[draw], draws.tested[draw])[..., 0]
        return found

    def _some(
        self,
        features: Features,
        gammas: Array,
        same: bool,
        rows: Array,
        dual: Dual,
        shares: Array,
        free: Array,
        working: Array,
        draws: Array,
    ) -> Array:
        """The held-out decisions of some draws, or NaN where a row outside the working set should have joined it."""
        dual, near = dual._replace(low=dual.low[draws], high=dual.high[draws]), rows[working]
        sides = [self._sides(features.matrix(draw), gammas[draw]) for draw in draws[: 1 if same else None]]
        kernels = np.empty((len(sides), len(near), len(near)))
        for kernel, (left, right) in zip(kernels, sides, strict=True):
            self._kernel(left[near], right[near], kernel)
        own = dual.take(working)
        bounds = np.maximum(own.high, -own.low)
        beta, biases = pivot(kernels, own, shares[working] * bounds, free[working] & (bounds > 0))
        others = np.setdiff1d(np.arange(len(rows)), working, assume_unique=True)
        held_out, outside, errors = np.empty(len(draws)), np.empty((len(draws), len(others))), np.zeros((len(draws), 1))
        tested = features.draws.left_out[draws]  # type: ignore[index]
        if same:
            left, right = sides[0]
            held_out, outside = (
                np.vecdot(self._kernel(left[tested], right[near]), beta),
                beta @ self._kernel(right[near], left[rows[others]]),
            )
        for at, (left, right) in enumerate(() if same else sides):
            used = np.flatnonzero(beta[at])
            support, weights = right[near[used]], beta[at, used]
            held_out[at] = self._kernel(left[tested[at], None], support)[0] @ weights
            # Single precision settles a radial kernel's check in half the time, given room for its rounding.
            kind = np.float32 if self._kind == "rbf" else np.float64
            outside[at] = self._kernel(left[rows[others]].astype(kind), support.astype(kind)).dot(weights.astype(kind))
            errors[at] = 8 * np.finfo(kind).eps * np.abs(weights) @ (4 + np.abs(support[:, -2]))
        clear = (dual.take(others).slack(outside + biases[:, None]) >= errors).all(axis=1)
        return np.where(clear, held_out + biases, np.nan)

    def _respond(self, decisions: Array) -> Predictions:
        """From decisions by pair, member, draw and row. Each pair votes, and a tie goes to the earlier class."""
        if self.task.classes is None:
            return from_values(decisions[0][..., None])
        valid = np.asarray((np.abs(decisions) > _ACCURACY).all(axis=0))
        if len(decisions) == 1:
            return Predictions({"label": (decisions[0] < 0).astype(np.intp), "decision": -decisions[0]}, valid)
        votes, sums = np.zeros((2, *valid.shape, len(self.task.classes)))
        for (first, second), decision in zip(self._pairs, decisions, strict=True):
            votes[..., first] += decision > 0
            votes[..., second] += decision <= 0
            sums[..., first] += decision
            sums[..., second] -= decision
        return Predictions({"label": votes.argmax(axis=-1), "decision": votes + sums / (3 * (np.abs(sums) + 1))}, valid)
