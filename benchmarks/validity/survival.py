"""Censored times whose true risks are known, and a survival model that is quick to fit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import daskresample as dr
from benchmarks.validity.problems import EFFECTS, SHARED, Data

_TEST_ROWS, _SHAPE = 2_048, 1.5


class Exponential:
    """Regression of a constant hazard, with a light ridge penalty. It has scikit-survival's interface."""

    unique_times_ = np.array([0.25, 0.75])

    def fit(self, X: np.ndarray, y: np.ndarray) -> Exponential:
        design, self.coef_ = np.column_stack([X, np.ones(len(X))]), np.zeros(X.shape[1] + 1)
        for _ in range(12):
            expected = y["time"] * np.exp(design @ self.coef_)
            curvature = design.T @ (design * expected[:, None]) + 0.1 * np.eye(len(self.coef_))
            step = np.linalg.solve(curvature, design.T @ (y["event"] - expected) - 0.1 * self.coef_)
            self.coef_ = self.coef_ + step / max(1, np.abs(step).max())
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_[:-1] + self.coef_[-1]

    def predict_survival_function(self, X: np.ndarray, return_array: bool = True) -> np.ndarray:
        return np.exp(-np.outer(np.exp(self.predict(X)), self.unique_times_))


def cox() -> Any:
    """scikit-survival's own model, which only one cell needs."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    return CoxPHSurvivalAnalysis()


@dataclass(frozen=True)
class Survival:
    """Weibull times with proportional hazards, censored at independent exponential times.

    Attributes:
        time: Where the model is scored. By 0.75 about half of the rows have had the event, and by 0.25 a seventh.
        censoring: The rate at which rows are censored.
        n_groups: Groups are of equal size, and share half the variance of every feature.
    """

    rows: int
    time: float = 0.75
    censoring: float = 0.5
    features: int = len(EFFECTS)
    n_groups: int = 0

    def __str__(self) -> str:
        rows = f"{self.rows} rows" + f" in {self.n_groups} groups" * bool(self.n_groups)
        return f"survival, {rows}, {self.features} features, censored at a rate of {self.censoring}"

    @property
    def metrics(self) -> list[dr.Metric]:
        return [dr.Metric(name, time=self.time) for name in ("brier", "auc")]

    def draw(self, rng: np.random.Generator) -> Data:
        X, groups = rng.normal(size=(self.rows, self.features)), None
        if self.n_groups:
            groups = np.arange(self.rows) % self.n_groups
            X = np.sqrt(1 - SHARED) * X + np.sqrt(SHARED) * rng.normal(size=X.shape)[groups]
        failing = (rng.exponential(size=self.rows) / _hazards(X)) ** (1 / _SHAPE)
        leaving = rng.exponential(1 / self.censoring, self.rows)
        y = np.rec.fromarrays([failing <= leaving, np.minimum(failing, leaving)], names="event,time")
        return Data(X, y.view(np.ndarray), groups)

    def scores(self, fitted: Any) -> list[float]:
        """A model's score by each of ``metrics``, expected on 2,048 rows that are never censored."""
        X = _test_rows(self.features)
        true = 1 - np.exp(-_hazards(X) * self.time**_SHAPE)
        column = np.searchsorted(fitted.unique_times_, self.time, "right") - 1
        risks = 1 - fitted.predict_survival_function(X, return_array=True)[:, column]
        auc = roc_auc_score(np.repeat([0, 1], len(X)), np.tile(risks, 2), sample_weight=np.append(1 - true, true))
        return [float(np.mean((risks - true) ** 2 + true * (1 - true))), float(auc)]


def _hazards(X: np.ndarray) -> np.ndarray:
    return np.exp(X[:, : len(EFFECTS)] @ EFFECTS)


@cache
def _test_rows(features: int) -> np.ndarray:
    return np.asarray(special.ndtri(stats.qmc.Sobol(features, seed=0).random(_TEST_ROWS)))
