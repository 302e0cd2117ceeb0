"""Standard errors of means and of other statistics, with their degrees of freedom."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, permutation, root_key
from daskresample.intervals import constants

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

    @property
    def skewness(self) -> float:
        """The estimate's skewness, as its deviations show it. It lies between -1 and 1."""
        scaled = self.deviations / (self.se or 1)
        return float((scaled * scaled) @ scaled)

    def widened(self, share: float) -> Spread:
        """The spread with this share added to its variance."""
        return Spread(self.deviations * np.sqrt(1 + share), self.df)

    def __sub__(self, other: Spread) -> Spread:
        return Spread(self.deviations - other.deviations, min(self.df, other.df))


def effective_count(weights: Array) -> float:
    """How many units of equal weight would give a mean the same variance (Kish 1965, "Survey sampling")."""
    return float(weights.sum() ** 2 / (weights @ weights))


def design_freedom(weights: Array) -> float:
    """The degrees of freedom that units of these weights can give a variance."""
    return max(effective_count(weights) - 1, 1.0) if np.count_nonzero(weights) > 1 else 0.0


def clustered(totals: Array, weights: Array) -> Spread:
    """The spread of ``totals.sum() / weights.sum()`` over independent units, each with one total and one weight."""
    count, weight = int(np.count_nonzero(weights)), weights.sum()
    residuals = (totals - weights * (totals.sum() / weight)) / weight
    return Spread(residuals * np.sqrt(count / max(count - 1, 1)), count - 1)


def few_clusters(totals: Array, weights: Array) -> Spread:
    """The same spread, corrected for units that are few or unequal. For equal weights it is that of ``clustered``.

    A unit with a share w of the weight pulls the mean towards itself, so its residual is divided by ``sqrt(1 - w)``
    (Bell and McCaffrey 2002).
    """
    if np.count_nonzero(weights) < 2:
        return Spread(np.zeros(len(weights)), 0)
    shares = weights / weights.sum()
    return Spread((totals - shares * totals.sum()) / weights.sum() / np.sqrt(1 - shares), design_freedom(weights))


def long_run(series: Spread) -> Spread:
    """The spread of a mean whose deviations are in time order, and may be autocorrelated."""
    if series.df < 1 or not 0 < series.se < np.inf:
        return series
    variance, freedom = long_run_variance(series.deviations[:, None] / series.se)
    return Spread(series.deviations * np.sqrt((len(series.deviations) - 1) * variance[0]), freedom)


def long_run_variance(centred: Array) -> tuple[Array, int]:
    """For each column of a centred series, its length times the variance of its mean; and the degrees of freedom.

    It is the mean square of the lowest cosine coefficients, which has exactly that many degrees of freedom (Lazarus,
    Lewis, Stock and Watson 2018), after prewhitening by a first-order autoregression (Andrews and Monahan 1992).
    """
    from scipy.fft import dct

    n = len(centred)
    freedom = max(
        1, min(n - 1, max(constants.LEAST_LONG_RUN_FREEDOM, round(constants.LONG_RUN_FREEDOM * n ** (2 / 3))))
    )
    rho = (centred[1:] * centred[:-1]).sum(axis=0) / (centred**2).sum(axis=0)
    rho = np.clip(rho + (1 + 4 * rho) / n, -0.97, 0.97)  # Kendall's correction of its bias.
    cosines = np.cos(np.pi * np.arange(1, freedom + 1) / n)[:, None]
    power = dct(centred, norm="ortho", axis=0)[1 : freedom + 1] ** 2
    return (power * (1 + rho**2 - 2 * rho * cosines)).mean(axis=0) / (1 - rho) ** 2, freedom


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


def jackknifed(statistic: Callable[[Array], float], units: Array, in_order: bool = False, most: int = 200) -> Spread:
    """The spread of a statistic of the rows marked true, by leaving out each unit in turn (Tukey 1958).

    Many units are dealt into blocks that are left out together, so that the cost stays linear in the rows.
    There are at ``most`` so many blocks, and with ``in_order`` they are of consecutive units.
    """
    n_units = int(units.max()) + 1
    count = min(n_units, _affordable_calls(units), most)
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
