"""The evaluator of prediction intervals: each fold's fit predicts its held-out rows, and some new ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.sample import Sample
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fold_predictions import FoldPredictions
from daskresample.reducers import concatenate
from daskresample.schemes.splits import Splits


@dataclass(frozen=True)
class PredictNew(Evaluator):
    """The new rows are the sample's test set. Its partial is that of ``folds``, and ``new``, with a line per fold."""

    folds: FitPredict

    def evaluate(self, data: Sample, scheme: Splits, batch: Batch) -> Partial:
        return concatenate([part for _, part in batch.map(lambda i: self.one_fold(data, scheme, i))])

    def one_fold(self, sample: Sample, splits: Splits, fold: int) -> Partial:
        (train, test), folds, new = splits.split(fold), self.folds, sample.held_out
        fitted = folds.fitter.fit(sample, train, folds.seed, fold)
        own = folds.predict(fitted, sample, test, train, ["label"])
        others = folds.predict(fitted, new, np.arange(new.n_rows), train, ["label"])["label"]
        return FoldPredictions.of_fold(fold, test, own, {"new": others[None]}).partial()
