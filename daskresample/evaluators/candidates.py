"""The evaluator that cross-validates many candidates on the same folds."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from daskresample.core.errors import DrawError
from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.sample import Sample
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.reducers import concatenate
from daskresample.schemes.rounds import Round, Rounds
from daskresample.schemes.splits import Splits

T = TypeVar("T")
_PER_FOLD = ("folds", "sizes", "model_scores")


class Latest(Generic[T]):
    """Keeps the value made for the latest key, for the next batch in this process. It travels empty."""

    def __init__(self) -> None:
        self._held: tuple[Hashable, T] | None = None

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        held = self._held
        if held is None or held[0] != key:
            held = self._held = key, make()
        return held[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Latest, ()


class CandidateGroup:
    """Candidates that are evaluated together. Each gets the partial that ``FitPredict`` would give it alone.

    Attributes:
        members: Their positions among all the candidates.
        shortcut: The name of the shortcut, if this is one.
        declined: Why it is not.
        threaded: Whether local threads suit it.
        seconds: A rough cost of one member's fold, if one is known without timing.
        max_batch: The most folds that it should take at once.
    """

    members: tuple[int, ...]
    shortcut: str | None = None
    declined: str | None = None
    threaded = False
    seconds: float | None = None
    max_batch: int | None = None

    def evaluate(self, sample: Sample, splits: Splits, batches: Mapping[int, Batch]) -> dict[int, Partial]:
        """The partial of each member that has a batch of folds."""
        raise NotImplementedError


class SingleCandidate(CandidateGroup):
    """One candidate with an evaluator of its own."""

    def __init__(self, member: int, evaluator: Evaluator, shortcut: str | None = None, declined: str | None = None):
        self.members, self._evaluator, self.shortcut, self.declined = (member,), evaluator, shortcut, declined
        self.threaded, self.seconds, self.max_batch = evaluator.threaded, evaluator.seconds, evaluator.max_batch

    def evaluate(self, sample: Sample, splits: Splits, batches: Mapping[int, Batch]) -> dict[int, Partial]:
        return {member: self._evaluator.evaluate(sample, splits, batch) for member, batch in batches.items()}


Grouping = Callable[[Sequence[FitPredict], Sample, Splits], list[CandidateGroup]]


def ungrouped(candidates: Sequence[FitPredict], sample: Sample, splits: Splits) -> list[CandidateGroup]:
    """Every candidate refitted on its own."""
    return [SingleCandidate(member, candidate) for member, candidate in enumerate(candidates)]


@dataclass(frozen=True)
class CandidateEvaluator(Evaluator):
    """Evaluates each candidate on each fold of each round. Only the first round takes training scores.

    Its partial holds each candidate's ``FitPredict`` partial, under names such as ``"3/label"``.

    Attributes:
        team_up: Groups the candidates of a round. Workers call it as they reach the round.
        first: The first round's teams, if they are made already.
    """

    names: tuple[str, ...]
    candidates: tuple[FitPredict, ...]
    group_candidates: Grouping = ungrouped
    first: tuple[CandidateGroup, ...] = ()
    _latest: Latest[tuple[Sample, Mapping[int, CandidateGroup]]] = field(default_factory=Latest, init=False)

    @property
    def seconds(self) -> float | None:
        if not (self.first and all(team.seconds for team in self.first)):
            return None
        return sum((team.seconds or 0) * len(team.members) for team in self.first) / len(self.candidates)

    @property
    def max_batch(self) -> int | None:
        return min((team.max_batch * len(self.candidates) for team in self.first if team.max_batch), default=None)

    def evaluate(self, data: Sample, scheme: Rounds, batch: Batch) -> Partial:
        return concatenate([self._play(data, scheme, batch, index) for index in scheme.touched(batch.draws)])

    def _play(self, data: Sample, scheme: Rounds, batch: Batch, index: int) -> Partial:
        current, start = scheme.rounds[index], scheme.starts[index]
        sample, teams = self._latest.get(index, lambda: self._set_up(data, current, index))
        work: dict[CandidateGroup, dict[int, Batch]] = {}
        for member, folds in scheme.folds(batch.draws, index):
            work.setdefault(teams[member], {})[member] = Batch(folds, partial(self._fail, batch, start, member))
        named: Partial = {}
        for team, batches in work.items():
            for member, found in team.evaluate(sample, current.splits, batches).items():
                named |= {f"{member}/{name}": v + start if name == "folds" else v for name, v in found.items()}
        return named

    def _set_up(self, data: Sample, current: Round, index: int) -> tuple[Sample, Mapping[int, CandidateGroup]]:
        """A round's data, and each candidate's team."""
        sample = current.data(data)
        candidates = [replace(candidate, on_train=()) for candidate in self.candidates] if index else self.candidates
        teams = self.first if self.first and not index else self.group_candidates(candidates, sample, current.splits)
        return sample, {member: team for team in teams for member in team.members}

    def _fail(self, batch: Batch, start: int, member: int, fold: int, error: Exception) -> None:
        try:
            batch.on_failure((start + fold) * len(self.candidates) + member, error)
        except DrawError as stopped:
            remedy = f"That was {self.names[member]!r} on fold {fold}. {stopped.remedy}"
            raise DrawError(stopped.failure, remedy) from stopped.failure.error


class ThreadedCandidateEvaluator(CandidateEvaluator):
    """A contest of one round, in which every team suits threads."""

    threaded = True


def by_candidate(merged: Partial, count: int) -> list[Partial]:
    """Each candidate's own partial, from a contest's."""
    partials: list[Partial] = [{} for _ in range(count)]
    for key, values in merged.items():
        member, name = key.split("/")
        partials[int(member)][name] = values
    return partials


def of_round(whole: Partial, scheme: Rounds, index: int) -> Partial:
    """One round's part of a candidate's partial, with folds numbered from 0."""
    if len(scheme.rounds) == 1 or not whole:
        return whole
    start = scheme.starts[index]
    low, high = np.searchsorted(whole["folds"], scheme.starts[index : index + 2])
    rows = slice(whole["sizes"][:low].sum(), whole["sizes"][:high].sum())
    part = _cut(whole, slice(low, high), rows, training=not index)
    return {**part, "folds": part["folds"] - start} if high > low else {}


def of_folds(whole: Partial, folds: Any) -> Partial:
    """The part of a candidate's partial that comes from these folds."""
    kept = np.isin(whole["folds"], folds)
    return _cut(whole, kept, np.repeat(kept, whole["sizes"]), training=False)


def _cut(whole: Partial, folds: Any, rows: Any, training: bool) -> Partial:
    return {
        name: values[folds if name in (*_PER_FOLD, "train_scores") else rows]
        for name, values in whole.items()
        if training or name != "train_scores"
    }
