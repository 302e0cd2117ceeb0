"""The default interval of a cross-validated score, from whatever evidence the design and the metric give."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from daskresample.core.errors import Message, mention
from daskresample.core.interval import Interval
from daskresample.core.rows import Array
from daskresample.inference.choice import ROUNDING
from daskresample.inference.overlap import ASSUMED, MOST, Stability, stability
from daskresample.inference.spread import Spread, few_clusters, jackknifed, long_run, margin
from daskresample.inference.uncertainty import Uncertainty, at_least_gamma, skewness
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.labels import misses
from daskresample.metrics.one_class import recoded
from daskresample.metrics.ranges import is_share, range_of, within_range
from daskresample.metrics.regression import squared_errors
from daskresample.metrics.table import is_concordance, is_slope
from daskresample.results.cv_intervals import Described, ScoredFolds, corrected_t, no_width, too_few, wald

ADJUSTED = "adjusted"
_UNITS = "held-out rows or groups"
# Below these, docs/validity.md does not vouch for an interval.
_FEWEST_ROWS, FEWEST_GROUPS = 25, 10
# From this skewness of the estimate on, one or two units make most of its variance.
_HEAVY = 0.6
_SMALL_FOLD, _ENOUGH_A_FOLD = 100, 10


def adjusted_interval(evidence: ScoredFolds, estimate: float, level: float, rounds: HeldOut | None = None) -> Described:
    """Wilson's or the skewness-corrected interval, with a variance that suits the design.

    Args:
        rounds: The same rows' predictions in further rounds of k-fold, if there are any.
    """
    if is_slope(evidence.measure):
        return _slope_interval(evidence, estimate, level)
    reported, small = estimate, _folds_bias(evidence)
    if small:
        estimate = evidence.measure.score(evidence.held.scored(evidence.measure))
    spread, doubts = independent_spread(evidence, by_fold=not (evidence.one_round and _rows_say_more(evidence))), []
    if evidence.splits.kind == "time":
        whole, allowance = long_run(spread), ", allowing for autocorrelation"
        doubts += short_series(whole)
        uncertainty = shaped(evidence, estimate, whole, skewness(spread.deviations))
    else:
        share, allowance = overlap_share(evidence, rounds)
        if (drift := _drift(evidence, estimate, rounds)) ** 2 > share * spread.se**2 > 0:
            share = (drift / spread.se) ** 2
        uncertainty = shaped(evidence, estimate, spread, skewness(spread.deviations))
        uncertainty = replace(uncertainty, se=uncertainty.se * math.sqrt(1 + share))
        low, high = uncertainty.ends(estimate, 0.95)
        if share > 2 * MOST or (uncertainty.trials and not low <= estimate + drift <= high):
            doubts.append(_erratic(evidence, estimate + drift))
    doubts += doubts_of(evidence, estimate, uncertainty, spread)
    low, high = uncertainty.ends(estimate, level)
    interval = within_range(evidence.measure, min(low, reported), max(high, reported))
    return Described(
        interval, uncertainty.label + f" around the pooled score of {estimate:.3g}" * small + allowance, doubts
    )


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
    held, timed = evidence.held, evidence.splits.kind == "time"
    units = _in_time_order(evidence) if timed else evidence.units()
    with np.errstate(invalid="ignore", divide="ignore"):
        if evidence.losses is not None:
            shares = evidence.shares()
            spread = few_clusters(np.bincount(units, shares * evidence.losses), np.bincount(units, shares))
        elif by_fold and evidence.has_fold_scores:
            spread = _over_folds(evidence)
        elif timed and evidence.aggregate == "folds" and (len(held.folds) > 1 or evidence.measure.response == "model"):
            spread = few_clusters(evidence.fold_scores() * evidence.fold_weights, evidence.fold_weights)
        elif timed:
            measure, rows = recoded(evidence.measure, held.scored(evidence.measure))
            spread = jackknifed(lambda kept: measure.score(rows.take(kept)), units, in_order=True)
        else:
            spread = wald(evidence)
    return evidence.checked(spread, ADJUSTED, _UNITS)


def overlap_share(evidence: ScoredFolds, rounds: HeldOut | None = None) -> tuple[float, str]:
    """What overlapping training sets add to the variance, as a share of it, and the words that say so."""
    held = evidence.held
    if not evidence.several_fits:
        return 0.0, ""
    tested = min(1.0, np.count_nonzero(np.bincount(held.rows)) / evidence.splits.n_rows)
    if evidence.losses is not None and not held.paired:
        if (own := stability_of(evidence)) is not None:
            return own.share * own.single * tested, ", allowing for overlapping training sets"
        if rounds is not None and (found := stability_of(_with_rounds(evidence, rounds))) is not None:
            return found.share, f", allowing for overlapping training sets by {len(rounds.folds)} more fits"
    return ASSUMED * tested, f", with {ASSUMED * tested:.0%} added to the variance for overlapping training sets"


def shaped(evidence: ScoredFolds, estimate: float, spread: Spread, seen: float) -> Uncertainty:
    """The uncertainty of a rate, or else of a score whose deviations have the skewness ``seen``."""
    losses, (least, most) = evidence.losses, range_of(evidence.measure)
    if is_rate(evidence):
        trials = _trials(evidence)  # A ranking's variance is mostly that among the rarest class.
        df = min(spread.df, max(trials - 1, 1)) if evidence.measure.ranks else spread.df
        return Uncertainty(spread.se, df, trials=trials)
    if losses is not None and math.isinf(least) and math.isinf(most):
        least, most = 0.0 if losses.min() >= 0 else least, 0.0 if losses.max() <= 0 else most
    nearer = min(estimate - least, estimate - most, key=abs)
    return Uncertainty(spread.se, spread.df, at_least_gamma(seen, spread.se, nearer))


def doubts_of(evidence: ScoredFolds, estimate: float, uncertainty: Uncertainty, spread: Spread) -> list[str]:
    """Why an interval may cover less often than it says."""
    rate = uncertainty.trials is not None
    if not rate and uncertainty.se <= ROUNDING * abs(estimate):
        return [no_width(evidence.measure, _UNITS)]
    if _has_few_units(evidence):
        return [too_few(evidence)]
    if not rate and len(spread.deviations) >= _FEWEST_ROWS and abs(skewness(spread.deviations)) > _HEAVY:
        sturdier = "mae" if evidence.held.classes is None else "brier"
        return [
            f"One or two rows or groups make most of the variance of {evidence.measure.name}. With a tail so heavy, "
            f"any interval tends to miss. A metric such as {sturdier!r} is less exposed."
        ]
    return []


def _has_few_units(evidence: ScoredFolds) -> bool:
    return evidence.n_units < (_FEWEST_ROWS if evidence.held.groups is None else FEWEST_GROUPS)


def short_series(spread: Spread) -> list[str]:
    """The doubt about a long-run variance that has the fewest degrees of freedom allowed."""
    doubt = "The held-out series is short for its autocorrelation, so intervals are rough. Hold out more periods."
    return [doubt] * (spread.df <= 2)


def _folds_bias(evidence: ScoredFolds) -> bool:
    """Whether the estimate is a mean over folds so small that a metric such as R² is biased on each."""
    measure, held = evidence.measure, evidence.held
    if measure.losses is not None or measure.ranks or measure.response == "model" or is_share(measure):
        return False
    return bool(held.sizes.mean() < _SMALL_FOLD) and evidence.aggregate == "folds" and evidence.has_fold_scores


def _rows_say_more(evidence: ScoredFolds) -> bool:
    """Whether a jackknife of the predictions should stand in for the spread of a few folds' scores.

    It is far less noisy, but misses what very small folds add to the variance of their mean.
    """
    measure = evidence.measure
    if measure.losses is not None or measure.response == "model" or is_concordance(measure):
        return False
    return _folds_bias(evidence) or _trials(evidence) >= _ENOUGH_A_FOLD * len(evidence.held.folds)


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
    if is_share(evidence.measure):
        return True
    if losses is None or evidence.held.classes is None:
        return False
    return evidence.measure.response == "label" and bool(((losses == 0) | (losses == 1)).all())


def _trials(evidence: ScoredFolds) -> float:
    """The number of units, or for a metric that needs every class, of those that have the rarest one."""
    held, units = evidence.held, evidence.units()
    weights = np.bincount(units, evidence.shares())
    trials = float(weights.sum() ** 2 / (weights @ weights))
    if evidence.losses is None and held.classes is not None and held.target is not None and held.target.ndim == 1:
        target = held.target[held.rows]
        counts = [len(np.unique(units[target == label])) for label in held.classes]
        trials = min([trials, *filter(None, counts)])
    return trials


def _with_rounds(evidence: ScoredFolds, rounds: HeldOut) -> ScoredFolds:
    """Two rounds of k-fold: the further ones, or the result's own and one more."""
    held = evidence.held
    if len(rounds.rows) <= evidence.splits.n_rows:
        responses = {name: np.concatenate([held.responses[name], each]) for name, each in rounds.responses.items()}
        sizes, rows = np.concatenate([held.sizes, rounds.sizes]), np.concatenate([held.rows, rounds.rows])
        rounds = replace(rounds, folds=np.arange(len(sizes)), sizes=sizes, rows=rows, responses=responses)
    return replace(evidence, held=rounds, aggregate="pooled")


def _plain_losses(evidence: ScoredFolds) -> Array | None:
    """Squared errors or misclassifications, to stand in for a metric that has no losses."""
    response = evidence.measure.response
    if response not in ("label", "probability", "decision") or evidence.held.target is None:
        return None
    rows = evidence.held.scored(evidence.measure)
    y, found = rows.y, rows.prediction
    if rows.classes is not None and response != "label":
        found = rows.classes[found.argmax(axis=1) if found.ndim > 1 else (found > 0).astype(np.intp)]
    if y.shape != found.shape or (rows.classes is None and not {y.dtype.kind, found.dtype.kind} <= set("fiu")):
        return None
    return squared_errors(rows) if rows.classes is None else misses(rows._replace(prediction=found))


def stability_of(evidence: ScoredFolds) -> Stability | None:
    """The stability of the losses, if rows were held out more than once."""
    held = evidence.held
    if np.bincount(held.rows).max() < 2:
        return None
    if (losses := _plain_losses(evidence) if evidence.losses is None else evidence.losses) is None:
        return None
    units, weights = evidence.units(), evidence.shares()
    if held.groups is not None:
        n_folds = len(held.folds)
        found, cells = np.unique(units * n_folds + np.repeat(np.arange(n_folds), held.sizes), return_inverse=True)
        totals, weights, units = np.bincount(cells, weights * losses), np.bincount(cells, weights), found // n_folds
        losses = totals / np.where(weights > 0, weights, 1)
    n_units = evidence.splits.n_rows if held.groups is None else int(held.groups.max()) + 1
    return stability(units, losses, weights, (len(units) / len(held.folds) - 1) / max(n_units - 1, 1))


def _drift(evidence: ScoredFolds, estimate: float, rounds: HeldOut | None) -> float:
    """How far the estimate moves from leave-one-out to the further rounds of k-fold.

    A model at the brink of two fits, as a shallow tree often is, tips against each row that is left out. That moves
    all the losses at once, which no spread among them shows.
    """
    if rounds is None or evidence.splits.kind != "loo" or evidence.losses is None:
        return 0.0
    losses = replace(evidence, held=rounds).losses
    assert losses is not None
    weights = np.bincount(evidence.held.rows, evidence.shares(), evidence.splits.n_rows)[rounds.rows]
    drift = float(losses @ weights / weights.sum() - estimate)
    return drift if math.isfinite(drift) else 0.0


def _erratic(evidence: ScoredFolds, other: float) -> str:
    return Message(
        f"Leave-one-out is erratic for this model: k-fold puts {evidence.measure.name} at {other:.3g}. The interval "
        "may miss. Prefer ",
        mention("cv", 10),
        ".",
    )
