"""``cross_validate`` and ``cross_val_score``."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import indexable

from daskresample.compat.arguments import as_splits, choose_engine, route
from daskresample.compat.refits import Call, refit, warn_of_plain_call
from daskresample.compat.shortcuts import shortcut_scores
from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import validated_like, validation_helpers
from daskresample.core.types import CV, Estimator, Rows, Scorers
from daskresample.engine.settings import Engine


@validated_like(model_selection.cross_validate)
def cross_validate(
    estimator: Estimator,
    X: Rows,
    y: Rows | None = None,
    *,
    groups: Rows | None = None,
    scoring: Scorers | None = None,
    cv: CV | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
    engine: Engine | None = None,
) -> dict[str, Any]:
    """Score an estimator on each split, as ``sklearn.model_selection.cross_validate`` does.

    Args:
        estimator: A scikit-learn estimator. It is cloned for each fit.
        X: The features.
        y: The target, if the estimator has one.
        groups: A label per row, for a splitter that reads them. Under metadata routing, pass them in ``params``.
        scoring: A scorer or its name, a list of names, or a dict of either. By default, the estimator's ``score``.
        cv: A number of folds in row order (stratified for classifiers), a splitter, or ``(train, test)`` pairs.
            By default 5 folds.
        n_jobs: Local cores to use. ``None`` means all of them, or the active Dask client; ``1`` stays in
            this process.
        verbose: From 1, a progress bar and a line on how the folds ran; from 2, a line per fold too.
        params: Keywords for the estimator's ``fit``, or under metadata routing for whatever requests them.
        pre_dispatch: Has no effect, since the engine bounds its own queue.
        return_train_score: Whether to score each fold's training rows too.
        return_estimator: Whether to return each fold's fitted estimator.
        return_indices: Whether to return each fold's training and test positions.
        error_score: The score of a fold whose fit fails, or ``"raise"`` to let the fit's own error through.
        engine: Where and how to run. Its ``client`` or ``workers`` take the place of ``n_jobs``.

    Returns:
        A dict with a value per split under ``"fit_time"``, ``"score_time"`` and ``"test_score"``, or for several
        scorers ``"test_<name>"``. The ``return_`` flags add ``"train_"`` scores, ``"estimator"`` and ``"indices"``.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If an argument is not allowed, every fit fails, or the engine skips failures.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> from daskresample.compat import cross_validate
        >>> X, y = load_diabetes(return_X_y=True)
        >>> sorted(cross_validate(Ridge(0.1), X, y, scoring=["r2", "explained_variance"]))
        ['fit_time', 'score_time', 'test_explained_variance', 'test_r2']
    """
    in_sklearn = partial(
        model_selection.cross_validate,
        estimator,
        X,
        y,
        groups=groups,
        scoring=scoring,
        cv=cv,
        n_jobs=n_jobs,
        verbose=verbose,
        params=params,
        pre_dispatch=pre_dispatch,
        return_train_score=return_train_score,
        return_estimator=return_estimator,
        return_indices=return_indices,
        error_score=error_score,
    )
    if (helpers := validation_helpers()) is None:
        warn_of_plain_call()
        return in_sklearn()
    helpers.check_groups_routing_disabled(groups)
    X, y = indexable(X, y)
    splitter = check_cv(cv, y, classifier=is_classifier(estimator))
    scorer = check_scoring(estimator, scoring=scoring, raise_exc=error_score == "raise")
    if (
        routed := route("cross_validate", params, groups, splitter=splitter, estimator=estimator, scorer=scorer)
    ) is None:
        return in_sklearn()
    engine = choose_engine(engine, n_jobs, verbose, estimator, X, y, scorer, params)
    pairs = splitter.split(X, y, **routed["splitter"])
    pairs = list(pairs) if return_indices else pairs
    call = Call(estimator, X, y, as_splits(splitter, pairs, helpers.num_samples(X)), engine, verbose)
    indices = {}
    if return_indices:
        indices["indices"] = dict(zip(("train", "test"), zip(*pairs, strict=True), strict=True))
    if not (routed["estimator"] or routed["scorer"] or return_train_score or return_estimator):
        with suppress(Decline, Warning):  # A warning that is an error fails its own fold, in the refits.
            scores = shortcut_scores(call, scorer)
            if not any(np.isnan(column).any() for column in scores.values()):  # scikit-learn says why one is NaN.
                return _arrange({**scores, **indices})
    folds = refit(
        call,
        helpers.fit_and_score,
        scorer=scorer,
        verbose=verbose,
        parameters=None,
        fit_params=routed["estimator"],
        score_params=routed["scorer"],
        return_train_score=return_train_score,
        return_times=True,
        return_estimator=return_estimator,
        error_score=error_score,
    )
    helpers.warn_or_raise_about_fit_failures(folds, error_score)
    if callable(scoring):
        helpers.insert_error_scores(folds, error_score)
    return _arrange({**_by_column(folds, helpers), **indices})


@validated_like(model_selection.cross_val_score)
def cross_val_score(
    estimator: Estimator,
    X: Rows,
    y: Rows | None = None,
    *,
    groups: Rows | None = None,
    scoring: str | Callable[..., float] | None = None,
    cv: CV | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: float | str = np.nan,
    engine: Engine | None = None,
) -> Array:
    """One score per split, as ``sklearn.model_selection.cross_val_score`` gives.

    Args:
        estimator: A scikit-learn estimator. It is cloned for each fit.
        X: The features.
        y: The target, if the estimator has one.
        groups: A label per row, for a splitter that reads them. Under metadata routing, pass them in ``params``.
        scoring: One scorer or its name. By default, the estimator's ``score``.
        cv: A number of folds in row order (stratified for classifiers), a splitter, or ``(train, test)`` pairs.
            By default 5 folds.
        n_jobs: Local cores to use. ``None`` means all of them, or the active Dask client; ``1`` stays in
            this process.
        verbose: From 1, a progress bar and a line on how the folds ran; from 2, a line per fold too.
        params: Keywords for the estimator's ``fit``, or under metadata routing for whatever requests them.
        pre_dispatch: Has no effect, since the engine bounds its own queue.
        error_score: The score of a fold whose fit fails, or ``"raise"`` to let the fit's own error through.
        engine: Where and how to run. Its ``client`` or ``workers`` take the place of ``n_jobs``.

    Returns:
        The scores, in the order of the splits.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If an argument is not allowed, every fit fails, or the engine skips failures.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> from daskresample.compat import cross_val_score
        >>> X, y = load_diabetes(return_X_y=True)
        >>> print(cross_val_score(Ridge(0.1), X, y).mean().round(2))
        0.48
    """
    result = cross_validate(
        estimator,
        X,
        y,
        groups=groups,
        scoring={"score": check_scoring(estimator, scoring=scoring)},
        cv=cv,
        n_jobs=n_jobs,
        verbose=verbose,
        params=params,
        pre_dispatch=pre_dispatch,
        error_score=error_score,
        engine=engine,
    )
    return result["test_score"]


def _by_column(folds: list[dict[str, Any]], helpers: Any) -> dict[str, Any]:
    columns = helpers.aggregate_score_dicts(folds)
    table = {name: columns[name] for name in ("fit_time", "score_time", "estimator") if name in columns}
    sides = [side for side in ("test", "train") if f"{side}_scores" in columns]
    scores = {side: helpers.normalize_score_results(columns[f"{side}_scores"]) for side in sides}
    return table | {f"{side}_{name}": scores[side][name] for name in scores["test"] for side in sides}


def _arrange(result: dict[str, Any]) -> dict[str, Any]:
    """Put the scores last, where scikit-learn has them."""
    return dict(sorted(result.items(), key=lambda item: item[0].startswith(("test_", "train_"))))
