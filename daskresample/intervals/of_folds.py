"""The default interval of a cross-validated score, from whatever evidence the design and the metric give."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from daskresample.core.errors import Message, mention
from daskresample.core.interval import Interval
from daskresample.core.rows import Array
from daskresample.inference.choice import ROUNDING
from daskresample.intervals.evidence import Described, ScoredFolds, corrected_t, no_width, too_few, wald
from daskresample.intervals.overlap import drift_of, overlap_share, pessimism, row_losses
from daskresample.intervals.spread import (
    Spread,
    effective_count,
    few_clusters,
    jackknifed,
    long_run,
    margin,
    over_some_pairs,
    subsampled,
)
from daskresample.intervals.stability import MOST
from daskresample.intervals.tails import dispersion, skewness, too_heavy
from daskresample.intervals.uncertainty import Uncertainty, bounded
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.labels import hits
from daskresample.metrics.measure import mean_of
from daskresample.metrics.one_class import recoded
from daskresample.metrics.regression import rmse, squared_errors
from daskresample.metrics.smoothness import rests_on_quantile

ADJUSTED = "adjusted"
_UNITS = "held-out rows or groups"
# Below these, docs/validity.md does not vouch for an interval.
_FEWEST_ROWS, FEWEST_GROUPS = 25, 10
_NOTABLE_BIAS = 0.3  # In standard errors.
_SMALL_FOLD, _ENOUGH_A_FOLD = 100, 10
# A few folds' AUCs may agree by chance, but a row of the rarest class is seldom worth more trials than this.
_MOST_A_ROW = 6.5


def adjusted_interval(evidence: ScoredFolds, estimate: float, level: float, rounds: HeldOut | None = None) -> Described:
    """Wilson's or the skewness-corrected interval, with a variance that suits the design.

    Args:
        rounds: The same rows' predictions in further rounds of k-fold, if there are any.
    """
    if evidence.measure.kind == "calibration_slope":
        return _slope_interval(evidence, estimate, level)
    if evidence.measure.score is rmse and evidence.held.target is not None and evidence.held.target.ndim == 1:
        return _root_interval(evidence, estimate, level, rounds)
    reported, small = estimate, _folds_bias(evidence)
    if small:
        estimate = evidence.measure.score(evidence.held.scored(evidence.measure))
        evidence = replace(evidence, aggregate="pooled") if evidence.splits.kind == "loo" else evidence
    spread, doubts = independent_spread(evidence, by_fold=not (evidence.one_round and _rows_say_more(evidence))), []
    if evidence.splits.kind == "time":
        whole, allowance = long_run(spread), ", allowing for autocorrelation"
        doubts += short_series(whole)
        uncertainty = shaped(evidence, estimate, whole, skewness(spread.deviations))
    else:
        share, allowance = overlap_share(evidence, rounds)
        if (drift := drift_of(evidence, rounds)) ** 2 > share * spread.se**2 > 0:
            share = (drift / spread.se) ** 2
        uncertainty = shaped(evidence, estimate, spread, skewness(spread.deviations))
        uncertainty = replace(uncertainty, se=uncertainty.se * math.sqrt(1 + share))
        low, high = uncertainty.ends(estimate, 0.95)
        if share > 2 * MOST or (uncertainty.trials and not low <= estimate + drift <= high):
            doubts.append(_erratic(evidence, estimate + drift))
    doubts += doubts_of(evidence, estimate, uncertainty, spread)
    bias = pessimism(evidence, rounds) * spread.se / (uncertainty.se or 1)
    allowance += " and for the rows that each fit lacks" * (bias > _NOTABLE_BIAS)
    low, high = uncertainty.ends(estimate, level, bias if evidence.measure.best == "high" else -bias)
    interval = evidence.measure.clip(min(low, reported), max(high, reported))
    around = f" around the pooled score of {estimate:.3g}" * small
    stretched = ", and stretched to hold the estimate" * (not low <= reported <= high)
    return Described(interval, uncertainty.label + around + allowance + stretched, doubts)


def _root_interval(evidence: ScoredFolds, reported: float, level: float, rounds: HeldOut | None) -> Described:
    """The RMSE's: the roots of the ends for the pooled mean squared error."""
    squares = mean_of(evidence.measure.name, "low", squared_errors, task="regression")
    pooled = replace(evidence, measure=squares, aggregate="pooled")
    ends, label, doubts = adjusted_interval(pooled, squares.score(evidence.held.scored(squares)), level, rounds)
    low, high = (math.sqrt(max(end, 0)) for end in ends)
    return Described(Interval(min(low, reported), max(high, reported)), label, doubts)


def _slope_interval(evidence: ScoredFolds, reported: float, level: float) -> Described:
    """Student's interval around the pooled calibration slope, by the jackknife.

    Each fold's fit overfits more than the fit on all the rows, so cross-validation errs low, and the more so the
    further the slope is below 1 and the more is held out. Only the upper end allows for that, by a factor that was
    set by simulation.
    """
    held, measure = evidence.held, evidence.measure
    slope = measure.score(held.scored(measure))
    spread, doubts = independent_spread(replace(evidence, aggregate="pooled"), by_fold=False), []
    label, upwards = "Student's t" + f" around the pooled score of {slope:.3g}" * (evidence.aggregate == "folds"), 1.0
    if evidence.splits.kind == "time":
        spread, label = long_run(spread), label + ", allowing for autocorrelation"
        doubts += short_series(spread)
    elif evidence.several_fits:
        overfitting = min(max(1 - slope, 0), 1) * (0.5 + 5 * held.sizes.mean() / evidence.splits.n_rows)
        upwards = math.sqrt(1 + overlap_share(evidence)[0]) * (1 + overfitting)
        label += ", lengthened upwards because each fold's fit has fewer rows"
    if _has_few_units(evidence):
        doubts.append(too_few(evidence))
    reach = margin(spread.se, spread.df, level)
    interval = Interval(min(slope - reach, reported), max(float(slope + reach * upwards), reported))
    return Described(interval, label, doubts)


def independent_spread(evidence: ScoredFolds, by_fold: bool = True) -> Spread:
    """The estimate's spread were the units' scores independent. In a time-ordered design it is in time order.

    It is taken over the units' losses; for a metric that has none, over the folds if ``by_fold`` allows and they
    can each be scored, and else by the jackknife.
    """
    held, measure, timed = evidence.held, evidence.measure, evidence.splits.kind == "time"
    units = _in_time_order(evidence) if timed else evidence.units()
    with np.errstate(invalid="ignore", divide="ignore"):
        if evidence.losses is not None:
            shares = evidence.shares()
            spread = few_clusters(np.bincount(units, shares * evidence.losses), np.bincount(units, shares))
        elif by_fold and evidence.has_fold_scores:
            spread = _over_folds(evidence)
        elif timed and evidence.aggregate == "folds" and (len(held.folds) > 1 or measure.response == "model"):
            spread = few_clusters(evidence.fold_scores() * evidence.fold_weights, evidence.fold_weights)
        elif timed:
            plain, rows = recoded(measure, held.scored(measure))
            spread = jackknifed(lambda kept: plain.score(rows.take(kept)), units, in_order=True)
        elif held.paired and evidence.aggregate == "folds":
            spread = over_some_pairs(evidence.fold_scores(), evidence.fold_weights, units)
        elif measure.response != "model" and rests_on_quantile(measure, rows := held.scored(measure)):
            spread = subsampled(lambda kept: measure.score(rows.take(kept)), units)
        else:
            spread = wald(evidence)
    return evidence.checked(spread, ADJUSTED, _UNITS)


def shaped(evidence: ScoredFolds, estimate: float, spread: Spread, seen: float) -> Uncertainty:
    """The uncertainty of a rate, or else of a score whose deviations have the skewness ``seen``."""
    losses, (least, most) = evidence.losses, evidence.measure.limits
    if is_rate(evidence):
        return _of_rate(evidence, estimate, spread)
    if losses is not None and math.isinf(least) and math.isinf(most):
        least, most = 0.0 if losses.min() >= 0 else least, 0.0 if losses.max() <= 0 else most
    nearer = min(estimate - least, estimate - most, key=abs)
    return bounded(spread.se, spread.df, seen, nearer, _dispersion(evidence))


def _of_rate(evidence: ScoredFolds, estimate: float, spread: Spread) -> Uncertainty:
    """The variance of a share of independent rows follows from the share, so it needs no degrees of freedom."""
    held, trials = evidence.held, _trials(evidence)
    if evidence.measure.ranks:  # A ranking's variance is mostly that among the rarest class.
        least = math.sqrt(max(estimate * (1 - estimate), 0) / (_MOST_A_ROW * trials)) * (spread.df < _FEWEST_ROWS)
        return Uncertainty(max(spread.se, least), min(spread.df, max(trials - 1, 1)), trials=trials)
    independent = held.groups is None and held.weights is None and evidence.splits.kind != "time"
    if independent and trials > 1 and evidence.losses is not None:
        return Uncertainty(spread.se * math.sqrt(1 - 1 / trials), math.inf, trials=trials)
    if independent and evidence.counted and len(held.rows) == evidence.n_units:
        right = hits(recoded(evidence.measure, held.scored(evidence.measure))[1])
        se = math.sqrt(sum(right[own].var() / own.sum() for own in evidence.counted)) / len(evidence.counted)
        return Uncertainty(se, math.inf, trials=trials)
    return Uncertainty(spread.se, spread.df, trials=trials)


def _dispersion(evidence: ScoredFolds) -> float:
    """That of a regression's losses, row by row. A classifier's are bounded, or nearly so."""
    if evidence.held.classes is not None or (losses := row_losses(evidence)) is None:
        return 0.0
    return dispersion(losses, evidence.shares())


def doubts_of(evidence: ScoredFolds, estimate: float, uncertainty: Uncertainty, spread: Spread) -> list[str]:
    """Why an interval may cover less often than it says."""
    rate = uncertainty.trials is not None
    if not rate and uncertainty.se <= ROUNDING * abs(estimate):
        return [no_width(evidence.measure, _UNITS)]
    if _has_few_units(evidence):
        return [too_few(evidence)]
    if rate or not too_heavy(skewness(spread.deviations), _dispersion(evidence), len(spread.deviations) < _FEWEST_ROWS):
        return []
    sturdier = "mae" if evidence.held.classes is None else "brier"
    return [
        f"A few rows or groups make most of the variance of {evidence.measure.name}. With a tail so heavy, any "
        "interval may miss. More data would help"
        + f", or a metric such as {sturdier!r}" * (evidence.measure.name != sturdier)
        + "."
    ]


def _has_few_units(evidence: ScoredFolds) -> bool:
    return evidence.n_units < (_FEWEST_ROWS if evidence.held.groups is None else FEWEST_GROUPS)


def short_series(spread: Spread) -> list[str]:
    """The doubt about a long-run variance that has the fewest degrees of freedom allowed."""
    doubt = "The held-out series is short for its autocorrelation, so intervals are rough. Hold out more periods."
    return [doubt] * (spread.df <= 2)


def _folds_bias(evidence: ScoredFolds) -> bool:
    """Whether the estimate is a mean over folds of so few rows or groups that a metric such as R² is biased on each."""
    measure, held = evidence.measure, evidence.held
    if measure.losses is not None or measure.ranks or measure.response == "model" or measure.share:
        return False
    if evidence.aggregate != "folds" or not (evidence.has_fold_scores or evidence.splits.kind == "loo"):
        return False
    return bool(evidence.n_units * held.sizes.mean() / np.count_nonzero(np.bincount(held.rows)) < _SMALL_FOLD)


def _rows_say_more(evidence: ScoredFolds) -> bool:
    """Whether a jackknife of the predictions should stand in for the spread of a few folds' scores.

    It is far less noisy, but misses what very small folds add to the variance of their mean. They add nothing to a
    share of a class's rows.
    """
    measure = evidence.measure
    if measure.losses is not None or measure.response == "model" or measure.task == "survival":
        return False
    return (
        bool(evidence.counted)
        or _folds_bias(evidence)
        or _trials(evidence) >= _ENOUGH_A_FOLD * len(evidence.held.folds)
    )


def _over_folds(evidence: ScoredFolds) -> Spread:
    """From the folds' scores. Repeats bring no new rows, so they add degrees of freedom only up to the units'."""
    weights = evidence.fold_weights
    if evidence.one_round:
        return few_clusters(evidence.fold_scores() * weights, weights)
    spread = corrected_t(evidence)  # It has its own allowance for the overlap, which is not to count twice.
    return Spread(spread.deviations / math.sqrt(1 + overlap_share(evidence)[0]), min(spread.df, units_df(evidence)))


def units_df(evidence: ScoredFolds) -> float:
    """The degrees of freedom that the held-out rows or groups can give a variance."""
    weights = np.bincount(evidence.units(), evidence.shares())
    return few_clusters(weights, weights).df


def _in_time_order(evidence: ScoredFolds) -> Array:
    """The period of each prediction, numbered from 0 in time order."""
    return np.unique(evidence.splits.periods()[evidence.held.rows], return_inverse=True)[1]


def is_rate(evidence: ScoredFolds) -> bool:
    """Whether the score is a share, which gets Wilson's interval."""
    losses = evidence.losses
    if evidence.measure.share:
        return True
    if losses is None or evidence.held.classes is None:
        return False
    return evidence.measure.response == "label" and bool(((losses == 0) | (losses == 1)).all())


def _trials(evidence: ScoredFolds) -> float:
    """The number of units, or for a metric that is no mean over rows, of those that have the rarest class it counts."""
    held, units = evidence.held, evidence.units()
    trials = effective_count(np.bincount(units, evidence.shares()))
    if evidence.losses is None and held.classes is not None and held.target is not None and held.target.ndim == 1:
        target = held.target[held.rows]
        counts = [len(np.unique(units[own])) for own in evidence.counted or (target == label for label in held.classes)]
        trials = min([trials, *filter(None, counts)])
    return trials


def _erratic(evidence: ScoredFolds, other: float) -> str:
    return Message(
        f"Leave-one-out is erratic for this model: k-fold puts {evidence.measure.name} at {other:.3g}. The interval "
        "may miss. Prefer ",
        mention("cv", 10),
        ".",
    )
