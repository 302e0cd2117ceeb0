"""Features and target, with what is known of their rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.fit_params import FitParams, check_params
from daskresample.core.rows import Array, as_rows, check_aligned, check_weights, is_dask, label_codes, take


@dataclass(frozen=True, eq=False)
class Sample:
    """The data that models are fitted on.

    Attributes:
        X: The features, in the user's container.
        y: The target, in the user's container, or ``None``.
        groups: Each row's group, numbered from 0 in order of first appearance.
        strata: Each row's stratum, numbered likewise.
        test: A fixed test set. Where there is one, a split's test rows are positions in it.
        params: Further keywords for ``fit``.
        periods: In a time-ordered design, each row's place in time.
    """

    X: Any
    y: Any
    n_rows: int
    groups: Array | None = None
    weights: Array | None = None
    strata: Array | None = None
    test: Sample | None = None
    params: FitParams | None = None
    periods: Array | None = None

    @cached_property
    def target(self) -> Array:
        """``y`` as a NumPy array; a single column is flattened."""
        return flat(self.y)

    @property
    def held_out(self) -> Sample:
        """The sample that test rows are positions in."""
        return self.test or self

    def identity(self) -> dict[str, Any]:
        """The contents, for a checkpoint's key."""
        parts = {name: getattr(self, name) for name in ("X", "y", "groups", "weights", "strata")}
        parts |= {"params": self.params.keywords()} if self.params else {}
        return {**parts, "test": self.test and self.test.identity()}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "target"}


def flat(values: Any) -> Array:
    """Targets or predictions as a NumPy array, with a single column flattened."""
    array = values.toarray() if sparse.issparse(values) else np.asarray(values)
    if array.dtype == object and array.ndim == 1 and set(map(type, array.tolist())) != {str}:
        array = np.asarray(pd.Series(array).infer_objects())
    array = array.astype(float) if _holds_decimals(array) else array
    return array[:, 0] if array.shape[1:] == (1,) else array


def survival_fields(target: Array | None) -> tuple[Array, Array] | None:
    """The events and times of a target whose records hold a boolean and a number, as in scikit-survival."""
    fields = [] if target is None else [target[name] for name in target.dtype.names or ()]
    fields.sort(key=lambda field: field.dtype.kind != "b")
    usable = len(fields) == 2 and fields[0].dtype.kind == "b" and fields[1].dtype.kind in "iuf"
    return (fields[0], fields[1]) if usable else None


def check_sample(
    X: Any, y: Any, *, groups: Any = None, weights: Any = None, strata: Any = None, test: Any = None, params: Any = None
) -> Sample:
    """Check a procedure's data. ``test`` is ``(X, y)``, or ``(X, y, weights)`` for weighted data."""
    optional = {"y": y, "groups": groups, "weights": weights, "strata": strata}
    given = {name: as_rows(name, value) for name, value in optional.items() if value is not None}
    X = as_rows("X", X)
    sample = Sample(
        X,
        _without_decimals(given.get("y")),
        count := check_aligned(X=X, **given),
        label_codes("groups", given.get("groups")),
        check_weights(given.get("weights")),
        label_codes("strata", given.get("strata")),
        None if test is None else _check_test(test, X, weighted=weights is not None),
        check_params(params, count),
    )
    if sample.params:
        check_aligned(X=X, **{f"params[{name!r}]": rows for name, rows in sample.params.by_row.items()})
    if y is not None and (bad := _count_missing(sample.target)):
        raise ValueError(f"Every row needs a target. Got {bad:,} missing or infinite values in y. Drop those rows.")
    return sample


def group_names(groups: Any, codes: Array) -> pd.Index:
    """The user's label for each group, in the order of their codes. Several columns make a tuple."""
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    labels = take(as_rows("groups", groups), firsts)
    if not isinstance(labels, pd.DataFrame | pd.Series | list):
        labels = np.asarray(labels)
    if getattr(labels, "ndim", 0) == 1:
        return pd.Index(labels, name="group", tupleize_cols=False)
    table = pd.DataFrame(labels)
    index = pd.MultiIndex.from_frame(table).to_flat_index() if table.shape[1] > 1 else pd.Index(table.iloc[:, 0])
    return index.rename("group")


def _holds_decimals(values: Array) -> bool:
    if values.dtype != object or not any(isinstance(value, Decimal) for value in values.flat):
        return False
    return all(value is None or isinstance(value, Decimal | int | float) for value in values.flat)


def _without_decimals(y: Any) -> Any:
    """A target of decimals, as databases give them, as floats. Models would take it for class labels."""
    if y is None or sparse.issparse(y) or not _holds_decimals(np.asarray(y)):
        return y
    return y.astype(float) if isinstance(y, pd.DataFrame | pd.Series) else np.asarray(y).astype(float)


def _count_missing(target: Array) -> int:
    if target.dtype.names:
        return sum(_count_missing(target[name]) for name in target.dtype.names)
    return int(np.count_nonzero(~np.isfinite(target) if target.dtype.kind == "f" else pd.isna(target)))


def _check_test(test: Any, X: Any, weighted: bool) -> Sample:
    form = "(X, y, weights), as the data are weighted" if weighted else "(X, y)"
    if not isinstance(test, tuple | list) or len(test) != 2 + weighted:
        got = f"{len(test)} items" if isinstance(test, tuple | list) else type(test).__name__
        raise TypeError(f"test must be the tuple {form}. Got {got}. Pass the test set in that form.")
    if any(map(is_dask, test)):
        raise TypeError(
            "test must be in memory, as X is. Got a Dask collection. Call .compute() on it if it fits, or pass X and y "
            "as Dask collections too, as from dask.dataframe.from_pandas."
        )
    try:
        sample = check_sample(test[0], test[1], weights=test[2] if weighted else None)
    except ValueError as error:
        raise ValueError(f"In test: {error}") from None
    return replace(sample, X=with_columns_of(X, sample.X, "The test set"))


def with_columns_of(X: Any, other: Any, name: str) -> Any:
    """Other rows, with their columns in the order of the training set ``X``."""
    shapes: list[Any] = [getattr(features, "shape", ())[1:] for features in (X, other)]
    if shapes[0] and getattr(other, "ndim", 0) == 1:
        raise ValueError(
            f"{name} must be a table, as the training set is. Got one dimension. For one row, keep both, as in X[:1]."
        )
    if all(shapes) and shapes[0] != shapes[1]:
        raise ValueError(
            f"{name} must have the training set's columns. Got {shapes[1][0]} against {shapes[0][0]}. "
            "Prepare both in the same way."
        )
    names, own = (list(getattr(features, "columns", ())) for features in (X, other))
    if not (names and own) or names == own:
        return other
    if lacking := sorted(set(names) - set(own), key=str):
        raise ValueError(f"{name} must have the training set's columns. Got no {lacking[0]!r}. Rename or add it.")
    return other[names]
