"""The evaluator that cross-validates many candidates on the same folds."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from daskresample.core.cache import Cache
from daskresample.core.errors import DrawError, Message
from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.sample import Sample
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fold_predictions import FoldPredictions
from daskresample.reducers import concatenate
from daskresample.schemes.rounds import Round, Rounds
from daskresample.schemes.splits import Splits


class CandidateGroup:
    """Candidates that are evaluated together. Each gets the partial that ``FitPredict`` would give it alone.

    Attributes:
        members: Their positions among all the candidates.
        paths: The sets of those that one fit serves.
        shortcut: The name of the shortcut, if this is one.
        declined: Why it is not.
        threaded: Whether local threads suit it.
        seconds: A rough cost of one member's fold, if one is known without timing.
        max_batch: The most folds that it should take at once, and ``stride`` the fewest.
    """

    members: tuple[int, ...]
    paths: Sequence[Sequence[int]] = ()
    shortcut: str | None = None
    declined: str | None = None
    threaded = False
    seconds: float | None = None
    max_batch: int | None = None
    stride = 1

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
        group_candidates: Groups the candidates of a round. Workers call it as they reach the round.
        first: The first round's groups, if they are made already.
    """

    names: tuple[str, ...]
    candidates: tuple[FitPredict, ...]
    group_candidates: Grouping = ungrouped
    first: tuple[CandidateGroup, ...] = ()
    threaded: bool = False
    _latest: Cache = field(default_factory=lambda: Cache(1), init=False)

    @property
    def seconds(self) -> float | None:
        if not (self.first and all(group.seconds for group in self.first)):
            return None
        return sum((group.seconds or 0) * len(group.members) for group in self.first) / len(self.candidates)

    @property
    def refits(self) -> bool:
        return any(group.seconds is None for group in self.first)

    @property
    def stride(self) -> int:
        """The fewest candidates at a time that cut no path, or as many whole folds as share their work."""
        width, paths = len(self.candidates), [path for group in self.first for path in group.paths]
        if (folds := max((group.stride for group in self.first), default=1)) > 1 and len(self.first) == 1:
            return folds * width
        sizes = (size for size in range(1, width + 1) if width % size == 0)
        return next(size for size in sizes if all(min(path) // size == max(path) // size for path in paths))

    @property
    def max_batch(self) -> int | None:
        return min((group.max_batch * len(self.candidates) for group in self.first if group.max_batch), default=None)

    def evaluate(self, data: Sample, scheme: Rounds, batch: Batch) -> Partial:
        return concatenate([self._evaluate_round(data, scheme, batch, index) for index in scheme.touched(batch.draws)])

    def _evaluate_round(self, data: Sample, scheme: Rounds, batch: Batch, index: int) -> Partial:
        current, start = scheme.rounds[index], scheme.starts[index]
        sample, groups = self._latest.get(index, lambda: self._set_up(data, current, index))
        work: dict[CandidateGroup, dict[int, Batch]] = {}
        for member, folds in scheme.folds(batch.draws, index):
            work.setdefault(groups[member], {})[member] = Batch(folds, partial(self._fail, batch, start, member))
        named: Partial = {}
        for group, batches in work.items():
            for member, found in group.evaluate(sample, current.splits, batches).items():
                named |= {f"{member}/{name}": v + start if name == "folds" else v for name, v in found.items()}
        return named

    def _set_up(self, data: Sample, current: Round, index: int) -> tuple[Sample, Mapping[int, CandidateGroup]]:
        """A round's data, and each candidate's group."""
        sample = current.data(data)
        candidates = [replace(candidate, on_train=()) for candidate in self.candidates] if index else self.candidates
        groups = self.first if self.first and not index else self.group_candidates(candidates, sample, current.splits)
        return sample, {member: group for group in groups for member in group.members}

    def _fail(self, batch: Batch, start: int, member: int, fold: int, error: Exception) -> None:
        try:
            batch.on_failure((start + fold) * len(self.candidates) + member, error)
        except DrawError as stopped:
            remedy = Message(f"That was {self.names[member]!r} on fold {fold}. ", stopped.remedy)
            raise DrawError(stopped.failure, remedy) from stopped.failure.error


def by_candidate(merged: Partial, count: int) -> list[Partial]:
    """Each candidate's own partial, from that of them all."""
    partials: list[Partial] = [{} for _ in range(count)]
    for key, values in merged.items():
        member, name = key.split("/")
        partials[int(member)][name] = values
    return partials


def of_round(whole: Partial, scheme: Rounds, index: int) -> Partial:
    """One round's part of a candidate's partial, with folds numbered from 0."""
    if len(scheme.rounds) == 1 or not whole:
        return whole
    found = FoldPredictions.read(whole) if not index else _without_training(whole)
    return found.between(*scheme.starts[index : index + 2]).partial()


def of_folds(whole: Partial, folds: Any) -> Partial:
    """The part of a candidate's partial that comes from these folds."""
    return _without_training(whole).take(np.flatnonzero(np.isin(whole["folds"], folds))).partial()


def _without_training(whole: Partial) -> FoldPredictions:
    return FoldPredictions.read({name: values for name, values in whole.items() if name != "train_scores"})
