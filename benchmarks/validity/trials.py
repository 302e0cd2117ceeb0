"""What one simulated data set yields for each family of procedures."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import signal, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression

import daskresample as dr
from benchmarks.validity.problems import Problem

ENGINE = dr.Engine(workers=1, progress=False)
EFFECTS = np.array([0.5, 0.5, 0.3, 0.0, 0.0])
ALL = range(len(EFFECTS))


class Covers(NamedTuple):
    """An interval, made on request, for a true value.

    Attributes:
        quantity: What it is for. For ``"mean error"`` the truth is the mean of ``truth`` over the data sets.
    """

    name: str
    quantity: str
    interval: Callable[[], Any]
    truth: float
    default: bool = True


class Rejects(NamedTuple):
    """A test's false positives (0 or 1, or a share) where there is no effect, and its hits where there is."""

    name: str
    false: float
    true: float
    default: bool = True


class Errs(NamedTuple):
    """By how much the winner's own score and the corrected one exceed its true error."""

    name: str
    naive: float
    estimate: float


Trial = Iterator[Covers | Rejects | Errs]


def cross_validation(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    X, y, groups = problem.draw(rng, EFFECTS)
    error, model = partial(problem.error, effects=EFFECTS), problem.model(*ALL)
    run = partial(dr.cross_validate, X=X, y=y, groups=groups, seed=seed, engine=ENGINE)
    designs = {"10-fold": 10, "10-fold, 5 repeats": dr.KFold(10, repeats=5), "15 holdouts": dr.Holdout(0.2, repeats=15)}
    for name, cv in designs.items():
        result = run(model, cv=cv, extract=error)
        yield Covers(f"{name}: corrected t", "mean error", result.ci, np.mean(result.extracted))
        if cv == 10:
            yield Covers(
                f"{name}: Wald", "fit's error", partial(result.ci, 0.95, "wald"), np.mean(result.extracted), False
            )
    result = run(model, cv=dr.Holdout(), extract=error)
    yield Covers("one holdout: Wald", "fit's error", result.ci, result.extracted[0])
    if groups is None:  # These have shortcuts.
        model = LinearRegression() if problem.task == "regression" else LinearDiscriminantAnalysis()
    yield Covers("leave-one-out: Wald", "fit's error", run(model, cv="loo").ci, error(model.fit(X, y)))


def performance(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    X, y, groups = problem.draw(rng, EFFECTS)
    run = partial(dr.performance_interval, problem.model(*ALL), X, y, groups=groups, seed=seed, engine=ENGINE)
    truth = problem.error(problem.model(*ALL).fit(X, y), EFFECTS)
    yield Covers("`performance_interval`: nested", "fit's error", run().ci, truth)
    yield Covers("`performance_interval`: conservative Z", "mean error", run(method="conservative_z").ci, truth, False)


def _selection(problem: Problem, rng: np.random.Generator, seed: int, count: int, method: str, **options: Any) -> Trial:
    """Each candidate uses one feature, and the features are about equally weak, so luck decides much."""
    effects = np.linspace(0.2, 0.3, count)
    X, y, groups = problem.draw(rng, effects)
    if method == "test":
        options["test"] = Problem(problem.task, 200).draw(rng, effects)[:2]
    candidates = {column: problem.model(column) for column in range(count)}
    result = dr.select(candidates, X, y, groups=groups, seed=seed, engine=ENGINE, **options)
    truth = problem.error(result.model, effects)
    yield Covers(f"`select`: {method}", "fit's error", result.ci, truth)
    if method == "bbc":
        yield Covers("`select`: bbc, percentile", "fit's error", partial(result.ci, 0.95, "percentile"), truth, False)
    yield Errs(f"{method}, {count} candidates", result.naive - truth, result.estimate - truth)


def corrected_selection(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    return _selection(problem, rng, seed, 10, "bbc")


def nested_selection(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    return _selection(problem, rng, seed, 6, "nested", cv=3, outer=10)


def held_out_selection(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    return _selection(problem, rng, seed, 6, "test", cv=3)


def comparison(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    """Features 0 and 1 are equally good, and both together are better."""
    X, y, groups = problem.draw(rng, EFFECTS)
    models = {"a": problem.model(0), "b": problem.model(1), "both": problem.model(0, 1)}
    result = dr.compare(models, X, y, groups=groups, correction="none", seed=seed, engine=ENGINE)
    equal, better = result.table.loc["a", "b"], result.table.loc["a", "both"]
    yield Covers("`compare`: corrected t", "mean difference", lambda: (equal["low"], equal["high"]), 0.0)
    yield Rejects("`compare`", equal["pvalue"] <= 0.05, better["pvalue"] <= 0.05)
    scores = result.scores.to_numpy()
    plain = stats.ttest_rel(scores[:, :1], scores[:, 1:]).pvalue
    yield Rejects("a plain t-test of the same folds, for contrast", *(plain <= 0.05), default=False)


def permutation(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    """With 19 permutations the least p-value is 0.05, so the test can use its whole level."""
    rejected = []
    for effects in (0 * EFFECTS, EFFECTS):
        X, y, groups = problem.draw(rng, effects)
        options = {"permutations": 19, "cv": 3, "groups": groups, "seed": seed, "engine": ENGINE}
        rejected.append(dr.permutation_test(problem.model(*ALL), X, y, **options).pvalue <= 0.05)
    yield Rejects("`permutation_test`", *rejected)


def screening(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    """The first 3 of 40 features are real."""
    X, y, groups = problem.draw(rng, np.where(np.arange(40) < 3, 0.5, 0))
    run = partial(dr.screen, X, y, permutations=499, groups=groups, seed=seed, engine=ENGINE)
    real = np.array(run().discoveries) < 3
    yield Rejects("`screen`, any false discovery", not real.all(), real.sum() / 3)
    real = np.array(run(control="fdr").discoveries) < 3
    yield Rejects("`screen`, share of false discoveries", (~real).sum() / max(len(real), 1), real.sum() / 3)


def statistic(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    """Exponential values, which are skewed; and normal pairs with a correlation of 0.6."""
    normal, other = problem.noise(rng, 2).T
    values = -stats.norm.logsf(normal)
    options = {"groups": problem.groups, "seed": seed, "engine": ENGINE}
    run = partial(dr.bootstrap, resamples=2_000, **options)
    mean = run(values, "mean")
    yield Covers("`bootstrap`: BCa", "mean", mean.ci, 1.0)
    for method in ("percentile", "basic", "normal"):
        yield Covers(f"`bootstrap`: {method}", "mean", partial(mean.ci, 0.95, method), 1.0, False)
    yield Covers("`bootstrap`: BCa", "median", run(values, "median").ci, np.log(2))
    yield Covers("`bootstrap`: BCa", "correlation", run((normal, 0.6 * normal + 0.8 * other), "corr").ci, 0.6)
    yield Covers("`jackknife`: t", "mean", dr.jackknife(values, "mean", **options).ci, 1.0)


def studentized(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    result = dr.bootstrap(rng.exponential(size=problem.rows), "mean", resamples=199, seed=seed, engine=ENGINE)
    yield Covers("`bootstrap`: studentized", "mean", partial(result.ci, 0.95, "studentized"), 1.0, False)


def scheme(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    """Normal values; for blocks, a first-order autoregression with a coefficient of 0.5."""
    values = problem.noise(rng)
    run = partial(dr.bootstrap, statistic="mean", resamples=399, seed=seed, engine=ENGINE)
    yield Covers("`bootstrap`: `Poisson`", "mean", run(values, scheme=dr.Poisson()).ci, 0.0)
    yield Covers("`bootstrap`: `Subsample`", "mean", run(values, scheme=dr.Subsample(problem.rows // 4)).ci, 0.0)
    series = signal.lfilter([1], [1, -0.5], rng.normal(size=problem.rows + 20))[20:]
    yield Covers("`bootstrap`: `Blocks`", "mean of a series", run(series, scheme=dr.Blocks()).ci, 0.0)


def fixed_scores(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    """The first feature is itself the prediction."""
    X, y, groups = problem.draw(rng, EFFECTS)
    run = partial(dr.bootstrap_score, y, resamples=1_000, groups=groups, seed=seed, engine=ENGINE)
    if problem.task == "regression":
        truth = 1 + np.sum((EFFECTS - np.eye(len(EFFECTS))[0]) ** 2)
        yield Covers("`bootstrap_score`: BCa", "MSE", run(X[:, 0], "mse").ci, truth)
    else:
        chances = 1 / (1 + np.exp(-X[:, 0]))
        yield Covers("`bootstrap_score`: BCa", "AUC", run(chances, "auc").ci, stats.norm.cdf(EFFECTS[0] * np.sqrt(2)))


def coefficients(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    X, y, groups = problem.draw(rng, EFFECTS)
    result = dr.bootstrap_model(LinearRegression(), X, y, groups=groups, seed=seed, engine=ENGINE)
    yield Covers("`bootstrap_model`", "coefficient", lambda: [end.iloc[1] for end in result.ci()], EFFECTS[0])


def validation(problem: Problem, rng: np.random.Generator, seed: int) -> Trial:
    X, y, groups = problem.draw(rng, EFFECTS)
    result = dr.bootstrap_validate(problem.model(*ALL), X, y, resamples=100, groups=groups, seed=seed, engine=ENGINE)
    truth = problem.error(problem.model(*ALL).fit(X, y), EFFECTS)
    yield Covers("`bootstrap_validate`: .632+", "fit's error", result.ci, truth)


def _problems(tasks: str, *sizes: tuple[int, int]) -> list[Problem]:
    return [Problem(task, *size) for task in tasks.split() for size in sizes]


_BOTH = "regression classification"
_SMALL, _MEDIUM, _LARGE, _GROUPED = (30, 1), (100, 1), (500, 1), (200, 4)

# The procedures that need hundreds of fits get fewer problems.
CELLS: dict[Callable[[Problem, np.random.Generator, int], Trial], list[Problem]] = {
    corrected_selection: _problems("regression", _SMALL, _MEDIUM, _GROUPED)
    + _problems("classification", _MEDIUM, _LARGE),
    cross_validation: _problems("regression", _SMALL, _MEDIUM, _LARGE, _GROUPED)
    + _problems("classification", _MEDIUM, _GROUPED),
    statistic: _problems("values", _SMALL, _MEDIUM, _LARGE, _GROUPED),
    comparison: _problems("regression", _SMALL, _GROUPED) + _problems("classification", _MEDIUM),
    screening: _problems("regression", _SMALL, _GROUPED) + _problems("classification", _MEDIUM, _GROUPED),
    permutation: _problems("regression", _SMALL) + _problems("classification", _GROUPED),
    performance: _problems("regression", _MEDIUM) + _problems("classification", _GROUPED),
    nested_selection: _problems("classification", _MEDIUM),
    held_out_selection: _problems(_BOTH, _MEDIUM),
    fixed_scores: _problems(_BOTH, _MEDIUM, _GROUPED),
    coefficients: _problems("regression", _MEDIUM, _GROUPED),
    validation: _problems("classification", _MEDIUM),
    scheme: _problems("values", (200, 1)),
    studentized: _problems("values", _SMALL),
}
