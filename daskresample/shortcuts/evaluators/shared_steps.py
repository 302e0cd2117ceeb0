"""Candidates that need real fits, but share their first steps, or one fit for a whole path, within each fold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from daskresample.core.cache import Cache
from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Partial
from daskresample.core.sample import Sample
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.evaluators.candidates import CandidateGroup
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.reducers import concatenate
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.evaluators.stages import Stage
from daskresample.shortcuts.grouping import key_of, paths
from daskresample.shortcuts.prepared_columns import ColumnPreparer
from daskresample.shortcuts.registry import MODELS, STAGED, Known, recognise, steps_of
from daskresample.shortcuts.verify import agree, differs, release_is_tested

# Nodes run in any order, so a process keeps the shared work of a few folds.
_OPEN_FOLDS = 4


class SharedSteps(CandidateGroup):
    """Those of some candidates that have anything to share."""

    def __init__(
        self, candidates: Mapping[int, FitPredict], sample: Sample, splits: Splits, preparer: ColumnPreparer
    ) -> None:
        whole = {at: each for at, each in candidates.items() if not (each.on_model or each.fitter.pairwise)}
        self._steps = {at: _first_steps(each.fitter.template) for at, each in whole.items()}
        self._paths: dict[int, tuple[Known, list[int]]] = {}
        for registry in (MODELS, STAGED):
            for members in paths({at: each.fitter.template for at, each in whole.items()}, registry):
                with suppress(Decline):
                    known = recognise(self._last(whole[members[0]], members[0]), registry)
                    self._paths |= dict.fromkeys(members, (known, members)) if len(members) > 1 else {}
        counts = Counter(steps[: depth + 1] for steps in self._steps.values() for depth in range(len(steps)))
        depths = {at: sum(counts[s[: depth + 1]] > 1 for depth in range(len(s))) for at, s in self._steps.items()}
        self._paths = {at: path for at, path in self._paths.items() if depths[at] == len(self._steps[at])}
        # A solver that declined the sample itself would decline each fold too.
        self._paths = {at: path for at, path in self._paths.items() if depths[at] or path[0].staged}
        self._depths = {at: depth for at, depth in depths.items() if depth or at in self._paths}
        self.members, self._candidates = tuple(self._depths), {at: whole[at] for at in self._depths}
        for at, candidate in self._candidates.items():
            with suppress(Decline):
                self._candidates[at] = replace(candidate, fitter=preparer.prepare(candidate.fitter, splits.n_draws))
        self._open = Cache(_OPEN_FOLDS)
        if not release_is_tested():
            self._verify(candidates, sample, splits)
        self.paths = [members for member, (_, members) in self._paths.items() if member == members[0]]
        # An iterative model's solver is tried on each fold, and often declines what unknown steps give.
        names = [f"{known.name} path" for known, _ in self._paths.values() if not _iterates(known)]
        self.shortcut = ", ".join(dict.fromkeys(["shared steps"] * any(self._depths.values()) + names)) or None

    def _last(self, candidate: FitPredict, member: int) -> Any:
        model = candidate.fitter.template
        return model.steps[-1][1] if self._steps[member] else model

    def _verify(self, candidates: Mapping[int, FitPredict], sample: Sample, splits: Splits) -> None:
        """Drop the paths unless they match real refits."""
        for known, members in {members[0]: (known, members) for known, members in self._paths.values()}.values():
            for member in (members[0], members[-1]):
                try:
                    with capture_warnings():
                        found = self._one_fold(sample, splits, member, 0)
                        expected = candidates[member].one_fold(sample, splits.split(0), 0)
                except Exception:
                    continue  # The run itself reports a draw that fails.
                tolerance = 0.05 if _iterates(known) else 1e-6
                numbers = [name for name, values in expected.items() if tolerance < 0.05 or values.dtype.kind == "f"]
                if not all(agree(found[name], expected[name], tolerance) for name in numbers):
                    self._paths, self.declined, self._open = {}, str(differs(known.name, 0)), Cache(_OPEN_FOLDS)
                    return

    def evaluate(self, sample: Sample, splits: Splits, batches: Mapping[int, Batch]) -> dict[int, Partial]:
        parts: dict[int, list[Partial]] = {member: [] for member in batches}
        for fold, member in sorted((fold, member) for member, batch in batches.items() for fold in batch.draws):
            results = batches[member].map(partial(self._one_fold, sample, splits, member), [fold])
            parts[member] += [part for _, part in results]
        return {member: concatenate(found) for member, found in parts.items()}

    def _one_fold(self, sample: Sample, splits: Splits, member: int, fold: int) -> Partial:
        shared: dict[Hashable, Any] = self._open.get(fold, dict)
        try:
            return self._from_shared(shared, sample, splits, member, fold)
        finally:
            shared.setdefault("served", set()).add(member)
            if len(shared["served"]) == len(self.members):
                shared.clear()

    def _from_shared(
        self, shared: dict[Hashable, Any], sample: Sample, splits: Splits, member: int, fold: int
    ) -> Partial:
        candidate, steps = self._candidates[member], self._steps[member][: self._depths[member]]
        if steps[:1] not in shared:
            stage = Stage.start(candidate, sample, splits.split(fold), fold)
            shared[steps[:1]] = stage.after(candidate, 0) if steps else stage
        for depth in range(1, len(steps)):
            if steps[: depth + 1] not in shared:
                shared[steps[: depth + 1]] = shared[steps[:depth]].after(candidate, depth)
        if member in self._paths:
            known, members = self._paths[member]
            if members[0] not in shared:
                shared[members[0]] = self._whole_path(shared[steps], known, members)
            if found := shared[members[0]].get(member):
                return found
        return shared[steps].finish(candidate, len(steps))

    def _whole_path(self, stage: Stage, known: Known, members: Sequence[int]) -> dict[int, Partial]:
        """The partials that one fit vouches for. Refits give the others, or the model's own error."""
        candidates = [self._candidates[at] for at in members]
        estimators = [self._last(each, at) for each, at in zip(candidates, members, strict=True)]
        try:
            with np.errstate(all="ignore"):
                if known.staged:
                    found = stage.by_stages(
                        known.load()(estimators, known.path), candidates, len(self._steps[members[0]])
                    )
                else:
                    found = stage.by_solver(estimators, candidates)
        except (Decline, ValueError):
            return {}
        return dict(zip(members, found, strict=True))


def _iterates(known: Known) -> bool:
    return bool(getattr(known.load(), "converged", None))


def _first_steps(model: Any) -> tuple[Hashable, ...]:
    """A key for each step of a pipeline but the last."""
    try:
        return tuple(key_of(step) for _, step in model.steps[:-1]) if steps_of(model)[0] is not model else ()
    except (Decline, IndexError):
        return ()
