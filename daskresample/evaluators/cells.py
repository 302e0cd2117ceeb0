"""The cells in which partitions add up their scores, and the held-out rows that those stand for in a result.

A cell is one row or group while those are few. Beyond that it is a hashed bucket of them within a fold, so memory
stays bounded. Cells are independent as their rows or groups are, so intervals and tests treat them as groups.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from daskresample.core.rows import Array
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure
from daskresample.metrics.tallies import OfCells, Tally
from daskresample.schemes.by_hash import HashDesign, SummedSplits
from daskresample.schemes.hash_folds import hash_words

MAX_UNITS = 50_000
_MAX_BUCKETS = 4_096
_UNIT_SUMS, _BUCKET_SUMS = 2_000_000, 500_000


@dataclass(frozen=True, eq=False)
class Cells:
    """A table of cells, with a line per repeat if they are units, and else a line per draw.

    Attributes:
        units: The id of each row or group, if each has a cell.
    """

    design: HashDesign
    size: int
    units: Array | None
    grouped: bool

    @classmethod
    def choose(cls, design: HashDesign, units: Array | None, width: int, grouped: bool) -> Cells:
        """As many cells as suit this many sums in each. ``units`` are the ids in order, if they are few."""
        if units is not None and len(units) * design.repeats * width <= _UNIT_SUMS:
            return cls(design, len(units), units, grouped)
        size = min(_MAX_BUCKETS // design.tested, _BUCKET_SUMS // (design.n_draws * width))
        return cls(design, max(size, 2, -(-20 // design.tested)), None, grouped)

    @property
    def lines(self) -> int:
        return self.design.n_draws if self.units is None else self.design.repeats

    def line(self, draw: int) -> int:
        """The line in which a draw's cells are."""
        return draw if self.units is None else draw // self.design.tested

    def of(self, ids: Array) -> Array:
        """Each id's place in a line."""
        if self.units is None:
            return (hash_words(ids, self.design.seed, -1) * np.uint64(self.size) >> np.uint64(32)).astype(np.intp)
        return np.asarray(pd.Index(self.units).get_indexer(ids)) if self.grouped else ids.astype(np.intp)

    def held_out(
        self, sizes: Array, totals: Array, tallies: Sequence[Tally], weighted: bool, classes: Array | None
    ) -> tuple[SummedHeldOut, tuple[Measure, ...], SummedSplits]:
        """One model's sums as held-out rows, with the measures that read them and their design.

        Args:
            sizes: Each cell's rows and their weight, by line and place.
            totals: The tallies' sums side by side, likewise.
        """
        design = self.design
        lines, places = np.nonzero(sizes[..., 0])
        draws = lines
        if self.units is not None:
            parts = np.array([design.parts(self.units, repeat) for repeat in range(design.repeats)])
            order = np.argsort(draws := lines * design.tested + parts[lines, places], kind="stable")
            lines, places, draws = lines[order], places[order], draws[order]
        own = sizes[lines, places, 1]
        rows, groups = places, np.arange(self.size) if self.grouped else None
        if self.units is None:
            rows = np.arange(len(places))
            groups = places if design.repeats > 1 else rows
        weights = np.zeros(len(rows) if self.units is None else self.size)
        weights[rows] = own
        means = totals[lines, places] / np.where(own > 0, own, 1)[:, None]
        columns = np.split(means, np.cumsum([tally.width for tally in tallies])[:-1], axis=1)
        responses = {f"sums {at}": column for at, column in enumerate(columns)}
        folds, counts = np.unique(draws, return_counts=True)
        kept = weights if weighted or groups is not None else None
        held = SummedHeldOut(folds, counts, rows, responses, {}, np.zeros(len(weights)), kept, groups, classes, False)
        object.__setattr__(held, "weighted", weighted)
        n_rows = self.size if self.units is not None else round(len(rows) / design.repeats / (design.share or 1))
        return held, tuple(map(Tally.summed, tallies, responses)), SummedSplits(design, n_rows)


class SummedHeldOut(HeldOut):
    """Its rows are cells. Their ``weights`` count their rows, unless the data are ``weighted``."""

    weighted: bool

    @cached_property
    def fold_weights(self) -> Array:
        if self.weighted and self.weights is not None:
            return np.add.reduceat(self.weights[self.rows], self.starts)
        return np.ones(len(self.folds))

    def scorable(self, measure: Measure) -> Array:
        score, rows = measure.score, self.scored(measure)
        assert isinstance(score, OfCells)
        spans = map(slice, self.starts, self.starts + self.sizes)
        return np.array([score.tally.suffices(score.means(rows.take(span))) for span in spans])
