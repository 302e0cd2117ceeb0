"""Takes many draws of a generalised linear model from the fit on all the rows to their own optima at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.linalg import threads_for
from daskresample.shortcuts.models.bfgs import BatchedBFGS
from daskresample.shortcuts.models.newton import Objective
from daskresample.shortcuts.models.solver import BLOCK_VALUES
from daskresample.shortcuts.moments import Centred

_MAX_STEPS = 80
_LEAST_REMAINDER = 1e-4
# The error allowed in a linear predictor.
ACCURACY = 2e-7


class FullFit:
    """The optimum on all the rows, and its Hessian. Coefficients have the features' first, then any intercept.

    Args:
        basis: With more columns than rows, orthonormal columns that span the rows. The objective is then in those
            coordinates, and outside them only the penalty acts.
        at_start: Whether to stay at ``start``, for draws that each have a target of their own.
    """

    def __init__(self, objective: Objective, start: Array, basis: Array | None, at_start: bool) -> None:
        with threads_for(len(objective.design), start.size):
            found = objective.around(start) if at_start else objective.minimise(start)
        if found is None:
            raise Decline("the fit has no finite, unique optimum, as when classes can be separated and not penalised")
        self.objective, self.found, self._basis, self.at_start = objective, found, basis, at_start
        self.coefficients = found.coefficients if basis is None else found.coefficients @ basis.T
        outputs, width = found.coefficients.shape
        blocks = found.inverse.reshape(outputs, width, outputs, width)
        variances = sum(np.vecdot(objective.design @ blocks[a, :, a], objective.design) for a in range(outputs))
        # It turns the length of a step, in the Hessian's metric, into a bound on any predictor or coefficient.
        self.sensitivity = np.sqrt(max(np.max(variances), found.inverse.diagonal().max()))

    def precondition(self, slopes: Array) -> Array:
        """The inverse Hessian times lines of flattened coefficients."""
        if self._basis is None:
            return np.asarray(slopes @ self.found.inverse)
        lines = slopes.reshape(-1, len(self._basis))
        inside = lines @ self._basis
        solved = (inside.reshape(len(slopes), -1) @ self.found.inverse).reshape(inside.shape)
        strength = self.objective.penalty[0]
        return np.asarray(((solved - inside / strength) @ self._basis.T + lines / strength).reshape(slopes.shape))


class QuasiNewton:
    """BFGS steps with each draw's exact gradient, from the full fit's Hessian, less the row's own term if it lacks one.

    A draw that does not settle gets Newton's method proper, and one that has no optimum is left to a refit.

    Args:
        weights: Each row's weight in each draw, or ``None`` where each lacks one row and keeps the others' weights.
        strengths: Each draw's penalty.
    """

    def __init__(
        self, full: FullFit, features: Features, centred: Centred, weights: Array | None, strengths: Array
    ) -> None:
        self._full, self._features, self._weights, self._strengths = full, features, weights, strengths
        self._family, self._centred, self._intercept = full.objective.family, centred, centred.intercept
        draws, table = features.draws, features.table
        self._observed = self._family.observed(draws.target.values) if full.at_start else full.objective.observed[None]

        def design() -> tuple[Array, Array]:
            rows = np.c_[centred.values, np.ones((table.n_rows, int(self._intercept)))]
            return rows, np.ascontiguousarray(rows.T)

        self._rows, self._columns = table.cached((QuasiNewton, centred), design)
        if weights is None:
            own = full.objective.weights
            weigh = lambda: self._rows if (own == 1).all() else self._rows * own[:, None]  # noqa: E731
            self._weighted = table.cached((QuasiNewton, full), weigh)
            self._observed_sums = table.cached(full, lambda: self._observed[0] @ self._weighted)

    def solve(self) -> Array:
        """Each draw's optimum, or NaN, by draw, output and coefficient."""
        full, draws = self._full, self._features.draws
        coefficients = np.tile(full.coefficients, (len(draws), 1, 1))
        one_out = draws.left_out is not None and not full.at_start
        at_optimum = self._weights is None and self._rows.shape[1] == coefficients.shape[2]
        if at_optimum and self._features.scale is not None:
            coefficients[..., : self._features.table.width] /= self._features.scale[:, None]
        possible, sensitivity, precondition = self._without_own_row() if one_out else self._rescaled()
        active, previous, first = np.flatnonzero(possible), np.zeros(len(draws)), np.full(len(draws), np.inf)
        settled, bfgs = np.zeros(len(draws), dtype=bool), BatchedBFGS()
        narrow = full.coefficients.shape == full.found.coefficients.shape
        for turn in range(_MAX_STEPS):
            if not active.size:
                break
            current = coefficients[active]
            slopes = self._slopes(active, current, at_optimum and not turn).reshape(len(active), -1)
            steps = bfgs.step(slopes, lambda lines, active=active: precondition(active, lines))  # type: ignore[misc]
            coefficients[active] -= steps.reshape(current.shape)
            squares = np.abs(np.vecdot(steps, slopes))
            if not (one_out and narrow):
                # After an overshoot BFGS can take short steps far from the optimum, and with no penalty the gradient
                # can vanish on the way to infinity.
                squares = np.maximum(squares, np.vecdot(precondition(active, slopes), slopes))
                squares = np.maximum(squares, np.vecdot(steps @ full.found.hessian, steps)) if narrow else squares
            lengths = np.sqrt(squares) * sensitivity[active]
            done = lengths < ACCURACY / (10 if one_out else 2)
            if one_out and narrow:
                # Where the steps shrink fast, the last ratio bounds what is left; it understates that by about half.
                rate = lengths / previous[active]
                done |= (rate < 0.02) & (turn < 3) & (4 * rate * lengths < ACCURACY)
            settled[active], previous[active] = done & (turn > 0), lengths
            if not turn:
                first = previous * (1 if one_out and narrow else 10) + ACCURACY
            # A step longer than the first has overshot, and the next would pass for fast convergence.
            going = ~settled[active] & (lengths <= first[active])
            bfgs.keep(going)
            active = active[going]
        for draw in np.flatnonzero(~settled).tolist():
            coefficients[draw] = self._newton(draw) if possible[draw] and narrow else np.nan
        return coefficients

    def _rescaled(self) -> tuple[Array, Array, Callable[[Array, Array], Array]]:
        assert self._weights is not None
        shares = self._weights.sum(axis=1) / self._full.objective.weights.sum()
        sensitivity = self._full.sensitivity / np.sqrt(shares)
        return shares > 0, sensitivity, lambda active, lines: self._full.precondition(lines) / shares[active, None]

    def _without_own_row(self) -> tuple[Array, Array, Callable[[Array, Array], Array]]:
        """Woodbury's identity takes each row's own curvature out of the inverse."""
        full, draws, width = self._full, self._features.draws, self._features.table.width
        rows, (outputs, size) = draws.left_out, full.coefficients.shape
        x = self._rows[rows]
        x = np.delete(x, np.s_[width : x.shape[1] - self._intercept], axis=1) if x.shape[1] > size else x
        curvature = self._family.curvature(full.coefficients @ x.T) * full.objective.weights[rows, None, None]
        lines = (np.eye(outputs)[:, :, None] * x[:, None, None]).reshape(len(x), outputs, -1)
        reach = full.precondition(lines.reshape(len(x) * outputs, -1)).reshape(lines.shape)
        variance = reach @ lines.transpose(0, 2, 1)
        remainder = np.eye(outputs) - curvature @ variance
        possible = (remainder[:, 0, 0] if outputs == 1 else np.linalg.det(remainder)) > _LEAST_REMAINDER
        remainder[~possible] = np.eye(outputs)
        gain = curvature / remainder if outputs == 1 else np.linalg.solve(remainder, curvature)
        sensitivity = np.sqrt(np.einsum("iaa->i", variance + variance @ gain @ variance))
        if not draws.leaves_one_out:
            sensitivity = np.maximum(sensitivity, full.sensitivity)

        def precondition(active: Array, slopes: Array) -> Array:
            own = reach[active]
            along = (gain[active] * np.vecdot(own, slopes[:, None])[:, None]).sum(axis=2)
            return full.precondition(slopes) + np.einsum("ia,iaj->ij", along, own)

        return possible, sensitivity, precondition

    def _slopes(self, active: Array, coefficients: Array, at_optimum: bool) -> Array:
        """The gradient of each draw's objective. Where it predicts as the full fit does, only its own row differs."""
        features, width = self._features, self._features.table.width
        if len(active) < len(features.draws):
            scale, mixing = (None if a is None else a[active] for a in (features.scale, features.mixing))
            features = Features(features.table, features.draws, scale, mixing)
        if at_optimum:
            rows = self._features.draws.left_out[active]  # type: ignore[index]
            means = self._family.mean(self._full.coefficients @ self._columns)
            errors = (means - self._observed[0])[:, rows].T
            sums = means @ self._weighted - errors[:, :, None] * self._weighted[rows, None]
        else:
            lines = np.concatenate([features.to_table(coefficients[..., :width]), coefficients[..., width:]], axis=-1)
            step = max(8, BLOCK_VALUES // (2 * self._observed[0].size))
            blocks = (slice(at, at + step) for at in range(0, len(active), step))
            sums = np.concatenate([self._block_sums(active[block], lines[block]) for block in blocks])
        if self._weights is None:
            sums -= self._observed_sums
        columns = sums.shape[-1] - self._intercept
        own = features.from_table(sums[..., :columns]) + self._strengths[active, None, None] * coefficients[..., :width]
        return np.concatenate([own, sums[..., columns:]], axis=-1)

    def _block_sums(self, draws: Array, lines: Array) -> Array:
        """``dot`` lets other threads run, where ``@`` would not for so small a result."""
        count, outputs, columns = lines.shape
        means = self._family.mean((lines.reshape(-1, columns) @ self._columns).reshape(count, outputs, -1))
        if self._weights is None:
            rows = self._features.draws.left_out[draws]  # type: ignore[index]
            means[np.arange(count), :, rows] = self._observed[0][:, rows].T  # The row left out then has no error.
            return means.reshape(count * outputs, -1).dot(self._weighted).reshape(lines.shape)
        some = slice(draws[0], draws[-1] + 1) if draws[-1] - draws[0] == count - 1 else draws
        means -= self._observed if len(self._observed) == 1 else self._observed[some]
        means *= self._weights[some, None]
        return means.reshape(count * outputs, -1).dot(self._columns.T).reshape(lines.shape)

    def _newton(self, draw: int) -> Array | float:
        own, objective = self._features.take(np.array([draw])), self._full.objective
        X = own.from_table(self._centred.values[None])[0]
        weights = objective.weights * own.draws.counts[0] if self._weights is None else self._weights[draw]
        found = replace(
            objective,
            design=np.c_[X, np.ones((len(X), int(self._intercept)))],
            observed=self._observed[draw if len(self._observed) > 1 else 0],
            weights=weights,
            penalty=np.append(np.full(X.shape[1], self._strengths[draw]), [0.0] * self._intercept),
        ).minimise(self._full.coefficients)
        return np.nan if found is None else found.coefficients
