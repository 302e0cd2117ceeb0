"""The models that can be fitted from sums, and the passes that fit them on every draw."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from daskresample.collections.fits import Fit
from daskresample.collections.glm import GLMS, GLMFits, GradientPass
from daskresample.collections.leave_one_out import LeaveOneOutFit
from daskresample.collections.moment_models import CLASSIFIERS, REGRESSORS, fit_classifier, fit_regressor
from daskresample.collections.rows import Columns
from daskresample.collections.scoring import unseen_level
from daskresample.collections.steps import FitFeatures, Steps
from daskresample.collections.summaries import Summary
from daskresample.collections.survey import Surveyed
from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.engine.graph.partitions import Partitions
from daskresample.engine.rounds import RoundRunner
from daskresample.engine.runtime.captured_warnings import capture_warnings, reissue_warnings
from daskresample.engine.runtime.native_threads import limit_threads
from daskresample.evaluators.cells import MAX_UNITS
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import asks_for_weights
from daskresample.evaluators.refit import ORIGINAL
from daskresample.reducers import SUM
from daskresample.schemes.by_hash import HashDesign, PoissonDesign
from daskresample.schemes.poisson import position_ids
from daskresample.shortcuts.grouping import key_of
from daskresample.shortcuts.registry import MODELS, recognise, steps_of

# A mean count below this share of that in all the rows is rounding.
_NO_COUNTS = 1e-13


class SummedModel:
    """A user's model that sums can fit. Building it declines any other.

    Args:
        empty: The input without rows.
        shared: The call's steps so far, by their key. Models with equal steps use the same.

    Attributes:
        last: Its last step, whose class is ``name``.
    """

    def __init__(self, fitter: Fitter, empty: Any, shared: dict[Hashable, Steps]) -> None:
        self.fitter, (*steps, self.last) = fitter, steps_of(fitter.template)
        self.name = name = type(self.last).__name__
        known: Any = MODELS[name] if name in (*REGRESSORS, *CLASSIFIERS, *GLMS) else None
        if known is None or not known.describes(type(self.last)):
            raise Decline(f"{name} cannot be fitted from sums")
        if name not in REGRESSORS:
            recognise(self.last, MODELS)
        elif getattr(self.last, "solver", "") in ("sag", "saga"):
            raise Decline(f"solver={self.last.solver!r} visits the rows one by one, which solver='auto' does not")
        if name in GLMS and self.last.max_iter == 0:
            raise ValueError(f"On Dask collections {name} must take a step. Got max_iter=0. Give it 1 or more.")
        if (key := key_of(steps)) not in shared:
            shared[key] = Steps(steps, empty)
        if fitter.weight_keyword and steps and asks_for_weights(make_pipeline(*steps, "passthrough")):
            raise ValueError(
                "On Dask collections weights reach only the last step. Got an earlier one that requests sample_weight. "
                "Call set_fit_request(sample_weight=False) on it, or .compute() data that fit in memory."
            )
        self.steps, self.iterates = shared[key], name in GLMS
        self.shortcut = "Newton passes" if self.iterates else "moments of partitions"

    def check_design(self, design: HashDesign | PoissonDesign) -> None:
        """Decline what this design's sums cannot give."""
        by_extremes = sorted(self.steps.scalers - {"StandardScaler"})
        if isinstance(design, PoissonDesign):
            if by_extremes:
                raise Decline(f"{by_extremes[0]} needs each resample's extremes, which StandardScaler does not")
        elif design.leaves_one_out:
            alpha = getattr(self.last, "alpha", 0)
            if self.name not in ("LinearRegression", "Ridge") or self.last.positive or np.size(alpha) != 1:
                raise Decline(
                    "leave-one-out has a closed form only for LinearRegression and Ridge, but cv=10 needs none"
                )
            if (by_extremes and alpha) or (self.steps.scalers and not self.last.fit_intercept):
                raise Decline(
                    "leave-one-out of a scaled ridge needs StandardScaler and an intercept, but cv=10 does not"
                )

    def real(self, fit: Fit, columns: Columns, summary: Summary) -> Any:
        """A copy of the user's model as it would be after fitting on the rows of a summary."""
        *steps, last = steps_of(model := copy.deepcopy(self.fitter.template))
        table = self.steps.real(columns, summary, steps)
        self.steps.under(columns, summary, steps)
        vars(last).update(vars(copy.deepcopy(fit.estimator)))
        names = getattr(table, "columns", None)
        if names is not None and all(isinstance(name, str) for name in names):
            last.feature_names_in_ = np.asarray(names, dtype=object)
        return model


class Fitting:
    """Fits models on each draw of a design, from what the first pass found. Draw ``n_draws`` has all the rows.

    Args:
        weighted: Whether the weights reach the fits.
        flat: Whether y is one-dimensional.
        seed: The call's, for models that have none.
    """

    def __init__(
        self, found: Surveyed, design: HashDesign | PoissonDesign, weighted: bool, flat: bool, seed: int
    ) -> None:
        self._seed = seed
        self.found, self.columns, self._design, self.weighted, self._flat = found, found.columns, design, weighted, flat
        self.by_class = [found.summary.at(design.training(draw)).pooled() for draw in range(design.n_draws + 1)]
        self.summaries = [each.pooled() for each in self.by_class]
        self.n_rows = int(self.summaries[-1].count)
        self._unit = "resample" if isinstance(design, PoissonDesign) else "fold"
        if not self.summaries[-1].weight:
            raise ValueError("Some weight must be above 0. Got all zeros. Give the rows that count a weight.")

    @cached_property
    def centre(self) -> Array:
        """The table's mean, from which predictions are measured."""
        return self.summaries[-1].plain_mean[: self.columns.width]

    @cached_property
    def units(self) -> Array:
        """The ids of the groups, or else of the rows, up to one more than ``MAX_UNITS``."""
        groups = self.found.groups
        return groups.ids if groups.n_groups else position_ids(0, min(self.n_rows, MAX_UNITS + 1))

    def fit(self, models: Sequence[SummedModel], rounds: RoundRunner, partitions: Partitions) -> list[list[Fit]]:
        """Each model's fit on each draw. Those that iterate share their passes, until every draw has ended."""
        if models:
            self._check_classes()
        tables, features = {}, {}
        for steps in dict.fromkeys(model.steps for model in models):
            self._check_levels(steps)
            tables[steps] = steps.real(self.columns, self.summaries[-1])
            features[steps] = [steps.under(self.columns, each) for each in self.summaries]
        shared = GradientPass(self.columns, self._design, self.centre, self.weighted, self.found.marks)
        fits, iterating = {}, {}
        with limit_threads(1), capture_warnings() as caught:
            for at, model in enumerate(models):
                own = features[model.steps]
                if model.iterates:
                    self._check_counts(model)
                    draws = list(zip(own, self.by_class, strict=True))
                    iterating[at] = GLMFits(model.last, draws, self.columns, self.centre, tables[model.steps])
                else:
                    fits[at] = [self._from_moments(model, each, draw) for draw, each in enumerate(own)]
        reissue_warnings(caught)
        while asked := [(candidate, candidate.request) for candidate in iterating.values() if candidate.request]:
            step = replace(shared, requests=[request for _, request in asked])
            totals = rounds.scan(partitions, step, SUM, "fitting")
            for at, (candidate, _) in enumerate(asked):
                candidate.advance(totals, at)
        return [fits[at] if at in fits else list(iterating[at].fits()) for at in range(len(models))]

    def real(self, model: SummedModel, fits: Sequence[Fit], draw: int) -> Any:
        """A copy of the user's model as it would be after its fit on a draw."""
        return model.real(fits[draw], self.columns, self.summaries[draw])

    def leave_one_out(self, whole: Fit) -> Fit:
        """The fit that predicts each row without it."""
        return LeaveOneOutFit(whole.estimator, whole.features, self.summaries[-1], self.centre)

    def _from_moments(self, model: SummedModel, features: FitFeatures, draw: int) -> Fit:
        sparse = model.steps.is_sparse(features, self.summaries[draw])
        if model.name in REGRESSORS:
            last = model.last
            if getattr(last, "selection", "") == "random":
                last = steps_of(model.fitter.fresh(self._seed, draw if draw < self._design.n_draws else ORIGINAL))[-1]
            return fit_regressor(last, features, self.summaries[draw], self.centre, self._flat, sparse)
        return fit_classifier(model.last, features, self.by_class[draw], self.centre, self.columns, sparse)

    def _check_classes(self) -> None:
        for draw, each in enumerate(self.by_class):
            if not each.weight.all():
                classes = self.columns.classes
                lacking = "any weight" if classes is None else f"the class {classes.tolist()[each.weight.argmin()]!r}"
                raise ValueError(
                    f"Every fit needs rows with weight, of every class. Got {self._unit} {draw} without {lacking}. "
                    "Drop or merge classes so rare."
                )

    def _check_counts(self, model: SummedModel) -> None:
        if self.columns.outputs > 1 or (self.columns.outputs and self.summaries[-1].low[-1] < 0):
            raise ValueError(
                f"{model.name} needs y to be one column of counts, but it has several columns or negative values."
            )
        if self.columns.outputs and model.last.fit_intercept:
            means = np.array([each.mean[-1] for each in self.summaries])
            if means.min() <= _NO_COUNTS * means[-1]:
                where = f"the training rows of {self._unit} {means.argmin()}" if means[-1] else "y"
                raise ValueError(
                    f"{model.name} needs some count above 0, or its intercept is minus infinity. Got only zeros in "
                    f"{where}. Check y and any weights, or give it fit_intercept=False."
                )

    def _check_levels(self, steps: Steps) -> None:
        """Refuse what a refit's encoder would: an unlisted level, or a held-out one that it has not seen."""
        columns, design = self.columns, self._design
        for column in steps.encoded:
            which = columns.encoded.index(column.source)
            column.check_listed(columns.levels[which], columns)
            if column.listed is not None or isinstance(design, PoissonDesign):
                continue
            own = slice(columns.starts[which], columns.starts[which + 1])
            counts = np.array([each.plain_mean[own] * each.count for each in self.summaries]).min(axis=0)
            matters = column.strict or (column.drops and design.leaves_one_out)
            if matters and counts.min() < (1.5 if design.leaves_one_out else 0.5):
                level, name = columns.levels[which][counts.argmin()], columns.names[column.source]
                raise unseen_level(f"one fold holds out every row with {level!r} in {name!r}")
