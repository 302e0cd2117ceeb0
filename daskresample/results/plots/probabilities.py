"""Plots of a classifier's probabilities."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskresample.core.rows import Array
from daskresample.intervals.curves import calibration_bins, roc_band
from daskresample.metrics.describe import positive_of
from daskresample.results.plots.lettering import brief, caption, legend
from daskresample.results.plots.marks import MAIN, MUTED, PALE


class _Outcomes(NamedTuple):
    """One class against the rest: whether each prediction's row is of it, and its predicted chance."""

    label: Any
    positive: Array
    probabilities: Array
    weights: Array
    units: Array


def has_probabilities(result: Any) -> bool:
    """Whether a positive class is known, has held-out probabilities, and has rows both in it and outside."""
    found = _outcomes(result)
    return found is not None and bool(found.weights @ found.positive) and bool(found.weights @ ~found.positive)


def roc(result: Any, ax: Any) -> None:
    """The ROC curve of all the held-out predictions together, with a pointwise band."""
    found = _outcomes(result)
    assert found is not None
    curve = roc_band(*found[1:], result.run.seed)
    if not result._splits.time_ordered and curve.low is not None:
        ax.fill_between(curve.grid, curve.low, curve.high, color=MAIN, alpha=0.15, lw=0, label="pointwise 95% band")
    area = float(np.trapezoid(curve.hits, curve.alarms))
    ax.plot(curve.alarms, curve.hits, color=MAIN, label=f"all folds pooled: AUC {brief(area)}")
    ax.plot([0, 1], [0, 1], color=MUTED, ls="--", lw=1, label="chance")
    caption(ax, result.title, "1 − specificity", f"sensitivity for {found.label!r}")
    legend(ax)


def calibration_table(result: Any) -> pd.DataFrame:
    """Bins of about equally many predictions: the mean of those, and the share observed with its interval."""
    found = _outcomes(result)
    assert found is not None
    table = pd.DataFrame(calibration_bins(*found[1:]), columns=["predicted", "observed", "low", "high"])
    return table.iloc[:, : 2 if result._splits.time_ordered else 4].rename_axis("bin")


def calibration(result: Any, ax: Any) -> None:
    """Observed shares against predicted probabilities."""
    found = _outcomes(result)
    assert found is not None
    _draw_bins(ax, calibration_table(result), "held-out rows, in bins", result.title, found.label)


def corrected_calibration(result: Any, ax: Any) -> None:
    """The same for a model on its own rows, before and after the correction for optimism."""
    table = result.calibration
    ax.plot(table["predicted"], table["apparent"], "o:", ms=3, color=MUTED, label="apparent")
    _draw_bins(ax, table, "corrected for optimism", result.title, result._positive)


def _draw_bins(ax: Any, table: pd.DataFrame, name: str, title: str, label: Any) -> None:
    if "low" in table:
        ax.fill_between(table["predicted"], table["low"], table["high"], color=MAIN, alpha=0.15, lw=0)
        ax.vlines(table["predicted"], table["low"], table["high"], color=PALE, label="95% interval")
    ax.plot(table["predicted"], table["observed"], "o-", ms=4, color=MAIN, label=name)
    ax.axline((0, 0), slope=1, color=MUTED, ls="--", lw=1, label="perfect calibration")
    caption(ax, title, f"predicted probability of {label!r}", "share observed")
    legend(ax)


def _outcomes(result: Any) -> _Outcomes | None:
    """For the positive class of the first metric that has one; of two classes, otherwise the usual one."""
    held = result._held
    if held.classes is None or "probability" not in held.responses or held.paired:
        return None
    label = positive_of(result._measures, held.classes)
    if label is None:
        return None
    weights = np.ones(len(held.rows)) if held.weights is None else held.weights[held.rows]
    units = np.unique(held.rows if held.groups is None else held.groups[held.rows], return_inverse=True)[1]
    probabilities = held.responses["probability"][:, held.classes.tolist().index(label)]
    return _Outcomes(label, held.target[held.rows] == label, probabilities, weights, units)
