"""Named models that compete on the same folds: their plan and their scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from daskresample.core.plan import Partial, Plan
from daskresample.evaluators.candidates import CandidateEvaluator, by_candidate, of_round
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.model_parts import predicts_cheaply
from daskresample.planning.model_task import ModelTask
from daskresample.reducers import CONCATENATE
from daskresample.results.candidate_scores import CandidateScores, read_partials
from daskresample.schemes.rounds import Round, Rounds
from daskresample.shortcuts.dispatch import accelerate


class Candidates(ModelTask):
    """A task whose ``argument`` holds a dict of models."""

    def plan(self, rounds: Sequence[Round], design: Any, trainable: bool = False, asked: bool | None = None) -> Plan:
        """The plan of these rounds. ``design`` identifies them in a checkpoint's key.

        Args:
            trainable: Whether the first round may take training scores.
            asked: Whether the user wants them. By default they are taken if they are nearly free.
        """
        cheap = all(predicts_cheaply(fitter.template) for fitter in self.fitters)
        train_scores = trainable and (cheap if asked is None else asked)
        candidates = tuple(self.candidate(at, train_scores) for at in range(len(self.names)))
        identity = {
            "procedure": "contest",
            **self.sample.identity(),
            "candidates": [self.candidate(at, trainable).identity() for at in range(len(self.names))],
            "design": design,
        }
        if train_scores != (trainable and cheap):
            identity["train scores"] = train_scores
        evaluator = CandidateEvaluator(tuple(map(str, self.names)), candidates)
        return Plan(
            self.sample, Rounds(rounds, len(candidates)), evaluator, CONCATENATE, self.seed, identity, accelerate
        )

    def unpack(self, merged: Partial) -> list[Partial]:
        """Each candidate's own partial, over all the rounds of a plan."""
        return by_candidate(merged, len(self.names))

    def candidate_scores(self, plan: Plan, partials: Sequence[Partial], index: int = 0) -> CandidateScores:
        """The scores in one round of a plan, from each candidate's partial."""
        evaluator, scheme = plan.evaluator, plan.scheme
        assert isinstance(evaluator, CandidateEvaluator) and isinstance(scheme, Rounds)
        current = scheme.rounds[index]
        parts = [of_round(whole, scheme, index) for whole in partials]
        return CandidateScores(
            self.names,
            self.by_model,
            *read_partials(evaluator.candidates, parts, current.data(self.sample), current.splits),
        )

    def candidate(self, at: int, train_scores: bool = False) -> FitPredict:
        """A candidate's evaluator. It predicts only what the metrics read, since there are many candidates."""
        measures = self.by_model[at]
        return FitPredict.only_for(self.fitters[at], self.seed, measures, measures[:1] if train_scores else ())
