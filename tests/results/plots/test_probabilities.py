import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.nonparametric.smoothers_lowess import lowess

import daskresample as dr
from daskresample.inference.probability_curves import smooth_calibration
from daskresample.intervals.curves import calibration_bins, roc_band

RNG = np.random.default_rng(0)
CHANCES = RNG.random(400)
POSITIVE = RNG.random(400) < CHANCES
ONES, ROWS = np.ones(400), np.arange(400)


def test_the_roc_curve_of_a_chosen_class_has_its_area():
    X, y = load_iris(return_X_y=True)
    weights = RNG.random(150)
    result = dr.cross_validate(GaussianNB(), X[:, :2], y, metric=dr.Metric("auc", positive=1), weights=weights)
    alarms, hits = result.plot(kind="roc").lines[0].get_data()
    assert np.trapezoid(hits, alarms) == pytest.approx(
        roc_auc_score(y == 1, result.probabilities[:, 1], sample_weight=weights)
    )


def test_the_roc_band_has_the_width_that_theory_gives():
    positive = np.arange(4_000) % 2 == 0
    curve = roc_band(positive, RNG.normal(size=4_000) + positive, np.ones(4_000), np.arange(4_000), 0)
    hits, slope = stats.norm.cdf(1), stats.norm.pdf(1) / stats.norm.pdf(0)
    se = np.sqrt((hits * (1 - hits) + slope**2 / 4) / 2_000)
    assert (curve.high - curve.low)[90:111].mean() == pytest.approx(2 * 1.96 * se, rel=0.2)


def test_bins_are_scikit_learn_s_and_intervals_are_wilson_s():
    table = calibration_bins(POSITIVE, CHANCES, ONES, ROWS)
    observed, predicted = calibration_curve(POSITIVE, CHANCES, n_bins=10, strategy="quantile")
    ends = [stats.binomtest(round(40 * share), 40).proportion_ci(method="wilson") for share in observed]
    ends = np.array(ends)
    ends[0, 0] = stats.chi2.ppf(0.05, 4) / 80  # The outer bins have two events, or lack two, and get Poisson bounds.
    ends[-1, 1] = 1 - ends[0, 0]
    np.testing.assert_allclose(table, np.c_[predicted, observed, ends], atol=1e-12)


def test_repeats_do_not_narrow_a_band():
    once = POSITIVE, CHANCES, ONES, ROWS
    thrice = [np.tile(values, 3) for values in once]
    np.testing.assert_allclose(calibration_bins(*thrice), calibration_bins(*once), atol=1e-12)
    np.testing.assert_allclose(roc_band(*thrice, 0).low, roc_band(*once, 0).low)


@pytest.mark.slow
def test_a_report_begins_with_its_model_data_and_positive_class(tmp_path):
    y = pd.Series(np.where(POSITIVE, "<sick>", "<fine>"), name="<b>status")
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=150))
    top = dr.cross_validate(model, CHANCES[:, None], y).report(tmp_path / "r.html").read_text().partition("<thead>")[0]
    assert "StandardScaler, then LogisticRegression(max_iter=150)" in top
    assert "400 rows of 1 column, predicting &lt;b&gt;status" in top
    assert "Positive class</th><td>&#39;&lt;sick&gt;&#39;" in top


@pytest.mark.parametrize("shortcuts", [True, False])
@pytest.mark.slow
def test_the_corrected_calibration_curve_equals_that_of_a_loop_of_refits(shortcuts, tmp_path):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(200, 20)), rng.uniform(0.5, 2, 200)
    ill = rng.random(200) < stats.logistic.cdf(X[:, 0])
    model, y = LogisticRegression(tol=1e-8), np.where(ill, "ill", "well")
    options = {"metric": dr.Metric("recall", positive="ill"), "engine": dr.Engine(workers=1, shortcuts=shortcuts)}
    result = dr.bootstrap_validate(model, X, y, resamples=40, weights=weights, **options)

    def gaps(rows):
        chances = model.fit(X[rows], y[rows], weights[rows]).predict_proba(X)[:, 0]
        return pd.DataFrame({"chance": chances, "weight": weights, "gap": weights * (ill - chances)})

    def by_bin(frame):
        sums = frame.groupby(np.searchsorted(edges, frame["chance"])).sum()
        return (sums["gap"] / sums["weight"]).to_numpy()

    apparent = gaps(np.arange(200))
    edges = np.sort(apparent["chance"])[19:-1].reshape(9, 20)[:, :2].mean(axis=1)
    drawn = dr.bootstrap(np.arange(200), lambda rows: rows, resamples=40, engine=options["engine"]).replicates
    refits = [(gaps(rows), rows) for rows in np.asarray(drawn, dtype=int)]
    optimism = by_bin(pd.concat(own.iloc[rows] for own, rows in refits)) - by_bin(pd.concat(own for own, _ in refits))
    table = result.calibration
    assert bool(result.run.shortcut) == shortcuts and optimism[0] < -0.05 and optimism[-1] > 0.05
    np.testing.assert_allclose(table["apparent"] - table["predicted"], by_bin(apparent), atol=1e-6)
    np.testing.assert_allclose(table["observed"], table["apparent"] - optimism, atol=0.005)
    assert (table["low"] < table["observed"]).all() and (table["observed"] < table["high"]).all()
    np.testing.assert_array_equal(result.plot(kind="calibration").lines[1].get_ydata(), table["observed"])
    page = result.report(tmp_path / "page.html").read_text("utf-8")
    assert "LogisticRegression(tol=1e-08)" in page and "200 rows of 20 columns" in page and "Positive class" in page


def test_the_plots_follow_the_named_class_and_the_confusion_matrix_its_threshold():
    metrics = ["auc", dr.Metric("sensitivity", positive="bad", threshold=0.15)]
    X, y = CHANCES[:, None], np.where(POSITIVE, "good", "bad")
    result = dr.cross_validate(LogisticRegression(), X, y, metric=metrics, aggregate="pooled")
    called = np.where(result.probabilities[:, 0] >= 0.15, "bad", "good")
    np.testing.assert_array_equal(result.confusion(), pd.crosstab(y, called))
    assert "0.15" in result.plot(kind="confusion").get_xlabel() and "'bad'" in result.plot(kind="roc").get_ylabel()
    with pytest.raises(ValueError, match="roc plot needs a model with predict_proba"):
        dr.cross_validate(RidgeClassifier(), X, y).plot(kind="roc")


@pytest.mark.parametrize("seed", range(3))
def test_the_interval_of_a_rate_of_one_class_is_wilsons_whatever_the_folds(seed):
    result = dr.cross_validate(GaussianNB(), CHANCES[:, None], POSITIVE, cv=5, metric="specificity", seed=seed)
    negatives = np.count_nonzero(~POSITIVE)
    plain = stats.binomtest(round(result.estimate * negatives), negatives).proportion_ci(method="wilson")
    assert 1 < np.ptp(result.ci()) / np.ptp(plain) < 1.1  # The overlap of training sets adds a little.


def net_benefit(positive, chances, weights, thresholds):
    acted = chances[:, None] >= thresholds
    return np.average(acted * np.where(positive[:, None], 1, -thresholds / (1 - thresholds)), axis=0, weights=weights)


def smoothed(positive, chances, points):
    return lowess(positive * 1.0, chances, it=0, xvals=np.asarray(points))


def test_the_decision_curve_counts_the_held_out_rows_that_reach_each_threshold():
    weights = np.random.default_rng(0).random(400)
    model, options = KNeighborsClassifier(10), {"weights": weights, "fit_weights": False}
    result = dr.cross_validate(model, CHANCES[:, None], POSITIVE, cv=3, **options)
    (thresholds, own), (_, of_all) = (each.get_data() for each in result.plot(kind="decision").lines[:2])
    np.testing.assert_allclose(own, net_benefit(POSITIVE, result.probabilities[:, 1], weights, thresholds), atol=1e-12)
    np.testing.assert_allclose(of_all, net_benefit(POSITIVE, ONES, weights, thresholds), atol=1e-12)


def test_the_smooth_calibration_curve_is_lowess():
    result = dr.cross_validate(GaussianNB(), CHANCES[:, None] ** 3, POSITIVE, cv=3)
    points, observed = result.plot(kind="calibration").lines[1].get_data()
    np.testing.assert_allclose(observed, smoothed(POSITIVE, result.probabilities[:, 1], points), atol=0.005)


def test_it_is_read_only_where_there_are_predictions():
    curve = smooth_calibration(POSITIVE, np.where(CHANCES > 0.5, 0.9, 0.2), ONES)["observed"]
    assert curve.to_dict() == pytest.approx(
        {0.2: POSITIVE[CHANCES <= 0.5].mean(), 0.9: POSITIVE[CHANCES > 0.5].mean()}, abs=0.005
    )


@pytest.mark.slow
@pytest.mark.parametrize("shortcuts", [True, False])
def test_the_corrected_decision_and_smooth_curves_equal_those_of_a_loop_of_refits(shortcuts):
    rng, rows, engine = np.random.default_rng(1), np.arange(200), dr.Engine(workers=1, shortcuts=shortcuts)
    X = rng.normal(size=(200, 20))
    ill, model = rng.random(200) < stats.logistic.cdf(X[:, 0]), LogisticRegression(tol=1e-8)
    result = dr.bootstrap_validate(model, X, ill, resamples=40, engine=engine)
    drawn = np.asarray(dr.bootstrap(rows, lambda rows: rows, resamples=40, engine=engine).replicates, dtype=int)
    apparent, *refits = (model.fit(X[own], ill[own]).predict_proba(X)[:, 1] for own in (rows, *drawn))
    sides = (ill, apparent), (ill[drawn], np.take_along_axis(np.array(refits), drawn, 1)), (np.tile(ill, 40), refits)
    sides = [tuple(map(np.ravel, side)) for side in sides]
    decision, smooth = result.decision, result.smooth_calibration
    own, on_resample, on_original = (net_benefit(*side, None, decision.index.to_numpy()) for side in sides)
    assert bool(result.run.shortcut) == shortcuts and (on_resample - on_original).max() > 0.05
    np.testing.assert_allclose(decision["apparent"], own, atol=1e-12)
    np.testing.assert_allclose(decision["model"], own - on_resample + on_original, atol=0.005)
    own, on_resample, on_original = (smoothed(*side, smooth.index) for side in sides)
    assert (on_resample - on_original).max() > 0.08
    np.testing.assert_allclose(smooth["observed"], np.clip(own - on_resample + on_original, 0, 1), atol=0.02)


def test_acting_on_all_under_censoring_follows_kaplan_and_meier():
    pytest.importorskip("sksurv")
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.nonparametric import kaplan_meier_estimator
    from sksurv.util import Surv

    y = Surv.from_arrays(np.arange(400) % 3 > 0, np.random.default_rng(0).exponential(1 / (0.2 + CHANCES)))
    result = dr.cross_validate(CoxPHSurvivalAnalysis(), CHANCES[:, None], y, metric=dr.Metric("auc", time=1), cv=2)
    times, surviving = kaplan_meier_estimator(y["event"], y["time"])
    thresholds, of_all = result.plot(kind="decision").lines[1].get_data()
    np.testing.assert_allclose(of_all, 1 - surviving[times <= 1][-1] / (1 - thresholds), atol=1e-12)
    assert result.plot(kind="calibration").get_xlabel().endswith("the event by 1")
