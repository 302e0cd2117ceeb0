"""AUC compares rows within folds, also where some folds lack a class."""

import dask.array as da
import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB

import daskresample as dr

pytestmark = pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
HERE = {"metric": "auc", "engine": dr.Engine(workers=1)}
X = np.random.default_rng(0).normal(size=(100, 2))
RARE = (np.arange(100) < 7).astype(int)


class NeverFitted(DummyClassifier):
    def fit(self, X, y):
        raise AssertionError


def test_a_constant_model_scores_a_half():
    assert dr.cross_validate(DummyClassifier(), X, RARE, **HERE).estimate == 0.5
    assert dr.cross_validate(DummyClassifier(), X, RARE, aggregate="pooled", **HERE).estimate < 0.4
    assert dr.permutation_test(DummyClassifier(), X, RARE, permutations=3, **HERE).pvalue == 1
    assert dr.select({"constant": DummyClassifier()}, X, RARE, **HERE).naive == 0.5


def test_the_folds_that_hold_both_classes_are_averaged():
    result = dr.cross_validate(LogisticRegression(), X, RARE, **HERE)
    folds = [fold for _, fold in result.to_frame().groupby("fold") if fold["y"].any()]
    scores = [roc_auc_score(fold["y"], result.probabilities[fold["row"], 1]) for fold in folds]
    assert (len(folds), result.aggregate) == (7, "folds")
    assert result.estimate == pytest.approx(np.mean(scores))
    assert result.ci().low < result.estimate < result.ci().high


@pytest.mark.parametrize(
    ("y", "design"),
    [(np.arange(100) < 3, {"cv": 10}), (np.arange(100) < 50, {"cv": "loo", "groups": np.arange(100) // 5})],
)
def test_folds_that_mostly_lack_a_class_are_refused_before_any_fit(y, design):
    with pytest.raises(ValueError, match=r"lack a class.*cv=[23]"):
        dr.cross_validate(NeverFitted(), X, y, **design, **HERE)
    assert dr.cross_validate(DummyClassifier(), X, y, **design | {"cv": 2}, **HERE).estimate == 0.5
    assert dr.cross_validate(DummyClassifier(), X, y, aggregate="pooled", **design, **HERE).aggregate == "pooled"


def test_dask_collections_follow_the_same_rule():
    y = (np.arange(100) < 11).astype(int)
    expected = dr.cross_validate(GaussianNB(), X, y, cv=dr.HashFolds(10), **HERE)
    found = dr.cross_validate(GaussianNB(), da.from_array(X, (50, 2)), da.from_array(y, 50), **HERE)
    assert expected.scores["auc"].isna().any()
    assert (found.aggregate, found.estimate) == ("folds", pytest.approx(expected.estimate, abs=0.001))


def test_a_function_is_treated_as_the_metric_that_it_calls():
    metrics = {"auc": lambda y, p: roc_auc_score(y, p), "precision": lambda y, p: average_precision_score(y, p)}
    result = dr.cross_validate(DummyClassifier(), X, RARE, **HERE | {"metric": metrics})
    assert (result.estimate, result.aggregates) == (0.5, {"auc": "folds", "precision": "pooled"})


def test_inner_folds_are_judged_by_their_own_rows():
    y = np.arange(100) >= 85
    assert dr.select({"constant": DummyClassifier()}, X, y, cv=5, outer=3, **HERE).estimate == 0.5


def test_the_bias_correction_refuses_to_pool_such_folds():
    models = {"constant": DummyClassifier()}
    chosen = dr.select(models, X, RARE, **HERE)
    with pytest.raises(ValueError, match="outer=5"):
        chosen.ci()
    assert chosen.best == "constant" and "outer=5" in repr(chosen)
    assert dr.select(models, X, RARE, outer=5, **HERE).estimate == 0.5
    assert dr.select(models, X, RARE, cv=7, **HERE).estimate == pytest.approx(0.5, abs=0.05)


def test_the_conservative_interval_averages_its_holdouts():
    groups, y = np.arange(100) // 2, np.arange(100) < 40
    options = {"groups": groups, "method": "conservative_z", "repeats": 2}
    assert dr.performance_interval(DummyClassifier(), X, y, **options, **HERE).estimate == 0.5
