"""What can be learned about a user's model without fitting it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from daskresample.core.rows import library_of
from daskresample.core.sklearn_adapter import own_parameters
from daskresample.metrics.custom import parameters_of

_CHEAP_TO_PREDICT = tuple(
    f"sklearn.{module}"
    for module in ("linear_model", "discriminant_analysis", "naive_bayes", "cross_decomposition", "tree", "dummy")
)
_EXACT_SOLVERS = ("auto", "cholesky", "cyclic", "lbfgs", "lsqr", "newton-cg", "newton-cholesky", "sparse_cg", "svd")
_LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "numpy", "scipy", "builtins", "daskresample")
_NAIVE_BAYES = ("GaussianNB", "MultinomialNB", "ComplementNB", "BernoulliNB", "CategoricalNB")
_TREE_MODELS = ("DecisionTree", "RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting")
# The metric that each of scikit-learn's usual ``score`` methods computes.
_OWN_METRICS = {
    "ClassifierMixin.score": "accuracy",
    "KNeighborsClassifier.score": "accuracy",
    "RegressorMixin.score": "r2",
}


def parts_of(value: Any, owners: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Yield the model and every estimator or splitter inside it, each with the estimators around it."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from parts_of(item, owners)
    elif not isinstance(value, str | type) and (hasattr(value, "fit") or hasattr(value, "get_n_splits")):
        yield value, owners
        has_parts = hasattr(value, "get_params") and type(value).__name__ != "FrozenEstimator"
        if has_parts and id(value) not in map(id, owners):
            yield from parts_of(own_parameters(value), (*owners, value))


def final_step(model: Any) -> Any:
    """The estimator at the end of any pipelines."""
    while isinstance(getattr(model, "steps", None), list) and model.steps:
        model = model.steps[-1][1]
    return model


def own_metric(model: Any) -> str | None:
    """The name of the metric that the model's own ``score`` computes, if that is known."""
    last = final_step(model)
    if last is not model and library_of(model) not in ("sklearn", "imblearn"):
        return None
    score = getattr(last, "score", None)
    if not str(getattr(score, "__module__", "")).startswith("sklearn.") or hasattr(score, "__wrapped__"):
        return None
    return _OWN_METRICS.get(getattr(score, "__qualname__", "")) if getattr(score, "__self__", None) is last else None


def tags_of(model: Any) -> Any:
    """scikit-learn's tags for the model, or ``None`` if it has none."""
    try:
        return model.__sklearn_tags__()
    except AttributeError:
        return None


def fit_weight_keyword(model: Any) -> str | None:
    """The keyword of ``fit`` that carries weights to the final step, or ``None`` if that takes none."""
    if isinstance(getattr(model, "steps", None), list):
        name, last = model.steps[-1]
        keyword = fit_weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    parameters = parameters_of(getattr(model, "fit", print))
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return None
    wrapped = getattr(model, "estimator", getattr(model, "regressor", None))
    return "sample_weight" if wrapped is None else fit_weight_keyword(wrapped)


def asks_for_weights(model: Any) -> bool:
    """Whether metadata routing is on, and a part inside the model has requested ``sample_weight`` for its fit."""
    from sklearn import get_config
    from sklearn.utils.metadata_routing import get_routing_for_object

    if not get_config()["enable_metadata_routing"] or len(list(parts_of(model))) < 2:
        return False
    return bool(get_routing_for_object(model).consumes("fit", ["sample_weight"]))


def takes_keyword(model: Any, keyword: str) -> bool:
    """Whether ``fit`` may take a keyword, which for a pipeline is ``step__keyword``."""
    if isinstance(getattr(model, "steps", None), list):
        name, _, rest = keyword.partition("__")
        return bool(rest) and name in dict(model.steps) and takes_keyword(dict(model.steps)[name], rest)
    parameters = parameters_of(getattr(model, "fit", None))
    return not parameters or keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def draws_from_numpy(part: Any) -> bool:
    """Whether an estimator or a splitter may draw from NumPy's global generator, for want of a seed."""
    score = getattr(part, "score_func", None)  # Such as mutual_info_classif.
    if callable(score) and getattr(parameters_of(score).get("random_state"), "default", 0) is None:
        return True
    seed = getattr(part, "random_state", 0)
    unseeded = seed is None or (isinstance(seed, str) and seed == "deprecated")
    if not unseeded or library_of(part) in ("xgboost", "lightgbm"):
        return False
    if hasattr(part, "get_n_splits"):
        return bool(getattr(part, "shuffle", True))
    solver = getattr(part, "solver", getattr(part, "selection", None))
    return not (type(part).__module__.startswith("sklearn.linear_model") and solver in _EXACT_SOLVERS)


def draws_at_random(models: Any) -> bool:
    """Whether any part of these models or splitters has no seed."""
    return any(draws_from_numpy(part) for part, _ in parts_of(models))


def holds_users_code(model: Any) -> bool:
    """Whether any estimator or function in a model comes from outside the libraries that the package knows."""
    parts = [part for part, _ in parts_of(model)]
    code = [value for part in parts for value in getattr(part, "__dict__", {}).values() if callable(value)]
    code += [callback for part in parts for callback in getattr(part, "_skl_callbacks", ())]
    return not all(map(is_librarys, [*parts, *code]))


def is_librarys(code: Any) -> bool:
    """Whether a function, a class or an object is defined by one of those libraries, and not by their tests."""
    package, *inner = str(getattr(code, "__module__", None) or type(code).__module__).split(".")
    return package in _LIBRARIES and "tests" not in inner


def overwrites_rows(model: Any) -> bool:
    """Whether a part of a model is set to work in place."""
    return any(getattr(part, name, True) is False for part, _ in parts_of(model) for name in ("copy", "copy_X"))


def stops_early(part: Any) -> bool:
    """Whether an estimator is an ``EarlyStopping``."""
    return getattr(type(part), "stops_early", False) is True


def sampler_before(part: Any, owners: tuple[Any, ...]) -> Any:
    """A step that adds or drops rows before they reach this part, as imbalanced-learn's do, or ``None``."""
    for owner, inner in zip(owners, (*owners[1:], part), strict=False):
        for _, step in owner.steps if isinstance(getattr(owner, "steps", None), list) else ():
            if step is inner:
                break
            if hasattr(step, "fit_resample"):
                return step
    return None


def needs_consecutive_labels(part: Any) -> bool:
    """Whether an estimator refuses labels other than 0, 1, 2, ... with none missing."""
    return any(base.__module__.startswith("xgboost.") for base in type(part).__mro__)


def is_survival_model(model: Any) -> bool:
    """Whether it is, or wraps, a predictor of scikit-survival's, whose ``score`` is a concordance."""
    predictors = (part for part, _ in parts_of(model) if hasattr(part, "predict"))
    return any(base.__module__.startswith("sksurv.") for part in predictors for base in type(part).__mro__)


def predicts_cheaply(model: Any) -> bool:
    """Whether predicting the training rows costs little beside the fit."""
    return type(final_step(model)).__module__.startswith(_CHEAP_TO_PREDICT)


def predicts_times(model: Any) -> bool:
    """Whether it is, or wraps, a scikit-survival model whose predictions are times, and not risks."""
    parts = [part for part, _ in parts_of(model)]
    boosted = any(library_of(part) == "sksurv" and getattr(part, "loss", "coxph") != "coxph" for part in parts)
    return boosted or any(getattr(part, "_predict_risk_score", True) is False for part in parts)


def logistic_penalty(model: Any) -> float:
    """The strength of a ``LogisticRegression``'s penalty: ``1 / C``, which scikit-learn 1.10 calls ``alpha``."""
    if getattr(model, "penalty", "deprecated") is None:
        return 0.0
    inverse = getattr(model, "C", "deprecated")
    return float(model.alpha if isinstance(inverse, str) else 1 / inverse)


def shares_random_state(part: Any) -> bool:
    """Whether an estimator seeds liblinear's or libsvm's one generator per process."""
    inherited = any(base.__module__.startswith("sklearn.svm") for base in type(part).__mro__)
    searched = library_of(part) == "sklearn" and "liblinear" in repr(getattr(part, "param_grid", ""))
    return inherited or searched or str(getattr(part, "solver", "")) == "liblinear"


def draws_from_shared_state(part: Any) -> bool:
    """Whether it also draws from that generator, which libsvm does only for probabilities."""
    only_seeds = type(part).__name__ in ("SVC", "SVR") and getattr(part, "probability", False) is not True
    return shares_random_state(part) and not only_seeds


def own_processes(part: Any) -> int:
    """How many processes one of scikit-learn's wrappers is told to start, by its own ``n_jobs``."""
    wraps = library_of(part) == "sklearn" and not hasattr(part, "max_depth") and not hasattr(part, "scoring")
    inner = any(hasattr(part, name) for name in ("estimator", "estimators", "transformers", "transformer_list"))
    return count if wraps and inner and isinstance(count := getattr(part, "n_jobs", None), int) else 1


def predicts_likeliest(fitted: Any, classes: Any) -> bool:
    """Whether this is scikit-learn's trees or naive Bayes, whose label is the likeliest of just these classes."""
    name = type(fitted).__name__.removesuffix("Classifier")
    known = library_of(fitted) == "sklearn" and name in (*_TREE_MODELS, *_NAIVE_BAYES)
    return known and classes is not None and len(fitted.classes_) == len(classes) > 1
