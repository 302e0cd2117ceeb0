"""The interval of a variance or a mean squared error, whose truth often lies beyond every replicate."""

from __future__ import annotations

from dataclasses import dataclass

from daskresample.intervals.replicates import InvertedTest
from daskresample.intervals.tails import too_heavy
from daskresample.intervals.uncertainty import bounded


@dataclass(frozen=True)
class MeanSquare(InvertedTest):
    """Student's interval, moved and lengthened towards the tail that squares have.

    Attributes:
        value: The mean square, with its standard ``error`` and that error's degrees of ``freedom``.
        skewness: That which the sample shows for the value.
        dispersion: That of the squares.
        power: 0.5 for the interval of the value's root.
    """

    value: float
    error: float
    freedom: float
    skewness: float
    dispersion: float
    power: float = 1.0

    method = "skewed_t"
    label = "skewness-corrected t"

    @property
    def doubtful(self) -> bool:
        return too_heavy(self.skewness, self.dispersion)

    def ends(self, tail: float) -> tuple[float, float]:
        known = bounded(self.error, self.freedom, self.skewness, self.value, self.dispersion)
        low, high = (max(end, 0.0) ** self.power for end in known.ends(self.value, 1 - 2 * tail))
        return low, high
