"""Rows of users' data, always by position, in whatever container they came."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from daskresample.core.errors import Mention, Message, warn

Array = NDArray[Any]
MAX_ROWS = 2**32 - 1
_UNLABELLED = "daskresample.unlabelled"  # Marks data that brought no index, and so cannot disagree with another's.


def library_of(value: Any) -> str:
    """The top-level package that defines a value's type, found without importing it."""
    return str(type(value).__module__).partition(".")[0]


def is_dask(value: Any) -> bool:
    """Whether a value is a Dask collection."""
    return hasattr(value, "__dask_graph__") and not isinstance(value, type)


def as_rows(name: str, data: Any) -> Any:
    """Return ``data`` in a form that ``take`` can index, copying only where it must."""
    if is_dask(data):
        raise TypeError(
            f"{name} must be in memory here. Got a Dask {type(data).__name__}. Call .compute() on it if it "
            "fits. cross_validate, loocv, holdout, select, compare, bootstrap and bootstrap_model read it in place."
        )
    if sparse.issparse(data):
        return data if data.format in ("csr", "csc") else data.tocsr()
    if library_of(data) == "pyarrow" and hasattr(data, "to_pandas"):  # Its ``columns`` are data, and not their names.
        table = data.to_pandas().reset_index(drop=True)
        table.attrs[_UNLABELLED] = True
        return table
    if isinstance(data, pd.Index | pd.api.extensions.ExtensionArray):
        levels = isinstance(data, pd.MultiIndex)
        table = data.to_frame(index=False, allow_duplicates=True) if levels else pd.Series(data)
        table.attrs[_UNLABELLED] = True
        return table
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        raise ValueError(
            f"{name} must not hide values behind a mask. Got {np.ma.count_masked(data)} masked values. "
            "Drop those rows, or fill them with .filled()."
        )
    if isinstance(data, str | bytes | Mapping) or not hasattr(data, "__getitem__"):
        if hasattr(data, "__array__"):
            return as_rows(name, np.asarray(data))
    elif getattr(data, "shape", None):
        return _in_native_order(data)
    elif isinstance(data, Sequence):
        return list(data)
    elif hasattr(data, "__len__") and not hasattr(data, "shape"):
        return data
    raise TypeError(
        f"{name} must hold one entry per row. Got {type(data).__name__}. "
        "Pass an array, a data frame, a series, a sparse matrix or a list."
    )


def _in_native_order(data: Any) -> Any:
    """The data in this machine's byte order, since pandas can neither take nor count values in the other."""
    if isinstance(data, pd.DataFrame):
        kinds = {name: kind.newbyteorder() for name, kind in data.dtypes.items() if _is_swapped(kind)}
        return data.astype(kinds) if kinds else data
    swapped = isinstance(data, np.ndarray | pd.Series) and _is_swapped(data.dtype)
    return data.astype(data.dtype.newbyteorder("=")) if swapped else data


def _is_swapped(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and not dtype.isnative


def n_rows(data: Any) -> int:
    """How many rows there are."""
    return int(data.shape[0]) if hasattr(data, "shape") else len(data)


def take(data: Any, rows: Array) -> Any:
    """A copy of these rows, in the same container, with names and dtypes kept."""
    if type(data) is np.ndarray:
        return data.take(rows, axis=0) if data.flags.c_contiguous else data[rows]
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.take(rows)
    if hasattr(data, "shape"):
        return data[rows]
    return [data[row] for row in rows.tolist()]


def check_aligned(**named: Any) -> int:
    """Return the row count that all the given data share; ``None`` values are left out."""
    given = {name: data for name, data in named.items() if data is not None}
    counts = {name: n_rows(data) for name, data in given.items()}
    if len(set(counts.values())) > 1:
        got = ", ".join(f"{count:,} in {name}" for name, count in counts.items())
        raise ValueError(
            f"{' and '.join(counts)} must have the same number of rows. Got {got}. "
            "Take them from the same table, after any filtering."
        )
    first, count = next(iter(counts.items()))
    if not 0 < count <= MAX_ROWS:
        raise ValueError(
            f"Resampling needs from 1 to {MAX_ROWS:,} rows. Got {count:,} rows in {first}. "
            "Check how the data were read and filtered."
        )
    tables = [(name, data) for name, data in given.items() if isinstance(data, pd.DataFrame | pd.Series)]
    indexed = [(name, data) for name, data in tables if _UNLABELLED not in data.attrs]
    for name, data in indexed[1:]:
        first, own = indexed[0][1].index, data.index
        if own.equals(first):
            continue
        remedy = f"If position is what you mean, pass {name}.to_numpy()."
        if own.nlevels == first.nlevels and own.isin(first).all() and first.isin(own).all():
            raise ValueError(
                f"{name} has the index labels of {indexed[0][0]} in another order, and rows are matched by position. "
                f"Put them in the same order, as with {name}.loc[{indexed[0][0]}.index]. {remedy}"
            )
        warn(
            f"The indexes of {indexed[0][0]} and {name} disagree. Rows are matched by position, not by label. {remedy}"
        )
    return count


def matched_to(index: pd.Index, data: Any) -> Any:
    """The rows of a pandas object that have these labels, if it has each of them once. Other data are left alone."""
    indexed = isinstance(data, pd.DataFrame | pd.Series) and _UNLABELLED not in data.attrs
    return data.loc[index] if indexed and data.index.is_unique and index.isin(data.index).all() else data


def label_codes(name: str, labels: Any) -> Array | None:
    """Number groups or strata 0, 1, ... in order of first appearance. Several columns make one label."""
    if labels is None:
        return None
    if isinstance(labels, np.ndarray) and labels.ndim == 1 and labels.dtype.kind in "biu":
        return np.asarray(pd.factorize(labels)[0], dtype=np.intp)
    table = pd.DataFrame(labels if isinstance(labels, pd.DataFrame | pd.Series | list) else np.asarray(labels))
    if missing := int(table.isna().any(axis=1).sum()):
        raise ValueError(f"Every row needs a label in {name}. Got {missing:,} missing. Drop those rows, or label them.")
    if table.shape[1] == 1:
        return np.asarray(pd.factorize(table.iloc[:, 0])[0], dtype=np.intp)
    return np.asarray(pd.MultiIndex.from_frame(table).factorize()[0], dtype=np.intp)


def warn_of_lone_rows(groups: Array | None, labels: Any) -> None:
    """Warn if nearly every group is one row, so that grouping changes next to nothing."""
    refuse_crossed_groups(groups, labels)
    if count := _count_of_lone_rows(groups):
        remedy = "Pass the label that dependent rows share, or leave ", Mention("groups", "groups")
        warn(Message(f"{count}, so this is much the same as no groups. ", *remedy, " out if rows are independent."))


def refuse_crossed_groups(groups: Array | None, labels: Any) -> None:
    """Refuse several columns of labels that leave nearly every row alone, since none of them would be kept whole.

    One column with few repeats is allowed: it keeps duplicates together.
    """
    if _has_several_columns(labels) and (count := _count_of_lone_rows(groups)):
        raise ValueError(
            f"Several columns of groups make one label together, and {count}, so no column's groups would stay whole. "
            "Pass only the column whose rows depend on each other, or join the columns into one if you mean their "
            "combination. To bootstrap with two-way clustering, pass scheme=Poisson(crossed=True)."
        )


def _count_of_lone_rows(groups: Array | None) -> str | None:
    """In words, how many groups are one row, if nine rows in ten are alone."""
    if groups is None or len(groups) < 10 or (lone := np.count_nonzero(np.bincount(groups) == 1)) < 0.9 * len(groups):
        return None
    return f"{lone:,} of {groups.max() + 1:,} groups are one row"


def _has_several_columns(labels: Any) -> bool:
    first = labels[0] if isinstance(labels, list) else None
    return getattr(labels, "shape", ())[1:] > (1,) or (isinstance(first, tuple | list) and len(first) > 1)


def check_weights(weights: Any) -> Array | None:
    """Return sampling weights as floats."""
    if weights is None:
        return None
    try:
        values = np.array(weights, dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"weights must be numbers. Got: {error}. Pass one number per row.") from error
    if values.ndim != 1:
        raise ValueError(f"weights must be flat. Got shape {values.shape}. Pass one number per row.")
    if bad := int(np.count_nonzero(~(np.isfinite(values) & (values >= 0)))):
        raise ValueError(
            f"weights must be finite and not negative. Got {bad:,} that are not. Correct or drop those rows."
        )
    if not values.any():
        raise ValueError("Some weight must be above 0. Got all zeros. Give the rows that count a weight.")
    return values
