"""Reads scikit-learn's tasks of one candidate and one split each, as a table of candidates by splits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from daskresample.compat import global_seed
from daskresample.compat.arguments import Task
from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import count_rows
from daskresample.evaluators.fast_clone import quick_clone
from daskresample.evaluators.model_parts import overwrites_rows
from daskresample.schemes.leave_one_out import EachRow
from daskresample.schemes.listed import ListedSplits
from daskresample.schemes.splits import Kind, Splits
from daskresample.shortcuts.fits.methods import plain

OTHER_ROWS: Any = object()  # In place of a training set: all rows but those of the test set.

_PREDICTING = ("train", "test", "fit_params", "method")  # The further arguments of ``_fit_and_predict``.
_OF_EACH_TASK = ("train", "test", "parameters", "split_progress", "candidate_progress", "caller", "callback_ctx")
_MOST_FORESEEN = 20_000  # Each keeps two states of the generator.


class ListedFit(NamedTuple):
    """One task.

    Attributes:
        printed: The keywords that only the task's printed line needs.
        states: Those of NumPy's generator before and after the fit, if its draws were set aside.
    """

    candidate: int
    split: int
    printed: Mapping[str, Any] | None = None
    states: Any = None


class _UncheckedSplits(ListedSplits):
    """Listed splits that keep a faulty pair as it came, since scikit-learn lets that one fold fail."""

    _faulty = False

    def _check_pair(self, i: int, pair: Any) -> tuple[Array | None, Array]:
        try:
            return super()._check_pair(i, pair)
        except (TypeError, ValueError):
            self._faulty = True
            return pair

    def _infer_kind(self) -> Kind:
        return "holdout" if self._faulty else super()._infer_kind()


class Fits:
    """A call's tasks, as candidates and splits. Listing them takes the foreseen draws from NumPy's generator.

    Attributes:
        models: Each candidate, with its parameters set.
        options: The keywords that all tasks have in common.
        foreseen: Whether all draws from the generator were set aside.
    """

    def __init__(self, first: Task, tasks: Iterator[Task]) -> None:
        self.work, self.estimator, (self.X, self.y) = first.function, plain(first.arguments[0]), first.arguments[1:3]
        self.options = {name: value for name, value in _keywords(first).items() if name not in _OF_EACH_TASK}
        self.models: list[Any] = []
        self.each: list[ListedFit] = []
        self.foreseen, self.start = True, np.random.get_state()
        pairs, n_rows = self._pairs(tasks), count_rows(self.X)
        if _keywords(first)["train"] is OTHER_ROWS:
            self.splits: Splits = EachRow(sum(1 for _ in pairs))
        else:
            self.splits = _UncheckedSplits(pairs, n_rows)
        if not self.foreseen:
            self.forget_draws()

    def _pairs(self, tasks: Iterator[Task]) -> Iterator[tuple[Any, Any]]:
        """Each split as it first appears. A search's come again for each candidate, and a curve's in a row."""
        candidates: dict[Any, tuple[int, int | None]] = {}
        last, splits, place, printing = (None, None), -1, 0, self.options.get("verbose", 0) > 1
        for task in tasks:
            named = _keywords(task)
            parameters = named.get("parameters")
            split = named["split_progress"][0] if "split_progress" in named else None
            if split is None:
                split = splits + (named["train"] is not last[0] or named["test"] is not last[1])
            if split > splits:
                last, splits, place = (named["train"], named["test"]), split, 0
                yield last
            key, place = named.get("candidate_progress", place), place + 1
            if key not in candidates:
                model = self.estimator
                if parameters is not None:
                    model = quick_clone(model).set_params(**clone(parameters, safe=False))
                candidates[key] = len(self.models), global_seed.seeds_drawn(model, self.y)
                self.models.append(model)
            candidate, seeds = candidates[key]
            self.foreseen &= seeds is not None and not (seeds and len(self.each) > _MOST_FORESEEN)
            printed = {name: named[name] for name in _OF_EACH_TASK[2:5] if name in named} if printing else None
            self.each.append(
                ListedFit(candidate, split, printed, global_seed.set_aside(seeds) if seeds and self.foreseen else None)
            )

    @property
    def scores_changed_rows(self) -> bool:
        """Whether the library would take training scores on rows that the fit has overwritten."""
        return bool(self.options.get("return_train_score")) and overwrites_rows(self.models)

    def forget_draws(self) -> None:
        """Give the generator back the draws that were set aside."""
        if any(fit.states for fit in self.each):
            np.random.set_state(self.start)
            self.each = [fit._replace(states=None) for fit in self.each]
        self.foreseen = False

    def cv(self) -> Any:
        """The splits, for a checkpoint's key."""
        return getattr(self.splits, "pairs", "loo")


def _keywords(task: Task) -> Mapping[str, Any]:
    return task.keywords or dict(zip(_PREDICTING, task.arguments[3:], strict=True))
