"""scikit-learn's searches and selectors of features. They are its own classes, but for the running of their fits."""

from __future__ import annotations

from inspect import signature
from typing import Any

from sklearn import feature_selection, model_selection

from daskresample.compat.functions import ENGINE, cross_val_score, describe
from daskresample.compat.library_call import LibraryCall
from daskresample.core.sklearn_adapter import rebound, search_classes
from daskresample.engine.settings import Engine

BaseSearchCV, _HalvingGridSearchCV, _HalvingRandomSearchCV = search_classes()
_Selector = feature_selection.SequentialFeatureSelector
_OWN = {
    "search": BaseSearchCV.fit,
    "elimination": feature_selection.RFECV.fit,
    "selection": _Selector._get_best_new_feature_score,
}


def _call(model: Any) -> LibraryCall:
    engine = getattr(model, "engine", None)
    return LibraryCall(
        type(model).__name__, engine if isinstance(model, _WithEngine) else None, model.n_jobs, model.verbose
    )


def fit_search(self: Any, X: Any, y: Any = None, **params: Any) -> Any:
    """Score every candidate on every split, and refit the best."""
    if getattr(self, "_skl_callbacks", None):  # They are told of each fit as it happens, in this process.
        return _OWN["search"](self, X, y, **params)
    with _call(self) as call:
        return call.of_search(_OWN["search"])(self, X, y, **params)


def fit_elimination(self: Any, X: Any, y: Any, **params: Any) -> Any:
    """Eliminate features on every split, choose how many to keep, and refit."""
    with _call(self) as call:
        return call.of_elimination(_OWN["elimination"])(self, X, y, **params)


def best_new_feature(self: Any, *arguments: Any, **keywords: Any) -> Any:
    """The next feature to add or remove, and its score."""

    def scores(*given: Any, **named: Any) -> Any:
        return cross_val_score(*given, **named, engine=self.engine if isinstance(self, _WithEngine) else None)

    return rebound(_OWN["selection"], cross_val_score=scores)(self, *arguments, **keywords)


# What the accelerator puts in place of the library's methods.
METHODS = {
    (BaseSearchCV, "fit"): fit_search,
    (feature_selection.RFECV, "fit"): fit_elimination,
    (_Selector, "_get_best_new_feature_score"): best_new_feature,
}


class _WithEngine:
    """Adds the parameter ``engine`` to the library's class that a subclass also derives from."""

    engine: Engine | None

    def __init_subclass__(cls, summary: str | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if summary is None:
            return
        base: Any = cls.__bases__[1]

        def __init__(self: Any, *arguments: Any, engine: Engine | None = None, **named: Any) -> None:
            base.__init__(self, *arguments, **named)
            self.engine = engine

        own = signature(base.__init__)
        vars(__init__)["__signature__"] = own.replace(parameters=[*own.parameters.values(), ENGINE])
        cls.__init__, cls.__doc__ = __init__, describe(base.__name__, base.__module__.split(".")[1], summary)  # type: ignore[method-assign]
        cls._parameter_constraints = {**base._parameter_constraints, "engine": [Engine, None]}  # type: ignore[attr-defined]


class _Search(BaseSearchCV):  # type: ignore[misc, valid-type]
    """It comes just before the library's base class, whose ``fit`` the halving searches call."""

    fit = fit_search


class GridSearchCV(
    _WithEngine, model_selection.GridSearchCV, _Search, summary="Tries every combination of some parameters."
):  # type: ignore[misc]
    pass


class RandomizedSearchCV(
    _WithEngine, model_selection.RandomizedSearchCV, _Search, summary="Tries parameters drawn at random."
):  # type: ignore[misc]
    pass


class HalvingGridSearchCV(_WithEngine, _HalvingGridSearchCV, _Search, summary="Searches a grid by successive halving."):  # type: ignore[misc, valid-type]
    pass


class HalvingRandomSearchCV(
    _WithEngine, _HalvingRandomSearchCV, _Search, summary="Searches at random by successive halving."
):  # type: ignore[misc, valid-type]
    pass


class RFECV(_WithEngine, feature_selection.RFECV, summary="Eliminates features, as far as cross-validation advises."):  # type: ignore[misc]
    fit = fit_elimination


class SequentialFeatureSelector(_WithEngine, _Selector, summary="Adds or removes the best feature at each step."):  # type: ignore[misc, valid-type]
    _get_best_new_feature_score = best_new_feature
