"""Every kernel, in NumPy and compiled, gives the plain path's replicates."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge

import daskresample as dr
from daskresample.metrics.table import METRICS
from daskresample.schemes.poisson import poisson_weights, position_ids
from daskresample.shortcuts import moments
from daskresample.shortcuts.kernels import totals
from daskresample.statistics.table import STATISTICS

N = 61
RNG = np.random.default_rng(1)
A, B, W = RNG.gamma(2, size=(3, N))
GROUPS = RNG.integers(24, size=N)
ROWS = {
    "rows": {},
    "strata": {"strata": np.arange(N) % 3},
    "everything": {"groups": GROUPS, "strata": GROUPS % 2, "weights": W * (np.arange(N) > 1)},
    "groups": {"groups": GROUPS},
}
DESIGNS = {
    **ROWS,
    "poisson": {"scheme": dr.Poisson()},
    "poisson groups": {"scheme": dr.Poisson(), "groups": GROUPS, "weights": W},
    "subsample": {"scheme": dr.Subsample(20), "strata": np.arange(N) % 2},
    "stationary": {"scheme": dr.Blocks(3.5), "weights": W},
    "moving": {"scheme": dr.Blocks(4, "moving")},
    "circular": {"scheme": dr.Blocks(7, "circular")},
}


@pytest.fixture(params=["numpy", "compiled"], autouse=True)
def flavour(request, monkeypatch):
    monkeypatch.setattr(totals, "worth_compiling", lambda work: request.param == "compiled")


def agree(procedure, *arguments, resamples=15, rtol=1e-9, **options):
    options |= {} if procedure is dr.jackknife else {"resamples": resamples}
    fast = procedure(*arguments, **options, engine=dr.Engine(workers=1, batch_size=7))
    plain = procedure(*arguments, **options, engine=dr.Engine(workers=1, shortcuts=False))
    assert fast.run.shortcut and not plain.run.shortcut
    np.testing.assert_allclose(fast.replicates, plain.replicates, rtol=rtol, atol=1e-12)
    np.testing.assert_allclose(fast.summary(), plain.summary(), rtol=1e-5, atol=1e-9)
    return fast, plain


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.slow
def test_builtins(design):
    for statistic in STATISTICS.values():
        data = np.c_[A, B] if statistic.of_pairs else A
        agree(dr.bootstrap, data, statistic.name, **DESIGNS[design])
    agree(dr.bootstrap, np.c_[A, B.round()], dr.quantile([1, 0.31, 0, 0.3]), **DESIGNS[design])


@pytest.mark.parametrize("design", DESIGNS)
def test_from_sums(design):
    frame = pd.DataFrame({"a": A, "b": B, "arm": np.arange(N) % 2})
    agree(dr.bootstrap, frame, dr.from_sums(["a", "b"], lambda s: s.to_numpy().ravel(), by="arm"), **DESIGNS[design])


@pytest.mark.parametrize("options", [{}, {"groups": GROUPS}, {"weights": W}], ids=list)
def test_jackknife(options):
    for name in ("var", "median"):
        agree(dr.jackknife, A, name, **options)


def test_independent_samples():
    agree(dr.bootstrap, (A, B[:20]), "mean_difference", weights=(W, W[:20]))
    agree(dr.bootstrap, (A, B[:20]), "mean_difference", scheme=dr.Poisson())


def test_long_draws_meet_rejections_and_odd_strata():
    x = RNG.normal(size=200_001)
    for name in ("mean", "var"):
        agree(dr.bootstrap, x, name, resamples=3, strata=np.arange(len(x)) > 2500)
    agree(dr.bootstrap, x[:9000], "mean", resamples=3, scheme=dr.Blocks(2))


@pytest.mark.parametrize("scheme", [None, dr.Blocks(3)], ids=repr)
@pytest.mark.parametrize("x", [A + 1e9, np.r_[A[1:], 1e13]], ids=["far from zero", "outlier"])
def test_accuracy_where_a_large_number_dwarfs_the_spread(x, scheme):
    agree(dr.bootstrap, x, "var", scheme=scheme)
    agree(dr.bootstrap, (x, B), "corr", scheme=scheme)


def test_constant_resamples_are_exactly_so():
    fast, _ = agree(dr.bootstrap, np.array([0.1, 0.7, 0.7, 1.3]), "std", resamples=300)
    assert fast.replicates.min() == 0


@pytest.mark.parametrize("design", ROWS)
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.slow
def test_metrics(design, n_classes):
    rng = np.random.default_rng(2)
    y, labels = np.arange(N) % n_classes, rng.integers(n_classes, size=N)
    chances = rng.integers(1, 4, size=(N, n_classes))
    for measure in METRICS.values():
        if measure.ideal is None and measure.name != "c_index":
            given = labels if measure.response == "label" else chances / chances.sum(axis=1, keepdims=True)
            data = (A + 1e6, B + 1e6) if measure.task == "regression" else (y, given)
            with warnings.catch_warnings(action="ignore", category=dr.ResamplingWarning):
                agree(dr.bootstrap_score, *data, measure.name, **ROWS[design])


@pytest.mark.parametrize("metric", ["auc", "recall"])
def test_resamples_of_one_class_are_undefined_on_both_paths(metric):
    with pytest.warns(dr.ResamplingWarning, match="strata"):
        fast, _ = agree(dr.bootstrap_score, [0, 0, 0, 0, 1, 1], [0, 1, 0, 0, 1, 0], metric, resamples=60)
    assert np.isnan(fast.replicates).any()


FEATURES = RNG.normal(size=(N, 3)) * [1, 100, 0.1] + [1e4, 0, 5]


@pytest.mark.parametrize("design", ["rows", "everything", "poisson", "subsample", "stationary"])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(3.0), Ridge(0.5, fit_intercept=False)], ids=repr)
def test_coefficients(model, design):
    agree(dr.bootstrap_model, model, FEATURES, A, resamples=8, rtol=1e-7, **DESIGNS[design])


def test_coefficients_of_data_too_wide_for_stored_products(monkeypatch):
    monkeypatch.setattr(moments, "_MOST_PRODUCTS", 0)
    agree(dr.bootstrap_model, LinearRegression(), FEATURES, A, rtol=1e-7, **ROWS["everything"])


@pytest.mark.filterwarnings("ignore:.*'x1' .in")
@pytest.mark.parametrize("model", [LinearRegression(), Ridge()], ids=repr)
def test_a_resample_that_lacks_a_rare_dummy_is_refitted(model):
    fast, plain = agree(dr.bootstrap_model, model, np.c_[B, np.arange(N) == 0], A)
    pd.testing.assert_series_equal(fast.stability.features, plain.stability.features)
    assert 0 < fast.stability.features["x1"] < 1


@pytest.mark.parametrize(
    ("model", "X", "reason"),
    [
        (LinearRegression(), np.c_[B, B + 1e-9 * W], "singular values"),
        (LinearRegression(positive=True), FEATURES, "positive"),
        (Ridge(solver="lsqr"), FEATURES, "lsqr"),
        (Ridge(), np.c_[B, W].astype(np.float32), "float32"),
        (type("Mine", (Ridge,), {})(), FEATURES, "subclass"),
    ],
)
@pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
def test_declines(model, X, reason):
    assert reason in dr.bootstrap_model(model, X, A, resamples=3, engine=dr.Engine(workers=1)).run.declined


@pytest.mark.parametrize("width", [2, 12])
def test_poisson_totals_add_up_over_any_partitioning(width):
    columns, ids, draws = RNG.normal(size=(2500, width)), position_ids(0, 2500), range(3, 8)
    parts = [totals.poisson_totals(5, draws, ids[a:b], columns[a:b]) for a, b in [(0, 0), (0, 1100), (1100, 2500)]]
    np.testing.assert_allclose(sum(parts), poisson_weights(5, draws, ids) @ columns)


@pytest.mark.parametrize("flavour", ["numpy"], indirect=True)
@pytest.mark.slow
def test_a_small_job_does_not_import_numba():
    code = "import sys, daskresample as dr; dr.bootstrap(range(400), 'median').ci(); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
