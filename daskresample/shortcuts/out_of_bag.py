"""Approximate LOOCV of forests and bagging, from one larger ensemble.

Each member is fitted on as many draws as a fold's would be, taken from all the rows. One that lacks row i is then
distributed just like a member of the ensemble without row i. Each row takes the first that lack it, as many as the
model asks for, so its prediction is distributed like a refit's. Only the rows' dependence on each other differs.
"""

from __future__ import annotations

import copy
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import check_array
from sklearn.utils.validation import has_fit_parameter

from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Evaluator, Partial, Plan
from daskresample.core.rows import Array, take
from daskresample.core.sample import Sample
from daskresample.core.stream import Purpose, draw_key, integers, permutation, subkey
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fold_predictions import FoldPredictions
from daskresample.evaluators.model_parts import parts_of
from daskresample.reducers import SUM
from daskresample.schemes.leave_one_out import EachRow
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.evaluators.folds import check_outputs
from daskresample.shortcuts.problem import declining
from daskresample.shortcuts.registry import ENSEMBLES, recognise, steps_of

NAME = "out-of-bag members (approximate)"
_FEWEST_ROWS = 10


class Members:
    """The scheme: draw ``i`` is a member, with its rows.

    Attributes:
        last: For each row, the last member that predicts it.
    """

    def __init__(self, n_rows: int, size: int, replace: bool, each: int, seed: int) -> None:
        self._n_rows, self._size, self._replace, self._seed = n_rows, size, replace, seed
        self.n_draws, self.last, lacking = 0, np.zeros(n_rows, dtype=np.intp), np.full(n_rows, each)
        while lacking.any():
            served = (self.counts(self.n_draws) == 0) & (lacking > 0)
            self.last[served] = self.n_draws
            lacking -= served
            self.n_draws += 1

    def counts(self, i: int) -> Array:
        key, n = draw_key(self._seed, Purpose.ROWS, i), self._n_rows
        return np.bincount(
            integers(key, n, self._size) if self._replace else permutation(key, n)[: self._size], minlength=n
        )


@dataclass(frozen=True, eq=False)
class OutOfBag(Evaluator):
    """Its partial has each row's ``sums`` of predictions or probabilities, and how many ``members`` gave them.

    Attributes:
        columns: How many columns a member gets, and whether they are drawn with replacement; ``None`` for all.
    """

    member: Any
    n_classes: int
    columns: tuple[int, bool] | None
    seed: int

    def evaluate(self, data: tuple[Any, Array], scheme: Members, batch: Batch) -> Partial:
        X, y = data
        sums, members = np.zeros((len(y), self.n_classes or y[0].size)), np.zeros(len(y), dtype=np.int64)
        with config_context(skip_parameter_validation=True):
            for _, (rows, values) in batch.map(lambda i: self._one(X, y, scheme, i)):
                sums[rows] += values
                members[rows] += 1
        return {"sums": sums, "members": members}

    @staticmethod
    def as_folds(merged: Partial, plain: FitPredict, sample: Sample) -> Partial:
        """The partial of LOOCV, from that of the members."""
        rows, classes = np.flatnonzero(merged["members"]), plain.fitter.classes
        means = merged["sums"][rows] / merged["members"][rows, None]
        labels = means.reshape(-1, *sample.target.shape[1:]) if classes is None else classes[means.argmax(axis=1)]
        responses = {name: labels if name == "label" else means for name in plain.responses}
        return FoldPredictions(rows, np.ones(len(rows), dtype=np.intp), rows, responses, {}).partial()

    def _one(self, X: Any, y: Array, scheme: Members, draw: int) -> tuple[Array, Array]:
        counts, key, model = scheme.counts(draw), draw_key(self.seed, Purpose.MODEL, draw), copy.deepcopy(self.member)
        if not (rows := np.flatnonzero((counts == 0) & (scheme.last >= draw))).size:
            return rows, np.zeros((0, 1))
        for position, (part, _) in enumerate(parts_of(model), 1):
            if "random_state" in vars(part):
                part.random_state = subkey(key, position) >> 33
        if self.columns:
            (size, replace), width = self.columns, X.shape[1]
            X = X[:, integers(subkey(key, 0), width, size) if replace else permutation(subkey(key, 0), width)[:size]]
        if has_fit_parameter(model, "sample_weight"):
            model.fit(X, y, sample_weight=counts.astype(float))
        else:
            model.fit(X[train := np.repeat(np.arange(len(y)), counts)], y[train])
        if not self.n_classes:
            return rows, model.predict(X[rows]).reshape(len(rows), -1)
        if not hasattr(model, "predict_proba"):
            return rows, np.eye(self.n_classes)[model.predict(X[rows])]
        values = np.zeros((len(rows), self.n_classes))
        values[:, model.classes_] = model.predict_proba(X[rows])
        return rows, values


def out_of_bag_plan(plan: Plan) -> Plan:
    """The plan that stands in for one of LOOCV, or ``Decline``. Its steps are fitted once, on all the rows."""
    plain, sample = plan.evaluator, plan.data
    assert isinstance(plain, FitPredict)
    *transformers, model = steps_of(plain.fitter.template)
    recognise(model, ENSEMBLES)
    check_outputs(plain)
    if not isinstance(plan.scheme, EachRow) or plain.on_train or sample.n_rows < _FEWEST_ROWS:
        raise Decline("out-of-bag members stand in only for leaving out single rows, without training scores")
    if plain.fitter.weight_keyword or "decision" in plain.responses:
        raise Decline("out-of-bag members take no weights, and give no decision values")
    data, n = Data(sample, plain.fitter), sample.n_rows - 1
    if any(step.supervised for step in data.steps(transformers, False)):
        raise Decline("a step reads the target, so it must be refitted in each fold")
    with declining():
        size, bagging = _share(model.max_samples, n), not hasattr(model, "criterion")
        if not (model.bootstrap or (bagging and 2 * size <= n)) or size > n:
            raise Decline("the members leave out too few rows; set bootstrap=True")
        X, member = _features(transformers, sample, bagging), _member(model, bagging, data.classes is not None)
        columns = (_share(model.max_features, X.shape[1]), model.bootstrap_features) if bagging else None
    target = data.target
    y = target.values[0] if target.n_classes else data.as_predicted("label", target.values[0])
    scheme = Members(sample.n_rows, size, model.bootstrap, model.n_estimators, plan.seed)
    seed = plan.seed + (int(model.random_state) if isinstance(model.random_state, numbers.Integral) else 0)
    evaluator = OutOfBag(member, target.n_classes, columns, seed)
    return Plan((X, y), scheme, evaluator, SUM, plan.seed, {**plan.identity, "approximate": True}, shortcut=NAME)


def _share(value: Any, whole: int) -> int:
    return whole if value is None else int(value) if isinstance(value, numbers.Integral) else max(int(value * whole), 1)


def _features(transformers: list[Any], sample: Sample, bagging: bool) -> Any:
    X = take(sample.X, np.arange(sample.n_rows))
    try:
        for transformer in transformers:
            X = clone(transformer).fit_transform(X)
        kind = float if bagging else np.float32
        X = check_array(X, dtype=kind, accept_sparse=True, ensure_all_finite="allow-nan")
    except (TypeError, ValueError) as error:
        raise Decline(f"the steps or the model refused the data: {error}") from None
    return X.tocsr() if sparse.issparse(X) else X


def _member(model: Any, bagging: bool, classifying: bool) -> Any:
    if not bagging:
        return clone(model.estimator).set_params(**{name: getattr(model, name) for name in model.estimator_params})
    if model.estimator is None:
        return DecisionTreeClassifier() if classifying else DecisionTreeRegressor()
    return clone(model.estimator)
