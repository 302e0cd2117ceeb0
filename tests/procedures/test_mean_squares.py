"""The default interval of a variance or a mean squared error."""

import pickle
import warnings

import numpy as np
import pytest
from scipy import stats

import daskresample as dr

FEW = {"resamples": 100, "engine": dr.Engine(workers=1)}
EVEN = stats.norm.ppf((np.arange(200) + 0.5) / 200)


def test_normal_values_get_nearly_the_chi_squared_interval():
    result = dr.bootstrap(EVEN, "var", **FEW)
    assert result.method == "skewed_t" and "skewness-corrected t" in repr(result)
    assert result.ci() == pytest.approx(199 * result.estimate / stats.chi2.isf([0.025, 0.975], 199), rel=0.02)
    assert result.pvalue(result.ci(0.9).high) == pytest.approx(0.1, rel=1e-3)
    assert pickle.loads(pickle.dumps(result)).ci() == result.ci(method="skewed_t") == result.ci()


def test_a_root_gets_the_roots_of_the_ends_and_the_jackknife_agrees():
    variance = dr.bootstrap(EVEN, "var", **FEW).ci()
    assert dr.bootstrap(EVEN, "std", **FEW).ci() == pytest.approx(np.sqrt(variance))
    assert dr.jackknife(EVEN, "var").ci() == pytest.approx(variance)
    low, high = dr.bootstrap_score(EVEN, np.zeros(200), ["mse", "rmse"], **FEW).ci()
    assert (low["rmse"] ** 2, high["rmse"] ** 2) == pytest.approx((low["mse"], high["mse"]), rel=1e-3)


@pytest.mark.slow
def test_skewed_values_are_covered_more_often_than_by_bca():
    default = bca = 0
    for values in np.random.default_rng(0).exponential(size=(200, 50)):
        result = dr.bootstrap(values, "var", resamples=400, engine=FEW["engine"])
        with warnings.catch_warnings(action="ignore"):
            (low, high), (least, most) = result.ci(), result.ci(method="bca")
        default, bca = default + (low < 1 < high), bca + (least < 1 < most)
    assert default >= 180 and bca <= 172


def test_squares_without_a_tail_keep_the_replicates_interval():
    assert dr.bootstrap(np.linspace(0, 1, 200), "var", **FEW).method == "expanded"
