"""A race of candidates over folds, which drops those that cannot win.

After Kuhn (2014), "Futility analysis in the cross-validation of machine learning models".
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.inference.choice import choose

FIRST_FOLDS = 3
_MOST_LOOKS = 20
_CONFIDENCE = 0.95


class Drop(NamedTuple):
    """A candidate that left the race after so many folds."""

    candidate: int
    folds: int


def spread_over_time(n_folds: int) -> Array:
    """An order of time-ordered folds in which any first few are spread over the whole series, the latest first."""
    places = np.arange(n_folds) * (np.sqrt(5) - 1) / 2 % 1  # Multiples of the golden ratio fill [0, 1) evenly.
    return np.asarray(n_folds - 1 - np.argsort(np.argsort(places)))


def race(run: Callable[[list[int], range], Array], width: int, n_folds: int, rule: str, repeats: float) -> list[Drop]:
    """Run ``width`` candidates over the folds, and return those dropped, in that order.

    Args:
        run: Gives the losses of some candidates (columns) on some folds (rows), which are NaN where undefined
            and infinite for a failure.
        repeats: How many times the folds hold out each row, if that is more than once.
    """
    alive, losses, drops = np.arange(width), np.empty((0, width)), []
    for stop in [*range(FIRST_FOLDS, n_folds, -(-n_folds // _MOST_LOOKS)), n_folds]:
        stop = stop if len(alive) > 1 else n_folds
        if len(losses) < stop:
            losses = np.vstack([losses, run(alive.tolist(), range(len(losses), stop))])
        if stop < n_folds:
            out = _beaten(losses, n_folds, rule, repeats)
            drops += [Drop(int(at), stop) for at in alive[out]]
            alive, losses = alive[~out], losses[:, ~out]
    return drops


def _beaten(losses: Array, n_folds: int, rule: str, repeats: float) -> Array:
    """Which candidates cannot win.

    A candidate is beaten when a one-sided paired t-test finds it worse than the leader. Folds on which some score is
    undefined are left out.
    """
    from scipy.special import stdtrit

    failed = np.asarray(np.isinf(losses).any(axis=0))
    scored = np.asarray(np.isfinite(losses).any(axis=0)) & ~failed
    known = losses[np.isfinite(losses[:, scored]).all(axis=1)]
    if not scored.any() or (count := len(known)) < FIRST_FOLDS:
        return failed & scored.any()
    known = np.where(scored, known, np.nan)
    leader = int(choose(known.mean(axis=0), np.zeros(len(scored))))
    gaps = known - known[:, [leader]]
    others = scored & (np.arange(len(scored)) != leader)
    least = gaps.mean(axis=0) - stdtrit(count - 1, _CONFIDENCE) * gaps.std(axis=0, ddof=1) / np.sqrt(count)
    se = known[:, leader].std(ddof=1) * np.sqrt(repeats / n_folds)
    # Under the one-standard-error rule, a simpler candidate wins from behind.
    simpler = (np.arange(len(scored)) < leader) & (rule == "one_se")
    return failed | (others & (least > np.where(simpler, se, 0)))
