"""Simulated problems, and small linear models whose true error on them has a closed form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

# The share of each feature's and each error's variance that the rows of a group have in common.
SHARED = 0.5


class Line:
    """Least squares on some of the columns. It costs a fraction of scikit-learn's input checks."""

    _estimator_type = "regressor"

    def __init__(self, *columns: int) -> None:
        self.columns = columns

    def fit(self, X: np.ndarray, y: np.ndarray) -> Line:
        design = np.ones((len(X), len(self.columns) + 1))
        design[:, 1:] = X[:, self.columns]
        solution = np.linalg.solve(design.T @ design, design.T @ y)
        self.intercept_, self.coef_ = solution[0], np.zeros(X.shape[1])
        self.coef_[list(self.columns)] = solution[1:]
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_ + self.intercept_

    def __deepcopy__(self, memo: Any) -> Line:
        return type(self)(*self.columns)


class Boundary(Line):
    """The sign of a least-squares fit to the labels -1 and 1."""

    _estimator_type = "classifier"

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.where(super().predict(X) > 0, 1, -1)


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None


@dataclass(frozen=True)
class Problem:
    """Regression is ``y = X @ effects + noise``; in classification the classes' means are ``±effects``.

    All noise is standard normal. A group has one class.
    """

    task: str
    rows: int
    group_size: int = 1

    def __str__(self) -> str:
        return f"{self.task}, n={self.rows}" + f" in {self.rows // self.group_size} groups" * (self.group_size > 1)

    @property
    def groups(self) -> np.ndarray | None:
        return np.arange(self.rows) // self.group_size if self.group_size > 1 else None

    def noise(self, rng: np.random.Generator, *columns: int) -> np.ndarray:
        own = rng.normal(size=(self.rows, *columns))
        if self.groups is None:
            return own
        return np.sqrt(1 - SHARED) * own + np.sqrt(SHARED) * rng.normal(size=own.shape)[self.groups]

    def draw(self, rng: np.random.Generator, effects: np.ndarray) -> Data:
        X = self.noise(rng, len(effects))
        if self.task == "regression":
            return Data(X, X @ effects + self.noise(rng), self.groups)
        y = np.repeat(rng.choice([-1, 1], self.rows // self.group_size), self.group_size)
        return Data(X + y[:, None] * effects, y, self.groups)

    def model(self, *columns: int) -> Line:
        return (Line if self.task == "regression" else Boundary)(*columns)

    def error(self, fitted: Any, effects: np.ndarray) -> float:
        """A linear model's mean squared error, or error rate, on new rows."""
        slopes, intercept = np.ravel(fitted.coef_), float(np.ravel(fitted.intercept_)[0])
        if self.task == "regression":
            return float(1 + np.sum((slopes - effects) ** 2) + intercept**2)
        return float(ndtr((np.array([intercept, -intercept]) - slopes @ effects) / np.linalg.norm(slopes)).mean())
