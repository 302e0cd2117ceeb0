"""Rows without weight, models that give different things, and scores that rest on one row."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

import daskresample as dr

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
Y = X[:, 0] + RNG.normal(size=60)
CLASSES, GROUPS = (Y > 0) * 1, np.arange(60) // 12
WEIGHTS = RNG.uniform(0.1, 3, 60) * (GROUPS > 0)
WEIGHTED = {"groups": GROUPS, "weights": WEIGHTS, "engine": dr.Engine(workers=1)}

pytestmark = pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")


def absolute(y, predicted, sample_weight):
    return np.average(np.abs(y - predicted), weights=sample_weight)


def test_a_fold_without_weight_does_not_count_in_the_models_own_score():
    result = dr.loocv(GaussianNB(), X, CLASSES, metric=["score", "accuracy"], **WEIGHTED)
    assert result.estimate == pytest.approx(result.estimates["accuracy"])


def test_rows_without_weight_are_not_given_to_a_function():
    models = {"ridge": Ridge(), "mean": DummyRegressor()}
    own, built_in = (dr.select(models, X, Y, cv="loo", metric=each, **WEIGHTED) for each in (absolute, "mae"))
    assert own.estimate == pytest.approx(built_in.estimate)
    scorer, built_in = (
        dr.importance(Ridge(), X, Y, cv=5, metric=each, **WEIGHTED).table
        for each in (metrics.make_scorer(absolute, greater_is_better=False), "mae")
    )
    np.testing.assert_allclose(scorer, built_in)


def test_the_scorer_of_check_scoring_is_the_models_own_score():
    result = dr.cross_validate(Ridge(), X, Y, cv=3, metric=[metrics.check_scoring(Ridge()), "r2"])
    assert result.estimate == pytest.approx(result.estimates["r2"])


@pytest.mark.parametrize("metric", [metrics.confusion_matrix, lambda model, X, y: {"accuracy": model.score(X, y)}])
def test_every_kind_of_metric_is_told_to_return_one_number(metric):
    with pytest.raises((TypeError, dr.DrawError), match="must return one number"):
        dr.cross_validate(GaussianNB(), X, CLASSES, cv=3, metric=metric)


@pytest.mark.parametrize("options", [{"weights": WEIGHTS}, {"groups": np.arange(60) ** 2 // 400}])
def test_by_weighs_the_models_own_scores_as_it_does_rows(options):
    result = dr.loocv(GaussianNB(), X, CLASSES, metric=["score", "accuracy"], **options)
    table = result.by(np.arange(60) < 40)
    np.testing.assert_allclose(table["score"], table["accuracy"])


class Once(GaussianNB):
    """It predicts the positive class for one row alone."""

    def predict(self, rows):
        return (rows[:, 0] == X[:, 0].max()) * 1


def test_a_model_without_a_standard_error_leaves_the_other_pairs_tested():
    others = {"bayes": GaussianNB(), "smooth": GaussianNB(var_smoothing=1, priors=[0.4, 0.6])}
    options = {"metric": "precision", "cv": "loo", "engine": dr.Engine(workers=1)}
    with pytest.warns(dr.ResamplingWarning, match="pairs with 'once' are not tested"):
        table = dr.compare({"once": Once(), **others}, X, CLASSES, **options).table
    assert table.loc["once"].isna().all(axis=None)
    np.testing.assert_allclose(table.iloc[2:], dr.compare(others, X, CLASSES, **options).table)


def test_a_threshold_without_an_interval_still_prints():
    alone = np.where(X[:, 0] == X[:, 0].max(), 1, CLASSES * (X[:, 0] < 1))
    chosen = dr.cross_validate(Ranks(), X, alone, cv=3).choose_threshold("precision")
    with pytest.raises(ValueError, match="undefined or infinite"):
        chosen.ci()
    assert "It has no interval" in str(chosen) and chosen.methods()
    assert chosen.to_dict()["ci"] is None and chosen.summary()["estimate"].item() == chosen.estimate
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    chosen.plot(ax=ax)
    assert not ax.collections


def test_a_test_sets_interval_does_not_depend_on_the_type_of_the_labels():
    def interval(y):
        options = {"metric": lambda y, predicted: np.mean(y != predicted), "resamples": 5}
        return dr.bootstrap_validate(GaussianNB(), X[:30], y[:30], test=(X[30:], y[30:]), **options).ci()

    assert interval(CLASSES) == pytest.approx(interval(CLASSES > 0))


class Ranks(GaussianNB):
    """Its probabilities follow one column, whatever it was fitted on."""

    def predict_proba(self, rows):
        return 1 / (1 + np.exp(rows[:, :1] * [1, -1]))


class Margins(GaussianNB):
    """The same as decision values, but the other way round unless it was fitted on the first row."""

    def fit(self, rows, y):
        self.sign_ = 1 if X[0, 0] in rows else -1
        return super().fit(rows, y)

    def decision_function(self, rows):
        return self.sign_ * rows[:, 0]


def test_nested_winners_probabilities_and_decision_values_share_a_scale():
    halves = [(np.arange(30), np.arange(30, 60)), (np.arange(30, 60), np.arange(30))]
    models = {"margins": Margins(), "ranks": Ranks()}
    nested = dr.select(models, X, CLASSES, cv=TimeSeriesSplit(2), outer=halves, metric="roc_auc")
    assert nested.choices.tolist() == ["margins", "ranks"]
    pooled = nested.assessment.by(np.zeros(60, int))["roc_auc"].item()
    assert pooled == pytest.approx(metrics.roc_auc_score(CLASSES, X[:, 0]))


@pytest.mark.parametrize("metric", ["accuracy", "recall"])
def test_equal_weights_give_a_rate_the_interval_of_no_weights(metric):
    plain, even = (
        dr.cross_validate(GaussianNB(), X, CLASSES, cv=3, metric=metric, weights=w) for w in (None, [2] * 60)
    )
    assert even.ci() == pytest.approx(plain.ci())


@pytest.mark.parametrize(("model", "y"), [(GaussianNB(), X[:, 0] > 0), (Ridge(), X[:, 0] + (Y > 2.2) * 0.5)])
def test_a_models_own_score_is_bounded_as_its_metric_is(model, y):
    result = dr.cross_validate(model, X, y, cv=3, metric="score")
    assert result.estimate < result.ci(0.999).high <= 1


def test_a_choice_among_very_few_rows_has_its_estimate_inside_its_interval():
    result = dr.select(dr.grid(Ridge(), alpha=[1, 9]), X[1:15], Y[1:15], cv=3, metric="r2")
    assert result.ci().low == result.estimate < result.ci(method="percentile").low
