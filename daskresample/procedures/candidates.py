"""Named models that compete on the same folds: their checks, their plan and their standings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from daskresample.core.errors import Mention, Message
from daskresample.core.plan import Partial, Plan
from daskresample.core.sample import Sample
from daskresample.evaluators.candidates import CandidateEvaluator, by_candidate, of_round
from daskresample.evaluators.fast_clone import clone_fitter
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.metrics.held_out import check_aggregate
from daskresample.metrics.measure import Measure
from daskresample.metrics.resolve import check_ranks_models, resolve_metrics
from daskresample.reducers import CONCATENATE
from daskresample.results.candidate_scores import CandidateScores
from daskresample.schemes.cv import timed
from daskresample.schemes.rounds import Round, Rounds
from daskresample.schemes.splits import Splits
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


class Candidates:
    """A dict of models, checked against a sample.

    Args:
        argument: What the caller calls them.
        least: How many there must be.

    Attributes:
        measures: Each candidate's measures. They differ only in the response that they read.
        classifying: Whether folds are stratified by the target unless told otherwise.
    """

    def __init__(
        self, argument: str, models: Any, least: int, sample: Sample, metric: Any, fit_weights: bool, seed: int
    ) -> None:
        check_named(argument, models, least)
        self.names, self.sample, self.seed = list(models), sample, seed
        self.fitters: list[Fitter] = []
        self.measures: list[tuple[Measure, ...]] = []
        for name, model in models.items():
            try:
                self._add(model, metric, fit_weights)
            except (TypeError, ValueError) as error:
                kind = ValueError if isinstance(error, ValueError) else TypeError
                raise kind(Message("In ", Mention(f"{argument}[{name!r}]", "candidate", name), ": ", error)) from None
        self.classifying = self.fitters[0].classifying or any(
            measure.task == "survival" for measure in self.measures[0]
        )
        check_ranks_models(self.measures[0][0])

    def check_sizes(self, splits: Splits) -> None:
        """Refuse folds that are too small for the metrics."""
        for measure in self.measures[0]:
            check_aggregate(measure, None, splits.test_sizes, splits.kind == "time")

    def check_design(self, splits: Splits) -> None:
        """The same for splits of the whole sample, which is told of any order in time."""
        self.check_sizes(splits)
        for fitter in self.fitters if splits.kind == "time" else ():
            fitter.check_time_order()
        self.sample = timed(self.sample, splits)

    def plan(self, rounds: Sequence[Round], design: Any, train_scores: bool = False) -> Plan:
        """The plan of these rounds. ``design`` identifies them in a checkpoint's key."""
        candidates = tuple(self.candidate(at, train_scores) for at in range(len(self.names)))
        identity = {
            "procedure": "contest",
            **self.sample.identity(),
            "candidates": [candidate.identity() for candidate in candidates],
            "design": design,
        }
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
            self.names, evaluator.candidates, self.measures, parts, current.data(self.sample), current.splits
        )

    def candidate(self, at: int, train_scores: bool = False) -> FitPredict:
        """A candidate's evaluator. It predicts only what the metrics read, since there are many candidates."""
        fitter, measures = self.fitters[at], self.measures[at]
        read = [measure.response for measure in measures]
        on_model = tuple(measure for measure in measures if measure.response == "model")
        responses = tuple(response for response in fitter.responses if response in read)
        return FitPredict(fitter, self.seed, responses, on_model, measures[:1] if train_scores else ())

    def _add(self, model: Any, metric: Any, fit_weights: bool) -> None:
        if self.fitters and (twin_fitter := clone_fitter(self.fitters[-1], model)):
            self.fitters.append(twin_fitter)
            self.measures.append(self.measures[-1])
            return
        fitter = Fitter(model, self.sample, fit_weights=fit_weights)
        measures = resolve_metrics(metric, fitter.setting(self.sample))
        if self.fitters and fitter.classifying != self.fitters[0].classifying:
            raise ValueError(
                f"The models must all be classifiers, or none. Got one that differs from {self.names[0]!r}. "
                "Cross-validate the two kinds apart."
            )
        if self.measures and measures[0].name != self.measures[0][0].name:
            raise ValueError(
                f"The models must share a metric. Got {measures[0].name} against {self.measures[0][0].name}. Name one."
            )
        self.fitters.append(fitter)
        self.measures.append(measures)
