"""Finds out whether a statistic mistakes the copies of a group, or of a row, for one.

A few draws are evaluated again with the copies told apart. A statistic that looks rows up by their label or index
changes too, but it also changes where nothing repeats, which tells the two cases apart.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskresample.core.errors import DrawError, warn
from daskresample.core.plan import Plan
from daskresample.core.rows import Array, as_rows, library_of
from daskresample.core.sample import Sample
from daskresample.core.stream import Purpose, draw_key, permutation
from daskresample.engine.execute import execute
from daskresample.engine.graph.finalize import Finish, R
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.engine.settings import Engine
from daskresample.evaluators.bound_statistics import BoundStatistic
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import parts_of
from daskresample.evaluators.relabelling import Relabelling
from daskresample.schemes.resamples import Resamples

_PROBES = 3
_REMEDY = "Pass relabel=True to tell the copies apart, or relabel=False if they belong together."
_NEGLIGIBLE = 0.01  # In standard errors. An iterative fit moves a little when its groups change order.


@dataclass(frozen=True, eq=False)
class LabelCheck:
    """A statistic with the labels as they are and with new ones, and the ``relabel`` that the user passed.

    Attributes:
        rough_error: Gives a standard error to judge changes by, where the draws vary by less.
    """

    name: str
    kept: BoundStatistic
    relabelled: BoundStatistic
    has_labels: bool
    scheme: Resamples
    relabel: bool | None
    rough_error: Callable[[], Array] | None = None

    def refuse_if_misled(self) -> None:
        """Raise if the statistic depends on a choice of ``relabel`` that the user has not made, or has made wrongly."""
        with capture_warnings():
            unit = self.rough_error() if self.rough_error else 0.0
        draws = list(range(min(_PROBES, self.scheme.n_draws)))
        found = {draw: self._value(self.kept, self.scheme.rows(draw), draw) for draw in draws}
        kept = {draw: value for draw, value in found.items() if value is not None}
        distances = np.nan_to_num([np.abs(value - self.kept.original[0]) for value in kept.values()], posinf=0)
        tolerance = _NEGLIGIBLE * np.fmax(distances.mean(axis=0) if kept else 0.0, unit)
        if self.relabel:
            if self._reads_labels(draws, tolerance) and self._is_repeatable(tolerance):
                warn(
                    f"{self.name} changes when its rows are only renamed, so it reads the labels or the index that "
                    "relabel=True replaces. Keep what it looks up in a column of its own, or pass relabel=False."
                )
            return
        changes = any(self._changes(draw, value, tolerance) for draw, value in kept.items())
        if changes and not self._reads_labels(draws, tolerance):
            raise ValueError(f"{self.cause}, and the value of {self.name} depends on that. {_REMEDY}")

    def would_fix(self, error: DrawError) -> bool:
        """Whether a failed draw succeeds with ``relabel=True``."""
        if self.relabel is not None or type(error.failure.error).__name__ == "WorkerLost":
            return False
        rows, draw = self.scheme.rows(error.draw), error.draw
        return self._value(self.kept, rows, draw) is None and self._value(self.relabelled, rows, draw) is not None

    @property
    def cause(self) -> str:
        if self.has_labels:
            return "A group that is drawn twice keeps its label and its index"
        return "A row that is drawn twice repeats in the index"

    def _changes(self, draw: int, old: Array, tolerance: Array) -> bool:
        new = self._value(self.relabelled, self.scheme.rows(draw), draw)
        return new is not None and _differ(old, new, tolerance)

    def _reads_labels(self, draws: list[int], tolerance: Array) -> bool:
        """Whether new labels change the value on a draw's distinct units, where nothing repeats."""
        for draw in draws:
            distinct = np.unique(self.scheme.chosen(draw))
            order = permutation(draw_key(self.scheme.seed, Purpose.PERMUTATION, draw), len(distinct))
            rows = self.scheme.units.rows_of(distinct[order])
            old, new = self._value(self.kept, rows, draw), self._value(self.relabelled, rows, draw)
            if old is not None and (new is None or _differ(old, new, tolerance)):
                return True
        return False

    def _is_repeatable(self, tolerance: Array) -> bool:
        first, second = (self._value(self.kept, np.arange(self.scheme.units.n_rows), 0) for _ in range(2))
        return first is not None and second is not None and not _differ(first, second, tolerance)

    @staticmethod
    def _value(statistic: BoundStatistic, rows: Array, draw: int) -> Array | None:
        with capture_warnings():
            try:
                return statistic.value(rows, draw)
            except Exception:
                return None


def execute_checked(
    check: LabelCheck | None, plans: Sequence[Plan], finish: Finish[R], engine: Engine | None, lazy: bool
) -> R:
    """Run any check and then the plans. A lazy call computes nothing yet, so its ``finish`` must run the check."""
    if check and not lazy:
        check.refuse_if_misled()
    try:
        return execute(plans, finish, engine, lazy)
    except DrawError as error:
        if check and check.would_fix(error):
            raise DrawError(error.failure, f"{check.cause}. Pass relabel=True.") from error.failure.error
        raise


def relabelling_for(fitter: Fitter, sample: Sample, groups: Any) -> Relabelling | None:
    """How to relabel ``X``, if the model can tell. Of scikit-learn's estimators, none reads an index by itself."""
    if fitter.pairwise:
        return None
    found = Relabelling.find([sample.X], sample.groups, None if groups is None else as_rows("groups", groups))
    parts = (part for part, _ in parts_of(fitter.template))
    runs_users_code = any(library_of(part) != "sklearn" or hasattr(part, "func") for part in parts)
    return found if found.has_labels or (found.indexed and runs_users_code) else None


def _differ(old: Array, new: Array, tolerance: Array) -> bool:
    return not np.isclose(old, new, 1e-9, tolerance, equal_nan=True).all()
