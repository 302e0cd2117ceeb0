"""The first pass: the levels and classes, and the summary of each class in each part of the design."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daskresample.collections.group_sizes import GroupSizes
from daskresample.collections.rows import Columns, Rows
from daskresample.collections.summaries import Summary, of_resamples, pool
from daskresample.core.plan import Batch, Evaluator, Partial, Piece
from daskresample.core.rows import Array, take
from daskresample.engine.graph.agreement import agree
from daskresample.schemes.by_hash import HashDesign, PoissonDesign

MAX_SUMS = 25_000_000
_MARKS = 32
_PENDING_SUMS = 2_000_000


class Surveyed(NamedTuple):
    """What the first pass found in some partitions.

    Attributes:
        summary: By part and class.
        groups: Empty if the data have none.
        part_sizes: By partition, the rows of each part.
        marks: By partition, a few targets by which later passes recognise the order of its rows.
        sample: Some rows of each partition.
    """

    columns: Columns
    summary: Summary
    groups: GroupSizes
    part_sizes: dict[int, Array]
    marks: dict[int, Array]
    sample: list[dict[str, Any]]

    def sampled(self) -> Rows:
        """The sample as one partition."""
        tables = {name: [each[name] for each in self.sample] for name in self.sample[0]}
        joined = {k: pd.concat(v) if hasattr(v[0], "iloc") else np.concatenate(v) for k, v in tables.items()}
        return Rows(Piece(joined, len(joined["y"]), 0, 0), self.columns)


@dataclass(frozen=True)
class Survey(Evaluator):
    """Its partial holds one ``Surveyed``.

    Attributes:
        weighted: Whether the weights reach the fit.
        products: Whether cross-products are wanted, and ``extremes`` the least and greatest values.
        sampled: About how many rows of each partition to keep.
    """

    columns: Columns
    design: HashDesign | PoissonDesign
    weighted: bool
    products: bool
    extremes: bool
    sampled: int
    threaded = True

    def evaluate(self, data: Piece, scheme: Any, batch: Batch) -> Partial:
        rows, at = Rows(data, self.columns, survey=True), batch.draws.start
        self._check_size(rows.columns)
        _check_indexes(data.tables)
        with np.errstate(invalid="ignore"):
            summary = self._by_part(rows, self.design) if isinstance(self.design, HashDesign) else self._by_draw(rows)
        chosen = _spread_over(rows.n_rows, self.sampled)
        sample = [{name: take(table, chosen) for name, table in data.tables.items() if name != "groups"}]
        groups = GroupSizes.of(rows.ids if "groups" in data.tables else rows.ids[:0])
        found = Surveyed(rows.columns, summary, groups, {at: summary.count.sum(axis=1)}, {at: _marks(data)}, sample)
        return {"found": found}  # type: ignore[dict-item]

    def merge(self, partials: Sequence[Partial]) -> Partial:
        """Pool the summaries, once they are over the same levels and classes."""
        parts: list[Any] = [partial["found"] for partial in partials if partial]
        if not parts:
            return {}
        columns = parts[0].columns.joined([part.columns for part in parts[1:]])
        self._check_size(columns)
        summary = None
        for part in parts:
            places, classes = part.columns.places_in(columns)
            wider = part.summary.widened(places, columns.width + columns.outputs, classes, columns.n_classes)
            summary = wider if summary is None else pool([summary, wider])
        assert summary is not None
        found = Surveyed(
            columns,
            summary,
            GroupSizes.joined([part.groups for part in parts]),
            {at: sizes for part in parts for at, sizes in part.part_sizes.items()},
            {at: marks for part in parts for at, marks in part.marks.items()},
            [tables for part in parts for tables in part.sample],
        )
        return {"found": found}  # type: ignore[dict-item]

    @property
    def _n_parts(self) -> int:
        design = self.design
        return design.k * design.repeats if isinstance(design, HashDesign) else design.n_draws + 1

    def _empty(self, columns: Columns) -> Summary:
        return Summary.empty((self._n_parts, columns.n_classes), columns.width + columns.outputs, self.products)

    def _by_part(self, rows: Rows, design: HashDesign) -> Summary:
        found: dict[tuple[int, int], list[Summary]] = defaultdict(list)
        for repeat in range(design.repeats):
            for part, code, own in rows.by_part(design, repeat, by_class=True):
                weights = rows.weights_of(own) if self.weighted else None
                pending = found[repeat * design.k + part, code]
                pending.append(Summary.of(rows.block(own), weights, self.products, self.extremes))
                rows.check_finite(pending[-1].plain_mean)
                if len(pending) * len(found) * pending[0].scatter.size > _PENDING_SUMS:
                    pending[:] = [pool(pending)]
        summary = self._empty(rows.columns)
        for place, pending in found.items():
            summary.put(place, pool(pending))
        return summary

    def _by_draw(self, rows: Rows) -> Summary:
        assert isinstance(self.design, PoissonDesign)
        summary, width = self._empty(rows.columns), rows.columns.width
        for chunk in rows.chunks(width**2 // 8 * self.products):
            positions = np.arange(chunk.start, chunk.stop)
            codes = np.zeros(len(positions), np.intp) if rows.columns.outputs else rows.y[chunk]
            for code in np.unique(codes):
                own = positions[codes == code]
                weights = rows.weights_of(own) if self.weighted else None
                new = of_resamples(rows.block(own), weights, rows.ids[own], self.design, self.products, self.extremes)
                rows.check_finite(new.plain_mean[-1])
                summary.put((slice(None), code), pool([summary.at((slice(None), code)), new]))
        return summary

    def _check_size(self, columns: Columns) -> None:
        width = columns.width + columns.outputs
        if (size := self._n_parts * columns.n_classes * width * (5 + width * self.products)) > MAX_SUMS:
            parts = "folds" if isinstance(self.design, HashDesign) else "resamples"
            raise ValueError(
                f"Each partition can yield at most {MAX_SUMS:,} sums. Got {size:,}, for {self._n_parts:,} {parts}, "
                f"{columns.n_classes} class(es) and {width:,} columns. Use fewer {parts}, columns or levels."
            )


def check_order(piece: Piece, marks: Array | None) -> None:
    """Refuse a partition whose rows have moved since the first pass, as they would then change folds."""
    if marks is not None and "groups" not in piece.tables and not agree(marks, _marks(piece)):
        raise ValueError(
            "A row's fold follows from its position, so the collections must give the same rows in the same order "
            "each time. Got others on a second reading, as after a shuffle or from random numbers. Write them to "
            "Parquet, and pass what read_parquet gives."
        )


def _check_indexes(tables: dict[str, Any]) -> None:
    """Refuse a partition whose tables have different labels. Its rows' partners may lie in other partitions."""
    indexes = {name: table.index for name, table in tables.items() if isinstance(table, pd.DataFrame | pd.Series)}
    first = next(iter(indexes), "")
    for name, index in indexes.items():
        if not index.equals(indexes[first]):
            raise ValueError(
                f"{name} and {first} have different index labels in a partition, and rows are matched by position. "
                "Take both from one Dask frame, joining them first if need be. If position is what you mean, call "
                ".reset_index(drop=True) on both."
            )


def _marks(piece: Piece) -> Array:
    return np.asarray(take(piece.tables["y"], _spread_over(piece.n_rows, _MARKS)))


def _spread_over(n_rows: int, count: int) -> Array:
    """Up to so many rows, at steps of the golden ratio, which fall in with no period of the data."""
    if count >= n_rows:
        return np.arange(n_rows)
    return np.unique((np.arange(count) * 0.6180339887498949 % 1 * n_rows).astype(np.intp))
