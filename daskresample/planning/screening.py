"""The features and the target of ``screen``, as numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.rows import Array
from daskresample.core.sample import Sample

MAX_CLASSES = 100
_MISSING_TIME = -(2.0**63)  # What NaT becomes as a float.


def numeric_features(X: Any) -> tuple[Any, pd.Index]:
    try:
        values = sparse.csr_array(X, dtype=float) if sparse.issparse(X) else np.asarray(X, dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"screen needs numeric features. Got: {error}. Encode or drop the other columns.") from None
    if values.ndim != 2 or not values.shape[1]:
        raise ValueError(f"X must have a column per feature. Got shape {values.shape}. Pass a table or a 2-D array.")
    cells: Any = values.data if sparse.issparse(values) else values
    suspect = not _MISSING_TIME < cells.min(initial=0) <= cells.max(initial=0) < np.inf
    if suspect and (bad := np.count_nonzero(~np.isfinite(cells) | (cells == _MISSING_TIME))):
        raise ValueError(f"Every feature needs a value in every row. Got {bad:,} NaN or infinite. Impute or drop them.")
    return values, pd.Index(getattr(X, "columns", range(values.shape[1])), name="feature", tupleize_cols=False)


def numeric_targets(sample: Sample) -> Array:
    """The target as one column, or a column for each class but the first."""
    target = sample.target
    if target.ndim > 1:
        raise ValueError(f"screen needs y to be one column. Got shape {target.shape}. Screen for each in turn.")
    categorical = isinstance(getattr(sample.y, "dtype", None), pd.CategoricalDtype)
    if target.dtype.kind in "biufm" and not categorical:
        return target.astype(float)[:, None]
    codes, classes = pd.factorize(sample.y if categorical else target, sort=True)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y can have at most {MAX_CLASSES} classes. Got {len(classes):,}. Merge some, or pass numbers."
        )
    return np.asarray(codes[:, None] == np.arange(1, len(classes)), dtype=float)
