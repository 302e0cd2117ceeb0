"""Candidates that need real fits, but share work within each fold: their first steps, their trees or their rounds."""

from __future__ import annotations

import copy
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from daskresample.core.cache import Cache
from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Partial, Split
from daskresample.core.rows import Array, take
from daskresample.core.sample import Sample
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.evaluators.candidates import CandidateGroup
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.model_parts import final_step
from daskresample.reducers import concatenate
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.evaluators.finished_features import solve_path
from daskresample.shortcuts.fits.methods import only_reads, takes_shared_rows
from daskresample.shortcuts.fits.pipelines import fit_first_steps, step_keys, transformed
from daskresample.shortcuts.fits.quick import Quick, paths_of, shared_names, suits_threads
from daskresample.shortcuts.fits.shared import Shared
from daskresample.shortcuts.grouping import key_of, paths
from daskresample.shortcuts.prepared_columns import ColumnPreparer
from daskresample.shortcuts.registry import MODELS, recognise
from daskresample.shortcuts.verify import agree, differs, release_is_tested

# Nodes run in any order, so a process keeps the shared work of a few folds.
_OPEN_FOLDS = 4


@dataclass
class _Fold:
    """What one thread has made for one fold."""

    shared: Shared
    split: Split
    solved: dict[int, Partial] = field(default_factory=dict)
    served: int = 0


class SharedSteps(CandidateGroup):
    """Those of some candidates that have anything to share."""

    def __init__(
        self, candidates: Mapping[int, FitPredict], sample: Sample, splits: Splits, preparer: ColumnPreparer
    ) -> None:
        whole = {at: each.fitter for at, each in candidates.items() if not (each.on_model or each.fitter.pairwise)}
        models = {at: fitter.template for at, fitter in whole.items() if takes_shared_rows(fitter.template)}
        starts = {
            at: key_of(model.steps[0][1]) if final_step(model) is not model else type(model)
            for at, model in models.items()
        }
        counts = Counter(starts.values())
        models = {at: model for at, model in models.items() if counts[starts[at]] > 1}
        quick = paths_of(models)
        self._steps = step_keys(models, seeded=True)
        self.members = tuple(member for path in quick for member in path)
        # A solver that declined the sample itself would decline each fold too.
        pipelines = {at: model for at, model in models.items() if final_step(model) is not model}
        self._solvers = {at: path for path in paths(pipelines) for at in path if len(path) > 1}
        self._candidates, self._quick, self._open = {}, Quick(only_predicts=True), Cache(_OPEN_FOLDS)
        for at in self.members:
            self._candidates[at] = candidates[at]
            with suppress(Decline):
                self._candidates[at] = replace(candidates[at], fitter=preparer.prepare(whole[at], splits.n_draws))
        if not release_is_tested():
            self._verify(candidates, sample, splits)
        solved = [path for at, path in self._solvers.items() if at == path[0]]
        self.paths = [path for path in quick if len(path) > 1 and path[0] not in self._solvers] + solved
        self.threaded = all(suits_threads(model, len(models) * splits.n_draws, sample.X) for model in models.values())
        names = shared_names(models, [path for path in quick if path[0] not in self._solvers])
        solvers = (recognise(final_step(models[path[0]]), MODELS) for path in solved)
        names += [f"{known.name} path" for known in solvers]
        self.shortcut = ", ".join(dict.fromkeys(names)) or None

    def _verify(self, candidates: Mapping[int, FitPredict], sample: Sample, splits: Splits) -> None:
        """Drop the solvers unless they match real refits."""
        for member in [at for at, path in self._solvers.items() if at in (path[0], path[-1])]:
            try:
                with capture_warnings():
                    found = self._one_fold(sample, splits, member, 0)
                    expected = candidates[member].one_fold(sample, splits.split(0), 0)
            except Exception:
                continue  # The run itself reports a draw that fails.
            if not all(agree(found[name], expected[name], 1e-3) for name in expected):
                name = recognise(final_step(candidates[member].fitter.template), MODELS).name
                self._solvers, self.declined = {}, str(differs(name, 0))
                break
        self._open = Cache(_OPEN_FOLDS)

    def evaluate(self, sample: Sample, splits: Splits, batches: Mapping[int, Batch]) -> dict[int, Partial]:
        parts: dict[int, list[Partial]] = {member: [] for member in batches}
        for fold in sorted({fold for batch in batches.values() for fold in batch.draws}):
            for member in (at for at in self.members if at in batches and fold in batches[at].draws):
                results = batches[member].map(partial(self._one_fold, sample, splits, member), [fold])
                parts[member] += [part for _, part in results]
        return {member: concatenate(found) for member, found in parts.items()}

    def _one_fold(self, sample: Sample, splits: Splits, member: int, draw: int) -> Partial:
        def opened() -> _Fold:
            return _Fold(self._quick.shared(len(self.members)), splits.split(draw))

        fold = self._open.get((draw, threading.get_ident()), opened)
        try:
            if member in self._solvers and member not in fold.solved:
                fold.solved |= self._solve(self._solvers[member], sample, fold, draw)
            return fold.solved.get(member) or self._on_shared_rows(member, fold).one_fold(sample, fold.split, draw)
        finally:
            fold.served += 1
            if fold.served == len(self.members):
                vars(fold).update(vars(opened()))

    def _on_shared_rows(self, member: int, fold: _Fold) -> FitPredict:
        """The candidate, with a fitter that takes each side's features once for all."""
        candidate, shared = self._candidates[member], fold.shared
        fitter: Any = copy.copy(candidate.fitter)
        shared.steps, quick = self._steps[member], replace(self._quick, fold=shared)

        # These must not name the fitter that holds them, or the fold's work would wait for the garbage collector.
        def features(sample: Sample, rows: Array, train: Array) -> Any:
            side = "training" if rows is train else "test"
            made = partial(candidate.fitter.features, sample, rows, train)
            return shared.get(None, f"{side} rows", (type(candidate.fitter), rows), made)

        def through_steps(pipeline: Any, X: Any) -> Any:
            with quick(pipeline):
                return copy.deepcopy(transformed(pipeline, shared, X))

        def target(sample: Sample, train: Array) -> Any:
            return shared.get(None, "target", (), partial(take, sample.y, train))

        fitter.features, fitter.through_steps, fitter.quick = features, through_steps, quick
        if only_reads(fitter.template):
            fitter.target = target
        return replace(candidate, fitter=fitter)

    def _solve(self, path: Sequence[int], sample: Sample, fold: _Fold, draw: int) -> dict[int, Partial]:
        """The partials that the solver vouches for. Refits give the others, or the model's own error."""
        first, (train, test) = self._on_shared_rows(path[0], fold), fold.split
        fitter, found = first.fitter, [{}] * len(path)  # type: ignore[var-annotated]
        with suppress(Decline, ValueError), np.errstate(all="ignore"):
            if fitter.splits_inside:
                raise Decline("a step needs folds of its own")
            pipeline = fitter.fresh(first.seed, draw)
            with fitter.quick(pipeline), fitter.seeded(first.seed, draw):
                X, _ = fit_first_steps(
                    pipeline, fold.shared, fitter.features(sample, train, train), take(sample.y, train)
                )
                sides = [(sample.held_out, test), (sample, train)] if first.on_train else [(sample.held_out, test)]
                predicted = [transformed(pipeline, fold.shared, fitter.features(*side, train)) for side in sides]
            found = solve_path([self._candidates[at] for at in path], sample, fold.split, draw, [X, *predicted])
        return dict(zip(path, found, strict=True))
