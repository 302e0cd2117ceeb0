"""Two routes to one number agree where procedures, designs and kinds of target meet."""

import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, zero_one_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import daskresample as dr

pytestmark = pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
HERE = {"engine": dr.Engine(workers=1)}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = X[:, 0] + RNG.normal(size=120)
LABELS = (Y > 0.5).astype(int)
TIMES, ENDS = np.exp(X[:, 0] + 0.5 * RNG.normal(size=120)), RNG.exponential(3, 120)
SURVIVAL = np.rec.fromarrays([TIMES < ENDS, np.minimum(TIMES, ENDS)], names="event,time")
MODEL, GUESSES = GaussianNB(), {"a": (X[:, 0] > 0.5) * 1, "b": (X[:, 1] > 0.5) * 1}

OF_A_METRIC = {
    "select": lambda m: dr.select({"only": MODEL}, X, LABELS, cv=3, metric=m, **HERE),
    "performance": lambda m: dr.performance_interval(MODEL, X, LABELS, folds=3, repeats=2, metric=m, **HERE),
    "validate": lambda m: dr.bootstrap_validate(MODEL, X, LABELS, resamples=10, metric=m, **HERE),
    "test set": lambda m: dr.bootstrap_validate(MODEL, X, LABELS, test=(X, LABELS), resamples=3, metric=m, **HERE),
    "score": lambda m: dr.bootstrap_score(LABELS, GUESSES["a"], m, resamples=200, **HERE),
    "difference": lambda m: dr.bootstrap_score(LABELS, GUESSES, m, resamples=200, **HERE).difference("a", "b"),
    "threshold": lambda m: dr.cross_validate(MODEL, X, LABELS, cv=3, **HERE).choose_threshold(m),
}


@pytest.mark.parametrize("call", OF_A_METRIC.values(), ids=OF_A_METRIC)
def test_a_negated_rate_has_the_mirrored_interval(call):
    low, high = call("error_rate").ci()
    negated = pickle.loads(pickle.dumps(call(make_scorer(zero_one_loss, greater_is_better=False))))
    assert tuple(negated.ci()) == pytest.approx((-high, -low))


APART = np.arange(40) >= 30
SEPARATED = X[:40] + 20 * APART[:, None]
COPIES = np.tile(np.arange(40), 10)


@pytest.mark.parametrize("metric", ["auc", "recall", "balanced_accuracy"])
def test_copies_within_groups_do_not_narrow_a_perfect_score(metric):
    once, copied = (
        dr.bootstrap_validate(MODEL, SEPARATED[rows], APART[rows], groups=rows, metric=metric, resamples=20, **HERE)
        for rows in (np.arange(40), COPIES)
    )
    assert copied.ci() == pytest.approx(once.ci())
    assert copied.ci().low == pytest.approx(10 / (10 + stats.t.ppf(0.975, 39) ** 2))  # Wilson's, for 10 of 10.


@pytest.mark.parametrize("procedure", [dr.holdout, dr.bootstrap_validate])
def test_rows_without_weight_are_no_trials(procedure):
    plain, padded = (
        procedure(
            MODEL,
            SEPARATED,
            APART,
            weights=np.ones(40),
            test=(SEPARATED[rows], APART[rows], np.arange(len(rows)) < 40),
            metric="recall",
            **HERE,
        )
        for rows in (np.arange(40), COPIES)
    )
    assert padded.ci() == pytest.approx(plain.ci())


def test_listed_splits_of_a_panel_take_their_interval_over_the_periods():
    periods, scheme = np.arange(120) // 12, dr.RollingOrigin(4, horizon=2)
    y = Y + np.random.default_rng(1).normal(size=10)[periods]
    own, listed = (
        dr.cross_validate(Ridge(), X, y, cv=cv, groups=periods, **HERE)
        for cv in (scheme, list(scheme.split(X, groups=periods)))
    )
    assert pickle.loads(pickle.dumps(listed)).ci() == pytest.approx(own.ci())
    assert listed.by_horizon().equals(own.by_horizon())


class LastYear:
    def split(self, X, y, groups):
        yield np.flatnonzero(groups < groups.max()), np.flatnonzero(groups == groups.max())


def test_an_inner_splitter_reads_the_users_own_groups():
    years = 2024 - np.arange(120) // 20
    y, models = np.where(years > 2021, 1.0, -1.0), dr.grid(DummyRegressor(strategy="constant"), constant=[-1, 1])
    result = dr.select(models, X, y, cv=LastYear(), outer=LastYear(), groups=years, **HERE)
    assert list(result.choices) == ["constant=1"]
    assert result.estimate == 0


def test_the_bias_correction_leaves_out_folds_without_a_score():
    def score(model, features, y):
        return np.nan if X[0, 0] in features[:, 0] else 0.8

    result = dr.select({"only": Ridge()}, X, Y, cv=5, metric=dr.Metric(score, best="high"), **HERE)
    assert [result.estimate, *result.ci()] == pytest.approx([0.8] * 3)


def test_a_dropped_survival_model_carries_on_only_with_predictions_of_its_kind():
    linear = pytest.importorskip("sksurv.linear_model")
    blind = make_pipeline(FunctionTransformer(lambda features: features[:, 1:]), linear.IPCRidge())
    models = {"blind": blind, "risks": linear.CoxPHSurvivalAnalysis(), "also risks": linear.CoxPHSurvivalAnalysis()}
    models["times"] = linear.IPCRidge()
    y = np.rec.fromarrays([np.arange(120) % 10 > 0, TIMES], names="event,time")
    result = dr.select(models, X, y, metric="c_index", race=True, **HERE)
    stop = result.table.loc["blind", "folds"]
    assert stop < 10
    np.testing.assert_allclose(result._scores.to_correct().scores["blind"][stop:], result.scores["times"][stop:])


@pytest.mark.parametrize("method", ["permutation", "drop"])
@pytest.mark.parametrize("name", ["brier", "auc"])
@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 3, 120)], ids=["plain", "weighted"])
def test_importance_weights_for_censoring_as_cross_validation_does(method, name, weights):
    model = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis()
    options = {"cv": 3, "metric": dr.Metric(name, time=1.5), "weights": weights, "fit_weights": False}
    options["engine"] = dr.Engine(workers=1, batch_size=1)
    result = dr.importance(model, X, SURVIVAL, method=method, features=[0], repeats=1, **options)
    whole = dr.cross_validate(model, X, SURVIVAL, **options).estimate
    assert result.baseline == pytest.approx(whole)
    if method == "drop":
        without = dr.cross_validate(model, X[:, 1:], SURVIVAL, **options).estimate
        assert result.estimate[0] == pytest.approx(abs(without - whole))
