"""Intervals and tests for the differences between models that were cross-validated on the same folds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from daskresample.core.rows import Array
from daskresample.inference.choice import ROUNDING
from daskresample.inference.multiplicity import CORRECTIONS
from daskresample.intervals import constants
from daskresample.intervals.evidence import ScoredFolds
from daskresample.intervals.shapes import student_quantile
from daskresample.intervals.spread import Spread, long_run
from daskresample.intervals.standard_errors import PUBLISHED, capped, independent_spread, published_spread

# With these corrections the intervals hold for all pairs at once, by Bonferroni's inequality.
SIMULTANEOUS = ("holm", "bonferroni")
LABELS = {
    "corrected_t": PUBLISHED["corrected_t"][2],
    "wald": "Wald's method over the held-out rows or groups",
    "paired_t": "the paired t of the folds",
    "diebold_mariano": "Diebold and Mariano's method, which allows for autocorrelation",
}


def default_test(models: Sequence[ScoredFolds]) -> str:
    """The name of the test that suits the design and the metric. One by folds needs every model's score on each."""
    evidence = models[0]
    if evidence.splits.time_ordered:
        return "diebold_mariano"
    if not all(each.has_fold_scores for each in models) or (evidence.one_round and evidence.losses is not None):
        return "wald"
    return "paired_t" if evidence.one_round else "corrected_t"


def spread_for(evidence: ScoredFolds, method: str) -> Spread:
    """One model's spread under a test. Only the corrected t's allows for the overlap of training sets."""
    if method != "corrected_t":
        return independent_spread(evidence, by_fold=method == "paired_t")
    spread = published_spread(evidence, method)
    return capped(spread, evidence) if evidence.grouped else spread


def added_for_overlap(evidence: ScoredFolds, test: str) -> float:
    """The share that the default test adds to a difference's variance. What two models share cancels, but not the
    overlap of training sets. The corrected t's own allowance suits regressors, and is too small for classifiers."""
    if evidence.splits.time_ordered or not evidence.several_fits:
        return 0.0
    repeated = test == "corrected_t"
    if evidence.held.classes is None:
        return 0.0 if repeated else constants.OVERLAP
    tested = evidence.fold_size / evidence.splits.n_rows
    own = 1 / (len(evidence.held.folds) * tested) + 1 / (1 - tested) if repeated else 1.0
    return max((1 + constants.OVERLAP_OF_CLASSIFIERS) / own - 1, 0.0)


def paired_tests(
    estimates: Array,
    drifts: Array,
    spreads: Mapping[int, Spread],
    pairs: Sequence[tuple[int, int]],
    level: float,
    correction: str,
    added: float | None,
) -> Array:
    """A row per pair: the difference, its interval's ends and its corrected p-value. NaN where a spread is missing.

    Args:
        drifts: How far each leave-one-out estimate lies from that by k-fold, if it was checked, and else 0.
        added: The share to add to each difference's variance, or ``None`` for the long-run variance of a series.
    """
    tested = [at for at, (a, b) in enumerate(pairs) if a in spreads and b in spreads]
    tail = (1 - level) / 2 / (max(len(tested), 1) if correction in SIMULTANEOUS else 1)
    table = np.full((len(pairs), 4), np.nan)
    for at in tested:
        a, b = pairs[at]
        spread = spreads[a] - spreads[b]
        spread = long_run(spread) if added is None else spread.widened(added)
        table[at] = _t_test(estimates[a], estimates[b], np.hypot(spread.se, drifts[a] - drifts[b]), spread.df, tail)
    table[tested, 3] = CORRECTIONS[correction](table[tested, 3])
    return table


def _t_test(first: float, second: float, error: float, freedom: float, tail: float) -> list[float]:
    from scipy.special import stdtr

    rounding = ROUNDING * max(abs(first), abs(second))
    difference, se = (value if abs(value) > rounding else 0.0 for value in (first - second, error))
    half = student_quantile(freedom, tail) * se
    pvalue = 2 * stdtr(freedom, -abs(difference) / se) if se else float(difference == 0)
    return [difference, difference - half, difference + half, pvalue]
