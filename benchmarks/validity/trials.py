"""The cells of the study, and what one simulated data set yields in each."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import daskresample as dr
from benchmarks.validity.problems import EFFECTS, Boundary, Line, Nearest, Problem, Tree
from benchmarks.validity.survival import Exponential, Survival, cox
from benchmarks.validity.tables import Table

ENGINE = dr.Engine(workers=1, progress=False)
_ALL = range(len(EFFECTS))
MODELS = {
    "least squares": LinearRegression(),
    "lasso": Lasso(0.1),
    "LDA": LinearDiscriminantAnalysis(),
    "1-NN": KNeighborsClassifier(1),
    "tree": DecisionTreeClassifier(random_state=0),
    "tree of depth 2": DecisionTreeClassifier(max_depth=2, random_state=0),
    "regression tree of depth 3": DecisionTreeRegressor(max_depth=3, random_state=0),
    "ridge": Ridge(10),
    "ridge classifier": RidgeClassifier(),
    "logistic regression": LogisticRegression(),
    "naive Bayes": GaussianNB(),
    "7-NN": KNeighborsClassifier(7),
    "3-NN regression": KNeighborsRegressor(3),
    "regression tree": DecisionTreeRegressor(random_state=0),
    "own least squares": Line(*_ALL),
    "own linear classifier": Boundary(*_ALL),
    "own 1-NN": Nearest(*_ALL),
    "own tree": Tree(*_ALL),
}
GRIDS = {
    "5 ridges": dr.grid(Ridge(), alpha=[100, 30, 10, 1, 0.1]),
    "5 regression trees": dr.grid(DecisionTreeRegressor(), max_depth=[1, 2, 3, 4, 6]),
    "5 sizes of neighbourhood": dr.grid(KNeighborsClassifier(), n_neighbors=[25, 15, 9, 5, 1]),
}
DESIGNS = {
    "leave-one-out": "loo",
    "10-fold": 10,
    "5-fold": 5,
    "hashed folds": dr.HashFolds(5),
    "10-fold, 5 repeats": dr.KFold(10, repeats=5),
    "one holdout": dr.Holdout(),
    "15 holdouts": dr.Holdout(0.2, repeats=15),
    "leave-pair-out": dr.LeavePairOut(100),
    "rolling origin": dr.RollingOrigin(50, horizon=10),
}


class Finding(NamedTuple):
    """An interval for a true value, or whether a test rejected a true null.

    Attributes:
        detail: The model or metric, which is added to the problem's name.
        truth: NaN stands for the mean of ``estimate`` over the data sets.
        rejected: 0 or 1, or the share of false discoveries.
    """

    procedure: str
    method: str
    detail: str
    warned: bool
    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan
    truth: float = math.nan
    rejected: float = math.nan


Trial = Iterator[Finding]


class Cell(NamedTuple):
    """A trial, called as ``trial(problem, rng, seed, *settings)`` for each data set."""

    trial: Callable[..., Trial]
    problem: Problem | Table | Survival
    settings: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ", ".join([self.trial.__name__, str(self.problem), *self.settings])


def _watched(call: Callable[[], Any]) -> tuple[Any, bool]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        return call(), any(each.category is dr.ResamplingWarning for each in caught)


def _covers(procedure: str, method: str, detail: str, ci: Callable[[], Any], estimate: float, truth: float) -> Finding:
    interval, warned = _watched(ci)
    return Finding(procedure, method, detail, warned, estimate, *interval, truth)


def cross_validation(
    problem: Problem, rng: np.random.Generator, seed: int, design: str, name: str, *metrics: str
) -> Trial:
    """The truth is the score of the model fitted on all the rows, or in the one holdout; in time order, the mean."""
    (X, y, groups), model, single = problem.draw(rng), MODELS[name], design == "one holdout"
    options = {"metric": list(metrics) or None, "extract": copy.copy if single else None, "groups": groups}
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = dr.cross_validate(model, X, y, cv=DESIGNS[design], seed=seed, engine=ENGINE, **options)
        except ValueError as error:
            if "folds that lack a class" not in str(error):
                raise
            return  # A user is refused too, so there is no interval to judge.
    fitted, timed = result.extracted[0] if single else copy.deepcopy(model).fit(X, y), design == "rolling origin"
    for metric, estimate in result.estimates.items():
        covers = partial(_covers, design, estimate=estimate, truth=math.nan if timed else problem.score(fitted, metric))
        found = covers("default", f"{name}, {metric}", partial(result.ci, metric=metric))
        yield (found := found._replace(warned=found.warned or any(metric in str(each.message) for each in caught)))
        if design.startswith("10-fold") and metric == result.metric:
            yield found._replace(detail=f"{found.detail}, mean over training sets", truth=math.nan)
        if not timed:
            named = "wald" if single or design.startswith("leave") else "corrected_t"
            try:
                yield covers(named, found.detail, partial(result.ci, 0.95, named, metric=metric))
            except ValueError:  # Some fold lacks a class.
                continue


def at_a_time(problem: Survival, rng: np.random.Generator, seed: int, design: str, name: str) -> Trial:
    """The truth is the score of the model fitted on all the rows."""
    (X, y, groups), model = problem.draw(rng), cox() if name == "Cox" else Exponential()
    options = {"metric": problem.metrics, "cv": DESIGNS[design], "groups": groups, "seed": seed, "engine": ENGINE}
    try:
        result = dr.cross_validate(model, X, y, **options)
    except ValueError:  # Most folds lack an event by that time.
        return
    for (metric, estimate), truth in zip(result.estimates.items(), problem.scores(model.fit(X, y)), strict=True):
        yield _covers(design, "default", f"{name}, {metric}", partial(result.ci, metric=metric), estimate, truth)


def cost(y: np.ndarray, predicted: np.ndarray) -> float:
    """A miss costs five times what a false alarm does."""
    return float(np.mean(5 * ((y > 0) & (predicted <= 0)) + ((y <= 0) & (predicted > 0))))


def threshold(problem: Problem | Table, rng: np.random.Generator, seed: int, design: str, name: str) -> Trial:
    """The truth is the score, at the chosen threshold, of the linear model fitted on all the rows."""
    X, y, groups = problem.draw(rng)
    result = dr.cross_validate(MODELS[name], X, y, cv=DESIGNS[design], groups=groups, seed=seed, engine=ENGINE)
    fitted = copy.deepcopy(MODELS[name]).fit(X, y)
    for metric in ("f1", "balanced_accuracy", cost):
        chosen = result.choose_threshold(metric)
        found, missed, false, cleared = problem.confusion(fitted, chosen.best)
        truths = {"f1": 2 * found / (2 * found + missed + false), "cost": 5 * missed + false}
        truths["balanced_accuracy"] = (found / (found + missed) + cleared / (cleared + false)) / 2
        detail = f"{name}, {design}, {chosen.metric}"
        yield _covers("choose_threshold", "default", detail, chosen.ci, chosen.estimate, truths[chosen.metric])


def performance(problem: Problem, rng: np.random.Generator, seed: int, method: str, name: str) -> Trial:
    X, y, groups = problem.draw(rng)
    result = dr.performance_interval(MODELS[name], X, y, method=method, groups=groups, seed=seed, engine=ENGINE)
    truth = problem.score(copy.deepcopy(MODELS[name]).fit(X, y)) if method == "nested" else math.nan
    covers = partial(_covers, "performance_interval", detail=name, estimate=result.estimate, truth=truth)
    yield covers("default" if method == "nested" else method, ci=result.ci)
    if method == "nested":
        yield covers("normal", ci=partial(result.ci, method="normal"))


def selection(problem: Problem, rng: np.random.Generator, seed: int, method: str) -> Trial:
    """Each candidate uses one feature. Where those are about equally weak, luck decides much."""
    X, y, groups = problem.draw(rng)
    options: dict[str, Any] = {"cv": 3, "outer": 5} if method == "nested" else {"cv": 5}
    if method == "test":
        options = {"cv": 2, "test": replace(problem, rows=50).draw(rng)[:2]}
    candidates = {column: problem.model(column) for column in range(len(problem.effects))}
    result = dr.select(candidates, X, y, groups=groups, seed=seed, engine=ENGINE, **options)
    detail = f"{len(candidates)} candidates, {method}"
    covers = partial(_covers, "select", detail=detail, estimate=result.estimate, truth=problem.score(result.model))
    yield covers("default", ci=result.ci)
    if method == "bbc":
        yield covers("percentile", ci=partial(result.ci, 0.95, "percentile"))


def tuning(problem: Table, rng: np.random.Generator, seed: int, name: str) -> Trial:
    """The candidates are a grid of five settings."""
    X, y, groups = problem.draw(rng)
    result = dr.select(GRIDS[name], X, y, cv=5, groups=groups, seed=seed, engine=ENGINE)
    yield _covers("select", "default", name, result.ci, result.estimate, problem.score(result.model))


def comparison(problem: Problem, rng: np.random.Generator, seed: int, design: str, name: str) -> Trial:
    """Features 0 and 1 are equally good, and so are the models that use one of them and a useless one."""
    X, y, groups = problem.draw(rng)
    models = {"a": _on_columns(name, 0, 3), "b": _on_columns(name, 1, 4)}
    options = {"cv": DESIGNS[design], "groups": groups, "seed": seed, "engine": ENGINE}
    result, warned = _watched(lambda: dr.compare(models, X, y, **options))
    *interval, pvalue = result.table.iloc[0]
    found = Finding("compare", "default", f"{name}, {design}", warned)
    yield found._replace(rejected=float(pvalue <= 0.05))
    yield Finding(*found[:4], *interval, truth=0.0)


def _on_columns(name: str, *columns: int) -> Any:
    if isinstance(model := MODELS[name], Line):
        return type(model)(*columns)
    return make_pipeline(ColumnTransformer([("kept", "passthrough", list(columns))]), model)


def permutation(problem: Problem, rng: np.random.Generator, seed: int, name: str) -> Trial:
    """With 19 permutations the least p-value is 0.05, so the test can use its whole level."""
    X, y, groups = replace(problem, effects=(0.0,) * len(EFFECTS)).draw(rng)
    options = {"permutations": 19, "cv": 3, "groups": groups, "seed": seed, "engine": ENGINE}
    result, warned = _watched(lambda: dr.permutation_test(MODELS[name], X, y, **options))
    yield Finding("permutation_test", "default", name, warned, rejected=float(result.pvalue <= 0.05))


def screening(problem: Problem, rng: np.random.Generator, seed: int, control: str) -> Trial:
    """The first 3 of 40 features are real."""
    X, y, groups = replace(problem, effects=(0.5,) * 3 + (0.0,) * 37).draw(rng)
    options = {"permutations": 199 if control == "fwer" else 999, "groups": groups, "seed": seed, "engine": ENGINE}
    result, warned = _watched(lambda: dr.screen(X, y, control=control, **options))
    false = np.array(result.discoveries) >= 3
    rejected = false.any() if control == "fwer" else false.sum() / max(len(false), 1)
    yield Finding(
        "screen", "default" if control == "fwer" else control, "40 features", warned, rejected=float(rejected)
    )


def _cv(design: str, name: str, *problems: Problem | Table, metrics: tuple[str, ...] = ()) -> list[Cell]:
    return [Cell(cross_validation, problem, (design, name, *metrics)) for problem in problems]


def _padded(rows: int, features: int) -> Problem:
    """Classification in which all but the first three features are noise."""
    return _C(rows, effects=(*EFFECTS, *[0.0] * (features - len(EFFECTS))), remark=f"{features} features")


_R, _C = partial(Problem, "regression"), partial(Problem, "classification")
_HEAVY, _SKEWED, _RARE = _R(60, noise="t5"), _R(60, noise="exponential"), _C(100, positives=0.1)
_EASY = _C(100, effects=(1.2, 1.2, 0.7, 0.0, 0.0), remark="few errors")
_WIDE = _R(60, effects=(*EFFECTS, *[0.0] * 35), remark="40 features")
_OVERFITTED = _padded(200, 40)
_STEEP = _R(300, effects=(*EFFECTS, *[0.0] * 70), remark="75 features")
_EQUAL = tuple(np.linspace(0.2, 0.3, 6).tolist())
_MEDIAN = "neg_median_absolute_error"
_SERIES = _R(150, persistence=0.7)

CELLS = [
    *_cv("leave-one-out", "least squares", _R(50), metrics=("mse", "rmse", "r2")),
    *_cv("leave-one-out", "least squares", _HEAVY, _R(80, 10)),
    *_cv("leave-one-out", "LDA", _EASY, _C(80, 10)),
    *_cv("leave-one-out", "1-NN", _C(100)),
    *_cv("10-fold", "LDA", _C(100), _RARE, metrics=("error_rate", "auc", "f1", "recall")),
    *_cv("10-fold", "least squares", _R(100), metrics=("mse", "rmse", "r2")),
    *_cv("10-fold", "LDA", _C(300), metrics=("auc", "f1", "recall")),
    Cell(selection, _C(100, effects=_EQUAL), ("bbc",)),
    Cell(selection, _C(100, effects=(0.1, 0.3, 0.5, 0.7), remark="unequal candidates"), ("bbc",)),
    Cell(selection, _R(120, 20, effects=_EQUAL[::2]), ("bbc",)),
    *_cv("rolling origin", "own least squares", _SERIES, _R(100, persistence=0.3)),
    Cell(comparison, _SERIES, ("rolling origin", "own least squares")),
    *_cv("one holdout", "own least squares", _R(100), _R(120, noise="t5"), _R(120, 20)),
    *_cv("one holdout", "own linear classifier", _C(50), _EASY),
    *_cv("15 holdouts", "own least squares", _R(50), _R(250, 50)),
    *_cv("15 holdouts", "own 1-NN", _C(100)),
    *_cv("10-fold, 5 repeats", "least squares", _HEAVY, _R(120, 20)),
    *_cv("10-fold, 5 repeats", "LDA", _C(50), metrics=("error_rate", "auc")),
    *_cv("10-fold, 5 repeats", "own 1-NN", _C(100)),
    *_cv("10-fold", "own least squares", _R(30), _R(500)),
    *_cv("10-fold", "own 1-NN", _C(100)),
    *_cv("5-fold", "own linear classifier", _C(30), _C(64, 8)),
    *_cv("hashed folds", "own least squares", _SKEWED),
    *_cv("leave-pair-out", "LDA", _C(50), metrics=("auc",)),
    *_cv("leave-one-out", "least squares", _SKEWED, _R(60, noise="t3"), _R(64, 8)),
    *_cv("leave-one-out", "lasso", _WIDE),
    Cell(comparison, _R(80, 10), ("10-fold, 5 repeats", "own least squares")),
    Cell(comparison, _C(50), ("leave-one-out", "own 1-NN")),
    Cell(comparison, _R(30, noise="t5"), ("10-fold", "own least squares")),
    Cell(comparison, _R(80, 10), ("leave-one-out", "own least squares")),
    Cell(screening, _R(30, noise="exponential"), ("fwer",)),
    Cell(screening, _C(80, 10), ("fwer",)),
    Cell(screening, _RARE, ("fdr",)),
    Cell(permutation, _R(30, noise="t3"), ("least squares",)),
    Cell(permutation, _C(80, 10), ("LDA",)),
    Cell(performance, _HEAVY, ("nested", "least squares")),
    Cell(selection, _C(60, effects=_EQUAL[::2]), ("test",)),
    *_cv("5-fold", "tree", _C(60)),
    *_cv("leave-one-out", "tree of depth 2", _C(60)),
    Cell(performance, _EASY, ("nested", "LDA")),
    Cell(comparison, _C(50), ("10-fold, 5 repeats", "own 1-NN")),
    *_cv("10-fold, 5 repeats", "own tree", _C(60)),
    Cell(selection, _C(60, effects=_EQUAL[::2]), ("nested",)),
    *_cv("10-fold", "1-NN", _C(50)),
    Cell(comparison, _C(60), ("10-fold, 5 repeats", "own tree")),
    Cell(comparison, _C(50), ("10-fold, 5 repeats", "own linear classifier")),
    *_cv("10-fold", "LDA", _C(200), _OVERFITTED, metrics=("error_rate", "auc", "calibration_slope")),
    *_cv("10-fold", "logistic regression", _C(80), metrics=("error_rate", "log_loss", "brier", "auc", "f1")),
    *_cv("leave-one-out", "logistic regression", _EASY, metrics=("log_loss", "brier")),
    *_cv("5-fold", "naive Bayes", _C(120, 20), metrics=("error_rate", "auc", "log_loss")),
    *_cv("10-fold", "7-NN", _C(150), metrics=("error_rate", "auc", "f1")),
    *_cv("leave-one-out", "3-NN regression", _R(100), metrics=("mse", "mae")),
    *_cv("10-fold", "regression tree", _R(80)),
    *_cv("5-fold", "ridge", _R(50), _WIDE, metrics=("mse", "mae")),
    *_cv("leave-one-out", "LDA", _C(50), _C(1_000)),
    *_cv("leave-one-out", "least squares", _R(200, noise="t5"), _R(200, noise="exponential")),
    *_cv("10-fold", "own linear classifier", _C(500)),
    *_cv("5-fold", "least squares", _STEEP, metrics=("mse", "r2")),
    *_cv("5-fold", "LDA", _padded(300, 75), metrics=("error_rate", "log_loss")),
    *_cv("5-fold", "least squares", _HEAVY, metrics=("rmse", "r2")),
    *_cv("10-fold", "1-NN", _C(100), metrics=("recall", "f1")),
    Cell(comparison, _R(60), ("leave-one-out", "least squares")),
    Cell(comparison, _R(200, 25), ("leave-one-out", "least squares")),
    Cell(comparison, _C(60), ("leave-one-out", "LDA")),
    Cell(comparison, _C(50), ("leave-one-out", "tree of depth 2")),
    Cell(comparison, _R(100), ("10-fold", "own least squares")),
    Cell(comparison, _R(100), ("10-fold", "least squares")),
    Cell(comparison, _C(100), ("5-fold", "7-NN")),
    *_cv("10-fold", "logistic regression", _OVERFITTED, metrics=("log_loss", "brier")),
    *_cv("leave-one-out", "least squares", _R(96, 12), metrics=("r2", "rmse")),
    *_cv("leave-one-out", "least squares", _R(60), _R(300), _R(120, 15), metrics=(_MEDIAN,)),
    *_cv("10-fold", "least squares", _R(60), metrics=(_MEDIAN,)),
    *_cv("5-fold", "LDA", _C(2_000, positives=0.1), metrics=("recall", "f1")),
    *_cv("10-fold", "ridge", Table("wages", 100), Table("houses", 150), metrics=("mse", "mae", "r2")),
    *_cv("5-fold", "ridge", Table("diamonds", 100), Table("wages", 500), metrics=("mse", "mae")),
    *_cv("10-fold", "LDA", Table("churn", 200), Table("churn", 100), metrics=("error_rate", "auc")),
    *_cv("5-fold", "LDA", Table("credit", 100), Table("credit", 300), metrics=("error_rate", "auc", "f1", "brier")),
    *_cv("5-fold", "regression tree of depth 3", Table("wages", 150), Table("diamonds", 150), metrics=("mse", "mae")),
    *_cv("5-fold", "tree", Table("late flights", 100), Table("churn", 150)),
    *_cv("leave-one-out", "ridge", Table("houses", 100), Table("delays", 200), metrics=("mse", "mae")),
    *_cv("leave-one-out", "tree of depth 2", Table("credit", 60), Table("late flights", 60)),
    *_cv("leave-one-out", "ridge", Table("schools", n_groups=20), metrics=("mse", "r2")),
    *_cv("5-fold", "ridge", Table("schools", n_groups=15), metrics=("mse", "r2")),
    *_cv("10-fold, 5 repeats", "ridge", Table("diamonds", 100), Table("wages", 100), metrics=("mse", "mae")),
    Cell(tuning, Table("houses", 100), ("5 ridges",)),
    Cell(tuning, Table("wages", 100), ("5 ridges",)),
    Cell(tuning, Table("credit", 100), ("5 sizes of neighbourhood",)),
    Cell(tuning, Table("diamonds", 100), ("5 regression trees",)),
]
# The constants of the default intervals are set on one half of the cells, and judged on the other.
HALVES = {cell: ("setting", "reporting")[at % 2] for at, cell in enumerate(CELLS)}
HALVES |= {
    Cell(at_a_time, problem, (design, "own exponential model")): "setting"
    for design, problem in (
        ("10-fold", Survival(100)),
        ("5-fold", Survival(200, censoring=1.5)),
        ("5-fold", Survival(150, time=0.25)),
        ("5-fold", Survival(80, time=0.25)),
        ("10-fold", Survival(120, features=20)),
        ("5-fold", Survival(160, n_groups=20)),
    )
}
HALVES |= {
    Cell(cross_validation, _padded(rows, features), (design, name, "log_loss", "brier")): "setting"
    for rows, features, design, name in (
        (150, 30, "5-fold", "logistic regression"),
        (100, 40, "10-fold", "logistic regression"),
        (120, 20, "5-fold", "LDA"),
        (400, 80, "10-fold", "LDA"),
    )
}
HALVES |= dict.fromkeys(_cv("5-fold", "ridge classifier", _padded(150, 30), metrics=("error_rate", "auc")), "setting")
_REPORTING = [
    *_cv("5-fold", "ridge classifier", _padded(120, 40), _C(400), metrics=("error_rate", "auc")),
    *_cv("10-fold", "ridge classifier", _padded(250, 50), Table("credit", 150), metrics=("error_rate", "f1")),
    Cell(comparison, _C(100), ("10-fold, 5 repeats", "7-NN")),
    Cell(comparison, _C(120), ("10-fold, 5 repeats", "own 1-NN")),
    Cell(comparison, _C(150), ("10-fold, 5 repeats", "LDA")),
    Cell(at_a_time, Survival(150), ("5-fold", "Cox")),
    Cell(threshold, _C(100), ("10-fold", "LDA")),
    Cell(threshold, _C(300, positives=0.15), ("5-fold", "LDA")),
    Cell(threshold, Table("credit", 300), ("5-fold", "LDA")),
]
HALVES |= dict.fromkeys(_REPORTING, "reporting")
CELLS = list(HALVES)
