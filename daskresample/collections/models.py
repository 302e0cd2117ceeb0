"""The models that can be fitted from sums, and the passes that fit them on every draw."""

from __future__ import annotations

import copy
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from daskresample.collections.fits import Fit
from daskresample.collections.glm import GLMS, GLMFits, GradientPass
from daskresample.collections.leave_one_out import LeaveOneOutFit
from daskresample.collections.moment_models import CLASSIFIERS, REGRESSORS, fit_classifier, fit_regressor
from daskresample.collections.rows import Columns
from daskresample.collections.scoring import unseen_level
from daskresample.collections.steps import Features, Steps
from daskresample.collections.summaries import Summary
from daskresample.collections.survey import Surveyed
from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.engine.graph.partitions import Partitions
from daskresample.engine.rounds import RoundRunner
from daskresample.engine.runtime.captured_warnings import capture_warnings, reissue_warnings
from daskresample.engine.runtime.native_threads import limit_threads
from daskresample.evaluators.cells import MAX_UNITS
from daskresample.reducers import SUM
from daskresample.schemes.by_hash import HashDesign, PoissonDesign
from daskresample.schemes.poisson import position_ids
from daskresample.shortcuts.registry import MODELS, recognise, steps_of


class SummedModel:
    """A user's model that sums can fit. Building it declines any other.

    Args:
        empty: The input without rows.

    Attributes:
        last: Its last step, whose class is ``name``.
    """

    def __init__(self, model: Any, empty: Any) -> None:
        self.model, self._empty, (*steps, self.last) = model, empty, steps_of(model)
        self.name = name = type(self.last).__name__
        known: Any = MODELS[name] if name in (*REGRESSORS, *CLASSIFIERS, *GLMS) else None
        module = sys.modules.get(known.module) if known else None
        if getattr(module, name, None) is not type(self.last):
            raise Decline(f"{name} cannot be fitted from sums")
        if name not in REGRESSORS:
            recognise(self.last, MODELS)
        elif getattr(self.last, "solver", "") in ("sag", "saga"):
            raise Decline(f"solver={self.last.solver!r} visits the rows one by one, which solver='auto' does not")
        self.steps, self.iterates = Steps(steps, empty), name in GLMS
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

    def with_real_steps(self, columns: Columns, summary: Summary) -> tuple[Any, Any]:
        """A copy of the user's model whose steps are fitted on made-up rows with a summary's levels, and their output.

        The library thus refuses whatever it would on the real rows.
        """
        model = copy.deepcopy(self.model)
        steps = steps_of(model)[:-1]
        table = self._made_up(columns, summary) if steps else self._empty
        with warnings.catch_warnings(action="ignore"):
            for step in steps:
                rows, table = table, step.fit_transform(table)
                if hasattr(step, "sparse_output_"):  # That rests on how common the levels are among the real rows.
                    step.sparse_output_ = self.steps.is_sparse(self.steps.under(columns, summary), summary)
                    table = step.transform(rows)
        return model, table

    def real(self, fit: Fit, columns: Columns, summary: Summary) -> Any:
        """A copy of the user's model as it would be after fitting on the rows of a summary."""
        model, table = self.with_real_steps(columns, summary)
        *steps, last = steps_of(model)
        self.steps.under(columns, summary, steps)
        vars(last).update(vars(copy.deepcopy(fit.estimator)))
        names = getattr(table, "columns", None)
        if names is not None and all(isinstance(name, str) for name in names):
            last.feature_names_in_ = np.asarray(names, dtype=object)
        return model

    def _made_up(self, columns: Columns, summary: Summary) -> Any:
        spans = zip(columns.encoded, columns.levels, columns.starts, strict=False)
        levels = {at: known[summary.plain_mean[start : start + len(known)] != 0] for at, known, start in spans}
        size, empty = max([2, *map(len, levels.values())]), self._empty
        table = np.ones((size, empty.shape[1]), object if hasattr(empty, "iloc") else empty.dtype)
        for at, present in levels.items():
            table[:, at] = np.resize(present, size)
        if not hasattr(empty, "iloc"):
            return table
        made = empty.reset_index(drop=True).reindex(range(size))
        for at in (*columns.numeric, *levels):
            kind, values = empty.dtypes.iloc[at], pd.Series(table[:, at])
            if not (isinstance(kind, pd.StringDtype) and values.hasnans):  # Encoders refuse the NA of Dask's strings.
                values = values.astype("category" if kind == "category" else kind)
            made.isetitem(at, values)
        return made


class Fitting:
    """Fits models on each draw of a design, from what the first pass found. Draw ``n_draws`` has all the rows.

    Args:
        weighted: Whether the weights reach the fits.
        flat: Whether y is one-dimensional.
    """

    def __init__(self, found: Surveyed, design: HashDesign | PoissonDesign, weighted: bool, flat: bool) -> None:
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
        return groups.index.to_numpy() if len(groups) else position_ids(0, min(self.n_rows, MAX_UNITS + 1))

    def fit(self, models: Sequence[SummedModel], rounds: RoundRunner, partitions: Partitions) -> list[list[Fit]]:
        """Each model's fit on each draw. Those that iterate share their passes, until every draw has ended."""
        if models:
            self._check_classes()
        for model in models:
            self._check_levels(model)
        tables = [model.with_real_steps(self.columns, self.summaries[-1])[1] for model in models]
        features = [[model.steps.under(self.columns, each) for each in self.summaries] for model in models]
        shared = GradientPass(self.columns, self._design, self.centre, self.weighted, self.found.marks)
        fits, iterating = {}, {}
        with limit_threads(1), capture_warnings() as caught:
            for at, (model, own) in enumerate(zip(models, features, strict=True)):
                if model.iterates:
                    self._check_counts(model)
                    draws = list(zip(own, self.by_class, strict=True))
                    iterating[at] = GLMFits(model.last, draws, self.columns, self.centre, tables[at])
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

    def leave_one_out(self, model: SummedModel, whole: Fit) -> Fit:
        """The fit that predicts each row without it."""
        return LeaveOneOutFit(whole.estimator, whole.features, self.summaries[-1], self.centre)

    def _from_moments(self, model: SummedModel, features: Features, draw: int) -> Fit:
        sparse = model.steps.is_sparse(features, self.summaries[draw])
        if model.name in REGRESSORS:
            return fit_regressor(model.last, features, self.summaries[draw], self.centre, self._flat, sparse)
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

    def _check_levels(self, model: SummedModel) -> None:
        """Refuse what a refit's encoder would: a held-out level that it has not seen."""
        columns, design = self.columns, self._design
        for which, source in enumerate(columns.encoded):
            if (encoder := model.steps.strict.get(source)) is None or isinstance(design, PoissonDesign):
                continue
            own = slice(columns.starts[which], columns.starts[which + 1])
            counts = np.array([each.plain_mean[own] * each.count for each in self.summaries]).min(axis=0)
            if design.leaves_one_out or encoder.handle_unknown == "error":
                level, name = columns.levels[which][counts.argmin()], columns.names[source]
                if counts.min() < (1.5 if design.leaves_one_out else 0.5) and isinstance(encoder.categories, str):
                    raise unseen_level(f"one fold holds out every row with {level!r} in {name!r}")
