"""The shapes of the intervals of ``bootstrap_validate``, from the out-of-bag rows and from any test set."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.validate import SIDES, ApparentScores, FittedOn
from daskresample.inference.jackknife import standard_error
from daskresample.intervals import constants
from daskresample.intervals.expansion import of_design, of_jackknife
from daskresample.intervals.of_rates import rate_of
from daskresample.intervals.rates import Rate
from daskresample.intervals.shapes import Abc, Shape, SkewedT, dispersion
from daskresample.intervals.spread import jackknifed, subsampled
from daskresample.metrics.at_time import influences, rarest_units
from daskresample.metrics.measure import Measure
from daskresample.metrics.smoothness import rests_on_quantile
from daskresample.schemes.units import Units

# A mean over the 1 / e of the rows that a resample lacks varies about that of them all with e - 1 times its variance.
OUT_OF_BAG_VARIANCE = np.e - 1
_TEST_BLOCKS = 50


class ValidationShapes(NamedTuple):
    """One metric's intervals: that of an estimate from the training data, and that of the score on a test set."""

    own: Shape | None
    test: Shape | None = None


def validation_shapes(fit: ApparentScores, merged: Partial, units: Units) -> Iterator[ValidationShapes]:
    """The shapes of each metric, from the refits' merged scores and from the fit on all the data."""
    sample, losses = fit.sample, iter(merged.get("oob losses", ()))
    test = sample.test if sample.test is not None and sample.test.n_rows > 1 else None
    scorer = test and fit.scorer(test)
    overlap = constants.MOST_OVERLAP if units.count < constants.RARE_CLASS else constants.OVERLAP
    for at, measure in enumerate(fit.validate.measures):
        if measure.losses is None:
            own = _of_unseen_scores(measure, merged["scores"][:, SIDES.index("oob"), at], sample, units)
        else:
            times = merged["oob times"]
            counted = (times > 0) * (1.0 if sample.weights is None else sample.weights)
            by_row = influences(measure, next(losses) / np.maximum(times, 1), sample.target, counted)
            own = _of_losses(measure, by_row, counted, units, overlap)
        if not (test and scorer):
            yield ValidationShapes(own)
        elif measure.losses is None:
            yield ValidationShapes(own, _of_test_scores(measure, scorer, test))
        else:
            weights = np.ones(test.n_rows) if test.weights is None else test.weights
            on_test = influences(measure, measure.losses(scorer.scored(measure)), test.target, weights)
            yield ValidationShapes(own, _of_losses(measure, on_test, weights, Units(test.n_rows)))


def _of_losses(measure: Measure, losses: Array, weights: Array, units: Units, overlap: float = 0.0) -> Shape | None:
    """The shape for a weighted mean of a loss per row, with the share ``overlap`` added to its variance.

    A rate needs none added: its trials count each row as one miss or hit, though it averages many.
    """
    masses = units.totals(weights / weights.sum()) if weights.any() else np.ones(1)
    if masses.max() > 1 - 1e-9 or not np.isfinite(losses).all():
        return None
    if measure.kind in ("accuracy", "error_rate"):
        return rate_of(measure.sign * losses, weights, units).signed(measure.sign)
    shares, unequal = weights / weights.sum(), masses if units.grouped else None
    mean = float(shares @ losses)
    left_out = -(units.totals(shares * (losses - mean)) / (1 - masses))[:, None]
    error = float(standard_error(left_out, units.sizes)[0] * np.sqrt(1 + overlap))
    freedom, _, acceleration = of_jackknife(left_out, units.sizes, units.sizes, unequal).at(0)
    if measure.kind != "mse":
        return Abc(mean, error, freedom, acceleration)
    skewness = 6 * float(np.nan_to_num(acceleration))
    return SkewedT(mean, error, of_design(units.sizes, unequal).freedom, skewness, 0.0, dispersion(losses, weights))


def _of_unseen_scores(measure: Measure, scores: Array, sample: Sample, units: Units) -> Shape | None:
    """The shape for a metric that is no mean of losses, from the refits' out-of-bag scores."""
    if len(scores := scores[np.isfinite(scores)]) < 2:
        return None
    freedom = of_design(units.sizes, units.totals(np.ones(units.n_rows)) if units.grouped else None).freedom
    deviation = scores.std(ddof=1) * np.sqrt(1 + constants.OVERLAP if measure.ranks else 1)
    if measure.kind == "r2" and scores.max() < 1:  # On few rows it has a long tail that the whole lacks.
        logs = np.log1p(-scores)
        deviation = np.exp(logs.mean()) * logs.std(ddof=1)
    error = float(deviation / np.sqrt(OUT_OF_BAG_VARIANCE))
    return _for_metric(measure, Abc(float(scores.mean()), error, freedom), sample)


def _of_test_scores(measure: Measure, scorer: FittedOn, test: Sample) -> Shape | None:
    """The shape for such a metric on a test set, from a jackknife of blocks of its rows."""
    rows, score = np.arange(test.n_rows), partial(scorer.score, measure)
    if measure.response == "label" and rests_on_quantile(measure, scorer.scored(measure)):
        spread = subsampled(lambda kept: score(rows[kept]), rows)
        return Abc(score(rows), spread.se, spread.df)
    spread = jackknifed(lambda kept: score(rows[kept]), rows, most=_TEST_BLOCKS)
    if not np.isfinite(spread.se):
        return None
    blocks = np.array([len(spread.deviations)])
    freedom, _, acceleration = of_jackknife(-spread.deviations[:, None], blocks, blocks).at(0)
    return _for_metric(measure, Abc(score(rows), spread.se, freedom, acceleration), test)


def _for_metric(measure: Measure, plain: Abc, sample: Sample) -> Shape:
    """The RMSE gets the shape of a mean square's root, and a share that of a rate with the same standard error."""
    score, error = plain.value, plain.error
    if measure.kind == "rmse":
        # The squared errors were not kept. Those of normal errors have a dispersion of 2.
        return SkewedT(score, error, plain.freedom, 6 * float(np.nan_to_num(plain.acceleration)), 0.0, 2.0, root=True)
    if not measure.share or sample.target.ndim > 1:
        return plain
    rows = np.arange(sample.n_rows) if sample.weights is None else np.flatnonzero(sample.weights)
    y, units = sample.target[rows], rows if sample.groups is None else sample.groups[rows]
    rarest = len(np.unique(units)) / 2
    if measure.time is not None:
        rarest = max(rarest_units(y, measure.time, units), 1)
    elif measure.per_class:
        rarest = min(len(np.unique(units[y == label])) for label in np.unique(y))
    rate = Rate(score, score * (1 - score) / error**2 if error > 1e-12 and 0 < score < 1 else rarest)
    if min(score, 1 - score) * rate.trials < constants.ENOUGH_EVENTS:  # A rare class may by chance hold no hard row.
        rate = replace(rate, trials=min(rate.trials, (3 if measure.ranks else 2) * rarest))
    return rate if sample.groups is None else replace(rate, freedom=plain.freedom)
