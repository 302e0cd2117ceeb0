"""Scores a survival model at one time, as a classifier of who has had the event by then.

A row that was censored earlier has no known class. The others make up for it: each is weighted by the inverse of its
chance of being still observed (Graf et al. 1999; Uno et al. 2007).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.sample import survival_fields
from daskresample.metrics.measure import SHARE, Measure, Scored, Setting, mean_of, risk_at

KINDS = ("auc", "brier", "calibration_slope", "calibration_intercept")


def known_at(target: Array, time: float, weights: Array | None) -> tuple[Array, Array]:
    """Whether each row has had the event by this time, and its weight for censoring, which is 0 if that is unknown.

    The chance of being observed is Kaplan and Meier's estimate from these rows. Where times tie, events come first.
    """
    fields = survival_fields(target)
    assert fields is not None
    (event, times), own = fields, np.ones(len(target)) if weights is None else weights
    distinct, at = np.unique(times, return_inverse=True)
    leaving, censored = np.bincount(at, own), np.bincount(at, own * ~event)
    at_risk = np.append(np.cumsum(leaving[:0:-1])[::-1], 0) + censored
    observed = np.append(1, np.cumprod(1 - censored / np.where(at_risk > 0, at_risk, 1)))
    case = event & (times <= time)
    chance = np.where(case, observed[at + 1], observed[np.searchsorted(distinct, time, "right")])
    return case, np.divide(case | (times > time), chance, out=np.zeros(len(chance)), where=chance > 0)


@dataclass(frozen=True)
class AtTime:
    """A function of a classifier's rows, called with survival recoded as two classes and weighted for censoring.

    Attributes:
        predicts: What the rows hold: the ``"risk"`` of the event by then, a risk ``"score"``, or ``"times"``.
    """

    function: Callable[[Scored], Any]
    time: float
    predicts: str = "risk"

    def __call__(self, rows: Scored) -> float:
        rows = self.recode(rows)
        assert rows.weights is not None
        return float(self.function(rows)) if rows.weights @ rows.y and rows.weights @ (1 - rows.y) else np.nan

    def recode(self, rows: Scored) -> Scored:
        case, weights = known_at(rows.y, self.time, rows.weights)
        values = -rows.prediction if self.predicts == "times" else rows.prediction
        values = np.column_stack([1 - values, values]) if self.predicts == "risk" else values
        weights = weights if rows.weights is None else weights * rows.weights
        return Scored(case.astype(np.intp), values, weights, np.arange(2))


@dataclass(frozen=True)
class BrierAt:
    """Each row's squared error in the risk of the event by a time, multiplied by its weight for censoring."""

    time: float

    def __call__(self, rows: Scored) -> Array:
        case, weights = known_at(rows.y, self.time, rows.weights)
        return np.asarray(weights * (case - rows.prediction) ** 2)


def at_time(measure: Measure, time: float, setting: Setting | None) -> Measure:
    """The survival form of a classifier's measure."""
    if measure.kind not in KINDS or measure.sign < 0:
        raise ValueError(f"time is for the metrics {', '.join(KINDS)}. Got {measure.name}. Name one of those.")
    traits: dict[str, Any] = {"task": "survival", "responses": (risk_at(time),), "time": time}
    name = f"{measure.name} at {time:g}"
    if measure.kind == "brier":
        return mean_of(name, "low", BrierAt(time), limits=(0.0, np.inf), **traits)
    score = AtTime(measure.score, time)
    if measure.kind != "auc":
        return replace(measure, name=name, score=score, per_class=False, **traits)
    if setting and not setting.gives(risk_at(time)):  # Any score that ranks the rows will do.
        score, traits["responses"] = replace(score, predicts="times" if setting.predicts_times else "score"), ("label",)
    return Measure(name, "high", score, ranks=True, limits=SHARE, **traits)


def check_time(measure: Measure, target: Array) -> None:
    """Refuse a time before the first event, or one past which nobody is followed."""
    fields = survival_fields(target)
    assert fields is not None and measure.time is not None
    first, last = fields[1][fields[0]].min(initial=np.inf), fields[1].max()
    if not first <= measure.time < last:
        raise ValueError(
            f"{measure.name} needs events by that time, and rows that are followed beyond it. Got the first event at "
            f"{first:g} and the last time at {last:g}. Pick a time between those, in the units of y."
        )
