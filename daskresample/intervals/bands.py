"""Bands that hold for all the numbers of a statistic at once."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from daskresample.core.rows import Array


def simultaneous_tail(replicates: Array, level: float) -> float:
    """The tail at which each number's own interval must be read for all of them to hold together.

    It is the normal tail of the sup-t critical value: the quantile of each replicate's largest distance from the
    mean, in standard errors (Montiel Olea and Plagborg-Møller 2019). It lies between Bonferroni's and one number's.
    """
    values, alone = np.ma.masked_invalid(replicates), (1 - level) / 2
    spreads = values.std(axis=0, ddof=1).filled(0)
    varying = spreads > 1e-12 * np.abs(values).max(axis=0).filled(0)
    if not varying.any():
        return alone
    distances = np.abs(values - values.mean(axis=0))[:, varying].filled(0) / spreads[varying]
    critical = float(np.quantile(distances.max(axis=1), level))
    return float(np.clip(NormalDist().cdf(-critical), alone / varying.sum(), alone))
