"""Held-out predictions, as evaluators yield them and checkpoints store them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.reducers import concatenate

_PER_FOLD = ("model_scores", "train_scores", "extracted", "new")


class FoldPredictions(NamedTuple):
    """What some folds yielded. The names of these arrays in a partial are part of the checkpoints' format.

    Attributes:
        folds: Each fold's number.
        sizes: How many rows each holds out.
        rows: The position of each held-out row, fold after fold.
        responses: An entry per held-out row, for each kind of prediction.
        per_fold: On request, an entry per fold: ``model_scores`` and ``train_scores``, with a column per measure,
            ``extracted``, and the predictions of ``new`` rows.
    """

    folds: Array
    sizes: Array
    rows: Array
    responses: Mapping[str, Array]
    per_fold: Mapping[str, Array]

    @classmethod
    def of_fold(
        cls, fold: int, rows: Array, responses: Mapping[str, Array], per_fold: Mapping[str, Array]
    ) -> FoldPredictions:
        return cls(np.array([fold]), np.array([len(rows)]), rows, responses, per_fold)

    @classmethod
    def read(cls, partial: Partial) -> FoldPredictions:
        """Those in a partial that is not empty."""
        responses = dict(partial)
        per_fold = {name: responses.pop(name) for name in _PER_FOLD if name in partial}
        return cls(responses.pop("folds"), responses.pop("sizes"), responses.pop("rows"), responses, per_fold)

    def partial(self) -> Partial:
        """The named arrays, or none if there is no fold."""
        own = {"folds": self.folds, "sizes": self.sizes, "rows": self.rows, **self.responses, **self.per_fold}
        return own if len(self.folds) else {}

    def take(self, folds: Array | slice) -> FoldPredictions:
        """Some of the folds, by position."""
        sizes = self.sizes[folds]
        rows: Array | slice
        if isinstance(folds, slice):
            start = self.sizes[: folds.start].sum()
            rows = slice(start, start + sizes.sum())
        else:
            starts = (np.cumsum(self.sizes) - self.sizes)[folds]
            rows = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        responses = {name: values[rows] for name, values in self.responses.items()}
        per_fold = {name: values[folds] for name, values in self.per_fold.items()}
        return FoldPredictions(self.folds[folds], sizes, self.rows[rows], responses, per_fold)

    def between(self, start: int, stop: int) -> FoldPredictions:
        """The folds from number ``start`` up to ``stop``, numbered from 0."""
        part = self.take(slice(*np.searchsorted(self.folds, [start, stop])))
        return part._replace(folds=part.folds - start)


def in_fold_order(partials: Sequence[Partial]) -> Partial:
    """Join the partials of folds that come in any order."""
    if not (joined := concatenate(partials)):
        return joined
    return FoldPredictions.read(joined).take(np.argsort(joined["folds"])).partial()
