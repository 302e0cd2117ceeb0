"""Newton's method for one penalised generalised linear model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.families import Family

_MAX_STEPS = 30
_MAX_HALVINGS = 30
_MAX_CONDITION = 1e11
_SETTLED = 1e-8


@dataclass(frozen=True, eq=False)
class Objective:
    """The weighted loss plus half a quadratic ``penalty`` on each line of coefficients of shape ``(m, columns)``."""

    family: Family
    design: Array
    weights: Array
    penalty: Array

    def value(self, coefficients: Array) -> float:
        """The objective itself."""
        eta = coefficients @ self.design.T
        losses = self.family.cumulant(eta) - (self.family.observed * eta).sum(axis=0)
        return float(losses @ self.weights + (coefficients @ self.penalty * coefficients).sum() / 2)

    def inverse_hessian(self, coefficients: Array) -> Array | None:
        """Over the flattened coefficients; ``None`` if the Hessian is singular or nearly so."""
        curvature = self.family.curvature(coefficients @ self.design.T) * self.weights[:, None, None]
        outputs = range(len(coefficients))
        hessian = np.block([[(self.design.T * curvature[:, a, b]) @ self.design for b in outputs] for a in outputs])
        hessian += np.kron(np.eye(len(coefficients)), self.penalty)
        units = np.outer(*[hessian.diagonal() ** -0.5] * 2)
        if not np.isfinite(hessian := hessian * units).all():
            return None
        factor, failed = lapack.dpotrf(hessian)
        if failed or not lapack.dpocon(factor, np.linalg.norm(hessian, 1))[0] * _MAX_CONDITION > 1:
            return None
        upper = lapack.dpotri(factor)[0]
        return np.asarray((upper + np.triu(upper, 1).T) * units)

    def minimise(self, start: Array) -> Array | None:
        """The optimum, or ``None`` if there is no finite and unique one, as when classes can be separated."""
        coefficients, value = start, self.value(start)
        for _ in range(_MAX_STEPS):
            if (inverse := self.inverse_hessian(coefficients)) is None:
                return None
            errors = (self.family.mean(coefficients @ self.design.T) - self.family.observed) * self.weights
            step = (inverse @ (errors @ self.design + coefficients @ self.penalty).ravel()).reshape(start.shape)
            if np.abs(step @ self.design.T).max() < _SETTLED:
                return coefficients - step
            for _ in range(_MAX_HALVINGS):
                if (reached := self.value(coefficients - step)) <= value + 1e-12 * abs(value):
                    break
                step /= 2
            coefficients, value = coefficients - step, reached
        return None
