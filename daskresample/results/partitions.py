"""The result of cross-validating on Dask collections."""

from __future__ import annotations

from typing import Any, NoReturn, Protocol

import pandas as pd

from daskresample.core.rows import Array
from daskresample.metrics.tallies import OfCells, Ranking
from daskresample.results.cross_validation import CrossValidationResult


class Predictions(Protocol):
    """Makes lazy collections of held-out predictions."""

    def in_row_order(self, response: str) -> Any: ...

    def frame(self) -> Any: ...


class PartitionedResult(CrossValidationResult):
    """Its scores come from sums. ``predictions``, ``probabilities`` and ``to_frame()`` are lazy Dask collections."""

    _predictions: Predictions | None = None
    _not_stored = ("_predictions",)

    def __init__(self, confusion: Array, predictions: Predictions | None, *scores: Any, **names: Any) -> None:
        super().__init__(*scores, **names)
        self._confusion, self._predictions = confusion, predictions

    def to_frame(self) -> Any:
        """Every held-out prediction, as a lazy Dask frame with the columns that data in memory would give."""
        return self._lazy().frame()

    def confusion(self) -> pd.DataFrame:
        """Held-out predictions counted by true class (rows) and predicted class (columns), or their weight."""
        if self.classes is None:
            raise ValueError("A confusion matrix needs a classifier. Got another kind of model. See to_frame().")
        counts = self._confusion.reshape(len(self.classes), -1)
        counts = counts if self._measures[0].has_weights else counts.astype(int)
        return pd.DataFrame(counts, pd.Index(self.classes, name="true"), pd.Index(self.classes, name="predicted"))

    def notes(self) -> list[str]:
        binned = [m.name for m in self._measures if isinstance(m.score, OfCells) and isinstance(m.score.tally, Ranking)]
        note = f"For {', '.join(binned)} the scores are binned, which moves an AUC by less than 0.001."
        return [*super().notes(), note] if binned else super().notes()

    @property
    def _kept(self) -> NoReturn:
        raise ValueError(
            "This needs the predictions in memory. Got Dask collections, of which only sums are kept. "
            "Use to_frame(), which is lazy, as in to_frame().groupby('group')."
        )

    def _uneven_folds(self) -> list[str]:
        return []

    def _in_row_order(self, response: str) -> Any:
        return self._lazy().in_row_order(response)

    def _lazy(self) -> Predictions:
        if self._predictions is None:
            raise ValueError(
                "Predictions are computed from the Dask collections, which a pickled result does not hold. Got such a "
                "result. Call again without lazy=True, and write to_frame() to Parquet to keep them."
            )
        return self._predictions

    def __copy__(self) -> PartitionedResult:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin
