"""Every private name of scikit-learn that the package uses.

Each is looked up when it is needed, and each function says what a release without that name costs.
"""

from __future__ import annotations

import copy
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, update_wrapper
from types import CellType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from daskresample.core.rows import library_of

# The attributes that ``clone`` copies besides parameters: those of ``set_output`` and of metadata requests.
CLONED_SETTINGS = ("_sklearn_output_config", "_metadata_request")
_PLAIN = (int, float, bool, str, type(None))
# For each class, the value of each parameter that last passed its check. A search changes few from fit to fit.
_passed: WeakKeyDictionary[type, dict[str, Any]] = WeakKeyDictionary()


class ScorerParts(NamedTuple):
    """What ``make_scorer`` was given. The score is ``sign * function(y, prediction, **kwargs)``.

    Attributes:
        methods: The model's methods that may supply the prediction, in order of preference.
        pos_label: Returns the positive class that the scorer names, or ``None``.
    """

    function: Callable[..., Any]
    sign: int
    kwargs: Mapping[str, Any]
    methods: tuple[str, ...]
    pos_label: Callable[[], Any]


@cache
def _find(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(f"sklearn.{module}"), name, None)
    except ImportError:
        return None


def output_container(step: Any) -> str:
    """What ``set_output`` or the global setting asks a transformer to give: ``"default"``, or a frame library."""
    from sklearn import get_config

    return str(getattr(step, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"]))


def validate_params(estimator: Any) -> None:
    """Refuse the parameters that the estimator's ``fit`` would. Failing that, the first fit refuses them."""
    if hasattr(estimator, "_parameter_constraints"):
        validate_values(estimator, own_parameters(estimator))


def validate_values(estimator: Any, values: Mapping[str, Any]) -> bool:
    """Refuse values that these parameters of the estimator cannot take. Returns whether they could be checked."""
    validate = _find("utils._param_validation", "validate_parameter_constraints")
    if validate is None or not hasattr(estimator, "_parameter_constraints"):
        return False
    plain = {name: (type(value), value) for name, value in values.items() if type(value) in _PLAIN}
    passed = _passed.setdefault(type(estimator), {})
    if new := {name: value for name, value in values.items() if name not in plain or passed.get(name) != plain[name]}:
        validate(estimator._parameter_constraints, new, type(estimator).__name__)
        passed.update(plain)
    return True


def own_parameters(estimator: Any) -> dict[str, Any]:
    """``get_params(deep=False)``. The library reads the signature of its class anew at every call."""
    names = _parameter_names(estimator.__class__) if library_of(estimator) == "sklearn" else None
    return dict(estimator.get_params(deep=False)) if names is None else {n: getattr(estimator, n) for n in names}


@cache
def _parameter_names(kind: Any) -> list[str] | None:
    return getattr(kind, "_get_param_names", lambda: None)()


def keep_first_rounds(booster: Any, count: int) -> None:
    """Drop the later rounds of fitted histogram boosting. Failing that, it predicts with them all."""
    del getattr(booster, "_predictors", [])[count:]


def scorer_parts(scorer: Any) -> ScorerParts | None:
    """The parts of a scorer from ``make_scorer`` or ``get_scorer``. ``None`` means: call it on the fitted model."""
    kind = type(scorer)
    if kind.__name__ != "_Scorer" or not kind.__module__.startswith("sklearn."):
        return None
    try:
        methods = scorer._response_method
        methods = (methods,) if isinstance(methods, str) else tuple(methods or ())
        return ScorerParts(scorer._score_func, scorer._sign, scorer._kwargs, methods, scorer._get_pos_label)
    except AttributeError:
        return None


def named_scorers(scorer: Any) -> Mapping[str, Any] | None:
    """The scorers that ``check_scoring`` joined into this one, by name, or ``None`` for any other scorer."""
    return getattr(scorer, "_scorers", None) if type(scorer) is _find("metrics._scorer", "_MultimetricScorer") else None


def calls_own_score(scorer: Any) -> bool:
    """Whether the scorer is known to be the one that ``check_scoring`` gives for the model's own ``score``."""
    return type(scorer) is _find("metrics._scorer", "_PassthroughScorer")


def rebound(function: Any, **names: Any) -> Any:
    """A copy of one of the library's functions that finds these objects under some of its module's names.

    It runs the release's own code, decorators included. A name that the release does not use changes nothing.
    What a user has put in the library's place is returned as it is, unless it only wraps the library's function.
    """
    inner, cells = getattr(function, "__wrapped__", None), getattr(function, "__closure__", None)
    package = getattr(function, "__globals__", {}).get("__name__", "").partition(".")[0]
    if not (cells if inner else package in ("sklearn", "scipy", "xgboost", "lightgbm")):
        return function
    if inner is None:
        names = {**function.__globals__, **names}
    else:
        twin, names = rebound(inner, **names), function.__globals__
        cells = tuple(CellType(twin) if cell.cell_contents is inner else cell for cell in cells or ())
    made = FunctionType(function.__code__, names, function.__name__, function.__defaults__, cells)
    made.__kwdefaults__ = function.__kwdefaults__
    return update_wrapper(made, function) if inner else made


def with_parts(scorer: Any, function: Any = None, scorers: Mapping[str, Any] | None = None) -> Any:
    """A copy of a scorer with another metric, or of joined scorers with others under their names."""
    twin = copy.copy(scorer)
    vars(twin).update({"_score_func": function} if scorers is None else {"_scorers": scorers})
    return twin


@contextmanager
def tasks_keep_filters() -> Iterator[None]:
    """Meanwhile, the tasks of the library's ``Parallel`` do not clear the warning filters and set them again.

    In one process that changes nothing, but another thread may find them empty, and then warns.
    """
    module: Any = sys.modules.get("sklearn.utils.parallel") or SimpleNamespace()
    own, idle = getattr(module, "warnings", None), lambda *_, **__: None
    module.warnings = Overlay(own, resetwarnings=idle, simplefilter=idle, filterwarnings=idle)
    try:
        yield
    finally:
        module.warnings = own


class Overlay:
    """One of the library's objects or modules, with others under some of its names."""

    def __init__(self, base: Any, **names: Any) -> None:
        vars(self).update(names, _base=base)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._base, name)


def count_rows(X: Any) -> int:
    """The rows of anything that the library can split. ``compat`` cannot do without it."""
    return int(_find("utils.validation", "_num_samples")(X))


def search_class(name: str) -> Any:
    """The base of all searches, or a halving one, which the library makes public only on request."""
    return _find("model_selection._search_successive_halving", name)


def coordinate_descent() -> Callable[..., Any] | None:
    """The elastic net's solver for cross-products. Without it, lassos are refitted.

    It takes the coefficients, which it overwrites; the L1 and L2 penalties on a sum of squares; XᵀX and Xᵀy; a vector
    as long as y in norm; ``max_iter`` and ``tol``.
    """
    solve = _find("linear_model._cd_fast", "enet_coordinate_descent_gram")
    no_generator = SimpleNamespace(randint=lambda *_: 1)  # It draws a seed even where the order of columns is fixed.
    return solve and (lambda *arguments: solve(*arguments, no_generator))


def libsvm_solver() -> Callable[..., tuple[Any, Any, float]] | None:
    """libsvm's solver without the estimator's checks, which threads cannot share. Without it, SVMs are refitted.

    It takes a kernel matrix, or features and a kernel's settings; targets, which for a classifier are 0 and 1; each
    row's bound; whether to classify; ε; and a tolerance. It returns the support, its coefficients and the intercept,
    which is NaN if the iterations ran out. Decisions are positive for class 0.
    """
    fit, quiet = _find("svm._libsvm", "fit"), _find("svm._libsvm", "set_verbosity_wrap")
    if fit is None or quiet is None:
        return None

    def solve(X: Any, y: Any, bounds: Any, classifying: bool, epsilon: float, tol: float, **kernel: Any) -> Any:
        quiet(0)
        X, y, bounds = (np.ascontiguousarray(values, dtype=float) for values in (X, y, bounds))
        support, _, _, coefficients, intercept, _, _, failed, *_ = fit(
            X,
            y,
            svm_type=0 if classifying else 3,
            **kernel,
            tol=tol,
            epsilon=epsilon,
            class_weight=np.ones(2 * classifying),
            sample_weight=bounds,
            max_iter=max(1_000_000, 300 * len(X)),
            random_seed=-1,  # It then leaves the generator of the whole process alone.
        )
        return support, coefficients[0], np.nan if failed else float(intercept[0])

    return solve
