"""``GaussianNB``: leaving a row out moves its own class's mean and variance, the priors and the smoothing."""

from __future__ import annotations

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.solver import LEAST_REMAINDER, Answer, Priors, Solver, from_scores

# The least standard deviation, as a share of the mean, at which a refit's rounding stays out of sight.
_LEAST_SPREAD = 1e-6


class NaiveBayes(Solver):
    """Downdates each column's moments. A scaler matters only through the smoothing."""

    def __init__(self, case: Case) -> None:
        assert case.classes is not None
        self._X, self._codes, self._classes, self._weights = case.features, case.target, case.classes, case.row_weights
        self._scaling = case.scaling if case.rescaled else None
        self._smoothing = case.estimator.var_smoothing
        self._priors = Priors(case.estimator.priors, case.target, self._weights)
        members = [np.flatnonzero(case.target == code) for code in range(len(case.classes))]
        moments = [_moments(self._X[rows], self._weights[rows]) for rows in members]
        self._means, self._variances = map(np.array, zip(*moments, strict=True))
        self._centre, self._overall = _moments(self._X, np.ones(len(self._X)))
        smoothed = self._variances + self._smoothing * self._overall.max()
        varies = (self._X[0] != self._X).any(axis=0)
        if not varies.any() or (smoothed <= (_LEAST_SPREAD * self._means) ** 2 * np.where(varies, 1, 1e-8)).any():
            raise Decline("a column is so nearly constant within a class that refits depend on rounding")
        self.width = self._X.shape[1] + len(members)
        self.seconds = 3e-7 + 1.5e-8 * (self._means.size + self._X.shape[1])

    def without_each(self, rows: Array) -> Answer:
        x, codes = self._X[rows], self._codes[rows]
        smoothing, sure = self._smoothing_without(rows)
        moments = zip(self._means, self._variances, strict=True)
        scores = np.column_stack([_log_density((x - mean) ** 2, variance + smoothing) for mean, variance in moments])
        totals, before = self._priors.totals[codes], self._variances[codes]
        reach = (totals / (totals - self._weights[rows]))[:, None]
        squares = (reach * (x - self._means[codes])) ** 2
        after = reach * before - (reach - 1) / reach * squares + smoothing
        scores[np.arange(len(rows)), codes] = _log_density(squares, after)
        sure &= (reach[:, 0] < 1 / LEAST_REMAINDER) & (after > 1e-4 * reach * before).all(axis=1)
        return from_scores(scores + np.log(self._priors.without_each(rows)), sure, self._classes)

    def _smoothing_without(self, rows: Array) -> tuple[Array, Array]:
        """What each fold adds to its variances: a share of the largest one, which behind a scaler is 1."""
        if self._scaling is not None:
            return self._smoothing * self._scaling.without_each(rows)[0], np.ones(len(rows), dtype=bool)
        n = len(self._X)
        largest = n / (n - 1) * (self._overall - (self._X[rows] - self._centre) ** 2 / (n - 1)).max(axis=1)
        return self._smoothing * largest[:, None], largest > 1e-4 * self._overall.max()


def _moments(X: Array, weights: Array) -> tuple[Array, Array]:
    shares = weights / weights.sum()
    mean = X[0] + shares @ (X - X[0])
    return mean, shares @ (X - mean) ** 2


def _log_density(squares: Array, variances: Array) -> Array:
    return -0.5 * (squares / variances + np.log(variances)).sum(axis=1)
