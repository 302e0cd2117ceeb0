"""Estimators that take Dask collections themselves. Each fold is handed to them as a collection."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from daskresample.collections.arguments import Collections
from daskresample.collections.fits import Responses
from daskresample.collections.rows import Columns, Rows
from daskresample.collections.scoring import Scoring, Totals
from daskresample.collections.survey import Surveyed
from daskresample.core.plan import Batch, Evaluator, Partial, Piece
from daskresample.core.rows import Array, take
from daskresample.engine.graph.partitions import Partitions
from daskresample.engine.rounds import RoundRunner
from daskresample.evaluators.cells import Cells
from daskresample.evaluators.fitter import Fitter
from daskresample.metrics.measure import METHODS, Scored
from daskresample.reducers import CONCATENATE, SUM, add
from daskresample.schemes.by_hash import HashDesign

_SAMPLED_ROWS = 30_000


class LazyFolds:
    """The training and held-out rows of each draw, as lazy collections.

    Attributes:
        found: What the first pass found, with these data's sizes and sample.
    """

    def __init__(self, data: Collections, design: HashDesign, found: Surveyed) -> None:
        self.data, self.design, self.found = data, design, found
        self.columns = Columns((), (), (), found.columns.outputs, classes=found.columns.classes)

    def fit(self, fitter: Fitter, draw: int, rounds: RoundRunner) -> Any:
        """A copy of the model, fitted on a draw's training rows. Draw ``n_draws`` has them all."""
        model = fitter.fresh(self.design.seed, draw)
        weights = {fitter.weight_keyword: self.rows("weights", draw, True)} if fitter.weight_keyword else {}
        with rounds.as_default():
            model.fit(self.rows("X", draw, True), self.rows("y", draw, True), **weights)
        return model

    def rows(self, name: str, draw: int, training: bool) -> Any:
        """One side of a draw in one of the collections, or as ``"truth"`` what scoring needs of its rows."""
        design, partitions = self.design, self.data.partitions
        repeat, part = divmod(draw, design.tested) if draw < design.n_draws else (0, 0)
        parts = design.training(draw) if training else [repeat * design.k + part]
        known = self.found.part_sizes
        sizes = [int(known[i][parts].sum()) if i in known else 0 for i in range(partitions.n_draws)]
        empty = np.zeros((0, max(1, self.columns.outputs) + 3)) if name == "truth" else self.data.empty[name]
        pick = partial(_pick, name, self.columns, design, repeat, [each % design.k for each in parts], empty)
        return partitions.collect(pick, empty, sizes)

    def predicted(
        self, model: Any, draw: int, kinds: Collection[str], training: bool, rounds: RoundRunner
    ) -> Partitions:
        """A model's predictions for one side of a draw, beside the truth."""
        with rounds.as_default():
            tables = {kind: getattr(model, METHODS[kind])(self.rows("X", draw, training)) for kind in kinds}
        return Partitions([{"truth": self.rows("truth", draw, training), **tables}], positions=False)

    def sample(self, models: Sequence[Any], response: str, rounds: RoundRunner) -> Scored:
        """Some held-out predictions of each draw's model."""
        found = []
        for draw, model in enumerate(models):
            predicted = self.predicted(model, draw, [response], False, rounds)
            each = -(-_SAMPLED_ROWS // (len(models) * predicted.n_draws))
            found.append(rounds.scan(predicted, _Sample(self.columns, each), CONCATENATE, "sample"))
        merged = CONCATENATE.merge(found)
        return Scored(merged["y"], merged[response], None, np.arange(self.columns.n_classes))

    def score(
        self, models: Sequence[Any], cells: Cells, scoring: Scoring, rounds: RoundRunner, training: bool = False
    ) -> Partial:
        """One candidate's sums, as ``Totals`` names them, from each draw's model on one side of the draw."""
        kinds, doing = (scoring.kinds, "training scores") if training else ({*scoring.kinds, "label"}, "scores")
        totals: Partial = {}
        for draw, model in enumerate(models):
            predicted = self.predicted(model, draw, kinds, training, rounds)
            totals = add([totals, rounds.scan(predicted, _Score(self.columns, draw, cells, scoring), SUM, doing)])
        return {name.removesuffix(" 0"): values for name, values in totals.items()}


def _pick(
    name: str, columns: Columns, design: HashDesign, repeat: int, parts: list[int], empty: Any, piece: Piece
) -> Any:
    if not piece.n_rows:
        return empty
    rows = Rows(piece, columns)
    chosen = np.flatnonzero(np.isin(design.parts(rows.ids, repeat), parts))
    if name != "truth":
        return take(piece.tables[name], chosen)
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    return np.column_stack([rows.y.T, weights, rows.ids >> np.uint64(32), rows.ids & np.uint64(2**32 - 1)])[chosen]


def read_responses(tables: dict[str, Any], columns: Columns) -> Responses:
    """A library's predictions in the form that tallies take."""
    found = {kind: np.asarray(values) for kind, values in tables.items()}
    for kind, values in found.items():
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if kind == "label" and columns.classes is not None:
            labels = values.astype(columns.classes.dtype)
            found[kind] = np.searchsorted(columns.classes, labels).clip(max=columns.n_classes - 1)
            if len(others := values[columns.classes[found[kind]] != labels]):
                raise ValueError(
                    f"A classifier must predict the classes in y. Got {others.tolist()[0]!r}, which is not one. "
                    "Number the classes from 0."
                )
        elif columns.n_classes > 2 and values.shape[1:] != (columns.n_classes,):
            raise ValueError(
                f"A classifier must score each of the {columns.n_classes} classes. Got fewer from some fit, whose "
                "training rows may lack one. Drop or merge classes so rare."
            )
        elif kind == "probability" and values.ndim == 1:
            found[kind] = np.column_stack([1 - values, values]).astype(float)
        else:
            found[kind] = values.astype(float)
    return found


def _read(piece: Piece, columns: Columns) -> tuple[Array, Array, Array, Responses]:
    """The target, weights and ids that ``_pick`` put side by side, and the responses."""
    tables = dict(piece.tables)
    truth = tables.pop("truth")
    y = truth[:, :-3] if columns.outputs > 1 else truth[:, 0] if columns.outputs else truth[:, 0].astype(np.intp)
    ids = truth[:, -2].astype(np.uint64) << np.uint64(32) | truth[:, -1].astype(np.uint64)
    return y, truth[:, -3], ids, read_responses(tables, columns)


@dataclass(frozen=True)
class _Sample(Evaluator):
    columns: Columns
    rows: int
    threaded = True

    def evaluate(self, data: Piece, scheme: Any, batch: Batch) -> Partial:
        y, _, _, responses = _read(data, self.columns)
        return {name: values[:: max(1, len(y) // self.rows)].copy() for name, values in {"y": y, **responses}.items()}


@dataclass(frozen=True)
class _Score(Evaluator):
    columns: Columns
    draw: int
    cells: Cells
    scoring: Scoring
    threaded = True

    def evaluate(self, data: Piece, scheme: Any, batch: Batch) -> Partial:
        y, weights, ids, responses = _read(data, self.columns)
        totals = Totals(self.cells, {0: self.scoring}, self.columns)
        totals.add(self.draw, self.cells.of(ids), y, weights, [responses])
        return totals.partial
