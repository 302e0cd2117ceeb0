"""Finds what candidates have in common, from their types and parameters alone."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from daskresample.core.errors import Decline
from daskresample.engine.checkpoints.fingerprint import fingerprint
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.shortcuts.cross_validation.table import SHORTCUTS, recognise, steps_of
from daskresample.shortcuts.paths.table import PATHS, Path

# A fingerprint for each step of a pipeline but the last.
Heads = tuple[str, ...]


class Family(NamedTuple):
    """Candidates that differ only in the parameter of a path, with each one's value of it."""

    path: Path
    members: dict[int, Any]

    def among(self, members: Collection[int]) -> Family:
        """The family of those members only."""
        return Family(self.path, {at: value for at, value in self.members.items() if at in members})


def heads_of(candidate: FitPredict) -> Heads:
    """The steps that could be fitted apart from the rest. A scorer of the model itself needs it whole."""
    model = candidate.fitter.template
    if type(model).__name__ != "Pipeline" or candidate.on_model or candidate.fitter.pairwise:
        return ()
    try:
        steps_of(model)
    except Decline:
        return ()
    return tuple(fingerprint(step) for _, step in model.steps[:-1])


def last_of(candidate: FitPredict, heads: Heads) -> Any:
    """What follows the heads."""
    return candidate.fitter.template.steps[-1][1] if heads else candidate.fitter.template


def families(candidates: Sequence[FitPredict], heads: Sequence[Heads]) -> list[Family]:
    """The families of two or more."""
    found: dict[Any, Family] = {}
    for at, candidate in enumerate(candidates):
        last = last_of(candidate, heads[at])
        path = PATHS.get(type(last).__name__)
        if path is None or candidate.on_model or candidate.fitter.pairwise:
            continue
        try:
            recognise(last, SHORTCUTS)
        except Decline:
            continue
        others = dict(vars(last))
        if isinstance(value := others.pop(path.parameter), numbers.Real):
            found.setdefault((heads[at], type(last), repr(others)), Family(path, {})).members[at] = value
    return [family for family in found.values() if len(family.members) > 1]


def shared_depths(heads: Mapping[int, Heads], related: Sequence[Family]) -> dict[int, int]:
    """How many first steps each candidate shares with another, for those that share steps or have a family."""
    counts = Counter(steps[: depth + 1] for steps in heads.values() for depth in range(len(steps)))
    depths = {at: sum(counts[steps[: depth + 1]] > 1 for depth in range(len(steps))) for at, steps in heads.items()}
    return {at: depth for at, depth in depths.items() if depth or any(at in family.members for family in related)}
