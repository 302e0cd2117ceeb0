"""Hands models their data in a form that costs less for each fit, where nobody can tell."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from daskresample.compat.fit_list import Fits
from daskresample.core.errors import Decline
from daskresample.core.sample import check_sample
from daskresample.evaluators.model_parts import holds_users_code
from daskresample.shortcuts.fits.forests import is_plain_frame
from daskresample.shortcuts.fits.quick import reads_float32
from daskresample.shortcuts.prepared_columns import ColumnPreparer


def lighter(fits: Fits, models: Mapping[int, Any]) -> tuple[tuple[Any, Any], Mapping[int, Any]]:
    """The features and target, and the models that take them.

    A frame of numbers becomes the float32 array that trees would make of it. Pipelines that start with a
    ``ColumnTransformer`` get prepared columns, and so the numbers of rows.
    """
    X, y = fits.X, fits.y
    if (
        type(X) is not pd.DataFrame
        or any(map(fits.options.get, ("return_estimator", "fit_params")))
        or holds_users_code(models)
    ):
        return (X, y), models
    target = y.to_numpy() if type(y) is pd.Series and isinstance(y.dtype, np.dtype) else y
    named = X.columns.is_unique and set(map(type, X.columns)) in ({str}, {int})
    if named and all(reads_float32(model, X) for model in models.values()) and is_plain_frame(X):
        return (np.ascontiguousarray(X.to_numpy(np.float32)), target), models
    if all(hasattr(model, "steps") for model in models.values()):
        with suppress(Decline, TypeError, ValueError):
            preparer, n_fits = ColumnPreparer(check_sample(X, y if y is None else np.asarray(y))), fits.splits.n_draws
            prepared = {at: preparer.on_row_numbers(model, n_fits) for at, model in models.items()}
            return (np.arange(len(X)), target), prepared
    return (X, y), models
