"""Reads the metric and the features of ``importance``."""

from __future__ import annotations

import numbers
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from daskresample.core.arguments import did_you_mean
from daskresample.core.errors import warn
from daskresample.metrics.measure import Measure
from daskresample.metrics.resolve import check_ranks_models
from daskresample.planning.model_task import ModelTask
from daskresample.schemes.splits import Splits


def check_measure(task: ModelTask, splits: Splits) -> Measure:
    """The one measure, which each fold must be able to score."""
    measure, *others = task.measures
    if others:
        raise ValueError(f"Importance is by one metric. Got {len(task.measures)}. Call it once for each.")
    if task.fitter.pairwise:
        raise ValueError(
            "Importance needs X to hold features. Got a model of precomputed kernels or distances. "
            "Let the model compute its kernel."
        )
    check_ranks_models(measure)
    if measure.losses is None and (measure.ranks or measure.response != "model") and splits.test_sizes().max() < 2:
        raise ValueError(
            f"Importance scores each fold on its own. Got folds of one row, which is too few for {measure.name}. "
            "Use cv=10, or a mean over rows such as 'mse' or 'brier'."
        )
    if task.misleading_on_folds(splits):
        warn(
            f"Importance scores each fold on its own, and most are one group, so this is {measure.name} within groups. "
            "Cross-validation pools it, and gives another number. Use a mean over rows, such as 'mse', or fewer folds."
        )
    return measure


def read_features(features: Any, known: list[Any]) -> tuple[list[Any], tuple[tuple[int, ...], ...]]:
    """Each feature's name, and the positions of its columns."""
    if features is None:
        return known, tuple((at,) for at in range(len(known)))
    places = defaultdict(list)
    for at, name in enumerate(known):
        places[name].append(at)

    def find(column: Any) -> list[int]:
        if isinstance(column, Hashable) and column in places:
            return places[column]
        if isinstance(column, numbers.Integral) and 0 <= int(column) < len(known):
            return [int(column)]
        raise ValueError(
            f"features must name columns of X, or give their positions. Got {column!r}."
            + (did_you_mean(column, known) or " Name sets of columns in a dict, such as {'size': ['a', 'b']}.")
        )

    if isinstance(features, Mapping):
        found = {name: [at for column in _listed(own) for at in find(column)] for name, own in features.items()}
    else:
        found = {known[find(column)[0]]: find(column) for column in _listed(features)}
    if not found or not all(found.values()):
        raise ValueError(f"Each feature needs at least one column. Got features={features!r:.60}. Name some.")
    return list(found), tuple(tuple(sorted(set(columns))) for columns in found.values())


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
