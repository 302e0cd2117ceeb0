"""``LogisticRegression`` and ``PoissonRegressor`` with an L2 penalty or none: what each draw's fit minimises."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from daskresample.core.cache import Cache
from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.evaluators.model_parts import logistic_penalty
from daskresample.shortcuts.draws import Target
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.class_weights import ClassWeights
from daskresample.shortcuts.models.families import Binomial, Family, Multinomial, Poisson
from daskresample.shortcuts.models.newton import Objective
from daskresample.shortcuts.models.quasi_newton import ACCURACY, FullFit, QuasiNewton
from daskresample.shortcuts.models.solver import (
    DeclineMembers,
    Solver,
    Task,
    Traits,
    clear_of_zero,
    linear_predictors,
    parameters,
)
from daskresample.shortcuts.models.spectrum import Spectrum, whiten
from daskresample.shortcuts.moments import Centred
from daskresample.shortcuts.predictions import Predictions, from_decisions, from_values, stack
from daskresample.shortcuts.table import Table

DEFAULT_TOL = 1e-4
_MAX_COEFFICIENTS = 3_000
# The Hessian on all the rows costs about as much as one refit for every so many coefficients.
_COEFFICIENTS_PER_FIT = 30


class GLMSolver(Solver):
    """Serves a path of penalties, each starting from the fit on all the rows under the one before.

    Attributes:
        mean_loss: Whether the loss is a mean over rows, so that the penalty grows with the weight that a draw has.
    """

    converged = {"solver": "newton-cholesky", "tol": 1e-10, "max_iter": 200}  # noqa: RUF012
    family: Family
    mean_loss = False

    def __init__(self, estimators: Sequence[Any], task: Task, penalties: Sequence[float]) -> None:
        super().__init__(estimators, task)
        self._penalties, self.intercept = penalties, bool(estimators[0].fit_intercept)
        self.hardest = np.argsort(penalties).tolist()
        self.prepared = Cache(4 * len(penalties))
        self._outputs = 1 if task.classes is None else len(task.classes) - 1
        if estimators[0].tol > DEFAULT_TOL:
            raise Decline(f"with tol={estimators[0].tol}, refits stop short of the optimum")

    def assess(self, table: Table, one_out: bool) -> Traits:
        (n, q), members = table.source.shape, len(self._penalties)
        one_out = self.task.one_out
        size = self._outputs * min(n, table.width)
        if size > min(_MAX_COEFFICIENTS, _COEFFICIENTS_PER_FIT * self.task.fits * max(1, table.width // n)):
            raise Decline("with so many coefficients, Newton steps cost more than refits")
        steps = 3 if one_out and q < n else 10
        seconds = members * steps * (n * self._outputs * (4e-9 + 1e-10 * q) + 1e-10 * size**2 + 2e-8 * q + 2e-7)
        return Traits(
            seconds, self._outputs * members * (8 * q if one_out else max(n // 4, 8 * q)), gives_parameters=True
        )

    def weights_of(self, features: Features) -> tuple[Array, Array | None]:
        """Each row's weight in the fit on all the rows, and in each draw unless that only lacks a row."""
        draws, own = features.draws, Centred.of(features.table, self.task.weights, self.intercept).weights
        one_out = draws.left_out is not None and draws.target.shared
        return own, None if one_out else draws.counts if self.task.weights is None else draws.counts * own

    def respond(self, eta: Array) -> Predictions:
        """From the estimator's own linear predictors, with outputs along the first axis."""
        raise NotImplementedError

    def fit(self, features: Features) -> Predictions:
        (whole, by_draw), found, start = self.weights_of(features), {}, None
        for member in reversed(self.hardest):
            try:
                found[member], start = self._fit_member(member, features, whole, by_draw, start)
            except Decline as reason:
                raise DeclineMembers(str(reason), self.hardest[: self.hardest.index(member) + 1]) from None
        members = stack(found[member] for member in range(len(found)))
        return Predictions({name: values[:, 0] for name, values in members.responses.items()}, members.valid[:, 0])

    def _fit_member(
        self, member: int, features: Features, whole: Array, by_draw: Array | None, start: Array | None
    ) -> tuple[Predictions, Array]:
        penalty, table, draws = self._penalties[member], features.table, features.draws
        original = centred = Centred.of(table, self.task.weights, self.intercept)
        white = None
        if not penalty:  # Any basis of the columns will do, so dependent ones go.
            spectrum = Spectrum.of(table, Centred.of(table, None, self.intercept), equal_lengths=True)
            if not spectrum.rank or spectrum.spread < 1e-4 or (self.task.parameters and spectrum.rank < table.width):
                raise Decline("with no penalty and columns so nearly dependent, refits depend on rounding")
            white, original, start = whiten(features, spectrum), spectrum.centred, None
            features, centred = white.features, Centred.of(white.features.table, None, self.intercept)
        target = draws.target if draws.target.shared else None
        build = partial(self._full_fit, penalty, features, centred, whole, target, start)
        full = self.prepared.get((features.table, target, member), build)
        totals = by_draw.sum(axis=1) if by_draw is not None else whole.sum() - whole[draws.left_out]
        lines = QuasiNewton(full, features, centred, by_draw, penalty * totals**self.mean_loss).solve()
        lines, width = np.moveaxis(self.family.outputs(lines.transpose(1, 0, 2)), 0, 1)[None], features.table.width
        coefficients, levels = lines[..., :width], lines[..., width:].sum(axis=-1)
        if not self.task.parameters:
            found = self.respond(linear_predictors(features, centred, coefficients, levels, ties=True))
        else:
            if white is not None:
                (coefficients, levels), features = white.restore(coefficients, levels, centred), white.original
            found = parameters(features, original, coefficients, levels)
            found = found.where(self._identified(features, original, by_draw, coefficients)[..., None])
        return found if white is None else found.where(white.valid[:, None]), full.found.coefficients

    @staticmethod
    def _identified(features: Features, centred: Centred, by_draw: Array | None, coefficients: Array) -> Array:
        """A column that is zero throughout a draw gets exactly 0 from a refit, but not from steps towards that."""
        columns = features.table.features
        rare = features.table.cached(
            "mostly zero", lambda: np.flatnonzero(np.isin((columns != 0).sum(axis=0), range(1, 30)))
        )
        present = (features.draws.counts if by_draw is None else by_draw) @ (columns[:, rare] != 0)
        return np.asarray(present.all(axis=1) & clear_of_zero(coefficients, centred))

    def _full_fit(
        self, penalty: float, features: Features, centred: Centred, weights: Array, target: Target | None, start: Any
    ) -> FullFit:
        table, basis = features.table, None
        design, observed = centred.values[:, : table.width], self.family.observed(features.draws.target.values[:1])[0]
        if table.width > table.n_rows:
            spectrum = Spectrum.of(table, centred)
            basis = spectrum.vectors if centred.weights.all() else np.linalg.qr(design.T)[0]
            design, basis = design @ basis, _with_intercept(basis) if self.intercept else basis
        penalties = np.full(design.shape[1], penalty * weights.sum() ** self.mean_loss)
        if self.intercept:
            design, penalties = np.c_[design, np.ones(len(design))], np.append(penalties, 0)
        if start is None or target is None:
            start = np.zeros((self._outputs, design.shape[1]))
            start[:, -1] += self.family.null(observed, weights) if self.intercept else 0
        return FullFit(Objective(self.family, design, observed, weights, penalties), start, basis, target is None)


def _with_intercept(basis: Array) -> Array:
    wider = np.pad(basis, (0, 1))
    wider[-1, -1] = 1
    return wider


class Logistic(GLMSolver):
    """The loss is a sum over rows, so the penalty is the same in every draw."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task, [logistic_penalty(model) for model in estimators])
        self.family = Binomial() if self._outputs == 1 else Multinomial(self._outputs + 1)
        self._class_weights = ClassWeights(estimators[0].class_weight, task)

    def weights_of(self, features: Features) -> tuple[Array, Array | None]:
        weights, draws = self._class_weights, features.draws
        if weights.plain:
            return super().weights_of(features)
        one_out = draws.left_out is not None and draws.target.shared and not weights.balanced
        return weights.of_rows(draws.target), None if one_out else draws.counts * weights.by_draw(features)

    def respond(self, eta: Array) -> Predictions:
        return from_decisions(eta, ACCURACY)


class PoissonRegression(GLMSolver):
    """Counts, with a log link."""

    family, mean_loss = Poisson(), True

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task, [float(model.alpha) for model in estimators])

    def fit(self, features: Features) -> Predictions:
        values = features.draws.target.values
        if values.shape[2] > 1 or values.min() < 0:
            raise Decline("the target is not one column without negative values")
        return super().fit(features)

    def respond(self, eta: Array) -> Predictions:
        return from_values(np.exp(eta[0])[..., None])
