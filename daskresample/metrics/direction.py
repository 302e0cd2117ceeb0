"""Tries a user's metric on made-up predictions, to find which way it points and whether it is a total."""

from __future__ import annotations

import warnings
from typing import Literal

import numpy as np

from daskresample.core.rows import Array
from daskresample.metrics.measure import Measure, Scored

_TRIAL_ROWS = 64


def direction_of(measure: Measure, target: Array, classes: Array | None) -> Literal["low", "high"] | None:
    """The end at which perfect predictions score, or ``None`` if the trial does not show one."""
    y = _trial_targets(target, classes)
    constants = [np.repeat(y[[at]], len(y), axis=0) for at in (0, -1)]
    guesses = y, y[::-1], np.roll(y, len(y) // 2, axis=0), *constants
    scores = [_trial(measure, y, guess, classes) for guess in guesses]
    gains = scores[0] - np.array(scores[1:])
    rounding = 1e-9 * max((abs(score) for score in scores if np.isfinite(score)), default=0) + 1e-300
    higher, lower = (gains > rounding).any(), (gains < -rounding).any()
    return None if higher == lower else "high" if higher else "low"


def is_total(measure: Measure, target: Array | None, classes: Array | None) -> bool:
    """Whether a function's value doubles with the rows, so that values on sets of different sizes do not compare."""
    if measure.kind or measure.losses is not None or measure.response == "model" or target is None:
        return False
    y = _trial_targets(target, classes)
    guess = np.roll(y, len(y) // 3, axis=0)
    once, twice = (_trial(measure, np.repeat(y, k, 0), np.repeat(guess, k, 0), classes) for k in (1, 2))
    return bool(abs(twice - 2 * once) < 1e-6 * abs(once))


def refuse_total(measure: Measure, target: Array | None, classes: Array | None, what: str) -> None:
    """Raise for a total, where scores on different numbers of rows would be mixed."""
    if is_total(measure, target, classes):
        raise ValueError(
            f"{what} mixes scores on different numbers of rows. Got {measure.name}, which is a total over the rows. "
            "Make it a mean, by dividing by len(y_true)."
        )


def _trial(measure: Measure, y: Array, guess: Array, classes: Array | None) -> float:
    weights = np.ones(len(y)) if measure.has_weights else None
    try:
        with warnings.catch_warnings(action="ignore"):
            return measure.score(Scored(y, _as_response(guess, measure, classes), weights, classes))
    except Exception:  # The function may need its real rows, or predictions that vary.
        return np.nan


def _trial_targets(target: Array, classes: Array | None) -> Array:
    """A few true values, sorted, with every class among them."""
    some = target[:: 1 + len(target) // _TRIAL_ROWS]
    if classes is not None and len(classes) <= _TRIAL_ROWS:
        some = np.concatenate([some, classes])
    return np.sort(some) if some.ndim == 1 and some.dtype.kind != "O" else some.copy()


def _as_response(guess: Array, measure: Measure, classes: Array | None) -> Array:
    """Guessed labels or values, in the form that the measure reads."""
    if measure.response == "label" or classes is None:
        return guess
    probabilities = 0.999 * (guess[:, None] == classes) + 0.001 / len(classes)
    return np.asarray(
        probabilities @ [-1, 1] if measure.response == "decision" and len(classes) == 2 else probabilities
    )
