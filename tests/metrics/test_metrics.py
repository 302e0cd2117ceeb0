from functools import partial

import numpy as np
import pytest
from scipy import optimize, special
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from daskresample.metrics.measure import Scored
from daskresample.metrics.table import METRICS


def averaged(function):
    return lambda y, p, **weights: function(y, p, average="binary" if y.max() == 1 else "macro", **weights)


def slope(y, p, sample_weight):
    return LogisticRegression(C=np.inf, tol=1e-12).fit(special.logit(p)[:, None], y, sample_weight).coef_.item()


def intercept(y, p, sample_weight):
    return optimize.brentq(lambda a: np.average(y - special.expit(a + special.logit(p)), weights=sample_weight), -9, 9)


def of_the_rest(function):
    def score(y, p, **weights):
        return np.mean([function(y != k, p != k, **weights) for k in ([1] if y.max() == 1 else range(3))])

    return score


INDEPENDENT = {
    "mape": sk.mean_absolute_percentage_error,
    "sensitivity": averaged(sk.recall_score),
    "specificity": of_the_rest(sk.recall_score),
    "npv": of_the_rest(sk.precision_score),
    "mcc": sk.matthews_corrcoef,
    "average_precision": sk.average_precision_score,
    "mse": sk.mean_squared_error,
    "rmse": sk.root_mean_squared_error,
    "mae": sk.mean_absolute_error,
    "r2": sk.r2_score,
    "error_rate": sk.zero_one_loss,
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "precision": averaged(sk.precision_score),
    "recall": averaged(sk.recall_score),
    "f1": averaged(sk.f1_score),
    "auc": partial(sk.roc_auc_score, multi_class="ovr"),
    "log_loss": sk.log_loss,
    "brier": sk.brier_score_loss,
    "calibration_slope": slope,
    "calibration_intercept": intercept,
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "width"),
    [(name, w) for name in sorted(METRICS.keys() - {"c_index"}) for w in (2, 3) if w == 2 or "calibration" not in name],
)
def test_every_metric_matches_an_independent_one(name, width, weighted):
    rng, measure = np.random.default_rng(width), METRICS[name]
    weights = rng.uniform(0.1, 3, 80) if weighted else None
    if measure.task == "regression":
        y = rng.normal(size=(80, width - 1)).squeeze()
        ours = theirs = y + rng.normal(size=y.shape)
    else:
        y = rng.integers(width, size=80)
        chances = special.softmax(np.eye(width)[y] + rng.integers(3, size=(80, width)), axis=1)  # With ties.
        ours = chances.argmax(axis=1) if measure.response == "label" else chances
        theirs = ours[:, 1] if ours.shape[1:] == (2,) else ours
    rows = Scored(y, ours, weights, np.arange(width))
    expected = INDEPENDENT[name](y, theirs, sample_weight=weights)
    assert measure.score(rows) == pytest.approx(expected, rel=1e-6)
    assert measure.losses is None or np.average(measure.losses(rows), weights=weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("classes", "positive"), [([1, 2], 1), ([-1, 1], 1), (["no", "yes"], "yes"), ([False, True], True)]
)
def test_the_positive_class_is_1_or_else_the_later(classes, positive):
    classes = np.array(classes)
    y, predicted = classes[[0, 0, 0, 1, 1]], classes[[0, 0, 1, 1, 1]]
    expected = sk.recall_score(y, predicted, pos_label=positive)
    assert METRICS["recall"].score(Scored(y, predicted, None, classes)) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "y"), [("auc", [1, 1, 1]), ("calibration_slope", [0, 1, 1]), ("r2", [1, 1, 1])])
def test_an_undefined_score_is_nan(name, y):
    chances = np.array([0.2, 0.6, 0.9])
    prediction = chances if name == "r2" else np.column_stack([1 - chances, chances])
    assert np.isnan(METRICS[name].score(Scored(np.array(y), prediction, None, np.arange(2))))


@pytest.mark.parametrize("name", ["mcc", "npv"])
def test_a_score_of_labels_is_nan_where_one_class_is_always_predicted(name):
    rows = Scored(np.array([0, 1, 1]), np.ones(3, int), np.array([0.1, 0.2, 0.7]), np.arange(2))
    assert np.isnan(METRICS[name].score(rows))
