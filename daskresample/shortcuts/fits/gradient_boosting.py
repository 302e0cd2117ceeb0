"""Quick fits of scikit-learn's ``GradientBoosting`` models: its own rounds, with less work around each tree."""

from __future__ import annotations

import sys
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import rebound
from daskresample.shortcuts.fits.boosters import by_rounds
from daskresample.shortcuts.fits.shared import Shared
from daskresample.shortcuts.fits.trees.growers import LARGEST_SEED, Grower, Plot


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
    plots: list[Plot] = []
    approximate, to_come = shared.approximate, 4 * model.n_estimators  # A class is freed late, so it holds no more.

    class Tree(DecisionTreeRegressor):
        def fit(self, X: Any, y: Array, sample_weight: Array, check_input: bool) -> None:
            self.__class__ = DecisionTreeRegressor
            if self.ccp_alpha or sparse.issparse(X):
                self._fit(X, y, sample_weight, False)
                return
            if not plots:
                root = DecisionTreeRegressor(min_samples_split=LARGEST_SEED, random_state=0)
                plots.append(Plot(X, root.fit(X, y)))
            grower = Grower(plots[0], vars(self), y, sample_weight, approximate=approximate)
            (tree,) = grower.grow([self.random_state], to_come)
            self.__dict__.update(grower.attributes, max_features_=grower.columns_tried, tree_=tree)

    names = {"DecisionTreeRegressor": Tree, "_update_terminal_regions": _leaf_update(type(model)._fit_stage.__module__)}
    model._fit_stage = rebound(type(model)._fit_stage, **names).__get__(model)
    try:
        return type(model)._fit_stages(model, X, *arguments)
    finally:
        del model._fit_stage
        plots.clear()


@cache
def _leaf_update(module: str) -> Any:
    """The library's update of the leaves. Most of its time goes on the checks in ``np.average``."""

    def average(values: Array, weights: Array | None = None) -> Any:
        return values.mean() if weights is None else (values * weights).sum() / weights.sum()

    return rebound(sys.modules[module]._update_terminal_regions, np=SimpleNamespace(**{**vars(np), "average": average}))


GRADIENT_BOOSTING = {"fit": _fit, "_fit_stages": _fit_rounds}
