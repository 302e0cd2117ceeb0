"""Work that candidates share: a path of parameter values from one search or decomposition, and pipeline steps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.plan import Plan
from daskresample.core.sample import Sample
from daskresample.evaluators.candidates import (
    CandidateEvaluator,
    CandidateGroup,
    SingleCandidate,
    ThreadedCandidateEvaluator,
    ungrouped,
)
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.reducers import CONCATENATE
from daskresample.schemes.rounds import Rounds
from daskresample.schemes.splits import Splits
from daskresample.shortcuts import cross_validation
from daskresample.shortcuts.paths.by_fold import FoldTeam
from daskresample.shortcuts.paths.by_row import RowTeam
from daskresample.shortcuts.paths.kinship import families, heads_of, shared_depths


def accelerate(plan: Plan) -> Plan:
    """Return a contest's plan with faster teams, or raise ``Decline``."""
    evaluator, scheme = plan.evaluator, plan.scheme
    assert isinstance(evaluator, CandidateEvaluator) and isinstance(scheme, Rounds)
    teams = group_candidates(evaluator.candidates, plan.data, scheme.rounds[0].splits)
    names = ", ".join(dict.fromkeys(team.shortcut for team in teams if team.shortcut))
    declined = "; ".join(list(dict.fromkeys(team.declined for team in teams if team.declined))[:3])
    alone = len(scheme.rounds) == 1
    if alone and not names:
        raise Decline(declined)
    kind = ThreadedCandidateEvaluator if alone and all(team.threaded for team in teams) else CandidateEvaluator
    fast = kind(evaluator.names, evaluator.candidates, group_candidates, tuple(teams))
    return replace(plan, evaluator=fast, shortcut=names or None, declined=None if names else declined)


def group_candidates(candidates: Sequence[FitPredict], sample: Sample, splits: Splits) -> list[CandidateGroup]:
    """Put each candidate in the first that takes it: a path over rows, its own shortcut, work shared by fold."""
    classes = candidates[0].fitter.classes
    if classes is not None and len(np.unique(sample.target)) < len(classes):
        return ungrouped(candidates, sample, splits)  # An outer fold took a whole class away.
    heads = [heads_of(candidate) for candidate in candidates]
    related = families(candidates, heads)
    teams: list[CandidateGroup] = []
    rows = None
    with suppress(Decline):
        rows = cross_validation.single_rows(splits)
    if rows is not None:
        for family in related:
            with suppress(Decline):
                teams.append(RowTeam(family, candidates, sample, splits, rows))
    taken = {member for team in teams for member in team.members}
    waiting = set() if rows is not None else {member for family in related for member in family.members}
    solos = [_solo(at, candidates[at], sample, splits) for at in sorted(set(range(len(candidates))) - taken - waiting)]
    waiting |= {solo.members[0] for solo in solos if not solo.shortcut}
    related = [family.among(waiting) for family in related if len(waiting.intersection(family.members)) > 1]
    depths = shared_depths({at: heads[at] for at in sorted(waiting)}, related)
    if depths:
        cells = math.prod(getattr(sample.X, "shape", [0]))
        teams.append(FoldTeam(depths, heads, related, candidates, cells).checked(sample, splits))
    return teams + [solo for solo in solos if solo.members[0] not in depths]


def _solo(member: int, candidate: FitPredict, sample: Sample, splits: Splits) -> SingleCandidate:
    try:
        plan = cross_validation.accelerate(Plan(sample, splits, candidate, CONCATENATE, candidate.seed))
    except Decline as reason:
        return SingleCandidate(member, candidate, declined=str(reason))
    return SingleCandidate(member, plan.evaluator, plan.shortcut)
