"""The record of a run."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from daskresample.core.errors import Failure


@dataclass(frozen=True)
class Run:
    """What happened when a result was computed.

    Attributes:
        seed: The seed, which repeats the run.
        draws: How many fold fits or replicates were asked for.
        tasks: How many graph nodes evaluated draws.
        backend: ``"serial"``, ``"threads"``, ``"processes"`` or ``"cluster"``.
        workers: How many draws could run side by side.
        seconds: Time on the clock.
        shortcut: The shortcut's name, or ``None``.
        declined: Why the model was refitted in each draw, or the statistic called; or ``None``.
        failures: The draws left out under ``on_error="skip"``, each with ``.draw`` and ``.error``.
        resumed: How many draws were read from a checkpoint.
        refitted: How many fits a solver could not answer, and left to the model itself.
        pending: In a job's partial result, how many draws are still to come. ``draws`` then counts those that are done.

    Examples:
        >>> import daskresample as dr
        >>> run = dr.jackknife([1, 2, 3, 4, 5], "mean").run
        >>> run.draws, run.failures
        (5, [])
    """

    seed: int
    draws: int
    tasks: int
    backend: str
    workers: int
    seconds: float
    shortcut: str | None = None
    declined: str | None = None
    failures: list[Failure] = field(default_factory=list)
    resumed: int = 0
    refitted: int = 0
    pending: int = 0

    def to_dict(self) -> dict[str, Any]:
        """The record in JSON-ready values.

        Returns:
            Each attribute by name. A failure is a dict of its ``"draw"`` and the text of its ``"error"``.
        """
        failures = [{"draw": f.draw, "error": f"{type(f.error).__name__}: {f.error}"} for f in self.failures]
        return {**vars(self), "failures": failures}

    def __str__(self) -> str:
        where = "in this process" if self.backend == "serial" else f"on {self.workers} workers ({self.backend})"
        parts = [f"{self.draws:,} draw{'s' if self.draws != 1 else ''} {where} in {self.seconds:.3g} s"]
        parts += [f"PARTIAL: {self.pending:,} more to come"] if self.pending else []
        parts += [f"shortcut: {self.shortcut}"] if self.shortcut else []
        parts += [f"{self.refitted:,} refitted"] if self.refitted else []
        parts += [f"{self.resumed:,} resumed"] if self.resumed else []
        parts += [f"{len(self.failures):,} failed"] if self.failures else []
        return ", ".join([*parts, f"seed {self.seed}"])
