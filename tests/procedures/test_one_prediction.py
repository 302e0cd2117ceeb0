"""Where a model's label is its likeliest class, the rows are predicted once."""

import numpy as np
import pytest
from sklearn import naive_bayes as nb
from sklearn.model_selection import KFold, cross_val_predict

import daskresample as dr

OPTIONS = {"cv": KFold(3), "engine": dr.Engine(workers=1, shortcuts=False)}
MODELS = [nb.GaussianNB, nb.MultinomialNB, nb.ComplementNB, nb.BernoulliNB, nb.CategoricalNB]


@pytest.mark.parametrize("kind", MODELS)
def test_naive_bayes_gives_its_own_labels_from_its_probabilities(kind, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(150, 8)), rng.choice(list("abc"), 150)
    expected = cross_val_predict(kind(), X, y, cv=KFold(3))
    monkeypatch.setattr(kind, "predict", lambda self, X: pytest.fail("predicted twice"))
    np.testing.assert_array_equal(dr.cross_validate(kind(), X, y, **OPTIONS).predictions, expected)


def test_tied_classes_get_the_label_that_the_model_gives():
    X, y = np.ones((12, 2)), ["b", "a"] * 6
    expected = cross_val_predict(nb.MultinomialNB(), X, y, cv=KFold(3))
    np.testing.assert_array_equal(dr.cross_validate(nb.MultinomialNB(), X, y, **OPTIONS).predictions, expected)
