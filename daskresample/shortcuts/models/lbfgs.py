"""L-BFGS with the steps and stopping rules of SciPy's L-BFGS-B, as scikit-learn calls it.

The steps agree with SciPy's to rounding, but a long run on badly scaled columns magnifies rounding until it decides
the fit. So a long run gets a twin with a slightly changed gradient, and is given up if the two drift apart.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.models.line_search import CURVATURE, DECREASE, Trial, search
from daskresample.shortcuts.models.optimiser import Asking, Ends, Loss, penalised

_MEMORY, _MOST_TRIALS, _MOST_STEPS = 10, 50, 5_000
# A run that stalls with a larger gradient than this stops where rounding says. Smaller gaps between twins are rounding.
_FLAT, _NO_GAP = 1e-6, 1e-9
# The relative change to a twin's gradient, and the relative gap between the two at which a run is given up.
_NUDGE, _DRIFT = 1e-9, 1e-3
# The gap allowed between twins' ends: the mean square of that between their predictors, weighted by the curvature.
_LAST_GAP = 1e-5
_STALL = 64 * float(np.finfo(float).eps)


class Watch(NamedTuple):
    """How a long run is watched.

    Attributes:
        fork: The step at which the twin starts. Up to it, rounding stays far below what matters.
        patience: At the fork, a run is given up if at its present rate it would take more steps than this.
        to_the_end: Whether to judge the twins only by where they end, for a caller that cannot refit.
    """

    fork: int = 20
    patience: float = np.inf
    to_the_end: bool = False


def lbfgs(start: Array, penalties: Array, tol: float, max_iter: int, watch: Watch) -> Asking[Ends]:
    """Minimise from each line of ``start``."""
    ends, problems, points, copies = Ends.at(start), np.arange(len(start)), start, 1
    values, gradients, _ = yield from penalised(problems, points, penalties)
    ends.converged[:] = ends.followed[:] = np.abs(gradients).max(axis=1) <= tol
    going = np.flatnonzero(~ends.converged)
    least = earlier = np.full(len(start), np.inf)
    pairs: list[tuple[Array, Array]] = []
    for turn in range(min(max_iter, _MOST_STEPS)):
        if not going.size:
            break
        kept = np.tile(going, 2) if turn == watch.fork else (going + np.arange(copies)[:, None] * len(points) // 2)
        if turn == watch.fork or kept.size < len(points):
            kept = kept.ravel()
            problems, points, values, gradients = problems[kept], points[kept], values[kept], gradients[kept]
            pairs = [(moves[kept], changes[kept]) for moves, changes in pairs]
        if turn == watch.fork:
            copies = 2
            gradients[len(going) :] *= 1 + _NUDGE * np.cos(np.arange(start.shape[1]))
        moves, reached, failed = yield from _step(problems, points, Loss(values, gradients), pairs, penalties)
        changes = reached.gradients - gradients
        norms = np.sqrt(np.vecdot(moves, changes))[:, None]
        pairs = [*pairs[1 - _MEMORY :], (moves / norms, changes / norms)]
        own = slice(len(going))
        units = np.maximum(np.abs(values[own]), 1)
        stalled = (values - reached.values)[own] <= _STALL * units
        points, values, gradients = points + moves, reached.values, reached.gradients

        twin, sizes, ran_out = slice(-len(going), None), np.abs(gradients[own]).max(axis=1), turn + 1 == max_iter
        apart, steep = gradients[own] - gradients[twin], sizes > _FLAT * units
        lost = failed.reshape(copies, -1).any(axis=0) | (steep & stalled & (sizes > tol))
        if watch.to_the_end:
            far = ~(np.vecdot(apart, points[own] - points[twin]) <= _LAST_GAP * units)
            lost |= far & ((sizes <= tol) | stalled | ran_out)
        else:
            gaps = np.abs(apart).max(axis=1)
            lost |= ~(gaps <= np.maximum(_DRIFT * sizes, _NO_GAP * units))
            lost |= steep & (np.abs(sizes - tol) < gaps + 1e-6 * tol)
        least[problems[own]] = np.minimum(least[problems[own]], sizes)
        if turn == watch.fork // 2:
            earlier = least.copy()
        elif turn + 1 == watch.fork:
            rates = np.log(earlier / least)[problems] / (turn - watch.fork // 2)
            lost |= np.log(least[problems] / tol) > rates * (watch.patience - turn)
        if (ended := (sizes <= tol) | stalled | lost | ran_out).any():
            which = problems[own][ended]
            ends.points[which] = points[own][ended]
            ends.converged[which] = not ran_out
            ends.followed[which] = ~lost[ended]
        going = np.flatnonzero(~ended)
    return ends


def _direction(gradients: Array, pairs: list[tuple[Array, Array]]) -> Array:
    """The two-loop recursion. Each pair of a move and its change of gradient is scaled to a product of 1."""
    direction, shares = -gradients, []
    for moves, changes in reversed(pairs):
        shares.append(np.vecdot(moves, direction)[:, None])
        direction -= shares[-1] * changes
    if pairs:
        direction /= np.vecdot(pairs[-1][1], pairs[-1][1])[:, None]
    for moves, changes in pairs:
        direction += (shares.pop() - np.vecdot(changes, direction)[:, None]) * moves
    return direction


def _step(
    problems: Array, points: Array, here: Loss, pairs: list[tuple[Array, Array]], penalties: Array
) -> Asking[tuple[Array, Loss, Array]]:
    """Each problem's move, the loss that it reaches, and whether its line search failed."""
    direction = _direction(here.gradients, pairs)
    steps = np.ones(len(points)) if pairs else 1 / np.linalg.norm(direction, axis=1)
    values, gradients, _ = yield from penalised(problems, points + steps[:, None] * direction, penalties)
    before, slopes = np.vecdot(here.gradients, direction), np.vecdot(gradients, direction)
    failed = ~((values <= here.values + DECREASE * steps * before) & (np.abs(slopes) <= -CURVATURE * before))

    def trial(at: int) -> Trial:
        return Trial(float(steps[at]), float(values[at]), float(slopes[at]))

    searches = {
        at: search(Trial(0.0, float(here.values[at]), float(before[at])), trial(at))
        for at in np.flatnonzero(failed & (before < 0)).tolist()
    }
    for turn in range(_MOST_TRIALS - 1):
        unsettled = []
        for at, own in searches.items():
            try:
                if np.isfinite(values[at] + slopes[at]):
                    steps[at] = own.send(trial(at)) if turn else next(own)
                    unsettled.append(at)
            except StopIteration as stop:
                failed[at] = not stop.value
            except ArithmeticError:
                continue
        if not (searches := {at: searches[at] for at in unsettled}):
            break
        tried = points[unsettled] + steps[unsettled, None] * direction[unsettled]
        values[unsettled], gradients[unsettled], _ = yield from penalised(problems[unsettled], tried, penalties)
        slopes = np.vecdot(gradients, direction)
    return steps[:, None] * direction, Loss(values, gradients), failed
