"""A detached job against the direct call, on a scheduler and two worker processes on loopback."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from distributed import Client, LocalCluster
from sklearn.ensemble import GradientBoostingRegressor

import daskresample as dr
from benchmarks.public_tables import load
from benchmarks.timing import Row, best_times, duration


def rows() -> Iterator[Row]:
    """The job's time runs from ``submit`` to the fetched result."""
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**local) as cluster, Client(cluster) as client:
        arguments = GradientBoostingRegressor(random_state=0), *load("concrete")
        keywords = {"cv": dr.KFold(10, repeats=12), "engine": dr.Engine(client)}
        direct = partial(dr.cross_validate, *arguments, **keywords)
        calls = {"direct": direct, "job": lambda: dr.submit(dr.cross_validate, *arguments, **keywords).result()}
        times = best_times(calls, budget=60)
    extra = times["job"] / times["direct"] - 1
    measured = f"{duration(times['job'])} against {duration(times['direct'])}: **{extra:+.1%}**"
    yield Row("120 fits of gradient boosting as a job (concrete)", measured, "within 5%", extra <= 0.05)
