"""Plots of predicted probabilities: a classifier's, or a survival model's risks at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskresample.core.rows import Array
from daskresample.inference.probability_curves import decision_curve, smooth_calibration
from daskresample.intervals.curves import calibration_bins, roc_band
from daskresample.metrics.events import Event
from daskresample.results.plots.lettering import brief, caption, legend
from daskresample.results.plots.marks import ACCENT, MAIN, MUTED, PALE


class _Outcomes(NamedTuple):
    """Whether each prediction's row had the event, and its predicted chance."""

    event: str
    positive: Array
    probabilities: Array
    weights: Array
    units: Array


def has_probabilities(result: Any) -> bool:
    """Whether an event is known, has held-out probabilities, and has rows both with it and without."""
    if result._held.paired or _event(result) is None:
        return False
    found = _outcomes(result)
    return bool(found.weights @ found.positive) and bool(found.weights @ ~found.positive)


def roc(result: Any, ax: Any) -> None:
    """The ROC curve of all the held-out predictions together, with a pointwise band."""
    found = _outcomes(result)
    curve = roc_band(*found[1:], result.run.seed)
    if not result._splits.time_ordered and curve.low is not None:
        ax.fill_between(curve.grid, curve.low, curve.high, color=MAIN, alpha=0.15, lw=0, label="pointwise 95% band")
    area = float(np.trapezoid(curve.hits, curve.alarms))
    ax.plot(curve.alarms, curve.hits, color=MAIN, label=f"all folds pooled: AUC {brief(area)}")
    ax.plot([0, 1], [0, 1], color=MUTED, ls="--", lw=1, label="chance")
    caption(ax, result.title, "1 − specificity", f"sensitivity for {found.event}")
    legend(ax)


def calibration_table(result: Any) -> pd.DataFrame:
    """Bins of about equally many predictions: the mean of those, and the share observed with its interval."""
    table = pd.DataFrame(calibration_bins(*_outcomes(result)[1:]), columns=["predicted", "observed", "low", "high"])
    return table.iloc[:, : 2 if result._splits.time_ordered else 4].rename_axis("bin")


def calibration(result: Any, ax: Any) -> None:
    """Observed shares against predicted probabilities, in bins and as a smooth curve."""
    found = _outcomes(result)
    _draw_calibration(ax, calibration_table(result), smooth_calibration(*found[1:4]), "held-out rows")
    caption(ax, result.title, f"predicted probability of {found.event}", "share observed")


def corrected_calibration(result: Any, ax: Any) -> None:
    """The same for a model on its own rows, before and after the correction for optimism."""
    smooth = result.smooth_calibration
    apparent = result.calibration.set_index("predicted") if smooth is None else smooth
    ax.plot(apparent.index, apparent["apparent"], ":", color=MUTED, label="apparent")
    _draw_calibration(ax, result.calibration, smooth, "corrected for optimism")
    caption(ax, result.title, f"predicted probability of {_event_of_refits(result)}", "share observed")


def decision_table(result: Any) -> pd.DataFrame:
    """The net benefit of the held-out predictions, and of acting on all the rows, by threshold."""
    return decision_curve(*_outcomes(result)[1:4])


def decision(result: Any, ax: Any) -> None:
    """Net benefit against the threshold."""
    _draw_decision(ax, decision_table(result), "the model, on held-out rows")
    caption(ax, result.title, f"threshold: act from this probability of {_outcomes(result).event}", "net benefit")


def corrected_decision(result: Any, ax: Any) -> None:
    """The same for a model on its own rows, before and after the correction for optimism."""
    ax.plot(result.decision.index, result.decision["apparent"], ":", color=MUTED, label="the model, apparent")
    _draw_decision(ax, result.decision, "the model, corrected for optimism")
    caption(ax, result.title, f"threshold: act from this probability of {_event_of_refits(result)}", "net benefit")


def thresholds(result: Any, ax: Any) -> None:
    """A metric against the threshold, with the winner and what to expect of it."""
    scores, row = result.table[result.metric], result.summary().iloc[0]
    ax.plot(scores.index, scores, color=MAIN, label="held-out rows")
    ax.axvline(result.best, color=MUTED, ls="--", lw=1, label=f"the best threshold, {result.best:g}")
    if "low" in row:
        ax.vlines(result.best, row["low"], row["high"], color=ACCENT, lw=2)
    if "estimate" in row:
        label = f"expected there: {brief(row['estimate'])}" + (", with its 95% interval" if "low" in row else "")
        ax.plot(result.best, row["estimate"], "o", color=ACCENT, label=label)
    caption(ax, result.title, f"threshold: predict {result.positive!r} from this probability", result.metric)
    legend(ax)


def _draw_calibration(ax: Any, bins: pd.DataFrame, smooth: pd.DataFrame | None, name: str) -> None:
    if "low" in bins:
        ax.vlines(bins["predicted"], bins["low"], bins["high"], color=PALE, label="95% interval")
    ax.plot(bins["predicted"], bins["observed"], "o", ms=4, color=MAIN, label=f"{name}, in bins")
    if smooth is not None:
        ax.plot(smooth.index, smooth["observed"], color=MAIN, label=f"{name}, smooth")
    ax.axline((0, 0), slope=1, color=MUTED, ls="--", lw=1, label="perfect calibration")
    legend(ax)


def _draw_decision(ax: Any, curve: pd.DataFrame, name: str) -> None:
    ax.plot(curve.index, curve["model"], color=MAIN, label=name)
    ax.plot(curve.index, curve["all"], color=ACCENT, lw=1, label="act on all")
    ax.axhline(0, color="black", lw=1, label="act on none")
    top = max(float(np.nanmax(curve.to_numpy())), 1e-3)
    ax.set(xlim=(0, None), ylim=(-0.2 * top, 1.1 * top))
    legend(ax)


def _event_of_refits(result: Any) -> str:
    return result._event or repr(result._positive)


def _event(result: Any) -> Event | None:
    return Event.of(result._measures, result._held.classes, result._held.responses)


def _outcomes(result: Any) -> _Outcomes:
    held, event = result._held, _event(result)
    assert event is not None
    positive, weights = event.outcomes(
        held.target[held.rows], None if held.weights is None else held.weights[held.rows]
    )
    units = np.unique(held.rows if held.groups is None else held.groups[held.rows], return_inverse=True)[1]
    return _Outcomes(event.words, positive, event.probabilities(held.responses[event.response]), weights, units)
