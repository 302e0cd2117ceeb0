"""Named models that compete on the same folds: their plan and their scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from daskresample.core.plan import Partial, Plan
from daskresample.core.sample import Sample
from daskresample.evaluators.candidates import CandidateEvaluator, by_candidate, of_round
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.model_parts import predicts_cheaply
from daskresample.metrics.resolve import check_ranks_models
from daskresample.planning.model_task import ModelTask
from daskresample.reducers import CONCATENATE
from daskresample.results.candidate_scores import CandidateScores, read_partials
from daskresample.schemes.rounds import Round, Rounds
from daskresample.shortcuts.dispatch import accelerate


def check_named(argument: str, models: Any, least: int) -> None:
    """Refuse anything but a dict of at least so many models."""
    if not isinstance(models, Mapping):
        raise TypeError(
            f"{argument} must be a dict of models by name. Got {type(models).__name__}. "
            "Try {'ridge': Ridge(), 'tree': DecisionTreeRegressor()}, or make one with grid()."
        )
    if len(models) < least:
        raise ValueError(f"{argument} must hold at least {least}. Got {len(models)}. Add a model.")


class Candidates(ModelTask):
    """A dict of models that are ranked by the main metric.

    Args:
        argument: The name of the argument that holds them.
        least: How many there must be.
    """

    def __init__(
        self,
        argument: str,
        models: Any,
        least: int,
        sample: Sample,
        metric: Any,
        groups: Any,
        fit_weights: bool,
        seed: Any,
    ) -> None:
        check_named(argument, models, least)
        super().__init__(models, sample, metric, groups, fit_weights, seed, argument=argument)
        check_ranks_models(self.measures[0])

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
        fitter, measures = self.fitters[at], self.by_model[at]
        read = [measure.response for measure in measures]
        on_model = tuple(measure for measure in measures if measure.response == "model")
        responses = fitter.giving(read)
        return FitPredict(fitter, self.seed, responses, on_model, measures[:1] if train_scores else ())
