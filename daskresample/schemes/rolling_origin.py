"""Forecast evaluation on a rolling origin."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np

from daskresample.core.arguments import check_count
from daskresample.core.plan import Split
from daskresample.core.rows import Array
from daskresample.schemes.splits import Layout, Splits, Splitter


@dataclass(frozen=True)
class RollingOrigin(Splitter):
    """Train on the past and test on what follows. Rows must be in time order.

    Args:
        initial: Rows in the first training set.
        horizon: Rows in each test set. Rows at the end that fill no whole horizon are not tested.
        step: Rows by which the training set grows. By default, the horizon.
        gap: Rows left out between the training set and the test set.
    """

    initial: int
    _: KW_ONLY
    horizon: int = 1
    step: int | None = None
    gap: int = 0

    def __post_init__(self) -> None:
        check_count("initial", self.initial)
        check_count("horizon", self.horizon)
        check_count("gap", self.gap, least=0)
        if self.step is not None:
            check_count("step", self.step)

    def bind(self, layout: Layout, seed: int) -> Splits:
        layout.refuse_groups("RollingOrigin")
        if (needed := self.initial + self.gap + self.horizon) > layout.n_rows:
            raise ValueError(
                f"initial + gap + horizon must fit in the data. Got {needed} for {layout.n_rows} rows. "
                "Lower one of them."
            )
        return Origins(self, layout.n_rows)


class Origins(Splits):
    """Draw ``i`` trains on the rows before origin ``i``."""

    kind = "time"
    complement = False

    def __init__(self, scheme: RollingOrigin, n_rows: int) -> None:
        self._gap, self._horizon = scheme.gap, scheme.horizon
        self._origins = range(scheme.initial, n_rows - scheme.gap - scheme.horizon + 1, scheme.step or scheme.horizon)
        self.n_rows, self.n_draws = n_rows, len(self._origins)
        self.label = f"rolling origin, horizon {scheme.horizon}"

    def test_rows(self, i: int) -> Array:
        return np.arange(self._horizon) + (self._origins[i] + self._gap)

    def last_trained(self, draws: Array) -> Array:
        return np.asarray(self._origins.start + self._origins.step * draws - 1)

    def split(self, i: int) -> Split:
        return Split(np.arange(self._origins[i]), self.test_rows(i))
