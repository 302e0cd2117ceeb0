"""Newton's method for one penalised generalised linear model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from daskresample.core.rows import Array
from daskresample.shortcuts.models.families import Family

_MAX_STEPS = 30
_MAX_HALVINGS = 30
_MAX_CONDITION = 1e11
_SETTLED = 1e-8


class Optimum(NamedTuple):
    """Coefficients of shape ``(m, columns)``, with the Hessian over them flattened, and its inverse."""

    coefficients: Array
    hessian: Array
    inverse: Array


@dataclass(frozen=True, eq=False)
class Objective:
    """The weighted loss plus half of each column's ``penalty`` times its squared coefficients."""

    family: Family
    design: Array
    observed: Array
    weights: Array
    penalty: Array

    def value(self, coefficients: Array) -> float:
        """The objective itself."""
        eta = coefficients @ self.design.T
        losses = self.family.cumulant(eta) - (self.observed * eta).sum(axis=0)
        return float(losses @ self.weights + (coefficients**2 @ self.penalty).sum() / 2)

    def around(self, coefficients: Array) -> Optimum | None:
        """These coefficients with their Hessian; ``None`` if that is singular or nearly so."""
        curvature = self.family.curvature(coefficients @ self.design.T) * self.weights[:, None, None]
        outputs, width = coefficients.shape
        hessian = np.diag(np.tile(self.penalty, outputs))
        blocks = hessian.reshape(outputs, width, outputs, width)
        for a in range(outputs):
            rooted = self.design * np.sqrt(curvature[:, a, a, None])
            blocks[a, :, a] += rooted.T @ rooted
            for b in range(a):
                blocks[a, :, b] = blocks[b, :, a] = (self.design.T * curvature[:, a, b]) @ self.design
        units = np.outer(*[hessian.diagonal() ** -0.5] * 2)
        if not np.isfinite(equal := hessian * units).all():
            return None
        factor, failed = lapack.dpotrf(equal)
        if failed or not lapack.dpocon(factor, np.linalg.norm(equal, 1))[0] * _MAX_CONDITION > 1:
            return None
        upper = lapack.dpotri(factor)[0]
        return Optimum(coefficients, hessian, (upper + np.triu(upper, 1).T) * units)

    def minimise(self, start: Array) -> Optimum | None:
        """The optimum, or ``None`` if there is no finite and unique one, as when classes can be separated."""
        coefficients, value = start, self.value(start)
        for _ in range(_MAX_STEPS):
            if (local := self.around(coefficients)) is None:
                return None
            errors = (self.family.mean(coefficients @ self.design.T) - self.observed) * self.weights
            step = (local.inverse @ (errors @ self.design + coefficients * self.penalty).ravel()).reshape(start.shape)
            if np.abs(step @ self.design.T).max() < _SETTLED:
                return local._replace(coefficients=coefficients - step)
            for _ in range(_MAX_HALVINGS):
                if (reached := self.value(coefficients - step)) <= value + 1e-12 * abs(value):
                    break
                step /= 2
            coefficients, value = coefficients - step, reached
        return None
