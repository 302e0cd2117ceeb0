"""The parametric bootstrap, against closed forms. The hours are boot's aircondit (Canty and Ripley)."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LinearRegression, LogisticRegression

import daskresample as dr

HOURS = np.array([3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487.0])
EXPONENTIAL = dr.Parametric(lambda data, rng: rng.exponential(data.mean(), len(data)))
HERE = dr.Engine(workers=1)
X, Y = load_diabetes(return_X_y=True, as_frame=True)
X = X[["bmi", "bp"]]


def normal_errors(fitted, X, rng):
    return rng.normal(fitted.predict(X), 60)


@pytest.mark.parametrize("statistic", ["mean", np.mean])
def test_the_mean_of_exponential_data_has_a_gamma_distribution(statistic):
    result = dr.bootstrap(HOURS, statistic, scheme=EXPONENTIAL, resamples=4_000, engine=HERE)
    assert result.estimate == HOURS.mean()
    assert stats.kstest(result.replicates, stats.gamma(12, scale=HOURS.mean() / 12).cdf).pvalue > 0.01
    exact = 24 * HOURS.mean() / stats.chi2(24).ppf([0.975, 0.025])
    assert result.ci() == pytest.approx(exact, rel=0.2) and result.ci().low < exact[0]
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result) and "parametric" in result.title


def test_simulate_gets_its_own_copy_of_a_frame_or_a_tuple():
    def in_place(frame, rng):
        frame["b"] = frame["a"] + rng.normal(size=len(frame))
        return frame

    frame = pd.DataFrame({"a": np.arange(25.0), "b": np.arange(25.0)})
    result = dr.bootstrap(frame, "mean", scheme=dr.Parametric(in_place), resamples=500, engine=HERE)
    assert list(result.se) == pytest.approx([0, 0.2], abs=0.02) and frame["b"].equals(frame["a"])
    each = dr.Parametric(lambda both, rng: tuple(rng.normal(own.mean(), 2, len(own)) for own in both))
    result = dr.bootstrap((HOURS, HOURS[:4]), "mean_difference", scheme=each, resamples=1_000, engine=HERE)
    assert result.se == pytest.approx(2 * np.sqrt(1 / 12 + 1 / 4), rel=0.06)


@pytest.mark.slow
def test_least_squares_has_its_classical_standard_errors():
    result = dr.bootstrap_model(
        LinearRegression(), X, Y, scheme=dr.Parametric(normal_errors), resamples=400, engine=HERE
    )
    design = np.column_stack([np.ones(len(X)), X])
    np.testing.assert_allclose(result.se, 60 * np.sqrt(np.linalg.inv(design.T @ design).diagonal()), 0.1)
    np.testing.assert_allclose(result.estimate, np.linalg.lstsq(design, Y)[0])


@pytest.mark.slow
def test_a_classifier_gets_new_labels():
    features, benign = load_breast_cancer(return_X_y=True)
    features, labels = features[:, [1]], np.array(["malignant", "benign"])[benign]
    scheme = dr.Parametric(lambda fitted, X, rng: fitted.classes_[rng.binomial(1, fitted.predict_proba(X)[:, 1])])
    result = dr.bootstrap_model(LogisticRegression(), features, labels, scheme=scheme, resamples=150, engine=HERE)
    chances = LogisticRegression().fit(features, labels).predict_proba(features).prod(axis=1)
    design = np.column_stack([np.ones(len(features)), features])
    np.testing.assert_allclose(result.se, np.sqrt(np.linalg.inv(design.T * chances @ design).diagonal()), 0.15)
    with pytest.raises(ValueError, match="classes of y"):
        dr.bootstrap_model(LogisticRegression(), features, labels, scheme=dr.Parametric(lambda m, X, rng: benign))


@pytest.mark.slow
def test_the_draws_are_the_same_on_every_engine_and_in_a_longer_run(client, tmp_path):
    calls = (
        lambda **options: dr.bootstrap(HOURS, "median", scheme=EXPONENTIAL, **options),
        lambda **options: dr.bootstrap_model(LinearRegression(), X, Y, scheme=dr.Parametric(normal_errors), **options),
    )
    for call in calls:
        here = call(resamples=20, engine=dr.Engine(workers=1, checkpoint=tmp_path))
        np.testing.assert_allclose(call(resamples=30, engine=dr.Engine(client)).replicates[:20], here.replicates)
        np.testing.assert_allclose(call(resamples=20, lazy=True).compute().replicates, here.replicates)
        assert call(resamples=20, engine=dr.Engine(checkpoint=tmp_path)).run.resumed == 20
        assert not np.allclose(call(resamples=20, seed=1).replicates, here.replicates)


def test_an_array_gets_the_labels_of_the_series_that_it_stands_for():
    result = dr.bootstrap(pd.Series(HOURS), lambda hours: hours.abs().mean(), scheme=EXPONENTIAL, resamples=20)
    np.testing.assert_allclose(
        result.replicates, dr.bootstrap(HOURS, "mean", scheme=EXPONENTIAL, resamples=20).replicates
    )


def test_a_simulation_that_misses_the_data_is_warned_of():
    with pytest.warns(dr.ResamplingWarning, match="far from its estimate"):
        dr.bootstrap(HOURS, "mean", scheme=dr.Parametric(lambda data, rng: rng.exponential(10, 12)), resamples=50)


def test_noise_in_the_statistic_is_pointed_to_the_scheme():
    with pytest.warns(dr.ResamplingWarning, match="scheme=Parametric"):
        dr.bootstrap(HOURS, lambda hours: dr.draw_rng().exponential(hours.mean(), 12).mean(), resamples=20)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: dr.Parametric(3), TypeError, "must be a function"),
        (lambda: dr.bootstrap(HOURS, "mean", scheme=dr.Parametric(normal_errors)), TypeError, r"take \(data, rng\)"),
        (lambda: dr.bootstrap(HOURS, "mean", scheme=dr.Parametric(lambda d, rng: None)), TypeError, "Got NoneType"),
        (lambda: dr.bootstrap(HOURS, "mean", scheme=EXPONENTIAL, groups=HOURS > 50), ValueError, "with groups"),
        (lambda: dr.bootstrap(HOURS, "mean", scheme=EXPONENTIAL, weights=HOURS), ValueError, "with weights"),
        (lambda: dr.bootstrap(da.from_array(HOURS), "mean", scheme=EXPONENTIAL), ValueError, "compute"),
        (lambda: dr.bootstrap_model(LinearRegression(), X, Y, scheme=EXPONENTIAL), TypeError, "fitted, X, rng"),
        (
            lambda: dr.bootstrap_model(LinearRegression(), X, Y, scheme=dr.Parametric(lambda m, X, rng: Y[1:])),
            ValueError,
            "y of shape",
        ),
    ],
)
def test_bad_calls_name_their_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
