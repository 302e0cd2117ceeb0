"""The record of each built-in metric. A new metric is a function in this package and a line here."""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import Any

from daskresample.metrics import labels, probabilities, regression, survival
from daskresample.metrics.measure import SHARE, Measure, mean_of

_ERROR: dict[str, Any] = {"task": "regression", "limits": (0.0, inf)}
_LABELS: dict[str, Any] = {"task": "classification", "limits": SHARE}
_RATE: dict[str, Any] = {**_LABELS, "per_class": True, "sums": "class totals"}
_CORRELATION: dict[str, Any] = {**_RATE, "limits": (-1.0, 1.0)}
_RANKING: dict[str, Any] = {**_LABELS, "per_class": True, "ranks": True}
_PROBABILITIES: dict[str, Any] = {"task": "classification", "responses": ("probability",)}
_CALIBRATION: dict[str, Any] = {**_PROBABILITIES, "per_class": True}

_RECORDS = (
    mean_of("mse", "low", regression.squared_errors, **_ERROR),
    Measure("rmse", "low", regression.rmse, sums="moments", **_ERROR),
    mean_of("mae", "low", regression.absolute_errors, **_ERROR),
    mean_of("mape", "low", regression.relative_errors, divides_by_y=True, **_ERROR),
    Measure("r2", "high", regression.r2, sums="moments", task="regression", limits=(-inf, 1.0)),
    mean_of("error_rate", "low", labels.misses, **_LABELS),
    mean_of("accuracy", "high", labels.hits, **_LABELS),
    Measure("balanced_accuracy", "high", labels.balanced_accuracy, within_classes=True, **_RATE),
    Measure("precision", "high", labels.precision, of_positives=True, by_predicted=True, **_RATE),
    Measure("recall", "high", labels.recall, of_positives=True, within_classes=True, **_RATE),
    Measure("f1", "high", labels.f1, of_positives=True, **_RATE),
    Measure("specificity", "high", labels.specificity, of_positives=True, within_classes=True, **_RATE),
    Measure("npv", "high", labels.npv, of_positives=True, **_RATE),
    Measure("mcc", "high", labels.mcc, **_CORRELATION),
    Measure(
        "average_precision",
        "high",
        probabilities.average_precision,
        ("decision", "probability"),
        sums="ranking",
        of_positives=True,
        **_RANKING,
    ),
    Measure(
        "auc", "high", probabilities.auc, ("probability", "decision"), sums="pairs", within_classes=True, **_RANKING
    ),
    mean_of("log_loss", "low", probabilities.log_losses, limits=(0.0, inf), **_PROBABILITIES),
    mean_of("brier", "low", probabilities.brier_losses, limits=(0.0, inf), **_PROBABILITIES),
    Measure("calibration_slope", "high", probabilities.calibration_slope, ideal=1.0, **_CALIBRATION),
    Measure("calibration_intercept", "high", probabilities.calibration_intercept, ideal=0.0, **_CALIBRATION),
    Measure("c_index", "high", survival.c_index, task="survival", ranks=True, limits=SHARE),
)

METRICS = {record.name: replace(record, kind=record.name) for record in _RECORDS}
METRICS["sensitivity"] = replace(METRICS["recall"], name="sensitivity")
