"""The losses of generalised linear models, with their canonical links.

Linear predictors have shape (problems, outputs, rows). Weights and targets have shape (problems, rows), or one line
that the problems share.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from daskresample.core.rows import Array
from daskresample.shortcuts.models.lbfgs import Watch, lbfgs
from daskresample.shortcuts.models.newton import newton
from daskresample.shortcuts.models.optimiser import Asking, Ends

_FACTORS = 128
# A fit that needs more steps than this from a nearby point may have no optimum.
_STEPS_FROM_NEAR = 8
# Beyond this predictor a row's curvature underflows. With this share of such rows, a real Newton's method changes over
# to L-BFGS, so there is no Hessian to follow.
_FLAT, _MOST_FLAT = 700, 0.25
_pairs = cache(np.triu_indices)


class Family:
    """A loss, and how scikit-learn minimises it."""

    outputs = 1

    def errors(self, eta: Array, target: Array, weights: Array, binary: bool = False) -> tuple[Array, Array]:
        """Each problem's weighted loss, and its derivative by each predictor. It overwrites ``eta``.

        Args:
            binary: Whether every weight is 0 or 1.
        """
        raise NotImplementedError

    def curvature(self, eta: Array) -> Callable[[int, int], Array]:
        """Gives each row's second derivative by two of the outputs."""
        raise NotImplementedError

    def hessians(self, eta: Array, weights: Array, rows: Array) -> Array:
        """The Hessians by the coefficients of ``rows``, of shape (problems, outputs, columns, outputs, columns)."""
        curvature, width = self.curvature(eta), rows.shape[1]
        hessians = np.empty((len(eta), self.outputs, width, self.outputs, width))
        left, right = _pairs(width)
        products = rows.T[left] * rows.T[right] if 2 * len(eta) > width and width <= 64 else None
        for a, b in zip(*_pairs(self.outputs), strict=True):
            own, block = curvature(int(a), int(b)) * weights, hessians[:, a, :, b]
            if products is not None:
                block[:, left, right] = block[:, right, left] = own @ products.T
            else:
                for at, line in enumerate(own):
                    rooted = rows * np.sqrt(np.abs(line))[:, None]
                    block[at] = rooted.T @ rooted if a == b else -(rooted.T @ rooted)
            hessians[:, b, :, a] = block
        if self.outputs == 1 and max(eta.max(), -eta.min()) > _FLAT:
            hessians[np.vecdot(np.abs(eta[:, 0]) > _FLAT, weights) > _MOST_FLAT * weights.sum(axis=1)] = np.nan
        return hessians

    def minimise(
        self,
        model: Any,
        width: int,
        strengths: Array,
        levels: Array,
        watch: Watch,
        near: Array | None = None,
    ) -> Asking[Ends]:
        """The model's own optimiser. A point has each output's coefficients and then its intercept, if it has one.

        Args:
            width: The number of features.
            strengths: Each problem's penalty, for a loss that is a mean over rows.
            levels: The intercept from which each problem starts.
            near: Points near the optima, from which a Newton's method that is sure to reach them may start.
        """
        start = np.zeros((len(strengths), self.outputs, width + bool(model.fit_intercept)))
        penalties, free = start.copy(), np.ones(start.shape[1:], dtype=bool)
        start[..., width:], penalties[..., :width] = levels[:, None, None], strengths[:, None, None]
        points, penalty = start.reshape(len(start), -1), penalties.reshape(len(start), -1)
        if not needs_hessians(model):
            return lbfgs(points, penalty, model.tol, model.max_iter, watch)
        if self.outputs > 1:  # Adding one number to every class changes nothing, so the last class stays put.
            free[-1, width if strengths.all() else 0 :] = False
        if near is not None:
            return newton(near, penalty, model.tol, _STEPS_FROM_NEAR, free.ravel())
        return newton(points, penalty, model.tol, model.max_iter, free.ravel())

    def coefficients(self, points: Array) -> Array:
        """The optimiser's points by output, as the model reports them."""
        lines = points.reshape(len(points), self.outputs, -1)
        return lines if self.outputs == 1 else lines - lines.mean(axis=1, keepdims=True)


def needs_hessians(model: Any) -> bool:
    """Whether the model's optimiser is Newton's method."""
    return bool(model.solver == "newton-cholesky")


def family_of(n_classes: int) -> Family:
    """The family for so many classes, or for counts if there are none."""
    return Poisson() if not n_classes else Binomial() if n_classes == 2 else Multinomial(n_classes)


class Poisson(Family):
    """Counts, with a log link."""

    def errors(self, eta: Array, target: Array, weights: Array, binary: bool = False) -> tuple[Array, Array]:
        means = np.exp(eta[:, 0], where=weights > 0, out=np.zeros_like(eta[:, 0]))
        return np.vecdot(means - target * eta[:, 0], weights), ((means - target) * weights)[:, None]

    def curvature(self, eta: Array) -> Callable[[int, int], Array]:
        return lambda a, b: np.exp(np.minimum(eta[:, 0], 700))


class Binomial(Family):
    """Two classes. The predictor is the log odds of the second."""

    def errors(self, eta: Array, target: Array, weights: Array, binary: bool = False) -> tuple[Array, Array]:
        signs = 1.0 - 2 * target
        if not (eta[:, 0, 0].any() or eta.any()):  # Every fit starts here.
            return weights.sum(axis=1) * np.log(2), (signs * weights / 2)[:, None]
        margins = np.multiply(eta[:, 0], signs, out=eta[:, 0])
        odds = np.exp(margins)
        if binary:
            odds *= weights
        odds += 1
        losses = _sum_of_logs(odds) if binary else np.vecdot(np.log(odds), weights)
        errors = np.subtract(signs, np.divide(signs, odds, out=odds), out=odds)
        if not binary:
            errors *= weights
        if (huge := ~np.isfinite(losses)).any():
            losses[huge] = np.vecdot(np.logaddexp(0, margins[huge]), weights[huge])
            errors[huge] = expit(margins[huge]) * (signs * weights)[huge]
        return losses, errors[:, None]

    def curvature(self, eta: Array) -> Callable[[int, int], Array]:
        odds = np.exp(-np.abs(eta[:, 0]))
        return lambda a, b: odds / (1 + odds) ** 2


class Multinomial(Family):
    """More classes, with a predictor for each."""

    def __init__(self, n_classes: int) -> None:
        self.outputs = n_classes

    def errors(self, eta: Array, target: Array, weights: Array, binary: bool = False) -> tuple[Array, Array]:
        observed = target[:, None] == np.arange(self.outputs)[:, None]
        eta -= eta.max(axis=1, keepdims=True)
        own = (eta * observed).sum(axis=1)
        totals = np.exp(eta, out=eta).sum(axis=1)
        eta /= totals[:, None]
        eta -= observed
        eta *= weights[:, None]
        return np.vecdot(np.log(totals) - own, weights), eta

    def curvature(self, eta: Array) -> Callable[[int, int], Array]:
        shares = softmax(eta, axis=1)
        return lambda a, b: shares[:, a] * ((a == b) - shares[:, b])


def _sum_of_logs(values: Array) -> Array:
    """Along each line. Multiplying is much cheaper than taking logarithms; an overflow gives infinity."""
    starts = np.arange(0, values.shape[1], _FACTORS)
    return np.asarray(np.log(np.multiply.reduceat(values, starts, axis=1)).sum(axis=1))
