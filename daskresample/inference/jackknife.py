"""What follows from leave-one-out values: a row per unit left out, a column per number, strata in runs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array


class LeftOut(NamedTuple):
    """Leave-one-out values, and how many consecutive ones each stratum has."""

    values: Array
    sizes: Array


def standard_error(values: Array, sizes: Array) -> Array:
    """The jackknife standard error. ``sizes`` are the strata's."""
    return np.asarray(np.sqrt(_shrinkage(sizes) @ _deviations(values, sizes) ** 2))


def bias(estimate: Array, values: Array, sizes: Array) -> Array:
    """The jackknife estimate of bias: (n - 1) times the mean distance from the estimate, summed over the strata."""
    return np.asarray(_shrinkage(sizes) @ (values - estimate))


def acceleration(values: Array, sizes: Array) -> Array:
    """BCa's acceleration; NaN where a value is undefined, or all are equal up to rounding."""
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = (scaled := influence(values, sizes)) ** 2
        return np.asarray((squares * scaled).sum(axis=0) / (6 * squares.sum(axis=0) ** 1.5))


def influence(values: Array, sizes: Array) -> Array:
    """Each unit's influence as a share of the largest; NaN where the acceleration is."""
    with np.errstate(divide="ignore", invalid="ignore"):
        found = _deviations(values, sizes) * _shrinkage(sizes)[:, None]
        largest = np.abs(found).max(axis=0)
        return np.asarray(
            found / np.where(largest > 4e-16 * np.abs(np.nan_to_num(values)).max(axis=0), largest, np.nan)
        )


def _shrinkage(sizes: Array) -> Array:
    return np.repeat(1 - 1 / sizes, sizes)


def _deviations(values: Array, sizes: Array) -> Array:
    """Each value's distance below its stratum's mean. The only unit of a stratum is never really left out."""
    starts = np.cumsum(sizes) - sizes
    values = values - np.repeat(values[starts], sizes, axis=0)
    values[starts[sizes == 1]] = 0
    return np.repeat(np.add.reduceat(values, starts) / sizes[:, None], sizes, axis=0) - values
