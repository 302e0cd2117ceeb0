"""The cells of the bootstrap's validity study. Each trial runs the library on one simulated data set."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import daskresample as dr
from benchmarks.validity import bootstrap_problems as problems
from benchmarks.validity import tables
from benchmarks.validity.bootstrap_problems import NOISE, Data, Gaussian, Logistic, Rng, shared, unequal_groups
from benchmarks.validity.survival import Exponential, Survival

ENGINE = dr.Engine(workers=1, progress=False)
RESAMPLES, REFITS, VALIDATIONS, PERMUTATIONS = 1_000, 400, 50, 199


class Outcome(NamedTuple):
    """One interval or test on one data set.

    Attributes:
        hit: Whether the interval covers the truth, or the test rejects it.
        error: The estimate less the truth.
    """

    procedure: str
    method: str
    measure: str
    hit: bool
    width: float = np.nan
    error: float = np.nan


class Cell(NamedTuple):
    family: str
    problem: str
    units: int
    trial: Callable[[Rng, int, dict[str, Any]], Iterator[Outcome]]


def covering(
    procedure: str, method: str, ci: Callable[[], Any], estimate: Any, truth: float, at: Any = None
) -> Outcome:
    low, high = ci()
    if at is not None:
        low, high, estimate = low[at], high[at], estimate[at]
    return Outcome(procedure, method, "coverage", low <= truth <= high, high - low, estimate - truth)


def statistic(name: Any, truth: float, draw: Callable[[Rng, int], Any], scheme: Any = None, jack: bool = False) -> Any:
    """``draw`` gives the data, or a dict of them and their design."""

    def trial(rng: Rng, n: int, options: dict[str, Any]) -> Iterator[Outcome]:
        given = drawn if isinstance(drawn := draw(rng, n), dict) else {"data": drawn}
        resamples = REFITS if name is trimmed_mean or isinstance(scheme, dr.Parametric) else RESAMPLES
        result = dr.bootstrap(statistic=name, scheme=scheme, resamples=resamples, **given, **options)
        procedure = "bootstrap" + (f", {type(scheme).__name__}" if scheme else "")
        yield covering(procedure, result.method, result.ci, result.estimate, truth)
        if jack:
            left_out = dr.jackknife(statistic=name, **given, **options)
            yield covering("jackknife", left_out.method, left_out.ci, left_out.estimate, truth)

    return trial


def coefficient(model: Any, draw: Callable[[Rng, int], Data], scheme: Any = None) -> Any:
    def trial(rng: Rng, n: int, options: dict[str, Any]) -> Iterator[Outcome]:
        X, y, groups = draw(rng, n)
        result = dr.bootstrap_model(model, X, y, groups=groups, scheme=scheme, resamples=REFITS, **options)
        wild = getattr(scheme, "wild", False)
        procedure = "bootstrap_model" + ("" if scheme is None else ", wild" if wild else f", {type(scheme).__name__}")
        yield covering(procedure, result.method, result.ci, result.estimate, 1.0, "x0")
        if wild and groups is not None:
            yield Outcome(procedure, "pvalue", "rejection", result.pvalue(1)["x0"] <= 0.05)

    return trial


def classifier_scores(share: float, gap: float, grouped: bool, metrics: list[str]) -> Any:
    """The prediction is the first feature, or whether that is past the midpoint of the classes."""
    right = special.ndtr(gap / 2)
    precision = share * right / (share * right + (1 - share) * (1 - right))
    truths = {"accuracy": right, "recall": right, "balanced_accuracy": right, "precision": precision}
    truths |= {"f1": 2 / (1 / precision + 1 / right), "auc": special.ndtr(gap / np.sqrt(2))}

    def trial(rng: Rng, n: int, options: dict[str, Any]) -> Iterator[Outcome]:
        X, y, groups = problems.classes(rng, n, share, gap, grouped)
        for predictions, names in (((X[:, 0] > gap / 2).astype(int), metrics), (X[:, 0], ["auc"])):
            result = dr.bootstrap_score(y, predictions, names, groups=groups, resamples=REFITS, **options)
            for name in names:
                at = name if len(names) > 1 else None
                yield covering(f"bootstrap_score, {name}", result.method, result.ci, result.estimate, truths[name], at)

    return trial


def close_classifiers(rng: Rng, n: int, options: dict[str, Any]) -> Iterator[Outcome]:
    """Two cuts of the first feature, which disagree on a few rows."""
    X, y, _ = problems.classes(rng, n)
    predictions = {"a": (X[:, 0] > 0.75).astype(int), "b": (X[:, 0] > 0.95).astype(int)}
    result = dr.bootstrap_score(y, predictions, "accuracy", resamples=REFITS, **options).difference("a", "b")
    truth = special.ndtr(0.75) - special.ndtr([0.95, 0.55]).mean()
    yield covering("bootstrap_score, difference", result.method, result.ci, result.estimate, truth)


def regression_scores(kind: str) -> Any:
    def trial(rng: Rng, n: int, options: dict[str, Any]) -> Iterator[Outcome]:
        X, y, groups = problems.regression(rng, n, kind)
        result = dr.bootstrap_score(y, X @ [1, 0.5, 0], ["mse", "r2"], groups=groups, resamples=RESAMPLES, **options)
        for name, truth in (("mse", 1), ("r2", 1 - 1 / 2.25)):
            yield covering(f"bootstrap_score, {name}", result.method, result.ci, result.estimate, truth, name)

    return trial


def validation(model: Any, metric: str, draw: Callable[[Rng, int], Data], fresh: Callable[[Rng, int], Data]) -> Any:
    """The truth is the score, on 4,000 fresh rows, of the fit on all the data. The test set has 100 rows."""

    def trial(rng: Rng, n: int, options: dict[str, Any]) -> Iterator[Outcome]:
        (X, y, groups), (new, target, _) = draw(rng, n), fresh(rng, 4_000)
        fitted = clone(model).fit(X, y)
        if metric == "auc":
            truth = roc_auc_score(target, fitted.decision_function(new))
        elif metric in ("brier", "log_loss"):
            truth = (log_loss if metric == "log_loss" else brier_score_loss)(target, fitted.predict_proba(new)[:, 1])
        else:
            squares = np.mean((fitted.predict(new) - target) ** 2)
            truth = {"rmse": squares**0.5, "r2": 1 - squares / target.var()}.get(metric, squares)
        design = {"groups": groups, "strata": y if metric == "auc" else None, "test": fresh(rng, 100)[:2]}
        result = dr.bootstrap_validate(model, X, y, metric=metric, resamples=VALIDATIONS, **design, **options)
        for method, estimate in result.table[metric].drop("apparent").items():
            yield covering("bootstrap_validate", method, partial(result.ci, method=method), estimate, truth)

    return trial


def survival(problem: Survival) -> Any:
    def trial(rng: Rng, n: int, options: dict[str, Any]) -> Iterator[Outcome]:
        X, y, groups = problem.draw(rng)
        options = {"metric": problem.metrics, "groups": groups, "resamples": VALIDATIONS, **options}
        result = dr.bootstrap_validate(Exponential(), X, y, **options)
        truths = problem.scores(Exponential().fit(X, y))
        for (name, estimate), truth in zip(result.estimates.items(), truths, strict=True):
            ci = partial(result.ci, metric=name)
            yield covering(f"bootstrap_validate, {name}", result.method, ci, estimate, truth)

    return trial


def randomization(name: str, draw: Callable[[Rng, int], dict[str, Any]]) -> Any:
    def trial(rng: Rng, n: int, options: dict[str, Any]) -> Iterator[Outcome]:
        result = dr.randomization_test(statistic=name, permutations=PERMUTATIONS, **draw(rng, n), **options)
        yield Outcome("randomization_test", name, "rejection", result.pvalue <= 0.05)

    return trial


def grouped(rng: Rng, n: int, noise: str = "normal") -> dict[str, Any]:
    groups = unequal_groups(rng, n)
    return {"data": shared(rng, groups, noise), "groups": groups}


def grouped_rate(rng: Rng, n: int) -> dict[str, Any]:
    given = grouped(rng, n)
    return {**given, "data": given["data"] < special.ndtri(0.2)}


def in_pairs(rng: Rng, n: int) -> dict[str, Any]:
    strata = np.arange(n) // 2
    return {"data": strata - strata.mean() + rng.normal(size=n), "strata": strata}


def panel(rng: Rng, n: int, effect: float) -> dict[str, Any]:
    firm, year = np.divmod(np.arange(20 * n), n)
    values = effect * (rng.normal(size=20)[firm] + rng.normal(size=n)[year]) + rng.normal(size=len(firm))
    return {"data": values, "groups": np.column_stack([firm, year])}


def two_samples(rng: Rng, n: int, noise: str) -> dict[str, Any]:
    return {"data": (NOISE[noise](rng, n // 3), NOISE[noise](rng, n - n // 3)), "paired": False}


def two_arms(rng: Rng, n: int) -> dict[str, Any]:
    arms = grouped(rng, n // 2), grouped(rng, n - n // 2)
    return {name: tuple(arm[name] for arm in arms) for name in ("data", "groups")}


def confounded(rng: Rng, n: int) -> dict[str, Any]:
    """The higher stratum has more of the first sample."""
    strata = tuple((np.arange(n // 2) < share * n / 2).astype(int) for share in (0.7, 0.3))
    return {"data": tuple(2 * own + rng.normal(size=len(own)) for own in strata), "strata": strata}


def trimmed_mean(x: np.ndarray) -> float:
    return float(np.sort(x)[len(x) // 10 : len(x) - len(x) // 10].mean())


def cells() -> Iterator[Cell]:
    yield from _statistics()
    yield from _schemes()
    yield from _models()
    yield from _tests()
    yield from _real()
    yield from _parametric()
    for problem in (Survival(100), Survival(200, censoring=1.5), Survival(150, time=0.25), Survival(120, features=20)):
        yield Cell("survival", f"{problem}, own exponential model", problem.rows, survival(problem))


def _statistics() -> Iterator[Cell]:
    cell = partial(Cell, "statistics")
    for noise, n in (("exponential", 30), ("lognormal", 30), ("lognormal", 60), ("lognormal", 300), ("t(3)", 50)):
        yield cell(f"mean, {noise}", n, statistic("mean", 0, NOISE[noise], jack=n in (50, 60)))
    for noise in ("normal", "exponential", "lognormal"):
        yield cell(f"variance, {noise}", 50, statistic("var", 1, NOISE[noise], jack=noise == "normal"))
    yield cell("variance, exponential", 200, statistic("var", 1, NOISE["exponential"]))
    yield cell("standard deviation, t(5)", 60, statistic("std", 1, NOISE["t(5)"], jack=True))
    yield cell("variance, normal groups", 20, statistic("var", 1, grouped))
    yield cell("median, exponential", 50, statistic("median", np.log(2) - 1, NOISE["exponential"], jack=True))
    yield cell("0.9 quantile, exponential", 50, statistic(dr.quantile(0.9), np.log(10) - 1, NOISE["exponential"]))
    yield cell("difference of medians, lognormal", 60, statistic("median", 0, partial(two_samples, noise="lognormal")))
    yield cell("difference of medians, normal", 150, statistic("median", 0, partial(two_samples, noise="normal")))
    yield cell("trimmed mean, t(3)", 50, statistic(trimmed_mean, 0, NOISE["t(3)"]))
    yield cell("correlation, normal", 30, statistic("corr", 0.7, problems.correlated))
    yield cell("correlation, t(5)", 50, statistic("corr", 0.7, partial(problems.correlated, freedom=5), jack=True))
    yield cell("rate of 3%", 100, statistic("mean", 0.03, lambda rng, n: rng.random(n) < 0.03))
    yield cell("mean, strata of two rows", 50, statistic("mean", 0, in_pairs))
    for noise, n in (("normal", 8), ("normal", 12), ("exponential", 10), ("exponential", 50)):
        yield cell(f"mean, {noise} groups", n, statistic("mean", 0, partial(grouped, noise=noise), jack=n in (10, 12)))
    yield cell("median, normal groups", 10, statistic("median", 0, grouped))
    yield cell("rate of 20%, groups", 10, statistic("mean", 0.2, grouped_rate))


def _schemes() -> Iterator[Cell]:
    cell, series = partial(Cell, "schemes"), problems.autoregression
    for name, n, terms, kind in (
        ("mean", 300, (0.7, 0), "stationary"),
        ("mean", 50, (0.5, 0), "moving"),
        ("mean", 300, (0.85, -0.5), "circular"),
        ("var", 300, (0.7, 0), "stationary"),
    ):
        truth = 0 if name == "mean" else 1 / (1 - terms[0] ** 2)
        trial = statistic(name, truth, lambda rng, n, terms=terms: series(rng, n, *terms), dr.Blocks(kind=kind))
        yield cell(f"{name}, {f'ARMA{terms}' if terms[1] else f'AR({terms[0]})'}, {kind} blocks", n, trial)
    for scheme in (dr.Poisson(), dr.Subsample(0.5)):
        yield cell("mean, lognormal", 60, statistic("mean", 0, NOISE["lognormal"], scheme))
        yield cell("mean, normal groups", 12, statistic("mean", 0, grouped, scheme))
    yield cell("maximum, uniform", 100, statistic(dr.quantile(1), 1, Rng.random, dr.Subsample(10, rate=1)))
    for effect in (0.7, 0.2):
        trial = statistic("mean", 0, partial(panel, effect=effect), dr.Poisson(crossed=True))
        yield cell(f"mean, crossed with 20 groups, effects of {effect}", 10, trial)


def _models() -> Iterator[Cell]:
    cell, least_squares, wild = partial(Cell, "coefficients"), LinearRegression(), dr.Residuals(wild=True)
    for kind, n, scheme in (
        ("unequal spread", 50, None),
        ("groups", 10, None),
        ("treated groups", 12, None),
        ("groups", 30, None),
        ("exponential", 30, dr.Residuals()),
        ("unequal spread", 50, wild),
        ("groups", 10, wild),
        ("treated groups", 8, wild),
        ("groups", 50, wild),
    ):
        yield cell(
            f"least squares, {kind}", n, coefficient(least_squares, partial(problems.regression, kind=kind), scheme)
        )
    yield cell("logistic regression", 100, coefficient(LogisticRegression(C=np.inf), problems.logistic))
    cell = partial(Cell, "scores")
    yield cell("few errors", 50, classifier_scores(0.5, 3.5, False, ["accuracy"]))
    yield cell(
        "class of 8%", 100, classifier_scores(0.08, 2, False, ["recall", "precision", "f1", "balanced_accuracy"])
    )
    yield cell("two close classifiers", 60, close_classifiers)
    yield cell("classes, groups", 12, classifier_scores(0.5, 1.5, True, ["accuracy", "f1"]))
    yield cell("few errors, groups", 12, classifier_scores(0.5, 2.5, True, ["accuracy"]))
    for kind, n in (("normal", 50), ("t(5)", 60), ("groups", 12)):
        yield cell(f"regression, {kind}", n, regression_scores(kind))
    cell, rare, classes = partial(Cell, "validation"), partial(problems.classes, share=0.15), problems.classes
    for kind, n in (("normal", 50), ("t(5)", 60), ("groups", 12)):
        draw, fresh = (partial(problems.regression, kind=own) for own in (kind, kind.replace("groups", "normal")))
        yield cell(f"least squares, MSE, {kind}", n, validation(least_squares, "mse", draw, fresh))
    for metric, kind, n in (("rmse", "t(5)", 60), ("r2", "normal", 50)):
        draw = partial(problems.regression, kind=kind)
        yield cell(f"least squares, {metric.upper()}, {kind}", n, validation(least_squares, metric, draw, draw))
    yield cell("LDA, error rate", 50, validation(LinearDiscriminantAnalysis(), "error_rate", classes, classes))
    yield cell("LDA, AUC, class of 15%", 100, validation(LinearDiscriminantAnalysis(), "auc", rare, rare))
    yield cell("1-NN, error rate", 100, validation(KNeighborsClassifier(1), "error_rate", classes, classes))
    yield cell("least squares, MSE, 20 weak features", 120, validation(least_squares, "mse", *[problems.weak] * 2))
    draw = partial(problems.weak, labels=True)
    for metric in ("brier", "log_loss"):
        yield cell(
            f"LDA, {metric}, 20 weak features", 120, validation(LinearDiscriminantAnalysis(), metric, draw, draw)
        )


def _parametric() -> Iterator[Cell]:
    cell, waits = partial(Cell, "parametric"), lambda rng, n: rng.exponential(size=n)
    exponential = dr.Parametric(lambda x, rng: rng.exponential(x.mean(), len(x)))
    normal = dr.Parametric(lambda x, rng: rng.normal(x.mean(), x.std(ddof=1), len(x)))
    for n in (15, 50):
        yield cell("mean, exponential", n, statistic("mean", 1, waits, exponential))
    yield cell("variance, normal", 50, statistic("var", 1, NOISE["normal"], normal))
    yield cell("0.9 quantile, normal", 50, statistic(dr.quantile(0.9), special.ndtri(0.9), NOISE["normal"], normal))
    errors = dr.Parametric(lambda fitted, X, rng: fitted.predict(X) + rng.normal(0, fitted.scale_, len(X)))
    yield cell(
        "least squares, normal", 50, coefficient(Gaussian(), partial(problems.regression, kind="normal"), errors)
    )
    coins = dr.Parametric(lambda fitted, X, rng: (rng.random(len(X)) < special.expit(fitted.decision_function(X))) * 1)
    yield cell("logistic regression", 100, coefficient(Logistic(), problems.logistic, coins))


def _tests() -> Iterator[Cell]:
    cell, skewed = partial(Cell, "tests"), partial(two_samples, noise="lognormal")
    yield cell("lognormal, unequal samples", 30, randomization("mean_difference", skewed))
    yield cell("lognormal, unequal samples", 30, randomization("median", skewed))
    yield cell("normal groups", 10, randomization("mean_difference", two_arms))
    yield cell("confounded strata", 60, randomization("mean_difference", confounded))
    pairs = lambda rng, n: {"data": problems.correlated(rng, n, 5), "paired": True}  # noqa: E731
    yield cell("t(5) pairs", 30, randomization("mean_difference", pairs))


def _real() -> Iterator[Cell]:
    cell = partial(Cell, "real")
    for name, n in (("delays", 30), ("delays", 100), ("wages", 50)):
        yield cell(f"mean, real {name}", n, statistic("mean", 0, partial(tables.values, name=name)))
    yield cell("mean, real schools, groups", 15, statistic("mean", 0, tables.whole_schools))
    for scheme in (None, dr.Residuals(wild=True)):
        yield cell("least squares, real schools, groups", 10, coefficient(LinearRegression(), tables.pupils, scheme))
    for model, metric, name in ((LinearDiscriminantAnalysis(), "auc", "churn"), (LinearRegression(), "mse", "wages")):
        draw = partial(tables.rows_of, name=name)
        yield cell(f"{metric.upper()}, real {name}", 100, validation(model, metric, draw, draw))
