"""``QuadraticDiscriminantAnalysis``: leaving a row out takes a rank-one term from its own class's scatter."""

from __future__ import annotations

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.solver import LEAST_REMAINDER, Answer, Priors, Solver, from_scores
from daskresample.shortcuts.cross_validation.spectrum import Spectrum

# The largest ratio of a class's variances at which each solver's refits keep the digits to be matched.
_MAX_CONDITION = {"svd": 1e12, "eigen": 1e6}


class QuadraticDiscriminant(Solver):
    """A scaler matters only with ``reg_param``, whose ridge is in each fold's units; then each row is factorised."""

    def __init__(self, case: Case) -> None:
        assert case.classes is not None
        model, X = case.estimator, case.features
        self._X, self._codes, self._classes, self._tol = X, case.target, case.classes, model.tol
        self._priors = Priors(model.priors, case.target, case.row_weights)
        self._ridge = model.reg_param if model.solver == "svd" else 0
        self._scaling = case.scaling if case.rescaled else None
        counts = self._priors.totals
        if counts.min() <= X.shape[1]:
            raise Decline("a class has no more rows than there are columns")
        members = [X[case.target == code] for code in range(len(counts))]
        self._means = np.array([rows.mean(axis=0) for rows in members])
        scatters, vectors = zip(*map(_scatter, members), strict=True)
        self._scatters, self._vectors = (1 - self._ridge) * np.array(scatters), np.array(vectors)
        variances = self._scatters / counts[:, None] + self._ridge
        self._smallest = variances.min()
        if (variances.min(axis=1) <= np.maximum(model.tol, variances.max(axis=1) / _MAX_CONDITION[model.solver])).any():
            raise Decline("a class's covariance matrix is singular, or nearly so")
        self._factorises = bool(self._ridge and self._scaling)
        self.width = (X.shape[1] + 1) ** 2 if self._factorises else X.shape[1] + len(counts)
        self.seconds = 3e-7 + len(counts) * (1e-8 * self.width + 1e-10 * X.shape[1] ** 2)

    def without_each(self, rows: Array) -> Answer:
        x, codes = self._X[rows], self._codes[rows]
        ratios = np.ones((len(rows), 1)) if self._scaling is None else self._scaling.without_each(rows)[0]
        sure = ~np.isnan(ratios).any(axis=1) & (self._priors.totals[codes] > x.shape[1] + 1)
        ratios[~sure] = 1
        scores = np.log(self._priors.without_each(rows))
        for code, count in enumerate(self._priors.totals):
            own, gaps = codes == code, x - self._means[code]
            distances, volumes = self._measure(code, gaps, own, ratios)
            reach = count / (count - 1)
            remainder = 1 - (1 - self._ridge) * reach / (count - 1) * distances[own]
            distances[own] *= reach**2 / remainder
            volumes[own] += np.log(remainder)
            scores[:, code] -= 0.5 * (distances + volumes)
            # A refit fails once any variance, in its own units, is down to tol.
            floor = np.maximum(self._smallest * remainder * ratios[own].min(axis=1).clip(max=1), 0)
            sure[own] &= (remainder > 10 * LEAST_REMAINDER) & (floor > self._tol * ratios[own].max(axis=1).clip(min=1))
        return from_scores(scores, sure, self._classes)

    def _measure(self, code: int, gaps: Array, own: Array, ratios: Array) -> tuple[Array, Array]:
        """Squared distances and log determinants under the class's whole scatter, over each fold's count."""
        scatter, vectors, count = self._scatters[code], self._vectors[code], self._priors.totals[code]
        if not self._factorises:
            variances = scatter / np.array([[count], [count - 1]]) + self._ridge
            distances = (gaps @ vectors) ** 2 @ (1 / variances.T)
            return np.where(own, distances[:, 1], distances[:, 0]), np.log(variances).sum(axis=1)[own.astype(int)]
        # With the gap as a border, the factor's last row is the whitened gap.
        size = len(scatter)
        bordered = np.zeros((len(gaps), size + 1, size + 1))
        bordered[:, :size, :size] = (vectors * scatter) @ vectors.T / (count - own)[:, None, None]
        bordered[:, range(size), range(size)] += self._ridge * ratios
        bordered[:, size, :size], bordered[:, size, size] = gaps, 1e300
        factors = np.linalg.cholesky(bordered)
        diagonals = factors[:, range(size), range(size)]
        return (factors[:, size, :size] ** 2).sum(axis=1), 2 * np.log(diagonals).sum(axis=1)


def _scatter(X: Array) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of the rows' scatter matrix."""
    spectrum = Spectrum(X, X[:, 0], None, intercept=True)
    constant = np.eye(X.shape[1])[:, ~spectrum.vectors.any(axis=1)]
    return np.append(spectrum.values**2, np.zeros(constant.shape[1])), np.hstack([spectrum.vectors, constant])
