"""Quick fits of scikit-learn's ``GradientBoosting`` models: its own rounds, with less work around each tree."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import Overlay, rebound
from daskresample.shortcuts.fits.boosters import by_rounds
from daskresample.shortcuts.fits.shared import Shared
from daskresample.shortcuts.fits.trees.growers import LARGEST_SEED, Grower, TrainingSet


def suits_threads(model: Any, fits: int, X: Any) -> bool:
    """Trees grow outside the interpreter, whoever grows them."""
    return True


def _fit(model: Any, shared: Shared, X: Any, y: Any, sample_weight: Any = None) -> None:
    by_rounds("n_estimators", _shorten, model, shared, X, y, sample_weight)


def _shorten(model: Any, rounds: int) -> None:
    for name in vars(model).keys() & {"estimators_", "train_score_", "oob_improvement_", "oob_scores_"}:
        setattr(model, name, getattr(model, name)[:rounds])
    model.n_estimators_ = len(model.estimators_)
    if hasattr(model, "oob_scores_"):
        model.oob_score_ = model.oob_scores_[-1]


def _fit_rounds(model: Any, shared: Shared, X: Any, *arguments: Any) -> Any:
    grower: Any = None
    library_update = _leaf_update(type(model)._fit_stage.__module__)
    approximate, to_come = shared.approximate, 4 * model.n_estimators  # A class is freed late, so it holds no more.

    class Tree(DecisionTreeRegressor):
        def fit(self, X: Any, y: Array, sample_weight: Array, check_input: bool) -> None:
            nonlocal grower
            self.__class__ = DecisionTreeRegressor
            if self.ccp_alpha or sparse.issparse(X):
                self._fit(X, y, sample_weight, False)
                return
            if grower and grower.weights is sample_weight:
                grower.set_targets(y)
            else:
                training = grower.training if grower else _training_set(X, y)
                grower = Grower(training, vars(self), y, sample_weight, approximate=approximate)
            (tree,) = grower.grow([self.random_state], to_come)
            self.__dict__.update(grower.attributes, max_features_=grower.columns_tried, tree_=tree)

    def update_leaves(loss: Any, tree: Any, *others: Any, **keywords: Any) -> None:
        if grower:
            leaves = grower.leaves(tree)
            tree = Overlay(tree, apply=lambda X: leaves)
        library_update(loss, tree, *others, **keywords)

    stage = rebound(type(model)._fit_stage, DecisionTreeRegressor=Tree, _update_terminal_regions=update_leaves)
    model._fit_stage = stage.__get__(model)
    try:
        return type(model)._fit_stages(model, X, *arguments)
    finally:
        del model._fit_stage
        grower = None


def _training_set(X: Array, y: Array) -> TrainingSet:
    return TrainingSet(X, DecisionTreeRegressor(min_samples_split=LARGEST_SEED, random_state=0).fit(X, y))


@cache
def _leaf_update(module: str) -> Any:
    """The library's update of the leaves. Most of its time goes on the checks in ``np.average``."""

    def average(values: Array, weights: Array | None = None) -> Any:
        return values.mean() if weights is None else np.add.reduce(values * weights) / np.add.reduce(weights)

    lighter = Overlay(np, average=average, nonzero=np.ndarray.nonzero)
    return rebound(sys.modules[module]._update_terminal_regions, np=lighter)


GRADIENT_BOOSTING = {"fit": _fit, "_fit_stages": _fit_rounds}
