"""The same numbers as scikit-learn on the same splits, for every kind of model, target and data."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import daskresample as dr

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
Y = X @ [1, -1, 0.5] + RNG.normal(size=60)
TWO, THREE = (Y > 0).astype(int), np.digitize(Y, [-1, 1])
WORDS = np.array(["ant", "bee", "cow"])[THREE]
FRAME = pd.DataFrame(X, columns=list("abc"), index=np.arange(60)[::-1]).assign(kind=pd.Categorical(["u", "v"] * 30))
BY_NAME = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"]), (StandardScaler(), ["a", "b"])), Ridge())
FOLDS = ms.KFold(4, shuffle=True, random_state=0)

CASES = {
    "regression": (Ridge(), X, Y, "neg_mean_squared_error"),
    "r2": (Ridge(), X, Y, "r2"),
    "median error": (Ridge(), X, Y, "neg_median_absolute_error"),
    "two outputs": (Ridge(), X, np.column_stack([Y, X[:, 0]]), "neg_root_mean_squared_error"),
    "one column": (Ridge(), X, pd.DataFrame({"y": Y}), "neg_mean_absolute_error"),
    "lists": (Ridge(), X.tolist(), Y.tolist(), "r2"),
    "sparse": (Ridge(), sparse.coo_matrix(X), Y, "r2"),
    "sparse array": (Ridge(), sparse.csr_array(X), Y, "r2"),
    "pandas": (BY_NAME, FRAME, pd.Series(Y, FRAME.index), "r2"),
    "polars": (BY_NAME, pl.from_pandas(FRAME), pl.Series(Y), "r2"),
    "texts": (make_pipeline(CountVectorizer(), MultinomialNB()), [f"{w} said" for w in WORDS], TWO, "accuracy"),
    "text labels": (LogisticRegression(), X, pd.Series(WORDS), "f1_macro"),
    "categorical labels": (LogisticRegression(), X, pd.Series(WORDS, dtype="category"), "neg_log_loss"),
    "nullable labels": (LogisticRegression(), X, pd.Series(TWO, dtype="Int64"), "f1"),
    "labels 1 and 2": (LogisticRegression(), X, TWO + 1, "average_precision"),
    "brier": (LogisticRegression(), X, TWO, "neg_brier_score"),
    "decision values": (LinearSVC(), X, TWO, "roc_auc"),
    "one against one": (LogisticRegression(), X, THREE, "roc_auc_ovo"),
    "kernel": (SVC(kernel="precomputed"), X @ X.T, TWO, "accuracy"),
    "several labels": (KNeighborsClassifier(), X, (X > 0).astype(int), "f1_samples"),
    "several labels, ranked": (KNeighborsClassifier(), X, (X > 0).astype(int), "roc_auc"),
    "several labels, all right": (KNeighborsClassifier(), X, (X > 0).astype(int), "accuracy"),
    "search": (ms.GridSearchCV(Ridge(), {"alpha": [0.1, 10]}), X, Y, "r2"),
    "no target": (KMeans(2, random_state=0), X, None, None),
    "no predict": (KernelDensity(), X, None, None),
    "clusters against labels": (KMeans(2, random_state=0), X, TWO, "adjusted_rand_score"),
    "made scorer": (LogisticRegression(), X, TWO, metrics.make_scorer(metrics.fbeta_score, beta=2)),
    "scorer function": (Ridge(), X, Y, lambda model, X, y: model.coef_[0] + len(y)),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_scores_match_scikit_learn(name):
    if name == "polars" and sklearn.__version__ == "1.6.0":
        pytest.skip("this release's ColumnTransformer cannot find the columns of a new Polars frame")
    model, features, target, scoring = CASES[name]
    theirs = ms.cross_validate(model, features, target, cv=FOLDS, scoring=scoring, return_train_score=True)
    ours = dr.cross_validate(model, features, target, cv=FOLDS, metric=scoring, train_scores=True)
    np.testing.assert_allclose(ours.scores, np.column_stack([theirs["test_score"], theirs["train_score"]]))
    assert ours.estimate == pytest.approx(theirs["test_score"].mean())
    assert json.loads(json.dumps(ours.to_dict(), allow_nan=False))["estimate"] == ours.estimate


def test_predictions_probabilities_and_confusion_match_scikit_learn():
    model = LogisticRegression()
    result = dr.cross_validate(model, X, WORDS, cv=FOLDS)
    labels = ms.cross_val_predict(model, X, WORDS, cv=FOLDS)
    np.testing.assert_array_equal(result.predictions, labels)
    np.testing.assert_allclose(
        result.probabilities, ms.cross_val_predict(model, X, WORDS, cv=FOLDS, method="predict_proba")
    )
    np.testing.assert_array_equal(result.confusion(), metrics.confusion_matrix(WORDS, labels))
    frame = result.to_frame().sort_values("row")
    assert frame["prediction"].tolist() == labels.tolist()
    assert frame["y"].tolist() == WORDS.tolist()


def test_a_class_missing_from_training_gets_probability_zero():
    y = np.array([0] + [1, 2] * 10)
    result = dr.loocv(DecisionTreeClassifier(max_depth=1), X[:21], y)
    assert result.probabilities.shape == (21, 3)
    assert result.probabilities[0, 0] == 0
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)


def test_rows_held_out_twice_have_a_frame_but_no_row_order():
    result = dr.cross_validate(Ridge(), X, Y, cv=dr.KFold(3, repeats=2))
    assert result.to_frame().groupby("row").size().tolist() == [2] * 60
    with pytest.raises(ValueError, match="to_frame"):
        _ = result.predictions


def test_own_functions_and_metrics():
    result = dr.cross_validate(
        LogisticRegression(),
        X,
        TWO,
        metric={
            "wrong": lambda y, predicted: np.mean(y != predicted),
            "chance": dr.Metric(metrics.roc_auc_score, response="probability", best="high"),
            "function": metrics.roc_auc_score,
            "error_rate": "error_rate",
            "auc": "auc",
        },
    )
    assert result.estimate == pytest.approx(result.estimates["error_rate"])
    assert result.estimates["chance"] == result.estimates["function"] == pytest.approx(result.estimates["auc"])
    assert pickle.loads(pickle.dumps(result)).scores.equals(result.scores)


def test_a_fixed_test_set_is_scored_by_one_fit_on_everything():
    fitted = Ridge().fit(X[:40], Y[:40])
    result = dr.holdout(Ridge(), X[:40], Y[:40], test=(X[40:], Y[40:]), extract=lambda model: model.coef_)
    assert result.estimate == pytest.approx(metrics.mean_squared_error(Y[40:], fitted.predict(X[40:])))
    np.testing.assert_allclose(result.predictions, fitted.predict(X[40:]))
    np.testing.assert_allclose(result.extracted, [fitted.coef_])


def test_repeated_holdouts_match_scikit_learn_on_the_same_splits():
    theirs = ms.cross_val_score(Ridge(), X, Y, cv=dr.Holdout(0.3, repeats=4, seed=5), scoring="r2")
    np.testing.assert_allclose(
        dr.holdout(Ridge(), X, Y, test_size=0.3, repeats=4, metric="r2", seed=5).scores["r2"], theirs
    )


def test_a_model_needs_only_fit_and_predict():
    class Mean:
        def fit(self, X, y):
            self.value = np.mean(y)

        def predict(self, X):
            return [self.value] * len(X)

    np.testing.assert_allclose(dr.loocv(Mean(), X, Y).predictions, (Y.sum() - Y) / 59)


def test_the_callers_data_and_model_are_left_alone():
    model = make_pipeline(
        StandardScaler(copy=False),
        LinearRegression(copy_X=False),
    )
    features, before = X.copy(), pickle.dumps(model)
    result = dr.cross_validate(model, features, Y, cv=FOLDS)
    np.testing.assert_array_equal(features, X)
    assert pickle.dumps(model) == before
    np.testing.assert_allclose(result.predictions, ms.cross_val_predict(LinearRegression(), X, Y, cv=FOLDS))


def test_a_fresh_seed_is_recorded_and_repeats_the_run():
    model, cv = DecisionTreeClassifier(max_features=1), ms.KFold(3, shuffle=True)
    first = dr.cross_validate(model, X, THREE, cv=cv, seed=None)
    assert first.to_frame().equals(dr.cross_validate(model, X, THREE, cv=cv, seed=first.run.seed).to_frame())
    assert first.run.seed != dr.cross_validate(model, X, THREE, cv=cv, seed=None).run.seed


def test_indexes_that_disagree_warn_and_match_by_position():
    with pytest.warns(dr.ResamplingWarning, match="indexes of X and y disagree"):
        result = dr.cross_validate(BY_NAME, FRAME, pd.Series(Y, index=np.arange(60) + 30))
    assert result.estimate == dr.cross_validate(BY_NAME, FRAME, Y).estimate


def test_names_stay_text_in_a_notebook():
    page = dr.cross_validate(Ridge(), X, Y, metric={"<script>": "mse"})._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_a_test_set_is_matched_to_the_training_sets_columns_and_labels():
    frame, model = FRAME[["a", "b", "c"]], LogisticRegression()
    straight = dr.holdout(model, frame, WORDS, test=(frame, WORDS)).estimate
    assert dr.holdout(model, frame, WORDS, test=(frame[["c", "b", "a"]], WORDS)).estimate == straight
    with pytest.raises(ValueError, match="Got no 'a'"):
        dr.holdout(model, frame, WORDS, test=(frame.rename(columns={"a": "A"}), WORDS))
    with pytest.raises(ValueError, match="training set's labels"):
        dr.holdout(model, frame, WORDS, test=(frame, THREE))
