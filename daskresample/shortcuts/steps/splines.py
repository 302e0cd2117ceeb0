"""``SplineTransformer``: a table for each set of knots."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.steps.order_statistics import quantiles
from daskresample.shortcuts.steps.row_wise import RowWise, by_the_real_step
from daskresample.shortcuts.steps.step import Place
from daskresample.shortcuts.table import Table


class Splines(RowWise):
    """Uniform knots move only if the draw loses an extreme. Knots follow a scaler, so that changes nothing."""

    def __init__(self, transformer: Any, place: Place) -> None:
        super().__init__(transformer, place)
        self._count = transformer.n_knots
        self._knots = transformer.knots if isinstance(transformer.knots, str) else "given"
        if transformer.degree == 0:
            raise Decline("splines of degree 0 jump at their knots, where rounding decides")

    def under(self, features: Features) -> Iterator[Features]:
        if self._knots == "given":
            yield from super().under(features)
            return
        levels = [0.0, 1.0] if self._knots == "uniform" else np.linspace(0, 1, self._count).tolist()
        for fixed in [Features(features.table, features.draws)] if features.mixing is None else features.separated():
            states = quantiles(fixed, levels).transpose(1, 0, 2).reshape(len(fixed.draws), -1)
            for state, group in fixed.by_state(states):
                try:
                    table = self.table(fixed.table, state.tobytes(), partial(self._basis, fixed.table, state))
                    yield Features(table, group.draws)
                except Decline:
                    if group.draws.strict:
                        raise

    def _basis(self, source: Table, state: Array) -> Table:
        knots = state.reshape(-1, source.width)
        knots = np.linspace(knots[0], knots[1], self._count) if self._knots == "uniform" else knots
        if not (np.diff(knots, axis=0) > 0).all():
            raise Decline("some of a spline's knots coincide")
        return by_the_real_step(self._transformer, source, knots=knots)
