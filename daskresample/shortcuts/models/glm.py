"""``LogisticRegression`` and ``PoissonRegressor`` with an L2 penalty or none, by the model's own optimiser.

All the draws and penalties take each step together, so one product with the table serves them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.evaluators.model_parts import logistic_penalty
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.class_weights import ClassWeights
from daskresample.shortcuts.models.families import Binomial, family_of, needs_hessians
from daskresample.shortcuts.models.glm_loss import DrawLoss
from daskresample.shortcuts.models.lbfgs import Watch
from daskresample.shortcuts.models.optimiser import Ends, run
from daskresample.shortcuts.models.solver import DeclineMembers, Solver, Task, Traits
from daskresample.shortcuts.predictions import Predictions, from_decisions, from_values
from daskresample.shortcuts.table import Table

# A label whose predictor is this near to another label's is left to a refit.
_ACCURACY = 1e-7
# With this ``tol`` Newton's method ends at the optimum from any start, so draws start from the fit on all the rows.
_TIGHT = 1e-8
_MOST_HESSIAN_SIDE = 150
# Beyond so many coefficients the optimiser's own arithmetic outweighs the products that the draws share.
_MOST_COEFFICIENTS_PER_VALUE = 0.05
_MOST_DOUBLES = 1 << 22
# Columns larger than this often make a run so long that rounding decides it.
_UNEVEN = 10
# On a table of so many values, a step and its twin cost nearly as much as a refit step. Long runs are given up early.
_LARGE, _PATIENCE = 100_000, 80
# The optimiser's own Python costs the same for any number of draws, so a block holds so many, and so many seconds.
_TOGETHER, _WORTH_A_RUN = 10, 0.05
# With so few fits, runs that are given up cost half as much as the refits. This condition number foretells them.
_FEW_FITS, _COLLINEAR = 20, 1_000
# A wider table is not worth decomposing. A few draws are tried first if some direction has this mean square.
_DOMINANT = 10
_MANY_CLASSES, _MANY_PREDICTORS = 6, 20_000
_WORTH_COMPILING = 5_000_000  # Rows times fits.


class GLMSolver(Solver):
    """Serves a path of penalties. A fit that runs out of steps is left to a refit, which gives the model's warning."""

    def __init__(self, estimators: Sequence[Any], task: Task, penalties: Sequence[float]) -> None:
        super().__init__(estimators, task)
        self._model, self._penalties = estimators[0], np.array(penalties)
        self._family = family_of(0 if task.classes is None else len(task.classes))
        if needs_hessians(self._model) and self._family.outputs > 1 and self._penalties.sum() > 0 and 0 in penalties:
            raise DeclineMembers(
                "Newton's steps differ without a penalty", np.flatnonzero(self._penalties == 0).tolist()
            )

    def assess(self, table: Table, one_out: bool) -> Traits:
        matrix, lines = table.matrix, len(self._penalties) * self._family.outputs
        (n, q), size = matrix.shape, self._family.outputs * (table.width + 1)
        values = matrix.nnz if sparse.issparse(matrix) else matrix.size
        if self._family.outputs > _MANY_CLASSES and n * self._family.outputs > _MANY_PREDICTORS:
            raise Decline("with so many classes, fitting the draws together saves nothing")
        if needs_hessians(self._model):
            if size > _MOST_HESSIAN_SIDE or sparse.issparse(matrix):
                raise Decline("Newton's method is followed only on a small, dense table")
            seconds, width = 6 * lines * (n * (3e-8 + 5e-11 * size * q) + 1e-8 * size**2), lines * size * q
        else:
            if (size > 1_000 and size > _MOST_COEFFICIENTS_PER_VALUE * values) or 40 * lines * q > _MOST_DOUBLES:
                raise Decline("with so many coefficients, fitting the draws together saves nothing")
            if self.task.fits * len(self._penalties) <= _FEW_FITS and _is_large_and_collinear(matrix):
                raise Decline("on such correlated columns the runs are too long to follow, and the fits too few")
            seconds, width = 25 * lines * (n * 6e-9 + values * 1e-10 + q * 6e-8), 4 * lines * q
        maybe_long = _is_uneven(table) or (values > _LARGE and q > _MOST_HESSIAN_SIDE and _is_dominated(matrix))
        return Traits(
            seconds,
            max(width, len(self._penalties) * n // 2),
            gives_parameters=True,
            stride=max(_TOGETHER, min(round(_WORTH_A_RUN / seconds), -(-self.task.fits // 2))),
            iterates=True,
            reads_matrix=True,
            accuracy=1e-4,
            often_needs_refit=self.task.fits >= 50 or self._model.max_iter < 50 or maybe_long,
        )

    def weights_of(self, features: Features) -> Array:
        """Each row's weight in each draw."""
        counts = features.draws.counts
        return counts if self.task.weights is None else counts * self.task.weights

    def start(self, loss: DrawLoss) -> tuple[Array, Array]:
        """By member and draw, the penalty on a mean loss; and each draw's first intercept."""
        raise NotImplementedError

    def respond(self, eta: Array) -> Predictions:
        """From the linear predictors, with outputs along the first axis."""
        raise NotImplementedError

    def fit(self, features: Features) -> Predictions:
        members, width, draws, near = len(self._penalties), features.table.width, features.draws, None
        tight = self._model.tol <= _TIGHT and self._model.max_iter >= 100
        if tight and needs_hessians(self._model) and draws.target.shared and features.mixing is None:
            whole = Features(features.table, Draws.of_counts(draws.target, np.ones((1, draws.n_rows))))
            first = self.prepared.get((features.table, draws.target), lambda: self._minimise(whole)[1])
            if first.followed.all() and first.converged.all():
                near = np.repeat(first.points, len(draws), axis=0)
        loss, ends = self._minimise(features, near)
        lines = self._family.coefficients(ends.points)
        valid = ((ends.followed & ends.converged).reshape(members, -1) & loss.clear)[..., None]
        if not self.task.parameters:
            return self.respond(loss.predictors(lines)).where(valid)
        values = np.concatenate([lines[..., width:].sum(axis=2, keepdims=True), lines[..., :width]], axis=2)
        return Predictions({"parameters": values.reshape(members, -1, *values.shape[1:])}, valid)

    def _minimise(self, features: Features, near: Array | None = None) -> tuple[DrawLoss, Ends]:
        model, table = self._model, features.table
        family = self._family
        if type(family) is Binomial and self.task.fits * len(self._penalties) * table.n_rows >= _WORTH_COMPILING:
            from daskresample.shortcuts.models.compiled_loss import CompiledBinomial

            family = CompiledBinomial()
        loss = DrawLoss(family, features, self.weights_of(features), model.fit_intercept, needs_hessians(model))
        strengths, levels = self.start(loss)
        watch = Watch(20 if _is_uneven(table) else 35, _PATIENCE if table.matrix.size > _LARGE else np.inf)
        levels = np.tile(levels, len(self._penalties))
        return loss, run(self._family.minimise(model, table.width, strengths.ravel(), levels, watch, near), loss.at)


def _is_large_and_collinear(matrix: Any) -> bool:
    if sparse.issparse(matrix) or matrix.size <= _LARGE or matrix.shape[1] > _MOST_HESSIAN_SIDE:
        return False
    spreads = np.linalg.eigvalsh(matrix.T @ matrix)
    spreads = spreads[spreads > 1e-10 * spreads[-1]]  # The optimiser never moves where the columns are dependent.
    return bool(spreads.size and spreads[-1] > _COLLINEAR * spreads[0])


def _is_dominated(matrix: Any) -> bool:
    """Whether many columns move together, by a few steps of the power method."""
    direction = np.cos(np.arange(matrix.shape[1]))
    for _ in range(3):
        direction = matrix.T @ (matrix @ (direction / np.linalg.norm(direction)))
    return bool(np.linalg.norm(direction) > _DOMINANT * matrix.shape[0])


def _is_uneven(table: Table) -> bool:
    def measure() -> bool:
        matrix = table.matrix
        if sparse.issparse(matrix):
            return bool(np.abs(matrix.data).max(initial=0) > _UNEVEN)
        return bool(np.einsum("ij,ij->j", matrix, matrix).max() > _UNEVEN**2 * len(matrix))

    return table.cached(_is_uneven, measure)


class Logistic(GLMSolver):
    """The penalty is on a sum over rows."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        if any(getattr(model, "alpha", 1) != 1 and not isinstance(model.C, str) for model in estimators):
            raise Decline("the library refuses C together with alpha")
        super().__init__(estimators, task, [logistic_penalty(model) for model in estimators])
        self._class_weights = ClassWeights(estimators[0].class_weight, task)

    def weights_of(self, features: Features) -> Array:
        if self._class_weights.plain:
            return super().weights_of(features)
        return np.asarray(features.draws.counts * self._class_weights.by_draw(features))

    def start(self, loss: DrawLoss) -> tuple[Array, Array]:
        return self._penalties[:, None] / loss.totals, np.zeros(len(loss.totals))

    def respond(self, eta: Array) -> Predictions:
        return from_decisions(eta, _ACCURACY)


class PoissonRegression(GLMSolver):
    """Counts, with a log link. The penalty is on a mean over rows."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task, [float(model.alpha) for model in estimators])

    def fit(self, features: Features) -> Predictions:
        values = features.draws.target.values
        if values.shape[2] > 1 or values.min() < 0:
            raise Decline("the target is not one column without negative values")
        return super().fit(features)

    def start(self, loss: DrawLoss) -> tuple[Array, Array]:
        return np.repeat(self._penalties, len(loss.totals)), np.log(loss.mean_target())

    def respond(self, eta: Array) -> Predictions:
        return from_values(np.exp(eta[0])[..., None])
