"""The default interval around a selection's bias-corrected estimate."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, integers, root_key
from daskresample.inference.choice import as_losses, choose
from daskresample.intervals.evidence import Described
from daskresample.intervals.of_folds import doubts_of, independent_spread, shaped
from daskresample.intervals.overlap import overlap_share
from daskresample.intervals.spread import Spread
from daskresample.intervals.tails import skewness
from daskresample.results.candidate_scores import CandidateScores

_RIVALS = 20
_DRAWS = 500


def winner_interval(scores: CandidateScores, rule: str, column: int, estimate: float, level: float) -> Described:
    """The interval of a cross-validated score, with a variance that allows for a choice among near equals.

    The corrected estimate averages the candidates by how often each wins. Were those chances fixed, its variance
    would be that of their blended losses; were the winner certain, that of its own. Among equals the
    variance is taken to lie a third of the way from the first to the second. The more the candidates truly differ,
    the more it matters which one won, and the further it goes.
    """
    winner = scores.winner(rule)
    rivals = [winner]
    if rule == "best":
        order = np.argsort(as_losses(scores.values[:, 0], scores.main.best), kind="stable").tolist()
        rivals += [at for at in order if at in scores.held and at != winner][: _RIVALS - 1]
    spreads = [independent_spread(scores.evidence(at)) for at in rivals]
    chances = _chances(as_losses(scores.values[rivals, 0], scores.main.best), _stacked(spreads))
    if column:
        spreads = [independent_spread(scores.evidence(at, column)) for at in rivals]
    deviations, evidence = _stacked(spreads), scores.evidence(winner, column)
    blend = Spread(chances @ deviations, spreads[0].df)
    own = chances @ np.einsum("ij,ij->i", deviations, deviations)
    variance = own - (own - blend.se**2) * 2 / 3 * _noise_share(scores.values[list(scores.held), column], deviations)
    share, allowance = overlap_share(evidence)
    uncertainty = shaped(evidence, estimate, blend, skewness(blend.deviations))
    uncertainty = replace(uncertainty, se=math.sqrt(variance * (1 + share)))
    interval = evidence.measure.clip(*uncertainty.ends(estimate, level))
    return Described(interval, uncertainty.label + allowance, doubts_of(evidence, estimate, uncertainty, blend))


def _stacked(spreads: list[Spread]) -> Array:
    return np.array([spread.deviations for spread in spreads])


def _noise_share(values: Array, deviations: Array) -> float:
    """The share of the variance among the candidates' scores that chance explains, as in empirical Bayes shrinkage."""
    values = values[np.isfinite(values)]
    if min(len(values), len(deviations)) < 2 or not (seen := values.var(ddof=1)):
        return 1.0
    return min(float(deviations.var(axis=0, ddof=1).sum() / seen), 1.0)


def _chances(losses: Array, deviations: Array) -> Array:
    """How often each candidate wins when the losses vary as a normal vector with the deviations' covariance."""
    from scipy.special import ndtri

    values, vectors = np.linalg.eigh(deviations @ deviations.T)
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    uniform = (integers(root_key(0, Purpose.CORRECTION), 2**30, _DRAWS * len(losses)) + 0.5) / 2**30
    winners = choose(losses + ndtri(uniform).reshape(_DRAWS, -1) @ root, np.zeros(len(losses)))
    return np.bincount(winners, minlength=len(losses)) / _DRAWS
