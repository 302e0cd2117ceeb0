"""Scores held-out probabilities at many thresholds, on the rows themselves and on resamples of them.

A metric of labels depends only on the confusion table, so that is all that is counted. A table's last axis holds the
true negatives, false positives, false negatives and true positives.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from daskresample.core.rows import Array
from daskresample.inference.bias_correction import RESAMPLES, resample_counts
from daskresample.inference.choice import as_losses, choose
from daskresample.metrics.labels import ClassTotals
from daskresample.metrics.measure import Measure, Scored, mean_of
from daskresample.metrics.one_class import for_class, recoded

_CELLS = Scored(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), None, np.arange(2))
_COUNTS_AT_ONCE, _COUNTS_IN_ALL = 1 << 21, 1 << 25
# A user's function is called for each table, so it gets fewer resamples, of the thresholds that did best.
_FEW_RESAMPLES, _FEW_THRESHOLDS = 100, 30


@dataclass(frozen=True)
class CellCosts:
    """Each row's cost, from that of each cell of the confusion table."""

    costs: tuple[float, ...]

    def __call__(self, rows: Scored) -> Array:
        return np.asarray(np.array(self.costs)[2 * rows.y + rows.prediction])


class Thresholds:
    """One measure of some predictions, at each threshold that is worth trying.

    Args:
        measure: A measure with any threshold.
        units: Each prediction's row or group, numbered from 0.
        times: How often a row was held out, on average. A total of costs counts each row once.

    Attributes:
        values: The thresholds, from the lowest up.
        scores: The pooled score at each.
    """

    def __init__(self, measure: Measure, rows: Scored, units: Array, times: float) -> None:
        assert rows.classes is not None
        probabilities = rows.prediction[:, rows.classes.tolist().index(measure.positive)]
        self._positive, (self._plain, coded) = measure.positive, recoded(measure, rows)
        self.values = _worth_trying(probabilities)
        cells = np.searchsorted(self.values, probabilities, "right") * 2 + coded.y
        shape = 2 * len(self.values) + 2, units.max() + 1
        self._by_unit = sparse.csr_array((rows.weights_or_ones, (cells, units)), shape)
        tables = self._tables(np.ones((1, self._by_unit.shape[1])))[0]
        self._calls = self._plain.losses is None and self._plain.sums != "class totals"
        if self._calls and (costs := self._costs(tables, times)):
            self._plain = mean_of(measure.name, measure.best, costs, has_weights=measure.has_weights)
            self._calls = False
        self.scores = self._score(tables)

    def at(self, threshold: float) -> Measure:
        """The measure at one threshold."""
        return for_class(self._plain, self._positive, threshold)

    def winners(self, scores: Array) -> Array:
        """The position of the best along the last axis, or -1 where none has a score."""
        return choose(as_losses(scores, self._plain.best), np.zeros(scores.shape[-1]))

    def out_of_bag(self, seed: int) -> Array:
        """The score of each resample's best threshold on the units that it left out; NaN where undefined."""
        n_units, tried = self._by_unit.shape[1], np.arange(len(self.values))
        count = int(np.clip(_COUNTS_IN_ALL // n_units, _FEW_RESAMPLES, RESAMPLES))
        if self._calls:
            count = _FEW_RESAMPLES
            tried = np.sort(np.argsort(as_losses(self.scores, self._plain.best))[:_FEW_THRESHOLDS])
        step, found = max(1, _COUNTS_AT_ONCE // n_units), []
        for start in range(0, count, step):
            counts = resample_counts(seed, n_units, range(start, min(count, start + step)))
            winners = self.winners(self._score(self._tables(counts)[:, tried]))
            left_out = self._tables(counts == 0)[np.arange(len(counts)), tried[winners]]
            found.append(np.where(winners >= 0, self._score(left_out), np.nan))
        return np.concatenate(found)

    def _tables(self, counts: Array) -> Array:
        """The table of each row of counts, at each threshold."""
        levels = (self._by_unit @ counts.T.astype(float)).T.reshape(len(counts), -1, 2)
        under, over = levels[:, :-1].cumsum(axis=1), levels[:, :0:-1].cumsum(axis=1)[:, ::-1]
        return np.stack([under, over], axis=-1).reshape(len(counts), -1, 4)

    def _score(self, tables: Array) -> Array:
        measure = self._plain
        if self._calls:
            return np.asarray(np.apply_along_axis(self._caller(), -1, tables))
        with np.errstate(invalid="ignore", divide="ignore"):
            if measure.losses is not None:
                return np.asarray(tables @ measure.losses(_CELLS) / tables.sum(axis=-1))
            square = tables.reshape(*tables.shape[:-1], 2, 2)
            scores = measure.formula(ClassTotals(tables[..., ::3], square.sum(axis=-1), square.sum(axis=-2), 1))
        return np.where(square.sum(axis=-1).all(axis=-1), scores, np.nan)

    def _caller(self) -> Callable[[Array], float]:
        """The user's function on rows that have a given table. It is called once for equal tables."""

        @cache
        def score(*table: Any) -> float:
            if self._plain.has_weights:
                rows = _CELLS._replace(weights=np.array(table)).take(np.flatnonzero(table))
            else:
                rows = _CELLS.take(np.repeat(np.arange(4), np.rint(table).astype(np.intp)))
            try:
                with np.errstate(invalid="ignore", divide="ignore"):
                    return self._plain.score(rows) if len(np.unique(rows.y)) == 2 else np.nan
            except ZeroDivisionError:
                return np.nan

        return lambda table: score(*table.tolist())

    def _costs(self, tables: Array, times: float) -> CellCosts | None:
        """The cost of each cell, if the user's function is the mean or the total of such costs."""
        score, small = self._caller(), 1 + 3 * np.eye(4)
        others = np.vstack([tables[:: 1 + len(tables) // 8], 2 * small[:1]])
        probed, found = (np.array([score(table) for table in some]) for some in (small, others))
        costs, known = np.linalg.solve(small, probed), np.isfinite(found)
        for scales, scale in ((1, tables[0].sum() / times), (7 / others.sum(axis=1), 7)):
            if np.allclose((others @ costs * scales)[known], found[known], 1e-9, 1e-12 * np.abs(costs).max()):
                if not costs.any():
                    raise ValueError(
                        f"{self._plain.name} must tell right labels from wrong ones. Got 0 for any. At a threshold it "
                        f"gets 1 for the class {self._positive!r} and 0 for the others, so compare with 1 and 0."
                    )
                return CellCosts(
                    tuple((np.where(np.abs(costs) > 1e-12 * np.abs(costs).max(), costs, 0) * scale).tolist())
                )
        once, twice = score(others[len(others) // 2]), score(2 * others[len(others) // 2])
        if abs(twice - once) > 0.05 * abs(once):
            raise ValueError(
                f"{self._plain.name} must be a total of costs, or not depend on the number of rows. Got {once:.4g}, "
                f"and {twice:.4g} with each row twice. Write it for shares of the rows."
            )
        return None


def _worth_trying(probabilities: Array) -> Array:
    """Each hundredth, and the probabilities' percentiles. Of those that give the same labels, the middle one."""
    percentiles = np.quantile(probabilities, np.linspace(0, 1, 101))
    rounded = [float(f"{p:.2g}") if p < 0.5 else 1 - float(f"{1 - p:.2g}") for p in percentiles]
    every = np.unique(np.round([*np.arange(1, 100) / 100, *rounded], 12))
    every = every[(every > 0) & (every < 1)]
    _, firsts, sizes = np.unique(np.searchsorted(np.sort(probabilities), every), return_index=True, return_counts=True)
    return np.asarray(every[firsts + sizes // 2])
