"""Which plots each class of result has. Classes go by name, since results import their plots and not the reverse."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

import pandas as pd

from daskresample.results.plots import (
    candidates,
    cost,
    explaining,
    held_out,
    probabilities,
    refits,
    replicates,
    significance,
)


class Plot(NamedTuple):
    """One picture of a result.

    Attributes:
        heading: Its heading in a report.
        draw: Draws a result on axes.
        applies: Whether a result has something to show in it.
        table: Its figures, for a report, where the summary lacks them.
        needs: What it takes to apply, where that is not plain.
        reported: Whether a report shows it, if it applies.
        per_metric: Whether ``draw`` also takes a metric's name, so that a report can give each its own axis.
    """

    heading: str
    draw: Callable[..., None]
    applies: Callable[[Any], bool] = lambda result: True
    table: Callable[[Any], pd.DataFrame] | None = None
    needs: str = ""
    reported: Callable[[Any], bool] = lambda result: True
    per_metric: bool = False


_CHANCES = (
    "a model with predict_proba, and two classes or a Metric with a positive class; or a model with survival curves, "
    "and a Metric with a time"
)
_DISTRIBUTION = Plot("Bootstrap distribution", replicates.distribution, replicates.is_one_number)
_INTERVALS = Plot("Estimates and intervals", replicates.intervals, reported=replicates.is_several)
_CURVE = Plot("Curve and band", replicates.curve, replicates.has_curve, reported=replicates.is_curve)
_FOLDS = Plot("Scores by fold", held_out.folds, held_out.has_fold_scores, attrgetter("scores"), per_metric=True)
_CONFUSION = Plot("Confusion matrix", held_out.confusion, held_out.has_confusion, methodcaller("confusion"))
# With an axis for each metric, it would only repeat the summary.
_ESTIMATES = Plot("Estimates", held_out.estimates, reported=lambda result: False)

# The default is the first plot that applies and is reported, or else the first that applies.
# Each class has one that always applies.
PLOTS: dict[str, dict[str, Plot]] = {
    "BootstrapResult": {"distribution": _DISTRIBUTION, "curve": _CURVE, "intervals": _INTERVALS},
    "ModelBootstrapResult": {
        "distribution": _DISTRIBUTION,
        "curve": _CURVE,
        "intervals": _INTERVALS,
        "stability": Plot(
            "Features that the refits use",
            refits.stability,
            refits.has_stability,
            refits.shares,
            reported=refits.selects,
        ),
        "sizes": Plot("Sizes of the refits", refits.sizes, refits.varies_in_size),
    },
    "ScoreBootstrapResult": {
        "distribution": _DISTRIBUTION,
        "intervals": Plot("Scores and intervals", replicates.scores, reported=replicates.is_several, per_metric=True),
    },
    "ValidationResult": {
        "methods": Plot("Estimates by method", refits.methods, table=attrgetter("table"), per_metric=True),
        "calibration": Plot(
            "Calibration",
            probabilities.corrected_calibration,
            lambda result: result.calibration is not None,
            attrgetter("calibration"),
            _CHANCES,
        ),
        "decision": Plot(
            "Decision curve",
            probabilities.corrected_decision,
            lambda result: result.decision is not None,
            attrgetter("decision"),
            _CHANCES,
        ),
    },
    "JackknifeResult": {
        "influence": Plot("Influence of each row or group", replicates.influence, replicates.is_one_number),
        "intervals": _INTERVALS,
    },
    "CrossValidationResult": {
        "folds": _FOLDS,
        "confusion": _CONFUSION,
        "roc": Plot("ROC curve", probabilities.roc, probabilities.has_probabilities, needs=_CHANCES),
        "calibration": Plot(
            "Calibration",
            probabilities.calibration,
            probabilities.has_probabilities,
            probabilities.calibration_table,
            _CHANCES,
        ),
        "decision": Plot(
            "Decision curve",
            probabilities.decision,
            probabilities.has_probabilities,
            probabilities.decision_table,
            _CHANCES,
        ),
        "predictions": Plot("Held-out predictions", held_out.predictions, held_out.has_predictions),
        "horizon": Plot("Scores by horizon", held_out.horizons, held_out.has_horizons, methodcaller("by_horizon")),
        "intervals": _ESTIMATES,
    },
    "PartitionedResult": {
        "folds": _FOLDS,
        "confusion": _CONFUSION._replace(applies=lambda result: result.classes is not None),
        "intervals": _ESTIMATES,
    },
    "SelectionResult": {
        "ranking": Plot("Candidates by score", candidates.ranking, candidates.is_search),
        "parameters": Plot("Candidates by parameter", candidates.parameters, candidates.has_parameters),
        "curve": Plot("Validation curve", candidates.curve, reported=candidates.is_curve),
        "splits": Plot(
            "One curve per split",
            candidates.splits,
            candidates.has_splits,
            lambda result: result.scores.T,
            reported=candidates.is_curve,
        ),
    },
    "ThresholdResult": {"curve": Plot("Score by threshold", probabilities.thresholds, table=attrgetter("table"))},
    "ComparisonResult": {
        "differences": Plot("Differences between models", significance.differences, table=attrgetter("estimates"))
    },
    "PerformanceResult": {"intervals": Plot("Estimates", held_out.estimates, per_metric=True)},
    "PermutationResult": {"null": Plot("Permutation null", significance.null)},
    "ImportanceResult": {"features": Plot("Importance of each feature", explaining.importances)},
    "LearningCurveResult": {"curve": Plot("Learning curve", explaining.learning)},
    "PredictionResult": {"intervals": Plot("Predictions and intervals", explaining.prediction_intervals)},
    "RandomizationResult": {"null": Plot("Randomization null", significance.arrangements)},
    "ScreenResult": {"features": Plot("All features", significance.features, table=attrgetter("table"))},
    "CostEstimate": {"workers": Plot("Cost against workers", cost.workers, table=attrgetter("table"))},
}


def plots_of(result: object) -> dict[str, Plot]:
    """The plots that apply to a result, by kind."""
    return {name: plot for name, plot in kinds_of(result).items() if plot.applies(result)}


def kinds_of(result: object) -> dict[str, Plot]:
    """The plots of a result's class, or of its nearest listed ancestor."""
    for kind in type(result).__mro__:
        if kind.__name__ in PLOTS:
            return PLOTS[kind.__name__]
    raise TypeError(f"Only daskresample's results can be plotted. Got {type(result).__name__}.")
