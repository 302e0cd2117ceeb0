"""The bootstrap and jackknife of a model's coefficients, by a solver."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
from sklearn.linear_model import LinearRegression

from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.rows import Array
from daskresample.evaluators.least_squares import least_squares_of
from daskresample.evaluators.model_parts import parts_of
from daskresample.evaluators.parameters import INTERCEPT, input_names
from daskresample.evaluators.refit import ModelStatistic, Refit
from daskresample.reducers import concatenate
from daskresample.schemes.parametric import Simulations
from daskresample.schemes.resamples import Resamples
from daskresample.schemes.residuals import NewErrors
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.draws import Draws, Target
from daskresample.shortcuts.evaluators.base import ShortcutEvaluator, resampled
from daskresample.shortcuts.locks import refitting
from daskresample.shortcuts.problem import Request
from daskresample.shortcuts.verify import verified


@dataclass(frozen=True, eq=False)
class WildCoefficients(Evaluator):
    """Yields the partials of ``Refit`` for least squares, whose coefficients move by ``signs @ influence``.

    A draw costs its clusters times its coefficients, whatever the number of rows.
    """

    threaded: ClassVar[bool] = True
    answers: ClassVar[SimpleNamespace] = SimpleNamespace(name="cluster scores")

    influence: Array
    intercept: bool

    @property
    def seconds(self) -> float:
        return 1e-7 + 1e-8 * len(self.influence) + 2e-10 * self.influence.size

    @property
    def max_batch(self) -> int:
        return max(1, (1 << 19) // len(self.influence))

    def evaluate(self, data: ModelStatistic, scheme: NewErrors, batch: Batch) -> Partial:
        values = data.first.value + scheme.signs(batch.draws) @ self.influence
        sizes, others = np.count_nonzero(values[:, int(self.intercept) :], axis=1), np.full(len(values), None)
        draws = np.arange(batch.draws.start, batch.draws.stop)
        return {"draws": draws, "values": values, "sizes": sizes, "others": others}


@dataclass(frozen=True, eq=False)
class SolvedParameters(ShortcutEvaluator):
    """Yields the partials of ``plain``: a ``Refit``, or a ``Replicate``, which has no sizes and no further terms.

    Attributes:
        intercept: Whether each output's terms start with one.
        named: Whether the steps' names for their columns are the real ones, so that other columns can be placed.
    """

    plain: Evaluator
    intercept: bool
    named: bool

    @classmethod
    def of(cls, statistic: ModelStatistic, scheme: Resamples, plain: Evaluator) -> SolvedParameters | WildCoefficients:
        """The verified evaluator, or ``Decline``."""
        if statistic.extract is not None:
            raise Decline("extract needs each fitted model")
        if isinstance(scheme, Simulations):
            raise Decline("simulate gives each refit a target of its own")
        model, wild = statistic.fitter.template, isinstance(scheme, NewErrors) and scheme.wild
        if wild and type(model) is LinearRegression and (fit := least_squares_of(statistic, scheme.units)):
            return WildCoefficients(fit.influence, model.fit_intercept)
        if statistic.relabellings:
            raise Decline("each resample's groups get new labels")
        if any(type(part).__name__ == "PCA" for part, _ in parts_of(statistic.fitter.template)):
            raise Decline("coefficients of principal components need each refit's signs and order")
        data, residuals = Data(statistic.sample, statistic.fitter), isinstance(scheme, NewErrors)
        request = Request(["parameters"], scheme.n_draws, copies=not residuals)

        def draws_of(numbers: Sequence[int]) -> Draws:
            counts = np.ones((len(numbers), statistic.sample.n_rows))
            return (
                Draws.of_counts(data.target, counts)
                if residuals
                else resampled(data, scheme, numbers, _no_rows(numbers))
            )

        answers, doubt = verified([statistic.fitter], data, request, draws_of, scheme.n_draws, statistic.seed)
        problem, real = answers.problems()[0], _first_output(statistic)
        outputs, width = problem.on_all_rows(None).responses["parameters"].shape[2:]
        if len(real) not in (width - 1, width) or len(statistic.first.value) != outputs * len(real):
            raise Decline("the model's parameters are not one line for each output")
        bare = problem.name in ("least squares", "ridge") and problem.estimators[0] is statistic.fitter.template
        answers.name = "weighted Gram matrices" if bare else answers.name
        intercept, names = len(real) == width, problem.reference.table.names
        return cls(answers, doubt, plain, intercept, real[intercept:] == input_names(names, len(names)))

    def evaluate(self, data: ModelStatistic, scheme: Resamples, batch: Batch) -> Partial:
        with np.errstate(all="ignore"):
            parts = list(self._solved(data, scheme, batch.draws))
        done = np.concatenate([np.empty(0, int), *(part["draws"] for part in parts)])
        if len(parts) == 1 and len(done) == len(batch.draws):
            return parts[0]
        for draw in np.setdiff1d(batch.draws, done).tolist():
            with refitting():
                parts.append(self.plain.evaluate(data, scheme, replace(batch, draws=range(draw, draw + 1))))
        joined = concatenate(parts)
        return {name: values[np.argsort(joined["draws"])] for name, values in joined.items()}

    def _solved(self, statistic: ModelStatistic, scheme: Resamples, numbers: range) -> Sequence[Partial]:
        problem, parts = self.answers.problems()[0], []
        stacked = isinstance(scheme, NewErrors) and self.answers.traits.stacks_targets
        for features, found in problem.solved(self._draws(statistic, scheme, numbers, stacked)):
            lines, valid, index = found.responses["parameters"][0], found.valid[0, :, 0], features.draws.index
            if stacked:
                index, lines = np.arange(len(numbers)), lines.reshape(len(numbers), -1, lines.shape[-1])
                valid = np.repeat(valid, len(numbers))
            same = features.table.names == problem.reference.table.names
            if valid.any() and (same or self.named):
                place = partial(self._placed, statistic, None if same else features.table.names)
                parts.append({"draws": numbers.start + index[valid], **place(lines[valid])})
        return parts

    def _draws(self, statistic: ModelStatistic, scheme: Resamples, numbers: range, stacked: bool) -> Draws:
        data = self.answers.data
        if not isinstance(scheme, NewErrors):
            return resampled(data, scheme, numbers, _no_rows(numbers))
        fitted = statistic.first.predictions
        residuals = statistic.sample.target - fitted
        values = np.array([fitted + scheme.errors(i, residuals) for i in numbers]).reshape(
            len(numbers), len(residuals), -1
        )
        values = values.transpose(1, 0, 2).reshape(1, len(residuals), -1) if stacked else values
        return Draws.of_counts(Target(values), np.ones(values.shape[:2]))

    def _placed(self, statistic: ModelStatistic, names: Sequence[Hashable] | None, lines: Array) -> Partial:
        """The partial of some draws' intercepts and coefficients, whose names may differ from the first fit's."""
        sizes, others = np.count_nonzero(lines[..., 1:], axis=(1, 2)), np.full(len(lines), None)
        values = lines[..., int(not self.intercept) :].reshape(len(lines), -1)
        if names is not None:
            assert statistic.first.parameters is not None
            first, own = statistic.first.parameters.names, [INTERCEPT] * self.intercept + input_names(names, len(names))
            if lines.shape[1] > 1:
                own = [(output, name) for output in dict.fromkeys(term[0] for term in first) for name in own]  # type: ignore[index]
            places, known = {name: at for at, name in enumerate(own)}, set(first)
            if further := [name for name in own if name not in known]:
                rows = values[:, [places[name] for name in further]].tolist()
                others[:] = [dict(zip(further, row, strict=True)) for row in rows]
            values = np.c_[values, np.zeros(len(values))][:, [places.get(name, -1) for name in first]]
        return (
            {"values": values, "sizes": sizes, "others": others}
            if isinstance(self.plain, Refit)
            else {"values": values}
        )


def _no_rows(numbers: Sequence[int]) -> Array:
    """These draws predict nothing, so a level that one of them lacks is never met."""
    return np.empty((len(numbers), 0), dtype=np.intp)


def _first_output(statistic: ModelStatistic) -> list[Hashable]:
    """The names of the terms of the first fit's first output."""
    assert statistic.first.parameters is not None
    names = statistic.first.parameters.names
    return [name[1] for name in names if name[0] == names[0][0]] if isinstance(names[0], tuple) else names  # type: ignore[index]
