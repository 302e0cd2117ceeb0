"""``ColumnTransformer``: each block of columns goes through its own steps."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector

from daskresample.core.errors import Decline
from daskresample.core.rows import Array, library_of
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.steps.step import Chain, Place, Step, through
from daskresample.shortcuts.table import Table


class Block(NamedTuple):
    """One entry of the transformer. ``columns`` is as the user gave it, or ``None`` for the remainder."""

    name: str
    transformer: Any
    step: Step | None
    columns: Any


class ColumnBlocks(Step):
    """Sets the blocks' outputs side by side. Draws share a table where they do in every block."""

    def __init__(self, transformer: Any, place: Place) -> None:
        super().__init__(transformer, place)
        self.threshold, self._prefixed = transformer.sparse_threshold, transformer.verbose_feature_names_out is True
        self._is_frame = library_of(place.container) in ("pandas", "polars")
        names = [entry[0] for entry in transformer.transformers]
        if len(set(names)) < len(names) or any("__" in name or name in vars(transformer) for name in names):
            raise Decline("the blocks of ColumnTransformer have names that it refuses")
        self.blocks = []
        for name, part, columns in [*transformer.transformers, ("remainder", transformer.remainder, None)]:
            if callable(columns):
                if type(columns) is not make_column_selector or not isinstance(place.container, pd.DataFrame):
                    raise Decline("a function picks the columns, and may pick others in each fold")
                columns = columns(place.container)
            step: Step | None = Chain([]) if part == "passthrough" else None
            if not isinstance(part, str):
                step = place.build(part, place._replace(container=None))
            self.blocks.append(Block(name, part, step, columns))
        self.supervised = any(block.step and block.step.supervised for block in self.blocks)

    def under(self, features: Features) -> Iterator[Features]:
        for group in features.separated():
            inputs = group.table.cached(self.key, partial(self.inputs, group.table))
            yield from self._join(group, inputs, [])

    def inputs(self, table: Table) -> list[tuple[Block, list[int], Table]]:
        """Each block that has any output, with the positions and the table of its columns."""
        chosen = [self._positions(block.columns, table) for block in self.blocks[:-1]]
        chosen.append(sorted(set(range(table.width)).difference(*chosen)))
        inputs = [(b, at, table.select(at)) for b, at in zip(self.blocks, chosen, strict=True) if b.step and at]
        if not inputs:
            raise Decline("ColumnTransformer keeps no column")
        return inputs

    def names(self, block: Block, names: Sequence[Any]) -> list[str]:
        """The names of a block's outputs."""
        return [f"{block.name}__{name}" if self._prefixed else str(name) for name in names]

    def _positions(self, columns: Any, table: Table) -> list[int]:
        named = self._is_frame and isinstance(table.source, pd.DataFrame)
        try:
            if isinstance(columns, slice):
                if named and (isinstance(columns.start, str) or isinstance(columns.stop, str)):
                    columns = pd.Index(table.names).slice_indexer(columns.start, columns.stop)
                return list(range(table.width)[columns])
            if isinstance(columns, list | np.ndarray | pd.Index):
                items = list(columns)
                if named and all(isinstance(item, str) for item in items):
                    places = {name: at for at, name in enumerate(table.names)}
                    return [places[item] for item in items]
                if all(isinstance(item, numbers.Integral | np.bool_) for item in items):
                    return [int(at) for at in np.arange(table.width)[items]]
        except (KeyError, IndexError, TypeError):
            pass
        raise Decline(f"no shortcut is known for ColumnTransformer with the columns {columns!r:.60}")

    def _join(self, whole: Features, inputs: Sequence[Any], done: list[Features]) -> Iterator[Features]:
        if len(done) == len(inputs):
            yield self._side_by_side(whole.table, [block for block, _, _ in inputs], done)
            return
        block, _, table = inputs[len(done)]
        for output in through(block.step, [Features(table, whole.draws)]):
            earlier = done
            if len(output.draws) < len(whole.draws):
                kept = np.searchsorted(whole.draws.index, output.draws.index)
                earlier = [part.take(kept) for part in done]
            yield from self._join(replace(whole, draws=output.draws), inputs, [*earlier, output])

    def _side_by_side(self, source: Table, blocks: Sequence[Block], parts: Sequence[Features]) -> Features:
        tables, count = tuple(part.table for part in parts), len(parts[0].draws)
        table = self.table(source, tables, lambda: self._joined_table(blocks, tables))
        scale = offset = mixing = None
        if any(part.scale is not None for part in parts):
            scale = np.hstack([_or(part.scale, 1, count, part.table.width) for part in parts])
        if any(part.offset is not None for part in parts):
            offset = np.hstack([_or(part.offset, 0, count, part.table.width) for part in parts])
        if any(part.mixing is not None for part in parts):
            mixing, row, column = np.zeros((count, table.source.shape[1] - table.width, table.width)), 0, 0
            for part in parts:
                if part.mixing is not None:
                    mixing[:, row : row + part.mixing.shape[1], column : column + part.table.width] = part.mixing
                    row += part.mixing.shape[1]
                column += part.table.width
        return Features(table, parts[-1].draws, scale, mixing, offset)

    def _joined_table(self, blocks: Sequence[Block], tables: Sequence[Table]) -> Table:
        tables_values = [(t.values if t.width else np.empty((t.n_rows, 0)), t.width) for t in tables]
        values = np.hstack(
            [*(v[:, :width] for v, width in tables_values), *(v[:, width:] for v, width in tables_values)]
        )
        names = [name for block, table in zip(blocks, tables, strict=True) for name in self.names(block, table.names)]
        stored = sum(t.n_rows * t.width if t.stored is None else t.stored for t in tables)
        is_sparse = any(t.stored is not None for t in tables) and stored < self.threshold * len(values) * len(names)
        return Table(values, names, stored if is_sparse else None)


def _or(values: Array | None, default: float, *shape: int) -> Array:
    return np.full(shape, float(default)) if values is None else values
