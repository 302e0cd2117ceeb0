"""Finds the refits whose resample could not determine a coefficient, whichever evaluator made them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from daskresample.core.errors import Message, python_only
from daskresample.core.rows import Array
from daskresample.evaluators.parameters import INTERCEPT, feature_of, is_unpenalised, unwrap
from daskresample.evaluators.refit import ModelStatistic
from daskresample.inference.identification import MANY_UNITS, Estimability
from daskresample.intervals.resampled import Resampled
from daskresample.schemes.parametric import Simulations
from daskresample.schemes.resamples import Resamples
from daskresample.schemes.residuals import NewErrors

_CELLS = 1 << 20
_MOST_DENSE = 1 << 24
_NAMED = 4
_SETS_AT_ONCE = 32
_CANCELLED = 1e-7
_REMEDY = "Pass strata that keep the rare values in every resample, or merge rare levels."


def find_unidentified(
    statistic: ModelStatistic, terms: Sequence[Hashable], scheme: Resamples, draws: Array
) -> tuple[dict[int, Array], list[str]]:
    """The draws in which each number of the statistic is arbitrary, and sentences that name every doubtful term.

    A penalty gives every coefficient a value, so a penalised model's draws all count.
    """
    steps, last = unwrap(statistic.first_model)
    free = is_unpenalised(last)
    if not hasattr(last, "coef_") or statistic.fitter.pairwise or (statistic.extract and not free):
        return {}, []
    if (features := statistic.final_features(steps)) is None:
        return {}, []
    assert statistic.first.parameters is not None
    names = list(dict.fromkeys(map(feature_of, statistic.first.parameters.names)))
    if len(names) - (intercept := _has_intercept(last, names)) != features.shape[1]:
        return {}, []
    weights = statistic.sample.weights if statistic.fitter.weight_keyword else None
    rows = np.arange(features.shape[0]) if weights is None else np.flatnonzero(weights)
    features, units = features if weights is None else features[rows], scheme.units.spread(None)[rows]
    fixed, notes = isinstance(scheme, NewErrors | Simulations), []
    if not free or (sparse.issparse(features) and features.shape[0] * features.shape[1] > _MOST_DENSE):
        if not fixed and (blank := _by_name(names[intercept:], _lacking(_rare_values(features), units, scheme, draws))):
            notes.append(
                f"{_listed(blank, len(draws))} had one value only, so the data said nothing of its coefficient, which "
                f"pulls its interval to 0. {_REMEDY}"
            )
        return {}, notes
    if features.shape[1] >= len(rows):
        return {}, ["There are no more rows than features, so no coefficient is identified. Use a penalised model."]
    features = features.toarray() if sparse.issparse(features) else features
    design = Estimability(features, intercept, units if scheme.independent or fixed else None)
    constant = np.append([False] * intercept, ~np.ptp(features, axis=0).astype(bool))  # Its coefficient is simply 0.
    if aliased := [names[at] for at in np.flatnonzero(design.aliased & (constant == 0))]:
        cause = f"The coefficients of {_some(list(map(repr, aliased)))} are not identified, as their columns are "
        encoder = python_only(", such as with OneHotEncoder(drop='first')")
        notes.append(Message(cause, "collinear in the data. Drop a column", encoder, ", or use a penalised model."))
    lost: dict[Hashable, Array] = {}
    numbers: dict[int, Array] = {}
    if design.at_risk and not fixed:
        lost, numbers = _losses(statistic, design, names, terms, units, partial(_present, scheme, draws, len(names)))
    lone: dict[int, Array] = {}
    if design.at_risk and scheme.units.grouped and (scheme.independent or fixed):
        alone, lone = _losses(statistic, design, names, terms, units, partial(_all_but_one, scheme.units.count))
        if lone:
            notes.append(
                f"The coefficients of {_some(list(map(repr, alone)))} rest on one group each. Nothing shows how such a "
                "coefficient varies between groups, so it has no standard error, interval or p-value. To estimate "
                "those, it needs at least two groups on each side. The other coefficients are not affected."
            )
    if numbers.keys() - lone.keys():
        notes.append(
            f"The coefficient of {_listed(lost, len(draws))} is not identified. The values that rest on it are left "
            f"out there. {_REMEDY}"
        )
    if statistic.fitter.classes is not None:
        cells, columns = _cells(features, statistic.sample.target[rows], statistic.fitter.classes)
        empty, split = _lacking(cells, units, scheme, draws, 0), np.zeros((len(draws), features.shape[1]), dtype=bool)
        np.logical_or.at(split.T, columns, empty.T)
        found = _by_name(names[intercept:], split)
        if found := {name: own for name, at in found.items() if (own := at & ~lost.get(name, np.False_)).any()}:
            notes.append(
                f"{_listed(found, len(draws))} separates the classes, so its coefficient has no finite value and "
                "shows where the solver stopped. Use a penalised model, or merge rare levels."
            )
    return numbers | dict.fromkeys(lone, np.ones(len(draws), dtype=bool)), notes


def _losses(
    statistic: ModelStatistic,
    design: Estimability,
    names: list[Hashable],
    terms: Sequence[Hashable],
    units: Array,
    present: Callable[[], Iterator[Array]],
) -> tuple[dict[Hashable, Array], dict[int, Array]]:
    """Which sets of units cannot determine each coefficient, and each number of the statistic.

    Args:
        present: Gives tables that say which units each set holds, a row per set.
    """
    steps, last = unwrap(statistic.first_model)
    intercept = _has_intercept(last, names)
    lost = _by_name(names, np.vstack([design.lost(held[:, units]) for held in present()]))
    if statistic.extract is None:
        if steps and type(steps[-1]).__name__ == "StandardScaler" and steps[-1].with_mean:
            lost.pop(INTERCEPT, None)  # It is the fit at the resample's own means.
        return lost, {at: lost[name] for at, name in enumerate(map(feature_of, terms)) if name in lost}
    if not lost:
        return {}, {}
    directions = np.vstack([design.free_directions(held[:, units]) for held in present()])
    directions = directions if intercept else np.pad(directions, ((0, 0), (1, 0)))
    numbers = _extracted_from(statistic, directions, {names.index(n) + 1 - intercept: at for n, at in lost.items()})
    if steps and len(lost) > 1:
        lost.pop(INTERCEPT, None)  # That of the last step need not be the one that is extracted.
    return lost, numbers


def _has_intercept(model: Any, names: Sequence[Hashable]) -> bool:
    """Whether the first term is an intercept that has no column."""
    return names[0] == INTERCEPT and getattr(model, "fit_intercept", True) is not False


def _all_but_one(count: int) -> Iterator[Array]:
    """The sets of units that each lack one."""
    for first in range(0, count, _SETS_AT_ONCE):
        yield np.arange(first, min(first + _SETS_AT_ONCE, count))[:, None] != np.arange(count)


def _extracted_from(statistic: ModelStatistic, directions: Array, lost: dict[int, Array]) -> dict[int, Array]:
    """The draws that lose each extracted number: it rests on a lost coefficient, and their moves do not cancel in it.

    Args:
        directions: For each draw, a change of the intercept and coefficients that its rows cannot see.
        lost: The draws that lose each of those.
    """
    last = unwrap(statistic.first_model)[1]
    table = np.atleast_2d(last.coef_)
    sizes = 1 + np.abs(np.append(np.max(np.abs(last.intercept_)), np.abs(table).max(axis=0)))
    apart = np.zeros((len(directions), len(statistic.first.value)))
    for at, draws in lost.items():
        moves = _moved(statistic, sizes * (np.arange(len(sizes)) == at)) / sizes[at]
        apart[draws] += np.outer(np.abs(directions[draws, at]), moves)
    flags, known = apart != 0, {}
    for draw in np.flatnonzero(flags.any(axis=1)):
        length = np.abs(directions[draw] / sizes).max()
        if (key := (np.round(directions[draw] / sizes / length, 9) + 0.0).tobytes()) not in known:
            known[key] = _moved(statistic, directions[draw] / length)
        flags[draw] &= ~(known[key] * length <= _CANCELLED * apart[draw])
    return {at: flags[:, at] for at in np.flatnonzero(flags.any(axis=0)).tolist()}


def _moved(statistic: ModelStatistic, change: Array) -> Array:
    """How far each extracted number moves with this change of the intercept and coefficients; NaN if unknown."""
    assert statistic.extract is not None
    last = unwrap(model := copy.deepcopy(statistic.first_model))[1]
    changes = np.outer(1 + np.arange(len(np.atleast_2d(last.coef_))), change)  # Each output moves by itself.
    last.coef_ = last.coef_ + changes[:, 1:].reshape(np.shape(last.coef_))
    if change[0]:
        last.intercept_ = last.intercept_ + changes[:, 0].reshape(np.shape(last.intercept_))
    try:
        return np.asarray(
            np.abs(statistic.first.output_shape.flatten(statistic.extract(model)) - statistic.first.value)
        )
    except Exception:  # The user's function may refuse such a model.
        return np.full(len(statistic.first.value), np.nan)


def _rare_values(features: Any) -> Any:
    """Marks the rows that differ from a column's usual value."""
    if sparse.issparse(features):
        return features != 0
    some = np.sort(features[:: max(1, len(features) // 101)], axis=0)
    return features != some[len(some) // 2]


def _cells(features: Array, target: Array, classes: Array) -> tuple[Array, Array]:
    """Marks the rows of each value of a two-valued column in each class, and gives each such cell's column."""
    low, high = features == features.min(axis=0), features == features.max(axis=0)
    columns = np.flatnonzero((low ^ high).all(axis=0))
    cells = [side[:, columns] & (target == label)[:, None] for side in (low, high) for label in classes]
    return np.hstack(cells), np.tile(columns, len(cells))


def _lacking(marks: Any, units: Array, scheme: Resamples, draws: Array, fewest: int = 1) -> Array:
    """Whether each draw (row) lacks all the rows that a column marks, for columns with ``fewest`` marks or more."""
    largest = np.bincount(units).max() if scheme.independent else len(units)
    counts = np.asarray(marks.sum(axis=0)).ravel()
    rare = np.flatnonzero((counts >= fewest) & (counts < MANY_UNITS * largest) & (counts <= len(units) / 2))
    lacking = np.zeros((len(draws), marks.shape[1]), dtype=bool)
    if len(rare):
        rows, columns = marks[:, rare].nonzero()
        by_unit = sparse.csr_array((np.ones(len(rows)), (units[rows], columns)), (scheme.units.count, len(rare)))
        lacking[:, rare] = np.vstack([held @ by_unit == 0 for held in _present(scheme, draws, 1)])
    return lacking


def _present(scheme: Resamples, draws: Array, width: int) -> Iterator[Array]:
    """Which units each draw holds, a few draws at a time."""
    step = max(1, _CELLS // (scheme.units.n_rows + width**2))
    for first in range(0, len(draws), step):
        some = draws[first : first + step]
        yield scheme.counts(range(some[0], some[-1] + 1))[some - some[0]] > 0


def _by_name(names: Sequence[Hashable], flags: Array) -> dict[Hashable, Array]:
    """The flagged columns, the most often flagged first."""
    counts = flags.sum(axis=0)
    return {names[at]: flags[:, at] for at in np.argsort(-counts, kind="stable") if counts[at]}


def _listed(flags: dict[Hashable, Array], total: int) -> str:
    return _some([f"{name!r} (in {draws.sum():,} of {total:,} resamples)" for name, draws in flags.items()])


def _some(items: list[str]) -> str:
    return ", ".join(items[:_NAMED]) + (f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else "")


def without_lost(resampled: Resampled, lost: dict[int, Array], doubts: list[str]) -> Resampled:
    """The replicates with NaN for each number in the draws that lost it."""
    explained = bool(lost) and bool(np.isfinite(resampled.values).all())
    values = resampled.values.copy() if lost else resampled.values
    for at, draws in lost.items():
        values[draws, at] = np.nan
    return replace(resampled, values=values, doubts=tuple(doubts), explained=explained)
