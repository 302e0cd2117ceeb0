"""The plain evaluators of the bootstrap: a statistic's value on each draw's rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, subkey
from daskresample.evaluators.bound_statistics import BoundStatistic, BuiltinStatistic, totals_of_the_rest
from daskresample.inference.jackknife import standard_error
from daskresample.schemes.resamples import Resamples, WithReplacement
from daskresample.statistics.moments import OfTotals

INNER_RESAMPLES = 50

Contrast = Callable[[Array], Array]


@dataclass(frozen=True)
class Replicate(Evaluator):
    """Its partial has the ``draws`` that succeeded, and a row of ``values`` for each.

    Attributes:
        lenient: Whether a draw that raises gives NaN. A jackknife that only serves an interval must not
            end the run.
    """

    lenient: bool = False

    def evaluate(self, data: BoundStatistic, scheme: Resamples, batch: Batch) -> Partial:
        return stack(batch.map(self.one_draw(data, scheme.reader(batch.draws))))

    def one_draw(self, data: BoundStatistic, rows: Callable[[int], Array]) -> Callable[[int], Array]:
        """The function that gives a draw's flat value, from the one that gives its rows."""
        return self.guarded(data, lambda i: data.value(rows(i), i))

    def guarded(self, data: BoundStatistic, value: Callable[[int], Array]) -> Callable[[int], Array]:
        """The function of a draw, made lenient if this evaluator is."""

        def or_undefined(i: int) -> Array:
            try:
                return value(i)
            except Exception:
                return np.full(data.original[1].width, np.nan)

        return or_undefined if self.lenient else value


@dataclass(frozen=True)
class StandardErrors(Evaluator):
    """Each row of ``values`` holds a replicate's own standard error.

    That is the exact jackknife's for a statistic of totals, and else an inner bootstrap's.

    Attributes:
        contrast: Turns flat values into those whose error is wanted, such as a difference of two.
    """

    contrast: Contrast

    def evaluate(self, data: BoundStatistic, scheme: WithReplacement, batch: Batch) -> Partial:
        error = jackknife_errors(data, scheme) or partial(_inner_error, data, scheme, self.contrast)
        return stack(batch.map(lambda i: error(scheme.chosen(i), i)))


def jackknife_errors(data: BoundStatistic, scheme: Resamples) -> Callable[[Array, int], Array] | None:
    """For a statistic of totals, the function that gives the exact jackknife error of some chosen units."""
    if not (isinstance(data, BuiltinStatistic) and isinstance(statistic := data.statistic, OfTotals)):
        return None
    centre = statistic.centre(data.values)
    columns = scheme.units.totals(statistic.columns(data.values, data.weights, centre))

    def error(chosen: Array, draw: int) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = statistic.of_totals(totals_of_the_rest(columns.take(chosen, axis=0)), centre)
            return standard_error(values, scheme.units.sizes)

    return error


def _inner_error(data: BoundStatistic, scheme: WithReplacement, contrast: Contrast, chosen: Array, draw: int) -> Array:
    key = draw_key(scheme.seed, Purpose.INNER, draw)
    inner = Replicate(lenient=True).guarded(
        data, lambda j: data.value(scheme.units.rows_of(chosen[scheme.pick(subkey(key, j))]), draw)
    )
    values = np.ma.masked_invalid(contrast(np.array([inner(j) for j in range(INNER_RESAMPLES)])))
    return np.asarray(values.std(axis=0, ddof=1).filled(np.nan))


def stack(values: Iterable[tuple[int, Array]]) -> Partial:
    """The partial of these draws and their flat values."""
    done = dict(values)
    return {"draws": np.array(list(done)), "values": np.array(list(done.values()))} if done else {}
