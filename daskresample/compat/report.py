"""What each call of a script cost, and why: the table of ``daskresample run --explain``."""

from __future__ import annotations

import sys
import time
from typing import Any, ClassVar

from daskresample.core.run import Run
from daskresample.engine.graph.nodes import inside_node

_LIBRARIES = ("daskresample", "sklearn", "imblearn", "joblib", "contextlib", "functools")


class Report:
    """Times one call, and gathers its shortcuts.

    Attributes:
        lines: While a table is wanted, one report for each line of the script and each name that it calls.
    """

    lines: ClassVar[dict[tuple[str, str], Report] | None] = None

    def __init__(self, name: str) -> None:
        self.name, self.calls, self.seconds, self.resumed = name, 0, 0.0, 0
        self.shortcuts: dict[str, None] = {}
        self.reasons: dict[str, None] = {}

    def __enter__(self) -> Report:
        self._line = self
        if Report.lines is not None and not inside_node():
            frame: Any = sys._getframe()
            while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
                frame = frame.f_back
            self._line = Report.lines.setdefault((self.name, f"{frame.f_code.co_filename}:{frame.f_lineno}"), self)
        self._started = time.perf_counter()
        return self._line

    def __exit__(self, *_: object) -> None:
        self._line.calls += 1
        self._line.seconds += time.perf_counter() - self._started

    def add(self, run: Run) -> None:
        """Take in one run of the engine."""
        self.shortcuts |= dict.fromkeys(run.shortcut.split(", ") if run.shortcut else ())
        self.reasons |= dict.fromkeys([run.declined] if run.declined else ())
        self.resumed += run.resumed

    def outcome(self) -> str:
        """The shortcuts, and why other fits had none."""
        reasons = "; ".join(list(self.reasons)[:3])
        parts = [", ".join(self.shortcuts), reasons, self.resumed and "resumed"]
        return "; ".join(part for part in parts if part) or "no fits"


def table(lines: dict[tuple[str, str], Report]) -> str:
    """The reports, one to a line."""
    rows = [("call", "line", "calls", "seconds", "shortcut")]
    rows += [(name, line, str(one.calls), f"{one.seconds:.2f}", one.outcome()) for (name, line), one in lines.items()]
    if not lines:
        return "daskresample: the script made no call that it serves."
    a, b, c, d = (max(len(row[at]) for row in rows) for at in range(4))
    return "\n".join(
        f"{name:{a}}  {line:{b}}  {calls:>{c}}  {seconds:>{d}}  {how}" for name, line, calls, seconds, how in rows
    )
