"""The default intervals and their p-values, against SciPy, statsmodels and refits."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, signal, stats
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import daskresample as dr
from daskresample.intervals.rates import AucScore
from daskresample.intervals.shapes import SkewedT, between
from daskresample.schemes.residuals import NewErrors
from daskresample.schemes.units import Units

SERIAL, PLAIN = dr.Engine(workers=1), dr.Engine(workers=1, shortcuts=False)
RNG = np.random.default_rng(0)
SKEWED = RNG.gamma(2, size=60)
EVEN = stats.norm.ppf((np.arange(12) + 0.5) / 12)
GROUPS = np.repeat(np.arange(10), [3, 4, 5, 5, 6, 7, 8, 10, 12, 20])
X = RNG.normal(size=(80, 2)) + RNG.normal(size=(10, 2))[GROUPS]
Y = X @ [0.5, 0] + RNG.normal(size=80) + RNG.normal(size=10)[GROUPS]
WILD = {"scheme": dr.Residuals(wild=True), "engine": SERIAL}


def wilson(count, n):
    return pytest.approx(proportion_confint(count, n, method="wilson"))


@pytest.mark.parametrize("scheme", [None, dr.Poisson(), dr.Subsample(6)], ids=str)
def test_a_few_normal_values_get_about_students_interval(scheme):
    result = dr.bootstrap(np.append(EVEN, EVEN), "mean", groups=np.arange(24) % 12, scheme=scheme)
    assert result.ci() == pytest.approx(tuple(stats.ttest_1samp(EVEN, 0).confidence_interval()), rel=0.09)
    assert result.ci() == result.ci(method=result.method) and "11 degrees of freedom" in repr(result)


def test_many_rows_get_bca():
    result = dr.bootstrap(RNG.gamma(2, size=2_000), "mean", resamples=499)
    assert result.ci() == pytest.approx(tuple(result.ci(method="bca")), abs=0.25 * result.se)


@pytest.mark.slow
def test_skewed_means_are_covered_more_often_than_by_bca():
    samples = np.random.default_rng(1).exponential(size=(150, 12))
    results = [dr.bootstrap(x, "mean", resamples=500, engine=SERIAL) for x in samples]
    tables = pd.concat([result.summary() for result in results])
    assert ((tables["low"] < 1) & (tables["high"] > 1)).mean() > 0.91
    assert np.mean([low < 1 < high for low, high in (result.ci(0.95, "percentile") for result in results)]) < 0.91


def test_strata_of_two_are_rescaled():
    result = dr.bootstrap(SKEWED, "mean", strata=np.arange(60) // 2)
    error = np.linalg.norm(SKEWED[::2] - SKEWED[1::2]) / 60
    assert result.se == pytest.approx(error, rel=0.03)
    assert 1.96 < np.ptp(result.ci()) / 2 / error < 2.5
    with pytest.warns(dr.ResamplingWarning, match="about 29% too small"):
        assert np.ptp(result.ci(method="percentile")) / 2 / error < 1.5


def test_rates_get_wilsons_interval():
    events = np.arange(50) < 7
    assert dr.bootstrap(events, "mean", resamples=20).ci() == wilson(7, 50) == dr.jackknife(events, "mean").ci()
    assert dr.bootstrap(np.zeros(50), "mean", resamples=20).ci() == wilson(0, 50)
    assert dr.bootstrap(np.arange(50) < 1, "mean", resamples=20).ci().low == pytest.approx(-np.log(0.95) / 50)
    difference = dr.bootstrap((events, np.arange(30) < 12), "mean_difference", resamples=20)
    assert difference.ci() == pytest.approx(confint_proportions_2indep(7, 50, 12, 30, method="newcomb"), abs=0.003)
    copies = dr.bootstrap(np.repeat(events, 5), "mean", groups=np.arange(250) // 5, resamples=20)
    assert copies.ci() == pytest.approx(proportion_confint(7, 50, method="wilson"), abs=0.008)


def test_scores_that_are_rates_get_wilsons_interval():
    true, predicted = np.repeat([1, 1, 0, 0], [9, 5, 6, 40]), np.repeat([1, 0, 1, 0], [9, 5, 6, 40])
    result = dr.bootstrap_score(
        true, predicted, ["accuracy", "recall", "precision", "f1", "specificity", "npv"], resamples=20
    )
    ends = np.column_stack(result.ci())
    assert list(map(tuple, ends[:3])) == [wilson(49, 60), wilson(9, 14), wilson(9, 15)]
    assert list(map(tuple, ends[4:])) == [wilson(40, 46), wilson(40, 45)]
    assert tuple(ends[3] / (2 - ends[3])) == wilson(9, 20)
    assert result.method == "score" and "Wilson" in repr(result) and not result.mc_error.any()


def test_a_perfect_auc_has_a_lower_end():
    low, high = dr.bootstrap_score(np.arange(20) > 9, np.arange(20.0), "auc", resamples=20).ci()
    variance = low * (1 - low) * (1 + 9 * ((1 - low) / (2 - low) + low / (1 + low))) / 100
    assert (1 - low, high) == pytest.approx((1.959964 * variance**0.5, 1))
    assert AucScore(0.0, 10, 10).ends(0.025) == pytest.approx((0, 1 - low))


@pytest.mark.parametrize(
    "result",
    [
        lambda: dr.bootstrap(SKEWED, "mean", resamples=999),
        lambda: dr.bootstrap(SKEWED > 3, "mean", resamples=20),
        lambda: dr.bootstrap(SKEWED, "std", scheme=dr.Blocks(3), resamples=199),
        lambda: dr.bootstrap(SKEWED, "mean", scheme=dr.Subsample(20, rate=0.4), resamples=999),
        lambda: dr.bootstrap_model(LinearRegression(fit_intercept=False), X[:, :1], Y, groups=GROUPS, **WILD),
    ],
    ids=["expanded", "score", "blocks", "basic", "wild"],
)
def test_a_pvalue_agrees_with_the_interval(result):
    result = pickle.loads(pickle.dumps(result()))
    low, high = result.ci(0.9)
    found = [result.pvalue(low), result.pvalue(high), result.pvalue(low, "greater"), result.pvalue(low, "less")]
    np.testing.assert_allclose(np.ravel(found), [0.1, 0.1, 0.05, 0.95], atol=0.002)
    assert np.all(result.pvalue(result.estimate) > 0.6) and 0 < np.max(result.pvalue(-99)) < 0.03


def test_a_null_is_checked():
    result = dr.bootstrap(pd.DataFrame(X, columns=["a", "b"]), "mean", resamples=200)
    assert result.pvalue({"b": 9, "a": 0}).tolist() == [result.pvalue()["a"], 2 / 201] == result.pvalue([0, 9]).tolist()
    for null in (np.nan, [1, 2, 3], {"c": 1}, "high"):
        with pytest.raises(ValueError, match="null must be"):
            result.pvalue(null)


@pytest.mark.parametrize("groups", [GROUPS, np.arange(80) // 4, None], ids=["six points", "signs", "rows"])
def test_the_wild_test_equals_refits_with_the_null_imposed(groups):
    weights, design, labels = 1 + np.arange(80) % 3, sm.add_constant(X), np.arange(80) if groups is None else groups

    def t(y):
        fit = sm.WLS(y, design, weights).fit(cov_type="cluster", cov_kwds={"groups": labels})
        return abs(fit.params[1] - 0.3) / fit.bse[1]

    def residuals(kept):
        return Y - 0.3 * X[:, 0] - others @ sm.WLS((Y - 0.3 * X[:, 0])[kept], others[kept], weights[kept]).fit().params

    others = design[:, [0, 2]]
    left_out = sum(residuals(labels != own) * (labels == own) for own in np.unique(labels))
    draws, fitted = NewErrors(Units(80, groups), 49, 0, True).test_weights(range(49)), Y - residuals(labels >= 0)
    expected = (1 + sum(t(fitted + left_out * own[labels]) >= t(Y) for own in draws)) / 50
    options = {"groups": groups, "weights": weights, "resamples": 49, "scheme": dr.Residuals(wild=True)}
    fast, plain = (dr.bootstrap_model(LinearRegression(), X, Y, engine=e, **options) for e in (SERIAL, PLAIN))
    assert fast.pvalue(0.3)["x0"] == plain.pvalue(0.3)["x0"] == expected
    np.testing.assert_allclose(fast.replicates, plain.replicates, atol=1e-12)
    assert len(np.unique(draws)) == (6 if groups is GROUPS else 2) and fast.run.shortcut == "cluster scores"


def test_the_wild_test_allows_a_fixed_effect_for_each_cluster():
    dummies, options = np.eye(10)[GROUPS], {"groups": GROUPS, "resamples": 199, **WILD}
    within = [own - dummies @ np.linalg.lstsq(dummies, own)[0] for own in (X, Y)]
    with pytest.warns(dr.ResamplingWarning, match="'x2', .* rest on one group each"):
        full = dr.bootstrap_model(LinearRegression(), np.c_[X, dummies[:, 1:]], Y, **options).summary().loc["x0"]
    absorbed = dr.bootstrap_model(LinearRegression(fit_intercept=False), *within, **options).summary().loc["x0"]
    np.testing.assert_allclose(full, absorbed, rtol=1e-5)


def test_only_least_squares_gets_the_wild_test():
    models = LinearRegression(), make_pipeline(StandardScaler(), LinearRegression()), Ridge(30)
    bare, scaled, ridge = (dr.bootstrap_model(m, X, Y, groups=GROUPS, resamples=99, **WILD) for m in models)
    assert (bare.method, scaled.method, ridge.method) == ("wild", "wild", "expanded")
    assert bare.pvalue()["x0"] == scaled.pvalue()["x0"] and "six-point" in repr(bare)


def test_resampled_residuals_give_about_the_classical_interval():
    result = dr.bootstrap_model(LinearRegression(), X[:14], Y[:14], scheme=dr.Residuals(), resamples=3_000)
    classical = np.ptp(sm.OLS(Y[:14], sm.add_constant(X[:14])).fit().conf_int(), axis=1)
    np.testing.assert_allclose(np.ptp(result.ci(), axis=0), classical, rtol=0.1)


def test_blocks_that_are_too_short_still_give_the_long_run_error():
    series = signal.lfilter([1], [1, -0.7], np.random.default_rng(2).normal(size=20_000))
    for statistic in ("mean", lambda x: x.mean()):
        result = dr.bootstrap(series, statistic, scheme=dr.Blocks(5, "circular"), resamples=400, engine=SERIAL)
        assert np.ptp(result.ci()) == pytest.approx(2 * 1.96 / 0.3 / 20_000**0.5, rel=0.15)


@pytest.mark.parametrize("effect", [0, 1])
def test_crossed_weights_give_the_two_way_error(effect):
    rng, (firm, year) = np.random.default_rng(3), np.divmod(np.arange(1200), 30)
    panel = pd.DataFrame({"firm": firm, "year": year.astype(str)})
    panel["v"] = effect * (rng.normal(size=40)[firm] + rng.normal(size=30)[year]) + rng.normal(size=1200)
    options = {"groups": ["firm", "year"], "scheme": dr.Poisson(crossed=True), "resamples": 1_000}
    result = dr.bootstrap(panel, "mean", **options)
    fits = [
        sm.OLS(panel["v"], np.ones(1200)).fit("qr", "cluster", {"groups": g}) for g in (firm, year, np.c_[firm, year])
    ]
    assert np.ptp(result.ci()) == pytest.approx(2 * 2.01 * max(fit.bse.iloc[0] for fit in fits), rel=0.1)
    shuffled = dr.bootstrap(panel.sample(frac=1), "median", engine=PLAIN, **options | {"resamples": 9})
    np.testing.assert_allclose(shuffled.replicates, dr.bootstrap(panel, "median", **options).replicates[:9])
    with pytest.raises(ValueError, match="two or three columns"):
        dr.bootstrap(panel["v"], "mean", groups=firm, scheme=dr.Poisson(crossed=True))


def test_the_end_of_a_range_lies_beyond_the_maximum():
    x = RNG.random(100)
    low, high = dr.bootstrap(x, dr.quantile(1), scheme=dr.Subsample(10, rate=1), resamples=500).ci()
    assert low == x.max() and high > 1


def test_few_groups_warn():
    with pytest.warns(dr.ResamplingWarning, match="only 4 groups"):
        dr.bootstrap(SKEWED, "mean", groups=np.arange(60) % 4).ci()


def test_a_validation_interval_counts_the_rows_that_it_scores():
    model, labels = KNeighborsClassifier(3), (Y > 0).astype(int)
    options = {"metric": "error_rate", "resamples": 40, "test": (X[1::2], labels[1::2]), "engine": SERIAL}
    result = dr.bootstrap_validate(model, X[::2], labels[::2], **options)
    assert result.ci() == wilson((model.fit(X[::2], labels[::2]).predict(X[1::2]) != labels[1::2]).sum(), 40)
    counts = [40 * result.table.loc[method].item() for method in (".632+", "oob")]
    widest, narrowest = (np.array(proportion_confint(counts, 40, tails, "wilson")).diagonal() for tails in (0.05, 0.1))
    low, high = result.ci(method=".632+")
    assert widest[0] < low < narrowest[0] and narrowest[1] < high < widest[1]


@pytest.mark.parametrize("gap", [0, 0.5, 2, 20])
def test_an_interval_between_two_estimates_covers_either_one_as_often_as_it_says(gap):
    low, high = between(SkewedT(0.0, 1.0, np.inf), [0, gap], 0.025)
    assert stats.norm.cdf(high) - stats.norm.cdf(low) == pytest.approx(0.95)
    assert low == pytest.approx(gap - high)


def test_paired_rates_get_tangos_interval_and_mcnemars_test():
    first, second = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [40, 9, 2, 49], axis=0).T
    truth = np.arange(100) % 2
    scores = dr.bootstrap_score(truth, {"a": truth ^ (1 - first), "b": truth ^ (1 - second)}, ["accuracy", "auc"])
    plain, difference = dr.bootstrap((first, second), "mean_difference", paired=True), scores.difference("a", "b")

    def score(gap):
        def loss(q):
            return -(9 * np.log(q + gap) + 2 * np.log(q) + 89 * np.log(1 - 2 * q - gap))

        q = optimize.minimize_scalar(loss, bounds=(max(0, -gap), (1 - gap) / 2), options={"xatol": 1e-12}).x
        return (7 - 100 * gap) / np.sqrt(100 * (2 * q + gap * (1 - gap)))

    assert plain.method == "score" and [*map(score, plain.ci())] == pytest.approx([1.959964, -1.959964], rel=1e-5)
    assert plain.pvalue() == pytest.approx(stats.chi2.sf(7**2 / 11, 1))
    assert [end["accuracy"] for end in pickle.loads(pickle.dumps(difference)).ci()] == pytest.approx(plain.ci())
    same = dr.bootstrap((first, first), "mean_difference", paired=True)
    assert same.ci() == pytest.approx((-3.8415 / 103.8415, 3.8415 / 103.8415), rel=1e-4)


def test_groups_and_weights_lower_the_end_of_a_perfect_auc():
    def low(**design):
        return dr.bootstrap_score(np.arange(60) >= 30, np.arange(60.0), "auc", resamples=50, **design).ci().low

    assert low(groups=np.arange(60) // 5) < low(weights=1 + np.arange(60) % 3) < low() < 1
    assert low(weights=np.full(60, 3.0)) == pytest.approx(low())


def test_a_number_that_never_varies_is_named():
    assert "replicates of c are all equal" in repr(dr.bootstrap(pd.DataFrame({"y": SKEWED, "c": 3.0}), "mean"))


def test_a_perfect_auc_of_many_rows_has_a_width():
    low, high = dr.bootstrap_score(np.arange(100) >= 50, np.arange(100.0), "auc", resamples=200).ci()
    assert 0.94 < low < 0.99 and high == 1


def test_the_jackknife_of_a_normal_correlation_gives_nearly_fishers_interval():
    x, noise = np.random.default_rng(3).normal(size=(2, 300))
    expected = stats.pearsonr(x, 2 * x + noise).confidence_interval()
    assert dr.jackknife((x, 2 * x + noise), "corr").ci() == pytest.approx(tuple(expected), abs=0.005)
    assert dr.jackknife((x[:12], 9 * x[:12] + noise[:12]), "corr").ci(0.999).high < 1


def test_the_jackknife_of_a_quantile_gives_the_order_statistics_of_the_sign_test():
    values = np.random.default_rng(0).lognormal(size=400)
    result, ordered = dr.jackknife(values, "median"), np.sort(values)
    exact = stats.quantile_test(values).confidence_interval()
    assert (np.abs(np.searchsorted(ordered, result.ci()) - np.searchsorted(ordered, exact)) <= 1).all()
    assert "Woodruff" in repr(result) and result.pvalue(result.ci().low) == pytest.approx(0.05)
    with pytest.warns(dr.ResamplingWarning, match="takes only 2 values.*use bootstrap"):
        dr.jackknife(values[:40], lambda x: np.percentile(x, 50), engine=dr.Engine(workers=1)).ci()


@pytest.mark.parametrize(("statistic", "needed"), [("mean", 6), (dr.quantile(0.975), 119), (dr.quantile(0.1), 29)])
def test_too_few_rows_to_hold_the_truth_in_their_range_warn(statistic, needed):
    values = np.arange(needed, dtype=float)
    with pytest.warns(dr.ResamplingWarning, match=f"rows are too few.*at least {needed}"):
        dr.bootstrap(values[1:], statistic).ci()
    assert "too few" not in repr(dr.bootstrap(values, statistic))


def test_the_wild_test_serves_every_least_squares_coefficient_and_warns_of_others():
    rng, groups = np.random.default_rng(0), np.arange(120) // 10
    X = np.column_stack([rng.lognormal(size=12)[groups], np.eye(3)[np.arange(120) % 3]])
    y = rng.normal(size=12)[groups] + rng.normal(size=120)
    options = {"groups": groups, "scheme": dr.Residuals(wild=True), "resamples": 199, "engine": dr.Engine(workers=1)}
    expected = dr.bootstrap_model(LinearRegression(), X[:, :3], y, **options).pvalue()["x0"]
    both = dr.bootstrap_model(LinearRegression(), X[:, :3], np.column_stack([X[:, 0] + y**2, y]), **options)
    with pytest.warns(dr.ResamplingWarning, match="not identified"):
        slope = dr.bootstrap_model(LinearRegression(), X, y, extract=lambda fit: fit.coef_[0], **options)
    faint = dr.bootstrap_model(Ridge(1e-9), X[:, :3], y, **options)
    assert [both.pvalue()[1, "x0"], slope.pvalue(), faint.pvalue()["x0"]] == [expected] * 3
    with pytest.warns(dr.ResamplingWarning, match="not intercept or 3 more. With 12 groups.*Leave scheme out"):
        dr.bootstrap_model(Ridge(10), X[:, :3], y, **options).ci()
    with pytest.warns(dr.ResamplingWarning, match="too few"):
        assert faint.ci(0.9999).high["x0"] == np.inf


def test_validation_and_the_jackknife_have_pvalues_that_agree_with_their_intervals():
    X, y = np.arange(60.0)[:, None], np.random.default_rng(0).normal(size=60)
    for result in (dr.bootstrap_validate(LinearRegression(), X, y, resamples=50), dr.jackknife(y, "mean")):
        low, high = result.ci(0.9)
        assert [result.pvalue(low), result.pvalue(high, "less")] == pytest.approx([0.1, 0.05], rel=1e-5)


def test_blocks_reach_further_into_the_tail_of_a_skewed_statistic():
    series = signal.lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=300))
    result = dr.bootstrap(series**2, "mean", scheme=dr.Blocks(), resamples=2_000)
    mirrored = dr.bootstrap(-(series**2), "mean", scheme=dr.Blocks(), resamples=2_000)
    (low, high), plain = result.ci(), result.ci(method="percentile")
    assert "expanded BCa" in repr(result) and high - plain.high > max(2 * (plain.low - low), 0)
    assert mirrored.ci() == pytest.approx((-high, -low))
