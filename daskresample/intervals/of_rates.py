"""Finds the statistics and scores that are rates, or rest on one, and so get a score interval."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from daskresample.core.rows import Array
from daskresample.evaluators.bound_statistics import BoundStatistic, BuiltinStatistic
from daskresample.evaluators.fixed_scores import Scores
from daskresample.inference.jackknife import standard_error
from daskresample.intervals.constants import AUC_GROUP_EXPONENT, ENOUGH_EVENTS, RARE_CLASS
from daskresample.intervals.expansion import of_design
from daskresample.intervals.rates import AucScore, F1Score, PairedRates, QuantileScore, Rate, SumOfRates
from daskresample.intervals.shapes import Shape, student_quantile
from daskresample.intervals.spread import design_freedom, effective_count
from daskresample.metrics import labels
from daskresample.metrics.measure import Measure, Scored
from daskresample.metrics.one_class import recoded
from daskresample.schemes.units import Units
from daskresample.statistics.moments import IndependentDifference, Mean, PairedDifference
from daskresample.statistics.quantile import Quantile

_MOST_CLASSES = 50
_OF_MEANS = (Mean, IndependentDifference, PairedDifference)
# The rows among which a score counts hits, given those that are positive and those that are predicted to be.
_AMONG: dict[str, Callable[[Array, Array], Array]] = {
    "recall": lambda actual, predicted: actual,
    "specificity": lambda actual, predicted: ~actual,
    "precision": lambda actual, predicted: predicted,
    "npv": lambda actual, predicted: ~predicted,
    "f1": np.logical_or,
}


def score_intervals(statistic: BoundStatistic, units: Units, replicates: Array) -> dict[int, Shape]:
    """The score interval of each number that has one, by position."""
    found: list[Shape | None] = []
    if isinstance(statistic, Scores):
        found = [
            _of_score(*recoded(*pair), units, own) for pair, own in zip(statistic.pairs, replicates.T, strict=True)
        ]
    elif isinstance(statistic, BuiltinStatistic) and isinstance(statistic.statistic, _OF_MEANS):
        values = statistic.values
        weights = np.ones(len(values)) if statistic.weights is None else statistic.weights
        binary = ((values == 0) | (values == 1)).all(axis=0)
        if isinstance(statistic.statistic, Mean):
            columns = zip(values.T, binary, strict=True)
            found = [rate_of(own, weights, units) if is_rate else None for own, is_rate in columns]
        elif isinstance(statistic.statistic, PairedDifference):
            found = [paired_rates(values[:, 0], values[:, 1], weights, units)] if binary.all() else []
        elif binary[0]:
            found = [SumOfRates([rate_of(values[:, 0], weights * (values[:, 1] == k), units) for k in (0, 1)], (1, -1))]
    return {at: test for at, test in enumerate(found) if test}


def quantile_intervals(statistic: BoundStatistic, units: Units) -> dict[int, Shape]:
    """Those of a built-in quantile, whose jackknife says nothing of its spread."""
    if not (isinstance(statistic, BuiltinStatistic) and isinstance(statistic.statistic, Quantile)):
        return {}
    weights = np.ones(len(statistic.values)) if statistic.weights is None else statistic.weights
    estimates, levels, found = iter(statistic.original[0]), statistic.statistic.levels.tolist(), []
    for values in statistic.values.T:
        order = np.flatnonzero(weights)[np.argsort(values[weights > 0])]
        ordered, middles = values[order], (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
        for level in levels:
            below = rate_of((values <= next(estimates)) * 1.0, weights, units).around(level)
            found.append(QuantileScore(ordered, middles, below))
    return dict(enumerate(found))


def paired_rates(first: Array, second: Array, weights: Array, units: Units) -> PairedRates:
    """The difference of the means of two columns of 0s and 1s."""
    shares, rate = weights / weights.sum(), rate_of((first * 1.0 - second + 1) / 2, weights, units)
    trials = rate.trials
    if np.count_nonzero(weights * (first != second)) < ENOUGH_EVENTS:
        trials = min(trials, 1 / float(shares @ shares))
    return PairedRates(float(shares @ (first > second)), float(shares @ (first < second)), trials, rate.freedom)


def zero_one_losses(measure: Measure, rows: Scored) -> Array | None:
    """Each row's part in a score that is a share of the rows, such as accuracy, or the negative of one."""
    if measure.losses is None or measure.task == "regression":
        return None
    losses = measure.sign * measure.losses(rows)
    return losses if ((losses == 0) | (losses == 1)).all() else None


def rate_of(hits: Array, weights: Array, units: Units) -> Rate:
    """The weighted mean of values from 0 to 1, with the trials that its design is worth.

    Those are Kish's effective rows, over the design effect: the jackknife's variance over that of independent rows.
    """
    shares = weights / weights.sum()
    value, rows = float(np.clip(shares @ hits, 0, 1)), 1 / float(shares @ shares)
    counted = weights > 0
    if not units.grouped and len(units.sizes) == 1 and not np.ptp(weights[counted]):
        return Rate(value, rows)
    masses, residuals = units.totals(shares), shares * (hits - value)
    if not np.ptp(hits[counted]) or masses.max() > 1 - 1e-9:  # Nothing shows how alike a group's rows are.
        return Rate(value, 1 / float(masses @ masses))
    variance = float(standard_error((units.totals(residuals) / (1 - masses))[:, None], units.sizes)[0]) ** 2
    trials = float(shares @ (hits - value) ** 2) / variance if variance > 1e-30 else math.inf
    if variance > 1e-30 and min(value, 1 - value) * rows < ENOUGH_EVENTS:
        trials = min(trials, rows)
    if not units.grouped:
        return Rate(value, trials)
    held = np.bincount(units.strata[masses > 0])
    return Rate(value, trials, float(of_design(held[held > 0].clip(2), masses[masses > 0]).freedom))


def _of_score(measure: Measure, rows: Scored, units: Units, replicates: Array) -> Shape | None:
    weights = rows.weights_or_ones
    if measure.losses is not None:
        losses = zero_one_losses(measure, rows)
        return None if losses is None else rate_of(losses, weights, units).signed(measure.sign)
    if rows.classes is None or rows.y.ndim > 1 or not 2 <= len(rows.classes) <= _MOST_CLASSES:
        return None
    true, binary = rows.codes(rows.y), len(rows.classes) == 2
    if measure.kind == "auc":
        return _of_auc(measure.score(rows), true, weights, units, replicates) if binary else None
    if measure.kind == "balanced_accuracy" and not units.grouped:
        present = np.flatnonzero(np.bincount(true, weights))
        rates = [rate_of(labels.hits(rows), weights * (true == k), units) for k in present]
        return SumOfRates(rates, [1 / len(rates)] * len(rates))
    if not binary or measure.kind not in _AMONG:
        return None
    actual, predicted = (codes == labels.positive_class(rows.classes) for codes in (true, rows.codes(rows.prediction)))
    rate = rate_of(labels.hits(rows), weights * _AMONG[measure.kind](actual, predicted), units)
    return F1Score(rate) if measure.kind == "f1" else rate


def _of_auc(area: float, true: Array, weights: Array, units: Units, replicates: Array) -> AucScore | None:
    """A class counts as Kish's effective rows. With groups it counts as somewhere between those and its groups."""
    classes = [weights * (true == label) for label in (0, 1)]
    if not all(own.any() for own in classes):
        return None
    sizes = [(effective_count(own), effective_count(units.totals(own))) for own in classes]
    fewer, more = sorted(rows * (groups / rows) ** AUC_GROUP_EXPONENT for rows, groups in sizes)
    found = AucScore(area, fewer, more)
    # With enough rows the replicates say more than a formula, unless the AUC is near 1.
    if fewer >= RARE_CLASS and found.misranked >= 1:
        return None
    variance = float(finite.var()) if len(finite := replicates[np.isfinite(replicates)]) else 0.0
    if units.grouped:
        freedom = max(design_freedom(units.totals(weights)), 1)
        variance *= (student_quantile(freedom, 0.025) / student_quantile(math.inf, 0.025)) ** 2 * (1 + 1 / freedom)
    return replace(found, variance=variance)


@dataclass(frozen=True, eq=False)
class ScoreDifferences:
    """Gives the score interval of the difference of two of some scores, if both are shares of the rows."""

    scores: Scores
    units: Units

    def __call__(self, a: int, b: int) -> Shape | None:
        order = (a, b) if self.scores.pairs[a][0].sign > 0 else (b, a)
        first, second = (zero_one_losses(*recoded(*self.scores.pairs[at])) for at in order)
        if first is None or second is None:
            return None
        return paired_rates(first, second, self.scores.pairs[a][1].weights_or_ones, self.units)
