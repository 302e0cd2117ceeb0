"""The models that ``--model`` names, each behind the steps that prepare its features in every fold."""

from __future__ import annotations

import math
import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from daskresample.cli.design import MAX_DESIGN_CELLS, ModelData
from daskresample.cli.options import MAX_DEGREE
from daskresample.cli.values import load
from daskresample.core.arguments import did_you_mean, signature_of
from daskresample.evaluators.model_parts import tags_of

MAX_TERMS = 10_000


@dataclass(frozen=True)
class Recipe:
    """A model that has a short name.

    Attributes:
        module: Its module within scikit-learn.
        regressor: The class for a numeric target, if there is one; ``classifier`` likewise for labels.
        scaled: Whether its features are standardised first.
        baseline: Whether a text column's first level must go without an indicator, which would be redundant.
        params: Its parameters, where they are not scikit-learn's defaults.
        for_classes: Further ones for the classifier.
    """

    module: str
    regressor: str | None
    classifier: str | None
    scaled: bool = False
    baseline: bool = False
    params: Mapping[str, Any] = field(default_factory=dict)
    for_classes: Mapping[str, Any] = field(default_factory=dict)


_TO_THE_MAXIMUM = {"C": math.inf, "solver": "newton-cholesky", "tol": 1e-10}
_PATIENT = {"max_iter": 10_000}

MODELS = {
    "linear": Recipe("linear_model", "LinearRegression", None, scaled=True, baseline=True),
    "ridge": Recipe("linear_model", "Ridge", "RidgeClassifier", scaled=True),
    "lasso": Recipe(
        "linear_model", "Lasso", "LogisticRegression", True, False, _PATIENT, {"solver": "saga", "l1_ratio": 1.0}
    ),
    "elastic-net": Recipe(
        "linear_model", "ElasticNet", "LogisticRegression", True, False, _PATIENT, {"solver": "saga", "l1_ratio": 0.5}
    ),
    "pls": Recipe("cross_decomposition", "PLSRegression", None, scaled=True),
    "logistic": Recipe("linear_model", None, "LogisticRegression", True, True, _TO_THE_MAXIMUM),
    "lda": Recipe("discriminant_analysis", None, "LinearDiscriminantAnalysis", baseline=True),
    "qda": Recipe("discriminant_analysis", None, "QuadraticDiscriminantAnalysis", True, True, {"tol": 1e-10}),
    "naive-bayes": Recipe("naive_bayes", None, "GaussianNB", scaled=True, baseline=True),
    "knn": Recipe("neighbors", "KNeighborsRegressor", "KNeighborsClassifier", scaled=True),
    "svm": Recipe("svm", "SVR", "SVC", scaled=True),
    "tree": Recipe("tree", "DecisionTreeRegressor", "DecisionTreeClassifier"),
    "forest": Recipe("ensemble", "RandomForestRegressor", "RandomForestClassifier"),
    "boosting": Recipe("ensemble", "HistGradientBoostingRegressor", "HistGradientBoostingClassifier"),
}


@dataclass(frozen=True)
class Choice:
    """A model as the options describe it, before the data are known."""

    name: str | None
    params: Mapping[str, Any]
    degree: int = 1

    def __post_init__(self) -> None:
        if type(self.degree) is not int or not 1 <= self.degree <= MAX_DEGREE:  # Click has checked --degree.
            raise ValueError(
                f"A degree must be a whole number, at least 1 and at most {MAX_DEGREE}. Got {self.degree!r} in "
                "--grid. Try --grid degree=1:5."
            )
        if not (self.name is None or self.name in MODELS or self.own):
            raise ValueError(
                f"--model must be one of {', '.join(MODELS)}, or module:name. Got {self.name!r}."
                + (did_you_mean(self.name, MODELS) or " Pick one of those.")
            )

    @property
    def own(self) -> bool:
        """Whether it is the user's own model."""
        return ":" in (self.name or "")

    @property
    def baseline(self) -> bool:
        """Whether each text column's first level goes without an indicator."""
        return self.name is None or self.own or MODELS[self.name].baseline

    @property
    def classifies(self) -> bool | None:
        """Whether it is a classifier; ``None`` if that depends on the target."""
        if self.own:
            return getattr(tags_of(self._own_estimator()), "estimator_type", None) == "classifier"
        if self.name is None or (MODELS[self.name].regressor and MODELS[self.name].classifier):
            return None
        return MODELS[self.name].regressor is None

    def named_for(self, design: ModelData) -> str:
        """Its name, or that of the default for this target."""
        return self.name or ("logistic" if design.classifying else "linear")

    def build(self, design: ModelData) -> Any:
        """The estimator, or a pipeline that ends in it."""
        name = self.named_for(design)
        estimator = self._own_estimator() if self.own else self._known_estimator(name, design)
        if design.classifying and getattr(tags_of(estimator), "estimator_type", None) == "regressor":
            raise _needs_numbers(name, design)
        # Centring would give a model without an intercept one that is not fitted.
        scaler = StandardScaler(with_mean=bool(getattr(estimator, "fit_intercept", True)))
        steps = _powers(self.degree, design, scaler) if self.degree > 1 else []
        if not steps and not self.own and MODELS[name].scaled:
            steps = [("scale", scaler)]
        first = [("impute", SimpleImputer(strategy="median", keep_empty_features=True))] if design.has_gaps else []
        if self.baseline and design.baselines:  # They are there for other candidates.
            first.append(("baselines", _by_column(("first levels", "drop", design.baselines))))
        steps = [(key, step.set_output(transform="pandas") if self.own else step) for key, step in first] + steps
        return Pipeline([*steps, ("model", estimator)]) if steps else estimator

    def _known_estimator(self, name: str, design: ModelData) -> Any:
        recipe = MODELS[name]
        kind = recipe.classifier if design.classifying else recipe.regressor
        if kind is None:
            raise _needs_numbers(name, design)
        params = {**recipe.params, **(recipe.for_classes if design.classifying else {})}
        estimator = pkgutil.resolve_name(f"sklearn.{recipe.module}:{kind}")(**params)
        if "l1_ratio" in params and getattr(estimator, "penalty", None) == "l2":  # Before scikit-learn 1.8.
            estimator.set_params(penalty="elasticnet")
        if name == "pls" and design.X.shape[1] == self.degree == 1:
            estimator.set_params(n_components=1)
        _check_names(self.params, type(estimator))
        estimator.set_params(**self.params)
        if kind == "LogisticRegression" and hasattr(estimator, "alpha"):
            return self._without_c(estimator, name, 1 / params.get("C", 1))
        return estimator

    def _without_c(self, logistic: Any, name: str, default: float) -> Any:
        """From 1.10, scikit-learn wants ``alpha = 1 / C``. Bad values are left for it to name."""
        if "C" not in self.params:
            return logistic.set_params(C="deprecated", alpha=self.params.get("alpha", default))
        if "alpha" in self.params:
            raise ValueError(f"--model {name} takes C or alpha, which is 1 / C. Got both. Leave one out.")
        if isinstance(logistic.C, int | float) and logistic.C > 0:
            return logistic.set_params(C="deprecated", alpha=1 / logistic.C)
        return logistic

    def _own_estimator(self) -> Any:
        found = load("--model", str(self.name))
        if hasattr(found, "fit") and not isinstance(found, type):
            estimator = clone(found, safe=False)
            _check_names(self.params, type(found), getattr(found, "get_params", dict)())
            return estimator.set_params(**self.params) if self.params else estimator
        if callable(found):
            _check_names(self.params, found)
        estimator = found(**self.params) if callable(found) else found
        if not hasattr(estimator, "fit"):
            raise TypeError(
                f"--model must name an estimator, its class, or a function that makes one. Got {self.name!r}, which "
                f"gives a {type(estimator).__name__}. Try sklearn.svm:SVC."
            )
        return estimator


def _check_names(params: Mapping[str, Any], maker: Any, nested: Iterable[str] = ()) -> None:
    """Refuse a parameter that a model's class or function does not take, unless that takes any name."""
    taken = signature_of(maker).parameters if params else {}
    if any(one.kind is one.VAR_KEYWORD for one in taken.values()):
        return
    known = list(dict.fromkeys([*taken, *nested]))
    for name in params:
        if name not in known:
            raise ValueError(
                f"{getattr(maker, '__name__', 'The model')} has no parameter {name!r}."
                + (did_you_mean(name, known) or f" It has {', '.join(known) or 'none'}.")
            )


def _powers(degree: int, design: ModelData, scaler: StandardScaler) -> list[tuple[str, Any]]:
    """Steps that scale the numbers and then take their powers. Indicators pass by, being their own powers."""
    rows, width = design.X.shape
    if not design.n_numbers:
        raise ValueError("--degree needs a numeric feature. Got only text columns. Leave it out.")
    terms = math.comb(design.n_numbers + degree, degree) - 1 + width - design.n_numbers
    if terms > MAX_TERMS or terms * rows > MAX_DESIGN_CELLS:
        raise ValueError(
            f"--degree can make at most {MAX_TERMS:,} terms and {MAX_DESIGN_CELLS:,} values. Got {terms:,} terms for "
            f"{rows:,} rows. Lower it, or name fewer --features."
        )
    steps = [("scale", scaler), ("powers", PolynomialFeatures(degree, include_bias=False))]
    if design.n_numbers == width:
        return steps
    return [("prepare", _by_column(("numbers", Pipeline(steps), slice(0, design.n_numbers))))]


def _by_column(part: tuple[str, Any, Any]) -> ColumnTransformer:
    return ColumnTransformer([part], remainder="passthrough", verbose_feature_names_out=False)


def _needs_numbers(name: str, design: ModelData) -> ValueError:
    return ValueError(
        f"--model {name} predicts numbers. Got labels in {design.y.name!r}. Use logistic, lda, knn, tree or forest."
    )
