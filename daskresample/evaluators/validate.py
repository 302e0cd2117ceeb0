"""Refits a model on resamples, and scores each refit on its own rows, all rows, the unseen rows and a test set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from daskresample.core.plan import Batch, Evaluator, Partial, Reducer
from daskresample.core.rows import Array, take
from daskresample.core.sample import Sample
from daskresample.core.stream import Purpose, draw_key, permutation
from daskresample.evaluators.bound_statistics import BoundStatistic
from daskresample.evaluators.fit_predict import respond_once, responses_of
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.fixed_scores import score_of_rows
from daskresample.evaluators.refit import ORIGINAL, as_sample, fit_resample
from daskresample.evaluators.relabelling import Relabelling
from daskresample.inference.calibration import calibration_totals
from daskresample.metrics.events import Event
from daskresample.metrics.measure import Measure, Scored
from daskresample.reducers import add, concatenate
from daskresample.schemes.resamples import Resamples
from daskresample.statistics.output_shape import OutputShape

SIDES = ("resample", "original", "oob", "holdout")

_ADDED = ("oob losses", "oob times", "calibration")
_MOST_CROSSED = 20_000_000
_MOST_SHIFTS = 100


def _merge(partials: Sequence[Partial]) -> Partial:
    by_draw = concatenate([{name: part[name] for name in part if name not in _ADDED} for part in partials])
    return {**by_draw, **add([{name: part[name] for name in part if name in _ADDED} for part in partials])}


# It counts as compact because the arrays with an entry per row, which dwarf the others, are added.
BY_DRAW_AND_ROW = Reducer(_merge, compact=True)


@dataclass(frozen=True)
class Validate(Evaluator):
    """Its partial has ``draws`` and their ``scores``, by side and measure.

    For the measures that average a loss, ``oob losses`` has each row's total over the refits that did not see
    it, and ``oob times`` counts those. ``calibration`` has the totals of a calibration curve, on the resamples and on
    all the rows.

    Attributes:
        relabelling: Tells the copies in a resample apart for the fit. The rows to be scored stay as they are.
    """

    fitter: Fitter
    measures: tuple[Measure, ...]
    seed: int
    relabelling: Relabelling | None = None

    @cached_property
    def event(self) -> Event | None:
        """The event whose probabilities are followed for their curves, if there is one."""
        return Event.of(self.measures, self.fitter.classes, self.fitter.responses)

    @cached_property
    def responses(self) -> list[str]:
        """The kinds of prediction that a refit makes."""
        return list(dict.fromkeys([*responses_of(self.measures), *([self.event.response] if self.event else [])]))

    def calibration(self, sample: Sample, responses: Mapping[str, Array], counts: Array) -> Partial:
        """That part of the partial, from one refit's predictions of all the rows, or from a stack of refits'."""
        if self.event is None:
            return {}
        outcomes, weights = self.event.outcomes(sample.target, sample.weights)
        probabilities = self.event.probabilities(responses[self.event.response])[..., : sample.n_rows]
        return {"calibration": calibration_totals(outcomes, probabilities, [counts * weights, weights])}

    def evaluate(self, data: Sample, scheme: Resamples, batch: Batch) -> Partial:
        merged: Partial = {}
        for _, part in batch.map(lambda i: self.one_draw(data, scheme.rows(i), i)):
            merged = _merge([merged, part])
        return merged

    def one_draw(self, sample: Sample, rows: Array, draw: int) -> Partial:
        """The partial of one resample."""
        training = sample, rows
        if self.relabelling:
            training = as_sample(sample, rows, self.relabelling), np.arange(len(rows))
        fitted = fit_resample(self.fitter, *training, self.seed, draw)
        own = FittedOn(self.fitter, self.responses, fitted, sample, rows)
        counts = np.bincount(rows, minlength=sample.n_rows)
        unseen = counts == 0
        sides = [(own, rows), (own, np.arange(sample.n_rows)), (own, np.flatnonzero(unseen))]
        if sample.test is not None:
            sides.append(
                (replace(own, kinds=responses_of(self.measures), sample=sample.test), np.arange(sample.test.n_rows))
            )
        scores = [[scorer.score(measure, some) for measure in self.measures] for scorer, some in sides]
        losses = [np.where(unseen, m.losses(own.scored(m)), 0) for m in self.measures if m.losses is not None]
        by_row = {"oob losses": np.array(losses), "oob times": unseen.astype(np.int64)} if losses else {}
        curve = self.calibration(sample, own.responses, counts) if self.event else {}
        return {"draws": np.array([draw]), "scores": np.array([scores]), **by_row, **curve}


@dataclass(frozen=True, eq=False)
class ApparentScores(BoundStatistic):
    """A refit's scores on its own resample, which show whether the model mistakes copies for one."""

    validate: Validate
    sample: Sample
    relabellings: Sequence[Relabelling] = ()

    @cached_property
    def with_chance(self) -> tuple[Array, Array]:
        """The apparent scores on all the data, and the no-information rates."""
        scorer, rows = self.on_own_rows, np.arange(self.sample.n_rows)
        order = permutation(draw_key(self.validate.seed, Purpose.PERMUTATION, 0), len(rows))
        scores = [(scorer.score(measure, rows), scorer.chance(measure, order)) for measure in self.validate.measures]
        return np.array([score for score, _ in scores]), np.array([chance for _, chance in scores])

    def scorer(self, sample: Sample) -> FittedOn:
        """The fit on all the data, ready to be scored on a sample."""
        validate = self.validate
        return FittedOn(validate.fitter, validate.responses, self._fitted, sample, np.arange(self.sample.n_rows))

    @cached_property
    def on_own_rows(self) -> FittedOn:
        """The same on its own sample, which it predicts once."""
        return self.scorer(self.sample)

    @cached_property
    def _fitted(self) -> Any:
        return self.validate.fitter.fit(self.sample, np.arange(self.sample.n_rows), self.validate.seed, ORIGINAL)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_fitted", "on_own_rows")}

    @property
    def original(self) -> tuple[Array, OutputShape]:
        return self.with_chance[0], OutputShape.of(self.with_chance[0])

    def rough_error(self) -> Array:
        """The order of each score's standard error. It stays above rounding where the fit is perfect."""
        apparent, chance = self.with_chance
        return np.asarray(np.abs(apparent) / np.sqrt(self.sample.n_rows) + 1e-7 * np.abs(chance))

    def value(self, rows: Array, draw: int) -> Array:
        fitter, measures = self.validate.fitter, self.validate.measures
        sample, rows = as_sample(self.sample, rows, *self.relabellings), np.arange(len(rows))
        fitted = fit_resample(fitter, sample, rows, self.validate.seed, draw)
        scorer = FittedOn(fitter, responses_of(measures), fitted, sample, rows)
        return np.array([scorer.score(measure, rows) for measure in measures])


@dataclass(eq=False)
class FittedOn:
    """A fitted model on a sample, which it predicts once for all the scores."""

    fitter: Fitter
    kinds: Sequence[str]
    fitted: Any
    sample: Sample
    train: Array

    @cached_property
    def responses(self) -> dict[str, Array]:
        """Each kind of prediction, for all the rows."""
        features = self.fitter.features(self.sample, np.arange(self.sample.n_rows), self.train)
        return respond_once(self.fitter, self.fitted, features, self.kinds)

    def scored(self, measure: Measure) -> Scored:
        return Scored(self.sample.target, self.responses[measure.response], self.sample.weights, self.fitter.classes)

    def score(self, measure: Measure, rows: Array, truths: Array | None = None) -> float:
        """The score on some rows, against the true values of the rows ``truths`` if those are given."""
        sample = self.sample
        weights = None if sample.weights is None else sample.weights[rows]
        if weights is not None and truths is not None:
            weights = weights * sample.weights[truths]  # type: ignore[index]
        if not (len(rows) if weights is None else weights.any()):
            return np.nan
        truths = rows if truths is None else truths
        if measure.response == "model":
            features = self.fitter.features(sample, rows, self.train)
            return measure.score(self.fitted, features, take(sample.y, truths), weights)
        scored = self.scored(measure)
        return score_of_rows(measure, Scored(scored.y[truths], scored.prediction[rows], weights, scored.classes))

    def chance(self, measure: Measure, order: Array) -> float:
        """The score of every prediction against every true value, or failing that against many shifts of them."""
        if measure.response != "model" and measure.weighted and (stand_ins := self._stand_ins(measure)):
            (values, shares), scored, n = stand_ins, self.scored(measure), self.sample.n_rows
            crossed = scored.take(np.tile(np.arange(n), len(values)))
            weights = np.repeat(shares, n) * (1 if crossed.weights is None else crossed.weights)
            return measure.score(crossed._replace(y=np.repeat(values, n), weights=weights))
        shifts = range(len(order)) if len(order) <= _MOST_SHIFTS else range(1, _MOST_SHIFTS + 1)
        return float(np.mean([self.score(measure, order, np.roll(order, shift)) for shift in shifts]))

    def _stand_ins(self, measure: Measure) -> tuple[Array, Array] | None:
        """A few values with shares, which the measure cannot tell from the distribution of the target."""
        scored = self.scored(measure)
        if scored.y.ndim == 1 and (measure.sums == "moments" or measure.kind == "mse"):
            mean = scored.mean(scored.y)
            return mean + np.sqrt(scored.mean((scored.y - mean) ** 2)) * np.array([-1, 1]), np.array([0.5, 0.5])
        if scored.classes is not None and len(scored.classes) * scored.prediction.size <= _MOST_CROSSED:
            totals = np.bincount(scored.codes(scored.y), scored.weights, len(scored.classes))
            return scored.classes, totals / totals.sum()
        return None
