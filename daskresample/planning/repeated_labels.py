"""Finds out whether a statistic mistakes the copies of a group, or of a row, for one.

A few draws are evaluated again with the copies told apart. A statistic that looks rows up by their label or index
changes too, but it also changes where nothing repeats, which tells the two cases apart.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskresample.core.errors import DrawError, warn
from daskresample.core.rows import Array, as_rows, library_of
from daskresample.core.sample import Sample
from daskresample.core.stream import Purpose, draw_key, permutation
from daskresample.engine.runtime.captured_warnings import capture_warnings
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
    """A statistic with the labels as they are and with new ones, and the ``relabel`` that the user passed."""

    name: str
    kept: BoundStatistic
    relabelled: BoundStatistic
    has_labels: bool
    scheme: Resamples
    relabel: bool | None

    def refuse_if_misled(self, unit: Array | float = 0.0) -> None:
        """Raise if the statistic depends on a choice of ``relabel`` that the user has not made, or has made wrongly.

        Args:
            unit: A standard error to judge changes by, where the draws vary by less.
        """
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
        elif any(self._changes(*probe, tolerance) for probe in kept.items()) and not self._reads_labels(
            draws, tolerance
        ):
            raise ValueError(f"{self._cause}, and the value of {self.name} depends on that. {_REMEDY}")

    @contextmanager
    def explaining_failure(self) -> Iterator[None]:
        """Give a failed draw the remedy ``relabel=True``, if that fixes it."""
        try:
            yield
        except DrawError as error:
            if self.relabel is None and type(error.failure.error).__name__ != "WorkerLost":
                rows = self.scheme.rows(error.draw)
                if (
                    self._value(self.kept, rows, error.draw) is None
                    and self._value(self.relabelled, rows, error.draw) is not None
                ):
                    raise DrawError(error.failure, f"{self._cause}. Pass relabel=True.") from error.failure.error
            raise

    @property
    def _cause(self) -> str:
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
