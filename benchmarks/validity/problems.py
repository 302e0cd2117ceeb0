"""Simulated problems, the true score of a model on them, and models that are quick to fit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import signal, stats
from scipy.spatial.distance import cdist
from scipy.special import expit, logit, ndtr, ndtri
from sklearn.metrics import brier_score_loss, f1_score, log_loss, recall_score, roc_auc_score
from sklearn.tree import DecisionTreeRegressor

# The share of each feature's and each error's variance that the rows of a group have in common.
SHARED = 0.5
EFFECTS = (0.5, 0.5, 0.3, 0.0, 0.0)
_TEST_ROWS = 2_048
# Each has a mean of 0 and a variance of 1.
_NOISES = {"t5": stats.t(5, scale=0.6**0.5), "t3": stats.t(3, scale=3**-0.5), "exponential": stats.expon(-1)}


class Line:
    """Least squares on some of the columns. It costs a fraction of scikit-learn's input checks, and has no shortcut."""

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


class Nearest(Boundary):
    """The label of the nearest row, on some of the columns."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Nearest:
        self._X, self._y = X[:, self.columns], y
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._y[cdist(X[:, self.columns], self._X).argmin(axis=1)]


class Tree(Boundary):
    """A tree grown until its leaves are pure, on some of the columns."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Tree:
        tree = DecisionTreeRegressor(random_state=np.random.RandomState(np.random.PCG64(0)))
        self._tree = tree.fit(self._columns_of(X), y.astype(float), check_input=False).tree_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.where(self._tree.predict(self._columns_of(X)).ravel() > 0, 1, -1)

    def _columns_of(self, X: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(X[:, self.columns], np.float32)


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None


@dataclass(frozen=True)
class Problem:
    """Regression is ``y = X @ effects + noise``; in classification the classes' means are ``±effects``.

    Attributes:
        n_groups: The largest has about six times the rows of the smallest. A group has one class.
        noise: The distribution of a regression's errors. Features are normal.
        positives: The share of the class 1.
        persistence: Every feature and the errors are autoregressions with this coefficient.
    """

    task: str
    rows: int
    n_groups: int = 0
    noise: str = "normal"
    positives: float = 0.5
    persistence: float = 0.0
    effects: tuple[float, ...] = EFFECTS
    remark: str = ""

    def __str__(self) -> str:
        parts = [
            self.task,
            f"{self.rows} rows" + f" in {self.n_groups} groups" * bool(self.n_groups),
            f"{self.noise} noise" * (self.noise != "normal"),
            f"{self.positives:.0%} positive" * (self.positives != 0.5),
            f"AR(1) at {self.persistence}" * bool(self.persistence),
            self.remark,
        ]
        return ", ".join(filter(None, parts))

    @property
    def groups(self) -> np.ndarray | None:
        if not self.n_groups:
            return None
        ends = np.cumsum(np.linspace(1, 6, self.n_groups))
        return np.searchsorted(ends / ends[-1], (np.arange(self.rows) + 0.5) / self.rows)

    def draw(self, rng: np.random.Generator) -> Data:
        """A data set. In classification each class has at least two rows or groups."""
        effects, groups = np.array(self.effects), self.groups
        X = self._normal(rng, len(effects))
        if self.task == "regression":
            errors = self._normal(rng)
            errors = errors if self.noise == "normal" else _NOISES[self.noise].ppf(ndtr(errors))
            return Data(X, X @ effects + errors, groups)
        y = np.zeros(1)
        while min((y > 0).sum(), (y < 0).sum()) < 2:
            y = np.where(rng.random(self.n_groups or self.rows) < self.positives, 1, -1)
        y = y if groups is None else y[groups]
        return Data(X + y[:, None] * effects, y, groups)

    def model(self, *columns: int) -> Line:
        return (Line if self.task == "regression" else Boundary)(*columns)

    def score(self, fitted: Any, metric: str | None = None) -> float:
        """A model's score on new rows; by default its mean squared error or error rate.

        It is exact for a linear model where a formula is known, and else expected on 2,048 rows.
        """
        effects = np.array(self.effects)
        if not hasattr(fitted, "coef_") or metric in ("mae", "log_loss", "brier"):
            return self._expected(fitted, metric)
        slopes, intercept = np.ravel(fitted.coef_), float(np.ravel(fitted.intercept_)[0])
        if self.task == "regression":
            mse = float(1 + np.sum((slopes - effects) ** 2) + intercept**2)
            scores = {None: mse, "mse": mse, "rmse": mse**0.5, "r2": 1 - mse / (1 + effects @ effects)}
            if metric in scores:
                return float(scores[metric])
            scale = (mse - intercept**2) ** 0.5  # What is left is the negated median absolute error, for normal noise.
            return -float(stats.foldnorm.median(abs(intercept) / scale, scale=scale))
        size = np.linalg.norm(slopes)
        false, missed = ndtr((np.array([intercept, -intercept]) - slopes @ effects) / size)
        wrong, found = (1 - self.positives) * false + self.positives * missed, self.positives * (1 - missed)
        auc = ndtr(2**0.5 * slopes @ effects / size)
        scores = {None: wrong, "error_rate": wrong, "recall": 1 - missed, "f1": 2 * found / (2 * found + wrong)}
        return float({**scores, "auc": auc, "calibration_slope": 2 * slopes @ effects / size**2}[metric])

    def confusion(self, fitted: Any, threshold: float) -> np.ndarray:
        """The shares of true positives, misses, false alarms and true negatives of a linear classifier."""
        slopes, offset = np.ravel(fitted.coef_), fitted.intercept_[0] - logit(threshold)
        recall, alarms = ndtr((offset + np.array([1, -1]) * (slopes @ self.effects)) / np.linalg.norm(slopes))
        return np.array([recall, 1 - recall, alarms, 1 - alarms]) * np.repeat([self.positives, 1 - self.positives], 2)

    def _expected(self, fitted: Any, metric: str | None) -> float:
        """The score on fixed rows, averaged over their targets. The mean absolute error is that for normal noise."""
        X, effects = _test_rows(self.task, self.positives, self.effects), np.array(self.effects)
        if self.task == "regression":
            gaps = fitted.predict(X) - X @ effects
            absolute = gaps * (2 * ndtr(gaps) - 1) + np.sqrt(2 / np.pi) * np.exp(-(gaps**2) / 2)
            return float(np.mean(absolute if metric == "mae" else 1 + gaps**2))
        chances = expit(2 * X @ effects + np.log(self.positives / (1 - self.positives)))
        if metric in (None, "error_rate"):
            return float(np.where(fitted.predict(X) > 0, 1 - chances, chances).mean())
        truth, weights = np.repeat([0, 1], len(X)), np.concatenate([1 - chances, chances])
        if metric in ("f1", "recall"):
            of_labels = f1_score if metric == "f1" else recall_score
            return float(of_labels(truth, np.tile(fitted.predict(X) > 0, 2), sample_weight=weights))
        score = {"auc": roc_auc_score, "log_loss": log_loss, "brier": brier_score_loss}[metric]
        return float(score(truth, np.tile(fitted.predict_proba(X)[:, 1], 2), sample_weight=weights))

    def _normal(self, rng: np.random.Generator, *columns: int) -> np.ndarray:
        own, rho = rng.normal(size=(self.rows, *columns)), self.persistence
        if rho:
            own[1:] *= np.sqrt(1 - rho**2)
            return signal.lfilter([1], [1, -rho], own, axis=0)
        if not self.n_groups:
            return own
        return np.sqrt(1 - SHARED) * own + np.sqrt(SHARED) * rng.normal(size=own.shape)[self.groups]


@cache
def _test_rows(task: str, positives: float, effects: tuple[float, ...]) -> np.ndarray:
    """Features from a Sobol sequence, whose means are far closer to the population's than a random sample's."""
    uniform = stats.qmc.Sobol(len(effects) + 1, seed=0).random(_TEST_ROWS)
    signs = np.where(uniform[:, :1] < positives, 1, -1) * (task == "classification")
    return np.asarray(ndtri(uniform[:, 1:]) + signs * np.array(effects))
