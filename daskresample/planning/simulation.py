"""A statistic of data that the user's function simulates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array, n_rows, take
from daskresample.evaluators.bound_statistics import BoundStatistic, FunctionStatistic
from daskresample.planning.observations import Observations, as_data, bind_statistic, designed_samples
from daskresample.schemes.parametric import Simulations, check_takes
from daskresample.statistics.output_shape import OutputShape


@dataclass(frozen=True, eq=False)
class SimulatedStatistic(BoundStatistic):
    """Its estimate is that of the real data, and each draw's value is that of new data."""

    real: BoundStatistic
    statistic: Any
    parts: Sequence[Any]
    paired: bool
    scheme: Simulations

    @classmethod
    def of(cls, observations: Observations, scheme: Simulations) -> SimulatedStatistic:
        if observations.weighted:
            raise ValueError(
                "Parametric leaves the design to simulate, so it cannot be used with weights. Keep them as a column "
                "of the data, which simulate and the statistic both get."
            )
        check_takes(scheme.simulate, "data")
        known = observations.identity
        return cls(observations.bound_statistic, known["statistic"], known["data"], known["paired"], scheme)

    @property
    def original(self) -> tuple[Array, OutputShape]:
        return self.real.original

    def value(self, rows: Array, draw: int) -> Array:
        given = tuple(take(part, np.arange(n_rows(part))) for part in self.parts)
        new = self.scheme.simulated(draw, given if len(given) > 1 else given[0])
        made = new if isinstance(new, tuple) else (new,)
        if new is None or len(made) != len(given):
            got = f"a tuple of {len(made)}" if isinstance(new, tuple) else type(new).__name__
            form = f"a tuple of {len(given)}" if len(given) > 1 else "one array or frame"
            raise TypeError(f"simulate must return data of the form that it gets. Got {got}. Return {form}.")
        parts = [_like(as_data(part), real) for part, real in zip(made, given, strict=True)]
        if isinstance(self.real, FunctionStatistic):
            return self.original[1].flatten(self.statistic(*parts))
        samples = designed_samples(parts, {}, self.paired)
        value, shape = bind_statistic(self.statistic, parts, samples, None).original
        return value if shape.names is None and shape.width == 1 else self.original[1].flatten(shape.one(value))


def _like(new: Any, real: Any) -> Any:
    """An array under the labels of the pandas object that it stands for."""
    if not isinstance(new, np.ndarray) or new.shape != getattr(real, "shape", None):
        return new
    if isinstance(real, pd.Series):
        return pd.Series(new, real.index, name=real.name)
    return pd.DataFrame(new, real.index, real.columns) if isinstance(real, pd.DataFrame) else new
