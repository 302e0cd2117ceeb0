"""Scores of predicted probabilities and rankings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, wraps

import numpy as np

from daskresample.core.errors import warn
from daskresample.core.rows import Array
from daskresample.metrics.labels import positive_class
from daskresample.metrics.measure import Scored

_EPS = float(np.finfo(float).eps)


def log_losses(rows: Scored) -> Array:
    given = rows.prediction[np.arange(len(rows.y)), rows.codes(rows.y)]
    return -np.log(np.clip(given, _EPS, 1 - _EPS))


def brier_losses(rows: Scored) -> Array:
    """Squared errors summed over the classes, and halved for two classes, as in scikit-learn."""
    n_classes = rows.prediction.shape[1]
    errors = rows.prediction - (rows.codes(rows.y)[:, None] == np.arange(n_classes))
    return np.asarray((errors**2).sum(axis=1) / (2 if n_classes == 2 else 1))


def auc(rows: Scored) -> float:
    """The area under the ROC curve, ties counting half; for many classes, its mean for each against the rest."""
    codes, weights = rows.codes(rows.y), rows.weights_or_ones
    areas = [_area(codes == k, scores, weights) for k, scores in rows.against_rest()]
    return areas[0] if len(areas) == 1 else float(np.mean(areas))


def _area(positive: Array, scores: Array, weights: Array) -> float:
    levels = np.unique(scores, return_inverse=True)[1]
    above, below = np.bincount(levels, weights * positive), np.bincount(levels, weights * ~positive)
    pairs = above.sum() * below.sum()
    return min(float(above @ (np.cumsum(below) - below / 2) / pairs), 1.0) if pairs else np.nan


def of_ranking(formula: Callable[[Scored], Callable[[Array], Array]]) -> Callable[[Scored], float]:
    """Turn a formula into a score of rows. It sorts the rows once, and then scores any weights, a line per draw."""

    @wraps(formula)
    def score(rows: Scored) -> float:
        return float(formula(rows)(rows.weights_or_ones[None])[0])

    return score


@of_ranking
def average_precision(rows: Scored) -> Callable[[Array], Array]:
    """The precision at each threshold, weighted by the gain in recall; for many classes, its mean over them."""
    assert rows.classes is not None
    codes, rankings = rows.codes(rows.y), []
    for k, scores in rows.against_rest(positive_class(rows.classes)):
        negated = -1.0 * scores
        order = np.argsort(negated)
        found = np.flatnonzero(codes[order] == k)
        falling = negated[order]
        ends = np.searchsorted(falling, falling[found], "right") - 1
        rankings.append((order, found, ends, np.searchsorted(found, ends, "right") - 1))
    return partial(_mean_precisions, rankings)


def _mean_precisions(rankings: Sequence[tuple[Array, ...]], weights: Array) -> Array:
    """Each ranking has the rows' order, the positives' places, and where their ties end among all and among them."""
    total = np.zeros(len(weights))
    with np.errstate(invalid="ignore"):
        for order, found, ends, own_ends in rankings:
            ordered = weights.take(order, axis=1)
            gains = ordered.take(found, axis=1)
            called = np.maximum(ordered.cumsum(axis=1).take(ends, axis=1), np.finfo(float).tiny)
            total += np.vecdot(gains, gains.cumsum(axis=1).take(own_ends, axis=1) / called) / gains.sum(axis=1)
    return total / len(rankings)


def calibration_slope(rows: Scored) -> float:
    """The slope of a logistic regression of the outcome on the predicted log-odds. 1 is ideal."""
    odds = _log_odds(rows)
    return float(_logistic_fit(rows, np.column_stack([odds, np.ones_like(odds)]), np.zeros_like(odds))[0])


def calibration_intercept(rows: Scored) -> float:
    """The shift of the log-odds that makes the mean prediction right, the slope held at 1. 0 is ideal."""
    odds = _log_odds(rows)
    return float(_logistic_fit(rows, np.ones((len(odds), 1)), odds)[0])


def _log_odds(rows: Scored) -> Array:
    chance = rows.prediction[:, -1]
    if (chance == (rows.codes(rows.y) != 1)).any(where=True if rows.weights is None else rows.weights > 0):
        warn(
            "Some rows are given a probability of exactly 0 for their own class. Their log-odds are infinite and are "
            "cut to 36 in size, so those rows all but decide the calibration slope and intercept. Use 'brier', or "
            "calibrate a classifier with CalibratedClassifierCV, or give a survival tree or forest larger leaves."
        )
    chance = np.clip(chance, _EPS, 1 - _EPS)
    return np.asarray(np.log(chance) - np.log1p(-chance))


def _logistic_fit(rows: Scored, design: Array, offset: Array) -> Array:
    """Newton's method with step halving. NaN where no maximum exists, as when the classes are separated."""
    outcome, weights = rows.codes(rows.y) == 1, rows.weights_or_ones

    def deviance(coefficients: Array) -> float:
        return float(weights @ np.logaddexp(0, np.where(outcome, -1, 1) * (offset + design @ coefficients)))

    coefficients = np.zeros(design.shape[1])
    for _ in range(100):
        chance = np.exp(-np.logaddexp(0, -(offset + design @ coefficients)))
        curvature = design.T @ (design * (weights * chance * (1 - chance))[:, None])
        if not np.linalg.cond(curvature) < 1e12:
            break
        step = np.linalg.solve(curvature, design.T @ (weights * (outcome - chance)))
        if np.abs(step).max() < 1e-9:
            return np.asarray(coefficients + step) if deviance(coefficients) > 1e-9 else step * np.nan
        while deviance(coefficients + step) > deviance(coefficients) * (1 + 1e-12):
            step /= 2
        coefficients = coefficients + step
    return coefficients * np.nan
