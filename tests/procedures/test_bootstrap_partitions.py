"""Dask collections give the replicates of the Poisson scheme on the same data in memory."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from probes import wait_until

import daskresample as dr
from daskresample.statistics.moments import OfTotals
from daskresample.statistics.table import STATISTICS

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": 1e8 + np.arange(600) + RNG.normal(size=600),
        "y": RNG.exponential(size=600) + np.arange(600) / 100,
        "w": np.where(np.arange(600) < 100, 0, RNG.uniform(size=600)),
        "user": [f"u{i}" for i in RNG.integers(80, size=600)],
        "arm": np.repeat(["b", "a", "c"], 200),
    }
)
LIFT = dr.from_sums(["x", "y"], lambda totals: totals["y"] / totals["x"], by="arm")


def same(on_disk, in_memory, statistic, engine=None, **options):
    ours = dr.bootstrap(on_disk, statistic, resamples=41, seed=3, engine=engine, **options)
    theirs = dr.bootstrap(in_memory, statistic, resamples=41, seed=3, scheme=dr.Poisson(), **options)
    (ours,) = dask.compute(ours)
    (theirs,) = dask.compute(theirs)
    assert type(ours.replicates) is type(theirs.replicates)
    np.testing.assert_allclose(ours.replicates, theirs.replicates, rtol=1e-9)
    pd.testing.assert_frame_equal(ours.summary(), theirs.summary(), rtol=1e-4, check_index_type=False)
    return ours


@pytest.mark.parametrize("name", [name for name, known in STATISTICS.items() if isinstance(known, OfTotals)])
@pytest.mark.parametrize(("design", "partitions"), [({}, 1), ({}, 37), ({"groups": "user", "weights": "w"}, 7)])
def test_built_ins_whatever_the_partitioning(name, design, partitions):
    frame = FRAME[["x", "y", *design.values()]]
    assert same(dd.from_pandas(frame, partitions), frame, name, **design).run.tasks == partitions


@pytest.mark.parametrize("statistic", [LIFT, dr.from_sums("y", lambda totals: {"total": totals["y"]})])
@pytest.mark.parametrize("design", [{}, {"groups": ["user", "arm"]}])
def test_from_sums_on_parquet(tmp_path, statistic, design):
    dd.from_pandas(FRAME, 5).to_parquet(tmp_path)
    same(dd.read_parquet(tmp_path), FRAME, statistic, **design)


def test_arrays_series_tuples_and_empty_partitions():
    x, y, frame = FRAME["x"].to_numpy(), FRAME["y"].to_numpy(), dd.from_pandas(FRAME, 6)
    same(da.from_array(y, 70), y, np.mean, weights=FRAME["w"].to_numpy())
    same(da.from_array(np.c_[x, y], (100, 1)), np.c_[x, y], "std")
    same((da.from_array(x, 70), da.from_array(y, 110)), (x, y), "corr")
    same((da.from_array(y[:200], 70), da.from_array(y[200:], 70)), (y[:200], y[200:]), "mean_difference")
    same((frame["x"], frame["y"]), (FRAME["x"], FRAME["y"]), "ratio")
    same(frame[frame["arm"] == "c"]["x"], FRAME[FRAME["arm"] == "c"]["x"], "var")
    same((chunked := da.from_array(y, 70))[chunked > 3], y[y > 3], "mean")


def test_every_engine_and_lazy(client):
    frame = dd.from_pandas(FRAME, 5)
    for engine, backend in [(dr.Engine(workers=1, shortcuts=False), "serial"), (dr.Engine(client), "cluster")]:
        assert same(frame, FRAME, LIFT, engine, groups="user").run.backend == backend
    wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    same(client.persist(frame), FRAME, LIFT, dr.Engine(client))
    same(frame, FRAME, LIFT, lazy=True)


@pytest.mark.parametrize("groups", [None, "user"])
def test_each_partition_is_read_once_and_few_are_held(groups):
    reads, held = [], []

    def load(i, _token=groups):
        reads.append(i)
        return FRAME.iloc[10 * i : 10 * i + 10][["y", "user"]]

    def count(key, result, graph, state, worker):
        held.append(sum(isinstance(value, list | pd.DataFrame) for value in state["cache"].values()))

    frame = dd.from_map(load, range(60), meta=FRAME[["y", "user"]].iloc[:0], enforce_metadata=False)
    lazy = dr.bootstrap(frame, dr.from_sums("y", lambda totals: totals["y"]), resamples=9, groups=groups, lazy=True)
    assert not reads
    lazy.compute(scheduler="sync", callbacks=[(None, None, None, count, None)])
    assert sorted(reads) == list(range(60))
    assert max(held) <= (0 if groups else 24)  # Without groups, up to three runs of 8 wait for their positions.


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"statistic": "median"}, "made of sums"),
        ({"statistic": lambda frame: 0}, "made of sums"),
        ({"statistic": "mean"}, "needs real numbers"),
        ({"strata": "arm"}, "without strata"),
        ({"scheme": dr.Blocks()}, "Poisson weights"),
        ({"groups": "usr"}, "Did you mean 'user'"),
        ({"groups": np.arange(600)}, "all be Dask frames"),
        ({"engine": dr.Engine(checkpoint="kept")}, "checkpoint"),
        ({"resamples": 1}, "at least 2"),
    ],
)
def test_anything_else_is_refused_before_reading(change, message):
    frame = dd.from_map(lambda _: 1 / 0, range(2), meta=FRAME.iloc[:0])
    with pytest.raises((ValueError, TypeError), match=message):
        dr.bootstrap(**{"data": frame, "statistic": LIFT, **change})


def test_other_procedures_refuse_dask_collections():
    with pytest.raises(TypeError, match="must be in memory"):
        dr.jackknife(da.ones(9), "mean")


@pytest.mark.parametrize(
    ("frame", "message"),
    [(FRAME.assign(y=np.nan), "NaN"), (FRAME.assign(user="one"), "a single group"), (FRAME[:1], "Got 1 rows")],
)
def test_bad_contents_are_named(frame, message):
    with pytest.raises(ValueError, match=message):
        dr.bootstrap(dd.from_pandas(frame, 3), LIFT, groups="user")


@pytest.mark.parametrize("firms", [20, 10_000])
def test_groups_of_one_row_warn_but_not_groups_with_one_row_in_each_partition(firms):
    panel = pd.DataFrame({"firm": np.tile(np.arange(firms), 3), "year": np.repeat([1, 2, 3], firms), "v": 1.0})
    call = {"statistic": "mean", "resamples": 4, "engine": dr.Engine(workers=1)}
    with pytest.warns(dr.ResamplingWarning, match="100% of the groups are one row"):
        dr.bootstrap(dd.from_pandas(panel, 3), groups=["firm", "year"], **call)
    assert dr.bootstrap(dd.from_pandas(panel[["firm", "v"]], 3), groups="firm", **call).estimate["v"] == 1
