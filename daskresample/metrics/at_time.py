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


class Censoring:
    """Kaplan and Meier's estimate of the censoring of some rows, up to a time. Where times tie, events come first.

    Attributes:
        at: Each row's place among the distinct times, of which all those beyond ``time`` count as one.
        hazard: At each of those, the share of the rows still observed that is censored.
    """

    def __init__(self, target: Array, time: float, weights: Array | None) -> None:
        fields = survival_fields(target)
        assert fields is not None
        (event, times), self.weights = fields, np.ones(len(target)) if weights is None else weights
        self.case, self.lost = event & (times <= time), ~event & (times <= time)
        self.at = np.unique(np.where(times > time, np.inf, times), return_inverse=True)[1]
        self.beyond = np.append(self._from_each_time(1)[1:], 0)
        censored = np.bincount(self.at, self.weights * self.lost)
        self.hazard = _ratio(censored, self.beyond + censored)

    def inverse_probabilities(self) -> Array:
        """Each row's weight for censoring, which is 0 if its class is unknown."""
        return _ratio(~self.lost, np.cumprod(1 - self.hazard)[self.at])

    def influences(self, losses: Array) -> Array:
        """Losses that were weighted for censoring, plus each row's effect on those weights. Their mean is the same.

        A censored row gets the mean loss of the rows that outlive it, and those rows pay it back. The plain losses
        vary far more than their mean does, as if the share of censored rows were not made up for.
        """
        later = _ratio(self._from_each_time(losses), self.beyond)
        paid = np.cumsum(later * self.hazard) - later * self.hazard
        return np.asarray(losses + self.lost * (later * (1 - self.hazard))[self.at] - paid[self.at])

    def _from_each_time(self, values: Array | float) -> Array:
        return np.bincount(self.at, self.weights * values)[::-1].cumsum()[::-1]


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(np.divide(above, below, out=np.zeros(len(below)), where=below > 0))


def known_at(target: Array, time: float, weights: Array | None) -> tuple[Array, Array]:
    """Whether each row has had the event by this time, and its weight for censoring, which is 0 if that is unknown."""
    censoring = Censoring(target, time, weights)
    return censoring.case, censoring.inverse_probabilities()


def influences(measure: Measure, losses: Array, target: Array, weights: Array | None) -> Array:
    """Values with the mean of a measure's losses, whose spread gives that mean's standard error."""
    return losses if measure.time is None else Censoring(target, measure.time, weights).influences(losses)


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
        return self.of_recoded(self.recode(rows))

    def of_recoded(self, rows: Scored) -> float:
        """The score, or NaN unless some rows have had the event and some are followed beyond the time."""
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
    """Each row's squared error in the risk of the event by a time, multiplied by its weight for censoring.

    It is NaN if follow-up ends before then, since no row can make up for the last one that was censored.
    """

    time: float

    def __call__(self, rows: Scored) -> Array:
        case, weights = known_at(rows.y, self.time, rows.weights)
        complete = rows.mean(weights) > 1 - 1e-9 or weights[~case].any()
        return np.asarray(weights * (case - rows.prediction) ** 2 * (1 if complete else np.nan))


def at_time(measure: Measure, time: float, setting: Setting | None) -> Measure:
    """The survival form of a classifier's measure."""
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


def rarest_units(target: Array, time: float, units: Array) -> int:
    """How many units have had the event by this time, or are followed beyond it, whichever are fewer."""
    case, weights = known_at(target, time, None)
    return min(len(np.unique(units[own & (weights > 0)])) for own in (case, ~case))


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
