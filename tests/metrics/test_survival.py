import numpy as np
import pytest

import daskresample as dr
from daskresample.metrics.measure import Scored
from daskresample.metrics.table import METRICS


@pytest.fixture
def cox():
    return pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis()


def by_pairs(y, risk, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    time, event = y["time"], y["event"]
    outlives = (time[None] > time[:, None]) | ((time[None] == time[:, None]) & ~event[None])
    pairs = (event[:, None] & outlives) * np.outer(weights, weights)
    return (pairs * (np.sign(risk[:, None] - risk[None]) + 1) / 2).sum() / pairs.sum()


def patients(n, seed=0):
    rng = np.random.default_rng(seed)
    risk = rng.integers(9, size=n) / 1.0
    time = np.ceil(rng.exponential(20 / (1 + risk)))
    return risk[:, None], np.rec.fromarrays([np.arange(n) % 5 == 0, time], names="event,time")


@pytest.mark.parametrize("seed", range(4))
def test_the_c_index_counts_pairs_with_ties_and_weights(seed):
    X, y = patients(60, seed)
    weights = np.random.default_rng(seed).random(60) if seed % 2 else None
    y = y[["time", "event"]] if seed > 1 else y
    assert METRICS["c_index"].score(Scored(y, X[:, 0], weights)) == pytest.approx(by_pairs(y, X[:, 0], weights))


@pytest.mark.slow
def test_folds_for_the_c_index_share_out_the_events(cox):
    X, y = patients(100)
    result = dr.cross_validate(cox, X, y, metric=["c_index", "score"], cv=5)
    assert result.to_frame().groupby("fold")["y_event"].sum().tolist() == [4] * 5
    np.testing.assert_allclose(result.scores["c_index"], result.scores["score"])
    chosen = dr.select({"first": cox}, X, y, metric="c_index", cv=5)
    assert chosen.naive == pytest.approx(result.estimate)
    assert chosen.estimate == pytest.approx(by_pairs(y, result.predictions), abs=0.03)


def test_the_c_index_needs_records_and_several_rows_a_fold(cox):
    X, y = patients(30)
    with pytest.raises(ValueError, match="records"):
        dr.cross_validate(cox, X, y["time"], metric="c_index")
    with pytest.raises(ValueError, match="Use k folds"):
        dr.loocv(cox, X, y, metric="c_index")
