"""The calibration slope, which small folds, certain predictions and a choice among models each distort."""

import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import daskresample as dr

SLOPE = "calibration_slope"
RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 5))
Y = (RNG.logistic(size=200) < 0.6 * X.sum(axis=1) - 1).astype(int)


def recalibrated(labels, chances):
    return sm.Logit(labels, sm.add_constant(special.logit(chances))).fit(disp=0)


@pytest.mark.parametrize("metric", [SLOPE, dr.Metric(SLOPE, positive=0)])
def test_small_folds_do_not_make_an_overfitted_model_look_underfitted(metric):
    result = dr.cross_validate(LogisticRegression(), X, Y, metric=metric)
    reference = recalibrated(Y, result.probabilities[:, 1])
    assert result.aggregate == "pooled"
    assert result.estimate == pytest.approx(reference.params[1], abs=1e-6)
    assert 1 < np.ptp(result.ci()) / np.ptp(reference.conf_int()[1]) < 1.4
    assert (
        result.estimate < 1 < dr.cross_validate(LogisticRegression(), X, Y, metric=metric, aggregate="folds").estimate
    )


def test_on_a_test_set_the_interval_is_the_jackknifes():
    result = dr.holdout(LogisticRegression(), X[60:], Y[60:], test=(X[:60], Y[:60]), metric=SLOPE)
    chances = LogisticRegression().fit(X[60:], Y[60:]).predict_proba(X[:60])[:, 1]
    without = [recalibrated(np.delete(Y[:60], row), np.delete(chances, row)).params[1] for row in range(60)]
    expected = stats.t.interval(0.95, 59, recalibrated(Y[:60], chances).params[1], np.std(without) * 59**0.5)
    np.testing.assert_allclose(result.ci(), expected, atol=1e-3)


@pytest.mark.slow
def test_the_interval_covers_the_slope_of_an_overfitted_model():
    """Between normal classes with means of 0 and m, a score ``w @ x`` has the slope ``w @ m / w @ w``."""
    rng, means, covered = np.random.default_rng(0), np.r_[1, 1, np.zeros(18)], 0
    labels, model = np.arange(100) % 2, LinearDiscriminantAnalysis()
    for _ in range(40):
        features = rng.normal(size=(100, 20)) + labels[:, None] * means
        low, high = dr.cross_validate(model, features, labels, metric=SLOPE, cv=5).ci()
        (w,) = model.fit(features, labels).coef_
        covered += low < w @ means / (w @ w) < high
    assert covered >= 36


def test_performance_interval_pools_its_small_holdouts():
    result = dr.performance_interval(LogisticRegression(), X, Y, metric=SLOPE, method="conservative_z", repeats=2)
    assert result.estimate == pytest.approx(
        dr.cross_validate(LogisticRegression(), X, Y, metric=SLOPE).estimate, abs=0.2
    )


@pytest.mark.slow
def test_a_selection_reports_its_winners_own_calibration():
    chosen = dr.select(dr.grid(LogisticRegression(), C=[0.005, 0.05, 5]), X, Y, metric=["auc", SLOPE])
    own = dr.cross_validate(chosen.model, X, Y, metric=SLOPE)
    assert chosen.estimates[SLOPE] == pytest.approx(own.estimate, rel=1e-3)
    np.testing.assert_allclose(chosen.ci(metric=SLOPE), own.ci(), rtol=1e-3)


@pytest.mark.parametrize("metric", [SLOPE, "calibration_intercept", dr.Metric(SLOPE, positive=0)])
def test_predictions_that_are_certain_and_wrong_warn(metric):
    with pytest.warns(dr.ResamplingWarning, match="probability of exactly 0 for their own class"):
        dr.cross_validate(KNeighborsClassifier(3), X, Y, metric=metric)
    chances = np.r_[Y[:5], special.expit(X[5:].sum(axis=1))]
    with warnings.catch_warnings(action="error"):
        dr.bootstrap_score(Y, chances, SLOPE, resamples=20)
