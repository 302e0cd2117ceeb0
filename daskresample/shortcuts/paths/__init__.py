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
from daskresample.evaluators.contest import Contest, Solo, Team, ThreadedContest, plain_teams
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
    contest, scheme = plan.evaluator, plan.scheme
    assert isinstance(contest, Contest) and isinstance(scheme, Rounds)
    teams = team_up(contest.entrants, plan.data, scheme.rounds[0].splits)
    names = ", ".join(dict.fromkeys(team.shortcut for team in teams if team.shortcut))
    declined = "; ".join(list(dict.fromkeys(team.declined for team in teams if team.declined))[:3])
    alone = len(scheme.rounds) == 1
    if alone and not names:
        raise Decline(declined)
    kind = ThreadedContest if alone and all(team.threaded for team in teams) else Contest
    fast = kind(contest.names, contest.entrants, team_up, tuple(teams))
    return replace(plan, evaluator=fast, shortcut=names or None, declined=None if names else declined)


def team_up(entrants: Sequence[FitPredict], sample: Sample, splits: Splits) -> list[Team]:
    """Put each candidate in the first that takes it: a path over rows, its own shortcut, work shared by fold."""
    classes = entrants[0].fitter.classes
    if classes is not None and len(np.unique(sample.target)) < len(classes):
        return plain_teams(entrants, sample, splits)  # An outer fold took a whole class away.
    heads = [heads_of(entrant) for entrant in entrants]
    related = families(entrants, heads)
    teams: list[Team] = []
    rows = None
    with suppress(Decline):
        rows = cross_validation.single_rows(splits)
    if rows is not None:
        for family in related:
            with suppress(Decline):
                teams.append(RowTeam(family, entrants, sample, splits, rows))
    taken = {member for team in teams for member in team.members}
    waiting = set() if rows is not None else {member for family in related for member in family.members}
    solos = [_solo(at, entrants[at], sample, splits) for at in sorted(set(range(len(entrants))) - taken - waiting)]
    waiting |= {solo.members[0] for solo in solos if not solo.shortcut}
    related = [family.among(waiting) for family in related if len(waiting.intersection(family.members)) > 1]
    depths = shared_depths({at: heads[at] for at in sorted(waiting)}, related)
    if depths:
        cells = math.prod(getattr(sample.X, "shape", [0]))
        teams.append(FoldTeam(depths, heads, related, entrants, cells).checked(sample, splits))
    return teams + [solo for solo in solos if solo.members[0] not in depths]


def _solo(member: int, entrant: FitPredict, sample: Sample, splits: Splits) -> Solo:
    try:
        plan = cross_validation.accelerate(Plan(sample, splits, entrant, CONCATENATE, entrant.seed))
    except Decline as reason:
        return Solo(member, entrant, declined=str(reason))
    return Solo(member, plan.evaluator, plan.shortcut)
