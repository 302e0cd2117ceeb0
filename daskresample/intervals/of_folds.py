"""The intervals of a cross-validated score."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from daskresample.core.errors import Message, mention
from daskresample.core.interval import Interval
from daskresample.inference.choice import ROUNDING
from daskresample.intervals import constants
from daskresample.intervals.doubts import few_units, no_width
from daskresample.intervals.evidence import ScoredFolds
from daskresample.intervals.overlap import overlap_share, pessimism, unseen_pessimism
from daskresample.intervals.rates import Rate
from daskresample.intervals.shapes import Shape, SkewedT, between
from daskresample.intervals.spread import Spread, long_run
from daskresample.intervals.standard_errors import PUBLISHED, UNITS, independent_spread, needs_folds, published_spread
from daskresample.metrics.held_out import HeldOut

ADJUSTED = "adjusted"
CHECK_FOLDS = 5


class Described(NamedTuple):
    """An interval, its method's name in a sentence, and any reasons to doubt it."""

    interval: Interval
    label: str
    doubts: list[str]


def published_interval(evidence: ScoredFolds, estimate: float, level: float, method: str) -> Described:
    """Student's interval with the standard error of a published method."""
    spread, (_, parts, label) = published_spread(evidence, method), PUBLISHED[method]
    shape = SkewedT(estimate, spread.se, spread.df)
    interval = evidence.measure.clip(*shape.ends((1 - level) / 2))
    return Described(interval, label, doubts_of(evidence, shape, parts))


def adjusted_interval(evidence: ScoredFolds, reported: float, level: float, k_fold: float = math.nan) -> Described:
    """The default: Wilson's or the skewness-corrected interval, with a variance that suits the design.

    Args:
        k_fold: The estimate by k-fold, if a leave-one-out estimate was checked against that.
    """
    measure, held, tail = evidence.measure, evidence.held, (1 - level) / 2
    squares = evidence.squares
    if measure.sign < 0 and (squares or measure.response in ("label", "probability", "decision")):
        found = adjusted_interval(replace(evidence, measure=measure.unsigned()), -reported, level, -k_fold)
        return found._replace(interval=Interval(-found.interval.high, -found.interval.low))
    if squares:
        return _root_interval(replace(evidence, measure=squares, aggregate="pooled"), reported, level)
    estimate, around = reported, ""
    if _biased_on_folds(evidence):
        evidence, estimate = replace(evidence, aggregate="pooled"), measure.score(held.scored(measure))
        around = f" around the pooled score of {estimate:.3g}"
    spread, allowance = _allowing_for_dependence(evidence)
    shape = shape_of(evidence, estimate, spread)
    centres, doubts = [estimate], doubts_of(evidence, shape)
    better = 0.0 if evidence.splits.time_ordered else spread.se if measure.best == "high" else -spread.se
    if better and (gain := better * pessimism(evidence, estimate)):
        centres.append(estimate + gain)
    if math.isfinite(k_fold):
        centres.append(k_fold)
        low, high = shape.ends(0.005)
        doubts += [] if low <= k_fold <= high else [_erratic(measure.name, estimate, k_fold)]
    low, high = between(shape, centres, tail)
    if better and (gain := better * unseen_pessimism(evidence)):  # Being a guess, it does not shorten the other side.
        least, most = shape.around(estimate + gain).ends(tail)
        low, high = min(low, least), max(high, most)
    stretched = "" if low <= reported <= high else ", and stretched to hold the estimate"
    interval = measure.clip(min(low, reported), max(high, reported))
    return Described(interval, f"{shape.label}{around}{allowance}{stretched}", doubts)


def shape_of(evidence: ScoredFolds, estimate: float, spread: Spread) -> Shape:
    """Wilson's interval for a share, and the skewness-corrected t for any other score."""
    losses, measure = evidence.losses, evidence.measure
    if is_rate(evidence):
        return _rate(evidence, measure.sign * estimate, spread).signed(measure.sign)
    if measure.kind == "calibration_slope":  # Its jackknife shows a long tail on the side where it seldom misses.
        return SkewedT(estimate, spread.se, spread.df)
    least, most = measure.limits
    if losses is not None and math.isinf(least) and math.isinf(most):
        least, most = 0.0 if losses.min() >= 0 else least, 0.0 if losses.max() <= 0 else most
    bound = min(least, most, key=lambda end: abs(estimate - end))
    bounded = evidence.held.classes is not None or measure.time is not None  # Or nearly so, as the log loss is.
    return SkewedT(estimate, spread.se, spread.df, spread.skewness, bound, 0.0 if bounded else evidence.dispersion())


def is_rate(evidence: ScoredFolds) -> bool:
    """Whether the score is a share or its negative, such as that of the rows whose labels meet some condition."""
    losses, of_labels = evidence.losses, evidence.held.classes is not None and evidence.measure.response == "label"
    share = evidence.measure.unsigned().share
    return share or (of_labels and losses is not None and bool(np.isin(losses, (0, 1)).all()))


def may_be_erratic(held: HeldOut) -> bool:
    """Whether a classifier's leave-one-out predictions should be checked against k-fold.

    Leaving out a row makes its class rarer. A model that is undecided follows that, and so gets every row wrong or
    every row right. Among few rows, so does a single leaf of a tree, and any model whose predictions move in steps.
    """
    if held.classes is None or "label" not in held.responses or held.target is None or held.target.ndim > 1:
        return False
    right, n_folds = np.mean(held.responses["label"] == held.target[held.rows]), len(held.folds)
    probabilities = held.responses.get("probability")
    in_steps = probabilities is None or len(np.unique(probabilities[:, 0])) <= len(probabilities) / 2
    extreme = right < 1 / len(held.classes) or (right == 1 and in_steps)
    return bool(n_folds >= 4 * CHECK_FOLDS and (extreme or (in_steps and n_folds <= constants.FEW_FOLDS)))


def doubts_of(evidence: ScoredFolds, shape: Shape, parts: str = UNITS) -> list[str]:
    """Why an interval may cover less often than it says."""
    if isinstance(shape, SkewedT) and shape.error <= ROUNDING * abs(shape.value):
        return [no_width(evidence.measure.name, parts)]
    return few_units(evidence.n_units, evidence.unit_name)


def _allowing_for_dependence(evidence: ScoredFolds) -> tuple[Spread, str]:
    """The estimate's spread, and words for what it allows for."""
    by_fold = needs_folds(evidence)
    spread = independent_spread(evidence, by_fold)
    if evidence.splits.time_ordered:
        return long_run(spread), ", allowing for autocorrelation"
    share = 0.0 if by_fold and not evidence.one_round else overlap_share(evidence)  # The corrected t has its own.
    return spread.widened(share), ", allowing for overlapping training sets" if evidence.several_fits else ""


def _rate(evidence: ScoredFolds, estimate: float, spread: Spread) -> Rate:
    """A share with the number of independent trials that would give its variance (Kish 1965)."""
    held, rows, variance, freedom = evidence.held, evidence.trials, spread.se**2, spread.df
    counts = evidence.shares() > 0
    even = held.weights is None or not np.ptp(held.weights[held.rows[counts]])
    independent = held.groups is None and even and not evidence.splits.time_ordered
    if independent and evidence.losses is not None:  # The variance then follows from the share, and is not estimated.
        variance, freedom = variance * (1 - 1 / rows), math.inf
    elif independent and evidence.counted and len(held.rows) == evidence.n_units:
        right, classes = evidence.hits(), [own & counts for own in evidence.counted if own[counts].any()]
        variance = sum(right[own].var() / own.sum() for own in classes) / max(len(classes), 1) ** 2
        variance, freedom = variance * (1 + overlap_share(evidence)), math.inf
    trials = estimate * (1 - estimate) / variance if variance > ROUNDING**2 and 0 < estimate < 1 else rows
    if evidence.measure.ranks:  # A ranking's variance is mostly that among the rarest class.
        freedom = min(freedom, max(rows - 1, 1))
        if min(rows, spread.df) < constants.RARE_CLASS:
            trials = min(trials, constants.TRIALS_PER_RARE_ROW * rows)
    return Rate(estimate, trials, freedom)


def _root_interval(pooled: ScoredFolds, reported: float, level: float) -> Described:
    """The RMSE gets the roots of the ends for the pooled mean squared error."""
    squared = pooled.measure.score(pooled.held.scored(pooled.measure))
    ends, label, doubts = adjusted_interval(pooled, squared, level)
    low, high = (math.sqrt(max(end, 0)) for end in ends)
    return Described(Interval(min(low, reported), max(high, reported)), label, doubts)


def _biased_on_folds(evidence: ScoredFolds) -> bool:
    """Whether the estimate is a mean over folds of so few rows or groups that a metric such as R² is biased on each."""
    measure = evidence.measure
    if measure.losses is not None or measure.ranks or measure.response == "model" or measure.share:
        return False
    if evidence.is_total:
        return False
    if evidence.aggregate != "folds" or not (evidence.has_fold_scores or evidence.splits.leaves_one_out):
        return False
    return bool(evidence.n_units * evidence.held.sizes.mean() / evidence.n_tested < constants.SMALL_FOLD)


def _erratic(name: str, estimate: float, k_fold: float) -> str:
    return Message(
        f"Leave-one-out is erratic for this model: it puts {name} at {estimate:.3g}, and k-fold at {k_fold:.3g}. "
        "Leaving out a row changes the balance of the classes, and the model follows that. The interval holds both "
        "estimates. Use ",
        mention("cv", CHECK_FOLDS),
        ".",
    )
