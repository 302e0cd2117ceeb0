"""Times a job against its peers, in the same run."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from daskresample.engine.scheduling.placement import cores

CORES = cores()


class Row(NamedTuple):
    """One line of a benchmark's table."""

    work: str
    measured: str
    target: str
    met: bool

    def __str__(self) -> str:
        return f"| {self.work} | {self.measured} | {self.target} | {'met' if self.met else 'MISSED'} |"


def seconds(job: Callable[[], object]) -> float:
    """The time of one call."""
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def best_times(jobs: Mapping[str, Callable[[], object]], budget: float = 4.0) -> dict[str, float]:
    """Each job's best warm time.

    Every job runs once unmeasured, then the jobs take turns, so that a change in the machine's speed
    touches them alike. Each is timed at least twice, and up to 25 times while it is within its budget.
    """
    for job in jobs.values():
        job()
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for turn in range(25):
        for name, job in jobs.items():
            if turn < 2 or sum(times[name]) < budget:
                times[name].append(seconds(job))
    return {name: min(measured) for name, measured in times.items()}


def race(
    work: str, ours: Callable[[], object], peers: Mapping[str, Callable[[], object]], target: float, scale: float = 1.0
) -> Row:
    """Our speed-up over the fastest of the peers' settings.

    Args:
        target: The least speed-up that meets the target; 1/3 means at most three times the peer's time.
        scale: Multiplies the peers' times, where they are timed on that fraction of the work.
    """
    times = best_times({"daskresample": ours, **peers})
    mine = times.pop("daskresample")
    peer = min(times, key=times.__getitem__)
    ratio = times[peer] * scale / mine
    measured = f"{duration(mine)} against {duration(times[peer] * scale)} for {peer}: **{times_faster(ratio)}**"
    return Row(work, measured, times_faster(target), ratio >= target)


def duration(value: float) -> str:
    """Seconds, in a readable unit."""
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def times_faster(ratio: float) -> str:
    """A speed-up, to three digits."""
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"
