"""Keeps account of which draws of a plan are done, and of what they came to."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence

from daskresample.core.plan import Reducer
from daskresample.engine.graph.nodes import Outcome, merge
from daskresample.engine.graph.tree import FAN_IN


class DrawTracker:
    """Hands out draws, and merges the subtrees' roots as the top of the tree.

    Args:
        wanted: The draws to run, as sorted ranges.
        stored: Outcomes that a checkpoint has within those.

    Attributes:
        left: Draws not yet handed out.
        done: Draws accounted for.
    """

    def __init__(self, wanted: Sequence[range], reducer: Reducer, stored: Iterable[Outcome] = ()) -> None:
        self._reducer = reducer
        self._by_start: dict[int, Outcome] = {}
        self._start_by_stop: dict[int, int] = {}
        self._gaps: deque[range] = deque()
        self.done, ahead = 0, deque(wanted)
        for outcome in stored:  # In order of start. Two runs at once may have stored overlapping ones.
            while ahead and ahead[0].stop <= outcome.start:
                self._gaps.append(ahead.popleft())
            if ahead and ahead[0].start <= outcome.start:
                self._gaps.append(range(ahead[0].start, outcome.start))
                ahead[0] = range(outcome.stop, ahead[0].stop)
                self.add(outcome)
        self._gaps = deque(filter(None, [*self._gaps, *ahead]))
        self.left = sum(map(len, self._gaps))

    def take(self, most: int) -> range:
        """Hand out up to ``most`` consecutive draws."""
        gap = self._gaps.popleft()
        if gap[most:]:
            self._gaps.appendleft(gap[most:])
        self.left -= len(gap[:most])
        return gap[:most]

    def give_back(self, draws: range) -> None:
        """Take back draws that were handed out, to hand them out again."""
        self._gaps = deque(sorted([*self._gaps, draws], key=lambda gap: gap.start))
        self.left += len(draws)

    def add(self, outcome: Outcome) -> None:
        """Account for finished draws. Where merging saves memory, neighbours merge at once."""
        self.done += outcome.stop - outcome.start
        if self._reducer.compact:
            if (before := self._start_by_stop.pop(outcome.start, None)) is not None:
                outcome = merge(self._reducer, [self._by_start.pop(before), outcome])
            if (after := self._by_start.pop(outcome.stop, None)) is not None:
                outcome = merge(self._reducer, [outcome, after])
            self._start_by_stop[outcome.stop] = outcome.start
        self._by_start[outcome.start] = outcome

    def total(self) -> Outcome:
        """The outcome of all the draws. The tracker lets go of its parts."""
        return self._merged([self._by_start.pop(start) for start in sorted(self._by_start)])

    def so_far(self) -> Outcome:
        """The outcome of the draws that are done."""
        return self._merged([self._by_start[start] for start in sorted(self._by_start)])

    def _merged(self, level: list[Outcome]) -> Outcome:
        while len(level) > 1:
            level = [merge(self._reducer, level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
        return level[0]
