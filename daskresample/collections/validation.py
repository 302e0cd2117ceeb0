"""Fits and scores some models on the same hashed folds, in passes for moments, for any optimiser, and for scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from daskresample.collections.arguments import Collections, Options, takes_collections
from daskresample.collections.fits import Fit, LinearFit
from daskresample.collections.models import Fitting, SummedModel
from daskresample.collections.native import LazyFolds
from daskresample.collections.predictions import LazyPredictions
from daskresample.collections.scoring import Predictor, Scoring, ScoringPass
from daskresample.collections.summaries import rows_like
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.core.sample import Sample
from daskresample.engine.rounds import RoundRunner
from daskresample.evaluators.cells import MAX_UNITS, Cells, SummedHeldOut
from daskresample.evaluators.fitter import Fitter
from daskresample.metrics.measure import Measure, Scored, Setting
from daskresample.metrics.resolve import read_metric, resolve_metrics
from daskresample.metrics.tallies import Ranking, Tally, check_summable, tally_for
from daskresample.planning.model_task import naming_candidate
from daskresample.reducers import SUM
from daskresample.results.subject import Subject
from daskresample.schemes.by_hash import HashDesign, SummedSplits
from daskresample.schemes.poisson import position_ids


class Summed(NamedTuple):
    """One model's scores.

    Attributes:
        confusion: A classifier's weight by true and predicted class.
        training: By draw, the scores on the training rows of the measures that were asked for.
    """

    held: SummedHeldOut
    measures: tuple[Measure, ...]
    splits: SummedSplits
    confusion: Array
    training: Array | None
    predictions: LazyPredictions


class Validation:
    """Checks the models and metrics as it is built. ``fit`` and ``score`` then read the data.

    Args:
        argument: What the caller calls the models, if they have names.
    """

    def __init__(
        self, models: Mapping[Any, Any], data: Collections, design: HashDesign, options: Options, argument: str = ""
    ) -> None:
        self.data, self.design, self._metric, self._seed = data, design, options.metric, options.seed
        self._alone = not argument
        self.fitters: list[Fitter] = []
        self._summed: dict[int, SummedModel] = {}
        for name, model in models.items():
            with naming_candidate(argument, name):
                self._add(model, options.fit_weights)
        classifying = self.fitters[0].classifying
        self._weighted = any(fitter.weight_keyword for fitter in self.fitters)
        self._columns = data.columns(list(self._summed.values()), classifying)
        self._ranks = Ranking in [check_summable(measure, classifying) for measure in _unresolved(self._metric)]
        if not classifying:
            self._measures(0, None)

    def _add(self, model: Any, fit_weights: bool) -> None:
        fitter = self.data.fitter(model, fit_weights)
        if self.fitters and fitter.classifying != self.fitters[0].classifying:
            raise ValueError("The models must all be classifiers, or none. Got both kinds. Cross-validate them apart.")
        if self.design.leaves_one_out or not takes_collections(fitter.template):
            self._summed[len(self.fitters)] = self.data.summed(fitter, self.design)
        self.fitters.append(fitter)

    def _measures(self, at: int, classes: Array | None) -> tuple[Measure, ...]:
        fitter, target = self.fitters[at], np.ones(2) if classes is None else classes
        setting = Setting(target, fitter.classifying, classes, fitter.responses, self.data.weighted)
        return resolve_metrics(self._metric, setting)

    def fit(self, rounds: RoundRunner) -> None:
        """Fit every model on every draw."""
        self._rounds, data, design, summed = rounds, self.data, self.design, list(self._summed.values())
        found = data.survey(rounds, self._columns, design, summed, self._weighted, self._ranks)
        self._fitting = fitting = Fitting(found, design, self._weighted, data.empty["y"].ndim == 1, self._seed)
        self.measures = [self._measures(at, found.columns.classes) for at in range(len(self.fitters))]
        # By model and draw: a fit from sums, or an estimator that took the collections itself.
        self._fits: dict[int, list[Any]] = dict(
            zip(self._summed, fitting.fit(summed, rounds, data.partitions), strict=True)
        )
        self._folds = LazyFolds(data, design, found)
        for at, fitter in enumerate(self.fitters):
            if at not in self._summed:
                self._fits[at] = [self._folds.fit(fitter, draw, rounds) for draw in range(design.n_draws)]

    def model(self, at: int, draw: int) -> Any:
        """A model as it is after its fit on a draw. Draw ``n_draws`` has all the rows."""
        fits = self._fits[at]
        if at in self._summed:
            return self._fitting.real(self._summed[at], fits, draw)
        if draw == len(fits):
            fits.append(fits[0] if self.design.k == 1 else self._folds.fit(self.fitters[at], draw, self._rounds))
        return fits[draw]

    def score(self, on_training: int = 0) -> list[Summed]:
        """Each model's held-out scores, and those of its first ``on_training`` measures on the training rows."""
        fits = {at: own[: self.design.n_draws] for at, own in sorted(self._fits.items())}
        if self.design.leaves_one_out:
            fits = {at: [self._fitting.leave_one_out(own[-1])] for at, own in self._fits.items()}
        return self._score(self._folds, fits, self._fitting.units, on_training)

    def score_test(self, at: int, test: Collections) -> Summed:
        """The scores on a test set of one model's fit on all the rows."""
        design, summed = HashDesign("holdout", "a fixed test set", self.design.seed), at in self._summed
        fit = self._fits[at][-1] if summed else self.model(at, self.design.n_draws)
        found = self._fitting.found._replace(marks={})
        if not summed or self._ranks:  # The test set's scores may lie where few of the training rows' do.
            surveyed = test.survey(self._rounds, self._columns, design, [], weighted=False, sampled=summed)
            found = found._replace(part_sizes=surveyed.part_sizes, sample=surveyed.sample)
        sizes: list[Any] = test.partitions.sizes
        units = position_ids(0, MAX_UNITS + 1 if None in sizes else min(sum(sizes), MAX_UNITS + 1))
        return self._score(LazyFolds(test, design, found), {at: [fit]}, units, 0)[0]

    def record(self) -> Run:
        """End the passes, and describe them."""
        shortcut = ", ".join(sorted({model.shortcut for model in self._summed.values()})) or None
        declined = "the model takes Dask collections itself" if len(self._summed) < len(self.fitters) else None
        draws = len(self.fitters) * (self._fitting.n_rows if self.design.leaves_one_out else self.design.n_draws)
        return replace(self._rounds.record(), seed=self.design.seed, draws=draws, shortcut=shortcut, declined=declined)

    def subject(self) -> Subject:
        """The models and the data, in words."""
        n_rows, empty = self._fitting.n_rows, self.data.empty
        return Subject.of([fitter.template for fitter in self.fitters], Sample(empty["X"], empty["y"], n_rows))

    def _predictor(self, folds: LazyFolds, fits: Mapping[int, Sequence[Fit]]) -> Predictor:
        encoded = [column for steps in dict.fromkeys(self._summed[at].steps for at in fits) for column in steps.encoded]
        by_draw, fitting = list(zip(*fits.values(), strict=True)), self._fitting
        return Predictor(
            fitting.columns, folds.design, fitting.centre, by_draw, self._weighted, folds.found.marks, encoded
        )

    def _score(
        self, folds: LazyFolds, fits: Mapping[int, Sequence[Any]], units: Array, on_training: int
    ) -> list[Summed]:
        data, design, columns = folds.data, folds.design, self._fitting.columns
        tallies = {at: self._tallies(at, folds, own) for at, own in fits.items()}
        scoring = {at: self._scoring(at, own) for at, own in tallies.items()}
        width = sum(tally.width for own in tallies.values() for tally in own) + 2
        cells = Cells.choose(design, units if len(units) <= MAX_UNITS else None, width, data.grouped)
        summed = {at: own for at, own in fits.items() if at in self._summed}
        training = {at: self._from_moments(at, tallies[at][:on_training]) for at in summed if on_training}
        if summed:
            slow = {at: (tallies[at][:on_training], self._fits[at]) for at in training if training[at] is None}
            last = ScoringPass(self._predictor(folds, summed), cells, {at: scoring[at] for at in summed}, slow)
            if not (merged := self._rounds.scan(data.partitions, last, SUM, "scores")):
                raise ValueError("A test set needs rows. Got 0. Check how it was read and filtered.")
            training |= {at: _scores(wanted, merged[f"training {at}"]) for at, (wanted, _) in slow.items()}
        results = []
        for at, own in fits.items():
            responses = self.fitters[at].responses
            if at in summed:
                sums = {name.removesuffix(f" {at}"): values for name, values in merged.items()}
                lazy = LazyPredictions(data, design, columns, responses, self._predictor(folds, {at: own}))
            else:
                sums = folds.score(own, cells, scoring[at], self._rounds)
                lazy = LazyPredictions(data, design, folds.columns, responses, own)
                if wanted := tallies[at][:on_training]:
                    found = folds.score(
                        own, Cells(design, 1, None, False), Scoring(wanted), self._rounds, training=True
                    )
                    training[at] = _scores(wanted, np.column_stack([found["sizes"][:, 0, 1], found["totals"][:, 0]]))
            held = cells.held_out(sums, tallies[at], data.weighted, columns.classes, folds.found.groups.sizes)
            results.append(Summed(*held, sums["confusion"], training.get(at), lazy))
        return results

    def _scoring(self, at: int, tallies: Sequence[Tally]) -> Scoring:
        """As in memory, the noise of one of several candidates is known only if a metric reads its probabilities."""
        fitter = self.fitters[at]
        kind = "probability" if fitter.classifying else "label"
        known = kind in fitter.responses if self._alone else fitter.classifying and kind in Scoring(tallies).kinds
        return Scoring(tallies, kind if known else None)

    def _tallies(self, at: int, folds: LazyFolds, fits: Sequence[Any]) -> list[Tally]:
        fitting = self._fitting
        centre = fitting.summaries[-1].mean[fitting.columns.width :]
        tallies = [tally_for(measure, fitting.columns.classes, centre) for measure in self.measures[at]]
        for tally in tallies:
            if isinstance(tally, Ranking):
                kind = tally.response
                sample = (
                    self._sample(folds, fits, kind) if at in self._summed else folds.sample(fits, kind, self._rounds)
                )
                tally.place_bins(sample, folds.design.repeats > 1)
        return tallies

    def _sample(self, folds: LazyFolds, fits: Sequence[Fit], response: str) -> Scored:
        """The sampled rows, as each draw's fit predicts them."""
        rows = folds.found.sampled()
        block = rows.block(slice(None)) - self._fitting.centre[:, None]
        predictions = np.concatenate([fit.respond(block, None, [response])[response] for fit in fits])
        return Scored(np.tile(rows.y, len(fits)), predictions, None, np.arange(rows.columns.n_classes))

    def _from_moments(self, at: int, tallies: Sequence[Tally]) -> Array | None:
        """The training scores, if the moments decide them."""
        fitting, fits = self._fitting, self._fits[at][:-1]
        linear = isinstance(fits[0], LinearFit) and fits[0].link == "identity"
        if not (linear and all(tally.quadratic for tally in tallies) and self._weighted == self.data.weighted):
            return None
        scores, width = [], fitting.columns.width
        for fit, summary in zip(fits, fitting.summaries, strict=False):
            rows = rows_like(
                summary.mean - np.pad(fitting.centre, (0, fitting.columns.outputs)), summary.scatter / summary.weight
            )
            prediction = fit.respond(rows.T, None, ["label"])["label"]
            scores.append(
                [t.measure.score(Scored(rows[:, width:].reshape(prediction.shape), prediction)) for t in tallies]
            )
        return np.array(scores)


def _scores(tallies: Sequence[Tally], sums: Array) -> Array:
    """By draw and tally, the score from a weight and then the sums."""
    means = np.split(sums[:, 1:] / sums[:, :1], np.cumsum([tally.width for tally in tallies])[:-1], axis=1)
    return np.array([list(map(tally.score, own)) for tally, own in zip(tallies, means, strict=True)]).T


def _unresolved(metric: Any) -> list[Measure]:
    """The measures as far as they can be read without knowing the classes."""
    if isinstance(metric, Mapping):
        metric = list(metric.values())
    listed = metric if isinstance(metric, list | tuple | set) else [metric]
    return [] if metric is None else [read_metric(spec) for spec in listed]
