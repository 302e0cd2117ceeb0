"""The built-in statistics, against NumPy and pandas."""

import numpy as np
import pandas as pd
import pytest

import daskresample as dr
from daskresample.statistics.table import STATISTICS

RNG = np.random.default_rng(0)
X, Y, W = RNG.gamma(2, size=(3, 41))
SERIAL = dr.Engine(workers=1)
BY_HAND = {
    "mean": lambda x: x.mean(),
    "var": lambda x: x.var(ddof=1),
    "std": lambda x: x.std(ddof=1),
    "median": lambda x: np.median(x),
    "mean_difference": lambda x, y: x.mean() - y.mean(),
    "corr": lambda x, y: np.corrcoef(x, y)[0, 1],
    "ratio": lambda x, y: x.sum() / y.sum(),
}


def data_for(name):
    return (X, Y) if STATISTICS[name].of_pairs else X


@pytest.mark.parametrize("name", STATISTICS)
def test_a_builtin_is_its_function(name):
    paired = name != "mean_difference" if STATISTICS[name].of_pairs else None
    ours = dr.bootstrap(data_for(name), name, resamples=200)
    theirs = dr.bootstrap(data_for(name), BY_HAND[name], paired=paired, resamples=200, engine=SERIAL)
    assert ours.run.shortcut and theirs.run.declined
    for figure in ("estimate", "replicates", "acceleration"):
        np.testing.assert_allclose(getattr(ours, figure), getattr(theirs, figure), atol=1e-11)


@pytest.mark.parametrize("name", STATISTICS)
def test_weights_count_by_their_share_and_zero_drops_a_row(name):
    data, paired = data_for(name), True if STATISTICS[name].of_pairs else None
    kept = tuple(part[1:] for part in data) if paired else data[1:]
    weighted = dr.jackknife(data, name, weights=np.r_[0, np.full(40, 0.3)], paired=paired)
    assert weighted.estimate == pytest.approx(dr.jackknife(kept, name, paired=paired).estimate)


def test_weighted_values():
    assert dr.jackknife(X, "mean", weights=W).estimate == pytest.approx(np.average(X, weights=W))
    assert dr.quantile(0.3)(X, weights=W) == np.quantile(X, 0.3, weights=W, method="inverted_cdf")
    (xx, xy), (_, yy) = np.cov(X, Y, aweights=W)
    assert dr.jackknife((X, Y), "corr", weights=W).estimate == pytest.approx(xy / np.sqrt(xx * yy))


def test_a_frame_gives_a_series_without_the_design_columns():
    frame = pd.DataFrame({"x": X, "y": Y, "site": np.arange(41) % 2})
    result = dr.bootstrap(frame, dr.quantile([0.9, 0.25]), strata="site", resamples=50)
    pd.testing.assert_series_equal(result.estimate, frame[["x", "y"]].quantile([0.9, 0.25]).unstack())
    assert result.replicates.shape == (50, 4)


def test_numpys_mean_and_median_get_kernels_only_where_they_mean_the_same():
    assert dr.bootstrap(X, np.mean, resamples=9).run.shortcut
    assert dr.bootstrap(list(X), np.median, resamples=9).run.shortcut
    assert dr.bootstrap(np.c_[X, Y], np.mean, resamples=9).estimate == pytest.approx(np.mean([X, Y]))


@pytest.mark.filterwarnings("ignore:The strata average")
@pytest.mark.parametrize("by", [None, "arm", ["arm", "site"]])
@pytest.mark.slow
def test_from_sums_is_a_function_of_totals(by):
    frame = pd.DataFrame({"x": X, "y": Y, "w": W, "arm": np.resize(["b", "a"], 41), "site": np.arange(41) % 3})

    def by_hand(rows, weights):
        weighted = rows[["x", "y"]].mul(weights, axis=0)
        totals = weighted.groupby([rows[name] for name in np.atleast_1d(by)]).sum() if by else weighted.sum()
        return totals["x"] / totals["y"]

    options = {"weights": "w", "strata": ["arm", "site"], "resamples": 10, "engine": SERIAL}
    ours = dr.bootstrap(frame, dr.from_sums(["x", "y"], lambda s: s["x"] / s["y"], by=by), **options)
    theirs = dr.bootstrap(frame, by_hand, **options)
    pd.testing.assert_frame_equal(ours.summary().reset_index(drop=True), theirs.summary().reset_index(drop=True))
    assert by is None or ours.estimate.index.equals(theirs.estimate.index)
