"""Held-out predictions as lazy collections, partitioned like the data."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from daskresample.collections.arguments import Collections
from daskresample.collections.fits import Responses
from daskresample.collections.native import read_responses
from daskresample.collections.rows import Columns, Rows
from daskresample.collections.scoring import Predictor
from daskresample.core.plan import Piece
from daskresample.core.rows import Array
from daskresample.core.sample import flat
from daskresample.engine.graph.partitions import Partitions
from daskresample.metrics.measure import METHODS
from daskresample.schemes.by_hash import HashDesign

# Gives each draw, some rows of a partition that it holds out, and their responses.
HeldOutRows = Callable[[Piece, Collection[str]], Iterator[tuple[int, Array, Responses]]]


@dataclass(frozen=True, eq=False)
class LazyPredictions:
    """Makes the collections that a result offers.

    Attributes:
        responses: What the model can give.
        fitted: The predictor of one model that sums fitted, or else each draw's estimator.
    """

    data: Collections
    design: HashDesign
    columns: Columns
    responses: Collection[str]
    fitted: Predictor | Sequence[Any]

    def in_row_order(self, response: str) -> Any:
        """A Dask series or frame with the index of ``X``, or an array."""
        if response not in self._kinds:
            raise ValueError("This needs a classifier with predict_proba. Got another model. See .scores.")
        if self.design.repeats > 1 or self.design.share is not None:
            raise ValueError(
                f"Predictions in row order need each row held out exactly once. Got {self.design.label}. "
                "Use to_frame(), which lists them all."
            )
        classes, outputs = self.columns.classes, self.columns.outputs
        empty = np.zeros((0, outputs) if outputs > 1 else 0) if classes is None else classes[:0]
        empty = np.zeros((0, self.columns.n_classes)) if response == "probability" else empty
        partitions, held_out = self._source([response])
        make = partial(_in_row_order, held_out, response, self.columns, empty)
        return partitions.collect(make, make(Piece(self.data.empty, 0, 0, 0)), like=self.data.tables["X"])

    def frame(self) -> Any:
        """A Dask frame with the columns of ``CrossValidationResult.to_frame``."""
        partitions, held_out = self._source(self._kinds)
        make = partial(_frame, held_out, self._kinds, self.columns, self.design)
        return partitions.collect(make, make(Piece(self.data.empty, 0, 0, 0)))

    @property
    def _kinds(self) -> list[str]:
        probable = self.columns.classes is not None and "probability" in self.responses
        return ["label", "probability"] if probable else ["label"]

    def _source(self, kinds: Collection[str]) -> tuple[Partitions, HeldOutRows]:
        partitions = self.data.partitions
        if isinstance(self.fitted, Predictor):
            partitions.positions = True
            return partitions, partial(_of_predictor, self.fitted)
        empty = self.data.empty
        tables = {name: partitions.collect(partial(_table, name), empty[name]) for name in empty}
        for draw, model in enumerate(self.fitted):
            tables |= {f"{kind} {draw}": getattr(model, METHODS[kind])(tables["X"]) for kind in kinds}
        return Partitions([tables], positions=True), partial(_of_estimators, self.design, self.columns)


def _table(name: str, piece: Piece) -> Any:
    return piece.tables[name]


def _of_predictor(predictor: Predictor, piece: Piece, kinds: Collection[str]) -> Iterator[tuple[int, Array, Responses]]:
    for draw, rows, (found,) in predictor.held_out(predictor.read(piece), [kinds]):
        yield draw, rows, {kind: values.copy() for kind, values in found.items()}


def _of_estimators(
    design: HashDesign, columns: Columns, piece: Piece, kinds: Collection[str]
) -> Iterator[tuple[int, Array, Responses]]:
    ids = Rows(piece, columns).ids
    for draw in range(design.n_draws):
        rows = np.flatnonzero(design.parts(ids, draw // design.tested) == draw % design.tested)
        tables = {kind: np.asarray(piece.tables[f"{kind} {draw}"])[rows] for kind in kinds}
        yield draw, rows, read_responses(tables, columns)


def _in_row_order(held_out: HeldOutRows, response: str, columns: Columns, empty: Array, piece: Piece) -> Any:
    values, X = np.empty((piece.n_rows, *empty.shape[1:]), empty.dtype), piece.tables["X"]
    for _, rows, found in held_out(piece, [response]) if piece.n_rows else ():
        values[rows] = _labelled(found, columns)[response]
    if not hasattr(X, "iloc"):
        return values
    if values.ndim == 1:
        return _storable(pd.Series(values, X.index, name="prediction"), columns.classes)
    return pd.DataFrame(values, X.index, columns.classes)


def _frame(held_out: HeldOutRows, kinds: list[str], columns: Columns, design: HashDesign, piece: Piece) -> pd.DataFrame:
    labels = np.zeros(0, np.intp) if columns.classes is not None else np.zeros((0, columns.outputs))
    nothing = {"label": flat(labels), "probability": np.zeros((0, columns.n_classes))}
    parts = [(0, np.zeros(0, np.intp), nothing), *(held_out(piece, kinds) if piece.n_rows else ())]
    rows = np.concatenate([own for _, own, _ in parts])
    draws = np.concatenate([np.full(len(own), draw) for draw, own, _ in parts])
    found = _labelled({kind: np.concatenate([each[kind] for *_, each in parts]) for kind in kinds}, columns)
    X, positions = piece.tables["X"], rows + piece.first_row
    table = {"row": positions, "fold": positions if design.leaves_one_out else draws}
    for name, values in (("y", flat(piece.tables["y"])[rows]), ("prediction", found["label"])):
        table |= {name: values} if values.ndim == 1 else {f"{name}_{at}": each for at, each in enumerate(values.T)}
    if columns.classes is not None and "probability" in found:
        table |= {f"probability_{k}": each for k, each in zip(columns.classes, found["probability"].T, strict=True)}
    table |= {"index": X.index.to_flat_index()[rows] if hasattr(X, "iloc") else positions}
    table |= {"repeat": draws // design.tested}
    if (groups := piece.tables.get("groups")) is not None:
        names = pd.MultiIndex.from_frame(pd.DataFrame(groups)).to_flat_index() if groups.ndim == 2 else pd.Index(groups)
        table["group"] = names[rows]
    frame = pd.DataFrame(table).sort_values(["repeat", "row"], ignore_index=True)
    labelled = {"y": columns.classes, "prediction": columns.classes}
    return frame.assign(**{name: _storable(frame[name], labelled.get(name)) for name in frame})


def _storable(values: pd.Series, classes: Array | None) -> pd.Series:
    """A column whose type is the same in every partition, and in one without rows, as Parquet needs."""
    if classes is not None:
        is_text = classes.dtype.kind in "OU" and all(isinstance(label, str) for label in classes.tolist())
        return values.astype("string" if is_text else classes.dtype)
    return values.astype(values.dtype.categories.dtype) if isinstance(values.dtype, pd.CategoricalDtype) else values


def _labelled(found: Responses, columns: Columns) -> Responses:
    return (
        found if columns.classes is None or "label" not in found else found | {"label": columns.classes[found["label"]]}
    )
