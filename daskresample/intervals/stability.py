"""How much the overlap of training sets adds to the variance of a cross-validated loss.

Two held-out losses are correlated because each row trains the model that scores the other. Their covariance is the
mean product of what leaving out one row does to the other's loss, so it is at most the mean square of that change:
the *loss stability* of Kumar, Lokshtanov, Vassilvitskii and Vattani (2013), "Near-optimal bounds for
cross-validation via loss stability". Bayle, Bayle, Janson and Mackey (2020) show that losses count as independent
where it is small beside their variance. Scoring each row under several partitions measures it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array

# The most that is added to the variance of independent losses: short of the doubling in Nadeau and Bengio (2003).
MOST = 0.8
_MOST_FOR_JUMPS, _MOST_FOR_CHANCES = 0.75, 0.5
_FEWEST_UNITS = 4


class Stability(NamedTuple):
    """Two variances, each as a multiple of that of the mean loss were the units independent.

    Attributes:
        single: The same variance had each unit been scored once, without the averaging over partitions.
        bound: The most that the covariances between units can add up to.
        jumps: Whether a loss stays as it is until it jumps, as a misclassification does, or any loss of a tree.
        of_classifier: Whether the losses are a classifier's.
    """

    single: float
    bound: float
    jumps: bool = False
    of_classifier: bool = False

    @property
    def share(self) -> float:
        """What the covariances are taken to add, as a share of ``single``.

        Where losses change smoothly, what one row does to another's is much what that does to its own, so the bound
        is close. A jump is seldom returned, so it is not; nor where a classifier grows surer of all its rows at once.
        How each share levels off was set by simulation.
        """
        ratio = self.bound / self.single
        if self.jumps:
            return _MOST_FOR_JUMPS * ratio**2 / (1.3 + ratio**2)
        most = _MOST_FOR_CHANCES if self.of_classifier else MOST
        return most * math.tanh(ratio / most)

    @property
    def share_of_difference(self) -> float:
        """The same where the losses are two models' differences. A classifier's level off at a doubling."""
        return (1 if self.of_classifier else 0.5) * self.bound**2 / (self.single**2 + self.bound**2)


def assumed_share(n_units: int) -> float:
    """The share where the stability is not known. A stable model's falls with the units, and an unstable one's stays.

    With 0.16, a 95% interval covers from 92.5% to 96.5% if the true share is anywhere from 0 to 0.4.
    """
    return 0.16 + min(10 / n_units, 0.3)


def assumed_share_of_difference(of_classifier: bool) -> float:
    """The same for two models' difference: enough to keep a test's level for 1-NN, or for a regression tree."""
    return MOST if of_classifier else 1 / 3


def stability(units: Array, losses: Array, weights: Array, left_out: float) -> Stability | None:
    """The stability of losses that were found under several partitions, or ``None`` if too few were.

    If a random share f of the other units is left out with a unit, its loss has a variance of ``f (1 - f)`` times
    the sum of the squared changes that each of them makes.

    Args:
        units: The unit of each loss, numbered from 0.
        losses: One unit's mean loss in one fold.
        weights: How much each counts.
        left_out: The share f.
    """
    times, totals = np.bincount(units), np.bincount(units, weights)
    again = (times > 1) & (totals > 0)
    if np.count_nonzero(again) < _FEWEST_UNITS or not 0 < left_out < 1:
        return None
    means = np.bincount(units, losses) / np.maximum(times, 1)
    within = np.bincount(units, (losses - means[units]) ** 2)[again] / (times[again] - 1)
    squares = totals**2
    between = float(np.average((means - np.average(means, weights=totals)) ** 2, weights=squares))
    if not between > 0:
        return None
    unaveraged = np.average(within * (1 - 1 / times[again]), weights=squares[again])
    bound = np.average(within, weights=squares[again]) / (left_out * (1 - left_out))
    return Stability(1 + float(unaveraged) / between, float(bound) / between)
