"""bootstrap_score, against scikit-learn's metrics and R's pROC."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import daskresample as dr

SERIAL = dr.Engine(workers=1)
RNG = np.random.default_rng(0)
Y = np.arange(300) % 2
P = (0.2 * Y + 0.8 * RNG.random(300)).round(1).clip(0.05, 0.95)


def test_the_auc_of_default_has_delongs_error(default):
    result = dr.bootstrap_score(default["default"], default["balance"], "auc", resamples=1000, engine=SERIAL)
    assert result.estimate == pytest.approx(0.947978494683781, abs=1e-9)
    assert result.se == pytest.approx(0.00494065835401219, rel=0.1)


@pytest.mark.parametrize(
    ("metric", "function", "predictions"),
    [
        ("auc", metrics.roc_auc_score, P),
        ("roc_auc", metrics.roc_auc_score, P),
        ("average_precision", metrics.average_precision_score, P),
        ("log_loss", metrics.log_loss, P),
        ("f1", metrics.f1_score, (P > 0.5).astype(int)),
        ("r2", metrics.r2_score, P),
        (metrics.mean_absolute_error, metrics.mean_absolute_error, P),
    ],
)
def test_replicates_are_scikit_learns_scores_of_the_same_rows(metric, function, predictions):
    weights, own = RNG.random(300), np.arange(300)
    resampled = dr.bootstrap(own, lambda rows: rows, scheme=dr.Subsample(300), resamples=4, engine=SERIAL)
    drawn = [own, *resampled.replicates.astype(int)]
    result = dr.bootstrap_score(Y, predictions, metric, weights=weights, resamples=4, engine=SERIAL)
    expected = [function(Y[rows], predictions[rows], sample_weight=weights[rows]) for rows in drawn]
    np.testing.assert_allclose([result.estimate, *result.replicates], expected)


def test_differences_are_paired():
    result = dr.bootstrap_score(Y, {"old": P, "new": P + 0.01 * Y}, ["auc", "brier"], resamples=100, engine=SERIAL)
    gain = result.difference("new", "old")
    np.testing.assert_allclose(gain.replicates, result.replicates["new"] - result.replicates["old"])
    assert gain.se["auc"] < result.se["old", "auc"] / 3
    assert gain.ci().low["auc"] > 0 > gain.ci().high["brier"]
    with pytest.raises(ValueError, match="Did you mean 'new'"):
        result.difference("neww", "old")


def test_a_difference_of_mean_losses_is_the_mean_of_their_differences():
    y, a, b = RNG.normal(size=(3, 50))
    result = dr.bootstrap_score(y, {"a": a, "b": b}, "mae", resamples=100, engine=SERIAL).difference("a", "b")
    direct = dr.bootstrap(abs(y - a) - abs(y - b), "mean", resamples=100)
    assert result.ci(0.9) == pytest.approx(direct.ci(0.9))
    assert result.ci(0.9, "studentized") == pytest.approx(direct.ci(0.9, "studentized"), abs=0.6 * direct.se)


def test_a_resample_of_one_class_suggests_strata():
    y = np.arange(30) < 2
    with pytest.warns(dr.ResamplingWarning, match=r"\d+ of 200 replicates.*strata"):
        dr.bootstrap_score(y, P[:30], "auc", resamples=200)
    assert np.isfinite(dr.bootstrap_score(y, P[:30], "auc", strata=y, resamples=200).replicates).all()


@pytest.mark.parametrize(
    ("y", "predictions", "metric", "message"),
    [
        (Y, P, "accuracy", "turn probabilities into labels"),
        (Y, Y.astype(str), "f1", "like y_true"),
        (Y, 5 * P, "brier", "from 0 to 1"),
        (np.arange(300) % 3, P, "auc", "column per class"),
        (P, P, "auc", "continuous"),
        (0 * Y, P, "auc", "two classes"),
        (Y, np.c_[P, P], "mse", "like y_true"),
        (Y, np.r_[P[1:], np.nan], "auc", "1 missing"),
        (Y, {"a": P[1:]}, "auc", "same number of rows"),
        (Y, {}, "auc", "needs predictions"),
        (Y, P, lambda model, X, y: 0, "fitted models"),
    ],
)
def test_bad_input_is_refused(y, predictions, metric, message):
    with pytest.raises(ValueError, match=message):
        dr.bootstrap_score(y, predictions, metric)


def test_probability_columns_are_matched_to_the_classes_by_name():
    labels, chance = ["no", "yes", "no", "yes"] * 10, np.tile([0.1, 0.4, 0.5, 0.9], 10)
    table = pd.DataFrame({"yes": chance, "no": 1 - chance})
    assert dr.bootstrap_score(labels, table, "auc", resamples=20).estimate == 0.75
