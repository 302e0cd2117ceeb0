"""``GaussianNB``: a mean and a variance for each class and column."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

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
from daskresample.shortcuts.moments import Centred, Moments
from daskresample.shortcuts.predictions import Predictions, from_decisions
from daskresample.shortcuts.table import Table

_MOST_VALUES = 200_000
# The least standard deviation, as a share of the mean, at which a refit's rounding stays out of sight.
_LEAST_SPREAD = 1e-6


class NaiveBayes(DrawByDraw):
    """A scaler matters only through the smoothing, which is a share of the largest variance."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        self._smoothing, self._priors = estimators[0].var_smoothing, check_priors(estimators[0].priors, task.classes)

    def assess(self, table: Table, one_out: bool) -> Traits:
        n, p = table.source.shape
        if not one_out and n * p > _MOST_VALUES:
            raise Decline("on so large a table, refits cost no more")
        seconds, width = (3e-7 + 5e-8 * p, p + 4) if one_out else (1e-4 + 6e-9 * n * p, n)
        return Traits(seconds, width, takes_sparse=False, labels_as_text=True)

    def _moments(self, X: Array, codes: Array, weights: Array) -> tuple[Array, Array, Array, float]:
        """The classes' totals, means and variances, and what the smoothing adds to those."""
        totals = np.bincount(codes, weights)
        members = (codes == code for code in range(len(totals)))
        means, variances = map(np.array, zip(*(_of_class(X[rows], weights[rows]) for rows in members), strict=True))
        overall = _of_class(X, np.ones(len(X)))[1]
        floors = (_LEAST_SPREAD * means) ** 2 * np.where(overall > 0, 1, 1e-8)
        if not overall.any() or (variances + self._smoothing * overall.max() <= floors).any():
            raise Decline("a column is so nearly constant within a class that refits depend on rounding")
        return totals, means, variances, self._smoothing * overall.max()

    def fit_one(self, X: Array, y: Array, train: Array, tested: Array | slice) -> Predictions:
        weights = np.ones(len(train)) if self.task.weights is None else self.task.weights[train]
        totals, means, variances, added = self._moments(X.take(train, axis=0), y[train], weights)
        scores = _log_densities(X[tested], means, variances + added) + np.log(priors_of(self._priors, totals))[:, None]
        return _predictions(scores, X.shape[1])

    def leave_one_out(self, features: Features) -> Predictions:
        """Without row x of weight w, its class's variance v becomes r v - (r - 1) r (x - m)², for r = W / (W - w)."""
        draws, table = features.draws, features.table
        rows, codes = draws.left_out, draws.target.values[0]
        weights = Centred.of(table).weights if self.task.weights is None else self.task.weights
        moments = partial(self._moments, table.features, codes, weights)
        totals, means, variances, whole = self.prepared.get((table, draws.target), moments)
        x, codes, ratios = table.features[rows], codes[rows], variance_ratios(features)
        added = self._smoothing * Moments(features).squares().max(axis=1, keepdims=True) / (table.n_rows - 1)
        added = added if ratios is None else added * ratios
        scores = _log_densities(x, means, variances[:, None] + added)
        reach = (totals[codes] / (totals[codes] - weights[rows]))[:, None]
        squares, before = (reach * (x - means[codes])) ** 2, variances[codes]
        after = reach * before - (reach - 1) / reach * squares + added
        scores[codes, np.arange(len(x))] = -0.5 * (squares / after + np.log(after)).sum(axis=1)
        valid = (reach[:, 0] < 1 / LEAST_REMAINDER) & (after > 1e-4 * reach * before).all(axis=1)
        scores += np.log(priors_of(self._priors, draws.class_totals(self.task.weights))).T
        return _predictions(scores, x.shape[1]).where(valid & (added.max(axis=1) >= 1e-4 * whole))


def _predictions(scores: Array, width: int) -> Predictions:
    """The model rounds its probabilities at the size of the log densities, which decides the ties near 1."""
    found, joint = from_decisions(scores[:, None], probabilities=False), scores - width * np.log(2 * np.pi) / 2
    top = joint.max(axis=0)
    others = np.exp(joint - top).sum(axis=0, where=joint < top)
    found.responses["probability"] = np.exp(joint - (top + np.log1p(others))).T[None]
    return found


def _of_class(X: Array, weights: Array) -> tuple[Array, Array]:
    shares, gaps = weights / weights.sum(), X - X[0]
    move = shares @ gaps
    gaps -= move
    return X[0] + move, shares @ np.square(gaps, out=gaps)


def _log_densities(X: Array, means: Array, variances: Array) -> Array:
    pairs = zip(means, variances, strict=True)
    return -0.5 * np.array([((X - mean) ** 2 / own).sum(axis=1) + np.log(own).sum(axis=-1) for mean, own in pairs])
