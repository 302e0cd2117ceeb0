"""The parametric bootstrap, whose data the user's function simulates."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskresample.core.arguments import signature_of
from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key
from daskresample.schemes.resamples import Population, Resampler, Resamples
from daskresample.schemes.units import Units


@dataclass(frozen=True)
class Parametric(Resampler):
    """Simulate each resample from a model of the data, in place of drawing rows. The estimate is of the real data.

    Args:
        simulate: For ``bootstrap``, ``simulate(data, rng)`` gives new data of the same form. For ``bootstrap_model``,
            ``simulate(fitted, X, rng)`` gives a new ``y`` from the model that was fitted on all the rows. ``rng`` is
            a NumPy generator that depends only on the call's seed and the resample's number.

    Raises:
        TypeError: If ``simulate`` is no function. From a procedure, if it takes the wrong number of arguments.
        ValueError: From a procedure, with groups or strata, which are for ``simulate`` to honour.

    Examples:
        >>> import daskresample as dr
        >>> hours = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
        >>> exponential = dr.Parametric(lambda data, rng: rng.exponential(data.mean(), len(data)))
        >>> round(dr.bootstrap(hours, "mean", scheme=exponential).se)
        31
    """

    simulate: Callable[..., Any]

    def __post_init__(self) -> None:
        if not callable(self.simulate):
            raise TypeError(
                f"simulate must be a function. Got {self.simulate!r:.80}. Try lambda data, rng: rng.normal(...)."
            )

    def bind(self, population: Population, n_draws: int, seed: int) -> Resamples:
        population.refuse("Parametric", "leaves the design to simulate", "groups", "strata")
        return Simulations(population.units, n_draws, seed, self.simulate)


class Simulations(Resamples):
    """Each draw has all the rows, with new values."""

    independent = False

    def __init__(self, units: Units, n_draws: int, seed: int, simulate: Callable[..., Any]) -> None:
        super().__init__(units, n_draws, seed)
        self.simulate = simulate
        self.label = f"parametric resamples of {self.units.n_rows:,} rows"

    def chosen(self, i: int) -> Array:
        return np.arange(self.units.count)

    def simulated(self, i: int, *given: Any) -> Any:
        """What the user's function makes of these arguments for draw ``i``."""
        return self.simulate(*given, np.random.default_rng(draw_key(self.seed, Purpose.SIMULATION, i)))


def check_takes(simulate: Callable[..., Any], *names: str) -> None:
    """Refuse a function that cannot be called with these arguments and a generator."""
    with suppress(ValueError):  # It has no signature.
        try:
            signature_of(simulate).bind(*names, "rng")
        except TypeError as error:
            form = ", ".join([*names, "rng"])
            raise TypeError(f"Here simulate must take ({form}). Got: {error}. Write lambda {form}: ...") from None
