"""One model, checked against a sample and its metrics."""

from __future__ import annotations

from typing import Any

from daskresample.core.arguments import check_seed
from daskresample.core.rows import warn_of_crossed_groups
from daskresample.core.sample import Sample
from daskresample.evaluators.fitter import Fitter
from daskresample.metrics.resolve import resolve_metrics
from daskresample.results.subject import Subject
from daskresample.schemes.cv import bind_cv, timed
from daskresample.schemes.splits import Splits


class ModelTask:
    """What the procedures that cross-validate one model begin with.

    Attributes:
        groups: The user's own labels.
        stratifying: Whether splits are stratified by the target unless told otherwise.
    """

    def __init__(self, model: Any, sample: Sample, metric: Any, groups: Any, fit_weights: bool, seed: Any) -> None:
        warn_of_crossed_groups(sample.groups, groups)
        self.sample, self.groups = sample, groups
        self.fitter, self.seed = Fitter(model, sample, fit_weights=fit_weights), check_seed(seed)
        self.measures = resolve_metrics(metric, self.fitter.setting(sample))
        self.stratifying = self.fitter.classifying or any(measure.task == "survival" for measure in self.measures)

    @property
    def subject(self) -> Subject:
        return Subject.of([self.fitter.template], self.sample)

    def bind(self, cv: Any) -> tuple[Splits, Any]:
        """The splits, and what identifies them in a checkpoint's key. The sample is told of any order in time."""
        splits, design = bind_cv(cv, self.sample, self.stratifying, self.seed, self.groups)
        if splits.kind == "time":
            self.fitter.check_time_order()
        self.sample = timed(self.sample, splits)
        return splits, design
