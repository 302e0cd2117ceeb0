"""The last pass: each candidate predicts the held-out rows of each draw, and its scores are added up by cell."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskresample.collections.fits import Fit, Responses, respond_all
from daskresample.collections.rows import Columns, Rows
from daskresample.collections.steps import EncodedColumn
from daskresample.collections.survey import check_order
from daskresample.core.plan import Batch, Evaluator, Partial, Piece
from daskresample.core.rows import Array
from daskresample.evaluators.cells import Cells
from daskresample.metrics.measure import Scored
from daskresample.metrics.regression import squared_errors
from daskresample.metrics.tallies import Tally
from daskresample.schemes.by_hash import HashDesign


@dataclass(frozen=True, eq=False)
class Predictor:
    """Some candidates' fits, and how to read a partition for them.

    Attributes:
        fits: By draw and candidate.
        encoded: The columns that their encoders read.
    """

    columns: Columns
    design: HashDesign
    centre: Array
    fits: Sequence[Sequence[Fit]]
    weighted: bool
    marks: dict[int, Array]
    encoded: Sequence[EncodedColumn]

    def read(self, piece: Piece, partition: int | None = None) -> Rows:
        check_order(piece, None if partition is None else self.marks.get(partition))
        rows = Rows(piece, self.columns)
        for column in self.encoded:
            if column.strict and len(unknown := rows.unknown[column.source]):
                column.check_listed(unknown, self.columns)
                if column.listed is None:
                    raise unseen_level(f"the test set has another in {self.columns.names[column.source]!r}")
        return rows

    def block(self, rows: Rows, chosen: Array | slice) -> Array:
        block = rows.block(chosen)
        block[: len(self.centre)] -= self.centre[:, None]
        if not self.marks:  # No first pass has seen these rows.
            rows.check_finite(block.sum(axis=1))
        return block

    def held_out(self, rows: Rows, kinds: Sequence[Collection[str]]) -> Iterator[tuple[int, Array, list[Responses]]]:
        """Chunk by chunk: a draw, some rows that it holds out, and each candidate's responses for them.

        The next chunk's responses may overwrite these.
        """
        design, space = self.design, partial(rows.space, "predictors")
        for repeat in range(design.repeats):
            for part, _, own in rows.by_part(design, repeat):
                if part < design.tested:
                    draw, own_weights = repeat * design.tested + part, rows.weights_of(own) if self.weighted else None
                    yield draw, own, respond_all(self.fits[draw], self.block(rows, own), own_weights, kinds, space)


def unseen_level(got: str) -> ValueError:
    """The error for a level that an encoder would refuse."""
    return ValueError(
        f"OneHotEncoder needs every level among its training rows. Got that {got}. Give it handle_unknown='ignore' "
        "and no drop, or merge rare levels."
    )


class Scoring(NamedTuple):
    """One candidate's tallies, and the kind of prediction, if any, whose errors are to show how noisy it is."""

    tallies: Sequence[Tally]
    noisy: str | None = None

    @property
    def kinds(self) -> set[str]:
        """The kinds of prediction to ask for."""
        return {tally.response for tally in self.tallies} | ({self.noisy} if self.noisy else set())


class Totals:
    """The sums of some candidates over some rows, as a partial.

    It has the ``sizes`` of the cells, and for each candidate its ``totals`` in them and its ``confusion`` matrix.
    If its noise is wanted, it also has its squared ``errors`` by cell, and by draw the ``moments`` and ``squares`` that
    ``SummedHeldOut`` describes.
    """

    def __init__(self, cells: Cells, scoring: Mapping[int, Scoring], columns: Columns) -> None:
        self._cells, self._scoring, classes = cells, scoring, columns.classes
        self.codes, shape = None if classes is None else np.arange(len(classes)), (cells.lines, cells.size)
        self.partial: Partial = {"sizes": np.zeros((*shape, 2))}
        # The first of two probabilities only mirrors the second.
        self._outputs, draws = columns.outputs or columns.n_classes - (columns.n_classes == 2), cells.design.n_draws
        for at, (tallies, noisy) in scoring.items():
            own: Partial = {"totals": np.zeros((*shape, sum(tally.width for tally in tallies)))}
            own["confusion"] = np.zeros(0 if classes is None else len(classes) ** 2)
            if noisy:
                own |= {"errors": np.zeros(shape), "moments": np.zeros((draws, 1 + 2 * self._outputs))}
                own["squares"] = np.zeros((draws, len(tallies) if classes is None else 0))
            self.partial |= {f"{name} {at}": values for name, values in own.items()}

    def add(self, draw: int, places: Array, y: Array, weights: Array | None, responses: Sequence[Responses]) -> None:
        """Add held-out rows of one draw, which lie at these places of its line."""
        line, size, sums = self._cells.line(draw), self._cells.size, self.partial
        counts = np.bincount(places, None, size)
        sums["sizes"][line] += np.column_stack(
            [counts, counts if weights is None else np.bincount(places, weights, size)]
        )
        for (at, (tallies, noisy)), found in zip(self._scoring.items(), responses, strict=True):
            sums[f"totals {at}"][line] += self.sums(tallies, found, y, weights, places, size)
            if noisy:
                self._add_errors(at, draw, places, Scored(y, found[noisy], weights))
            if self.codes is not None and "label" in found:
                cut = next((tally for tally in tallies if tally.measure.threshold is not None), None)
                labels = cut.labels(found["probability"]) if cut else found["label"]
                sums[f"confusion {at}"] += np.bincount(y * len(self.codes) + labels, weights, len(self.codes) ** 2)

    def _add_errors(self, at: int, draw: int, places: Array, rows: Scored) -> None:
        """Add what shows the noise of the predictions, and the tail of a regressor's losses."""
        sums, weights = self.partial, rows.weights_or_ones
        predicted = rows.prediction.reshape(len(places), -1).T[-self._outputs :]
        errors = predicted - (rows.y.T if self.codes is None else rows.y == self.codes[-self._outputs :, None])
        weighted = errors if rows.weights is None else errors * weights
        sums[f"moments {at}"][draw] += [np.vecdot(predicted, weighted).sum(), *predicted @ weights, *errors @ weights]
        squares = np.einsum("ij,ij->j", errors, weighted)
        sums[f"errors {at}"][self._cells.line(draw)] += np.bincount(places, squares, self._cells.size)
        for which, tally in enumerate(self._scoring[at].tallies if self.codes is None else ()):
            losses = (tally.measure.losses or squared_errors)(rows)
            sums[f"squares {at}"][draw, which] += losses @ (losses if rows.weights is None else losses * weights)

    def sums(
        self, tallies: Sequence[Tally], found: Responses, y: Array, weights: Any, places: Array, size: int
    ) -> Array:
        """The tallies' sums side by side, a line per cell."""
        sums = [tally.add(Scored(y, found[tally.response], weights, self.codes), places, size) for tally in tallies]
        return sums[0] if len(sums) == 1 else np.hstack(sums)


@dataclass(frozen=True)
class ScoringPass(Evaluator):
    """Its partial is that of ``Totals``, with ``training`` sums and weights by draw for the candidates asked for.

    Attributes:
        scoring: By candidate, in the order of the predictor's fits.
        on_training: By candidate, the tallies to take on the training rows too, and the fit of each draw for that.
    """

    predictor: Predictor
    cells: Cells
    scoring: Mapping[int, Scoring]
    on_training: Mapping[int, tuple[Sequence[Tally], Sequence[Fit]]]
    threaded = True

    def evaluate(self, data: Piece, scheme: Any, batch: Batch) -> Partial:
        rows = self.predictor.read(data, batch.draws.start)
        totals, places = Totals(self.cells, self.scoring, rows.columns), self.cells.of(rows.ids)
        kinds = [each.kinds for each in self.scoring.values()]
        for draw, own, responses in self.predictor.held_out(rows, kinds):
            totals.add(draw, places[own], rows.target(own), rows.weights_of(own), responses)
        if self.on_training:
            self._add_training(rows, totals)
        return totals.partial

    def _add_training(self, rows: Rows, totals: Totals) -> None:
        design = self.predictor.design
        for at, (tallies, _) in self.on_training.items():
            totals.partial[f"training {at}"] = np.zeros((design.n_draws, 1 + sum(tally.width for tally in tallies)))
        for chunk in rows.chunks(design.n_draws):
            block, y = self.predictor.block(rows, chunk), rows.target(chunk)
            counts = design.counts(rows.ids[chunk]) * (1 if rows.weights is None else rows.weights[chunk])
            for at, (tallies, fits) in self.on_training.items():
                kinds = Scoring(tallies).kinds
                for line, fit, weights in zip(totals.partial[f"training {at}"], fits, counts, strict=False):
                    found = fit.respond(block, None, kinds)
                    line += [weights.sum(), *totals.sums(tallies, found, y, weights, np.zeros(len(y), np.intp), 1)[0]]
