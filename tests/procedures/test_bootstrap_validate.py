"""bootstrap_validate, against a loop of refits."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import daskresample as dr
from daskresample.intervals.optimism import ValidationScores, point_632_plus

SERIAL = dr.Engine(workers=1)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 5))
Y = X[:, 0] + RNG.normal(size=200)
NOISE = np.arange(200) % 2


@pytest.mark.parametrize(("metric", "loss"), [("mse", np.square), ("mae", np.abs)])
def test_every_method_equals_a_loop_of_refits(metric, loss):
    def errors(rows):
        return loss(Y - LinearRegression().fit(X[rows], Y[rows]).predict(X))

    own = np.arange(40)
    resampled = dr.bootstrap(own, lambda rows: rows, scheme=dr.Subsample(40), resamples=30, engine=SERIAL)
    drawn = resampled.replicates.astype(int)
    losses = np.array([errors(rows) for rows in drawn])
    unseen = np.array([~np.isin(own, rows) for rows in drawn])
    apparent, oob = errors(own)[:40].mean(), np.mean((losses[:, :40] * unseen).sum(axis=0) / unseen.sum(axis=0))
    chance = loss(Y[:40, None] - LinearRegression().fit(X[:40], Y[:40]).predict(X[:40])).mean()
    weight = 0.632 / (1 - 0.368 * (oob - apparent) / (chance - apparent))
    on_resample = np.take_along_axis(losses, drawn, axis=1).mean(axis=1)
    expected = {
        "apparent": apparent,
        "holdout": losses[:, 40:].mean(),
        "oob": oob,
        ".632": 0.368 * apparent + 0.632 * oob,
        ".632+": (1 - weight) * apparent + weight * oob,
        "optimism": apparent - (on_resample.mean() - losses[:, :40].mean()),
    }
    options = {"test": (X[40:], Y[40:]), "metric": metric, "resamples": 30, "engine": SERIAL}
    result = dr.bootstrap_validate(LinearRegression(), X[:40], Y[:40], method="optimism", **options)
    assert result.table[metric].to_dict() == pytest.approx(expected)
    low, high = result.ci(0.8)
    assert low < min(result.estimate, expected[".632+"]) < oob < high
    held_out = dr.bootstrap_validate(LinearRegression(), X[:40], Y[:40], **options)
    np.testing.assert_allclose(held_out.scores[metric], losses[:, 40:].mean(axis=1))
    assert held_out.estimate == pytest.approx(expected["holdout"])


@pytest.mark.parametrize("model", [KNeighborsClassifier(1), RandomForestClassifier(10)], ids=["1-NN", "forest"])
def test_a_model_that_memorises_noise(model):
    options = {"metric": "auc", "resamples": 12, "engine": SERIAL}
    with pytest.warns(dr.ResamplingWarning, match="near perfect"):
        assert dr.bootstrap_validate(model, X, NOISE, method="optimism", **options).estimate > 0.75
    result = dr.bootstrap_validate(model, X, NOISE, **options)
    assert result.method == ".632+"
    assert result.estimate == pytest.approx(0.5, abs=0.1)
    assert np.ptp(result.ci(0.8)) > 0.05


def test_a_model_that_is_simply_good_raises_no_doubt():
    y = X[:, 0] + Y / 100
    result = dr.bootstrap_validate(LinearRegression(), X, y, method="optimism", metric="r2", resamples=5, engine=SERIAL)
    assert result.estimate > 0.999


@pytest.mark.parametrize("sign", [1, -1])
def test_632_plus_is_clipped(sign):
    def estimate(*scores):
        return sign * point_632_plus(ValidationScores(sign, *(sign * score for score in scores), np.nan, np.nan))

    assert estimate(0.1, 0.5, 0.9) == pytest.approx(0.632 * 0.9 + 0.368 * 0.5)  # Past chance, the rate is 1.
    assert estimate(0.3, 0.5, 0.2) == pytest.approx(0.368 * 0.3 + 0.632 * 0.2)  # No overfitting: the rate is 0.
    assert estimate(0.5, 0.4, 0.6) == pytest.approx(0.368 * 0.5 + 0.632 * 0.6)
    assert estimate(0.5, 0.5, 0.6) == pytest.approx(0.368 * 0.5 + 0.632 * 0.6)


def test_groups_keep_a_subjects_rows_out_of_the_bag_together():
    subject, model = np.arange(200) // 4, KNeighborsClassifier(1)
    options = {"method": "oob", "resamples": 10, "engine": SERIAL}
    assert dr.bootstrap_validate(model, X[subject], NOISE[subject], **options).estimate < 0.1
    assert dr.bootstrap_validate(model, X[subject], NOISE[subject], groups=subject, **options).estimate > 0.35


def test_weights_reach_the_fit_and_the_scores_of_any_kind_of_metric():
    weights = RNG.random(50)
    metric = {"own": "r2", "scorer": lambda model, X, y, sample_weight: model.score(X, y, sample_weight)}
    result = dr.bootstrap_validate(
        LinearRegression(), X[:50], Y[:50], weights=weights, metric=metric, resamples=5, engine=SERIAL
    )
    fitted = LinearRegression().fit(X[:50], Y[:50], weights)
    assert result.table.loc["apparent", "own"] == pytest.approx(fitted.score(X[:50], Y[:50], weights))
    np.testing.assert_allclose(result.table["scorer"], result.table["own"], atol=0.005)


def test_one_class_is_never_silent():
    with pytest.raises(dr.DrawError, match="strata=y"):
        dr.bootstrap_validate(LogisticRegression(), X, np.arange(200) == 0, engine=SERIAL)
    y = np.arange(200) < 3
    with pytest.warns(dr.ResamplingWarning, match=r"undefined for \d+ of 15 resamples"):
        result = dr.bootstrap_validate(LogisticRegression(), X, y, metric="auc", strata=y, resamples=15, engine=SERIAL)
    assert np.isfinite(result.estimate)


@pytest.mark.parametrize(("method", "message"), [("holdout", "needs test"), ("632+", "Did you mean '.632")])
def test_bad_methods_are_refused(method, message):
    with pytest.raises(ValueError, match=message):
        dr.bootstrap_validate(LinearRegression(), X, Y, method=method)


def test_the_632_plus_estimate_follows_the_direction_of_a_plain_function():
    def call(metric, **options):
        data = np.sin(np.arange(40.0))[:, None], np.arange(40) % 2
        return dr.bootstrap_validate(KNeighborsClassifier(1), *data, metric=metric, resamples=9, **options).estimate

    def hits(y, predicted):
        return np.mean(y == predicted)

    assert call(hits) == call(dr.Metric(hits, best="high")) < call(dr.Metric(hits, best="low"))


@pytest.mark.slow
def test_the_lowest_bin_of_the_calibration_covers_its_true_share():
    covered = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(5_300, 12))
        chances = 1 / (1 + np.exp(1.5 - features[:, :3].sum(axis=1)))
        model, data = LogisticRegression(), (features[:300], rng.random(300) < chances[:300])
        lowest = dr.bootstrap_validate(model, *data, resamples=20, engine=dr.Engine(workers=1)).calibration.iloc[0]
        predicted = model.fit(*data).predict_proba(features)[:, 1]
        covered += lowest["low"] <= chances[predicted <= np.quantile(predicted[:300], 0.1)].mean() <= lowest["high"]
        assert lowest["apparent"] > 0 or lowest["low"] == 0
    assert covered >= 28


def test_the_interval_covers_the_loss_of_a_weak_model_with_many_features():
    """About the .632+ and out-of-bag estimates alone, it would cover about three in four."""
    rng, truth, covered = np.random.default_rng(0), np.r_[[0.35] * 3, [0] * 17], 0
    for seed in range(40):
        X = rng.normal(size=(120, 20))
        y = X @ truth + rng.normal(size=120)
        fitted = LinearRegression().fit(X, y)
        low, high = dr.bootstrap_validate(LinearRegression(), X, y, metric="mse", resamples=50, seed=seed).ci()
        covered += low <= 1 + np.sum((fitted.coef_ - truth) ** 2) + fitted.intercept_**2 <= high
    assert covered >= 36
