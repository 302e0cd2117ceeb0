"""How each candidate did in a race, in which most ran only a few folds."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.core.stream import Purpose, draw_key, uniforms
from daskresample.evaluators.candidates import of_folds
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fold_predictions import FoldPredictions
from daskresample.inference.race import Drop
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure
from daskresample.reducers import concatenate
from daskresample.results.candidate_scores import CandidateScores, read_partials
from daskresample.schemes.splits import Splits


class RacedScores(CandidateScores):
    """Only the candidates that finished are ``held`` and have ``values``, so only they can win.

    Attributes:
        folds_run: How many folds each candidate ran.
    """

    folds_run: Array

    def __init__(
        self,
        names: Sequence[Any],
        candidates: Sequence[FitPredict],
        measures: Sequence[Sequence[Measure]],
        partials: Sequence[Partial],
        sample: Sample,
        splits: Splits,
        drops: Sequence[Drop],
        order: Array,
    ) -> None:
        super().__init__(names, measures, *read_partials(candidates, partials, sample, splits))
        self.folds_run = np.full(len(names), splits.n_draws)
        self._dropped: dict[int, HeldOut] = {}
        for at, stop in drops:
            self.folds_run[at], done = stop, len(partials[at].get("folds", ()))
            if done and done == np.count_nonzero(np.isin(self.folds, order[:stop])):
                self.marks.pop(at, None)
                self._dropped[at] = candidates[at].held_out(partials[at], sample)
            else:
                self.marks[at] = f"failed on {stop - done:,} of {stop:,} folds"
        # A time-ordered design has no bias correction.
        completed = partials if splits.time_ordered else self._carried_on(partials, candidates[0].seed)
        with warnings.catch_warnings(action="ignore"):
            self._completed = CandidateScores(names, measures, *read_partials(candidates, completed, sample, splits))
        held = self._completed.held  # Ties go to the earlier entry, which must be the one that got further.
        self._completed.held = {at: held[at] for at in sorted(held, key=lambda at: -self.folds_run[at])}

    def to_correct(self) -> CandidateScores:
        """Each dropped candidate carries on with, in each fold, the predictions of a random one still running.

        The bias correction then still sees all the chances to win that the first folds gave, which the finishers
        alone would hide. Of repeated k-fold it gets the first repeat only, as those who run a later one were picked
        on the very same rows.
        """
        return self._completed

    def _carried_on(self, partials: Sequence[Partial], seed: int) -> list[Partial]:
        repeats = self.splits.repeats_of(self.folds) if self.splits.in_rounds else self.folds * 0
        folds = self.folds[repeats == repeats[:1]]
        parts = [[of_folds(partial, folds)] if partial else [] for partial in partials]
        every = self.held | self._dropped
        kinds = {at: (frozenset(partials[at]), held.predicts_times) for at, held in every.items()}
        for place, fold in enumerate(folds.tolist()):
            running: dict[tuple[frozenset[str], bool], list[Partial]] = {}
            for at in every:
                if self.folds_run[at] > fold:
                    own = FoldPredictions.read(partials[at]).take(slice(place, place + 1))
                    running.setdefault(kinds[at], []).append(own.partial())
            shares = uniforms(draw_key(seed, Purpose.INNER, fold), len(partials))
            for at in self._dropped:
                if self.folds_run[at] <= fold and (others := running.get(kinds[at])):
                    parts[at].append(others[int(shares[at] * len(others))])
        return [concatenate(own) for own in parts]

    def shown(self) -> Array:
        values = self.values.copy()
        with warnings.catch_warnings(action="ignore"):
            for at, held in self._dropped.items():
                pairs = zip(self.measures[at], self.aggregates, strict=True)
                values[at] = [held.estimate(measure, how, strict=True)[0] for measure, how in pairs]
        return values

    @cached_property
    def scores(self) -> pd.DataFrame:
        table = self._fold_table()
        for at, held in self._dropped.items():
            table.iloc[np.searchsorted(self.folds, held.folds), at] = held.fold_scores(self.measures[at][0])
        return table
