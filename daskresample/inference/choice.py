"""Picking the best of several scores, where values equal up to rounding are ties."""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array

ROUNDING = 1e-10


def as_losses(scores: Array, best: str) -> Array:
    """Scores turned so that low is good."""
    return scores if best == "low" else -scores


def choose(losses: Array, allowances: Array) -> Array:
    """Along the last axis, the first candidate whose loss is within the best one's allowance of the best.

    Allowances of 0 give the best, and standard errors give the one-standard-error rule (Breiman, Friedman,
    Olshen and Stone 1984, "Classification and regression trees"). A loss that is not finite never wins, and
    where none is finite the answer is -1.
    """
    losses = np.where(np.isfinite(losses), losses, np.inf)
    least = losses.min(axis=-1, keepdims=True)
    rounding = ROUNDING * np.abs(least)
    best = np.argmax(losses <= least + rounding, axis=-1)
    first = np.argmax(losses <= least + rounding + allowances[best][..., None], axis=-1)
    return np.where(np.isfinite(least[..., 0]), first, -1)
