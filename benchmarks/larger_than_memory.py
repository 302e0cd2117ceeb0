"""A cluster bootstrap of 100 million rows of Parquet, on workers capped at 1 GB each."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil

import daskresample as dr
from benchmarks.cluster import cluster, peak
from benchmarks.timing import CORES, Row, duration, seconds

FILES, ROWS_PER_FILE, USERS = 100, 1_000_000, 2_000_000
PER_CLICK = dr.from_sums(["revenue", "clicks"], lambda totals: totals["revenue"] / totals["clicks"])


def write(folder: str, i: int) -> None:
    rng = np.random.default_rng(i)
    users = rng.integers(USERS, size=ROWS_PER_FILE)
    table = {"user": users, "clicks": rng.poisson(3, len(users)), "revenue": rng.exponential(1 + users % 7)}
    pd.DataFrame(table).to_parquet(Path(folder, f"{i:03}.parquet"))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, cluster(CORES, memory_limit="1GB") as client:
        for i in range(FILES):
            write(folder, i)
        run = partial(dr.bootstrap, statistic=PER_CLICK, resamples=200)
        first = sorted(map(str, Path(folder).iterdir()))[:2]
        ours = run(dd.read_parquet(first), groups="user").replicates
        theirs = run(pd.read_parquet(first), groups="user", scheme=dr.Poisson(), engine=dr.Engine(workers=1)).replicates
        gap = np.abs(ours / theirs - 1).max()
        yield Row("a slice of 2 million rows, against pandas", f"replicates differ by {gap:.0e}", "equal", gap < 1e-9)
        workers = [psutil.Process(nanny.pid) for nanny in client.cluster.workers.values()]
        for design, groups in (("clustered by user", "user"), ("by row", None)):
            with peak(lambda: max(worker.memory_info().rss for worker in workers)) as resident:
                took = seconds(partial(run, dd.read_parquet(folder), groups=groups))
            measured = f"{duration(took)}; the largest worker reached {resident[0] / 1e6:.0f} MB"
            yield Row(f"{FILES * ROWS_PER_FILE:,} rows, 200 resamples {design}", measured, "1 GB", resident[0] < 1e9)
