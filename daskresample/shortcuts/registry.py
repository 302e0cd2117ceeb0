"""The models and steps that shortcuts know, and the parameters that each may carry. Anything else needs a refit."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from daskresample.core.errors import Decline
from daskresample.core.sklearn_adapter import CLONED_SETTINGS


@dataclass(frozen=True)
class Known:
    """A class whose behaviour a shortcut reproduces, with its parameters in any tested release.

    Attributes:
        module: Its public module.
        code: ``module:name``, in this package, of its solver or step.
        free: The parameters, separated by spaces, that do not matter or that the code reads. ``*`` admits any.
        limited: The other parameters, each with the values that it may have.
        path: The parameters, separated by spaces, of which one fit serves many values.
        name: For a model, what ``run.shortcut`` reports.
    """

    module: str
    code: str
    free: str
    limited: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    path: str = ""
    name: str = ""

    @property
    def staged(self) -> bool:
        """Whether its code reads a path from one real fit, and is no solver."""
        return self.code.startswith("models.staged:")

    def load(self) -> Any:
        """Import the solver or step."""
        module, name = self.code.split(":")
        return getattr(import_module(f"{__package__}.{module}"), name)


Registry = Mapping[str, Known | Sequence[Known]]

_LINEAR, _DISCRIMINANT, _PREPROCESSING = (
    "sklearn.linear_model",
    "sklearn.discriminant_analysis",
    "sklearn.preprocessing",
)
_NEWTON = {"solver": ("auto", "lbfgs", "newton-cg", "newton-cholesky"), "verbose": (0,)}
_UNSHRUNK = {"shrinkage": (None,), "covariance_estimator": (None,)}
_RIDGE = {"positive": (False,), "solver": ("auto", "cholesky", "svd")}
_LOGISTIC = "alpha C tol fit_intercept intercept_scaling class_weight random_state max_iter warm_start n_jobs"
_PRIMAL = {"dual": ("deprecated", False), "multi_class": ("deprecated", "auto")}
_NEIGHBOURS = Known(
    "sklearn.neighbors",
    "models.neighbours:Neighbours",
    "n_neighbors algorithm leaf_size p metric n_jobs",
    {"weights": ("uniform", "distance", None), "metric_params": (None,), "radius": (None,)},
    "n_neighbors",
    "nearest neighbours",
)

MODELS: Registry = {
    "LinearRegression": Known(
        _LINEAR,
        "models.linear:LeastSquares",
        "fit_intercept copy_X tol n_jobs",
        {"positive": (False,)},
        "",
        "least squares",
    ),
    "Ridge": Known(
        _LINEAR, "models.linear:Ridge", "alpha fit_intercept copy_X max_iter tol random_state", _RIDGE, "alpha", "ridge"
    ),
    "KernelRidge": Known(
        "sklearn.kernel_ridge",
        "models.kernel_ridge:KernelRidge",
        "alpha gamma degree coef0 kernel_params",
        {"kernel": ("linear", "rbf", "laplacian", "poly", "polynomial", "cosine", "chi2", "sigmoid", "precomputed")},
        name="kernel ridge",
    ),
    "KNeighborsClassifier": _NEIGHBOURS,
    "KNeighborsRegressor": _NEIGHBOURS,
    "LinearDiscriminantAnalysis": Known(
        _DISCRIMINANT,
        "models.linear_discriminant:LinearDiscriminant",
        "priors n_components store_covariance tol",
        {"solver": ("svd", "lsqr", "eigen"), **_UNSHRUNK},
        name="linear discriminant",
    ),
    "QuadraticDiscriminantAnalysis": Known(
        _DISCRIMINANT,
        "models.quadratic_discriminant:QuadraticDiscriminant",
        "priors reg_param store_covariance tol",
        {"solver": ("svd", "eigen"), **_UNSHRUNK},
        name="quadratic discriminant",
    ),
    "GaussianNB": Known(
        "sklearn.naive_bayes", "models.naive_bayes:NaiveBayes", "priors var_smoothing", name="naive Bayes"
    ),
    "LogisticRegression": Known(
        _LINEAR,
        "models.glm:Logistic",
        _LOGISTIC,
        {"penalty": ("deprecated", "l2", None), "l1_ratio": (0, None), **_PRIMAL, **_NEWTON},
        "C alpha",
        "logistic",
    ),
    "PoissonRegressor": Known(
        _LINEAR,
        "models.glm:PoissonRegression",
        "alpha fit_intercept max_iter tol warm_start",
        {"l1_ratio": (0,), **_NEWTON},
        "alpha",
        "Poisson",
    ),
}

# Models whose whole path can be read from one real fit.
STAGED: Registry = {}

_LEVELS = "categories dtype handle_unknown min_frequency max_categories"

STEPS: Registry = {
    "ColumnTransformer": Known(
        "sklearn.compose",
        "steps.columns:Columns",
        "transformers remainder sparse_threshold n_jobs verbose_feature_names_out force_int_remainder_cols",
        {"transformer_weights": (None,), "verbose": (False,)},
    ),
    "OneHotEncoder": Known(
        _PREPROCESSING, "steps.encoders:OneHot", f"{_LEVELS} drop sparse_output", {"feature_name_combiner": ("concat",)}
    ),
    "OrdinalEncoder": Known(_PREPROCESSING, "steps.encoders:Ordinal", f"{_LEVELS} unknown_value encoded_missing_value"),
    "SimpleImputer": Known(
        "sklearn.impute",
        "steps.imputer:Imputer",
        "missing_values fill_value copy add_indicator keep_empty_features",
        {"strategy": ("mean", "median", "most_frequent", "constant")},
    ),
    "StandardScaler": Known(_PREPROCESSING, "steps.scalers:Standard", "copy with_mean with_std"),
    "MinMaxScaler": Known(_PREPROCESSING, "steps.scalers:MinMax", "copy feature_range clip"),
    "MaxAbsScaler": Known(_PREPROCESSING, "steps.scalers:MaxAbs", "copy clip"),
    "RobustScaler": Known(
        _PREPROCESSING, "steps.scalers:Robust", "copy with_centering with_scaling quantile_range unit_variance"
    ),
    "SplineTransformer": Known(
        _PREPROCESSING,
        "steps.splines:Splines",
        "n_knots degree knots include_bias order sparse_output handle_missing",
        {"extrapolation": ("constant", "linear", "continue", "periodic")},
    ),
    "PolynomialFeatures": Known(
        _PREPROCESSING, "steps.polynomial:Powers", "degree interaction_only include_bias order"
    ),
    "Normalizer": Known(_PREPROCESSING, "steps.row_wise:RowWise", "norm copy"),
    "Binarizer": Known(_PREPROCESSING, "steps.row_wise:Threshold", "threshold copy"),
    "FunctionTransformer": Known(
        _PREPROCESSING,
        "steps.row_wise:Function",
        "func validate accept_sparse check_inverse feature_names_out inverse_func inv_kw_args",
        {"kw_args": (None,)},
    ),
}

# Estimators that hold others.
CONTAINERS: Registry = {
    "Pipeline": Known(
        "sklearn.pipeline",
        "steps.step:Chain",
        "steps memory",
        {"transform_input": (None, ("X_val",)), "verbose": (False,)},
    ),
    "GridSearchCV": Known(
        "sklearn.model_selection",
        "search:Search",
        "estimator param_grid scoring cv n_jobs pre_dispatch error_score return_train_score",
        {"refit": (True,), "verbose": (0,)},
    ),
}


def steps_of(model: Any) -> list[Any]:
    """The estimators that a model applies in turn, with pipelines opened."""
    if type(model).__name__ != "Pipeline":
        return [model]
    recognise(model, CONTAINERS)
    return [part for _, step in model.steps if step not in (None, "passthrough") for part in steps_of(step)]


def recognise(estimator: Any, registry: Registry, unknown: str = "no shortcut is known for {}") -> Known:
    """The first entry for this exact type that admits its parameters. Declines a subclass."""
    kind = type(estimator)
    name, listed = kind.__name__, registry.get(kind.__name__, ())
    entries = [listed] if isinstance(listed, Known) else listed
    if not entries or getattr(sys.modules.get(entries[0].module), name, None) is not kind:
        if parent := next((base.__name__ for base in kind.__mro__[1:] if base.__name__ in registry), None):
            raise Decline(f"{name} is a subclass of {parent}, and may fit differently")
        raise Decline(unknown.format(name))
    objections = []
    for known in entries:
        if not (objection := _objection(estimator, known)):
            return known
        objections.append(objection)
    raise Decline(objections[0])


def _objection(estimator: Any, known: Known) -> str | None:
    name, free = type(estimator).__name__, (*known.free.split(), *CLONED_SETTINGS)
    for parameter, value in vars(estimator).items():
        if parameter in known.limited:
            if getattr(value, "shape", ()) or value not in known.limited[parameter]:
                return f"no shortcut is known for {name} with {parameter}={value!r}"
        elif parameter not in free and "*" not in free:
            return f"{name} has a parameter that the shortcut does not know: {parameter}"
    return None
