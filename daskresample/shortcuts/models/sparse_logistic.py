"""``LogisticRegression`` with an L1 or elastic-net penalty, or by liblinear, which penalises the intercept too.

Each step minimises the loss's quadratic expansion plus the exact penalty (Lee, Sun and Saunders 2014, "Proximal
Newton-type methods for minimizing composite functions"). A draw is done when its own KKT conditions hold.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.evaluators.model_parts import logistic_penalty
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.active_set import Quadratic, flat_directions, minimise
from daskresample.shortcuts.models.class_weights import ClassWeights
from daskresample.shortcuts.models.glm import DEFAULT_TOL
from daskresample.shortcuts.models.lasso import unmoved
from daskresample.shortcuts.models.quasi_newton import ACCURACY
from daskresample.shortcuts.models.solver import DeclineMembers, Solver, Task, Traits, linear_predictors, parameters
from daskresample.shortcuts.moments import Centred
from daskresample.shortcuts.predictions import Predictions, from_decisions
from daskresample.shortcuts.table import Table

_MAX_STEPS, _MAX_HALVINGS = 60, 30
# A step that moves no predictor by more than this leaves an error of about its square.
_SETTLED = 1e-4
_MOST_DENSE = 60


class _Likelihood:
    """The weighted loss of some draws. A line of coefficients has each output's features and then its constant."""

    def __init__(self, features: Features, centred: Centred, weights: Array, constant: float) -> None:
        self._features, self._weights, self._constant = features, weights, constant
        target, table = features.draws.target, features.table
        self._values = centred.values
        self._squares = np.append(centred.squares[: table.width] / table.n_rows, constant**2)
        self._columns = table.cached((centred, "T"), lambda: np.ascontiguousarray(centred.values.T))
        self._observed = target.columns.transpose(0, 2, 1)[:, 1 if target.n_classes == 2 else 0 :]
        self.shape = len(weights), self._observed.shape[1], table.width + 1

    def predictors(self, beta: Array) -> Array:
        lines = beta.reshape(self.shape)
        own = self._features.to_table(lines[..., :-1])
        return np.asarray(
            (own.reshape(-1, own.shape[2]) @ self._columns).reshape(*self.shape[:2], -1)
            + self._constant * lines[..., -1:]
        )

    def loss(self, eta: Array) -> Array:
        cumulants = (
            np.maximum(eta[:, 0], 0) + np.log1p(np.exp(-np.abs(eta[:, 0])))
            if self.shape[1] == 1
            else logsumexp(eta, axis=1)
        )
        return np.asarray(np.vecdot(cumulants - (self._observed * eta).sum(axis=1), self._weights))

    def _sums(self, values: Array, columns: Array) -> Array:
        sums = (values.reshape(-1, values.shape[2]) @ columns).reshape(*self.shape[:2], -1)
        return np.dstack([self._features.from_table(sums), self._constant * values.sum(axis=2)]).reshape(
            len(values), -1
        )

    def expansion(self, beta: Array, eta: Array) -> Quadratic:
        """The second-order expansion about these coefficients, whose predictors are given."""
        shares = 1 / (1 + np.exp(-eta)) if self.shape[1] == 1 else softmax(eta, axis=1)
        weighted = shares * self._weights[:, None]
        first = self._sums(self._observed * self._weights[:, None] - weighted, self._values)

        def slopes(other: Array) -> Array:
            if np.array_equal(other, beta):
                return first
            moves = self.predictors(other - beta)
            return first - self._sums(weighted * (moves - (shares * moves).sum(axis=1, keepdims=True)), self._values)

        def block(columns: Array, draws: Array) -> Array:
            outputs, own = np.divmod(columns, self.shape[2])
            lines = self._lines(own, draws)
            if self.shape[1] == 1:
                lines *= np.sqrt(weighted[draws] * (1 - shares[draws]))
                return np.asarray(lines @ lines.transpose(0, 2, 1))
            lines *= np.sqrt(self._weights[draws, None])
            scaled = lines * shares[draws[:, None], outputs]
            same = outputs[:, :, None] == outputs[:, None]
            return np.asarray(scaled @ lines.transpose(0, 2, 1) * same - scaled @ scaled.transpose(0, 2, 1))

        squares = self._squares
        total = self._weights.sum(axis=1, keepdims=True)
        return Quadratic(slopes, block, np.sqrt(np.tile(squares, self.shape[1]) * total), np.sqrt(total))

    def _lines(self, columns: Array, draws: Array) -> Array:
        """Some columns of some draws' own features, each as a line."""
        features, width = self._features, self.shape[2] - 1
        own = np.minimum(columns, width - 1)
        lines = self._columns[own]
        if features.scale is not None:
            lines *= features.scale[draws[:, None], own, None]
        if features.mixing is not None:
            lines += features.mixing[draws[:, None], :, own] @ self._columns[width:]
        lines[columns == width] = self._constant
        return np.asarray(lines)


class SparseLogistic(Solver):
    """Serves a path of penalties. Each draw starts from the fit on all the rows."""

    converged = {"tol": 1e-9, "max_iter": 20_000}  # noqa: RUF012

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        model = estimators[0]
        assert task.classes is not None
        self._strengths = np.array([logistic_penalty(each) for each in estimators])
        self._ratio = {"l1": 1.0, "l2": 0.0}.get(getattr(model, "penalty", ""), model.l1_ratio or 0.0)
        self._liblinear, self._several = model.solver == "liblinear", len(task.classes) > 2
        scaled = self._liblinear and model.intercept_scaling != "deprecated"
        self._constant = float(model.fit_intercept) * (model.intercept_scaling if scaled else 1)
        self.intercept = bool(model.fit_intercept) and not self._liblinear
        self._class_weights, self.hardest = ClassWeights(model.class_weight, task), np.argsort(self._strengths).tolist()
        if model.tol > DEFAULT_TOL:
            raise Decline(f"with tol={model.tol}, refits stop short of the optimum")
        if self._several and (self._liblinear or task.parameters):
            raise Decline(
                "with several classes, liblinear fits another model, and an L1 penalty leaves coefficients open"
            )
        if not self._strengths.all():
            raise DeclineMembers("with no penalty, this solver may not converge", self.hardest[:1])

    def assess(self, table: Table, one_out: bool) -> Traits:
        (n, q), members = table.source.shape, len(self._strengths)
        outputs = len(self.task.classes) if self._several else 1  # type: ignore[arg-type]
        if not self._ratio and table.width > _MOST_DENSE:
            raise Decline("with so many coefficients, Newton steps cost more than refits")
        if self._liblinear and 2 * q > n:
            raise Decline("with so many columns, liblinear's refits cost less than Newton steps")
        unsure = self.task.parameters or (self._ratio == 1 and 2 * q > n and table.has_rare_values)
        used = outputs * min(q, n // 4, _MOST_DENSE)
        return Traits(
            members * 3 * (1e-5 + n * (2e-8 + 3e-9 * used + 3e-10 * q) * outputs),
            max(n, q) * outputs * 2,
            gives_parameters=True,
            often_needs_refit=unsure,
        )

    def fit(self, features: Features) -> Predictions:
        draws, centred = features.draws, Centred.of(features.table, None, self.intercept)
        loss = _Likelihood(features, centred, draws.counts * self._class_weights.by_draw(features), self._constant)
        starts = np.zeros((len(self._strengths), loss.shape[1] * loss.shape[2]))
        if draws.target.shared:
            starts = self.prepared.get((features.table, draws.target), partial(self._on_all_rows, features, starts))
        solved = [self._solve(loss, strength, start) for strength, start in zip(self._strengths, starts, strict=True)]
        lines, flat = (np.reshape(values, (len(solved), *loss.shape)) for values in zip(*solved, strict=True))
        if self.task.parameters:
            found = parameters(features, centred, lines[..., :-1], self._constant * lines[..., -1])
            return found.where(~flat.any(axis=3))
        eta = linear_predictors(features, centred, lines[..., :-1], self._constant * lines[..., -1], ties=True)
        found = from_decisions(eta, ACCURACY)
        if self._several:
            del found.responses["decision"]  # The penalty may leave a constant open in each row's scores.
        if flat.any():
            moves = linear_predictors(features, centred, flat[..., :-1], self._constant * flat[..., -1], ties=False)
            found = found.where(unmoved(moves - moves.mean(axis=0) * self._several))
        return found

    def _on_all_rows(self, features: Features, starts: Array) -> Array:
        table, target = features.table, features.draws.target
        own = table if features.mixing is None else Table(table.features, table.names)
        whole = Features(own, Draws.of_counts(target, np.ones((1, table.n_rows))))
        weights, last = self._class_weights.of_rows(target)[None], starts[0]
        loss = _Likelihood(whole, Centred.of(own, None, self.intercept), weights, self._constant)
        for member in reversed(self.hardest):
            starts[member] = last = np.nan_to_num(self._solve(loss, self._strengths[member], last)[0][0])
        return starts

    def _solve(self, loss: _Likelihood, strength: float, start: Array) -> tuple[Array, Array]:
        """Each draw's optimum or NaN, and its flat direction."""
        strengths = np.full(loss.shape[1:], strength)
        strengths[:, -1] *= not self.intercept
        l1, l2 = self._ratio * strengths.ravel(), (1 - self._ratio) * strengths.ravel()
        beta = np.tile(start, (loss.shape[0], 1))
        eta = loss.predictors(beta)

        def objective(beta: Array, eta: Array) -> Array:
            return np.asarray(loss.loss(eta) + np.abs(beta) @ l1 + beta**2 @ l2 / 2)

        failed, settled = np.zeros((2, len(beta)), dtype=bool)
        for _ in range(_MAX_STEPS):
            quadratic = loss.expansion(beta, eta)
            target, slopes = minimise(quadratic, l1, l2, beta)
            failed |= np.isnan(target).any(axis=1)
            step = np.where(failed[:, None], 0, target - beta)
            moves = loss.predictors(step)
            lengths = np.abs(moves).max(axis=(1, 2))
            if lengths.max() > 0.5:  # Shorter steps change the curvature too little to overshoot.
                value, shares = objective(beta, eta), np.ones((len(beta), 1))
                for _ in range(_MAX_HALVINGS):
                    worse = objective(beta + shares * step, eta + shares[:, None] * moves) > value
                    if not (worse := worse & (lengths * shares[:, 0] > 0.5)).any():
                        break
                    shares[worse] /= 2
                step, moves = shares * step, shares[:, None] * moves
            beta, eta = beta + step, eta + moves
            if (settled := lengths < _SETTLED).all():
                break
        beta[failed | ~settled] = np.nan
        return beta, np.zeros(beta.shape) if self._ratio < 1 else flat_directions(quadratic, l1, slopes)
