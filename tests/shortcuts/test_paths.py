"""Shared work gives what separate refits give."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import DecisionTreeRegressor

import daskresample as dr
from daskresample.shortcuts import registry
from daskresample.shortcuts.models import linear

MODELS = {
    "Ridge": [(Ridge(), [50, 1, 0]), (Ridge(fit_intercept=False), [3, 0.01])],
    "KNeighborsRegressor": [
        (KNeighborsRegressor(), [1, 4, 13]),
        (KNeighborsRegressor(weights="distance", p=1), [2, 5]),
    ],
    "KNeighborsClassifier": [(KNeighborsClassifier(), [1, 2, 13]), (KNeighborsClassifier(weights="distance"), [3, 4])],
}
RNG = np.random.default_rng(0)
SMOOTH = RNG.normal(size=(18, 3)) * [1, 30, 0.1] + [0, 0, 100]
DATA = {"smooth": SMOOTH, "ties": RNG.integers(3, size=(18, 3)), "wide": RNG.normal(size=(18, 25))}
Y = SMOOTH[:, 0] + RNG.normal(size=18)
LABELS = np.array(["a"] * 9 + ["b"] * 8 + ["rare"])


def both_ways(candidates, X, y, batch_size="auto", **options):
    fast, plain = (
        dr.select(candidates, X, y, engine=dr.Engine(workers=1, shortcuts=on, batch_size=batch_size), **options)
        for on in (True, False)
    )
    pd.testing.assert_frame_equal(fast.scores, plain.scores, rtol=1e-7)
    pd.testing.assert_frame_equal(fast.table, plain.table, rtol=1e-7)
    assert (fast.best, plain.run.shortcut) == (plain.best, None)
    assert fast.estimate == pytest.approx(plain.estimate)
    return fast


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning", "ignore:Singular matrix")
@pytest.mark.parametrize("cv", ["loo", 4])
@pytest.mark.parametrize(("data", "scaled"), [("smooth", False), ("smooth", True), ("ties", False), ("wide", False)])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_every_path_equals_refits(name, data, scaled, cv):
    path, classifying = registry.MODELS[name], name.endswith("Classifier")
    candidates = {}
    for at, (model, values) in enumerate(MODELS[name]):
        for label, each in dr.grid(model, **{path.path.split()[0]: values}).items():
            candidates[at, label] = make_pipeline(StandardScaler(), each) if scaled else each
    y, metric = (LABELS, ["brier", "accuracy"]) if classifying else (Y, "mse")
    run = both_ways(candidates, DATA[data], y, cv=cv, metric=metric).run
    assert path.name in (run.shortcut or "") or (data == "ties" and "ties" in run.declined)


@pytest.mark.parametrize("cv", ["loo", 3])
@pytest.mark.parametrize("batch_size", [1, 5])
def test_weights_several_outputs_and_any_batching(cv, batch_size):
    targets = np.column_stack([Y, Y**2])
    both_ways(dr.grid(Ridge(), alpha=[9, 3, 1]), SMOOTH, targets, batch_size, cv=cv, weights=np.arange(18) % 4 + 0.5)


def test_paths_serve_inner_folds_even_without_a_class():
    candidates = dr.grid(KNeighborsClassifier(), n_neighbors=[1, 3])
    both_ways(candidates, SMOOTH, LABELS, cv="loo", outer=3, metric="brier")


def test_each_candidate_keeps_its_own_shortcut():
    candidates = {"bayes": GaussianNB(), **dr.grid(KNeighborsClassifier(), n_neighbors=[1, 3])}
    result = both_ways(candidates, SMOOTH, Y > 0, cv="loo")
    assert set(result.run.shortcut.split(", ")) == {"naive Bayes", "nearest neighbours path"}


def test_too_many_neighbours_fail_as_refits_do():
    for cv in ("loo", 3):
        with pytest.raises(dr.DrawError, match="'n_neighbors=18'"):
            dr.select(
                dr.grid(KNeighborsRegressor(), n_neighbors=[1, 2, 18]), SMOOTH, Y, cv=cv, engine=dr.Engine(workers=1)
            )


def test_common_steps_are_fitted_once_per_fold():
    fits = []

    class Counted(TransformerMixin, BaseEstimator):
        def __init__(self, name):
            self.name = name

        def fit(self, X, y):
            fits.append(self.name)
            return self

        def transform(self, X):
            return X

    model = make_pipeline(Counted("first"), Counted("a"), DecisionTreeRegressor())
    candidates = dr.grid(model, **{"counted-2__name": ["a", "b"], "decisiontreeregressor__max_depth": [1, 2, 3]})
    result = dr.select(candidates, SMOOTH, Y, cv=3, engine=dr.Engine(workers=1, batch_size=3))
    assert result.run.shortcut == "shared steps, tree path"
    assert (fits.count("first"), len(fits)) == (3 + 1, 3 * 3 + 2)  # The winner's refit adds one of each step.


@pytest.mark.parametrize(
    "steps",
    [
        [GaussianRandomProjection(2), DecisionTreeRegressor(max_features=1)],
        [StandardScaler(copy=False), "passthrough", TruncatedSVD(2), LinearRegression(copy_X=False)],
        [TargetEncoder(cv=3, target_type="continuous"), Ridge()],
    ],
    ids=["seeded", "in place", "cross-fitted"],
)
def test_shared_steps_equal_whole_fits(steps):
    model = make_pipeline(*steps)
    candidates = {
        "one": model,
        "two": model,
        "three": make_pipeline(steps[0], DecisionTreeRegressor(splitter="random")),
    }
    options = {"cv": 3, "groups": np.arange(18) // 2, "weights": np.arange(1, 19)}
    assert "shared steps" in both_ways(candidates, pd.DataFrame(DATA["ties"] * 1.0), Y, **options).run.shortcut


def test_texts_share_their_vectorizer():
    texts = [" ".join(RNG.choice(["red", "green", "blue", "grey"], 5)) for _ in range(18)]
    candidates = dr.grid(make_pipeline(TfidfVectorizer(), LogisticRegression()), logisticregression__C=[1, 9])
    assert both_ways(candidates, texts, Y > 0, cv=3, metric="log_loss").run.shortcut == "shared steps, logistic path"


def test_a_subclass_has_no_path():
    class Mine(Ridge):
        pass

    result = dr.select(dr.grid(Mine(), alpha=[1, 2]), SMOOTH, Y, cv="loo", engine=dr.Engine(workers=1))
    assert result.run.shortcut is None
    assert "subclass" in result.run.declined


def test_a_new_release_that_disagrees_gets_refits(monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", "9.0.0")
    candidates = dr.grid(Ridge(), alpha=[9, 1])
    assert both_ways(candidates, SMOOTH, Y, cv=3).run.shortcut == "ridge path"
    solve = linear._along_path
    monkeypatch.setattr(linear, "_along_path", lambda grams, lines, alphas, mild: solve(grams, lines, 2 * alphas, mild))
    with pytest.warns(dr.ResamplingWarning, match="differs from a real refit"):
        assert both_ways(candidates, SMOOTH, Y, cv=3).run.shortcut is None
