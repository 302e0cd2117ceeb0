"""The likelihoods of generalised linear models, with their canonical links.

A linear predictor has shape ``(..., m, n)``: ``m`` numbers for each of ``n`` rows.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import helmert
from scipy.special import logsumexp, softmax

from daskresample.core.rows import Array


class Family:
    """A row's loss is ``cumulant(eta) - observed · eta``."""

    def observed(self, target: Array) -> Array:
        """The sufficient statistics of a ``Target``'s values, of shape ``(draws, m, n)``."""
        raise NotImplementedError

    def null(self, observed: Array, weights: Array) -> Array:
        """The intercepts from which to start."""
        return np.zeros(len(observed))

    def cumulant(self, eta: Array) -> Array:
        """The log normaliser of each row."""
        raise NotImplementedError

    def mean(self, eta: Array) -> Array:
        """Its gradient. It may overwrite ``eta``."""
        raise NotImplementedError

    def curvature(self, eta: Array) -> Array:
        """Its Hessian, of shape ``(n, m, m)``."""
        raise NotImplementedError

    def outputs(self, eta: Array) -> Array:
        """Predictors or coefficients, with ``m`` along the first axis, as the estimator itself has them."""
        return eta


class Poisson(Family):
    """Counts, with a log link."""

    def observed(self, target: Array) -> Array:
        return target.transpose(0, 2, 1)

    def null(self, observed: Array, weights: Array) -> Array:
        return np.log(observed @ weights / weights.sum())

    def cumulant(self, eta: Array) -> Array:
        return np.exp(eta[0])

    def mean(self, eta: Array) -> Array:
        return np.exp(eta, out=eta)

    def curvature(self, eta: Array) -> Array:
        return np.exp(eta.T)[:, None]


class Binomial(Family):
    """Two classes. The predictor is the log odds of the first, which spares ``mean`` a change of sign."""

    def observed(self, target: Array) -> Array:
        return -target[:, None].astype(float)

    def cumulant(self, eta: Array) -> Array:
        return np.asarray(np.log1p(np.exp(-np.abs(eta[0]))) - np.minimum(eta[0], 0))

    def mean(self, eta: Array) -> Array:
        np.exp(eta, out=eta)
        eta += 1
        return np.divide(-1, eta, out=eta)

    def curvature(self, eta: Array) -> Array:
        return (0.5 / np.cosh(eta.T / 2))[:, None] ** 2

    def outputs(self, eta: Array) -> Array:
        return -eta


class Multinomial(Family):
    """More classes, in orthonormal contrasts: they drop the redundant direction and keep the penalty's size."""

    def __init__(self, n_classes: int) -> None:
        self._contrasts = helmert(n_classes)

    def observed(self, target: Array) -> Array:
        return np.ascontiguousarray(self._contrasts[:, target].transpose(1, 0, 2))

    def cumulant(self, eta: Array) -> Array:
        return np.asarray(logsumexp(self._contrasts.T @ eta, axis=0))

    def mean(self, eta: Array) -> Array:
        odds = self._contrasts.T @ eta
        odds -= odds.max(axis=-2, keepdims=True)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=-2, keepdims=True)
        return np.matmul(self._contrasts, odds, out=eta)

    def curvature(self, eta: Array) -> Array:
        shares = softmax(eta.T @ self._contrasts, axis=1)
        deviations = self._contrasts - (shares @ self._contrasts.T)[:, :, None]
        return np.asarray((deviations * shares[:, None]) @ deviations.transpose(0, 2, 1))

    def outputs(self, eta: Array) -> Array:
        return np.tensordot(self._contrasts.T, eta, 1)
