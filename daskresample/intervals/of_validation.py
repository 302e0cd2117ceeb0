"""How far a bootstrap estimate of a model's score may lie from the truth, from what the refits have shown."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.inference.jackknife import standard_error
from daskresample.intervals.expansion import Expansion, of_design, of_jackknife
from daskresample.intervals.mean_square import MeanSquare
from daskresample.intervals.of_rates import ENOUGH_EVENTS, rate_of
from daskresample.intervals.optimism import Noise
from daskresample.intervals.rates import Rate
from daskresample.intervals.spread import subsampled
from daskresample.intervals.stability import assumed_share
from daskresample.intervals.tails import dispersion
from daskresample.metrics import labels, regression
from daskresample.metrics.measure import Measure, Scored
from daskresample.metrics.smoothness import rests_on_quantile
from daskresample.schemes.deletions import Deletions
from daskresample.schemes.units import Units

# A mean over the 1 / e of the rows that a resample lacks varies about that of them all with e - 1 times its variance.
_OUT_OF_BAG = np.e - 1
_TEST_BLOCKS = 50
# Assumed of squared errors that were not kept: a little more than normal errors give.
_DISPERSION = 2.5


def of_losses(measure: Measure, losses: Array, weights: Array, units: Units) -> Noise | None:
    """The noise in a weighted mean of a loss per row."""
    masses = units.totals(weights / weights.sum()) if weights.any() else np.ones(1)
    if masses.max() > 1 - 1e-9 or not np.isfinite(losses).all():
        return None
    if getattr(measure.losses, "function", measure.losses) in (labels.hits, labels.misses):
        return Noise(rate=rate_of(losses, weights, units))
    shares = weights / weights.sum()
    left_out = -(units.totals(shares * (losses - shares @ losses)) / (1 - masses))[:, None]
    expansion = of_jackknife(left_out, units.sizes, units.sizes, masses if units.grouped else None).at(0)
    noise = Noise(float(standard_error(left_out, units.sizes)[0]), expansion._replace(inflation=1.0))
    if measure.losses is not regression.squared_errors:
        return noise
    freedom = of_design(units.sizes, masses if units.grouped else None).freedom
    skewness = 6 * float(np.nan_to_num(expansion.acceleration))
    return noise._replace(squares=MeanSquare(0.0, 0.0, freedom, skewness, dispersion(losses, weights)))


def with_overlap(noise: Noise, units: Units) -> Noise:
    """The noise of out-of-bag losses, which are correlated as those of k-fold are.

    A rate is left as it is: its trials count each row as one miss or hit, though it averages many.
    """
    return noise._replace(error=noise.error * math.sqrt(1 + assumed_share(units.count)))


def of_unseen_scores(measure: Measure, scores: Array, sample: Sample, units: Units) -> Noise | None:
    """The noise in a metric that is no mean of losses, from the refits' out-of-bag scores."""
    if len(scores := scores[np.isfinite(scores)]) < 2:
        return None
    expansion = of_design(units.sizes, units.totals(np.ones(units.n_rows)) if units.grouped else None)
    error = float(scores.std(ddof=1) / np.sqrt(_OUT_OF_BAG))
    if measure.score is regression.r2 and scores.max() < 1:  # On few rows it has a long tail that the whole lacks.
        logs = np.log1p(-scores)
        error = float(np.exp(logs.mean()) * logs.std(ddof=1) / np.sqrt(_OUT_OF_BAG))
    return _shaped(measure, float(scores.mean()), Noise(error, expansion._replace(inflation=1.0)), sample)


def of_test_scores(measure: Measure, score: Callable[[Array], float], test: Sample, seed: int) -> Noise | None:
    """The noise in such a metric on a test set, from a jackknife of blocks of its rows."""
    if measure.response == "label" and rests_on_quantile(measure, Scored(test.target, test.target)):
        spread = subsampled(lambda kept: score(np.flatnonzero(kept)), np.arange(test.n_rows))
        return Noise(spread.se, Expansion(spread.df))
    blocks = Deletions(Units(test.n_rows), seed, _TEST_BLOCKS)
    values = np.array([score(blocks.rows(i)) for i in range(blocks.n_draws)])
    if len(values := values[np.isfinite(values), None]) < 2:
        return None
    sizes = np.array([len(values)])
    expansion = of_jackknife(values, sizes, blocks.units.sizes).at(0)._replace(inflation=1.0)
    return _shaped(measure, float(values.mean()), Noise(float(standard_error(values, sizes)[0]), expansion), test)


def _shaped(measure: Measure, score: float, noise: Noise, sample: Sample) -> Noise:
    """A score from 0 to 1 counts as a rate with the same standard error; a perfect one, as of the rarest class.

    The RMSE has the shape of a mean square's root.
    """
    if measure.score is regression.rmse:
        skewness = 6 * float(np.nan_to_num(noise.expansion.acceleration or 0.0))
        return noise._replace(squares=MeanSquare(0.0, 0.0, noise.expansion.freedom, skewness, _DISPERSION, 0.5))
    if not measure.share or sample.target.ndim > 1:
        return noise
    rarest = float(np.unique(sample.target, return_counts=True)[1].min()) if measure.per_class else sample.n_rows / 2
    trials = score * (1 - score) / noise.error**2 if noise.error > 1e-12 and 0 < score < 1 else rarest
    if min(score, 1 - score) * trials < ENOUGH_EVENTS:  # A rare class may by chance hold no hard row.
        trials = min(trials, (3 if measure.ranks else 2) * rarest)
    freedom = noise.expansion.freedom if sample.groups is not None else np.inf
    return Noise(rate=Rate(score, trials, freedom))
