"""Runs scikit-learn's tasks that fit one candidate on one split.

Solvers answer for the candidates that they can. The library's own task runs for the others, with quick methods and
in the order that shares the most work.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from daskresample.compat import global_seed
from daskresample.compat.arguments import OTHER_ROWS, Count, Settings, UncheckedSplits
from daskresample.compat.other_tasks import Surroundings, Task, values_of, why_plain
from daskresample.compat.scorers import is_users_own, only_predicts, quick_scorer
from daskresample.compat.shortcuts import solved_results
from daskresample.core.cache import Cache
from daskresample.core.plan import Batch, Evaluator, Partial, Plan
from daskresample.core.sklearn_adapter import count_rows, rebound
from daskresample.evaluators.fast_clone import quick_clone
from daskresample.evaluators.model_parts import draws_from_numpy, final_step, holds_users_code, is_librarys
from daskresample.reducers import CONCATENATE
from daskresample.schemes.leave_one_out import EachRow
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.fits.forests import is_plain_frame
from daskresample.shortcuts.fits.methods import plain, takes_shared_rows
from daskresample.shortcuts.fits.pipelines import step_keys
from daskresample.shortcuts.fits.quick import name_of, paths_of, reads_float32, shared_names, suits_threads
from daskresample.shortcuts.fits.shared import Shared

_PREDICTING = ("train", "test", "fit_params", "method")  # The further arguments of ``_fit_and_predict``.
_OF_EACH_TASK = ("train", "test", "parameters", "split_progress", "candidate_progress", "caller", "callback_ctx")
_MOST_FORESEEN = 20_000  # Each keeps two states of the generator.


class Fit(NamedTuple):
    """One task.

    Attributes:
        printed: The keywords that only the task's printed line needs.
        states: Those of NumPy's generator before and after the fit, if its draws were set aside.
    """

    candidate: int
    split: int
    printed: Mapping[str, Any] | None = None
    states: Any = None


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
        self.each: list[Fit] = []
        self.foreseen, self.start = True, np.random.get_state()
        pairs, n_rows = self._pairs(tasks), count_rows(self.X)
        if _keywords(first)["train"] is OTHER_ROWS:
            self.splits: Splits = EachRow(sum(1 for _ in pairs))
        else:
            self.splits = UncheckedSplits(pairs, n_rows)
        if not self.foreseen:
            self.forget_draws()

    def _pairs(self, tasks: Iterator[Task]) -> Iterator[tuple[Any, Any]]:
        """Each split as it first appears. A search's come again for each candidate, and a curve's in a row."""
        candidates: dict[Any, tuple[int, Any, Any]] = {}
        last, splits, printing = (None, None), -1, self.options.get("verbose", 0) > 1
        for task in tasks:
            named = _keywords(task)
            parameters = named.get("parameters")
            split = named["split_progress"][0] if "split_progress" in named else None
            if split is None:
                split = splits + (named["train"] is not last[0] or named["test"] is not last[1])
            if split > splits:
                last, splits = (named["train"], named["test"]), split
                yield last
            key = named.get("candidate_progress") or (parameters and tuple(map(_identity, parameters.values())))
            if key not in candidates:
                model = self.estimator
                if parameters is not None:
                    model = quick_clone(model).set_params(**clone(parameters, safe=False))
                candidates[key] = len(self.models), global_seed.seeds_drawn(model, self.y), parameters
                self.models.append(model)
            candidate, seeds, _ = candidates[key]
            self.foreseen &= seeds is not None and not (seeds and len(self.each) > _MOST_FORESEEN)
            printed = {name: named[name] for name in _OF_EACH_TASK[2:5] if name in named} if printing else None
            self.each.append(
                Fit(candidate, split, printed, global_seed.set_aside(seeds) if seeds and self.foreseen else None)
            )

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


def _identity(value: Any) -> Any:
    """An array gives a new object each time for the same number."""
    return (
        (type(value), value.tobytes())
        if isinstance(value, np.generic)
        else (type(value), value)
        if type(value) in (int, float)
        else id(value)
    )


@dataclass(frozen=True)
class EachPath(Evaluator):
    """A draw is one split of the candidates along a path. It keeps what the library's task returns for each.

    Attributes:
        sharing: The ``step_keys`` of each candidate that is given the very rows that the others get.
    """

    work: Callable[..., Any]
    models: Sequence[Any]
    options: Mapping[str, Any]
    splits: Splits
    draws: Sequence[Sequence[Fit]]
    surroundings: Surroundings
    sharing: Mapping[int, tuple[int, ...]]
    on_threads: bool
    _open: Cache = field(default_factory=lambda: Cache(64), init=False)

    @property
    def threaded(self) -> bool:
        return self.on_threads

    @property
    def refits(self) -> bool:
        return True

    def evaluate(self, data: tuple[Any, Any], scheme: Count, batch: Batch) -> Partial:
        return values_of(batch, partial(self._draw, data))

    def _draw(self, data: tuple[Any, Any], i: int) -> Any:
        fits = self.draws[i]
        opened: dict[int, Any] = self._open.get(threading.get_ident(), dict)
        if (split := fits[0].split) not in opened:
            opened.clear()
            opened[split] = self.surroundings.shared(len(self.models)), self.splits.split(split)
        found = [self.fit(data, fit, *opened[split]) for fit in fits]
        if i + 1 == len(self.draws) or self.draws[i + 1][0].split != split:
            opened.clear()
        return found if len(self.models) > 1 else found[0]

    def fit(self, data: tuple[Any, Any], fit: Fit, shared: Shared, split: Any) -> Any:
        """What the library's task returns. It is ``None`` if the fit did not draw what was set aside for it."""
        model, work, wrong = quick_clone(self.models[fit.candidate]), self.work, []  # type: ignore[var-annotated]
        options = {**self.options, **(fit.printed or {})}
        if "scorer" in options:
            parameters = options.get("parameters")
            options["parameters"] = _Printed(parameters) if parameters and is_librarys(model) else parameters
            options["scorer"] = quick_scorer(options["scorer"]) if self.surroundings.quick else options["scorer"]
        if fit.candidate in self.sharing:
            work, shared.steps = _sharing_rows(work, shared), self.sharing[fit.candidate]
        drawing = global_seed.drawing_from(model, fit.states, wrong) if fit.states else nullcontext()
        with drawing, self.surroundings.around(model, shared):
            found = work(model, *data, train=split[0], test=split[1], **options)
        return None if wrong else found


class _Printed(dict[str, Any]):
    """Parameters that the model has already. The task prints them, and finds nothing in its clone of them to set."""

    def __sklearn_clone__(self) -> dict[str, Any]:
        return {}


def _sharing_rows(work: Any, shared: Shared) -> Any:
    split = work.__globals__["_safe_split"]

    def take(model: Any, X: Any, y: Any, rows: Any, train: Any = None) -> Any:
        return shared.get(
            None, "training rows" if train is None else "test rows", (), lambda: split(model, X, y, rows, train)
        )

    return rebound(work, _safe_split=take)


def run_fold_fits(first: Task, tasks: Iterator[Task], settings: Settings, splitter: Any) -> list[Any]:
    """What each task returns."""
    model = first.arguments[0]
    if _splits_between_fits(first, splitter, settings):
        surroundings = replace(Surroundings.of(model, settings), threads=settings.threads)
        return [_at_once(task, surroundings) for task in tasks]
    fits = Fits(first, tasks)
    solved, reasons = solved_results(fits, settings)
    if not fits.foreseen and global_seed.follows_global_seed(fits.models):
        # The steps before a solver draw nothing, but the model's own fit may have.
        seeds = sum(global_seed.seeds_drawn(final_step(fits.models[at]), fits.y) or 0 for at in solved)
        solved = {} if seeds and len(solved) < len(fits.models) else solved
        global_seed.set_aside(seeds * fits.splits.n_draws * bool(solved))
    found = _refit(fits, [fit for fit in fits.each if fit.candidate not in solved], settings, reasons)
    return [solved[fit.candidate][fit.split] if fit.candidate in solved else found[fit[:2]] for fit in fits.each]


def _splits_between_fits(first: Task, splitter: Any, settings: Settings) -> bool:
    """Whether the splitter draws from NumPy's generator between fits whose own draws cannot be foreseen."""
    model, y = first.arguments[0], first.arguments[2]
    lazily = "split_progress" not in first.keywords and draws_from_numpy(splitter) and not hasattr(splitter, "shuffle")
    return (
        lazily
        and settings.in_turn
        and global_seed.follows_global_seed(model)
        and global_seed.seeds_drawn(model, y) is None
    )


def _at_once(task: Task, surroundings: Surroundings) -> Any:
    with surroundings.around(model := clone(task.arguments[0]), surroundings.shared()):
        return task.function(model, *task.arguments[1:], **task.keywords)


def _refit(fits: Fits, wanted: list[Fit], settings: Settings, reasons: Mapping[int, str]) -> dict[Any, Any]:
    """The result of each of these fits, by candidate and split."""
    if not wanted:
        return {}
    models = {fit.candidate: fits.models[fit.candidate] for fit in wanted}
    surroundings, options = Surroundings.of(list(models.values()), settings), fits.options
    seeded, quick = global_seed.follows_global_seed(list(models.values())), surroundings.quick is not None
    paths = paths_of(models) if quick and len(models) > 1 else [[candidate] for candidate in models]
    own_code = holds_users_code(list(models.values())) or is_users_own(options.get("scorer"))
    unforeseen = seeded and not fits.foreseen
    if in_order := settings.keeps_order(unforeseen, own_code or options.get("verbose", 0) > 1):
        surroundings = replace(surroundings, threads=settings.threads)
    if in_order and (unforeseen or not any(map(takes_shared_rows, models.values()))):
        draws = [[fit] for fit in wanted]
    else:
        table = {fit[:2]: fit for fit in wanted}
        draws = [
            [table[candidate, split] for candidate in path] for split in range(fits.splits.n_draws) for path in paths
        ]
    predicting = quick and only_predicts(options.get("scorer"))
    takers = {at: model for at, model in models.items() if predicting and len(models) > 1 and takes_shared_rows(model)}
    sharing = step_keys(takers, seeded=False)
    on_threads = predicting and not own_code and all(suits_threads(models[path[0]], len(wanted)) for path in paths)
    evaluator = EachPath(fits.work, fits.models, options, fits.splits, draws, surroundings, sharing, on_threads)
    names = shared_names(models, paths) if sharing else [name_of(model) for model in models.values() if quick]
    slow = [at for at, model in models.items() if not (quick and (at in sharing or name_of(final_step(model))))]
    declined = "; ".join(dict.fromkeys(reasons.get(at) or why_plain(models[at], settings) for at in slow))
    plan = Plan(
        _bare(fits, models) if predicting else (fits.X, fits.y),
        Count(len(draws)),
        evaluator,
        CONCATENATE,
        0,
        _key(fits, draws, seeded),
    )
    plan = replace(plan, shortcut=", ".join(dict.fromkeys(filter(None, names))) or None, declined=declined or None)
    own = settings if on_threads else settings.for_cargo(fits.X, fits.y, models, options)
    values = own.run_in_order(plan) if in_order else own.run_as_library(plan)
    values = values if len(fits.models) > 1 else [[value] for value in values]
    found = {
        fit[:2]: value for draw, own in zip(draws, values, strict=True) for fit, value in zip(draw, own, strict=True)
    }
    if any(value is None for value in found.values()):
        fits.forget_draws()
        return _refit(fits, [fit._replace(states=None) for fit in wanted], settings, reasons)
    return found


def _bare(fits: Fits, models: Mapping[int, Any]) -> tuple[Any, Any]:
    """The data as arrays, if the models would make them so for each fit, and nobody will ask them for names."""
    X, y = fits.X, fits.y
    if fits.options.get("return_estimator") or not is_plain_frame(X) or not X.columns.is_unique:
        return X, y
    if set(map(type, X.columns)) not in ({str}, {int}) or not all(reads_float32(model, X) for model in models.values()):
        return X, y
    numbers = type(y) is pd.Series and isinstance(y.dtype, np.dtype)
    return np.ascontiguousarray(X.to_numpy(np.float32)), y.to_numpy() if numbers else y


def _key(fits: Fits, draws: Sequence[Sequence[Fit]], seeded: bool) -> dict[str, Any]:
    """What decides the results, for a checkpoint's key."""
    key = {"procedure": fits.work.__name__, "model": fits.models[0], "X": fits.X, "y": fits.y, "cv": fits.cv()}
    key |= {"parameters": None} if "scorer" in fits.options else {}
    if len(fits.models) > 1:
        key |= {"model": fits.models, "order": [[fit[:2] for fit in draw] for draw in draws]}
    return key | fits.options | ({"generator": fits.start} if seeded else {})
