"""The set-up of every model procedure: data, models, metrics and splits, checked against each other once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_result_size, check_seed
from daskresample.core.errors import Mention, Message
from daskresample.core.fit_params import check_params
from daskresample.core.plan import Plan
from daskresample.core.rows import refuse_crossed_groups
from daskresample.core.sample import Sample
from daskresample.evaluators.fast_clone import clone_fitter
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import asks_for_weights
from daskresample.metrics.at_time import known_at
from daskresample.metrics.direction import refuse_total
from daskresample.metrics.held_out import HeldOut, check_aggregate, check_scorable
from daskresample.metrics.measure import Measure
from daskresample.metrics.resolve import check_ranks_models, resolve_metrics
from daskresample.reducers import CONCATENATE
from daskresample.results.subject import Subject
from daskresample.schemes.cv import bind_cv, timed
from daskresample.schemes.splits import Layout, Splits
from daskresample.shortcuts.dispatch import accelerate


class ModelTask:
    """One model, or a dict of them, with the sample and the metrics that score them.

    Args:
        argument: The name of the argument that holds a dict of models, which the main metric must be able to rank.
            Without it, ``models`` is one model.
        least: How many models that dict must hold.
        copies: Whether training rows can repeat, as in the bootstrap.

    Attributes:
        groups: The user's own labels.
        by_model: Each model's measures. They differ only in how they read its predictions.
    """

    def __init__(
        self,
        models: Any,
        sample: Sample,
        metric: Any,
        groups: Any,
        fit_weights: bool,
        seed: Any,
        *,
        argument: str | None = None,
        least: int = 1,
        copies: bool = False,
    ) -> None:
        if argument:
            check_named(argument, models, least)
        self.groups, self.seed = groups, check_seed(seed)
        if not copies:  # The bootstrap checks its own groups.
            refuse_crossed_groups(sample.groups, groups)
        by_name: Mapping[Any, Any] = models if argument else {None: models}
        self.names = list(by_name)
        self.sample, fit_weights = route_weights(by_name.values(), sample, fit_weights)
        self.fitters: list[Fitter] = []
        self.by_model: list[tuple[Measure, ...]] = []
        for name, model in by_name.items():
            with naming_candidate(argument, name):
                self._add(model, metric, fit_weights, copies)
        self.fitter, self.measures = self.fitters[0], self.by_model[0]
        if argument:
            check_ranks_models(self.measures[0])

    @property
    def stratifying(self) -> bool:
        """Whether splits are stratified by the target, unless the scheme says otherwise."""
        return self.fitter.classifying or any(measure.task == "survival" for measure in self.measures)

    @property
    def subject(self) -> Subject:
        return Subject.of([fitter.template for fitter in self.fitters], self.sample)

    def refuse_totals(self, procedure: str) -> None:
        """Refuse a metric that grows with the number of rows."""
        for measure in self.measures:
            refuse_total(measure, None if self.sample.y is None else self.sample.target, self.fitter.classes, procedure)

    def layout(self, stratify: bool) -> Layout:
        """What a scheme may know of the sample."""
        sample = self.sample
        return Layout(sample.n_rows, sample.groups, None if sample.y is None else sample.target, stratify)

    def bind(self, cv: Any, aggregate: str | None = None) -> tuple[Splits, Any]:
        """The checked splits of ``cv``, and what identifies them in a checkpoint's key."""
        splits, design = bind_cv(cv, self.sample, self.stratifying, self.seed, self.groups)
        self.adopt(splits, aggregate)
        return splits, design

    def adopt(self, splits: Splits, aggregate: str | None = None) -> None:
        """Check splits of the whole sample against the metrics and models. The sample takes on their time order."""
        predictions = len(self.fitters) * splits.n_draws * len(splits.test_rows(0))
        columns = 2 + (0 if self.fitter.classes is None else len(self.fitter.classes))  # With the row's number.
        check_result_size(predictions * columns, f"{predictions:,} held-out predictions", "Ask for fewer splits")
        self.check_sizes(splits, self.sample, aggregate)
        for fitter in self.fitters if splits.time_ordered else ():
            fitter.check_time_order()
        self.sample = timed(self.sample, splits)

    def check_sizes(self, splits: Splits, sample: Sample, aggregate: str | None = None) -> None:
        """Refuse folds that are too small for the metrics."""
        for measure in self.measures:
            check_aggregate(measure, aggregate, splits.test_sizes, splits.time_ordered)
            if measure.ranks and measure.response != "model" and aggregate in (None, "auto"):
                self._check_classes(measure, splits, sample)

    def misleading_on_folds(self, splits: Splits) -> list[str]:
        """The metrics that cross-validation pools whatever the predictions, though each fold may have a score."""
        groups, folds = self.sample.groups, np.arange(splits.n_draws)
        rows = folds[:0] if groups is None else np.concatenate([splits.test_rows(i) for i in range(splits.n_draws)])
        held = HeldOut(folds, splits.test_sizes(), rows, {}, {}, None, groups=groups, classes=self.fitter.classes)
        return [measure.name for measure in self.measures if held.misleads_on_folds(measure)]

    def _check_classes(self, measure: Measure, splits: Splits, sample: Sample) -> None:
        if splits.paired or splits.n_draws == 1 or (y := sample.target).ndim > 1:
            return
        if measure.time is not None:
            case, known = known_at(y, measure.time, None)
            both = (
                len(np.unique(case[rows][known[rows] > 0])) == 2
                for rows in map(splits.test_rows, range(splits.n_draws))
            )
            check_scorable(measure, sum(both), splits.n_draws)
        if self.fitter.classes is None:
            return
        codes, classes = pd.factorize(y if measure.positive is None else y == measure.positive)
        held = (np.count_nonzero(np.bincount(codes[splits.test_rows(i)])) for i in range(splits.n_draws))
        check_scorable(measure, sum(count == len(classes) for count in held), splits.n_draws)

    def _add(self, model: Any, metric: Any, fit_weights: bool, copies: bool) -> None:
        if self.fitters and (twin := clone_fitter(self.fitters[-1], model)):
            self.fitters.append(twin)
            self.by_model.append(self.by_model[-1])
            return
        fitter = Fitter(model, self.sample, fit_weights=fit_weights, copies=copies)
        measures = resolve_metrics(metric, fitter.setting(self.sample))
        if self.fitters and fitter.classifying != self.fitters[0].classifying:
            raise ValueError(
                f"The models must all be classifiers, or none. Got one that differs from {self.names[0]!r}. "
                "Cross-validate the two kinds apart."
            )
        if self.by_model and (name := measures[0].name) != (first := self.by_model[0][0].name):
            raise ValueError(f"The models must share a metric. Got {name} against {first}. Name one.")
        self.fitters.append(fitter)
        self.by_model.append(measures)


def check_named(argument: str, models: Any, least: int) -> None:
    """Refuse anything but a dict of at least so many models."""
    if not isinstance(models, Mapping):
        raise TypeError(
            f"{argument} must be a dict of models by name. Got {type(models).__name__}. "
            "Try {'ridge': Ridge(), 'tree': DecisionTreeRegressor()}, or make one with grid()."
        )
    if len(models) < least:
        raise ValueError(f"{argument} must hold at least {least}. Got {len(models)}. Add a model.")


@contextmanager
def naming_candidate(argument: str | None, name: Any) -> Iterator[None]:
    """Make a refusal say which model it is about, if ``argument`` holds a dict of them."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if not argument:
            raise
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(Message("In ", Mention(f"{argument}[{name!r}]", "candidate", name), ": ", error)) from None


def route_weights(models: Iterable[Any], sample: Sample, fit_weights: bool) -> tuple[Sample, bool]:
    """The sample, and whether its weights go to the final step's fit.

    Under metadata routing, steps ask for weights themselves. The weights then become a keyword for ``fit``.
    """
    keywords = sample.params.keywords() if sample.params else {}
    if (
        not fit_weights
        or sample.weights is None
        or "sample_weight" in keywords
        or not any(map(asks_for_weights, models))
    ):
        return sample, fit_weights
    return replace(sample, params=check_params({**keywords, "sample_weight": sample.weights}, sample.n_rows)), False


def fold_plan(evaluator: FitPredict, sample: Sample, splits: Splits, cv: Any) -> Plan:
    """The plan that fits a model on each split. ``cv`` identifies the splits in a checkpoint's key."""
    identity = {"procedure": "cross-validation", **sample.identity(), **evaluator.identity(), "cv": cv}
    return Plan(sample, splits, evaluator, CONCATENATE, evaluator.seed, identity, accelerate)
