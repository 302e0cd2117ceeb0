"""Standard errors of cross-validated scores, and Student's intervals and tests from them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, permutation, root_key

_JACKKNIFE_ROWS = 2_000_000
_JACKKNIFE_BLOCKS = (20, 200)


@dataclass(frozen=True, eq=False)
class Spread:
    """How much an estimate varies.

    Attributes:
        deviations: Their squares add up to its variance. They are linear in the scores, so those of a paired
            difference are the differences of two models' deviations.
        df: The degrees of freedom of that variance.
    """

    deviations: Array
    df: float

    @property
    def se(self) -> float:
        return float(np.sqrt(self.deviations @ self.deviations))

    def widened(self, share: float) -> Spread:
        """The spread with this share added to its variance."""
        return Spread(self.deviations * np.sqrt(1 + share), self.df)

    def __sub__(self, other: Spread) -> Spread:
        return Spread(self.deviations - other.deviations, min(self.df, other.df))


def effective_count(weights: Array) -> float:
    """How many units of equal weight would give a mean the same variance (Kish 1965, "Survey sampling")."""
    return float(weights.sum() ** 2 / (weights @ weights))


def clustered(totals: Array, weights: Array) -> Spread:
    """The spread of ``totals.sum() / weights.sum()`` over independent units, each with one total and one weight."""
    count, weight = int(np.count_nonzero(weights)), weights.sum()
    residuals = (totals - weights * (totals.sum() / weight)) / weight
    return Spread(residuals * np.sqrt(count / max(count - 1, 1)), count - 1)


def few_clusters(totals: Array, weights: Array) -> Spread:
    """The same spread, corrected for units that are few or unequal. For equal weights it is that of ``clustered``.

    A unit with a share w of the weight pulls the mean towards itself, so its residual is divided by ``sqrt(1 - w)``.
    The degrees of freedom are Satterthwaite's for units whose means vary alike, ``(Σw²)² / Σw⁴ - 1`` (after Bell and
    McCaffrey 2002, "Bias reduction in standard errors for linear regression with multi-stage samples").
    """
    if np.count_nonzero(weights) < 2:
        return Spread(np.zeros(len(weights)), 0)
    shares = weights / weights.sum()
    residuals, squares = (totals - shares * totals.sum()) / weights.sum(), shares * shares
    return Spread(residuals / np.sqrt(1 - shares), max(effective_count(squares) - 1, 1.0))


def long_run(series: Spread) -> Spread:
    """The spread of a mean whose deviations are in time order, and may be autocorrelated.

    The variance is the mean square of their first ``0.4 T^(2/3)`` cosine transforms, which is also its degrees of
    freedom (Lazarus, Lewis, Stock and Watson 2018, "HAR inference: recommendations for practice"). A persistent
    series gets fewer: as many as keep the bias under a tenth for a first-order autoregression.
    """
    from scipy.fft import dct

    values, length = series.deviations, len(series.deviations)
    if series.df < 1 or not np.isfinite(series.se):
        return series
    lag = float(values[1:] @ values[:-1]) / series.se**2 if series.se else 0.0
    unbiased = np.sqrt(0.3) / np.pi * length * (1 - lag) / np.sqrt(lag) if lag > 0 else np.inf
    count = min(max(int(min(0.4 * length ** (2 / 3), unbiased)), 2), length - 1)
    return Spread(dct(values, norm="ortho")[1 : count + 1] * np.sqrt((length - 1) / count), count)


def corrected(scores: Array, weights: Array, test_to_train: float) -> Spread:
    """The spread of the mean of overlapping folds' scores.

    The variance of the scores is multiplied by ``1 / folds + test_to_train``, where independent folds would
    need the first term only (Nadeau and Bengio 2003, "Inference for the generalization error").
    """
    plain = clustered(scores * weights, weights)
    return Spread(plain.deviations * np.sqrt(1 + (plain.df + 1) * test_to_train), plain.df)


def over_pairs(scores: Array, weights: Array, units: Array) -> Spread:
    """The spread of a mean over pairs, by what each row adds to all of its pairs (DeLong and others 1988).

    Args:
        units: The two rows of each pair, one after the other, numbered from 0.
    """
    by_pair = clustered(scores * weights, weights)
    by_row = np.bincount(units, np.repeat(by_pair.deviations, 2))
    return Spread(by_row, min(len(by_row) - 2, by_pair.df))


def over_some_pairs(scores: Array, weights: Array, units: Array) -> Spread:
    """The same spread where a row is in few pairs. Each pair's own noise is then large, and counts in both its rows.

    So it is taken off once, as in two-way clustering (Cameron, Gelbart and Miller 2011), but no more than half.
    """
    both, own = over_pairs(scores, weights, units), clustered(scores * weights, weights).se
    return both.widened(-min((own / both.se) ** 2, 0.5)) if both.se else both


def jackknifed(statistic: Callable[[Array], float], units: Array, in_order: bool = False) -> Spread:
    """The spread of a statistic of the rows marked true, by leaving out each unit in turn (Tukey 1958).

    Many units are dealt into blocks that are left out together, so that the cost stays linear in the rows.
    With ``in_order`` the blocks are of consecutive units.
    """
    n_units = int(units.max()) + 1
    count = min(n_units, _affordable_calls(units))
    if count < 2:
        return Spread(np.zeros(1), 0)
    if in_order:
        blocks = units * count // n_units
    else:
        blocks = (permutation(root_key(0, Purpose.CORRECTION), n_units) % count)[units]
    left_out = np.array([statistic(blocks != block) for block in range(count)])
    return Spread((left_out.mean() - left_out) * np.sqrt((count - 1) / count), count - 1)


def subsampled(statistic: Callable[[Array], float], units: Array) -> Spread:
    """The same spread by leaving out a third of the units at a time, which serves a quantile (Shao and Wu 1989)."""
    n_units = int(units.max()) + 1
    if not (left_out := round(n_units / 3)):
        return Spread(np.zeros(1), 0)
    count = _affordable_calls(units)
    orders = (permutation(root_key(draw, Purpose.CORRECTION), n_units) for draw in range(count))
    values = np.array([statistic((order >= left_out)[units]) for order in orders])
    # A quantile's variance rests on the units that lie near it, which are about the root of their number.
    df = min(count - 1, n_units - 1, 2 * np.sqrt(n_units))
    return Spread((values.mean() - values) * np.sqrt((n_units / left_out - 1) / (count - 1)), float(df))


def _affordable_calls(units: Array) -> int:
    return int(np.clip(_JACKKNIFE_ROWS // len(units), *_JACKKNIFE_BLOCKS))


def margin(se: float, df: float, level: float) -> float:
    """Half the width of Student's interval; of the normal one where ``df`` is infinite."""
    from scipy.special import stdtrit

    return float(-stdtrit(df, (1 - level) / 2) * se)


def two_sided_pvalue(difference: float, se: float, df: float) -> float:
    """The chance of a t statistic at least this far from 0."""
    from scipy.special import stdtr

    return float(2 * stdtr(df, -abs(difference) / se)) if se else float(difference == 0)
