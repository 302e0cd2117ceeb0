"""The engine's entry point for work that needs one round."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from daskresample.core.plan import Partial, Plan
from daskresample.core.run import Run
from daskresample.engine.graph.finalize import Finish, R
from daskresample.engine.graph.naming import subjects_of
from daskresample.engine.graph.nodes import own_onlooker
from daskresample.engine.graph.partitions import Partitions
from daskresample.engine.lazy import delay, is_lazy
from daskresample.engine.rounds import RoundRunner, check_scannable, execute_rounds, job_of
from daskresample.engine.runtime.onlooker import Onlooker
from daskresample.engine.settings import Engine, check_engine


def execute(plans: Sequence[Plan], finish: Finish[R], engine: Engine | None, lazy: bool = False) -> R:
    """Run the plans and return ``finish(partials, run)``, or a ``Delayed`` of it.

    The plans run in turn and travel to the workers together, so data that they share is sent once. ``run``
    describes the first. A lone plan's data may be ``Partitions``. With ``lazy``, ``finish`` is pickled and runs as
    the graph's last node.
    """
    engine, main = check_engine(engine), plans[0]
    if partitions := main.data if isinstance(main.data, Partitions) else None:
        check_scannable(engine)
    if is_lazy(lazy, engine):
        return delay(job_of([replace(main, data=None)] if partitions else plans, engine), finish, engine, partitions)

    def one_round(rounds: RoundRunner) -> tuple[list[Partial], Run]:
        if partitions:
            partials = [rounds.scan(partitions, main.evaluator, main.reducer)]
        elif watcher := own_onlooker():
            partials = _with_result_so_far(rounds, plans, finish, watcher)
        else:
            partials = [rounds.run(index) for index in range(len(plans))]
        return partials, rounds.record()

    return finish(*execute_rounds([] if partitions else plans, one_round, engine, models=subjects_of(main.identity)))


def _with_result_so_far(
    rounds: RoundRunner, plans: Sequence[Plan], finish: Finish[Any], watcher: Onlooker
) -> list[Partial]:
    """The plans' partials. The supporting plans run first, so that the first plan's draws so far give a result."""
    others = [rounds.run(index) for index in range(1, len(plans))]
    watcher.so_far = lambda: finish([rounds.so_far(), *others], rounds.record_so_far(with_latest_round=True))
    try:
        return [rounds.run(0), *others]
    finally:
        watcher.so_far = None
