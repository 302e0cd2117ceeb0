"""Candidates that share work within each fold: their first steps, and a family's search or decomposition."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.errors import Decline, warn
from daskresample.core.plan import Batch, Partial
from daskresample.core.sample import Sample
from daskresample.evaluators.candidates import CandidateGroup, Latest
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.metrics.measure import Scored
from daskresample.reducers import concatenate
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.cross_validation.case import read_case
from daskresample.shortcuts.cross_validation.guard import release_is_tested
from daskresample.shortcuts.paths.kinship import Family, Heads, last_of
from daskresample.shortcuts.paths.stages import Stage
from daskresample.shortcuts.paths.table import FoldPath

_FEW_CELLS = 50_000
_OPEN_FOLDS = 4


class _Fitted(NamedTuple):
    """A family's path on one fold, with its shared work on the test rows and perhaps the training rows."""

    path: FoldPath
    sides: list[Any]


class FoldTeam(CandidateGroup):
    """A process keeps a fold's shared work between batches, so it is done once for all the members it evaluates.

    Args:
        depths: How many first steps each member shares.
        cells: How many values ``X`` holds, or 0 if that is not known.
    """

    def __init__(
        self,
        depths: Mapping[int, int],
        heads: Sequence[Heads],
        related: Sequence[Family],
        candidates: Sequence[FitPredict],
        cells: int,
    ) -> None:
        self.members, self._depths, self._heads, self._entrants = tuple(depths), depths, heads, candidates
        self._families = {member: family for family in related for member in family.members}
        self._open: Latest[dict[int, tuple[dict[Any, Any], set[int]]]] = Latest()
        if 0 < cells <= _FEW_CELLS and not any(depths.values()):
            # Timing a fold's first member, which does the shared work, would make the others look costly.
            self.seconds = 5e-5 + cells * 1e-9

    @property
    def shortcut(self) -> str | None:  # type: ignore[override]
        names = [family.path.name for family in self._families.values()]
        return ", ".join(dict.fromkeys(["shared steps"] * any(self._depths.values()) + names)) or None

    def checked(self, sample: Sample, splits: Splits) -> FoldTeam:
        """Itself; under an untested release of scikit-learn, without its paths unless they match real refits."""
        if release_is_tested():
            return self
        for member in {next(iter(family.members)) for family in self._families.values()}:
            with suppress(Exception):  # The run itself reports a draw that fails.
                found = self._one_fold(sample, splits, member, 0)
                if not _agree(found, self._entrants[member].one_fold(sample, splits.split(0), 0)):
                    break
        else:
            return self
        warn("Candidates are being refitted, because a path differs from a real refit. Please report this.")
        self._families, self.declined = {}, "a path differs from a real refit"
        return self

    def evaluate(self, sample: Sample, splits: Splits, batches: Mapping[int, Batch]) -> dict[int, Partial]:
        parts: dict[int, list[Partial]] = {member: [] for member in batches}
        for fold, member in sorted((fold, member) for member, batch in batches.items() for fold in batch.draws):
            results = batches[member].map(partial(self._one_fold, sample, splits, member), [fold])
            parts[member] += [part for _, part in results]
        return {member: concatenate(found) for member, found in parts.items()}

    def _shared(self, fold: int, member: int) -> dict[Any, Any]:
        """A fold's shared work. Nodes run in any order, so a few folds stay open until their last member comes."""
        folds = self._open.get(None, dict)
        shared, served = folds.pop(fold, ({}, set()))
        served.add(member)
        if len(served) < len(self.members):
            folds[fold] = shared, served
        for stale in list(folds)[:-_OPEN_FOLDS]:
            folds.pop(stale, None)
        return shared

    def _one_fold(self, sample: Sample, splits: Splits, member: int, fold: int) -> Partial:
        shared, candidate, heads = self._shared(fold, member), self._entrants[member], self._heads[member]
        if () not in shared:
            shared[()] = Stage.start(sample, splits.split(fold), fold, scored=bool(candidate.on_train))
        for depth in range(self._depths[member]):
            if heads[: depth + 1] not in shared:
                shared[heads[: depth + 1]] = shared[heads[:depth]].after(candidate, depth)
        stage: Stage = shared[heads[: self._depths[member]]]
        if (family := self._families.get(member)) is not None:
            with np.errstate(all="ignore"), suppress(Decline):
                if (eldest := next(iter(family.members))) not in shared:
                    shared[eldest] = _fit_path(family, candidate, heads, stage)
                return _from_path(shared[eldest], family.members[member], candidate, stage)
        return stage.finish(candidate, self._depths[member])


def _fit_path(family: Family, candidate: FitPredict, heads: Heads, stage: Stage) -> _Fitted | None:
    fitter = copy.copy(candidate.fitter)
    fitter.template = last_of(candidate, heads)
    try:
        path = family.path.by_fold(read_case(fitter, stage.rows, one_row=False), family.members)
        sides = [replace(stage.rows, X=X) for X in (stage.tested, stage.trained) if X is not None]
        return _Fitted(path, [path.prepare(read_case(fitter, side).features) for side in sides])
    except (Decline, ValueError):  # Refits then give the answer, or the model's own error.
        return None


def _from_path(fitted: _Fitted | None, value: Any, candidate: FitPredict, stage: Stage) -> Partial:
    answers = [] if fitted is None else [fitted.path.answer(side, value) for side in fitted.sides]
    if not (answers and all(answer.sure.all() for answer in answers)):
        raise Decline("the path cannot vouch for this fold")
    test, rows = stage.split.test, stage.rows
    found = {"folds": np.array([stage.draw]), "sizes": np.array([len(test)]), "rows": test}
    found |= {response: answers[0].responses[response] for response in candidate.responses}
    if candidate.on_train:
        scored = partial(Scored, rows.target, weights=rows.weights, classes=candidate.fitter.classes)
        found["train_scores"] = np.array(
            [[m.score(scored(answers[1].responses[m.response])) for m in candidate.on_train]]
        )
    return found


def _agree(found: Partial, expected: Partial) -> bool:
    return all(
        np.allclose(found[name], values, atol=1e-6 * np.abs(values).max())
        if values.dtype.kind == "f"
        else np.array_equal(found[name], values)
        for name, values in expected.items()
    )
