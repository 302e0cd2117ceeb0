"""``SimpleImputer``: the missing cells of a column move together, with the draw's fill value."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import output_container
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.steps.encoders import Levels
from daskresample.shortcuts.steps.order_statistics import SortedColumns
from daskresample.shortcuts.steps.step import FEW_STATES, Place, Step
from daskresample.shortcuts.table import Table


class _Gaps:
    """Where a table's values are missing.

    Attributes:
        columns: Those that have any missing value. ``missing``, and the table ``some``, hold just these.
    """

    def __init__(self, values: Array, marker: Any) -> None:
        missing = values != values if marker != marker else values == marker
        self.values = np.where(missing, np.nan, values) if marker == marker and values.dtype != object else values
        self.columns = np.flatnonzero(missing.any(axis=0))
        self.missing = missing[:, self.columns]
        self.some = Table(self.values[:, self.columns], self.columns.tolist())
        if self.missing.all(axis=0).any():
            raise Decline("a column has no value at all")


class Imputer(Step):
    """Fill values that take a few states each get a table. Others weight an extra column that marks the gaps."""

    def __init__(self, imputer: Any, place: Place) -> None:
        super().__init__(imputer, place)
        self._strategy, self._marker, self._constant = imputer.strategy, imputer.missing_values, imputer.fill_value
        self._indicators, self._gives_frames = imputer.add_indicator, output_container(imputer) != "default"
        self.discrete = self._strategy in ("constant", "most_frequent")
        if not (self._marker is None or isinstance(self._marker, numbers.Real | str)):
            raise Decline(f"no shortcut is known for SimpleImputer with missing_values={self._marker!r}")

    def under(self, features: Features) -> Iterator[Features]:
        for fixed in features.separated():
            source, draws = fixed.table, fixed.draws
            gaps = source.cached(self.key, partial(self._gaps, source))
            if not gaps.columns.size:
                yield Features(
                    self.table(source, None, partial(self._output, source, gaps.values, source.names)), draws
                )
                continue
            lacking = self._count_missing(gaps, draws)
            # A column of gaps alone is dropped, and one without gaps gets no indicator.
            usual = ((lacking < draws.sizes[:, None]) & ((lacking > 0) | (not self._indicators))).all(axis=1)
            if not (fixed := fixed.take(usual)).draws:
                continue
            fills = self._fills(gaps, fixed.draws)
            if self._has_states(source, gaps, draws):
                for state, group in fixed.by_state(fills):
                    table = self.table(source, state.tobytes(), partial(self._filled, source, gaps, state))
                    yield Features(table, group.draws)
            else:
                yield self._mixed(fixed, gaps, fills)

    def _gaps(self, table: Table) -> _Gaps:
        if table.dtypes == {np.dtype(bool)}:
            raise Decline("SimpleImputer gets only booleans")
        if table.numeric or not self.discrete:
            whole = self._constant is None or isinstance(self._constant, numbers.Integral)
            fits = whole or (isinstance(self._constant, float) and any(dtype.kind == "f" for dtype in table.dtypes))
            if not isinstance(self._marker, numbers.Real) or (self._strategy == "constant" and not fits):
                raise Decline("SimpleImputer's missing_values or fill_value does not suit these numbers")
            if np.isinf(table.values).any() or (self._marker == self._marker and np.isnan(table.values).any()):
                raise Decline("the features hold missing, infinite or huge values")
            return _Gaps(table.values, self._marker)
        columns = table.columns()
        if self._indicators or any(
            column.dtype != object or any(v is pd.NA for v in set(column)) for column in columns
        ):
            raise Decline("SimpleImputer gets a mix of text and other columns, or is to add indicators to text")
        if self._gives_frames and any(None in set(column) for column in columns):
            raise Decline("SimpleImputer passes on None, which a frame may turn into NaN")
        return _Gaps(np.column_stack(columns), self._marker)

    @staticmethod
    def _count_missing(gaps: _Gaps, draws: Draws) -> Array:
        if draws.left_out is None:
            return np.asarray(draws.counts @ gaps.missing)
        return np.asarray(gaps.some.cached("lacking", lambda: gaps.missing.sum(axis=0)) - gaps.missing[draws.left_out])

    def _fills(self, gaps: _Gaps, draws: Draws) -> Array:
        """Each draw's fill values; for text, the numbers of their levels."""
        if self._strategy == "constant":
            return np.full(
                (len(draws), len(gaps.columns)), 0.0 if gaps.values.dtype == object else self._constant or 0.0
            )
        if self._strategy == "median":
            return np.asarray(SortedColumns.of(gaps.some).quantiles(draws, [0.5])[0])
        if self._strategy == "mean":
            centre = gaps.some.cached("centre", lambda: np.nanmean(gaps.some.values, axis=0))
            known = gaps.some.cached("known", lambda: np.nan_to_num(gaps.some.values - centre))
            totals = draws.counts @ known if draws.left_out is None else -known[draws.left_out]
            return np.asarray(centre + totals / (draws.sizes[:, None] - self._count_missing(gaps, draws)))
        levels = gaps.some.cached(Levels, partial(Levels, gaps.some))
        counts = levels.counts(draws)
        counts[:, levels.codes[np.arange(len(gaps.columns)), gaps.missing.argmax(axis=0)]] = 0
        modes = np.column_stack([counts[:, span].argmax(axis=1) for span in levels.spans])
        if gaps.values.dtype != object:
            return np.column_stack([np.array(labels)[at] for labels, at in zip(levels.labels, modes.T, strict=True)])
        if any(labels[-1] is None and self._marker is not None for labels in levels.labels):
            raise Decline("a text column holds None, which SimpleImputer does not take for missing")
        return modes

    def _has_states(self, source: Table, gaps: _Gaps, draws: Draws) -> bool:
        """It depends on the design but not on the block, so neither does any result."""
        if gaps.values.dtype == object or self.discrete or source.width + len(gaps.columns) > 2 * source.n_rows:
            return True
        if self._strategy == "mean" or draws.left_out is None:
            return False

        def few() -> bool:
            rows = np.arange(source.n_rows)
            fills = self._fills(gaps, Draws(draws.target, rows, None, left_out=rows))
            return len(pd.unique(fills @ np.sqrt(np.arange(2, 2 + fills.shape[1])))) <= FEW_STATES

        return gaps.some.cached("few", few)

    def _filled(self, source: Table, gaps: _Gaps, fills: Array, extra: bool = False) -> Table:
        values, names = gaps.values.copy(), list(source.names)
        if values.dtype == object and self._strategy == "constant":
            fills = np.full(len(fills), "missing_value" if self._constant is None else self._constant, dtype=object)
        elif values.dtype == object:
            labels = gaps.some.cached(Levels, partial(Levels, gaps.some)).labels
            fills = np.array([own[at] for own, at in zip(labels, fills, strict=True)], dtype=object)
        values[:, gaps.columns] = np.where(gaps.missing, fills, values[:, gaps.columns])
        if self._indicators:
            names += [f"missingindicator_{source.names[at]}" for at in gaps.columns.tolist()]
        return self._output(source, np.hstack([values, *[gaps.missing] * (self._indicators + extra)]), names)

    def _output(self, source: Table, values: Array, names: Sequence[Any]) -> Table:
        """A constant or a mode leaves whole numbers whole, which shows in the names of an encoder's levels."""
        whole = self.discrete and all(isinstance(dtype, np.dtype) and dtype.kind in "biu" for dtype in source.dtypes)
        return Table(values.astype(np.result_type(*source.dtypes)) if whole else values, names)

    def _mixed(self, features: Features, gaps: _Gaps, fills: Array) -> Features:
        source, draws = features.table, features.draws
        average = np.nanmean if self._strategy == "mean" else np.nanmedian
        usual = gaps.some.cached("usual", lambda: average(gaps.some.values, axis=0))
        table = self.table(source, "mixed", partial(self._filled, source, gaps, usual, extra=True))
        mixing, by_column = np.zeros((len(draws), len(usual), table.width)), np.zeros((len(draws), source.width))
        mixing[:, np.arange(len(usual)), gaps.columns], by_column[:, gaps.columns] = fills - usual, fills
        unfilled = gaps.some.cached("unfilled", partial(Table, gaps.values, source.names))
        return Features(table, draws, mixing=mixing, imputed=None if self._indicators else (unfilled, by_column))
