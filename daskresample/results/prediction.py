"""Predictions of new rows, with intervals."""

from __future__ import annotations

from typing import Any

import pandas as pd

from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.results.base import Result
from daskresample.results.subject import Subject
from daskresample.schemes.splits import Splits


class PredictionResult(Result):
    """Where the true values of some new rows are likely to lie.

    Attributes:
        prediction: Each new row's prediction by the model fitted on all the rows.
        low: The lower end of its interval. ``high`` is the upper.
        level: The share of true values that the intervals should cover.
        method: ``"jackknife+"`` or ``"CV+"``.
    """

    _exported = ("prediction", "low", "high", "level", "method")

    def __init__(
        self,
        prediction: Array,
        low: Array,
        high: Array,
        level: float,
        splits: Splits,
        index: pd.Index | None,
        run: Run,
        subject: Subject | None = None,
    ) -> None:
        self._subject = subject
        self.prediction, self.low, self.high, self.level, self.run = prediction, low, high, level, run
        self.method = "jackknife+" if splits.n_draws == splits.n_rows else "CV+"
        self._design, self._index = splits.label, index

    @property
    def title(self) -> str:
        return f"{100 * self.level:g}% prediction intervals by {self.method}, {self._design}"

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame({"prediction": self.prediction, "low": self.low, "high": self.high}, self._index)

    def notes(self) -> list[str]:
        return [
            f"They cover about {100 * self.level:g}% of true values over all new rows that are like the old, not of "
            "each kind of row (Barber et al.)."
        ]

    def _fields(self) -> dict[str, Any]:
        return {"estimate": self.prediction, **super()._fields()}
