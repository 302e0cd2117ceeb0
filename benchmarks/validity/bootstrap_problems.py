"""Simulated data for the bootstrap's validity study. Every generator takes a random generator and a size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import signal, special

Rng = np.random.Generator

# Each has a mean of 0 and a variance of 1.
NOISE: dict[str, Callable[[Rng, Any], np.ndarray]] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "exponential": lambda rng, n: rng.exponential(size=n) - 1,
    "lognormal": lambda rng, n: (rng.lognormal(size=n) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1)),
    "t(3)": lambda rng, n: rng.standard_t(3, n) / np.sqrt(3),
    "t(5)": lambda rng, n: rng.standard_t(5, n) / np.sqrt(5 / 3),
}


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None = None


class Gaussian:
    """Least squares with the errors' standard deviation. It costs a fraction of scikit-learn's input checks."""

    _estimator_type = "regressor"

    def fit(self, X: np.ndarray, y: np.ndarray) -> Gaussian:
        solution, squares = np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), y)[:2]
        self.intercept_, self.coef_ = solution[0], solution[1:]
        self.scale_ = np.sqrt(squares[0] / (len(X) - len(solution)))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_ + self.intercept_


class Logistic:
    """Logistic regression without a penalty, by Newton's method, which is as quick."""

    _estimator_type = "classifier"

    def fit(self, X: np.ndarray, y: np.ndarray) -> Logistic:
        design, solution = np.column_stack([np.ones(len(X)), X]), np.zeros(X.shape[1] + 1)
        for _ in range(6):
            chances = special.expit(design @ solution)
            solution += np.linalg.solve(design.T * (chances * (1 - chances)) @ design, design.T @ (y - chances))
        self.intercept_, self.coef_, self.classes_ = solution[0], solution[1:], np.arange(2)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_ + self.intercept_

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (self.decision_function(X) > 0) * 1


def unequal_groups(rng: Rng, count: int) -> np.ndarray:
    """Each row's group. Sizes are lognormal about 8 rows; of ten groups, the largest is some ten times the smallest."""
    return np.repeat(np.arange(count), np.ceil(rng.lognormal(2, 0.8, count)).astype(int))


def shared(rng: Rng, groups: np.ndarray, noise: str = "normal", columns: tuple[int, ...] = ()) -> np.ndarray:
    """Values of variance 1, half of which their group shares."""
    effects = NOISE[noise](rng, (groups.max() + 1, *columns))
    return (effects[groups] + rng.normal(size=(len(groups), *columns))) / np.sqrt(2)


def autoregression(rng: Rng, n: int, coefficient: float, moving_average: float = 0.0) -> np.ndarray:
    return signal.lfilter([1, moving_average], [1, -coefficient], rng.normal(size=n + 100))[100:]


def correlated(rng: Rng, n: int, freedom: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Normal or t pairs with a correlation of 0.7."""
    a, b = rng.normal(size=(2, n)) / (np.sqrt(rng.chisquare(freedom, n) / freedom) if freedom else 1)
    return a, 0.7 * a + np.sqrt(0.51) * b


def regression(rng: Rng, n: int, kind: str) -> Data:
    """Three features, whose coefficients are 1, 0.5 and 0. For kinds with groups, ``n`` counts those."""
    if "groups" in kind:
        groups = unequal_groups(rng, n)
        X, noise = shared(rng, groups, columns=(3,)), shared(rng, groups)
        if "treated" in kind:
            X[:, 0] = groups < 0.4 * n
        return Data(X, X @ [1, 0.5, 0] + noise, groups)
    X = rng.normal(size=(n, 3))
    noise = rng.normal(size=n) * (0.3 + np.abs(X[:, 0])) if kind == "unequal spread" else NOISE[kind](rng, n)
    return Data(X, X @ [1, 0.5, 0] + noise)


def weak(rng: Rng, n: int, labels: bool = False) -> Data:
    """Twenty features, of which three have small effects on a number, or differ a little between two classes."""
    X, y = rng.normal(size=(n, 20)), rng.integers(0, 2, n)
    X[:, :3] += 0.6 * y[:, None] * labels
    return Data(X, y if labels else 0.35 * X[:, :3].sum(axis=1) + rng.normal(size=n))


def logistic(rng: Rng, n: int) -> Data:
    """Three features, whose log odds ratios are 1, 0.5 and 0."""
    X = rng.normal(size=(n, 3))
    return Data(X, (rng.random(n) < special.expit(X @ [1, 0.5, 0])).astype(int))


def classes(rng: Rng, n: int, share: float = 0.5, gap: float = 1.5, grouped: bool = False) -> Data:
    """Two normal classes, ``gap`` apart in the first of three features. Each has at least three rows."""
    groups = unequal_groups(rng, n) if grouped else None
    while True:
        y = ((rng.normal(size=n) if groups is None else shared(rng, groups)) < special.ndtri(share)).astype(int)
        if 3 <= y.sum() <= len(y) - 3:
            break
    X = rng.normal(size=(n, 3)) if groups is None else shared(rng, groups, columns=(3,))
    X[:, 0] += gap * y
    return Data(X, y, groups)
