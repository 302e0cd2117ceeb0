"""The conservative Z of Nadeau and Bengio (2003), "Inference for the generalization error"."""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array


def conservative_z(means: Array) -> tuple[float, float]:
    """The estimate and its standard error, from the whole sample's mean score followed by those of pairs of halves.

    Halves share no rows, so ``mean((a - b) ** 2) / 2`` is the variance of an estimate, though from half the data.
    """
    gaps = means[1::2] - means[2::2]
    gaps = gaps[~np.isnan(gaps)]
    return float(means[0]), float(np.sqrt(np.mean(gaps**2) / 2)) if len(gaps) else np.nan
