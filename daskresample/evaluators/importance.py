"""The evaluators of feature importance. Their partials have held-out ``scores``, and the ``draws`` that gave them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.cache import Cache
from daskresample.core.columns import spliced, without_columns
from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Evaluator, Partial, Plan
from daskresample.core.rows import Array, library_of, take
from daskresample.core.sample import Sample
from daskresample.core.stream import Purpose, draw_key, permutation
from daskresample.evaluators.fit_predict import FitPredict, respond_once
from daskresample.evaluators.model_parts import parts_of
from daskresample.metrics.at_time import known_at
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure, Scored
from daskresample.metrics.one_class import recoded
from daskresample.reducers import CONCATENATE, concatenate
from daskresample.schemes.splits import Splits

# The model is given about this many values to predict at once.
_STACKED_VALUES = 2**19
_LISTS = (list, tuple, dict, range, np.ndarray, pd.Index, pd.Series)
_NOT_BY_COLUMN = {
    *("steps", "estimators", "transformer_list", "param_grid", "param_distributions", "cv", "scoring"),
    *("alphas", "Cs", "l1_ratio", "l1_ratios", "class_weight", "priors", "class_prior", "hidden_layer_sizes"),
    *("feature_range", "quantile_range", "degree", "sampling_strategy", "weights", "eval_metric", "callbacks"),
}


@dataclass(frozen=True)
class PermuteColumns(Evaluator):
    """A draw is a fold. Its scores are that of its rows as they are, and then the mean with each feature shuffled.

    A shuffle runs over all the rows, so it also moves a feature that is constant in a fold, as a group's own is.

    Attributes:
        features: The positions of each feature's columns.
        known: For a metric at a survival time, each row's weight for censoring.
    """

    folds: FitPredict
    measure: Measure
    features: tuple[tuple[int, ...], ...]
    repeats: int
    known: Array | None = None

    def evaluate(self, data: Sample, scheme: Splits, batch: Batch) -> Partial:
        return by_draw(batch.map(partial(self.one_fold, data, scheme, self.orders(data))))

    def orders(self, sample: Sample) -> list[Array]:
        """The shuffles, which all folds and features share."""
        keys = (draw_key(self.folds.seed, Purpose.PERMUTATION, repeat) for repeat in range(self.repeats))
        return [permutation(key, sample.n_rows) for key in keys]

    def changes(self, test: Array, orders: Sequence[Array]) -> list[tuple[Array, Array]]:
        """For each copy of the held-out rows, the columns that it changes and the rows that it takes them from."""
        donors = [order[test] for order in orders]
        return [(test[:0], test), *((columns, rows) for columns in map(np.array, self.features) for rows in donors)]

    def one_fold(self, sample: Sample, splits: Splits, orders: Sequence[Array], fold: int) -> Array:
        """A fold's scores, by a real fit."""
        (train, test), measure, fitter, scores = splits.split(fold), self.measure, self.folds.fitter, []
        fitted, changes = fitter.fit(sample, train, self.folds.seed, fold), self.changes(test, orders)
        step = 1 if measure.response == "model" else max(1, _STACKED_VALUES // (len(test) * sample.X.shape[1]))
        for start in range(0, len(changes), step):
            X = spliced(sample.X, test, changes[start : start + step])
            if measure.response == "model":
                y, weights = (None if own is None else take(own, test) for own in (sample.y, sample.weights))
                scores.append(measure.score(fitted, X, y, weights))
            else:
                scores += self.scores_of(
                    respond_once(fitter, fitted, X, [measure.response])[measure.response], sample, test
                )
        return self.averaged(scores)

    def scores_of(self, values: Array, sample: Sample, test: Array) -> list[float]:
        """The score of each copy of the held-out rows, from their predictions one below the other."""
        measure, classes, y = self.measure, self.folds.fitter.classes, sample.target[test]
        copies = values.reshape(-1, len(test), *values.shape[1:])
        if self.known is not None:
            return [_score_at_time(measure, own, sample, test, self.known) for own in copies]
        weights = None if sample.weights is None else sample.weights[test]
        if measure.losses is None or (weights is not None and not weights.any()):
            return [measure.score(Scored(y, own, weights, classes)) for own in copies]
        losses = measure.losses(Scored(np.concatenate([y] * len(copies)), values, None, classes))
        return list(np.average(losses.reshape(len(copies), -1), axis=1, weights=weights))

    def averaged(self, scores: Sequence[float]) -> Array:
        """A fold's scores, from those of its copies."""
        return np.append(scores[0], np.reshape(scores[1:], (-1, self.repeats)).mean(axis=1))


def censoring_weights(measure: Measure, sample: Sample, splits: Splits) -> Array | None:
    """Each row's weight for censoring, if the metric has a time. As in cross-validation, all held-out rows decide."""
    if measure.time is None:
        return None
    rows, known = np.concatenate([splits.test_rows(i) for i in range(splits.n_draws)]), np.zeros(sample.n_rows)
    tested = Scored(sample.target[rows], np.zeros(len(rows)), None if sample.weights is None else sample.weights[rows])
    known[rows] = known_at(tested.y, measure.time, tested.weights)[1]
    return known * np.nan if measure.losses and np.isnan(measure.score(tested)) else known  # Follow-up ends too soon.


def _score_at_time(measure: Measure, values: Array, sample: Sample, test: Array, known: Array) -> float:
    """A fold's score with these weights for censoring, and not with those that its own rows would give."""
    assert measure.time is not None
    rows = Scored(sample.target[test], values, None if sample.weights is None else sample.weights[test])
    if measure.losses is not None:  # The Brier score.
        return rows.mean(known[test] * (known_at(rows.y, measure.time, None)[0] - values) ** 2)
    plain, classes = recoded(measure, rows)
    return plain.score(classes._replace(weights=known[test] * rows.weights_or_ones))


def by_draw(found: Iterable[tuple[int, Array]]) -> Partial:
    """The partial of some folds' scores."""
    return concatenate([{"draws": np.array([fold]), "scores": scores[None]} for fold, scores in found])


@dataclass(frozen=True)
class Refits:
    """Draw ``i`` is fold ``i % k`` of cross-validation ``i // k``: first of all the features, then without each."""

    splits: Splits
    n_draws: int


@dataclass(frozen=True)
class DropColumns(Evaluator):
    """A draw's one score is that of a refit without a feature.

    Attributes:
        known: As for ``PermuteColumns``.
        solve: Gives a faster evaluator for one of those cross-validations, or declines.
    """

    folds: FitPredict
    measure: Measure
    features: tuple[tuple[int, ...], ...]
    known: Array | None = None
    solve: Callable[[Plan], Evaluator] | None = None
    _latest: Cache = field(default_factory=lambda: Cache(1), init=False)

    def evaluate(self, data: Sample, scheme: Refits, batch: Batch) -> Partial:
        count, draws, parts = scheme.splits.n_draws, batch.draws, []
        for at in range(draws[0] // count, draws[-1] // count + 1):
            plan, first = self._latest.get(at, partial(self.plan, data, scheme.splits, at)), at * count
            folds = range(max(draws.start - first, 0), min(draws.stop - first, count))
            step = plan.evaluator.max_batch or count
            for start in range(0, len(folds), step):
                own = Batch(folds[start : start + step], partial(_fail, batch, first))
                if found := plan.evaluator.evaluate(plan.data, plan.scheme, own):
                    held = self.folds.held_out(found, plan.data)
                    parts.append({"draws": held.folds + first, "scores": self._scores(held, data)[:, None]})
        return concatenate(parts)

    def _scores(self, held: HeldOut, sample: Sample) -> Array:
        if self.known is None:
            return held.fold_scores(self.measure)
        values, tests = (np.split(own, held.starts[1:]) for own in (held.responses[self.measure.response], held.rows))
        pairs = zip(values, tests, strict=True)
        return np.array([_score_at_time(self.measure, own, sample, test, self.known) for own, test in pairs])

    def plan(self, sample: Sample, splits: Splits, at: int) -> Plan:
        """One of the cross-validations."""
        sample = replace(sample, X=self._without(sample.X, self.features[at - 1])) if at else sample
        plan = Plan(sample, splits, self.folds, CONCATENATE, self.folds.seed)
        with suppress(Decline):
            return replace(plan, evaluator=self.solve(plan)) if self.solve else plan
        return plan

    def _without(self, X: Any, columns: Sequence[int]) -> Any:
        """The columns are held constant where the model would miss them, or none would be left."""
        parts = [part for part, _ in parts_of(self.folds.fitter.template)]
        if len(columns) < X.shape[1] and not any(map(_may_name_columns, parts)):
            return without_columns(X, columns)
        rows = np.arange(X.shape[0])
        for column in columns:
            known = pd.notna(X.iloc[:, column]) if isinstance(X, pd.DataFrame) else [True]
            X = spliced(X, rows, [(np.array([column]), np.full_like(rows, np.argmax(known)))])
        return X


def _may_name_columns(part: Any) -> bool:
    """Whether an estimator may refer to columns, by name or by position. Any listed setting may, unless it is known."""
    own_step = library_of(part) not in ("sklearn", "imblearn") and hasattr(part, "transform")
    if own_step or type(part).__name__ in ("ColumnTransformer", "FunctionTransformer"):
        return True
    settings = part.get_params(deep=False) if hasattr(part, "get_params") else {}
    grids = settings.get("param_grid", settings.get("param_distributions", []))
    tried = [item for grid in ([grids] if isinstance(grids, dict) else grids) for item in grid.items()]
    pairs = [
        (name.rpartition("__")[2], value) for name, values in tried if isinstance(values, list) for value in values
    ]
    return any(name not in _NOT_BY_COLUMN and _is_listed(value) for name, value in [*settings.items(), *pairs])


def _is_listed(value: Any) -> bool:
    """XGBoost and LightGBM also take lists as text."""
    return bool(re.match(r"[\[(]|-?\d+,|name:", value)) if isinstance(value, str) else isinstance(value, _LISTS)


def _fail(batch: Batch, first: int, fold: int, error: Exception) -> None:
    batch.on_failure(first + fold, error)
