"""The package's own metrics, by name."""

from __future__ import annotations

from typing import Any

from daskresample.metrics import labels, probabilities, regression, survival
from daskresample.metrics.measure import Measure, mean_of
from daskresample.metrics.one_class import OneClass

_BY_CLASS: dict[str, Any] = {"task": "classification", "per_class": True}
_CHANCES: dict[str, Any] = {"task": "classification", "responses": ("probability",)}
_RANKING: dict[str, Any] = {**_BY_CLASS, "responses": ("decision", "probability"), "ranks": True}

METRICS = {
    measure.name: measure
    for measure in (
        mean_of("mse", "low", regression.squared_errors, task="regression"),
        Measure("rmse", "low", regression.rmse, task="regression"),
        mean_of("mae", "low", regression.absolute_errors, task="regression"),
        mean_of("mape", "low", regression.relative_errors, task="regression"),
        Measure("r2", "high", regression.r2, task="regression"),
        mean_of("error_rate", "low", labels.misses, task="classification"),
        mean_of("accuracy", "high", labels.hits, task="classification"),
        Measure("balanced_accuracy", "high", labels.balanced_accuracy, **_BY_CLASS),
        Measure("precision", "high", labels.precision, by_predicted=True, **_BY_CLASS),
        Measure("recall", "high", labels.recall, **_BY_CLASS),
        Measure("f1", "high", labels.f1, **_BY_CLASS),
        Measure("sensitivity", "high", labels.recall, **_BY_CLASS),
        Measure("specificity", "high", labels.specificity, **_BY_CLASS),
        Measure("npv", "high", labels.npv, **_BY_CLASS),
        Measure("mcc", "high", labels.mcc, **_BY_CLASS),
        Measure("average_precision", "high", probabilities.average_precision, **_RANKING),
        Measure("auc", "high", probabilities.auc, ("probability", "decision"), ranks=True, **_BY_CLASS),
        mean_of("log_loss", "low", probabilities.log_losses, **_CHANCES),
        mean_of("brier", "low", probabilities.brier_losses, **_CHANCES),
        Measure("calibration_slope", "high", probabilities.calibration_slope, per_class=True, **_CHANCES),
        Measure("calibration_intercept", "high", probabilities.calibration_intercept, per_class=True, **_CHANCES),
        Measure("c_index", "high", survival.c_index, ranks=True),
    )
}

# These are best at a value, not at an extreme, so they can describe a model but not rank several.
IDEALS = {METRICS["calibration_slope"].score: 1.0, METRICS["calibration_intercept"].score: 0.0}


def ideal_of(measure: Measure) -> float | None:
    """The value at which a measure is best, if that is not an extreme."""
    return IDEALS.get(measure.score.function if isinstance(measure.score, OneClass) else measure.score)


def is_slope(measure: Measure) -> bool:
    """Whether a measure is the calibration slope. That of few rows is far too high, and so is the mean over folds."""
    return ideal_of(measure) == 1


def is_concordance(measure: Measure) -> bool:
    """Whether a measure is the package's own score of a survival target."""
    return measure.score is survival.c_index
