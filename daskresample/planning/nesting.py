"""Nested cross-validation of the choosing, as rounds of one flat plan."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.errors import Failure, Mention, Message
from daskresample.core.plan import Partial, Plan
from daskresample.core.rows import Array, as_rows, library_of, take
from daskresample.core.run import Run
from daskresample.evaluators.candidates import of_folds, of_round
from daskresample.evaluators.fit_predict import responses_of
from daskresample.evaluators.model_parts import predicts_times
from daskresample.metrics.measure import Measure
from daskresample.planning.candidates import Candidates
from daskresample.reducers import concatenate
from daskresample.results.cross_validation import CrossValidationResult, RowLabels
from daskresample.results.selection import Assessment
from daskresample.schemes.cv import bind_cv
from daskresample.schemes.rounds import Round, Rounds, subsample
from daskresample.schemes.splits import Splits


class Nesting:
    """The rounds that choose inside each outer fold, and score on it.

    No fit waits for a choice: every candidate is fitted on every outer fold, and the winner's predictions are
    picked out at the end. Where the outer folds are the main round's, its fits serve for both.

    Attributes:
        rounds: The main round, the outer one if it differs, and then an inner one per outer fold.
        design: What identifies the outer and inner splits in a checkpoint's key.
    """

    def __init__(self, task: Candidates, main: Round, cv: Any, outer: Any) -> None:
        if not (isinstance(cv, str | numbers.Integral) or hasattr(cv, "split")):
            raise ValueError(
                "With outer, cv must be able to split each outer training set. Got a fixed list of splits. "
                "Pass a number of folds or a scheme."
            )
        if any(fitter.pairwise for fitter in task.fitters):
            name, got = Mention("outer", "outer"), "Got a model of precomputed kernels or distances."
            remedy = Message("Leave ", name, " out, or let the model compute its kernel.")
            raise ValueError(Message("With ", name, f", X must hold features. {got} ", remedy))
        self._task = task
        try:
            self._outer, design = task.bind(outer)
            inner = [self._inner(cv, fold) for fold in range(self._outer.n_draws)]
        except ValueError as error:
            raise ValueError(Message("With ", Mention(f"outer={outer!r:.60}", "outer", outer), ": ", error)) from None
        self._at = 0 if _same(main.splits, self._outer) else 1
        self.rounds = [main, Round(self._outer)][: self._at + 1] + [each for each, _ in inner]
        self.design = [design, [identity for _, identity in inner]]

    def assess(self, plan: Plan, partials: Sequence[Partial], rule: str, run: Run) -> Assessment:
        """Choose inside each outer fold, and gather the winners' predictions for those folds."""
        task, scheme = self._task, plan.scheme
        assert isinstance(scheme, Rounds)
        parts, winners = [], []
        for fold in range(self._outer.n_draws):
            candidate_scores = task.candidate_scores(plan, partials, self._at + 1 + fold)
            candidate_scores.require(1, f" inside outer fold {fold}")
            winners.append(candidate_scores.winner(rule))
            whole = of_round(partials[winners[-1]], scheme, self._at)
            parts.append(of_folds(whole, [fold]) if whole and fold in whole["folds"] else {})
        if not any(parts):
            raise ValueError("In every outer fold, the winner failed to fit or predict. Fix those errors first.")
        failures = [Failure(fold, RuntimeError("its winner failed")) for fold, part in enumerate(parts) if not part]
        # Where only some survival models predict times, those are negated, and all are scored as risks.
        of_risks = [at for at in winners if not predicts_times(task.fitters[at].template)] or winners
        for part, at in zip(parts, winners, strict=True):
            if at not in of_risks and "label" in part:
                part["label"] = -part["label"]
        measures = _common_measures([task.by_model[at] for at in of_risks])
        merged = concatenate(
            [_aligned(part, task.by_model[at], measures) for part, at in zip(parts, winners, strict=True)]
        )
        reader = replace(task.candidate(of_risks[0]), responses=tuple(responses_of(measures)))
        held = reader.held_out(merged, task.sample, paired=self._outer.paired)
        result = CrossValidationResult(
            held,
            measures,
            self._outer,
            "auto",
            replace(run, failures=failures),
            labels=RowLabels.of(task.sample, task.groups),
        )
        choices = pd.Series([task.names[at] for at in winners], name="choice").rename_axis("fold")
        return Assessment("nested", result, choices)

    def _inner(self, cv: Any, fold: int) -> tuple[Round, Any]:
        task = self._task
        sample = subsample(task.sample, train := self._outer.split(fold).train)
        # A splitter may read the labels, as years for example. Those of scikit-learn only tell them apart.
        by_label = library_of(cv) != "sklearn" and task.groups is not None
        labels = take(as_rows("groups", task.groups), train) if by_label else sample.groups
        splits, identity = bind_cv(cv, sample, task.stratifying, task.seed, labels)
        task.check_sizes(splits, sample)
        return Round(splits, (self._outer, fold)), identity


def _same(first: Splits, second: Splits) -> bool:
    if first.n_draws != second.n_draws or not (first.complement and second.complement):
        return False
    return all(np.array_equal(first.test_rows(i), second.test_rows(i)) for i in range(first.n_draws))


def _common_measures(by_winner: Sequence[Sequence[Measure]]) -> list[Measure]:
    """Where some winners rank rows by probability and others by decision value, all are read as the latter."""
    return [max(column, key=lambda measure: measure.response == "decision") for column in zip(*by_winner, strict=True)]


def _aligned(part: Partial, own: Sequence[Measure], common: Sequence[Measure]) -> Partial:
    """A winner's partial, with just the responses that the common measures read."""
    aligned: Partial = {name: part[name] for name in ("folds", "sizes", "rows", "model_scores") if name in part}
    for mine, theirs in zip(own, common, strict=True):
        if part and mine.response != "model":
            values = part[mine.response]
            binary = mine.response != theirs.response and values.shape[1:] == (2,)
            aligned.setdefault(theirs.response, _log_odds(values[:, 1]) if binary else values)
    return aligned


def _log_odds(probabilities: Array) -> Array:
    """Probabilities in the same order, but centred on 0 like the decision values with which they may be pooled."""
    from scipy.special import logit

    return np.asarray(logit(probabilities).clip(-1_000, 1_000))  # No finite one is that far out.
