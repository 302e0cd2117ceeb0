"""Bootstrap bias correction of the winner's cross-validated score.

From Tsamardinos, Greasidou and Borboudakis (2018), "Bootstrapping the out-of-sample predictions for efficient
and accurate cross-validation": choose on a resample of the held-out predictions, and score on the rest.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, integers
from daskresample.inference.choice import as_losses, choose
from daskresample.metrics.reweighted import reweighted_scores
from daskresample.results.candidate_scores import CandidateScores

RESAMPLES = 1_000
_KEY_CELLS = 2**18
_BLOCK_CELLS = 2**21


def out_of_bag_scores(candidate_scores: CandidateScores, rule: str, seed: int) -> Array:
    """The score of each resample's winner on the units left out, a column per measure; NaN where undefined."""
    members = list(candidate_scores.held)
    allowances = np.array([candidate_scores.standard_error(at) if rule == "one_se" else 0.0 for at in members])
    judges = [_Judge(candidate_scores, column) for column in range(len(candidate_scores.aggregates))]
    blocks = []
    for counts in _resamples(judges[0].n_units, seed, max(len(candidate_scores.held[members[0]].rows), len(members))):
        winners = choose(as_losses(judges[0].score_all(counts), candidate_scores.main.best), np.nan_to_num(allowances))
        blocks.append(np.column_stack([judge.score_winners(1.0 * (counts == 0), winners) for judge in judges]))
    return np.concatenate(blocks)


def _resamples(n_units: int, seed: int, width: int) -> Iterator[Array]:
    """Blocks of resamples, each a row that counts how often each unit was drawn."""
    per_key, step = max(1, _KEY_CELLS // n_units), max(1, _BLOCK_CELLS // width)
    for key, start in enumerate(range(0, RESAMPLES, per_key)):
        count = min(per_key, RESAMPLES - start)
        drawn = integers(draw_key(seed, Purpose.CORRECTION, key), n_units, count * n_units)
        cells = drawn + np.repeat(np.arange(count) * n_units, n_units)
        counts = np.bincount(cells, minlength=count * n_units).reshape(count, n_units).astype(float)
        yield from (counts[at : at + step] for at in range(0, count, step))


class _Judge:
    """Scores the candidates by one measure, with units counted any number of times.

    Units are rows or groups. Where some measure scores the model itself there are only the folds' scores, and
    units are folds. A pair counts as often as the product of its two rows' counts.
    """

    def __init__(self, candidate_scores: CandidateScores, column: int) -> None:
        self._all = [candidate_scores.evidence(at, column) for at in candidate_scores.held]
        first = self._all[0]
        held = first.held
        on_model = any(measure.response == "model" for measure in candidate_scores.measures[0])
        by_fold = on_model and not held.paired
        self._units = np.repeat(np.arange(len(held.folds)), held.sizes) if by_fold else first.units()
        self.n_units = int(self._units.max()) + 1
        self._pairs = held.paired and first.aggregate == "folds"
        self._totals: Array | None = None
        if (by_fold or held.paired) and first.aggregate == "folds":
            self._weights = held.fold_weights
            self._totals = np.column_stack([each.fold_scores() * self._weights for each in self._all])
        elif first.measure.losses is not None:
            shares, losses = first.shares(), first.measure.losses
            self._weights = np.bincount(self._units, shares)
            totals = [np.bincount(self._units, shares * losses(each.held.scored(each.measure))) for each in self._all]
            self._totals = np.column_stack(totals)

    def score_all(self, counts: Array) -> Array:
        """A row per resample and a column per candidate."""
        if self._totals is None:
            counts = counts[:, self._units]
            return np.column_stack([self._score(at, counts) for at in range(len(self._all))])
        if self._pairs:
            counts = counts[:, self._units[0::2]] * counts[:, self._units[1::2]]
        with np.errstate(invalid="ignore"):
            return np.asarray(counts @ self._totals / (counts @ self._weights)[:, None])

    def score_winners(self, counts: Array, winners: Array) -> Array:
        """Each resample's score of its own winner, where -1 stands for none."""
        if self._totals is not None:
            return np.where(winners >= 0, self.score_all(counts)[np.arange(len(counts)), winners], np.nan)
        scores = np.full(len(counts), np.nan)
        for at in np.unique(winners[winners >= 0]):
            scores[winners == at] = self._score(at, counts[winners == at][:, self._units])
        return scores

    def _score(self, at: int, counts: Array) -> Array:
        each = self._all[at]
        return reweighted_scores(each.measure, each.held.scored(each.measure), counts)
