"""Scores one class against the rest, with labels from the model or from a threshold on that class's probability."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.metrics.at_time import AtTime
from daskresample.metrics.measure import Measure, Response, Scored

_BINARY = np.array([0, 1])


@dataclass(frozen=True)
class OneClass:
    """A function of scored rows, called with the positive class recoded as 1 and all others as 0.

    Attributes:
        response: What the rows hold before they are recoded.
        threshold: A row is predicted positive if its probability is at least this.
    """

    function: Callable[[Scored], Any]
    positive: Any
    response: Response
    threshold: float | None = None

    def __call__(self, rows: Scored) -> Any:
        return self.function(self.recode(rows))

    def recode(self, rows: Scored) -> Scored:
        assert rows.classes is not None
        values, column = rows.prediction, rows.classes.tolist().index(self.positive)
        if self.response == "label":
            values = (values == self.positive).astype(np.intp)
        elif self.threshold is not None:
            values = (values[:, column] >= self.threshold).astype(np.intp)
        elif values.ndim == 1:  # Decision values of two classes, which favour the later one.
            values = values if column else -values
        elif self.response == "probability":
            values = np.column_stack([1 - values[:, column], values[:, column]])
        else:
            values = values[:, column]
        return Scored((rows.y == self.positive).astype(np.intp), values, rows.weights, _BINARY)


def for_class(measure: Measure, positive: Any, threshold: float | None) -> Measure:
    """The measure of one class against the rest."""
    response = measure.response if threshold is None else "probability"
    return replace(
        measure,
        score=OneClass(measure.score, positive, response, threshold),
        losses=measure.losses and OneClass(measure.losses, positive, response, threshold),
        responses=(response,),
        positive=positive,
        threshold=threshold,
    )


def recoded(measure: Measure, rows: Scored) -> tuple[Measure, Scored]:
    """The plain measure and the 0/1 rows that give the same scores, for code that knows the built-in functions.

    Survival rows get their weights for censoring here, so any subset of them keeps those of the whole.
    """
    if isinstance(score := measure.score, AtTime):
        sums: Any = "pairs" if measure.ranks else None
        return replace(measure, score=score.of_recoded, sums=sums, time=None), score.recode(rows)
    return (without_class(measure), score.recode(rows)) if isinstance(score, OneClass) else (measure, rows)


def without_class(measure: Measure) -> Measure:
    """Undo ``for_class``: the measure that scores the rows once they are recoded."""
    if not isinstance(score := measure.score, OneClass):
        return measure
    losses = measure.losses.function if isinstance(measure.losses, OneClass) else None
    response = measure.response if score.threshold is None else "label"
    return replace(measure, score=score.function, losses=losses, responses=(response,), positive=1, threshold=None)


def at_threshold(probabilities: Array, column: int, threshold: Any) -> Array:
    """Each row's predicted column: this one if its probability reaches the threshold, and else the likeliest other."""
    probabilities = probabilities.copy()
    probabilities[:, column] = np.where(probabilities[:, column] >= threshold, np.inf, -np.inf)
    return np.asarray(probabilities.argmax(axis=1))
