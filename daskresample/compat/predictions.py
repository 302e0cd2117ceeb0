"""``cross_val_predict``."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import indexable

from daskresample.compat.arguments import as_splits, choose_engine, route
from daskresample.compat.refits import Call, refit, warn_of_plain_call
from daskresample.compat.shortcuts import shortcut_predictions
from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import validated_like, validation_helpers
from daskresample.core.types import CV, Estimator, Rows
from daskresample.engine.settings import Engine


@validated_like(model_selection.cross_val_predict)
def cross_val_predict(
    estimator: Estimator,
    X: Rows,
    y: Rows | None = None,
    *,
    groups: Rows | None = None,
    cv: CV | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    method: str = "predict",
    engine: Engine | None = None,
) -> Array | list[Array] | sparse.spmatrix:
    """Each row's held-out prediction, as ``sklearn.model_selection.cross_val_predict`` gives.

    Args:
        estimator: A scikit-learn estimator. It is cloned for each fit.
        X: The features.
        y: The target, if the estimator has one.
        groups: A label per row, for a splitter that reads them. Under metadata routing, pass them in ``params``.
        cv: A number of folds in row order (stratified for classifiers), a splitter, or ``(train, test)`` pairs.
            By default 5 folds.
        n_jobs: Local cores to use. ``None`` means all of them, or the active Dask client; ``1`` stays in
            this process.
        verbose: From 1, a progress bar and a line on how the folds ran.
        params: Keywords for the estimator's ``fit``, or under metadata routing for whatever requests them.
        pre_dispatch: Has no effect, since the engine bounds its own queue.
        method: ``"predict"``, ``"predict_proba"``, ``"predict_log_proba"`` or ``"decision_function"``.
        engine: Where and how to run. Its ``client`` or ``workers`` take the place of ``n_jobs``.

    Returns:
        What the method gives, in row order: an array, unless it gives a sparse matrix or an array per output.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If an argument is not allowed, the splits do not hold out each row once, or the engine skips
            failures. A fit that fails raises its own error.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> from daskresample.compat import cross_val_predict
        >>> X, y = load_diabetes(return_X_y=True)
        >>> cross_val_predict(Ridge(0.1), X, y).shape
        (442,)
    """
    options = {"n_jobs": n_jobs, "verbose": verbose, "params": params, "pre_dispatch": pre_dispatch, "method": method}
    in_sklearn = partial(model_selection.cross_val_predict, estimator, X, y, groups=groups, cv=cv, **options)
    if (helpers := validation_helpers()) is None:
        warn_of_plain_call()
        return in_sklearn()
    helpers.check_groups_routing_disabled(groups)
    X, y = indexable(X, y)
    if (routed := route("cross_val_predict", params, groups, splitter=cv, estimator=estimator)) is None:
        return in_sklearn()
    engine = choose_engine(engine, n_jobs, verbose, estimator, X, y, params)
    splitter = check_cv(cv, y, classifier=is_classifier(estimator))
    splits = as_splits(splitter, splitter.split(X, y, **routed["splitter"]), helpers.num_samples(X))
    rows = np.concatenate([splits.test_rows(i) for i in range(splits.n_draws)])
    if not helpers.check_is_permutation(rows, splits.n_rows):
        raise ValueError("cross_val_predict only works for partitions")
    by_class = method != "predict" and y is not None
    call = Call(estimator, X, _encode(np.asarray(y)) if by_class else y, splits, engine, verbose)
    if not routed["estimator"]:
        with suppress(Decline):
            return shortcut_predictions(call, method)
    folds = refit(call, helpers.fit_and_predict, fit_params=routed["estimator"], method=method)
    order = np.argsort(rows)
    if sparse.issparse(folds[0]):
        return sparse.vstack(folds, format=folds[0].format)[order]
    if by_class and isinstance(folds[0], list):
        return [np.concatenate(output)[order] for output in zip(*folds, strict=True)]
    return np.concatenate(folds)[order]


def _encode(y: Array) -> Array:
    """Number the classes of each column, so that every fold's columns of output can be aligned."""
    if y.ndim == 2:
        return np.column_stack([_encode(column) for column in y.T])
    return LabelEncoder().fit_transform(y) if y.ndim == 1 else y
