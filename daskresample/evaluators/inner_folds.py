"""Keeps groups, and the bootstrap's copies of a row, whole in the folds inside a model."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.errors import warn
from daskresample.core.plan import Split
from daskresample.core.rows import Array, label_codes, library_of
from daskresample.core.sample import Sample
from daskresample.core.sklearn_adapter import validate_values
from daskresample.evaluators.model_parts import parts_of, sampler_before, stops_early
from daskresample.schemes.holdout import Holdout
from daskresample.schemes.kfold import KFold
from daskresample.schemes.rolling_origin import RollingOrigin
from daskresample.schemes.splits import Layout, Splitter

_DEFAULT_FOLDS = 5
_ONLY_WITHOUT_CV = ("alpha_per_target", "store_cv_results")


def splits_inside(part: Any) -> bool:
    """Whether an estimator cross-validates as it fits."""
    return "cv" in getattr(part, "__dict__", ()) and not isinstance(part.cv, str)


def check_inner_folds(model: Any) -> None:
    """Refuse a model whose inner folds cannot be told which rows belong together."""
    for part, owners in parts_of(model):
        if not splits_inside(part):
            continue
        name = type(part).__name__
        if outer := next(
            (o for o in owners if (splits_inside(o) and not stops_early(o)) or hasattr(o, "max_samples")), None
        ):
            got = f"{name} inside {type(outer).__name__}, which hands it only some of the rows"
        elif (sampler := sampler_before(part, owners)) is not None:
            raise ValueError(
                f"Folds inside a model must keep groups and resampled copies of a row together. Got {name} after "
                f"{type(sampler).__name__}, which changes the rows. Put the whole pipeline in a GridSearchCV."
            )
        elif setting := next((each for each in _ONLY_WITHOUT_CV if getattr(part, each, False)), None):
            raise ValueError(
                f"{name} with {setting}=True can only leave out single rows, which splits groups and resampled copies "
                f"of a row. Leave {setting} out, or choose alpha with select()."
            )
        elif not (part.cv is None or isinstance(part.cv, numbers.Real) or hasattr(part.cv, "split")):
            got = f"{name} with a fixed list of splits"
        else:
            continue
        raise ValueError(
            f"Folds inside a model must keep groups and resampled copies of a row together. Got {got}. "
            "Use one level of inner cross-validation, with a number of folds or a splitter as its cv. "
            "select() can stand in for a search."
        )


def check_takes_splits(part: Any) -> None:
    """Refuse an estimator whose ``cv`` can only be a number, as ``TargetEncoder``'s is before scikit-learn 1.9."""
    try:
        validate_values(part, {"cv": []})
    except ValueError:
        raise ValueError(
            "Folds inside a model must keep groups and resampled copies of a row together. Got "
            f"{type(part).__name__}, whose cv can only be a number in this release. Upgrade to scikit-learn 1.9 or "
            "later, or use a step without inner folds, such as OneHotEncoder."
        ) from None


class EncoderFolds:
    """A ``TargetEncoder``'s splits, as a splitter. That gets to see the columns which are encoded."""

    def __init__(self, splits: list[Split]) -> None:
        self.splits = splits

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.splits)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        train, test = self.splits[0]
        for name, column in pd.DataFrame(X).items():
            codes = pd.factorize(column, use_na_sentinel=False)[0]
            if not np.isin(codes[test], codes[train]).any():
                warn(
                    f"TargetEncoder encodes column {name!r}, whose levels the groups do not share. Its folds keep "
                    "groups whole, so it sees each level as new, and the fitted model can be far off for groups that "
                    "it was fitted on. Leave that column out: it says nothing about a new group."
                )
        return iter(self.splits)


def inner_cv(part: Any, sample: Sample, rows: Array, classifying: bool) -> list[Split] | EncoderFolds:
    """What stands in for an estimator's ``cv`` while it is fitted on these rows."""
    if stops_early(part):
        return [stopping_split(part.cv, sample, rows, classifying)]
    units = _units_of(sample, rows)
    if units.min() == units.max():
        raise ValueError(
            f"The folds inside {type(part).__name__} need two groups or different rows to fit on. Use larger "
            "training sets, or a model without inner folds."
        )
    splits = whole_unit_splits(part.cv, units, None if sample.y is None else sample.target[rows], classifying)
    return EncoderFolds(splits) if type(part).__name__ == "TargetEncoder" and sample.groups is not None else splits


def _units_of(sample: Sample, rows: Array) -> Array:
    """A number for each row's group, or else its position. The numbers follow time, if the design does."""
    if sample.groups is None:
        return rows
    if sample.periods is None:
        return sample.groups[rows]
    ends = np.zeros(sample.groups.max() + 1, dtype=np.intp)
    np.maximum.at(ends, sample.groups, sample.periods)
    return ends[sample.groups[rows]]


def _follows_time(cv: Any) -> bool:
    return isinstance(cv, RollingOrigin) or "Time" in type(cv).__name__


def whole_unit_splits(cv: Any, units: Array, target: Array | None, classifying: bool) -> list[Split]:
    """The splits that an inner ``cv`` asks for, made so that no unit lies on both sides.

    A time-ordered ``cv`` takes the units in the order of their numbers.
    """
    codes = np.unique(units, return_inverse=True)[1] if _follows_time(cv) else label_codes("groups", units)
    assert codes is not None
    layout = Layout(len(codes), codes, target, classifying)
    if isinstance(cv, float):  # The share to hold out, as TunedThresholdClassifierCV takes it.
        return [Holdout(cv).bind(layout, 0).split(0)]
    if cv is None or isinstance(cv, numbers.Integral):
        folds = KFold(max(2, min(int(cv or _DEFAULT_FOLDS), layout.n_units)), shuffle=False).bind(layout, 0)
        return [folds.split(i) for i in range(folds.n_draws)]
    if "Group" in type(cv).__name__ or (isinstance(cv, Splitter) and hasattr(cv, "stratify")):
        return [Split(*pair) for pair in cv.split(codes[:, None], target, codes)]
    first_rows = np.unique(codes, return_index=True)[1]
    groups = None if library_of(cv) in ("sklearn", "daskresample") else codes[first_rows]
    pairs = cv.split(first_rows[:, None], None if target is None else target[first_rows], groups)
    return [Split(*(np.flatnonzero(np.isin(codes, side)) for side in pair)) for pair in pairs]


def stopping_split(cv: Any, sample: Sample, train: Array, classifying: bool) -> Split:
    """Among these rows, the positions to fit on and to stop on: the last split that ``cv`` makes of whole units.

    In a time-ordered design it holds out as many units, but the latest. Every class has a unit among the fitted rows.
    """
    if isinstance(cv, list) and cv:
        return Split(*map(np.asarray, cv[-1]))
    check_stopping_cv(cv)
    units, target = _units_of(sample, train), sample.target[train]
    if isinstance(cv, Holdout | KFold):
        splits = cv.bind(Layout(len(units), label_codes("groups", units), target, classifying), 0)
        fitted, held = splits.split(splits.n_draws - 1)
    else:
        fitted, held = whole_unit_splits(cv, units, target, classifying)[-1]
    if sample.periods is not None and not _follows_time(cv):
        latest = units >= np.unique(units)[-len(np.unique(units[held]))]
        fitted, held = np.flatnonzero(~latest), np.flatnonzero(latest)
    for label in np.setdiff1d(target[held], target[fitted]) if classifying and target.ndim == 1 else ():
        if label not in target[fitted]:
            moved = units[held] == units[held][target[held] == label].min()
            fitted, held = np.union1d(fitted, held[moved]), held[~moved]
    if not len(held):
        raise ValueError("No rows are left to stop on, once every class is among the fitted rows. Merge rare classes.")
    return Split(fitted, held)


def check_stopping_cv(cv: Any) -> None:
    """Refuse what cannot say which rows to stop on."""
    if isinstance(cv, str) or not (isinstance(cv, numbers.Integral) or hasattr(cv, "split")):
        raise TypeError(
            f"EarlyStopping's cv must be a scheme, a splitter or a number of folds. Got cv={cv!r:.60}. "
            "Try cv=Holdout(0.2)."
        )
