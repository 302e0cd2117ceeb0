"""Puts candidates into groups that share work: solvers' paths first, then steps shared between real fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from daskresample.core.plan import Batch, Partial
from daskresample.core.sample import Sample
from daskresample.evaluators.candidates import CandidateGroup, SingleCandidate
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.evaluators.base import MOST_DOUBT_ON_THREADS
from daskresample.shortcuts.evaluators.folds import FoldBlock, for_refits, most_folds, solve_folds
from daskresample.shortcuts.evaluators.shared_steps import SharedSteps
from daskresample.shortcuts.fits.quick import faster_fitter
from daskresample.shortcuts.prepared_columns import ColumnPreparer
from daskresample.shortcuts.problem import Answers
from daskresample.shortcuts.verify import verified_paths

# Each batch costs something per member, so a group that takes less time than this is best run as one.
_WORTH_THREADS = 0.02


class SolvedCandidates(CandidateGroup):
    """The candidates that solvers serve. They meet the same block of draws, so common steps run once."""

    def __init__(
        self, solved: Sequence[tuple[list[int], Answers, float]], candidates: Sequence[FitPredict], splits: Splits
    ) -> None:
        self._paths = [
            (members, answers, for_refits([candidates[at] for at in members], answers, splits))
            for members, answers, _ in solved
        ]
        self.members = tuple(member for members, _, _ in solved for member in members)
        self.paths = [self.members]
        self.shortcut = ", ".join(dict.fromkeys(answers.name for _, answers, _ in solved))
        self.max_batch = min(min(answers.block, most_folds(answers, own[0])) for _, answers, own in self._paths)
        self.stride = min(self.max_batch, max(answers.traits.stride for _, answers, _ in solved))
        if max(doubt for _, _, doubt in solved) <= MOST_DOUBT_ON_THREADS:
            seconds = sum(answers.traits.seconds for _, answers, _ in solved)
            self.threaded = True
            self.seconds = seconds / len(self.members) * (1 if seconds * splits.n_draws > _WORTH_THREADS else 0.1)

    def evaluate(self, sample: Sample, splits: Splits, batches: Mapping[int, Batch]) -> dict[int, Partial]:
        span = range(min(b.draws.start for b in batches.values()), max(b.draws.stop for b in batches.values()))
        blocks: dict[Data, FoldBlock] = {}
        partials: dict[int, Partial] = {}
        for members, answers, plains in self._paths:
            if any(member in batches for member in members):
                if answers.data not in blocks:
                    blocks[answers.data] = FoldBlock(answers.data, splits, span, bool(plains[0].on_train))
                found = blocks[answers.data].partials(answers, plains, sample, [batches.get(at) for at in members])
                partials.update(zip(members, found, strict=True))
        return {member: partials[member] for member in batches}


def solved_candidates(
    candidates: Sequence[FitPredict], sample: Sample, splits: Splits, declined: dict[int, str]
) -> SolvedCandidates | None:
    """The candidates that solvers serve, if there are any. ``declined`` gets the others' reasons."""
    data = Data(sample, candidates[0].fitter)
    fitters = {member: candidate.fitter for member, candidate in enumerate(candidates)}
    solved = list(
        verified_paths(fitters, lambda own: solve_folds([candidates[at] for at in own], data, splits), declined)
    )
    return SolvedCandidates(solved, candidates, splits) if solved else None


def group_candidates(candidates: Sequence[FitPredict], sample: Sample, splits: Splits) -> list[CandidateGroup]:
    """Put each candidate in the first group that takes it."""
    declined: dict[int, str] = {}
    groups: list[CandidateGroup] = list(filter(None, [solved_candidates(candidates, sample, splits, declined)]))
    others, preparer = {member: candidates[member] for member in sorted(declined)}, ColumnPreparer(sample)
    shared = SharedSteps(others, sample, splits, preparer)
    if shared.members:
        groups.append(shared)
    for member in others.keys() - set(shared.members):
        candidate = others[member]
        own = None if candidate.on_model else preparer
        fitter, name = faster_fitter(candidate.fitter, sample.X, splits.n_draws, own)
        groups.append(
            SingleCandidate(member, replace(candidate, fitter=fitter), name, None if name else declined[member])
        )
    return groups
