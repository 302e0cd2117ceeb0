"""``RidgeClassifier``: a ridge regression on targets of -1 and 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from daskresample.core.cache import Cache
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Target
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.class_weights import ClassWeights
from daskresample.shortcuts.models.linear import Ridge
from daskresample.shortcuts.models.solver import Task, Traits
from daskresample.shortcuts.predictions import Predictions, from_decisions
from daskresample.shortcuts.table import Table


class RidgeClassifier(Ridge):
    """An output for each class, or for the second of two."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        self._class_weights = ClassWeights(estimators[0].class_weight, task, weighted_balance=False)
        self._signs = Cache()

    def assess(self, table: Table, one_out: bool) -> Traits:
        return replace(super().assess(table, one_out), labels_as_text=True)

    def weights_of(self, features: Features) -> Array | None:
        weights, target = self._class_weights, features.draws.target
        if weights.plain:
            return self.task.weights
        return weights.by_draw(features) if weights.balanced or not target.shared else weights.of_rows(target)

    def target_of(self, features: Features) -> Target:
        target = features.draws.target
        return self._signs.get(target, lambda: Target(2 * target.columns[..., int(target.n_classes == 2) :] - 1))

    def respond(self, values: Array) -> Predictions:
        return from_decisions(np.moveaxis(values, -1, 0), 1e-5 if self.task.sparse else 1e-8, probabilities=False)
