"""Every bootstrap gives one answer, however and wherever it runs."""

import json
import pickle
from functools import partial

import dask
import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import daskresample as dr

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3))
Y = X[:, 0] + RNG.normal(size=40)
SERIAL = dr.Engine(workers=1)
CALLS = {
    "builtin": partial(dr.bootstrap, Y, "std", groups=np.arange(40) // 2),
    "function": partial(dr.bootstrap, (Y, X), lambda y, x: {"gap": y.max() - x.min()}, paired=False),
    "blocks": partial(dr.bootstrap, Y, "median", scheme=dr.Blocks(3)),
    "ridge": partial(dr.bootstrap_model, Ridge(), X, Y),
    "tree": partial(dr.bootstrap_model, DecisionTreeRegressor(max_features=1), X, Y),
    "wild": partial(dr.bootstrap_model, Ridge(), X, Y, scheme=dr.Residuals(wild=True)),
    "score": partial(dr.bootstrap_score, Y > 0, {"a": X[:, 0], "b": X[:, 1]}, "auc"),
    "validate": partial(dr.bootstrap_validate, DecisionTreeRegressor(max_features=1), X, Y, metric=["mse", "r2"]),
}


def draws_of(result):
    return np.asarray(result.all_scores if hasattr(result, "all_scores") else result.replicates)


def assert_same(result, expected):
    np.testing.assert_allclose(draws_of(result), draws_of(expected), atol=1e-11)
    np.testing.assert_allclose(result.summary(), expected.summary(), atol=1e-9)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.slow
def test_one_seed_gives_one_answer(name, client):
    call = partial(CALLS[name], resamples=12, seed=3)
    expected = call(engine=dr.Engine(workers=1, shortcuts=False))
    for engine in (dr.Engine(workers=2, batch_size=1), dr.Engine(workers=1, batch_size=5), dr.Engine(client)):
        assert_same(pickle.loads(pickle.dumps(call(engine=engine))), expected)
    assert_same(call(lazy=True).compute(scheduler="sync"), expected)
    np.testing.assert_allclose(draws_of(call(resamples=5, engine=SERIAL)), draws_of(expected)[:5], atol=1e-11)
    assert not np.allclose(draws_of(call(seed=4, engine=SERIAL)), draws_of(expected))
    assert {"estimate", "run"} <= set(json.loads(json.dumps(expected.to_dict(), allow_nan=False)))


@pytest.mark.parametrize("name", CALLS)
def test_a_checkpoint_resumes_across_shortcut_settings(name, tmp_path):
    CALLS[name](resamples=6, engine=dr.Engine(workers=1, checkpoint=tmp_path))
    result = CALLS[name](resamples=10, engine=dr.Engine(workers=1, checkpoint=tmp_path, shortcuts=False))
    assert result.run.resumed == 6
    assert_same(result, CALLS[name](resamples=10, engine=SERIAL))


def test_a_changed_call_reuses_nothing(tmp_path):
    engine, labels = dr.Engine(workers=1, checkpoint=tmp_path), np.arange(40) // 2
    statistics = ["mean", "var", "std", "median", dr.quantile(0.4)]
    designs = [{"strata": labels % 2}, {"groups": labels}, {"weights": labels}, {"scheme": dr.Poisson()}]
    designs += [{"scheme": dr.Poisson(), "groups": labels + shift} for shift in (0, 1)]
    for statistic, design in [*((s, {}) for s in statistics), *(("mean", d) for d in designs)]:
        assert dr.bootstrap(Y, statistic, **design, resamples=4, engine=engine).run.resumed == 0


def test_lazy_calls_compute_nothing():
    class Unfit(Ridge):
        def fit(self, X, y):
            raise RuntimeError("too early")

    for lazy in (
        dr.bootstrap(Y, lambda y: Unfit().fit(y, y), lazy=True),
        dr.jackknife(Y, lambda y: Unfit().fit(y, y), lazy=True),
        dr.bootstrap_model(Unfit(), X, Y, scheme=dr.Residuals(), lazy=True),
        dr.bootstrap_validate(Unfit(), X, Y, lazy=True),
    ):
        with pytest.raises(RuntimeError, match="too early"):
            dask.compute(lazy, scheduler="sync")


def test_failed_draws_are_named_or_skipped_and_a_failed_jackknife_only_costs_bca():
    def fussy(y):
        if Y[0] not in y:
            raise KeyError("first row")
        return {"mean": y.mean()}

    with pytest.raises(dr.DrawError, match="first row"):
        dr.bootstrap(Y, fussy, engine=SERIAL)
    with pytest.warns(dr.ResamplingWarning, match="of 60 draws failed"):
        result = dr.bootstrap(Y, fussy, resamples=60, engine=dr.Engine(workers=1, on_error="skip"))
    assert sorted([*result.replicates.index, *(failure.draw for failure in result.run.failures)]) == list(range(60))
    assert result.method == "expanded"
