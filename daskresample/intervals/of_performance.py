"""The methods of ``performance_interval``: a design, and the estimate and standard error that it gives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.intervals.nested import Repeat, conservative_z, nested_error
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure
from daskresample.schemes.nested_folds import NestedFolds
from daskresample.schemes.paired_halves import PairedHalves
from daskresample.schemes.splits import Layout


def _nested(held: HeldOut, measure: Measure, splits: NestedFolds) -> tuple[float, float]:
    assert measure.losses is not None
    whole = np.flatnonzero(np.bincount(held.folds // len(splits.pairs)) == len(splits.pairs))
    if not len(whole):
        raise ValueError("Every repeat had a failed fit, so there is no interval. Fix the model's errors.")
    units = np.arange(splits.n_rows) if held.groups is None else held.groups
    weights = np.ones(splits.n_rows) if held.weights is None else held.weights
    losses = np.split(measure.losses(held.scored(measure)) * weights[held.rows], held.starts[1:])
    rows, per_repeat = np.split(held.rows, held.starts[1:]), len(splits.pairs)
    draws = list(zip(rows, losses, strict=True))
    firsts = np.searchsorted(held.folds, whole * per_repeat)
    repeats = (Repeat.of(splits.pairs, draws[first : first + per_repeat], units) for first in firsts)
    return nested_error(repeats, np.bincount(units, weights))


def _conservative_z(held: HeldOut, measure: Measure, splits: PairedHalves) -> tuple[float, float]:
    series, count = held.folds // splits.holdouts, splits.n_draws // splits.holdouts
    scores = held.fold_scores(measure)
    weights = np.where(np.isnan(scores), 0, held.fold_weights)
    lacking = np.isnan(scores[held.fold_weights > 0]).any() or held.too_small(measure)
    if (lacking and not measure.compares_within_folds) or held.misleads_on_folds(measure):
        means = _pooled_by_series(held, measure, series, count)
    else:
        totals = np.bincount(series, np.where(weights, scores, 0) * weights, count)
        with np.errstate(invalid="ignore"):
            means = totals / np.bincount(series, weights, count)
    return conservative_z(means)


def _pooled_by_series(held: HeldOut, measure: Measure, series: Array, count: int) -> Array:
    if measure.response == "model":
        return np.full(count, np.nan)
    rows, labels = held.scored(measure), np.repeat(series, held.sizes)
    return np.array([measure.score(rows.take(labels == at)) if at in series else np.nan for at in range(count)])


class Method(NamedTuple):
    """A design with its defaults, and how an estimate and a standard error are read from its predictions."""

    splits: Callable[[Layout, int, int, int], Any]
    figures: Callable[[HeldOut, Measure, Any], tuple[float, float]]
    folds: int
    repeats: int
    needs_losses: bool


METHODS = {
    "nested": Method(NestedFolds, _nested, folds=5, repeats=25, needs_losses=True),
    "conservative_z": Method(PairedHalves, _conservative_z, folds=10, repeats=10, needs_losses=False),
}
