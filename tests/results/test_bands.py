import dask.array as da
import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import daskresample as dr
from daskresample.intervals.bands import simultaneous_tail

HERE = {"engine": dr.Engine(workers=1)}
rng = np.random.default_rng(0)
X = rng.normal(size=(400, 4))
y = X[:, 0] + rng.normal(size=400)
SIDAK = (1 - 0.95 ** (1 / 4)) / 2


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_the_tail_gives_a_normal_vector_its_level(correlation):
    normal = stats.multivariate_normal(cov=correlation + (1 - correlation) * np.eye(4), seed=0)
    reach = stats.norm.isf(simultaneous_tail(normal.rvs(40_000) * [1, 10, 1e-3, 5] + 7, 0.9)) * np.ones(4)
    assert normal.cdf(reach, lower_limit=-reach) == pytest.approx(0.9, abs=0.005)


def test_copies_constants_and_undefined_replicates_do_not_widen_it():
    values = rng.normal(size=20_000)
    columns = [values, -values, np.full(20_000, 0.1), np.where(np.arange(20_000) % 9, values, np.nan), values * np.nan]
    assert simultaneous_tail(np.column_stack(columns), 0.95) == pytest.approx(0.025, abs=0.002)


def test_the_band_of_one_number_is_its_interval():
    result = dr.bootstrap(y, "mean", resamples=500, **HERE)
    assert result.band(0.9) == pytest.approx(result.ci(0.9))
    with pytest.raises(ValueError, match="level"):
        result.band(95)


@pytest.mark.parametrize("wrap", [np.asarray, lambda values: da.from_array(values, (200, 4))], ids=["array", "dask"])
def test_independent_means_get_sidaks_band(wrap):
    low, high = dr.bootstrap(wrap(X), "mean", resamples=5_000, **HERE).band()
    np.testing.assert_allclose((high - low) / 2, stats.norm.isf(SIDAK) * stats.sem(X), rtol=0.07)


@pytest.mark.parametrize("scheme", [None, dr.Residuals(wild=True)])
def test_so_do_independent_coefficients(scheme):
    result = dr.bootstrap_model(LinearRegression(fit_intercept=False), X, y, scheme=scheme, resamples=2_000, **HERE)
    low, high = result.band()
    assert low.index.equals(result.estimate.index)
    np.testing.assert_allclose((high - low) / 2, stats.norm.isf(SIDAK) * result.se, rtol=0.1)


def test_so_do_independent_rates_with_wilsons_shape():
    result = dr.bootstrap_score(y > 0, dict(enumerate(rng.random((4, 400)) > 0.5)), "accuracy", resamples=4_000, **HERE)
    ends = [stats.binomtest(round(400 * each), 400).proportion_ci(1 - 2 * SIDAK, "wilson") for each in result.estimate]
    np.testing.assert_allclose(np.transpose(result.band()), ends, atol=0.002)


def test_a_validations_band_lies_between_its_intervals_and_bonferronis():
    result = dr.bootstrap_validate(LinearRegression(), X, y, metric=["mse", "mae", "r2"], **HERE)
    low, high = result.band()
    for metric in result.estimates:
        own, bonferroni = result.ci(0.95, metric), result.ci(1 - 0.0166, metric)
        assert bonferroni.low <= low[metric] < own.low and own.high < high[metric] <= bonferroni.high
