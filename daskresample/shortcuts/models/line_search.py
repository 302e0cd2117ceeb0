"""The line search of L-BFGS-B.

See Moré and Thuente (1994), "Line search algorithms with guaranteed sufficient decrease".
"""

from __future__ import annotations

import math
from collections.abc import Generator
from typing import NamedTuple

# The constants of the Wolfe conditions, as L-BFGS-B sets them.
DECREASE, CURVATURE = 1e-3, 0.9
_NARROWEST, _LONGEST = 0.1, 1e10
_SHRINK = 0.66


class Trial(NamedTuple):
    """A step along the line, with the objective's value and slope there."""

    step: float
    value: float
    slope: float

    def tilted(self, rate: float) -> Trial:
        """The same point on the objective less ``rate * step``."""
        return Trial(self.step, self.value - rate * self.step, self.slope - rate)


def search(origin: Trial, trial: Trial) -> Generator[float, Trial, bool]:
    """Yield each further step to try, and be sent its trial. Returns whether the last trial is good enough."""
    rate, best, other = DECREASE * origin.slope, origin, origin
    bracketed = turned = False
    low, high, width, earlier_width = 0.0, 5 * trial.step, _LONGEST, 2 * _LONGEST
    while True:
        decreased = trial.value <= origin.value + trial.step * rate
        if decreased and abs(trial.slope) <= -CURVATURE * origin.slope:
            return True
        turned |= decreased and trial.slope >= 0
        tilt = rate if not (turned or decreased) and trial.value <= best.value else 0.0
        x, y, t = best.tilted(tilt), other.tilted(tilt), trial.tilted(tilt)
        step = _next_step(x, y, t, bracketed, high if t.step > x.step else low)
        if t.value > x.value:
            other, bracketed = trial, True
        elif t.slope * x.slope < 0:
            best, other, bracketed = trial, best, True
        else:
            best = trial
        if bracketed:
            if abs(other.step - best.step) >= _SHRINK * earlier_width:
                step = best.step + (other.step - best.step) / 2
            earlier_width, width = width, abs(other.step - best.step)
            low, high = sorted((best.step, other.step))
            if not low < step < high or width <= _NARROWEST * high:
                return False
        else:
            low, high = step + 1.1 * (step - best.step), step + 4 * (step - best.step)
        trial = yield min(max(step, 0.0), _LONGEST)


def _cubic(near: Trial, far: Trial) -> tuple[float, float]:
    """Where the cubic through two trials is least, as a share of the way between them; and its discriminant's root."""
    theta = 3 * (near.value - far.value) / (far.step - near.step) + near.slope + far.slope
    size = max(abs(theta), abs(near.slope), abs(far.slope))
    root = size * math.sqrt(max(0.0, (theta / size) ** 2 - (near.slope / size) * (far.slope / size)))
    root = math.copysign(root, far.step - near.step)
    return (root - near.slope + theta) / (root - near.slope + root + far.slope), root


def _next_step(best: Trial, other: Trial, trial: Trial, bracketed: bool, limit: float) -> float:
    """The paper's four cases, in its order."""
    back = best.step - trial.step
    if trial.value > best.value:
        cubic = best.step - _cubic(best, trial)[0] * back
        quadratic = best.step - best.slope / ((trial.value - best.value) / back + best.slope) / 2 * back
        return cubic if abs(cubic - best.step) < abs(quadratic - best.step) else cubic + (quadratic - cubic) / 2
    crossed = trial.slope * best.slope < 0
    if not crossed and abs(trial.slope) >= abs(best.slope):
        return trial.step + _cubic(trial, other)[0] * (other.step - trial.step) if bracketed else limit
    share, root = _cubic(trial, best)
    cubic = trial.step + share * back if crossed or (share < 0 and root) else limit
    secant = trial.step + trial.slope / (trial.slope - best.slope) * back
    nearer, farther = sorted((secant, cubic), key=lambda step: abs(step - trial.step))
    if crossed:
        return farther
    if bracketed:
        most = trial.step + _SHRINK * (other.step - trial.step)
        return min(most, nearer) if back < 0 else max(most, nearer)
    return min(max(farther, trial.step - 1.1 * back), limit)
