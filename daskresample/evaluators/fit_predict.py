"""The plain evaluator of cross-validation: fit on the training rows, predict the held-out ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskresample.core.plan import Batch, Evaluator, Partial, Split
from daskresample.core.rows import Array, take
from daskresample.core.sample import Sample
from daskresample.evaluators.fitter import Fitter
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure, Scored
from daskresample.reducers import concatenate


@dataclass(frozen=True)
class FitPredict(Evaluator):
    """Refits the model for each draw.

    Its partial has an entry per fold in ``folds`` and ``sizes``, and an entry per held-out row in ``rows``
    and under the name of each response. On request it has ``model_scores``, ``train_scores`` (a row per fold,
    a column per measure) and ``extracted``. Checkpoints store these, so shortcuts must yield the same.

    Attributes:
        on_model: The measures that need the fitted model itself.
        on_train: The measures to take on the training rows too.
    """

    fitter: Fitter
    seed: int
    responses: tuple[str, ...]
    on_model: tuple[Measure, ...] = ()
    on_train: tuple[Measure, ...] = ()
    extract: Callable[[Any], Any] | None = None

    @classmethod
    def for_measures(
        cls,
        fitter: Fitter,
        seed: int,
        measures: Iterable[Measure],
        train_scores: bool = False,
        extract: Callable[[Any], Any] | None = None,
    ) -> FitPredict:
        """The evaluator that serves these measures, and keeps labels and probabilities where there are any."""
        measures = tuple(measures)
        wanted = {"label", *(measure.response for measure in measures)}
        wanted |= {"probability"} if fitter.classes is not None else set()
        responses = tuple(response for response in fitter.responses if response in wanted)
        on_model = tuple(measure for measure in measures if measure.response == "model")
        return cls(fitter, seed, responses, on_model, measures if train_scores else (), extract)

    def identity(self) -> dict[str, Any]:
        """What decides the partials, for a checkpoint's key."""
        return {
            **self.fitter.identity(),
            "responses": self.responses,
            "model scores": [measure.source for measure in self.on_model],
            "train scores": [measure.source for measure in self.on_train],
            "extract": self.extract,
        }

    def evaluate(self, data: Sample, scheme: Any, batch: Batch) -> Partial:
        return concatenate([part for _, part in batch.map(lambda i: self.one_fold(data, scheme.split(i), i))])

    def one_fold(self, sample: Sample, split: Split, draw: int) -> Partial:
        """The partial of a single draw."""
        return self.read(self.fitter.fit(sample, split.train, self.seed, draw), sample, split, draw)

    def read(self, fitted: Any, sample: Sample, split: Split, draw: int) -> Partial:
        """The partial of a single draw whose model is fitted already."""
        train, test = split
        partial = {"folds": np.array([draw]), "sizes": np.array([len(test)]), "rows": test}
        for response in self.responses:
            partial[response] = self._predict(fitted, sample.held_out, test, train, response)
        if self.on_model:
            partial["model_scores"] = self._score(self.on_model, fitted, sample.held_out, test, train)
        if self.on_train:
            partial["train_scores"] = self._score(self.on_train, fitted, sample, train, train)
        if self.extract is not None:
            partial["extracted"] = np.fromiter([self.extract(fitted)], dtype=object)
        return partial

    def held_out(self, partial: Partial, sample: Sample, paired: bool = False) -> HeldOut:
        """The merged partial, ready for scoring."""
        tested = sample.held_out
        return HeldOut(
            partial["folds"],
            partial["sizes"],
            partial["rows"],
            {response: partial[response] for response in self.responses},
            {measure.name: partial["model_scores"][:, at] for at, measure in enumerate(self.on_model)},
            None if tested.y is None else tested.target.copy(),
            tested.weights,
            tested.groups,
            self.fitter.classes,
            paired,
        )

    def _predict(self, fitted: Any, sample: Sample, rows: Array, train: Array, response: str) -> Array:
        # Each call gets its own copy of the rows, since a pipeline may transform them in place.
        values = self.fitter.respond(fitted, self.fitter.features(sample, rows, train), response)
        if values.shape[:1] != rows.shape:
            raise ValueError(f"The model must give one prediction per row. Got {values.shape} for {len(rows)} rows.")
        if values.dtype.kind == "f" and (bad := np.count_nonzero(np.isnan(values))):
            raise ValueError(f"The model's predictions must be numbers. Got {bad:,} NaN ({response}).")
        return values

    def _score(self, measures: Iterable[Measure], fitted: Any, sample: Sample, rows: Array, train: Array) -> Array:
        weights = None if sample.weights is None else sample.weights[rows]
        predictions: dict[str, Array] = {}
        scores = []
        for measure in measures:
            if (response := measure.response) == "model":
                y = None if sample.y is None else take(sample.y, rows)
                scores.append(measure.score(fitted, self.fitter.features(sample, rows, train), y, weights))
                continue
            if response not in predictions:
                predictions[response] = self._predict(fitted, sample, rows, train, response)
            scores.append(
                measure.score(Scored(sample.target[rows], predictions[response], weights, self.fitter.classes))
            )
        return np.array([scores], dtype=float)
