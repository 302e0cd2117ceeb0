"""The models and steps that shortcuts know, and the parameters that each may carry. Anything else needs a refit."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.sklearn_adapter import CLONED_SETTINGS, output_container


class NotListed(Decline):
    """The registry has no entry for an estimator."""


@dataclass(frozen=True)
class Known:
    """A class whose behaviour a shortcut reproduces, with its parameters in any tested release.

    Attributes:
        module: Its public module.
        code: ``module:name``, in this package, of its solver, step or quick methods.
        free: The parameters, separated by spaces, that do not matter or that the code reads. ``*`` admits any.
        limited: The other parameters, each with the values that it may have.
        path: The parameters, separated by spaces, of which one fit serves many values.
        name: For a model, what ``run.shortcut`` reports.
        rests_on: Other libraries whose private code the shortcut runs.
    """

    module: str
    code: str
    free: str
    limited: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    path: str = ""
    name: str = ""
    rests_on: tuple[str, ...] = ()

    def describes(self, kind: type) -> bool:
        """Whether a class is the library's own of its name, and not one that was put in its place."""
        same_library = kind.__module__.partition(".")[0] == self.module.partition(".")[0]
        return same_library and getattr(sys.modules.get(self.module), kind.__name__, None) is kind

    def load(self, beside: str = "") -> Any:
        """Import the code; or what its module has under the name ``beside``, which may be nothing."""
        module, name = f"{__package__}.{self.code}".split(":")
        if beside:
            return getattr(import_module(module), beside, None)
        return getattr(sys.modules.get(module), name, None) or getattr(import_module(module), name)


Registry = Mapping[str, Known | Sequence[Known]]

_LINEAR = "sklearn.linear_model"
_DISCRIMINANT = "sklearn.discriminant_analysis"
_PREPROCESSING = "sklearn.preprocessing"
_OPTIMISERS = {"solver": ("auto", "lbfgs", "newton-cholesky"), "verbose": (0,)}
_UNSHRUNK = {"shrinkage": (None,), "covariance_estimator": (None,)}
_RIDGE = {"positive": (False,), "solver": ("auto", "cholesky", "svd")}
_LOGISTIC = "alpha C tol fit_intercept intercept_scaling class_weight random_state max_iter warm_start n_jobs"
_PRIMAL = {"dual": ("deprecated", False), "multi_class": ("deprecated", "auto")}
_NEIGHBOURS = Known(
    "sklearn.neighbors",
    "models.neighbours:Neighbours",
    "n_neighbors algorithm leaf_size p metric n_jobs",
    {"weights": ("uniform", "distance", None), "metric_params": (None,), "radius": (None,)},
    "n_neighbors weights",
    "nearest neighbours",
)
_DESCENT = "alpha l1_ratio fit_intercept max_iter copy_X tol warm_start random_state"
_CYCLIC = {"positive": (False,), "precompute": (False, True), "selection": ("cyclic",)}
_SUPPORT_VECTORS = Known(
    "sklearn.svm",
    "models.svm:SupportVectors",
    "C degree gamma coef0 tol nu epsilon shrinking cache_size class_weight random_state",
    {
        "kernel": ("rbf", "linear", "poly"),
        "probability": (False, "deprecated"),
        "decision_function_shape": ("ovr",),
        "break_ties": (False,),
        "verbose": (False,),
        "max_iter": (-1,),
    },
    "C",
    "support vectors",
)
_TREE = Known(
    "sklearn.tree",
    "models.tree:Tree",
    "max_depth min_samples_split min_samples_leaf random_state class_weight",
    {
        "criterion": ("gini", "entropy", "log_loss", "squared_error"),
        "splitter": ("best",),
        **dict.fromkeys(("max_features", "max_leaf_nodes", "monotonic_cst", "categorical_features"), (None,)),
        **dict.fromkeys(("min_weight_fraction_leaf", "min_impurity_decrease", "ccp_alpha"), (0,)),
    },
    name="tree branches",
)

STATSMODELS = Known("statsmodels.api", "models.canonical:CanonicalLink", "*", name="Newton's method")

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
        {"penalty": ("deprecated", "l2", None), "l1_ratio": (0, None), **_PRIMAL, **_OPTIMISERS},
        "C alpha",
        "logistic",
    ),
    "PoissonRegressor": Known(
        _LINEAR,
        "models.glm:PoissonRegression",
        "alpha fit_intercept max_iter tol warm_start",
        {"l1_ratio": (0,), **_OPTIMISERS},
        "alpha",
        "Poisson",
    ),
    "RidgeClassifier": Known(
        _LINEAR,
        "models.ridge_classifier:RidgeClassifier",
        "alpha fit_intercept copy_X max_iter tol random_state class_weight",
        _RIDGE,
        "alpha",
        "ridge classifier",
    ),
    "Lasso": Known(_LINEAR, "models.lasso:Lasso", _DESCENT, _CYCLIC, "alpha", "lasso"),
    "ElasticNet": Known(_LINEAR, "models.lasso:Lasso", _DESCENT, _CYCLIC, "alpha", "elastic net"),
    "PLSRegression": Known(
        "sklearn.cross_decomposition",
        "models.pls:PLS",
        "n_components scale max_iter tol copy",
        {"deflation_mode": ("regression",), "mode": ("A",), "algorithm": ("nipals",)},
        "n_components",
        "PLS",
    ),
    "SVC": _SUPPORT_VECTORS,
    "SVR": _SUPPORT_VECTORS,
    "DecisionTreeClassifier": _TREE,
    "DecisionTreeRegressor": _TREE,
}


def _both(family: str, known: Known) -> Registry:
    return {f"{family}Classifier": known, f"{family}Regressor": known}


_AFRESH = {"warm_start": (False,)}
_NUMERIC = {"categorical_features": (None,)}
_BAGGED = Known("sklearn.ensemble", "out_of_bag:OutOfBag", "*", {"class_weight": (None,), **_NUMERIC})
_GROWN = {**_AFRESH, **_NUMERIC, "monotonic_cst": (None,), "verbose": (0,)}
_FOREST = Known("sklearn.ensemble", "fits.forests:FOREST", "*", _GROWN, "n_estimators max_depth", "forest")
_ONE_TREE = Known("sklearn.tree", "fits.forests:TREE", "*", _GROWN, "max_depth ccp_alpha", "tree")
_BOOSTED = {**_AFRESH, "verbose": (0,)}
_KERNELS = {"kernel": ("rbf", "linear", "poly", "sigmoid"), "verbose": (False,)}
_KERNEL_MATRIX = Known("sklearn.svm", "fits.support_vectors:SUPPORT_VECTORS", "*", _KERNELS, "C", "kernel matrix")
_WORDS = Known("sklearn.feature_extraction.text", "fits.words:WORDS", "*", {"input": ("content",)}, name="word counts")
_BY_BATCHES = {"solver": ("adam", "sgd")}
_LBFGS = {**_BOOSTED, "solver": ("auto", "lbfgs"), "l1_ratio": (0, None), "n_jobs": (None, 1)}
_XGBOOST = {"booster": (None, "gbtree"), "callbacks": (None,)}
_PLAIN_STEPS = {"memory": (None,), "transform_input": (None, ("X_val",)), "verbose": (False,)}


def _boosting(module: str, code: str, limited: Mapping[str, tuple[Any, ...]], rounds: str = "n_estimators") -> Known:
    return Known(module, f"fits.{code}", "*", limited, rounds, "boosting")


# Models and steps with quick fits.
QUICK: Registry = {
    **_both("DecisionTree", _ONE_TREE),
    **_both("ExtraTree", _ONE_TREE),
    **_both("RandomForest", _FOREST),
    **_both("ExtraTrees", _FOREST),
    **_both("GradientBoosting", _boosting("sklearn.ensemble", "gradient_boosting:GRADIENT_BOOSTING", _BOOSTED)),
    **_both(
        "HistGradientBoosting", _boosting("sklearn.ensemble", "histogram_boosting:HISTOGRAM", _BOOSTED, "max_iter")
    ),
    **_both("XGB", _boosting("xgboost", "boosters:XGBOOST", _XGBOOST)),
    **_both("LGBM", _boosting("lightgbm", "boosters:LIGHTGBM", {"boosting_type": ("gbdt",)})),
    **_both("MLP", Known("sklearn.neural_network", "fits.networks:NETWORK", "*", _BY_BATCHES, name="network")),
    "LogisticRegression": Known(
        _LINEAR, "fits.logistic:LOGISTIC", "*", _LBFGS, name="logistic fits", rests_on=("scipy",)
    ),
    "SVC": _KERNEL_MATRIX,
    "SVR": _KERNEL_MATRIX,
    "CountVectorizer": _WORDS,
    "TfidfVectorizer": _WORDS,
    "Pipeline": [
        Known(module, "fits.pipelines:PIPELINE", "*", _PLAIN_STEPS, name="shared steps")
        for module in ("sklearn.pipeline", "imblearn.pipeline")
    ],
}

# Ensembles whose out-of-bag members can stand in for LOOCV, on request.
ENSEMBLES: Registry = {
    **_both("RandomForest", _BAGGED),
    **_both("ExtraTrees", _BAGGED),
    **_both("Bagging", _BAGGED),
}

_LEVELS = "categories dtype handle_unknown min_frequency max_categories"

STEPS: Registry = {
    "ColumnTransformer": Known(
        "sklearn.compose",
        "steps.columns:ColumnBlocks",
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
    "PCA": Known(
        "sklearn.decomposition",
        "steps.pca:Components",
        "n_components copy whiten tol iterated_power n_oversamples power_iteration_normalizer random_state",
        {"svd_solver": ("auto", "full", "covariance_eigh")},
        "n_components",
    ),
    "SelectKBest": Known("sklearn.feature_selection", "steps.selection:Best", "score_func k"),
    "SelectPercentile": Known("sklearn.feature_selection", "steps.selection:Best", "score_func percentile"),
    "VarianceThreshold": Known("sklearn.feature_selection", "steps.selection:Variance", "threshold"),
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
    entries = [known for known in ([listed] if isinstance(listed, Known) else listed) if known.describes(kind)]
    if not entries:
        if parent := next((base.__name__ for base in kind.__mro__[1:] if base.__name__ in registry), None):
            raise Decline(f"{name} is a subclass of {parent}, and may fit differently")
        raise NotListed(unknown.format(name))
    for known in entries:
        if not (objection := _unsupported_setting(estimator, known)):
            admitted = {*known.limited, *known.free.split(), *CLONED_SETTINGS}
            if "*" not in admitted and (others := [key for key in vars(estimator) if key not in admitted]):
                raise Decline(f"{name} has a parameter that the shortcut does not know: {others[0]}")
            return known
    raise Decline(objection)


def _unsupported_setting(estimator: Any, known: Known) -> str | None:
    if getattr(estimator, "sparse_output", False) and output_container(estimator) != "default":
        return f"{type(estimator).__name__} cannot put its sparse output in a frame, so it needs sparse_output=False"
    for parameter, value in vars(estimator).items():
        if parameter in known.limited and (len(getattr(value, "shape", ())) or value not in known.limited[parameter]):
            return f"no shortcut is known for {type(estimator).__name__} with {parameter}={value!r}"
        odd_float = isinstance(value, np.floating) and not isinstance(value, float)
        if odd_float and known.free == "*" and parameter == parameter.strip("_"):
            return f"the library computes with {parameter}={value!r} in that precision; pass a plain float"
    return None
