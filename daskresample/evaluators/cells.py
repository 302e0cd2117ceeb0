"""The cells in which partitions add up their scores, and the held-out rows that those stand for in a result.

A cell is one row or group while those are few. Beyond that it is a hashed bucket of them within a fold, so memory
stays bounded. Cells are independent as their rows or groups are, so intervals and tests treat them as groups.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
_LEAST_BUCKETS, _MAX_BUCKETS = 20, 4_096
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
        independent = design.tested if design.repeats == 1 else 1  # Repeats deal a place's rows into other folds.
        return cls(design, max(size, 2, -(-_LEAST_BUCKETS // independent)), None, grouped)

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
        self,
        sums: Mapping[str, Array],
        tallies: Sequence[Tally],
        weighted: bool,
        classes: Array | None,
        group_sizes: Array,
    ) -> tuple[SummedHeldOut, tuple[Measure, ...], SummedSplits]:
        """One model's sums as held-out rows, with the measures that read them and their design.

        Args:
            sums: Those of ``Totals``, under their names without the candidate's number.
        """
        design, sizes = self.design, sums["sizes"]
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
        divisors = np.where(own > 0, own, 1)
        means = sums["totals"][lines, places] / divisors[:, None]
        columns = np.split(means, np.cumsum([tally.width for tally in tallies])[:-1], axis=1)
        responses = {f"sums {at}": column for at, column in enumerate(columns)}
        folds, counts = np.unique(draws, return_counts=True)
        kept = weights if weighted or groups is not None else None
        held = SummedHeldOut(
            folds,
            counts,
            rows,
            responses,
            model_scores={},
            target=np.zeros(len(weights)),
            weights=kept,
            groups=groups,
            classes=classes,
            weighted=weighted,
            grouped=self.grouped,
            behind=None if self.units is not None else self._behind(sizes[..., 0].sum(), group_sizes),
        )
        if "errors" in sums:
            totals = np.add.reduceat(own, held.starts)[:, None]
            moments, squares = (sums[name][folds] / np.where(totals > 0, totals, 1) for name in ("moments", "squares"))
            errors, squared = sums["errors"][lines, places] / divisors, dict(zip(responses, squares.T, strict=False))
            held = replace(held, errors=errors, moments=moments, squared_losses=squared)
        n_rows = self.size if self.units is not None else round(len(rows) / design.repeats / (design.share or 1))
        return held, tuple(map(Tally.summed, tallies, responses)), SummedSplits(design, n_rows)

    def _behind(self, n_predictions: float, group_sizes: Array) -> tuple[float, float, float]:
        """What buckets hold, as ``SummedHeldOut.behind`` gives it."""
        share, repeats = self.design.share or 1, self.design.repeats
        each = group_sizes if self.grouped else np.ones(1)
        count = n_predictions / repeats / share / each.mean()
        count *= 1 - (1 - share) ** repeats  # The share that is ever held out.
        return count, count * each.mean() ** 2 / np.mean(each**2.0), count * each.mean()


@dataclass(frozen=True, eq=False)
class SummedHeldOut(HeldOut):
    """Its rows are cells. Their ``weights`` count their rows, unless the data are ``weighted``.

    Attributes:
        grouped: Whether the data have groups.
        behind: If the cells are buckets: how many units they hold, Kish's effective number of those, and their rows.
        errors: Each cell's mean squared error, summed over the outputs. A classifier's is of its probabilities.
        moments: Each fold's mean of prediction × error, and then of each output's prediction and of its error.
        squared_losses: For a regressor, by response, each fold's mean of the square of a row's loss.
    """

    weighted: bool = False
    grouped: bool = True
    behind: tuple[float, float, float] | None = None
    errors: Array | None = None
    moments: Array | None = None
    squared_losses: Mapping[str, Array] | None = None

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
