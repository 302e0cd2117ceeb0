"""The public ``EarlyStopping``."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from daskresample.core.rows import Array, take
from daskresample.core.sample import check_sample
from daskresample.core.types import CV, Estimator, Rows
from daskresample.evaluators.boosters import booster_fit
from daskresample.evaluators.inner_folds import stopping_split
from daskresample.evaluators.model_parts import final_step
from daskresample.evaluators.parameters import unwrap
from daskresample.schemes.holdout import Holdout

_A_FIFTH = Holdout(0.2)


def _model_has(method: str) -> Callable[[EarlyStopping], bool]:
    return lambda self: hasattr(self.model, method)


class EarlyStopping(MetaEstimatorMixin, BaseEstimator):
    """A booster that sets some of its training rows aside, and stops adding trees when they no longer gain.

    Inside a procedure those rows come from the training fold alone, are whole groups, and are the latest rows of a
    time-ordered design. The booster is not refitted on them. It waits for its own ``early_stopping_rounds`` or
    ``n_iter_no_change``, or else 10 rounds, and then predicts with the best round. The stopping rows get the
    same class weights as the fitted ones.

    Args:
        model: A model of XGBoost or LightGBM, the histogram boosting of scikit-learn 1.7 or later, or a pipeline that
            ends in one. The pipeline's steps are fitted without the stopping rows, which then pass through them.
        cv: Says which rows to set aside: those that its last split holds out.

    Attributes:
        model_: The fitted model.
        n_rounds_: The number of rounds that it predicts with.

    Raises:
        TypeError: From ``fit`` or a procedure, if the model is no such booster.

    Examples:
        Candidates for ``select``, each of which finds its own number of trees:

        >>> import daskresample as dr
        >>> from sklearn.ensemble import HistGradientBoostingRegressor
        >>> model = dr.EarlyStopping(HistGradientBoostingRegressor(max_iter=1_000), cv=dr.Holdout(0.1))
        >>> list(dr.grid(model, model__max_depth=[2, 4]))
        ['model__max_depth=2', 'model__max_depth=4']
    """

    stops_early = True

    def __init__(self, model: Estimator, cv: CV = _A_FIFTH) -> None:
        self.model = model
        self.cv = cv

    def fit(
        self, X: Rows, y: Rows, sample_weight: ArrayLike | None = None, groups: Rows | None = None, **params: object
    ) -> EarlyStopping:
        """Fit a copy of the model.

        Args:
            X: The features.
            y: The target.
            sample_weight: A weight per row, for the booster's fit and for its score on the stopping rows.
            groups: A label per row; a group's rows stay together. A procedure passes on its own.
            **params: Further keywords for the booster's ``fit``, with or without its step's name in front.

        Returns:
            This estimator.

        Raises:
            TypeError: If the model is no booster that can stop early.
            ValueError: If the data do not suit each other or ``cv``.
        """
        model = clone(self.model)
        fit_booster = booster_fit(final_step(model))
        own = {_booster_keyword(model, name): value for name, value in params.items()}
        sample = check_sample(X, y, groups=groups, weights=own.pop("sample_weight", sample_weight), params=own)
        train, stop = stopping_split(self.cv, sample, np.arange(sample.n_rows), is_classifier(model))
        fitted, held = ([take(sample.X, rows), take(sample.y, rows), None] for rows in (train, stop))
        if sample.weights is not None:
            fitted[2], held[2] = sample.weights[train], sample.weights[stop]
        for step in unwrap(model)[0]:
            if not hasattr(step, "fit_resample"):
                fitted[0], held[0] = _fit_transform(step, *fitted[:2]), step.transform(held[0])
            else:
                fitted[:2] = step.fit_resample(*fitted[:2])
        own, aside = (sample.params.take(rows).keywords() if sample.params else {} for rows in (train, stop))
        self.n_rounds_ = fit_booster(final_step(model), fitted, held, own, aside)
        self.model_ = model
        return self

    @property
    def classes_(self) -> Array:
        """A fitted classifier's classes."""
        return np.asarray(self.model_.classes_)

    @property
    def feature_importances_(self) -> Array:
        """Those of the fitted booster, if it has any."""
        return np.asarray(final_step(self.model_).feature_importances_)

    def predict(self, X: Rows) -> Array:
        """Predict with the fitted model.

        Args:
            X: The features.

        Returns:
            A prediction per row.

        Raises:
            NotFittedError: Before ``fit``.
        """
        return np.asarray(self._fitted().predict(X))

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: Rows) -> Array:
        """Give the fitted model's probabilities, if it has any.

        Args:
            X: The features.

        Returns:
            A row per row of ``X``, and a column per class.

        Raises:
            NotFittedError: Before ``fit``.
        """
        return np.asarray(self._fitted().predict_proba(X))

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: Rows) -> Array:
        """Give the fitted model's decision values, if it has any.

        Args:
            X: The features.

        Returns:
            A value per row, or for more than two classes a column per class.

        Raises:
            NotFittedError: Before ``fit``.
        """
        return np.asarray(self._fitted().decision_function(X))

    def score(self, X: Rows, y: Rows, sample_weight: ArrayLike | None = None) -> float:
        """Score the fitted model.

        Args:
            X: The features.
            y: The target.
            sample_weight: A weight per row.

        Returns:
            The model's own ``score``.

        Raises:
            NotFittedError: Before ``fit``.
        """
        return float(self._fitted().score(X, y, **({} if sample_weight is None else {"sample_weight": sample_weight})))

    def _fitted(self) -> Any:
        check_is_fitted(self, "model_")
        return self.model_

    def __sklearn_tags__(self) -> Any:
        return copy.deepcopy(get_tags(self.model))


def _booster_keyword(model: Any, name: str) -> str:
    """A keyword without the names of the steps that lead to the booster."""
    keyword = name.removeprefix("model__")
    while isinstance(getattr(model, "steps", None), list):
        step, model = model.steps[-1]
        keyword = keyword.removeprefix(f"{step}__")
    if "__" in keyword:
        raise ValueError(f"EarlyStopping passes keywords to its booster alone. Got {name!r}. Leave it out.")
    return keyword


def _fit_transform(step: Any, X: Any, y: Any) -> Any:
    return step.fit_transform(X, y) if hasattr(step, "fit_transform") else step.fit(X, y).transform(X)
