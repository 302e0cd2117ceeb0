"""Runs scikit-learn's tasks that fit one candidate on one split.

Solvers answer for the candidates that they can. The library's own task runs for the others, with quick methods and
in the order that shares the most work.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from daskresample.compat import global_seed
from daskresample.compat.arguments import Settings, Task
from daskresample.compat.fit_list import Fits, ListedFit
from daskresample.compat.lighter_data import lighter
from daskresample.compat.other_tasks import Surroundings, values_of, why_plain
from daskresample.compat.scorers import is_users_own, only_predicts, quick_scorer
from daskresample.compat.shortcuts import solved_results
from daskresample.core.cache import Cache
from daskresample.core.plan import Batch, Count, Evaluator, Partial, Plan
from daskresample.core.sklearn_adapter import named_scorers, rebound
from daskresample.evaluators.fast_clone import quick_clone
from daskresample.evaluators.model_parts import (
    draws_at_random,
    draws_from_numpy,
    draws_from_shared_state,
    final_step,
    holds_users_code,
    is_librarys,
    parts_of,
)
from daskresample.reducers import CONCATENATE
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.fits.methods import only_reads, takes_shared_rows
from daskresample.shortcuts.fits.pipelines import step_keys
from daskresample.shortcuts.fits.quick import Quick, name_of, paths_of, shared_names, suits_threads
from daskresample.shortcuts.fits.shared import Shared


@dataclass(frozen=True)
class EachPath(Evaluator):
    """A draw is one split of the candidates along a path. It keeps what the library's task returns for each.

    Attributes:
        sharing: The ``step_keys`` of each candidate that is given the very rows that the others get.
        alone: Whether the call has one candidate. A draw then keeps its value, and otherwise a list of them.
    """

    work: Callable[..., Any]
    models: Mapping[int, Any]
    options: Mapping[str, Any]
    splits: Splits
    draws: Sequence[Sequence[ListedFit]]
    surroundings: Surroundings
    sharing: Mapping[int, tuple[int, ...]]
    on_threads: bool
    alone: bool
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
        return found[0] if self.alone else found

    def fit(self, data: tuple[Any, Any], fit: ListedFit, shared: Shared, split: Any) -> Any:
        """What the library's task returns. It is ``None`` if the fit did not draw what was set aside for it."""
        model, work, wrong = quick_clone(self.models[fit.candidate]), self.work, []  # type: ignore[var-annotated]
        options = {**self.options, **(fit.printed or {})}
        if "scorer" in options:
            parameters = options.get("parameters")
            options["parameters"] = _Printed(parameters) if parameters and is_librarys(model) else parameters
            options["scorer"] = quick_scorer(options["scorer"]) if self.surroundings.quick else options["scorer"]
        if self.surroundings.quick:
            shared.steps = self.sharing.get(fit.candidate, ())
            work = _taking_rows(work, shared if fit.candidate in self.sharing else None)
        drawing = global_seed.drawing_from(model, fit.states, wrong) if fit.states else nullcontext()
        with drawing, self.surroundings.around(model, shared):
            found = work(model, *data, train=split[0], test=split[1], **options)
        return None if wrong else found


class _Printed(dict[str, Any]):
    """Parameters that the model has already. The task prints them, and finds nothing in its clone of them to set."""

    def __sklearn_clone__(self) -> dict[str, Any]:
        return {}


def _taking_rows(work: Any, shared: Shared | None) -> Any:
    """The task, with each side's rows taken once for all the candidates that share them."""
    split = work.__globals__["_safe_split"]

    def take(model: Any, X: Any, y: Any, rows: Any, train: Any = None) -> Any:
        def taken() -> Any:
            arrays = (
                type(X) is type(y) is type(rows) is np.ndarray and hasattr(model, "max_depth") and only_reads(model)
            )
            return (X[rows], y[rows]) if arrays else split(model, X, y, rows, train)

        return shared.get(None, "training rows" if train is None else "test rows", (), taken) if shared else taken()

    return rebound(work, _safe_split=take)


def run_fold_fits(first: Task, tasks: Iterator[Task], settings: Settings) -> list[Any]:
    """What each task returns."""
    fits = Fits(first, tasks)
    solved, reasons = solved_results(fits, settings)
    if not fits.foreseen and global_seed.follows_global_seed(fits.models):
        # The steps before a solver draw nothing, but the model's own fit may have.
        seeds = sum(global_seed.seeds_drawn(final_step(fits.models[at]), fits.y) or 0 for at in solved)
        solved = {} if seeds and len(solved) < len(fits.models) else solved
        global_seed.set_aside(seeds * fits.splits.n_draws if solved else 0)
    found = _refit(fits, [fit for fit in fits.each if fit.candidate not in solved], settings, reasons)
    return [solved[fit.candidate][fit.split] if fit.candidate in solved else found[fit[:2]] for fit in fits.each]


def splits_between_fits(first: Task, splitter: Any, settings: Settings) -> bool:
    """Whether the splitter draws from NumPy's generator between fits whose own draws cannot be foreseen."""
    model, y = first.arguments[0], first.arguments[2]
    lazily = "split_progress" not in first.keywords and draws_from_numpy(splitter) and not hasattr(splitter, "shuffle")
    if not (lazily and settings.in_turn and global_seed.is_seeded()):
        return False
    own_code = holds_users_code(model) or is_users_own(first.keywords.get("scorer"))
    return (settings.unedited and own_code) or global_seed.seeds_drawn(model, y) is None


def _refit(fits: Fits, wanted: list[ListedFit], settings: Settings, reasons: Mapping[int, str]) -> dict[Any, Any]:
    """The result of each of these fits, by candidate and split."""
    if not wanted:
        return {}
    options, models = fits.options, {fit.candidate: fits.models[fit.candidate] for fit in wanted}
    surroundings, seeded = Surroundings.of(models, settings), global_seed.follows_global_seed(models)
    own_code = holds_users_code(models) or is_users_own(options.get("scorer"))
    if in_order := settings.keeps_order(seeded and not fits.foreseen, own_code or options.get("verbose", 0) > 1):
        surroundings = replace(surroundings, threads=settings.threads)
    if in_order and own_code:  # It may draw from the generator between the fits.
        fits.forget_draws()
        wanted = [fit._replace(states=None) for fit in wanted]
    # Only where the scorer does no more than ask for predictions can the rows be shared, or take another form.
    predicting = (
        surroundings.quick is not None and only_predicts(options.get("scorer")) and not fits.scores_changed_rows
    )
    if predicting and not options.get("return_estimator"):
        surroundings = replace(surroundings, quick=Quick(only_predicts=True))
    several = len(models) > 1 or len(named_scorers(options.get("scorer")) or ()) > 1
    takers = {at: model for at, model in models.items() if predicting and several and takes_shared_rows(model)}
    paths = paths_of(models) if takers else [[candidate] for candidate in models]
    if in_order and (own_code or not takers or (seeded and not fits.foreseen)):
        draws = [[fit] for fit in wanted]
    else:
        table = {fit[:2]: fit for fit in wanted}
        draws = [[table[at, split] for at in path] for split in range(fits.splits.n_draws) for path in paths]
    data, fitted = lighter(fits, models) if predicting else ((fits.X, fits.y), models)
    on_threads = predicting and not own_code and all(suits_threads(models[at], len(wanted), fits.X) for at, *_ in paths)
    if on_threads and not any(draws_from_shared_state(part) for part, _ in parts_of(models)):
        surroundings = replace(surroundings, exclusive=False)
    sharing, alone = step_keys(takers, seeded=False), len(fits.models) == 1
    evaluator = EachPath(fits.work, fitted, options, fits.splits, draws, surroundings, sharing, on_threads, alone)
    plan = Plan(
        data, Count(len(draws)), evaluator, CONCATENATE, 0, _key(fits, draws, seeded and draws_at_random(models))
    )
    if settings.engine.shortcuts:
        plan = _explained(plan, models, paths if takers and not alone else None, reasons)
    own = settings if on_threads else settings.for_cargo(models, fits.X, fits.y, options)
    values = own.values(plan, in_order, varies=not seeded and draws_at_random(models))
    in_turn = values if alone else itertools.chain.from_iterable(values)
    found = dict(zip((fit[:2] for draw in draws for fit in draw), in_turn, strict=True))
    if any(value is None for value in found.values()):
        fits.forget_draws()
        return _refit(fits, [fit._replace(states=None) for fit in wanted], settings, reasons)
    return found


def _explained(plan: Plan, models: Mapping[int, Any], paths: Any, reasons: Mapping[int, str]) -> Plan:
    """The plan with the names of its quick fits, and the reasons why other models have none."""
    names = shared_names(models, paths) if paths else map(name_of, models.values())
    lasts = {at: final_step(model) for at, model in models.items()}
    slow = [at for at, last in lasts.items() if not (name_of(last) or (paths and takes_shared_rows(last)))]
    declined = "; ".join(dict.fromkeys(reasons.get(at) or why_plain(models[at]) for at in slow))
    return replace(plan, shortcut=", ".join(dict.fromkeys(filter(None, names))) or None, declined=declined or None)


def _key(fits: Fits, draws: Sequence[Sequence[ListedFit]], seeded: bool) -> dict[str, Any]:
    """What decides the results, for a checkpoint's key."""
    key = {"procedure": fits.work.__name__, "model": fits.models[0], "X": fits.X, "y": fits.y, "cv": fits.cv()}
    key |= {"parameters": None} if "scorer" in fits.options else {}
    if len(fits.models) > 1:
        key |= {"model": fits.models, "order": [[fit[:2] for fit in draw] for draw in draws]}
    return key | fits.options | ({"generator": fits.start} if seeded else {})
