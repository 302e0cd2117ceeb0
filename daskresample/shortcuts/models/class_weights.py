"""The weights that ``class_weight`` gives a classifier's rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from daskresample.core.cache import Cache
from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Target
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.solver import Task


class ClassWeights:
    """They include the sample's own weights. Balanced ones are each draw's own.

    Args:
        weighted_balance: Whether the model balances the classes' weights, and not their counts.
    """

    def __init__(self, class_weight: Any, task: Task, weighted_balance: bool = True) -> None:
        assert task.classes is not None
        self.balanced, self._of_class = class_weight == "balanced", _listed(class_weight, task.classes)
        self._weights, self._known = task.weights, Cache()
        self._balancing = task.weights if weighted_balance else None
        self.plain = class_weight is None

    def of_rows(self, target: Target) -> Array:
        """Each row's weight in a fit on all the rows, under the target's first line."""

        def make() -> Array:
            codes, of_class = target.values[0], self._of_class
            if self.balanced:
                of_class = (totals := np.bincount(codes, self._balancing)).mean() / totals
            return np.asarray(of_class[codes] * (1 if self._weights is None else self._weights))

        return self._known.get(target, make)

    def by_draw(self, features: Features) -> Array:
        """Each row's weight in each draw, without its count."""
        draws = features.draws
        of_class = np.broadcast_to(self._of_class, (len(draws), len(self._of_class)))
        if self.balanced:
            of_class = (totals := draws.class_totals(self._balancing)).mean(axis=1, keepdims=True) / totals
        weights = np.take_along_axis(of_class, draws.target.values, axis=1)
        return weights if self._weights is None else weights * self._weights


def _listed(given: Any, classes: Array) -> Array:
    """The weight that a ``class_weight`` gives each class, or ones if it is not a dict."""
    if not isinstance(given, dict):
        return np.ones(len(classes))
    try:
        weights: Array = compute_class_weight(given, classes=classes, y=classes)
    except ValueError as error:
        raise Decline(str(error)) from None
    if not weights.min() > 0:
        raise Decline("class_weight gives a class no weight")
    return weights
