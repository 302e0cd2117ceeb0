"""The result of feature importance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.errors import warn
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.inference.choice import ROUNDING, as_losses
from daskresample.intervals.shapes import student_quantile
from daskresample.intervals.spread import corrected
from daskresample.metrics.describe import metric_notes
from daskresample.metrics.measure import Measure
from daskresample.results.base import Result
from daskresample.results.numbers import format_number
from daskresample.results.subject import Subject
from daskresample.schemes.splits import Splits

_WITHOUT = {"permutation": "a feature is shuffled", "drop": "the model is refitted without a feature"}


class ImportanceResult(Result):
    """How much of a model's held-out score is lost without each feature.

    Attributes:
        table: A row per feature: its ``importance``, and a 95% interval from ``low`` to ``high``.
        scores: The loss of score, a row per fold and a column per feature.
        baseline: The mean of the folds' scores with every feature.
        method: ``"permutation"`` or ``"drop"``.
        metric: The metric's name.
    """

    _exported = ("estimate", "baseline", "method", "metric", "table")

    def __init__(
        self,
        names: Sequence[Any],
        scores: Array,
        method: str,
        measure: Measure,
        splits: Splits,
        row_weights: Array | None,
        run: Run,
        subject: Subject | None = None,
    ) -> None:
        self._subject = subject
        self.method, self.metric, self.run = method, measure.name, run
        self._measures, self._design = (measure,), splits.label
        weights = _fold_weights(splits, row_weights)
        kept = np.flatnonzero(np.isfinite(scores).all(axis=1) & (weights > 0))
        if not len(kept):
            raise ValueError(
                f"Importance needs {measure.name} on some fold. Got it undefined on all {splits.n_draws:,}. "
                "Use fewer folds, or another metric."
            )
        if (lost := np.count_nonzero(weights) - len(kept)) and not run.failures:
            warn(f"{measure.name} is undefined on {lost:,} of {splits.n_draws:,} folds, which are left out.")
        scores, weights = scores[kept], weights[kept]
        losses = as_losses(scores[:, 1:] - scores[:, :1], measure.best)
        losses[np.abs(losses) <= ROUNDING * np.abs(scores[:, :1])] = 0
        index = pd.Index(names, name="feature", tupleize_cols=False)
        self.baseline = float(np.average(scores[:, 0], weights=weights))
        self.scores = pd.DataFrame(losses, pd.Index(kept, name="fold"), index)
        means, half = np.average(losses, axis=0, weights=weights), _margins(losses, weights, splits)
        self.table = pd.DataFrame({"importance": means, "low": means - half, "high": means + half}, index)

    @property
    def title(self) -> str:
        return f"{'Permutation' if self.method == 'permutation' else 'Drop-column'} importance, {self._design}"

    @property
    def estimate(self) -> pd.Series:
        """Each feature's importance."""
        return self.table["importance"]

    def summary(self) -> pd.DataFrame:
        return self.table.sort_values("importance", ascending=False, kind="stable")

    def notes(self) -> list[str]:
        meaning = f"How much worse than {format_number(self.baseline)} {self.metric} is when {_WITHOUT[self.method]}."
        intervals = (
            "Approximate 95% intervals, each for its feature alone, by the corrected t over the folds."
            if self.table["low"].notna().any()
            else "An interval needs several folds that are not in time order."
        )
        return [meaning, intervals, *metric_notes(self._measures)]


def _fold_weights(splits: Splits, weights: Array | None) -> Array:
    if weights is None:
        return np.ones(splits.n_draws)
    total = np.prod if splits.paired else np.sum
    return np.array([total(weights[splits.test_rows(i)]) for i in range(splits.n_draws)])


def _margins(losses: Array, weights: Array, splits: Splits) -> Array:
    """Half the width of each feature's interval, by the corrected t (Nadeau and Bengio 2003)."""
    if len(losses) < 2 or splits.time_ordered or splits.paired:
        return np.full(losses.shape[1], np.nan)
    tested = splits.test_sizes().mean()
    trained = splits.n_rows - tested if splits.complement else len(splits.split(0).train)
    spreads = (corrected(column, weights, tested / trained) for column in losses.T)
    return np.array([student_quantile(spread.df, 0.025) * spread.se for spread in spreads])
