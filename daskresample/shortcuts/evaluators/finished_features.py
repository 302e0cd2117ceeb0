"""A solver's whole path on one fold, behind steps that only real fits can give."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from daskresample.core.plan import Partial, Split
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.fit_predict import FitPredict, responses_of
from daskresample.evaluators.fold_predictions import FoldPredictions
from daskresample.metrics.measure import Scored
from daskresample.schemes.rounds import subsample
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.problem import Problem, Request
from daskresample.shortcuts.table import Table


def solve_path(
    candidates: Sequence[FitPredict], sample: Sample, split: Split, draw: int, features: Sequence[Any]
) -> list[Partial]:
    """Each candidate's partial, or an empty one where only its own fit can tell.

    Args:
        features: What the last step is fitted on, then what it predicts the test rows from, and then the same for
            the training rows if those are scored. A target encoder, for one, gives other values while it is fitted.
    """
    first, n = candidates[0], len(split.train)
    rows = subsample(replace(sample, X=np.empty(sample.n_rows)), split.train)
    X = Table.read(*features[1:]).matrix
    tested = Sample(X, np.repeat(rows.target[:1], X.shape[0], axis=0), X.shape[0])
    data = Data(replace(rows, X=Table.read(features[0]).matrix, test=tested), first.fitter)
    wanted = [*first.responses, *responses_of(first.on_train)]
    estimators = [candidate.fitter.template.steps[-1][1] for candidate in candidates]
    problem = Problem(estimators, data, Request(wanted, len(estimators)), trial=False)
    responses, valid = problem.on_all_rows(n + np.arange(X.shape[0])[None])
    as_text = problem.traits.labels_as_text

    def partial(candidate: FitPredict, own: Mapping[str, Array]) -> Partial:
        classes = candidate.fitter.classes
        scores = [m.score(Scored(rows.target, own[m.response][-n:], rows.weights, classes)) for m in candidate.on_train]
        per_fold = {"train_scores": np.array([scores], dtype=float)} if scores else {}
        held_out = {name: own[name][: len(split.test)] for name in candidate.responses}
        return FoldPredictions.of_fold(draw, split.test, held_out, per_fold).partial()

    return [
        partial(each, {name: data.as_predicted(name, responses[name][at, 0], as_text) for name in wanted})
        if valid[at].all()
        else {}
        for at, each in enumerate(candidates)
    ]
