"""Held-out predictions used again: other metrics, other labels, each candidate's own, and a threshold."""

import pickle
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB

import daskresample as dr
from daskresample.inference.bias_correction import resample_counts

TABLE, Y = load_breast_cancer(return_X_y=True, as_frame=True)
X = TABLE[["mean texture", "mean smoothness"]].set_axis(np.arange(len(Y))[::-1] + 1000)
Y = Y.set_axis(X.index)
SIZE = pd.cut(TABLE["mean radius"].set_axis(X.index), [0, 12, 15, 30], labels=["small", "medium", "large"]).rename(
    "size"
)


@pytest.fixture(scope="module")
def result():
    return dr.cross_validate(GaussianNB(), X, Y, cv=5)


def mean_cost(y_true, y_pred):
    return np.mean(5 * ((y_true == 1) & (y_pred == 0)) + ((y_true == 0) & (y_pred == 1)))


def total_cost(y_true, y_pred):
    return mean_cost(y_true, y_pred) * len(y_true)


def geometric_mean(y_true, y_pred):
    return np.sqrt(np.mean(y_pred[y_true == 1]) * np.mean(1 - y_pred[y_true == 0]))


@pytest.mark.parametrize("aggregate", ["auto", "pooled"])
def test_rescoring_gives_what_a_new_run_gives_without_a_fit(result, aggregate, monkeypatch):
    metric = ["auc", metrics.f1_score, dr.Metric("recall", positive=0, threshold=0.2), mean_cost]
    fresh = dr.cross_validate(GaussianNB(), X, Y, cv=5, metric=metric, aggregate=aggregate)
    monkeypatch.delattr(GaussianNB, "fit")
    again = pickle.loads(pickle.dumps(result)).rescore(metric, aggregate=aggregate)
    pd.testing.assert_frame_equal(again.summary(), fresh.summary())
    pd.testing.assert_frame_equal(again.to_frame(), fresh.to_frame())


def test_rescoring_says_what_was_not_kept(result):
    labels_only = dr.cross_validate(RidgeClassifier(), X, Y)
    with pytest.raises(ValueError, match="probabilities that were not kept"):
        labels_only.rescore("log_loss")
    with pytest.raises(ValueError, match="CalibratedClassifierCV"):
        labels_only.choose_threshold("f1")
    with pytest.raises(ValueError, match="fitted models"):
        result.rescore("score")
    with pytest.raises(ValueError, match="folds of one row"):
        dr.loocv(GaussianNB(), X, Y).rescore("auc")


def test_scores_by_label_are_those_of_its_rows(result):
    table = result.rescore(["accuracy", "brier"]).by(SIZE)
    assert list(table.index) == ["small", "medium", "large"] and table.index.name == "size"
    for label, row in table.iterrows():
        own = (label == SIZE).to_numpy()
        brier = metrics.brier_score_loss(Y[own], result.probabilities[own, 1])
        assert list(row) == pytest.approx([np.mean(result.predictions[own] == Y[own]), brier, own.sum()])


def test_labels_are_matched_by_index_or_else_by_position(result):
    expected = result.by(SIZE)
    longer = pd.concat([SIZE, pd.Series(["small"], [0], dtype=SIZE.dtype, name="size")]).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(result.by(longer), expected)
    assert result.by(list(SIZE)).loc["large"].tolist() == expected.loc["large"].tolist()
    assert result.by(pd.DataFrame({"size": SIZE, "y": Y}))["rows"].sum() == len(Y)
    with pytest.raises(ValueError, match="same number of rows"):
        result.by(list(SIZE)[1:])
    with pytest.raises(ValueError, match="Every row needs a label"):
        result.by(SIZE.where(SIZE != "small"))


def test_labels_count_only_rows_that_were_held_out():
    assert dr.holdout(GaussianNB(), X, Y, test_size=100).by(SIZE)["rows"].sum() == 100
    assert dr.cross_validate(GaussianNB(), X, Y, cv=dr.KFold(3, repeats=2)).by(SIZE)["rows"].sum() == len(Y)


@pytest.mark.parametrize("procedure", [dr.select, dr.compare])
def test_each_candidate_has_its_own_held_out_predictions(procedure):
    models, folds = {"bayes": GaussianNB(), "logistic": LogisticRegression()}, list(dr.KFold(5).split(X))
    both = pickle.loads(pickle.dumps(procedure(models, X, Y, cv=folds, metric="log_loss")))
    assert list(both.results) == list(models)
    for name, model in models.items():
        own = both.results[name]
        expected = cross_val_predict(model, X, Y, cv=folds, method="predict_proba")
        np.testing.assert_allclose(own.probabilities, expected, atol=1e-6)
        assert own.ci() == pytest.approx(dr.cross_validate(model, X, Y, cv=folds, metric="log_loss").ci())
        assert set(own.to_frame()["index"]) == set(X.index)
    with pytest.raises(ValueError, match="add 'accuracy'"):
        _ = both.results["bayes"].predictions
    with pytest.raises(KeyError, match="No candidate"):
        both.results["forest"]


@pytest.mark.slow
def test_dask_collections_keep_no_predictions_to_reuse():
    frame, target = dd.from_pandas(X, 2), dd.from_pandas(Y, 2)
    summed = dr.cross_validate(LinearRegression(), frame, target, cv=3)
    chosen = dr.select({"a": LinearRegression()}, frame, target, cv=3)
    for ask in (lambda: summed.rescore("mae"), lambda: summed.by(SIZE), lambda: chosen.results):
        with pytest.raises(ValueError, match="Dask collections"):
            ask()


@pytest.mark.parametrize(
    ("metric", "function", "pick"),
    [
        ("f1", metrics.f1_score, np.argmax),
        (metrics.matthews_corrcoef, metrics.matthews_corrcoef, np.argmax),
        ("error_rate", metrics.zero_one_loss, np.argmin),
        (mean_cost, mean_cost, np.argmin),
        (total_cost, total_cost, np.argmin),
        (geometric_mean, geometric_mean, np.argmax),
    ],
)
def test_a_threshold_is_the_best_by_the_metric_itself(result, metric, function, pick):
    chosen, y = result.choose_threshold(metric), Y.to_numpy()
    table = chosen.table.iloc[::4, 0].dropna()
    assert list(table) == pytest.approx([function(y, (result.probabilities[:, 1] >= t) * 1) for t in table.index])
    scores = chosen.table.iloc[:, 0].dropna()
    assert chosen.best == scores.index[pick(scores)] and chosen.naive == scores[chosen.best]
    assert (chosen.estimate < chosen.naive) == (pick is np.argmax)
    assert chosen.ci().low < chosen.estimate < chosen.ci().high
    assert repr(pickle.loads(pickle.dumps(chosen))) == repr(chosen)


def test_the_estimate_is_that_of_choosing_again_in_each_resample():
    groups, weights = np.arange(len(Y)) // 3, np.random.default_rng(0).uniform(1, 3, len(Y))
    result = dr.cross_validate(GaussianNB(), X, Y, groups=groups, weights=weights)
    chosen, y = result.choose_threshold("accuracy"), Y.to_numpy()
    right = (result.probabilities[:, [1]] >= chosen.table.index.to_numpy()) == y[:, None]
    scores = []
    for counts in resample_counts(0, groups.max() + 1, range(1000))[:, groups]:
        winner = np.argmax((counts * weights) @ right)
        scores.append(np.average(right[:, winner], weights=weights * (counts == 0)))
    assert chosen.estimate == pytest.approx(np.mean(scores), abs=1e-4)


def test_on_noise_the_correction_removes_the_luck():
    found = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        result = dr.cross_validate(GaussianNB(), rng.normal(size=(100, 3)), np.arange(100) % 2)
        chosen = result.choose_threshold("balanced_accuracy")
        found.append([chosen.naive, chosen.estimate])
    naive, corrected = np.mean(found, axis=0)
    assert naive > 0.54 and abs(corrected - 0.5) < 0.02


def test_a_total_cost_counts_each_row_once_however_often_it_was_held_out():
    repeated = dr.cross_validate(GaussianNB(), X, Y, cv=dr.KFold(5, repeats=3))
    total, mean = repeated.choose_threshold(total_cost), repeated.choose_threshold(mean_cost)
    assert total.best == mean.best
    assert [total.estimate, *total.ci()] == pytest.approx(np.array([mean.estimate, *mean.ci()]) * len(Y))


def test_a_threshold_follows_the_positive_class():
    wines, kinds = load_wine(return_X_y=True)
    kinds = np.array(["a", "b", "c"])[kinds]
    result = dr.cross_validate(GaussianNB(), wines[:, :2], kinds, metric=dr.Metric("recall", positive="b"))
    for metric, label in (("f1", "b"), (dr.Metric("f1", positive="c"), "c")):
        chosen = result.choose_threshold(metric)
        predicted = result.probabilities[:, "abc".index(label)] >= chosen.best
        assert chosen.positive == label and chosen.naive == pytest.approx(metrics.f1_score(kinds == label, predicted))


@pytest.mark.parametrize("labels", [np.arange(2), np.array(["a", "b"])])
@pytest.mark.parametrize(("function", "keywords"), [(metrics.f1_score, {}), (metrics.fbeta_score, {"beta": 2})])
@pytest.mark.parametrize("wrap", [metrics.make_scorer, partial])
def test_a_threshold_follows_the_pos_label_of_a_function(labels, function, keywords, wrap):
    y, metric = labels[Y], wrap(function, pos_label=labels.tolist()[0], **keywords)
    result = dr.cross_validate(GaussianNB(), X, y, cv=3)
    expected = function(y == labels[0], result.probabilities[:, 0] >= 0.3, **keywords)
    assert result.rescore(dr.Metric(metric, threshold=0.3), aggregate="pooled").estimate == pytest.approx(expected)
    if function is metrics.f1_score:
        assert result.choose_threshold(metric).table.loc[0.3].item() == pytest.approx(expected)


def test_a_candidate_that_kept_only_probabilities_has_a_threshold(result):
    own = dr.select({"bayes": GaussianNB()}, X, Y, cv=5, metric="auc").results["bayes"]
    assert own.choose_threshold("f1").best == result.choose_threshold("f1").best


def test_a_total_is_never_mixed_with_totals_of_other_sizes():
    totals = dr.cross_validate(GaussianNB(), X, Y, metric=total_cost)
    means = totals.rescore(mean_cost)
    assert np.array(totals.ci()) / (len(Y) / 10) == pytest.approx(means.ci(), rel=0.15)
    chosen = dr.select({"bayes": GaussianNB()}, X, Y, metric=total_cost)
    assert chosen.naive == totals.estimate
    others = (
        partial(call, GaussianNB(), X, Y, metric=total_cost)
        for call in (dr.bootstrap_validate, dr.performance_interval)
    )
    for call in (lambda: chosen.estimate, *others):
        with pytest.raises(ValueError, match="Make it a mean"):
            call()


def test_a_rare_class_gets_thresholds_under_a_hundredth():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 1))
    result = dr.cross_validate(LogisticRegression(), x, rng.random(20_000) < 0.002 * np.exp(x[:, 0]), cv=3)
    assert 0.001 < result.choose_threshold("balanced_accuracy").best < 0.008


def test_time_ordered_folds_give_a_threshold_but_no_estimate():
    chosen = dr.cross_validate(GaussianNB(), X, Y, cv=dr.RollingOrigin(200, horizon=50)).choose_threshold("f1")
    assert 0 < chosen.best < 1 and "no corrected estimate" in repr(chosen)
    with pytest.raises(ValueError, match="time-ordered"):
        chosen.ci()


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("auc", "metric of labels"),
        (lambda y, p: np.sum((y == "bad") & (p == "good")), "compare with 1 and 0"),
        (dr.Metric(lambda y, p: np.sum(y != p) ** 2.0, best="low"), "number of rows"),
    ],
)
def test_a_metric_that_cannot_choose_a_threshold_is_refused(result, metric, message):
    with pytest.raises(ValueError, match=message):
        result.choose_threshold(metric)
