"""Each procedure for choosing and testing gives one answer, however it is run."""

import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeRegressor

import daskresample as dr

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(24, 3)), columns=list("abc"))
Y = X["a"] + RNG.normal(size=24)
TREE = DecisionTreeRegressor(max_features=1)
RIDGES = dr.grid(Ridge(), alpha=[10, 1])
MODELS = {**RIDGES, **dr.grid(make_pipeline(MinMaxScaler(), TREE), decisiontreeregressor__max_depth=[1, 2])}
CALLS = {
    "select": partial(dr.select, RIDGES, X, Y, cv="loo"),
    "nested select": partial(dr.select, MODELS, X.to_numpy(), Y.to_numpy(), cv=2, outer=2),
    "compare": partial(dr.compare, MODELS, X, Y, cv=3),
    "nested interval": partial(dr.performance_interval, TREE, X, Y, folds=3, repeats=2),
    "conservative z": partial(dr.performance_interval, TREE, X.to_numpy(), Y, method="conservative_z", repeats=1),
    "permutation test": partial(dr.permutation_test, TREE, X, Y, cv=2, permutations=5),
    "screen": partial(dr.screen, X, Y, permutations=40),
}


def figures(result):
    """Every number and name that the result exports, to eight digits."""
    exported = json.dumps({**result.to_dict(), "run": None})
    return json.loads(exported, parse_float=lambda text: float(f"{float(text):.8g}"))


@pytest.fixture(scope="module", params=sorted(CALLS))
def case(request):
    call = CALLS[request.param]
    return call, figures(call(engine=dr.Engine(workers=1)))


@pytest.mark.slow
def test_processes(case):
    call, expected = case
    assert figures(call(engine=dr.Engine(workers=2, batch_size=3))) == expected


def test_cluster(case, client):
    call, expected = case
    result = call(engine=dr.Engine(client, batch_size=5))
    assert (figures(result), result.run.backend) == (expected, "cluster")


def test_lazy_and_pickled(case):
    call, expected = case
    result = pickle.loads(pickle.dumps(call(lazy=True).compute(scheduler="sync")))
    assert figures(result) == expected
    assert result.title in repr(result)


@pytest.mark.slow
def test_a_checkpoint_resumes_with_shortcuts_on_or_off(case, tmp_path):
    call, expected = case
    call(engine=dr.Engine(workers=1, checkpoint=tmp_path, shortcuts=False, batch_size=7))
    for folder in tmp_path.iterdir():
        max(folder.glob("*.npz"), key=lambda path: int(path.name.split("-")[0])).unlink()
    assert figures(call(engine=dr.Engine(workers=1, checkpoint=tmp_path))) == expected
    again = call(engine=dr.Engine(workers=1, checkpoint=tmp_path)).run
    assert again.resumed == again.draws


def test_lazy_fits_nothing():
    class Unfit(Ridge):
        def fit(self, X, y):
            raise AssertionError("fitted")

    models = {"a": Unfit(), "b": Unfit()}
    graphs = [call(models, X, Y, lazy=True) for call in (partial(dr.select, outer=2), dr.compare)]
    graphs += [call(Unfit(), X, Y, lazy=True) for call in (dr.performance_interval, dr.permutation_test)]
    for graph in graphs:
        with pytest.raises(dr.DrawError, match="fitted"):
            graph.compute(scheduler="sync")
