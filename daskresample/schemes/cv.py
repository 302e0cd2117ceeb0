"""Reads a ``cv`` argument."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from daskresample.core.rows import Array, as_rows, library_of
from daskresample.core.sample import Sample, survival_fields
from daskresample.schemes.hash_folds import HashedFolds
from daskresample.schemes.holdout import Holdout
from daskresample.schemes.kfold import KFold
from daskresample.schemes.leave_one_out import LeaveOneOut
from daskresample.schemes.listed import ListedSplits, from_splitter
from daskresample.schemes.rolling_origin import Origins, RollingOrigin
from daskresample.schemes.splits import Layout, Splits, Splitter
from daskresample.schemes.time_order import row_dates


def bind_cv(cv: Any, sample: Sample, classifying: bool, seed: int, groups: Any = None) -> tuple[Splits, Any]:
    """Turn ``cv`` into splits of the sample.

    Args:
        classifying: Whether ``stratify="auto"`` stratifies: by class, or a survival target by event.
        groups: The user's own group labels, for a scheme that reads them.

    Returns:
        The splits, and what identifies them in a checkpoint's key.
    """
    if isinstance(cv, numbers.Integral):
        cv = KFold(cv)  # type: ignore[arg-type]
    elif isinstance(cv, str) and cv == "loo":
        cv = LeaveOneOut()
    elif library_of(cv) == "sklearn" and type(cv).__name__ == "LeaveOneOut" and sample.groups is None:
        cv = LeaveOneOut()  # The same splits, without listing n of them.
    if sample.strata is not None and not (
        isinstance(cv, LeaveOneOut) or (isinstance(cv, KFold | Holdout) and cv.stratify)
    ):
        raise ValueError(
            f"strata need a scheme that stratifies. Got cv={cv!r:.80}. Use a number of folds, KFold or Holdout, "
            "or leave strata out."
        )
    if sample.strata is not None and not isinstance(cv, LeaveOneOut):
        _check_shared(sample.strata)
    if isinstance(cv, Splitter):
        target = None if sample.y is None else sample.target
        labels = None if groups is None or sample.groups is None else as_rows("groups", groups)
        tables = (sample.X, sample.y) if isinstance(cv, RollingOrigin) else (None, None)
        bound = cv.bind(Layout(sample.n_rows, sample.groups, target, classifying, labels, sample.strata, tables), seed)
        if isinstance(bound, Origins) and bound.dated:
            return bound, ("origins", bound.bounds, bound.periods())
        if isinstance(bound, Origins) and sample.groups is not None:
            return bound, (cv, bound.periods())
        if survival_fields(target) and bound.label.startswith("stratified"):
            return bound, (cv, "by event")
        return bound, (cv, bound.ids) if isinstance(bound, HashedFolds) and labels is not None else cv
    if isinstance(cv, str | type) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise (ValueError if isinstance(cv, str) else TypeError)(
            "cv must be a number of folds, 'loo', a scheme, a scikit-learn splitter or a list of (train, test) "
            f"pairs. Got cv={cv!r}. Try cv=10, or cv=Holdout(0.25) for one split."
        )
    splits = from_splitter(cv, sample, groups, seed) if hasattr(cv, "split") else ListedSplits(cv, sample.n_rows)
    splits.check_leaks(sample.groups)
    if splits.time_ordered:
        row_dates(sample.X, sample.y, splits.label)
        splits.groups = sample.groups
    return splits, splits.pairs


def _check_shared(strata: Array) -> None:
    """Rows on their own are dealt out in row order, whatever the seed, so every repeat would be the same."""
    if 2 * (alone := np.count_nonzero(np.bincount(strata) == 1)) > len(strata):
        raise ValueError(
            f"strata must be labels that rows share. Got {alone:,} of {len(strata):,} rows with a label of their own. "
            "Band a numeric column first, as with pd.qcut(values, 4), or leave strata out."
        )


def timed(sample: Sample, splits: Splits) -> Sample:
    """The sample, told of each row's place in time if these splits are time-ordered."""
    return replace(sample, periods=splits.periods()) if splits.time_ordered else sample
