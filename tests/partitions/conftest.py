import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def table():
    """Sorted by ``site``, so that partitions differ in their levels, and with one level that is rare."""
    rng, n = np.random.default_rng(0), 900
    frame = pd.DataFrame(rng.normal(size=(n, 3)) * [1, 30, 0.1] + [0, 500, 2], columns=["a", "b", "c"])
    frame["b"] += 20 * frame["a"]
    frame["site"] = np.repeat(["north", "east", "west", "south"], [400, 300, 180, 20])
    signal = frame["a"] - (frame["b"] - 500) / 50 + 0.8 * (frame["site"] == "east")
    frame["y"] = 3 + signal + rng.normal(size=n)
    frame["count"] = rng.poisson(np.exp(signal / 2))
    frame["label"] = np.where(signal + rng.logistic(size=n) > 0.6, "yes", "no")
    frame["grade"] = np.digitize(signal + rng.normal(size=n), [-0.5, 1])
    frame["user"] = [f"u{i}" for i in rng.integers(120, size=n)]
    frame["w"] = rng.uniform(size=n) * (np.arange(n) >= 130)
    return frame.set_index(np.arange(n) * 2)


@pytest.fixture(scope="session")
def frame(table):
    return dd.from_pandas(table, 7)
