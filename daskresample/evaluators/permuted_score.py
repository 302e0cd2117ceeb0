"""The evaluator of a permutation test: a whole cross-validation for each shuffle of the target."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from daskresample.core.plan import Batch, Evaluator, Partial, Plan
from daskresample.core.rows import Array, take
from daskresample.core.sample import Sample
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.metrics.custom import filled
from daskresample.metrics.measure import Measure
from daskresample.reducers import CONCATENATE
from daskresample.schemes.cv import bind_cv
from daskresample.schemes.listed import ListedSplits
from daskresample.schemes.permutations import Permutations
from daskresample.schemes.splits import Splits


@dataclass(frozen=True)
class PermutedScore(Evaluator):
    """Its partial has ``scores``: a row per permutation and a column per measure.

    Attributes:
        cv: Fixed splits, or a scheme that is bound afresh to each shuffled target, as stratified folds follow it.
        groups: The user's own group labels, for a scheme that reads them.
        stratify: Whether ``stratify="auto"`` stratifies.
    """

    folds: FitPredict
    measures: tuple[Measure, ...]
    cv: Any
    groups: Any
    stratify: bool

    def evaluate(self, data: Sample, scheme: Permutations, batch: Batch) -> Partial:
        scores = [row for _, row in batch.map(lambda i: self.score(shuffled(data, scheme.order(i))))]
        return {"scores": np.array(scores)} if scores else {}

    def plan(self, sample: Sample) -> Plan:
        """The cross-validation of one sample."""
        splits, seed = self.cv, self.folds.seed
        if not isinstance(splits, ListedSplits):
            splits, _ = bind_cv(copy.deepcopy(self.cv), sample, self.stratify, seed, self.groups)
        return Plan(sample, splits, self.folds, CONCATENATE, seed)

    def score(self, sample: Sample) -> list[float]:
        """The sample's cross-validated score by each measure."""
        plan = self.plan(sample)
        batch = Batch(range(plan.scheme.n_draws), _give_up)
        return self.checked(self.read(self.folds.evaluate(sample, plan.scheme, batch), plan))

    def checked(self, scores: list[float]) -> list[float]:
        """A shuffle's scores, of which the main one must be a number."""
        if np.isnan(scores[0]):
            raise ValueError(f"{self.measures[0].name} must be a number on every shuffle. Got NaN.")
        return scores

    def read(self, partial: Partial, plan: Plan) -> list[float]:
        """The scores of a finished cross-validation."""
        assert isinstance(plan.scheme, Splits)
        held = self.folds.held_out(partial, plan.data, paired=plan.scheme.paired)
        how = ["pooled" if held.misleads_on_folds(measure) else "auto" for measure in self.measures]
        return [held.estimate(*pair, fill=True)[0] for pair in zip(self.measures, how, strict=True)]


def _give_up(fold: int, error: Exception) -> NoReturn:
    """A score from only some folds is not comparable with the others, so the whole permutation fails."""
    raise error


def shuffled(sample: Sample, order: Array) -> Sample:
    """The sample with its targets in another order."""
    y = take(sample.y, order)
    return replace(sample, y=y.set_axis(sample.y.index) if isinstance(y, pd.Series | pd.DataFrame) else y)


def folds_for(fitter: Fitter, seed: int, measures: Sequence[Measure]) -> FitPredict:
    """The evaluator of one cross-validation, in which a scorer's undefined rates count as 0."""
    folds = FitPredict.only_for(fitter, seed, measures)
    return replace(folds, on_model=tuple(replace(m, score=partial(filled, m.score)) for m in folds.on_model))
