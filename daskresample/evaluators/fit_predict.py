"""The plain evaluator of cross-validation: fit on the training rows, predict the held-out ones."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskresample.core.plan import Batch, Evaluator, Partial, Split
from daskresample.core.rows import Array, library_of, take
from daskresample.core.sample import Sample
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.fold_predictions import FoldPredictions
from daskresample.evaluators.model_parts import predicts_likeliest, predicts_times
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure, Scored
from daskresample.reducers import concatenate


@dataclass(frozen=True)
class FitPredict(Evaluator):
    """Refits the model for each draw.

    Its partial is that of ``FoldPredictions``. Checkpoints store it, so shortcuts must yield the same.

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
        responses = fitter.giving(wanted)
        on_model = tuple(measure for measure in measures if measure.response == "model")
        return cls(fitter, seed, responses, on_model, measures if train_scores else (), extract)

    @classmethod
    def only_for(
        cls, fitter: Fitter, seed: int, measures: Sequence[Measure], on_train: tuple[Measure, ...] = ()
    ) -> FitPredict:
        """The evaluator that predicts only what these measures read."""
        on_model = tuple(measure for measure in measures if measure.response == "model")
        return cls(fitter, seed, fitter.giving([measure.response for measure in measures]), on_model, on_train)

    @property
    def threaded(self) -> bool:
        return self.fitter.threaded and not (self.on_model or self.on_train or self.extract)

    @property
    def refits(self) -> bool:
        return True

    def identity(self) -> dict[str, Any]:
        """What decides the partials, for a checkpoint's key."""
        return {
            **self.fitter.identity(),
            "responses": self.responses,
            "model scores": [measure.key for measure in self.on_model],
            "train scores": [measure.key for measure in self.on_train],
            "extract": self.extract,
        }

    def evaluate(self, data: Sample, scheme: Any, batch: Batch) -> Partial:
        return concatenate([part for _, part in batch.map(lambda i: self.one_fold(data, scheme.split(i), i))])

    def one_fold(self, sample: Sample, split: Split, draw: int) -> Partial:
        return self.read(self.fitter.fit(sample, split.train, self.seed, draw), sample, split, draw)

    def read(self, fitted: Any, sample: Sample, split: Split, draw: int) -> Partial:
        """The partial of a single draw whose model is fitted already."""
        (train, test), per_fold = split, {}
        responses = self.predict(fitted, sample.held_out, test, train, self.responses)
        if self.on_model:
            per_fold["model_scores"] = self._score(self.on_model, fitted, sample.held_out, test, train)
        if self.on_train:
            per_fold["train_scores"] = self._score(self.on_train, fitted, sample, train, train)
        if self.extract is not None:
            per_fold["extracted"] = np.fromiter([self.extract(fitted)], dtype=object)
        return FoldPredictions.of_fold(draw, test, responses, per_fold).partial()

    def held_out(self, partial: Partial, sample: Sample, paired: bool = False) -> HeldOut:
        """The merged partial, ready for scoring."""
        tested, found = sample.held_out, FoldPredictions.read(partial)
        return HeldOut(
            found.folds,
            found.sizes,
            found.rows,
            {response: found.responses[response] for response in self.responses},
            {measure.name: found.per_fold["model_scores"][:, at] for at, measure in enumerate(self.on_model)},
            None if tested.y is None else tested.target.copy(),
            tested.weights,
            tested.groups,
            self.fitter.classes,
            paired,
            predicts_times(self.fitter.template),
        )

    def predict(self, fitted: Any, sample: Sample, rows: Array, train: Array, kinds: Sequence[str]) -> dict[str, Array]:
        """These kinds of prediction for some rows."""
        found = respond_once(self.fitter, fitted, self.fitter.features(sample, rows, train), kinds) if kinds else {}
        for values in found.values():
            if values.shape[:1] != rows.shape:
                raise ValueError(
                    f"The model must give one prediction per row. Got {values.shape} for {len(rows)} rows."
                )
        return found

    def _score(self, measures: Sequence[Measure], fitted: Any, sample: Sample, rows: Array, train: Array) -> Array:
        weights = None if sample.weights is None else sample.weights[rows]
        predictions, scores = self.predict(fitted, sample, rows, train, responses_of(measures)), []
        for measure in measures:
            if measure.response == "model":
                y = None if sample.y is None else take(sample.y, rows)
                scores.append(measure.score(fitted, self.fitter.features(sample, rows, train), y, weights))
            else:
                scored = Scored(sample.target[rows], predictions[measure.response], weights, self.fitter.classes)
                scores.append(measure.score(scored))
        return np.array([scores], dtype=float)


def responses_of(measures: Iterable[Measure]) -> list[str]:
    """The kinds of prediction that some measures read."""
    return list(dict.fromkeys(measure.response for measure in measures if measure.response != "model"))


def respond_once(fitter: Fitter, fitted: Any, X: Any, kinds: Sequence[str]) -> dict[str, Array]:
    """Several kinds of prediction, for which the rows go through a pipeline's steps once."""
    while len(kinds) > 1 and type(fitted).__name__ == "Pipeline" and library_of(fitted) == "sklearn":
        X, fitted = fitter.through_steps(fitted, X), fitted.steps[-1][1]
    found: dict[str, Array] = {}
    if {"label", "probability"} == set(kinds) and predicts_likeliest(fitted, fitter.classes):
        odds = respond_once(fitter, fitted, X, ["probability"])["probability"]
        untied = (np.count_nonzero(odds > odds.max(axis=1, keepdims=True) - 1e-9, axis=1) == 1).all()
        labels = fitted.classes_[odds.argmax(axis=1)] if untied else fitter.respond(fitted, X, "label")
        return {kind: odds if kind == "probability" else labels for kind in kinds}
    for kind in kinds:
        # A model may overwrite the rows that it predicts.
        values = found[kind] = fitter.respond(fitted, X if kind == kinds[-1] else copy.deepcopy(X), kind)
        if values.dtype.kind == "f" and (bad := np.count_nonzero(np.isnan(values))):
            raise ValueError(f"The model's predictions must be numbers. Got {bad:,} NaN ({kind}).")
    return found
