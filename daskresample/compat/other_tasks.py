"""Runs any of scikit-learn's tasks as a draw: a permutation, a split of ``RFECV``, an incremental learning curve."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from daskresample.compat.arguments import ACCELERATING, Settings, Task
from daskresample.compat.global_seed import follows_global_seed, is_seeded
from daskresample.compat.permutations import SolvedTasks
from daskresample.compat.scorers import is_users_own, quick_scorer
from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Count, Evaluator, Partial, Plan
from daskresample.engine.runtime.captured_warnings import capture_warnings, raising_warnings
from daskresample.evaluators.fitter import SHARED_GENERATOR
from daskresample.evaluators.model_parts import (
    draws_at_random,
    final_step,
    holds_users_code,
    parts_of,
    shares_random_state,
)
from daskresample.reducers import CONCATENATE
from daskresample.shortcuts.fits.methods import plain, quick_methods
from daskresample.shortcuts.fits.quick import Quick, name_of
from daskresample.shortcuts.fits.shared import Shared

_BYTES_AT_ONCE = 1 << 26  # Of the arrays that tasks have to themselves, such as a shuffled target.


@dataclass(frozen=True)
class Surroundings:
    """What a fit needs of its caller, wherever it runs.

    Attributes:
        quick: Gives models their quick methods, unless shortcuts are off.
        threads: For fits that run in order, how many threads each may use.
        filters: The caller's warning filters. A warning that they make an error fails the fit or the score.
        accelerated: Whether a search inside the model is to be ours.
    """

    quick: Quick | None
    exclusive: bool
    threads: int | None = None
    filters: tuple[Any, ...] = field(default_factory=lambda: _filters_that_raise())
    accelerated: bool = field(default_factory=lambda: bool(ACCELERATING))

    @classmethod
    def of(cls, models: Any, settings: Settings) -> Surroundings:
        """For these models."""
        exclusive = any(shares_random_state(part) for part, _ in parts_of(models))
        return cls(Quick() if settings.engine.shortcuts else None, exclusive)

    def shared(self, candidates: int = 1) -> Shared:
        """A new store for the work of one fold."""
        return (self.quick or Quick()).shared(candidates, self.threads)

    @contextmanager
    def around(self, model: Any, shared: Shared) -> Iterator[None]:
        """The block within which the model is fitted and scored."""
        with ExitStack() as stack:
            if self.exclusive:
                stack.enter_context(SHARED_GENERATOR)
            if self.accelerated and not ACCELERATING:
                from daskresample.compat.accelerator import accelerate

                accelerate()  # In a worker, for as long as it lives.
            if self.quick is not None:
                stack.enter_context(quick_methods(model, shared))
            stack.enter_context(raising_warnings(self.filters))
            yield


def _filters_that_raise() -> tuple[Any, ...]:
    """The warning filters up to the last that makes an error, since later ones cannot matter."""
    last = max((at for at, entry in enumerate(warnings.filters) if entry[0] == "error"), default=-1)
    return tuple(entry for entry in warnings.filters[: last + 1] if "<locals>" not in repr(entry[2]))


def values_of(batch: Batch, draw: Callable[[int], Any]) -> Partial:
    """The partial that keeps whatever each draw returns."""
    return {"folds": np.fromiter((value for _, value in batch.map(draw)), dtype=object)}


def why_plain(model: Any) -> str:
    """Why a model has no quick fit."""
    return f"no shortcut is known for {type(final_step(model)).__name__}"


@dataclass(frozen=True)
class _EachTask(Evaluator):
    surroundings: Surroundings

    def evaluate(self, data: list[Task], scheme: Count, batch: Batch) -> Partial:
        return values_of(batch, lambda i: self.run(data[i]))

    def run(self, task: Task) -> Any:
        model, others = clone(task.arguments[0]), task.arguments[1:]
        with self.surroundings.around(model, self.surroundings.shared()):
            others = tuple(map(quick_scorer, others)) if self.surroundings.quick else others
            return task.function(model, *others, **task.keywords)


def run_other_tasks(first: Task, tasks: Iterator[Task], settings: Settings, splitter: Any) -> list[Any]:
    """What each task returns."""
    model, found = plain(first.arguments[0]), []
    surroundings, settings = Surroundings.of(model, settings), settings.for_cargo(model, first)
    own_code = holds_users_code([model, splitter]) or any(map(is_users_own, first.arguments[1:]))
    in_order = settings.keeps_order(follows_global_seed(model, splitter), own_code)
    evaluator = _EachTask(replace(surroundings, threads=settings.threads) if in_order else surroundings)
    own_bytes = sum(part.nbytes for part in first.arguments[2:] if hasattr(part, "nbytes"))
    name = (name_of(model) or None) if settings.engine.shortcuts else None
    declined = None if name else why_plain(model)
    # Making a task may draw from NumPy's generator too.
    while some := list(itertools.islice(tasks, 1 if in_order else max(1, _BYTES_AT_ONCE // (own_bytes + 1)))):
        some = [task._replace(arguments=(model, *task.arguments[1:])) for task in some]
        identity = {"procedure": first.function.__name__, "tasks": [task[1:] for task in some]}
        plan = Plan(some, Count(len(some)), evaluator, CONCATENATE, 0, identity, shortcut=name, declined=declined)
        if settings.engine.shortcuts and not in_order:
            with suppress(Decline), capture_warnings():
                solved = SolvedTasks.of(some, evaluator.run)
                plan = replace(plan, evaluator=solved, shortcut=solved.solver.answers.name, declined=None)
        found += settings.values(plan, in_order, varies=not is_seeded() and draws_at_random([model, splitter]))
    return found
