"""The last step of every run: warnings, the run's record, and the procedure's result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from daskresample.core.errors import DrawError, Message, python_only, warn
from daskresample.core.plan import Partial
from daskresample.core.run import Run
from daskresample.engine.graph.nodes import Job, Outcome
from daskresample.engine.runtime.captured_warnings import reissue_warnings

R = TypeVar("R")
Finish = Callable[[list[Partial], Run], R]


def finalize(
    job: Job,
    outcomes: Sequence[Outcome],
    finish: Finish[R],
    backend: str,
    workers: int,
    seconds: float,
    resumed: int = 0,
) -> R:
    """Hand each plan's merged partial to ``finish``, with the record of the first plan."""
    reissue_warnings([*job.captured, *(warning for outcome in outcomes for warning in outcome.captured)])
    for position, outcome in enumerate(outcomes):
        failed, draws = outcome.failures, outcome.stop - outcome.start
        if failed and not outcome.partial and not position:
            raise DrawError(failed[0], f"All {draws:,} draws failed, so nothing is left to report. Mend the cause.")
        if failed:
            listed = python_only("; see run.failures") if not position else " of a supporting computation"
            count = f"{len(failed):,} of {draws:,} draws failed and were left out"
            warn(Message(count, listed, ". The first was ", failed[0].message))
    plan, main = job.plans[0], outcomes[0]
    run = Run(
        seed=plan.seed,
        draws=plan.scheme.n_draws,
        tasks=main.tasks,
        backend=backend,
        workers=workers,
        seconds=seconds,
        shortcut=plan.shortcut,
        declined=plan.declined,
        failures=sorted(main.failures, key=lambda failure: failure.draw),
        resumed=resumed,
    )
    return finish([outcome.partial for outcome in outcomes], run)
