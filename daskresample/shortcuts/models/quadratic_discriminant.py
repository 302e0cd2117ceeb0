"""``QuadraticDiscriminantAnalysis``: a normal density for each class."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.solver import (
    LEAST_REMAINDER,
    DrawByDraw,
    Task,
    Traits,
    check_priors,
    priors_of,
    variance_ratios,
)
from daskresample.shortcuts.models.spectrum import Spectrum
from daskresample.shortcuts.moments import Centred
from daskresample.shortcuts.predictions import Predictions, from_decisions
from daskresample.shortcuts.table import Table

# The largest ratio of a class's variances at which each solver's refits keep the digits to be matched.
_MAX_CONDITION = {"svd": 1e12, "eigen": 1e6}


class _Class(NamedTuple):
    """One class's rows. ``scatter`` has the eigenvalues of their scatter matrix, less the share of ``reg_param``."""

    size: int
    mean: Array
    scatter: Array
    vectors: Array


class QuadraticDiscriminant(DrawByDraw):
    """A scaler matters only with ``reg_param``, whose ridge is in each draw's own units."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        model = estimators[0]
        self._priors, self._tol = check_priors(model.priors, task.classes), model.tol
        self._ridge, self._condition = model.reg_param * (model.solver == "svd"), _MAX_CONDITION[model.solver]

    def assess(self, table: Table, one_out: bool) -> Traits:
        n, p = table.source.shape
        if one_out:
            width = (p + 1) ** 2 if self._ridge else p + 4
            return Traits(3e-7 + 2e-8 * width + 2e-10 * p**2, width, takes_sparse=False)
        return Traits(3e-4 + 2e-7 * p**2 + 2e-10 * n * p**2, n, takes_sparse=False)

    def _classes(self, X: Array, codes: Array) -> list[_Class]:
        classes = []
        for code in range(codes.max() + 1):
            centred = Centred(X[codes == code], None, intercept=True)
            if (size := len(centred.values)) <= X.shape[1]:
                raise Decline("a class has no more rows than there are columns")
            spectrum = Spectrum(centred)
            constant = np.eye(X.shape[1])[:, ~spectrum.vectors.any(axis=1)]
            scatter = (1 - self._ridge) * np.append(spectrum.values**2, np.zeros(constant.shape[1]))
            variances = scatter / size + self._ridge
            if variances.min() <= max(1.001 * self._tol, variances.max() / self._condition):
                raise Decline("a class's covariance matrix is singular, or nearly so")
            classes.append(_Class(size, centred.centre, scatter, np.hstack([spectrum.vectors, constant])))
        return classes

    def fit_one(self, X: Array, y: Array, train: Array, tested: Array | slice) -> Predictions:
        classes, scores = self._classes(X.take(train, axis=0), y[train]), []
        for own, prior in zip(classes, priors_of(self._priors, np.bincount(y[train])), strict=True):
            variances = own.scatter / own.size + self._ridge
            distances = (np.einsum("ij,jk->ik", X[tested] - own.mean, own.vectors) ** 2 / variances).sum(axis=1)
            scores.append(np.log(prior) - 0.5 * (distances + np.log(variances).sum()))
        return from_decisions(np.array(scores)[:, None])

    def leave_one_out(self, features: Features) -> Predictions:
        """Leaving a row out takes a rank-one term from its own class's scatter."""
        draws, X = features.draws, features.table.features
        classes = self.prepared.get((features.table, draws.target), partial(self._classes, X, draws.target.values[0]))
        x, codes, scaled = X[draws.left_out], draws.target.values[0, draws.left_out], variance_ratios(features)
        ratios = np.ones((len(x), 1)) if scaled is None else scaled
        valid = draws.target.class_sizes[codes] > x.shape[1] + 1
        scores = np.log(priors_of(self._priors, draws.class_totals())).T.copy()
        smallest = min((own.scatter / own.size).min() for own in classes) + self._ridge * ratios.min(axis=1).clip(max=1)
        floors = smallest.copy()
        for code, own in enumerate(classes):
            inside, reach = codes == code, own.size / (own.size - 1)
            distances, volumes = self._measure(own, x - own.mean, inside, scaled)
            remainder = 1 - (1 - self._ridge) * reach / (own.size - 1) * distances[inside]
            distances[inside] *= reach**2 / remainder
            volumes[inside] += np.log(remainder)
            scores[code] -= 0.5 * (distances + volumes)
            valid[inside] &= remainder > 10 * LEAST_REMAINDER
            floors[inside] *= remainder
        if scaled is not None:
            scores += 0.5 * np.log(scaled).sum(axis=1)
        # A refit fails once any variance, in its own units, is down to tol.
        return from_decisions(scores[:, None]).where(valid & (floors > self._tol * ratios.max(axis=1).clip(min=1)))

    def _measure(self, own: _Class, gaps: Array, inside: Array, ratios: Array | None) -> tuple[Array, Array]:
        """Squared distances and log determinants under the class's whole scatter, over each draw's count."""
        if ratios is None or not self._ridge:
            variances = own.scatter / np.array([[own.size], [own.size - 1]]) + self._ridge
            distances = (gaps @ own.vectors) ** 2 @ (1 / variances.T)
            return np.where(inside, distances[:, 1], distances[:, 0]), np.log(variances).sum(axis=1)[inside.astype(int)]
        # With the gap as a border, the factor's last row is the whitened gap.
        size = len(own.scatter)
        bordered = np.zeros((len(gaps), size + 1, size + 1))
        bordered[:, :size, :size] = (own.vectors * own.scatter) @ own.vectors.T / (own.size - inside)[:, None, None]
        bordered[:, range(size), range(size)] += self._ridge * ratios
        bordered[:, size, :size], bordered[:, size, size] = gaps, 1e300
        factors = np.linalg.cholesky(bordered)
        diagonals = factors[:, range(size), range(size)]
        return (factors[:, size, :size] ** 2).sum(axis=1), 2 * np.log(diagonals).sum(axis=1)
