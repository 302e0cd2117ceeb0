"""The cells of ``band``. A band covers if it holds every true value at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import special
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression

import daskresample as dr
from benchmarks.validity import bootstrap_problems as problems
from benchmarks.validity import tables
from benchmarks.validity.bootstrap_cells import REFITS, RESAMPLES, VALIDATIONS, Cell, Outcome
from benchmarks.validity.bootstrap_problems import NOISE, Rng, shared, unequal_groups
from benchmarks.validity.problems import Problem

_DECILES = np.arange(1, 10) / 10
Run = Callable[[Rng, int, dict[str, Any]], tuple[Any, Any]]


def banded(run: Run, rng: Rng, n: int, options: dict[str, Any]) -> Iterator[Outcome]:
    """``run`` gives a result and its true values."""
    result, truth = run(rng, n, options)
    low, high = map(np.asarray, result.band())
    yield Outcome(
        "band", result.method, "coverage", bool(np.all((low <= truth) & (truth <= high))), np.mean(high - low)
    )


def mean_curve(rng: Rng, n: int, options: dict[str, Any], noise: str = "normal") -> tuple[Any, Any]:
    """Each row is a random walk of 20 steps."""
    return dr.bootstrap(NOISE[noise](rng, (n, 20)).cumsum(axis=1), "mean", resamples=RESAMPLES, **options), 0


def grouped_curve(rng: Rng, n: int, options: dict[str, Any]) -> tuple[Any, Any]:
    groups = unequal_groups(rng, n)
    walks = shared(rng, groups, columns=(10,)).cumsum(axis=1)
    return dr.bootstrap(walks, "mean", groups=groups, resamples=RESAMPLES, **options), 0


def distribution(rng: Rng, n: int, options: dict[str, Any]) -> tuple[Any, Any]:
    return dr.bootstrap(1.0 * (rng.random((n, 1)) < _DECILES), "mean", resamples=RESAMPLES, **options), _DECILES


def deciles_of_wages(rng: Rng, n: int, options: dict[str, Any]) -> tuple[Any, Any]:
    result = dr.bootstrap(tables.values(rng, n, "wages"), dr.quantile(_DECILES), resamples=RESAMPLES, **options)
    return result, np.quantile(tables.column("wages"), _DECILES)


def coefficients_of_wages(rng: Rng, n: int, options: dict[str, Any]) -> tuple[Any, Any]:
    whole = LinearRegression().fit(*tables.population("wages")[:2])
    result = dr.bootstrap_model(LinearRegression(), *tables.rows_of(rng, n, "wages")[:2], **options)
    return result, np.append(whole.intercept_, whole.coef_)


def scores(rng: Rng, n: int, options: dict[str, Any]) -> tuple[Any, Any]:
    """The recall and specificity of three cuts of the first feature."""
    (X, y, _), cuts = problems.classes(rng, n), np.array([0.25, 0.75, 1.25])
    predictions = {cut: (X[:, 0] > cut).astype(int) for cut in cuts}
    result = dr.bootstrap_score(y, predictions, ["recall", "specificity"], resamples=REFITS, **options)
    return result, special.ndtr(np.column_stack([1.5 - cuts, cuts])).ravel()


def validated(rng: Rng, n: int, options: dict[str, Any]) -> tuple[Any, Any]:
    problem, model, metrics = Problem("classification", n), LinearDiscriminantAnalysis(), ["error_rate", "auc", "brier"]
    X, y, _ = problem.draw(rng)
    result = dr.bootstrap_validate(model, X, y, metric=metrics, resamples=VALIDATIONS, **options)
    return result, np.array([problem.score(model.fit(X, y), metric) for metric in metrics])


def cells() -> Iterator[Cell]:
    for problem, n, run in (
        ("mean of 20 points, normal walks", 50, mean_curve),
        ("mean of 20 points, exponential walks", 50, partial(mean_curve, noise="exponential")),
        ("mean of 10 points, normal walks in groups", 15, grouped_curve),
        ("distribution function at 9 points", 100, distribution),
        ("9 deciles, real wages", 200, deciles_of_wages),
        ("6 coefficients of least squares, real wages", 200, coefficients_of_wages),
        ("6 rates of a test set", 100, scores),
        ("3 metrics of LDA by bootstrap_validate", 100, validated),
    ):
        yield Cell("bands", problem, n, partial(banded, run))
