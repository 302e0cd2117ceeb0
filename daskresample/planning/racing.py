"""A race of the candidates, as rounds of one plan."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from daskresample.core.errors import Mention, Message, mention
from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.engine.rounds import RoundRunner
from daskresample.engine.runtime.onlooker import onlooker
from daskresample.evaluators.fold_predictions import in_fold_order
from daskresample.inference.choice import as_losses
from daskresample.inference.race import FIRST_FOLDS, Drop, race, spread_over_time
from daskresample.planning.candidates import Candidates
from daskresample.results.raced_scores import RacedScores
from daskresample.schemes.splits import Splits

_RACE = Mention("race=True", "race", True)


def check_race(splits: Splits, outer: object) -> None:
    """Refuse a design that cannot be raced."""
    if outer is not None:
        got = Mention(f"outer={outer!r:.60}", "outer", outer)
        raise ValueError(Message(_RACE, " cannot be nested. Got ", got, ". Drop one of the two."))
    if splits.n_draws <= FIRST_FOLDS or splits.paired or splits.test_sizes().max() < 2:
        rule = f" needs at least {FIRST_FOLDS + 1} folds of several rows. Got {splits.label}. Use "
        raise ValueError(Message(_RACE, rule, mention("cv", 10), "."))


def run_race(
    task: Candidates, splits: Splits, rule: str, rounds: RoundRunner, conclude: Callable[[RacedScores, Run], Any]
) -> Any:
    """Race the candidates through the first plan. Each round's draws depend on the scores before it alone."""
    width, best = len(task.names), task.measures[0].best
    candidates = [task.candidate(at) for at in range(width)]
    pieces: list[list[Partial]] = [[] for _ in range(width)]
    counts = np.zeros(width, dtype=int)  # Of the folds that each has run.

    # The first folds of a series have the smallest training sets, on which another candidate may be best.
    order = spread_over_time(splits.n_draws) if splits.time_ordered else np.arange(splits.n_draws)

    def run(alive: list[int], places: range) -> Array:
        folds = sorted(order[places].tolist())
        found = task.unpack(rounds.run(0, (range(i * width + at, i * width + at + 1) for i in folds for at in alive)))
        losses, done = np.full((len(folds), len(alive)), np.inf), np.zeros(len(folds), dtype=bool)
        for column, at in enumerate(alive):
            if found[at]:
                pieces[at].append(found[at])
                held = candidates[at].held_out(found[at], task.sample)
                done[lines := np.searchsorted(folds, held.folds)] = True
                losses[lines, column] = as_losses(held.fold_scores(task.by_model[at][0]), best)
        counts[alive] = places.stop
        return np.where(done[:, None], losses, np.nan)  # A fold on which all fail counts against none.

    def scores(drops: list[Drop]) -> RacedScores:
        partials = [in_fold_order(own) if own else {} for own in pieces]
        return RacedScores(task.names, candidates, task.by_model, partials, task.sample, splits, drops, order)

    def so_far() -> Any:
        found = scores([Drop(at, count) for at, count in enumerate(counts.tolist()) if count < counts.max()])
        found.folds_run = counts.copy()
        return conclude(found, rounds.record_so_far(with_latest_round=False))

    if watcher := onlooker():
        watcher.so_far = so_far
    drops = race(run, width, splits.n_draws, rule, max(1.0, splits.test_sizes().sum() / splits.n_rows))
    return conclude(scores(drops), rounds.record())
