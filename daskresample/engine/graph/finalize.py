"""The last step of every run: warnings, and the run's record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from daskresample.core.errors import DrawError, Failure, Message, python_only, warn
from daskresample.core.plan import Partial
from daskresample.core.run import Run
from daskresample.engine.graph.nodes import Job, Outcome
from daskresample.engine.runtime.captured_warnings import CapturedWarning, reissue_warnings

R = TypeVar("R")
Finish = Callable[[list[Partial], Run], R]


@dataclass
class Account:
    """What has happened to the draws of one plan, over any number of rounds."""

    draws: int = 0
    resumed: int = 0
    tasks: int = 0
    refits: int = 0
    yielded: bool = False
    failures: list[Failure] = field(default_factory=list)
    captured: list[CapturedWarning] = field(default_factory=list)

    def add(self, outcome: Outcome, draws: int, resumed: int = 0) -> Account:
        """Take in a round of so many draws."""
        self.draws, self.resumed, self.tasks = self.draws + draws, self.resumed + resumed, self.tasks + outcome.tasks
        self.refits += outcome.refits
        self.yielded |= bool(outcome.partial)
        self.failures += outcome.failures
        self.captured += outcome.captured
        return self


def record(job: Job, accounts: Sequence[Account], backend: str, workers: int, seconds: float) -> Run:
    """Raise the draws' warnings, and return the record of the first plan."""
    reissue_warnings([*job.captured, *(warning for account in accounts for warning in account.captured)])
    for position, account in enumerate(accounts):
        failed, draws = account.failures, account.draws
        if failed and not account.yielded and not position:
            raise DrawError(
                failed[0], f"All {draws:,} draws failed, so nothing is left to report. Fix the error above."
            )
        if failed:
            listed = python_only("; see run.failures") if not position else " of a supporting computation"
            count = f"{len(failed):,} of {draws:,} draws failed and were left out"
            warn(Message(count, listed, ". The first was ", failed[0].message))
    plan, main = job.plans[0] if job.plans else None, accounts[0]
    return Run(
        seed=plan.seed if plan else 0,
        draws=main.draws,
        tasks=main.tasks,
        backend=backend,
        workers=workers,
        seconds=seconds,
        shortcut=plan.shortcut if plan else None,
        declined=plan.declined if plan else None,
        failures=sorted(main.failures, key=lambda failure: failure.draw),
        resumed=main.resumed,
        refitted=main.refits,
    )
