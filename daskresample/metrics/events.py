"""The event whose predicted probabilities a result's curves show: a class, or failure by a time."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.metrics.at_time import known_at
from daskresample.metrics.describe import positive_of
from daskresample.metrics.measure import Measure, risk_at


class Event(NamedTuple):
    """One class against the rest, or with a ``time`` a survival model's event by then."""

    label: Any
    column: int = 0
    time: float | None = None

    @classmethod
    def of(cls, measures: Sequence[Measure], classes: Array | None, responses: Collection[str]) -> Event | None:
        """That of the first metric which has one; of two classes, otherwise the usual one."""
        for measure in measures:
            if measure.time is not None and measure.response == risk_at(measure.time):
                return cls(f"the event by {measure.time:g}", time=measure.time)
        if classes is None or "probability" not in responses or (label := positive_of(measures, classes)) is None:
            return None
        return cls(label, int(classes.tolist().index(label)))

    @property
    def response(self) -> str:
        return "probability" if self.time is None else risk_at(self.time)

    @property
    def words(self) -> str:
        return repr(self.label) if self.time is None else str(self.label)

    def probabilities(self, predictions: Array) -> Array:
        """Its probability, from predictions of its ``response``."""
        return predictions[..., self.column] if self.time is None else predictions

    def outcomes(self, target: Array, weights: Array | None) -> tuple[Array, Array]:
        """Whether each row had it, and the row's weight, which allows for any censoring."""
        own = np.ones(len(target)) if weights is None else weights
        if self.time is None:
            return target == self.label, own
        case, uncensoring = known_at(target, self.time, weights)
        return case, own * uncensoring
