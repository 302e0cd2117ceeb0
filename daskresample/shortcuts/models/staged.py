"""Paths that one real fit serves: the smaller models are its first members, its first rounds or its subtrees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.utils import check_array, check_random_state

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.core.sample import flat
from daskresample.metrics.measure import METHODS

Responses = dict[str, Array]

# LightGBM's other names for its rounds and its booster, and what stops it early.
_ALIASES = ("num_iter", "n_iter", "num_tree", "num_round", "nrounds", "num_boost", "max_iter", "early_stop", "boost")


class Stages:
    """Reads every candidate's predictions from the fit of the ``largest``."""

    def __init__(self, estimators: Sequence[Any], parameter: str) -> None:
        self.values = [getattr(estimator, parameter) for estimator in estimators]
        self.largest = int(np.argmax(self.values))

    def fit(self, model: Any, X: Any, y: Any, **keywords: Any) -> None:
        """Fit the largest, well enough for ``predict``."""
        model.fit(X, y, **keywords)

    def predict(self, fitted: Any, X: Any, responses: Sequence[str]) -> list[Responses]:
        """Each candidate's responses, or none if only its own fit can tell."""
        raise NotImplementedError


def _for_trees(X: Any) -> Any:
    if isinstance(X, pd.DataFrame):  # The fit has accepted these columns, and checking them again is slow.
        return np.ascontiguousarray(X.to_numpy(np.float32, na_value=np.nan))
    return check_array(X, dtype=np.float32, accept_sparse="csr", ensure_all_finite="allow-nan")


def _from_leaves(fitted: Any, values: Array) -> Responses:
    """From values by row, output and class."""
    if not is_classifier(fitted):
        return {"label": flat(values[:, :, 0])}
    if values.shape[1] > 1:
        raise Decline("the target is not one column")
    return {"label": fitted.classes_.take(values[:, 0].argmax(axis=1)), "probability": values[:, 0]}


class Forest(Stages):
    """Trees get their seeds in turn, so a smaller forest is the first trees of a larger one."""

    def fit(self, model: Any, X: Any, y: Any, **keywords: Any) -> None:
        """In the plain case grow the same trees one by one. The forest spends as long again on cloning them."""
        unusual = keywords or model.oob_score or model.class_weight is not None or model.max_samples is not None
        if unusual or sparse.issparse(X) or np.ndim(y) != 1 or model.criterion == "poisson":
            return super().fit(model, X, y, **keywords)
        if not np.isfinite(matrix := _for_trees(X)).all():
            return super().fit(model, X, y)
        if is_classifier(model):
            model.classes_, y = np.unique(y, return_inverse=True)
        y, n = np.ascontiguousarray(y, dtype=float), len(matrix)
        seeds, state = check_random_state(model.random_state), np.random.RandomState()
        settings = {name: getattr(model, name) for name in model.estimator_params} | {"random_state": state}
        model.estimators_ = [type(model.estimator)(**settings) for _ in range(model.n_estimators)]
        with config_context(skip_parameter_validation=True):
            for tree in model.estimators_:
                state.seed(seed := seeds.randint(np.iinfo(np.int32).max))
                counts = np.bincount(state.randint(0, n, n), minlength=n).astype(float) if model.bootstrap else None
                state.seed(seed)
                tree.fit(matrix, y, sample_weight=counts, check_input=False)

    def predict(self, fitted: Any, X: Any, responses: Sequence[str]) -> list[Responses]:
        X, total, found = _for_trees(X), 0.0, {}
        for count, member in enumerate(fitted.estimators_, 1):
            total = total + member.tree_.value.take(member.tree_.apply(X), axis=0)
            if count in self.values:
                found[count] = _from_leaves(fitted, total / count)
        return [found[count] for count in self.values]


class Boosting(Stages):
    """scikit-learn's boosters predict round by round. One that stopped early is the same for any more rounds."""

    def predict(self, fitted: Any, X: Any, responses: Sequence[str]) -> list[Responses]:
        found: list[Responses] = [{} for _ in self.values]
        for response in responses:
            wanted, kept = set(self.values), {}
            for rounds, values in enumerate(getattr(fitted, f"staged_{METHODS[response]}")(X), 1):
                if rounds in wanted:
                    kept[rounds] = values.copy()
            for own, rounds in zip(found, self.values, strict=True):
                own[response] = flat(kept.get(rounds, values))
        return found


class Rounds(Stages):
    """XGBoost and LightGBM predict from any number of first rounds."""

    def __init__(self, estimators: Sequence[Any], parameter: str) -> None:
        super().__init__(estimators, parameter)
        model = estimators[0]
        self._keyword = "num_iteration" if hasattr(model, "boosting_type") else "iteration_range"
        further = [*getattr(model, "kwargs", ()), *(model.get_params().keys() - {"boosting_type", "booster"})]
        if min(self.values) < 1 or any(name.startswith(_ALIASES) and model.get_params().get(name) for name in further):
            raise Decline("the booster's rounds, kind or stopping are set under another name")

    def predict(self, fitted: Any, X: Any, responses: Sequence[str]) -> list[Responses]:
        def respond(response: str, rounds: int) -> Array:
            first = {self._keyword: rounds if self._keyword == "num_iteration" else (0, rounds)}
            values = flat(getattr(fitted, METHODS[response])(X, **first))
            return values if response == "label" else values.astype(float)

        return [{response: respond(response, rounds) for response in responses} for rounds in self.values]


class Pruning(Stages):
    """For each alpha, the least subtree that minimises impurity + alpha × leaves (Breiman, Friedman, Olshen and
    Stone 1984, "Classification and regression trees", section 10.2).
    """

    def __init__(self, estimators: Sequence[Any], parameter: str) -> None:
        super().__init__(estimators, parameter)
        self.largest = int(np.argmin(self.values))

    def predict(self, fitted: Any, X: Any, responses: Sequence[str]) -> list[Responses]:
        tree, alphas = fitted.tree_, np.array(self.values, dtype=float)
        left, right, weights = tree.children_left, tree.children_right, tree.weighted_n_node_samples
        as_leaf = (tree.impurity * weights / weights[0])[:, None] + alphas
        levels, best, pruned = [np.zeros(1, dtype=np.intp)], as_leaf.copy(), np.zeros(as_leaf.shape, dtype=bool)
        while (inner := levels[-1][left[levels[-1]] >= 0]).size:
            levels[-1:] = inner, np.append(left[inner], right[inner])
        clear, unpruned = np.ones(len(alphas), dtype=bool), alphas == alphas.min()
        for nodes in reversed(levels[:-1]):
            split = best[left[nodes]] + best[right[nodes]]
            clear &= (np.abs(as_leaf[nodes] - split) > 1e-11 * split).all(axis=0)
            pruned[nodes] = (as_leaf[nodes] <= split) & ~unpruned
            best[nodes] = np.where(pruned[nodes], as_leaf[nodes], split)
        stands_for = np.repeat(np.arange(len(left))[:, None], len(alphas), axis=1)
        for nodes in levels[:-1]:
            for children in (left[nodes], right[nodes]):
                stands_for[children] = np.where(pruned[nodes], stands_for[nodes], stands_for[children])
                pruned[children] |= pruned[nodes]
        leaves, values = stands_for[tree.apply(_for_trees(X))].T, tree.value
        return [
            _from_leaves(fitted, values.take(own, axis=0)) if sure else {}
            for own, sure in zip(leaves, clear | unpruned, strict=True)
        ]
