"""One fold's rows as they are after some first steps of a pipeline."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.plan import Partial, Split
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.fit_predict import FitPredict, responses_of
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.fold_predictions import FoldPredictions
from daskresample.metrics.measure import Scored
from daskresample.schemes.rounds import subsample
from daskresample.shortcuts.convergence import check_convergence
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.problem import Problem, Request
from daskresample.shortcuts.table import Table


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
    def start(cls, candidate: FitPredict, sample: Sample, split: Split, draw: int) -> Stage:
        """The fold before any step."""
        X, tested = (candidate.fitter.features(sample, rows, split.train) for rows in split)
        rows = replace(subsample(replace(sample, X=np.empty(sample.n_rows)), split.train), X=X)
        return cls(draw, split, rows, tested, X if candidate.on_train else None)

    def after(self, candidate: FitPredict, position: int) -> Stage:
        """The next stage, by the step at this position of a candidate's pipeline."""
        fitter = copy.copy(candidate.fitter)
        fitter.template, fitter.weight_keyword = _Step(_pipeline(candidate, slice(position, position + 1))), None
        step = self._fit(fitter, candidate.seed)
        sides = [None if X is None else step.transform(copy.deepcopy(X)) for X in (self.tested, self.trained)]
        return Stage(self.draw, self.split, replace(self.rows, X=step.output), *sides)

    def finish(self, candidate: FitPredict, depth: int) -> Partial:
        """The candidate's partial, from a fit of its steps past the first ``depth``."""
        tested = Sample(_Whole(self.tested), None, len(self.split.test))
        local = Split(*(np.arange(len(side)) for side in self.split))
        sample, fitted = replace(self.rows, X=_Whole(self.trained), test=tested), self._fit_rest(candidate, depth)
        reader = replace(candidate, fitter=_unprepared(candidate.fitter))
        return {**reader.read(fitted, sample, local, self.draw), "rows": self.split.test}

    def by_stages(self, stages: Any, candidates: Sequence[FitPredict], depth: int) -> list[Partial]:
        """Each candidate's partial, or none, from one real fit of the largest."""
        largest = candidates[stages.largest]
        fitter, classes = copy.copy(largest.fitter), largest.fitter.classes
        fitter.template = _Largest(stages, fitter.template.steps[-1][1] if depth else fitter.template)
        fitter.weight_keyword = fitter.weight_keyword and "sample_weight"
        fitted = self._fit(fitter, largest.seed).model
        if classes is not None and not np.array_equal(getattr(fitted, "classes_", ()), classes):
            raise Decline("the fold lacks a class")
        tested = stages.predict(fitted, copy.deepcopy(self.tested), largest.responses)
        trained = (
            tested if self.trained is None else stages.predict(fitted, self.trained, responses_of(largest.on_train))
        )
        return [self._partial(*each) if all(each) else {} for each in zip(candidates, tested, trained, strict=True)]

    def by_solver(self, estimators: Sequence[Any], candidates: Sequence[FitPredict]) -> list[Partial]:
        """Each candidate's partial, or none, from a solver's path on this fold's finished features."""
        first, n = candidates[0], self.rows.n_rows
        blank = np.repeat(self.rows.target[:1], len(self.split.test) + n * (self.trained is not None), axis=0)
        X = np.vstack([Table.read(X).finite for X in (self.tested, self.trained) if X is not None])
        sample = replace(self.rows, X=Table.read(self.rows.X).finite, test=Sample(X, blank, len(X)))
        data, wanted = Data(sample, first.fitter), [*first.responses, *responses_of(first.on_train)]
        problem = Problem(estimators, data, Request(wanted, len(estimators)), trial=False)
        check_convergence(problem)
        responses, valid = problem.on_all_rows(n + np.arange(len(X))[None])
        partials = []
        for at, candidate in enumerate(candidates):
            own = {name: data.as_predicted(name, responses[name][at, 0]) for name in wanted}
            sides = ({name: v[part] for name, v in own.items()} for part in np.s_[: len(self.split.test), -n:])
            partials.append(self._partial(candidate, *sides) if valid[at].all() else {})
        return partials

    def _partial(self, candidate: FitPredict, tested: Mapping[str, Array], trained: Mapping[str, Array]) -> Partial:
        rows, classes = self.rows, candidate.fitter.classes
        scores = [m.score(Scored(rows.target, trained[m.response], rows.weights, classes)) for m in candidate.on_train]
        per_fold = {"train_scores": np.array([scores], dtype=float)} if scores else {}
        responses = {name: tested[name] for name in candidate.responses}
        return FoldPredictions.of_fold(self.draw, self.split.test, responses, per_fold).partial()

    def _fit_rest(self, candidate: FitPredict, depth: int) -> Any:
        fitter = copy.copy(candidate.fitter)
        if depth:
            fitter.template = _pipeline(candidate, slice(depth, None))
        return self._fit(fitter, candidate.seed)

    def _fit(self, fitter: Fitter, seed: int) -> Any:
        """The fitter still knows all the candidate's parts, so each gets the seed that it has in a whole fit."""
        sample = replace(self.rows, X=_Whole(self.rows.X))
        return _unprepared(fitter).fit(sample, np.arange(self.rows.n_rows), seed, self.draw)


def _unprepared(fitter: Fitter) -> Fitter:
    """A fitter that takes a stage's features as they are."""
    plain = object.__new__(Fitter)
    vars(plain).update(vars(fitter))
    return plain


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


class _Largest:
    """The model whose fit serves a path, fitted in that path's own way."""

    def __init__(self, stages: Any, model: Any) -> None:
        self.stages, self.model = stages, model

    def fit(self, *data: Any, **keywords: Any) -> None:
        self.stages.fit(self.model, *data, **keywords)


class _Whole:
    """A step's output, of any type. Its rows are only ever taken all at once, and each taker gets its own copy."""

    shape = ()

    def __init__(self, output: Any) -> None:
        self._output = output

    def __getitem__(self, rows: Sequence[int]) -> Any:
        return copy.deepcopy(self._output)
