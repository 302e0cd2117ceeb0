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

    def __sub__(self, other: Spread) -> Spread:
        return Spread(self.deviations - other.deviations, min(self.df, other.df))


def clustered(totals: Array, weights: Array) -> Spread:
    """The spread of ``totals.sum() / weights.sum()`` over independent units, each with one total and one weight."""
    count, weight = int(np.count_nonzero(weights)), weights.sum()
    residuals = (totals - weights * (totals.sum() / weight)) / weight
    return Spread(residuals * np.sqrt(count / max(count - 1, 1)), count - 1)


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


def jackknifed(statistic: Callable[[Array], float], units: Array) -> Spread:
    """The spread of a statistic of the rows marked true, by leaving out each unit in turn (Tukey 1958).

    Many units are dealt into blocks that are left out together, so that the cost stays linear in the rows.
    """
    n_units = int(units.max()) + 1
    count = min(n_units, int(np.clip(_JACKKNIFE_ROWS // len(units), *_JACKKNIFE_BLOCKS)))
    if count < 2:
        return Spread(np.zeros(1), 0)
    blocks = (permutation(root_key(0, Purpose.CORRECTION), n_units) % count)[units]
    left_out = np.array([statistic(blocks != block) for block in range(count)])
    return Spread((left_out.mean() - left_out) * np.sqrt((count - 1) / count), count - 1)


def margin(se: float, df: float, level: float) -> float:
    """Half the width of Student's interval; of the normal one where ``df`` is infinite."""
    from scipy.special import stdtrit

    return float(-stdtrit(df, (1 - level) / 2) * se)


def two_sided_pvalue(difference: float, se: float, df: float) -> float:
    """The chance of a t statistic at least this far from 0."""
    from scipy.special import stdtr

    return float(2 * stdtr(df, -abs(difference) / se)) if se else float(difference == 0)
