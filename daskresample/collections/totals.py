"""Every replicate's Poisson-weighted totals over one partition, and how partitions add up.

A partial has ``rows``, a count per sample, and ``totals``: a row for the data themselves, then one per draw.
A built-in adds the ``centre`` that its totals are about, and ``from_sums`` the ``levels`` of ``by``.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from daskresample.collections.rows import read_ids, read_weights
from daskresample.collections.summaries import with_weight
from daskresample.core.plan import Batch, Evaluator, Partial, Piece
from daskresample.core.rows import Array
from daskresample.schemes.poisson import in_sample
from daskresample.shortcuts.kernels.totals import poisson_totals
from daskresample.statistics.builtin import as_numbers
from daskresample.statistics.moments import OfTotals
from daskresample.statistics.sums import FromSums

MAX_TOTALS = 20_000_000


@dataclass(frozen=True)
class PartitionTotals(Evaluator):
    """Reads partitions whose tables are ``groups``, ``weights`` and, under any other names, the data.

    Attributes:
        samples: How many independent samples there are.
        compiling: Whether compiled kernels may be used.
    """

    statistic: OfTotals | FromSums
    seed: int
    n_draws: int
    samples: int
    compiling: bool
    threaded = True

    def evaluate(self, data: Piece, scheme: Any, batch: Batch) -> Partial:
        parts = [table for name, table in data.tables.items() if name not in ("groups", "weights")]
        columns, about = self._columns(parts, read_weights(data), data.sample)
        self._check_size(columns.shape[1])
        ids = in_sample(read_ids(data), data.sample, "groups" in data.tables)
        resampled = poisson_totals(self.seed, range(self.n_draws), ids, columns, None if self.compiling else 0)
        rows = data.n_rows * (np.arange(self.samples) == data.sample)
        return {**about, "rows": rows, "totals": np.vstack([columns.sum(axis=0), resampled])}

    def merge(self, partials: Sequence[Partial]) -> Partial:
        """Add partials, once they are about one centre or over the same levels."""
        parts = [part for part in partials if part]
        if not parts:
            return {}
        merged = {**parts[0], "rows": np.sum([part["rows"] for part in parts], axis=0)}
        if isinstance(self.statistic, OfTotals):
            centre = max(parts, key=lambda part: part["totals"][0, 0])["centre"]  # A light part's may be an outlier.
            moved = (self.statistic.recentred(part["totals"], part["centre"] - centre) for part in parts)
            return {**merged, "centre": centre, "totals": reduce(np.add, moved)}
        if not self.statistic.by:
            return {**merged, "totals": reduce(np.add, (part["totals"] for part in parts))}
        each: list[Any] = [part["levels"] for part in parts]
        levels = each[0].append(each[1:]).unique().sort_values()
        self._check_size(len(levels) * len(self.statistic.names))
        totals = np.zeros((self.n_draws + 1, len(levels), len(self.statistic.names)))
        for own, part in zip(each, parts, strict=True):
            totals[:, levels.get_indexer(own)] += part["totals"].reshape(len(totals), len(own), -1)
        return {**merged, "levels": levels, "totals": totals.reshape(len(totals), -1)}

    def _columns(self, parts: list[Any], weights: Array | None, sample: int) -> tuple[Any, dict[str, Any]]:
        if isinstance(self.statistic, FromSums):
            columns, levels = self.statistic.columns(parts[0], weights)
            return columns, {"levels": levels}
        if self.samples == 1:
            values = self.statistic.read(parts)[0]
        else:
            values = np.insert(as_numbers(self.statistic.name, parts[0])[0], 1, sample, axis=1)
        centre = self.statistic.centre(with_weight(values, weights))
        return self.statistic.columns(values, weights, centre), {"centre": centre}

    def _check_size(self, width: int) -> None:
        if width * self.n_draws > MAX_TOTALS:
            raise ValueError(
                f"Each partition can yield at most {MAX_TOTALS:,} totals. Got {self.n_draws:,} resamples of "
                f"{width:,}. Use fewer resamples, columns or levels."
            )
