"""One fold's rows as they are after some first steps of a pipeline."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskresample.core.plan import Partial, Split
from daskresample.core.rows import take
from daskresample.core.sample import Sample
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.schemes.rounds import subsample


@dataclass(frozen=True, eq=False)
class Stage:
    """The features that the next step meets.

    Attributes:
        rows: The training rows, with the features to be fitted on.
        tested: The features of the test rows.
        trained: The training rows' features as ``predict`` would make them, if they are to be scored. A target
            encoder, for one, gives other values than it does while fitting.
    """

    draw: int
    split: Split
    rows: Sample
    tested: Any
    trained: Any

    @classmethod
    def start(cls, sample: Sample, split: Split, draw: int, scored: bool) -> Stage:
        """The fold before any step."""
        rows = subsample(sample, split.train)
        return cls(draw, split, rows, take(sample.X, split.test), rows.X if scored else None)

    def after(self, candidate: FitPredict, position: int) -> Stage:
        """The next stage, by the step at this position of a candidate's pipeline."""
        fitter = copy.copy(candidate.fitter)
        fitter.template, fitter.weight_keyword = _Step(_pipeline(candidate, slice(position, position + 1))), None
        step = self._fit(fitter, candidate.seed)
        sides = [None if X is None else step.transform(copy.deepcopy(X)) for X in (self.tested, self.trained)]
        return Stage(self.draw, self.split, replace(self.rows, X=step.output), *sides)

    def finish(self, candidate: FitPredict, depth: int) -> Partial:
        """The candidate's partial, from a fit of its steps past the first ``depth``."""
        fitter = copy.copy(candidate.fitter)
        if depth:
            fitter.template = _pipeline(candidate, slice(depth, None))
        tested = Sample(_Whole(self.tested), None, len(self.split.test))
        local = Split(*(np.arange(len(side)) for side in self.split))
        sample = replace(self.rows, X=_Whole(self.trained), test=tested)
        return {**candidate.read(self._fit(fitter, candidate.seed), sample, local, self.draw), "rows": self.split.test}

    def _fit(self, fitter: Fitter, seed: int) -> Any:
        """The fitter still knows all the candidate's parts, so each gets the seed that it has in a whole fit."""
        return fitter.fit(replace(self.rows, X=_Whole(self.rows.X)), np.arange(self.rows.n_rows), seed, self.draw)


def _pipeline(candidate: FitPredict, part: slice) -> Any:
    pipeline = copy.copy(candidate.fitter.template)
    pipeline.steps = pipeline.steps[part]
    return pipeline


class _Step:
    """Keeps what a step hands on while it is fitted."""

    def __init__(self, pipeline: Any) -> None:
        self.pipeline = pipeline

    def fit(self, *data: Any) -> None:
        self.output = self.pipeline.fit_transform(*data)

    def transform(self, X: Any) -> Any:
        # A pipeline that ends in a step with no fitted attributes would take itself to be unfitted.
        step = self.pipeline.steps[0][1]
        return X if step in (None, "passthrough") else step.transform(X)


class _Whole:
    """A step's output, of any type. Its rows are only ever taken all at once, and each taker gets its own copy."""

    shape = ()

    def __init__(self, output: Any) -> None:
        self._output = output

    def __getitem__(self, rows: Sequence[int]) -> Any:
        return copy.deepcopy(self._output)
