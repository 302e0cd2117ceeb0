"""The result of a permutation test."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.inference.choice import ROUNDING, as_losses
from daskresample.metrics.describe import metric_notes
from daskresample.metrics.measure import Measure
from daskresample.results.base import Result
from daskresample.results.subject import Subject

SHUFFLES = {"rows": "of the rows", "between": "between groups", "within": "within groups"}


class PermutationResult(Result):
    """Whether a model does better than it does on shuffled targets.

    Attributes:
        estimate: The main metric's cross-validated score on the data as they are.
        null: Its score on each shuffle.
        pvalue: ``(1 + shuffles as good or better) / (1 + shuffles)``. Values equal up to rounding are as good.
        estimates: Every metric's score, by name. ``pvalues`` likewise, each for its metric alone.
        metric: The main metric's name.
        permute: What was shuffled: ``"rows"``, or groups' targets ``"between"`` or ``"within"`` them.
        best: In a test of several candidates, the name of the one whose score is ``estimate``.
    """

    _exported = ("estimate", "pvalue", "metric", "permute", "estimates", "pvalues", "null")

    def __init__(
        self,
        measures: Sequence[Measure],
        estimates: Sequence[float],
        nulls: Array,
        mode: str,
        design: str,
        run: Run,
        best: Any = None,
        subject: Subject | None = None,
    ) -> None:
        self._subject = subject
        if np.isnan(estimates[0]):
            raise ValueError(f"A test needs a score. Got NaN for {measures[0].name}. Use another metric.")
        self._measures, self.best = tuple(measures), best
        self._nulls, self._design, self.permute, self.run = nulls, design, mode, run
        self.estimates = {measure.name: value for measure, value in zip(measures, estimates, strict=True)}
        self.pvalues = {each.name: _pvalue(each, estimates[at], nulls[:, at]) for at, each in enumerate(measures)}
        self.metric = measures[0].name
        self.estimate, self.null, self.pvalue = estimates[0], nulls[:, 0], self.pvalues[self.metric]

    @property
    def title(self) -> str:
        return f"Permutation test, {self._design}"

    def summary(self) -> pd.DataFrame:
        columns = {"estimate": self.estimates, "null_mean": self._nulls.mean(axis=0), "pvalue": self.pvalues}
        return pd.DataFrame(columns, pd.Index(list(self.estimates), name="metric"))

    def notes(self) -> list[str]:
        count = len(self.null)
        least = f"{count:,} shuffles of y {SHUFFLES[self.permute]}; no p-value can be under {1 / (1 + count):.3g}."
        chosen = f"The score is that of the best candidate, {self.best}. Each shuffle has its own best."
        return [least, *([] if self.best is None else [chosen]), *metric_notes(self._measures)]

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | ({} if self.best is None else {"best": self.best})


def _pvalue(measure: Measure, estimate: float, null: Array) -> float:
    """The data count as one of the shuffles (Phipson and Smyth 2010), and so does a shuffle without a score."""
    scores = np.append(estimate, null)
    ideal = measure.ideal
    losses = as_losses(scores, measure.best) if ideal is None else np.abs(scores - ideal)
    rounding = ROUNDING * np.median(np.abs(losses[np.isfinite(losses)])) if np.isfinite(losses).any() else 0
    return float(np.mean(~(losses > losses[0] + rounding)))
