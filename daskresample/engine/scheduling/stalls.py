"""Notices that a run has stopped moving, says what it is waiting for, and decides when others should take over."""

from __future__ import annotations

import time
from collections.abc import Iterable

from daskresample.engine.backends.base import Backend, WorkerStates
from daskresample.engine.runtime.current_draw import Running

_NAMED_SECONDS = 2.0
_TAKEOVER_SECONDS = 5.0
# A bundle is late once it has had this many times as long as the slowest so far.
_LATE = 4


class Stalls:
    """Follows the time since a bundle last landed."""

    def __init__(self) -> None:
        self._moved, self._longest = time.monotonic(), 0.0
        self._survey = WorkerStates()

    def landed(self, seconds: float) -> None:
        """Note a finished bundle, which held so much work."""
        self._moved, self._longest, self._survey = time.monotonic(), max(self._longest, seconds), WorkerStates()

    def watch(self, backend: Backend) -> int:
        """Look at the workers, if all is quiet. Returns how many are free to repeat bundles that seem stuck."""
        quiet = time.monotonic() - self._moved
        survey = self._survey = backend.survey() if quiet > _NAMED_SECONDS / 2 else WorkerStates()
        late = survey.silent or 0 < _LATE * self._longest < quiet
        return survey.idle if late and quiet > _TAKEOVER_SECONDS else 0

    def note(self, unit: str) -> str:
        """What the run is waiting for."""
        if self._survey.absent:
            return "waiting for the cluster to have workers"
        silent = f"{self._survey.silent} worker{'s' if self._survey.silent > 1 else ''} not answering"
        return ", ".join(filter(None, [name_oldest(self._survey.running, unit), self._survey.silent and silent]))  # type: ignore[list-item]


def name_oldest(running: Iterable[Running], unit: str) -> str:
    """Words for the draw that has run longest, if that is long enough to mention."""
    oldest = max(running, key=lambda each: each.seconds, default=None)
    if oldest is None or oldest.seconds < _NAMED_SECONDS:
        return ""
    first, last = oldest.draws[0], oldest.draws[-1]
    return f"waiting for {f'{unit} {first}' if first == last else f'{unit}s {first}-{last}'} ({oldest.seconds:.0f} s)"
