"""The standard error of a cross-validated score: by two published methods, and as the default takes it."""

from __future__ import annotations

import numpy as np

from daskresample.intervals import constants
from daskresample.intervals.evidence import ScoredFolds
from daskresample.intervals.spread import (
    Spread,
    clustered,
    corrected,
    few_clusters,
    jackknifed,
    over_pairs,
    over_some_pairs,
    subsampled,
)
from daskresample.metrics.one_class import recoded
from daskresample.metrics.smoothness import rests_on_quantile

UNITS = "held-out rows or groups"


def corrected_t(evidence: ScoredFolds) -> Spread:
    """The spread of the folds' scores, widened because their training sets overlap (Nadeau and Bengio 2003)."""
    held, splits = evidence.held, evidence.splits
    scores = evidence.fold_scores()
    if held.too_small(evidence.measure) and evidence.aggregate == "pooled":
        scores = scores * np.nan
    tested = held.sizes.mean()
    trained = splits.n_rows - tested if splits.complement else np.mean([len(splits.split(i).train) for i in held.folds])
    return corrected(scores, evidence.fold_weights, tested / trained)


def wald(evidence: ScoredFolds) -> Spread:
    """The spread of the rows' or groups' losses (Bayle, Bayle, Janson and Mackey 2020).

    A metric that is no mean of losses gets the jackknife of its held-out predictions, which for a mean is the same.
    """
    held, measure = evidence.held, evidence.measure
    if held.paired and evidence.aggregate == "folds":
        return over_pairs(evidence.fold_scores(), evidence.fold_weights, evidence.units)
    if evidence.losses is not None:
        return clustered(*evidence.unit_totals())
    if evidence.splits.leaves_one_out and evidence.aggregate == "folds":
        return clustered(evidence.fold_scores() * evidence.fold_weights, evidence.fold_weights)
    if measure.response == "model":
        raise ValueError(
            f"An interval from rows needs a metric of predictions, but {measure.name} scores the model itself. "
            "Use several folds with method='corrected_t', or a function (y_true, y_pred)."
        )
    rows = held.scored(measure)
    if measure.time is None:  # Weights for censoring are estimated afresh without each unit.
        measure, rows = recoded(measure, rows)
    return jackknifed(lambda kept: measure.score(rows.take(kept)), evidence.units, evidence.splits.time_ordered)


# By name: the spread, what it is taken over, and the method's name in a sentence.
PUBLISHED = {
    "corrected_t": (corrected_t, "folds", "the corrected t over the folds (Nadeau and Bengio)"),
    "wald": (wald, UNITS, "Wald's method over the held-out rows or groups (Bayle et al.)"),
}


def published_spread(evidence: ScoredFolds, method: str) -> Spread:
    """The spread by a published method, or a ``ValueError`` that says why there is none."""
    if evidence.splits.time_ordered:
        raise ValueError(
            f"The {method} interval needs held-out rows that are independent. Got the time-ordered design "
            f"{evidence.splits.label}. Use method='auto', which allows for that."
        )
    spread, parts, _ = PUBLISHED[method]
    with np.errstate(invalid="ignore"):
        return _checked(spread(evidence), evidence, method, parts)


def independent_spread(evidence: ScoredFolds, by_fold: bool) -> Spread:
    """The estimate's spread if the units' scores were independent. In a time-ordered design it is in time order.

    Args:
        by_fold: Whether a metric that is no mean of losses takes it from the folds' scores, and not from the jackknife.
    """
    held, measure, weights = evidence.held, evidence.measure, evidence.fold_weights
    averaged = evidence.aggregate == "folds" and len(held.folds) > 1
    with np.errstate(invalid="ignore", divide="ignore"):
        if evidence.losses is not None:
            spread = few_clusters(*evidence.unit_totals())
        elif held.paired and averaged:
            spread = over_some_pairs(evidence.fold_scores(), weights, evidence.units)
        elif by_fold and evidence.has_fold_scores and not evidence.one_round:
            spread = corrected_t(evidence)
        elif (by_fold and evidence.has_fold_scores) or (averaged and evidence.splits.time_ordered):
            spread = few_clusters(evidence.fold_scores() * weights, weights)
        elif measure.response != "model" and rests_on_quantile(measure, rows := held.scored(measure)):
            spread = subsampled(lambda kept: measure.score(rows.take(kept)), evidence.units)
        else:
            spread = wald(evidence)
    return _checked(capped(spread, evidence), evidence, "adjusted", UNITS)


def capped(spread: Spread, evidence: ScoredFolds) -> Spread:
    """The spread with no more degrees of freedom than the held-out rows or groups have."""
    return Spread(spread.deviations, min(spread.df, evidence.freedom))


def needs_folds(evidence: ScoredFolds) -> bool:
    """Whether the folds' scores must give the spread of their mean.

    A jackknife of the predictions is far less noisy, but misses what very small folds add to the variance. They add
    nothing to a share of a class's rows, and at a survival time the jackknife keeps its level with few events too.
    """
    if evidence.aggregate != "folds" or evidence.losses is not None or not evidence.has_fold_scores:
        return False
    if evidence.measure.response == "model" or evidence.measure.kind == "c_index" or not evidence.one_round:
        return True
    if evidence.counted or evidence.measure.time is not None:
        return False
    return evidence.is_total or evidence.trials < constants.ENOUGH_EVENTS * len(evidence.held.folds)


def _checked(spread: Spread, evidence: ScoredFolds, method: str, parts: str) -> Spread:
    if spread.df < 1 or not np.isfinite(spread.se):
        got = "only one" if spread.df < 1 else f"{evidence.measure.name} undefined or infinite on some"
        raise ValueError(
            f"The {method} interval needs scores of at least two {parts}. Got {got}. "
            "Try another method, or a design that holds out more."
        )
    return spread
