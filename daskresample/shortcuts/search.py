"""``GridSearchCV`` of models with solvers: the inner folds are further draws, and the choice is made as it makes it."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, check_cv

from daskresample.core.errors import Decline
from daskresample.core.rows import Array, library_of
from daskresample.core.sklearn_adapter import validate_params
from daskresample.evaluators.fast_clone import with_numbers
from daskresample.evaluators.inner_folds import whole_unit_splits
from daskresample.evaluators.model_parts import own_metric, parts_of
from daskresample.metrics.table import METRICS
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.draws import Draws, Target, padded
from daskresample.shortcuts.grouping import paths
from daskresample.shortcuts.locks import SKLEARN
from daskresample.shortcuts.models.solver import Traits
from daskresample.shortcuts.predictions import Predictions
from daskresample.shortcuts.problem import Answers, Problem, Request
from daskresample.shortcuts.scoring import Scorer

# Each scorer that can be matched, with the package's own metric.
_SCORERS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "neg_brier_score": "brier",
    "neg_log_loss": "log_loss",
    "neg_mean_absolute_error": "mae",
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
    "r2": "r2",
    "roc_auc": "auc",
}
_MOST_COUNTS = 1 << 24


class Search(Answers):
    """Accuracies are ratios of whole numbers, so their ties fall as they do there. Any other close call is refitted."""

    def __init__(self, search: Any, data: Data, request: Request) -> None:
        self.models, self.data, self.request, self._cv = [search], data, request, search.cv
        self._classifying = data.classes is not None
        self._scoring = search.scoring or ("accuracy" if self._classifying else "r2")
        self._check()
        self._measure = METRICS[_SCORERS[self._scoring]]
        try:
            candidates = [_candidate(search.estimator, values) for values in ParameterGrid(search.param_grid)]
            folds = len(self._splits(np.arange(data.sample.n_rows), data.target.values[0]))
        except (TypeError, ValueError) as error:
            raise Decline(f"the search cannot be laid out: {error}") from None
        if not (search.scoring or self._classifying or set(map(own_metric, candidates)) == {"r2"}):
            raise Decline("the search chooses by the model's own score, which is not R²")
        if folds * data.table.n_rows > _MOST_COUNTS:
            raise Decline("the search has too many inner folds")
        if self._scoring == "roc_auc" and hasattr(search.estimator, "decision_function"):
            self._measure = replace(self._measure, responses=("decision",))
        inner = Request([*request.responses, self._measure.response], request.fits * (folds + 1), copies=request.copies)
        self._paths = paths(dict(enumerate(candidates)))
        self._problems = [Problem([candidates[at] for at in members], data, inner) for members in self._paths]
        self.name = ", ".join(dict.fromkeys(problem.name for problem in self._problems)) + " in a grid search"
        each = [problem.traits for problem in self._problems]
        self.traits = Traits(
            (folds + 1) * sum(own.seconds for own in each) + 1e-3,
            folds * max(own.width for own in each),
            accuracy=max(own.accuracy for own in each),
            labels_as_text=all(own.labels_as_text for own in each),
            often_needs_refit=self._scoring in ("roc_auc", "balanced_accuracy")
            or any(own.often_needs_refit for own in each),
            most_refits=min(own.most_refits for own in each),
        )

    def _check(self) -> None:
        cv, target = self._cv, self.data.target
        if "parameters" in self.request.responses or self.data.weights is not None:
            raise Decline("no shortcut is known for a search's parameters, or for a weighted search")
        if not (isinstance(self._scoring, str) and self._scoring in _SCORERS):
            raise Decline(f"no shortcut is known for a search with scoring={self._scoring!r}")
        suits = (METRICS[_SCORERS[self._scoring]].task == "classification") == self._classifying
        two_classes = self._scoring in ("roc_auc", "neg_brier_score")
        if (
            not suits
            or (two_classes and target.n_classes != 2)
            or (not self._classifying and target.values.shape[2] > 1)
        ):
            raise Decline(f"no shortcut is known for a search with scoring={self._scoring!r} on this target")
        if not (cv is None or isinstance(cv, numbers.Integral)):
            seed = getattr(cv, "random_state", 0) if getattr(cv, "shuffle", True) else 0
            if library_of(cv) not in ("sklearn", "daskresample") or not isinstance(seed, numbers.Integral):
                raise Decline("the search's folds are random, or of an unknown kind; give its cv a random_state")

    def problems(self) -> Sequence[Problem]:
        return self._problems

    def _splits(self, rows: Array, target: Array) -> list[Any]:
        """The inner folds of some training rows, as a refit would make them."""
        y, groups = self.data.as_predicted("label", target[rows]), self.data.sample.groups
        with SKLEARN:
            if groups is not None or self.request.copies:
                return whole_unit_splits(self._cv, rows if groups is None else groups[rows], y, self._classifying)
            return list(check_cv(self._cv, y, classifier=self._classifying).split(rows, y))

    def answer(self, draws: Draws) -> Predictions:
        winners = np.full(len(draws), -1)
        laid_out, tests = [], []
        trains: list[Array] = []
        for draw in range(len(draws)):
            rows = draws.in_order(draw)
            try:
                splits = self._splits(rows, draws.target.of(draw))
            except ValueError:
                continue
            laid_out.append((draw, slice(len(trains), len(trains) + len(splits))))
            trains += [np.bincount(rows[train], minlength=draws.n_rows) for train, _ in splits]
            tests += [rows[test] for _, test in splits]
        if laid_out:
            owners = np.concatenate([np.full(span.stop - span.start, draw) for draw, span in laid_out])
            target = (
                draws.target if draws.target.shared else Target(draws.target.values[owners], draws.target.n_classes)
            )
            scores = self._scores(target, np.array(trains), tests)
            for draw, span in laid_out:
                winners[draw] = self._choose(np.ascontiguousarray(scores[:, span]))
        return self._of_winners(draws, winners)

    def _scores(self, target: Target, counts: Array, tests: list[Array]) -> Array:
        """By candidate and inner fold, higher being better. NaN where a refit is needed."""
        tested, sizes = padded(tests)
        inner, real = Draws.of_counts(target, counts, tested), np.arange(tested.shape[1]) < sizes[:, None]
        truths = target.values[0][tested] if target.shared else target.values[np.arange(len(tested))[:, None], tested]
        scores = np.full((sum(map(len, self._paths)), len(tested)), np.nan)
        for members, problem in zip(self._paths, self._problems, strict=True):
            found = problem.answer(inner)
            for at in np.flatnonzero(found.valid.any(axis=1)):
                scorer = Scorer(self._measure, self.data, truths, found.responses[self._measure.response][at])
                scores[members[at]] = np.where(found.valid[at], scorer(1.0 * real), np.nan)
        return scores if self._measure.best == "high" else -scores

    def _choose(self, scores: Array) -> int:
        means = np.average(scores, axis=1)
        if np.isnan(means).any():
            return -1
        close = means >= means.max() - self.traits.accuracy / 1_000 * (np.abs(scores).max() + 1e-300)
        return int(means.argmax()) if self._scoring == "accuracy" or close.sum() == 1 else -1

    def _of_winners(self, draws: Draws, winners: Array) -> Predictions:
        valid = np.zeros((1, len(draws)), dtype=bool)
        responses: dict[str, Array] = {}
        for members, problem in zip(self._paths, self._problems, strict=True):
            if not (won := np.flatnonzero(np.isin(winners, members))).size:
                continue
            found, at = problem.answer(draws), np.searchsorted(members, winners[won])
            valid[0, won] = found.valid[at, won]
            for name in self.request.responses if found.valid.any() else ():
                values = found.responses[name]
                responses.setdefault(name, np.zeros_like(values[:1]))[0, won] = values[at, won]
        return Predictions(responses, valid)


def _candidate(estimator: Any, values: dict[str, Any]) -> Any:
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}
    if (model := with_numbers(estimator, plain)) is None:
        model = clone(estimator).set_params(**clone(values, safe=False))
    for part, _ in parts_of(model):
        validate_params(part)
    return model
