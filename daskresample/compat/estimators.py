"""scikit-learn's searches and selectors of features. They are its own classes, but for the running of their fits."""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from typing import Any

from sklearn import feature_selection, model_selection

from daskresample.compat.functions import ENGINE, cross_val_score, describe
from daskresample.compat.global_seed import seeds_each_clone
from daskresample.compat.library_call import LibraryCall
from daskresample.core.sklearn_adapter import rebound, search_class
from daskresample.engine.settings import Engine

BaseSearchCV: Any = search_class("BaseSearchCV")
_HalvingGridSearchCV: Any = search_class("HalvingGridSearchCV")
_HalvingRandomSearchCV: Any = search_class("HalvingRandomSearchCV")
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
    if seeds_each_clone(self.estimator):
        return _OWN["elimination"](self, X, y, **params)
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
    """Marks the classes that have an engine of their own. Under the accelerator, the library's use its engine."""

    engine: Engine | None


def _adding_engine(summary: str) -> Callable[[type], Any]:
    """Gives a subclass the library's signature, with ``engine`` last."""

    def decorate(kind: Any) -> Any:
        base = kind.__bases__[1]

        def __init__(self: Any, *arguments: Any, engine: Engine | None = None, **named: Any) -> None:
            base.__init__(self, *arguments, **named)
            self.engine = engine

        own = signature(base.__init__)
        vars(__init__)["__signature__"] = own.replace(parameters=[*own.parameters.values(), ENGINE])
        kind.__init__, kind.__doc__ = __init__, describe(base.__name__, base.__module__.split(".")[1], summary)
        kind._parameter_constraints = {**base._parameter_constraints, "engine": [Engine, None]}
        return kind

    return decorate


class _Search(BaseSearchCV):
    """It comes just before the library's base class, whose ``fit`` the halving searches call."""

    fit = fit_search


@_adding_engine("Tries every combination of some parameters.")
class GridSearchCV(_WithEngine, model_selection.GridSearchCV, _Search):
    pass


@_adding_engine("Tries parameters that are drawn at random.")
class RandomizedSearchCV(_WithEngine, model_selection.RandomizedSearchCV, _Search):
    pass


@_adding_engine("Searches a grid by successive halving.")
class HalvingGridSearchCV(_WithEngine, _HalvingGridSearchCV, _Search):
    pass


@_adding_engine("Searches at random by successive halving.")
class HalvingRandomSearchCV(_WithEngine, _HalvingRandomSearchCV, _Search):
    pass


@_adding_engine("Eliminates features, as far as cross-validation advises.")
class RFECV(_WithEngine, feature_selection.RFECV):
    fit = fit_elimination


@_adding_engine("Adds or removes the best feature at each step.")
class SequentialFeatureSelector(_WithEngine, feature_selection.SequentialFeatureSelector):
    _get_best_new_feature_score = best_new_feature
