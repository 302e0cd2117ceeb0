"""What each shortcut provides: held-out predictions, and which of them it vouches for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array

EPSILON = float(np.finfo(float).eps)

# The doubles in a block's largest working array: few enough to stay in a core's cache.
BLOCK_VALUES = 2**17

# A row that leaves less than this share of some direction's information is refitted.
LEAST_REMAINDER = 1e-5


class Answer(NamedTuple):
    """Predictions for some rows, by response, and whether each row's can stand in for a refit's."""

    responses: dict[str, Array]
    sure: Array


class Solver:
    """A fit on all the rows, ready to be corrected. Building one may raise ``Decline``; using it changes nothing.

    Attributes:
        seconds: The rough cost of one held-out row.
        width: The doubles that one held-out row adds to the largest working array.
        tolerance: The relative difference from a refit beyond which the guard distrusts it.
        converged: The parameters under which a refit reaches the optimum, for a model that iterates.
    """

    seconds: float
    width: int
    tolerance: ClassVar[float] = 1e-6
    converged: ClassVar[Mapping[str, Any]] = {}

    def without_each(self, rows: Array) -> Answer:
        """Predict each of these rows from a fit on all the others."""
        raise NotImplementedError

    def without_all(self, rows: Array) -> Answer:
        """Predict these distinct rows from one fit on the rest. Only shortcuts marked ``folds`` have this."""
        raise NotImplementedError


def from_values(values: Array, sure: Array, target: Array) -> Answer:
    """A regressor's answer, from a column per output."""
    return Answer({"label": values.reshape(-1, *target.shape[1:])}, sure & np.isfinite(values).all(axis=1))


def from_scores(scores: Array, sure: Array, classes: Array, accuracy: float = 1e-9) -> Answer:
    """A classifier's answer, from log probabilities that may lack a constant per row.

    A row is in doubt if its two best classes are within ``accuracy``, or are close and have scores so large
    that their difference is mostly rounding.
    """
    by_class = np.ascontiguousarray(scores.T)
    best, top = scores.argmax(axis=1), by_class.max(axis=0)
    below = by_class - top
    odds = np.exp(below)
    below[best, np.arange(len(best))] = -np.inf
    lead = -below.max(axis=0)
    clear = (lead > accuracy * (1 + np.abs(top))) & ((np.abs(top) < 1e5) | (lead > 50))
    responses = {
        "label": classes[best],
        "probability": np.ascontiguousarray((odds / odds.sum(axis=0)).T),
        "decision": by_class[1] - by_class[0],
    }
    return Answer(responses, sure & clear & np.isfinite(by_class).all(axis=0))


class Priors:
    """A classifier's class probabilities before it sees a row: given, or each fold's own shares.

    Attributes:
        totals: Each class's weight over all the rows.
    """

    def __init__(self, given: Any, codes: Array, weights: Array) -> None:
        self._codes, self._weights, self.totals = codes, weights, np.bincount(codes, weights)
        self._given = None if given is None else np.asarray(given, dtype=float)
        if not self.totals.all():
            raise Decline("a class has no weight")
        if self._given is not None and not (
            self._given.shape == self.totals.shape and self._given.min() > 0 and abs(self._given.sum() - 1) < 1e-12
        ):
            raise Decline("the priors are not one positive number per class, with a sum of 1")

    def without_each(self, rows: Array) -> Array:
        """The priors, a line for each row that is left out."""
        if self._given is not None:
            return np.tile(self._given, (len(rows), 1))
        left = np.tile(self.totals, (len(rows), 1))
        left[np.arange(len(rows)), self._codes[rows]] -= self._weights[rows]
        return left / (self.totals.sum() - self._weights[rows])[:, None]
