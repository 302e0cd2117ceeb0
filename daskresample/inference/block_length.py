"""The block length of Politis and White (2004), with the correction of Patton, Politis and White (2009)."""

from __future__ import annotations

import math

import numpy as np

from daskresample.core.rows import Array


def block_length(series: Array, stationary: bool) -> float:
    """The length that minimises the squared error of the bootstrap's variance of a mean. At least 1."""
    n = len(series)
    quiet = max(5, int(math.log10(n)))
    widest = min(math.ceil(math.sqrt(n)) + quiet, n - 1)
    if not np.ptp(series):
        return 1.0
    padded = 1 << (n + widest).bit_length()
    power = np.abs(np.fft.rfft((series - series.mean()) / np.ptp(series), padded)) ** 2
    covariances = np.fft.irfft(power, padded)[: widest + 1]
    window = min(2 * _first_quiet_lag(covariances / covariances[0], n, quiet), widest)
    lags = np.arange(1, window + 1)
    tapered = np.minimum(1, 2 * (1 - lags / window)) * covariances[lags]
    bias, spectrum = 2 * lags @ tapered, covariances[0] + 2 * tapered.sum()
    longest = math.ceil(min(3 * math.sqrt(n), n / 3))
    if not spectrum:
        return float(longest)
    best = (2 * n * (bias / spectrum) ** 2 / (2 if stationary else 4 / 3)) ** (1 / 3)
    return float(np.clip(best, 1, longest))


def _first_quiet_lag(correlations: Array, n: int, quiet: int) -> int:
    """The first lag that starts a run of ``quiet`` insignificant autocorrelations."""
    small = np.abs(correlations) < 2 * math.sqrt(math.log10(n) / n)
    return next((lag for lag in range(1, len(small) - quiet) if small[lag : lag + quiet].all()), len(small))
