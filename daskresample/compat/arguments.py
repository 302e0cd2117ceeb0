"""Reads where a call is to run, and runs its plans there."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend

from daskresample.compat.report import Report
from daskresample.core.arguments import MAX_DRAWS
from daskresample.core.errors import DrawError
from daskresample.core.plan import Batch, Count, Evaluator, Partial, Plan
from daskresample.engine.execute import execute
from daskresample.engine.graph.nodes import inside_node, threads_per_fit
from daskresample.engine.runtime.serialization import pack
from daskresample.engine.scheduling.placement import local_workers
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.model_parts import own_processes, parts_of

# The engines of the accelerators that are on, the innermost last.
ACCELERATING: list[Engine | None] = []
_VARYING_CALLS: Counter[Any] = Counter()  # How many have finished in this process, by checkpoint.


class Task(NamedTuple):
    """What scikit-learn would have joblib run. The first argument is the model, which is not cloned yet."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]


@dataclass(frozen=True)
class _OneDraw(Evaluator):
    """Gives one draw's value, and the state in which it left NumPy's generator."""

    inner: Evaluator
    draw: int

    def evaluate(self, data: Any, scheme: Count, batch: Batch) -> Partial:
        (value,) = self.inner.evaluate(data, scheme, replace(batch, draws=range(self.draw, self.draw + 1)))["folds"]
        return {"folds": np.fromiter([value, np.random.get_state()], dtype=object)}


@dataclass(frozen=True)
class Settings:
    """Where a call's fits run.

    Attributes:
        engine: ``n_jobs`` counts only where the user's engine names neither a client nor workers.
        in_turn: Whether scikit-learn would run the fits one after another, in this process.
        binding: Whether the call itself asked for other processes, so that what cannot go there is an error.
        unedited: Whether the caller may count on the order of its own code: it chose one worker, or is a plain script.
    """

    engine: Engine
    in_turn: bool
    binding: bool
    unedited: bool
    verbose: int
    report: Report

    @classmethod
    def read(cls, engine: Engine | None, n_jobs: int | None, verbose: int, report: Report) -> Settings:
        """From a call's arguments."""
        workers, given = effective_n_jobs(n_jobs), engine or (ACCELERATING[-1] if ACCELERATING else None)
        chosen = check_engine(given)
        if chosen.on_error == "skip":
            raise ValueError(
                "scikit-learn's functions return every fold, so none can be skipped. Got Engine(on_error='skip'). "
                "Leave that out; error_score says what a failed fold scores."
            )
        if engine is None and inside_node():
            chosen = Engine(shortcuts=chosen.shortcuts)  # The outer call has the cores and the checkpoint.
        told = chosen.client is not None or chosen.workers is not None
        if not told:
            if getattr(get_active_backend()[0], "supports_sharedmem", False):  # joblib's threads, or no pool at all.
                chosen = replace(chosen, workers=1)
            elif n_jobs not in (None, -1):
                chosen = replace(chosen, workers=workers)
        script = bool(ACCELERATING) and engine is None
        unedited = workers == 1 and (chosen.workers == 1 or (script and not told))
        verbose = 0 if script else verbose  # A script's output stays its own.
        chosen = replace(chosen, progress=True) if verbose and not given else chosen
        return cls(chosen, workers == 1, workers > 1 or (told and engine is not None), unedited, verbose, report)

    @property
    def threads(self) -> int:
        """How many threads a fit in the calling thread may use."""
        return threads_per_fit() if inside_node() else local_workers(self.engine)

    def for_cargo(self, models: Any, *cargo: Any) -> Settings:
        """Stay in this process if these could not be sent to another, since some scripts count on that; or if a
        model among them fills the cores with processes of its own, which each worker would start again."""
        if self.engine.client is self.engine.workers is None and any(
            own_processes(part) >= self.threads > 1 for part, _ in parts_of(models)
        ):
            self.report.reasons["the model's own n_jobs takes all the cores, so the fits ran here"] = None
            return replace(self, engine=replace(self.engine, workers=1))
        if not self.binding and self.engine.workers != 1:
            try:
                pack((models, *cargo))
            except TypeError:
                self.report.reasons["the model, scorer or data cannot be pickled, so the fits ran here"] = None
                return replace(self, engine=replace(self.engine, client=None, workers=1, checkpoint=None))
        return self

    def keeps_order(self, draws_at_random: bool, own_code: bool) -> bool:
        """Whether the fits must run in this process, one after another. The report gets the reason."""
        if self.in_turn and draws_at_random:
            reason = "np.random.seed decides the fits, so they ran here in turn: set random_state"
        elif self.unedited and own_code:
            reason = "the fits print, or run the script's own code, so they ran here in turn: pass --workers"
        else:
            return False
        self.report.reasons[reason] = None
        return True

    def values(self, plan: Plan, in_order: bool, varies: bool) -> list[Any]:
        """The value of each draw.

        Args:
            varies: Whether the same call gives other numbers each time. A checkpoint then serves it only once.
        """
        folder = self.engine.checkpoint if varies else None
        if earlier := _VARYING_CALLS[folder]:
            plan = replace(plan, identity={**plan.identity, "call": earlier})
        found = self.run_in_order(plan) if in_order else self.run_as_library(plan)
        _VARYING_CALLS[folder] += folder is not None
        return found

    def run_in_order(self, plan: Plan) -> list[Any]:
        """The value of each draw, where each may depend on those before it."""
        # Only a batch keeps its order.
        here = replace(self, engine=replace(self.engine, client=None, workers=1, batch_size=MAX_DRAWS))
        if self.engine.checkpoint is None:
            return here.run_as_library(plan)
        values = []
        for draw in range(plan.scheme.n_draws):
            identity = {**plan.identity, "draw": draw, "generator": np.random.get_state()}
            own = replace(plan, scheme=Count(1), evaluator=_OneDraw(plan.evaluator, draw), identity=identity)
            value, state = here.run_as_library(own)
            np.random.set_state(state)
            values.append(value)
        return values

    def run(self, plan: Plan) -> Partial:
        """Execute a plan, and with ``verbose`` say on stderr how it went."""
        partial, run = execute([plan], lambda partials, run: (partials[0], run), self.engine)
        if self.verbose:
            print(f"[daskresample] {run}", file=sys.stderr)
        self.report.add(run)
        return partial

    def run_as_library(self, plan: Plan) -> list[Any]:
        """The value of each draw. A draw's error is raised as itself, as scikit-learn does."""
        try:
            return list(self.run(plan)["folds"])
        except DrawError as failed:
            if not failed.traceback:  # The worker died, so there is no error of the model's to raise.
                raise
            error = failed.failure.error
            if error.__traceback__ is None:
                error.__cause__ = RuntimeError(f"The worker's traceback:\n{failed.traceback}")
        raise error
