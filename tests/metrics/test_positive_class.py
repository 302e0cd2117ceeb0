import dask.array as da
import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_predict

import daskresample as dr

X, CODES = make_classification(200, 5, weights=[0.3], flip_y=0.2, random_state=0)
Y = np.array(["bad", "good"])[CODES]
FOLDS = dr.KFold(4, stratify=True, seed=0)
CHANCE = cross_val_predict(LogisticRegression(), X, Y, cv=FOLDS, method="predict_proba")[:, 0]


class NeverFitted(RidgeClassifier):
    def fit(self, X, y):
        raise AssertionError("fitted")


def pooled(metric, model=None, y=Y):
    return dr.cross_validate(model or LogisticRegression(), X, y, cv=FOLDS, metric=metric, aggregate="pooled")


@pytest.mark.parametrize("threshold", [None, 0.15])
@pytest.mark.parametrize(
    ("metric", "function"),
    [
        ("recall", sk.recall_score),
        ("precision", sk.precision_score),
        ("f1", sk.f1_score),
        ("error_rate", sk.zero_one_loss),
        ("jaccard", sk.jaccard_score),
        (sk.zero_one_loss, sk.zero_one_loss),
    ],
)
def test_labels_of_a_chosen_class_at_a_threshold(metric, function, threshold):
    found = pooled(dr.Metric(metric, positive="bad", threshold=threshold))
    assert found.estimate == pytest.approx(function(Y == "bad", (threshold or 0.5) <= CHANCE))


@pytest.mark.parametrize(
    ("name", "function"),
    [("auc", sk.roc_auc_score), ("roc_auc", sk.roc_auc_score), ("average_precision", sk.average_precision_score)],
)
def test_probabilities_of_a_chosen_class(name, function):
    assert pooled(dr.Metric(name, positive="bad")).estimate == pytest.approx(function(Y == "bad", CHANCE))


def test_one_of_three_classes_against_the_rest():
    y = CODES + (X[:, 0] > 0.5)
    found = pooled([dr.Metric("recall", positive=2), dr.Metric("auc", positive=1)], y=y)
    assert found.estimate == pytest.approx(sk.recall_score(y == 2, found.predictions == 2))
    assert found.estimates["auc"] == pytest.approx(sk.roc_auc_score(y == 1, found.probabilities[:, 1]))


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (dr.Metric("recall", positive="Bad"), "one of 'bad', 'good'. Got positive='Bad'. Did you mean 'bad'"),
        (dr.Metric("recall", threshold=0.2), "needs predict_proba"),
        (dr.Metric("auc", threshold=0.2), "scores the probabilities themselves"),
        (dr.Metric("mse", positive="bad"), "is for metrics of classes"),
        (dr.Metric("error_rate", best="high"), "its own response and best"),
    ],
)
def test_refused_before_any_fit(metric, message):
    with pytest.raises(ValueError, match=message):
        pooled(metric, NeverFitted())


def test_a_regressor_has_no_positive_class():
    with pytest.raises(ValueError, match="does not predict one column of classes"):
        pooled(dr.Metric("recall", positive=1), LinearRegression(), CODES)


def test_average_precision_on_dask_collections_is_that_of_the_label_1_when_it_sorts_first():
    model, y, folds = LogisticRegression(), CODES + 1, dr.HashFolds(3, seed=0)
    decisions = cross_val_predict(model, X, y, cv=folds, method="decision_function")
    data = da.from_array(X, (100, 5)), da.from_array(y, 100)
    found = dr.cross_validate(model, *data, cv=folds, metric="average_precision", aggregate="pooled")
    assert found.estimate == pytest.approx(sk.average_precision_score(y == 1, -decisions), abs=1e-3)
