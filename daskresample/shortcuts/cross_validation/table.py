"""The models that have a shortcut, the steps that may precede them, and the parameters that each may carry."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, TypeVar

from daskresample.core.errors import Decline

# What scikit-learn's clone carries over besides parameters. Neither changes a number.
_SETTINGS = ("_sklearn_output_config", "_metadata_request")


@dataclass(frozen=True)
class Known:
    """A scikit-learn class whose behaviour the shortcuts reproduce, with its parameters in any tested release.

    Attributes:
        module: Its public module within scikit-learn.
        free: The parameters, separated by spaces, that do not matter or that the solver reads.
        limited: The other parameters, each with the values that it may have.
    """

    module: str
    free: str
    limited: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Shortcut(Known):
    """A model with a shortcut.

    Attributes:
        name: What ``run.shortcut`` reports.
        solver: ``module:name``, in this package, of what turns a ``Case`` into a ``Solver``.
        folds: Whether it also takes folds of several rows.
        spans: Whether it depends, a penalty aside, only on the space that the columns span. It can then follow
            a scaler that comes before ``PolynomialFeatures``.
    """

    name: str
    solver: str
    folds: bool = False
    spans: bool = False

    def load(self) -> Callable[[Any], Any]:
        """Import the solver."""
        module, name = self.solver.split(":")
        build: Callable[[Any], Any] = getattr(import_module(f"{__package__}.{module}"), name)
        return build


_NEIGHBOURS = Shortcut(
    "neighbors",
    "n_neighbors algorithm leaf_size p metric n_jobs",
    {"weights": ("uniform", "distance", None), "metric_params": (None,), "radius": (None,)},
    name="nearest neighbours",
    solver="neighbours:Neighbours",
)

SHORTCUTS: dict[str, Shortcut] = {
    "LinearRegression": Shortcut(
        "linear_model",
        "fit_intercept copy_X tol n_jobs",
        {"positive": (False,)},
        name="least squares",
        solver="least_squares:least_squares",
        folds=True,
        spans=True,
    ),
    "Ridge": Shortcut(
        "linear_model",
        "alpha fit_intercept copy_X max_iter tol random_state",
        {"positive": (False,), "solver": ("auto", "cholesky", "svd")},
        name="ridge",
        solver="ridge:ridge",
        folds=True,
        spans=True,
    ),
    "KernelRidge": Shortcut(
        "kernel_ridge",
        "alpha gamma degree coef0 kernel_params",
        {"kernel": ("linear", "rbf", "laplacian", "poly", "polynomial", "cosine", "chi2", "sigmoid", "precomputed")},
        name="kernel ridge",
        solver="kernel_ridge:KernelRidge",
    ),
    "KNeighborsClassifier": _NEIGHBOURS,
    "KNeighborsRegressor": _NEIGHBOURS,
    "LinearDiscriminantAnalysis": Shortcut(
        "discriminant_analysis",
        "priors n_components store_covariance tol",
        {"solver": ("svd", "lsqr", "eigen"), "shrinkage": (None,), "covariance_estimator": (None,)},
        name="linear discriminant",
        solver="linear_discriminant:LinearDiscriminant",
    ),
    "QuadraticDiscriminantAnalysis": Shortcut(
        "discriminant_analysis",
        "priors reg_param store_covariance tol",
        {"solver": ("svd", "eigen"), "shrinkage": (None,), "covariance_estimator": (None,)},
        name="quadratic discriminant",
        solver="quadratic_discriminant:QuadraticDiscriminant",
    ),
    "GaussianNB": Shortcut("naive_bayes", "priors var_smoothing", name="naive Bayes", solver="naive_bayes:NaiveBayes"),
    "LogisticRegression": Shortcut(
        "linear_model",
        "alpha C tol fit_intercept intercept_scaling class_weight random_state max_iter warm_start n_jobs",
        {
            "penalty": ("deprecated", "l2", None),
            "l1_ratio": (0, None),
            "dual": ("deprecated", False),
            "solver": ("auto", "lbfgs", "newton-cg", "newton-cholesky"),
            "verbose": (0,),
        },
        name="logistic",
        solver="glm:logistic",
        spans=True,
    ),
    "PoissonRegressor": Shortcut(
        "linear_model",
        "alpha fit_intercept max_iter tol warm_start",
        {"l1_ratio": (0,), "solver": ("auto", "lbfgs", "newton-cg", "newton-cholesky"), "verbose": (0,)},
        name="Poisson",
        solver="glm:poisson",
        spans=True,
    ),
}

# Of these only the scaler learns anything; the others map each row on its own.
STEPS: dict[str, Known] = {
    "StandardScaler": Known("preprocessing", "copy with_mean with_std"),
    "PolynomialFeatures": Known("preprocessing", "degree interaction_only include_bias order"),
    "Normalizer": Known("preprocessing", "norm copy"),
    "Binarizer": Known("preprocessing", "threshold copy"),
    "FunctionTransformer": Known(
        "preprocessing",
        "func validate accept_sparse check_inverse feature_names_out inverse_func inv_kw_args",
        {"kw_args": (None,)},
    ),
}

_PIPELINES = {
    "Pipeline": Known("pipeline", "steps memory", {"transform_input": (None, ("X_val",)), "verbose": (False,)})
}

K = TypeVar("K", bound=Known)


def steps_of(model: Any) -> list[Any]:
    """The estimators that a model applies in turn, with pipelines opened."""
    if type(model).__name__ != "Pipeline":
        return [model]
    recognise(model, _PIPELINES)
    return [part for _, step in model.steps if step not in (None, "passthrough") for part in steps_of(step)]


def find_shortcut(model: Any) -> Shortcut:
    """The shortcut for a model or pipeline, judged by types and parameters alone."""
    *steps, last = steps_of(model) or [model]
    shortcut = recognise(last, SHORTCUTS)
    for step in steps:
        recognise(step, STEPS, "no shortcut is known behind {}, which is refitted in each fold")
    return shortcut


def recognise(estimator: Any, table: Mapping[str, K], unknown: str = "no shortcut is known for {}") -> K:
    """The table's entry for this exact type. Declines a subclass, and any parameter that the entry lacks."""
    kind = type(estimator)
    name, known = kind.__name__, table.get(kind.__name__)
    if known is None or getattr(sys.modules.get(f"sklearn.{known.module}"), name, None) is not kind:
        if parent := next((base.__name__ for base in kind.__mro__[1:] if base.__name__ in table), None):
            raise Decline(f"{name} is a subclass of {parent}, and may fit differently")
        raise Decline(unknown.format(name))
    free = (*known.free.split(), *_SETTINGS)
    for parameter, value in vars(estimator).items():
        if parameter in known.limited:
            if value not in known.limited[parameter]:
                raise Decline(f"no shortcut is known for {name} with {parameter}={value!r}")
        elif parameter not in free:
            raise Decline(f"{name} has a parameter that the shortcut does not know: {parameter}")
    return known
