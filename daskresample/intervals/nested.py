"""The error of a cross-validated score, by nested cross-validation.

From Bates, Hastie and Tibshirani (2024), "Cross-validation: what does it estimate and how well does it do it?",
with sums over groups or weighted rows in place of their rows.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from daskresample.core.rows import Array
from daskresample.intervals.spread import clustered


class Repeat(NamedTuple):
    """One partition of the units into folds.

    Attributes:
        totals: Each unit's weighted loss (columns) by the fit that lacked its own fold and fold ``j`` (rows).
        folds: Each unit's own fold.
    """

    totals: Array
    folds: Array

    @classmethod
    def of(cls, pairs: Sequence[tuple[int, int]], draws: Sequence[tuple[Array, Array]], units: Array) -> Repeat:
        """Sort losses by the other fold that their fit lacked, and add them up by unit.

        Args:
            pairs: The two folds that each fit lacked, which for an outer fit are the same.
            draws: Each fit's held-out rows, and their weighted losses.
        """
        folds = np.empty(int(units.max()) + 1, dtype=np.intp)
        for (first, second), (rows, _) in zip(pairs, draws, strict=True):
            if first == second:
                folds[units[rows]] = first
        totals = np.zeros((max(map(max, pairs)) + 1, len(folds)))
        for pair, (rows, losses) in zip(pairs, draws, strict=True):
            np.add.at(totals, (sum(pair) - folds[units[rows]], units[rows]), losses)
        return cls(totals, folds)


def nested_error(repeats: Iterable[Repeat], weights: Array) -> tuple[float, float]:
    """The bias-corrected mean loss, and the root of its mean squared error as an estimate of the fitted model's."""
    terms, k = [], 0
    for totals, folds in repeats:
        k = len(totals)
        terms += [_terms(totals[j], weights, folds == j) for j in range(k)]
    inner, outer, excess, naive, shares = np.array(terms).T
    used = (shares > 0) & (shares < 1)
    nested, plain = np.average(inner[used], weights=1 - shares[used]), np.average(outer[used], weights=shares[used])
    bias = (1 + (k - 2) / k) * (nested - plain)
    # The inner means have (k - 1) / k of the units, so their variances are scaled to the whole sample. The
    # result lies between the variance of independent losses and that of folds which all repeat each other.
    independent, error = (values[used].mean() * (k - 1) / k for values in (naive, excess))
    return float(nested - bias), float(np.sqrt(np.clip(error, independent, k * independent)))


def _terms(totals: Array, weights: Array, own: Array) -> tuple[float, ...]:
    """For one outer fold: the inner and outer mean losses, their squared gap less the outer mean's variance,
    the inner mean's variance were its losses independent, and the fold's share of the weight."""
    with np.errstate(invalid="ignore"):
        inner, outer = (totals[side].sum() / weights[side].sum() for side in (~own, own))
        naive, noise = (clustered(totals[side], weights[side]).se ** 2 for side in (~own, own))
    return inner, outer, (inner - outer) ** 2 - noise, naive, weights[own].sum() / weights.sum()


def conservative_z(means: Array) -> tuple[float, float]:
    """The estimate and its standard error, from the whole sample's mean score followed by those of pairs of halves.

    Halves share no rows, so ``mean((a - b) ** 2) / 2`` is the variance of an estimate, though from half the data.
    """
    gaps = means[1::2] - means[2::2]
    gaps = gaps[~np.isnan(gaps)]
    return float(means[0]), float(np.sqrt(np.mean(gaps**2) / 2)) if len(gaps) else np.nan
