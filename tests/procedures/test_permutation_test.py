import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

import daskresample as dr
from daskresample.schemes.permutations import Permutations

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 2))
Y = X[:, 0] + RNG.normal(size=40)
GROUPS = np.arange(40) % 10


def run(model=None, X=X, y=Y, **options):
    options = {"cv": 3, "permutations": 19, "engine": dr.Engine(workers=1), **options}
    return dr.permutation_test(model or Ridge(), X, y, **options)


@pytest.mark.parametrize("cv", [StratifiedKFold(3), list(dr.KFold(3).split(X))], ids=["stratified", "listed"])
def test_null_is_scikit_learns_score_of_each_shuffle(cv):
    labels = pd.Series(X[:, 1] + 0.2 * Y > 0).map({True: "yes", False: "no"})
    result = run(GaussianNB(), y=labels, cv=cv, metric="accuracy", permutations=9)
    orders = [np.arange(40), *map(Permutations(9, 40, None, "rows", 0).order, range(9))]
    expected = [cross_val_score(GaussianNB(), X, labels.to_numpy()[order], cv=cv).mean() for order in orders]
    np.testing.assert_allclose([result.estimate, *result.null], expected)
    assert result.pvalue == 1 / 10


def test_shortcuts_and_more_permutations_keep_the_draws():
    fast = run(cv="loo", permutations=6, metric=["mse", "r2"])
    plain = run(cv="loo", permutations=3, engine=dr.Engine(workers=1, shortcuts=False))
    assert (fast.run.shortcut, plain.run.shortcut) == ("ridge", None)
    np.testing.assert_allclose(fast.null[:3], plain.null)
    assert fast.pvalues == {"mse": 1 / 7, "r2": 1 / 7}


def test_subjects_with_one_label_trade_labels():
    labels = GROUPS % 2
    result = run(GaussianNB(), X + 6 * labels[:, None], labels, groups=GROUPS, permutations=39)
    assert result.permute == "between"
    assert result.pvalue < 0.1
    assert np.ptp(result.null) > 0


def test_shuffles_respect_groups():
    uneven = np.array([0, 1, 0, 2, 1, 1, 3, 2])
    for i in range(20):
        within = Permutations(20, 8, uneven, "within", 0).order(i)
        assert sorted(within) == list(range(8))
        np.testing.assert_array_equal(uneven[within], uneven)
        donors = uneven[Permutations(20, 8, uneven, "between", 0).order(i)]
        assert len(set(zip(uneven, donors, strict=True))) == len(set(donors)) == 4
        blocks = Permutations(20, 40, GROUPS, "between", 0).order(i)
        assert sorted(blocks) == list(range(40))
        np.testing.assert_array_equal(blocks // 10, np.arange(40) // 10)


def test_scores_equal_up_to_rounding_are_ties():
    result = run(DummyRegressor(), cv="loo", X=X[:12], y=Y[:12] * 1e3 / 7)
    assert 0 < np.ptp(result.null) < 1e-6
    assert result.pvalue == 1


def test_a_failed_fold_drops_its_whole_permutation():
    class Fussy(Ridge):
        def fit(self, X_, y):
            if y[0] < np.quantile(Y, 0.1):
                raise RuntimeError("too low")
            return super().fit(X_, y)

    with pytest.warns(dr.ResamplingWarning, match="left out"):
        result = run(Fussy(), engine=dr.Engine(workers=1, on_error="skip"))
    np.testing.assert_allclose(result.null, np.delete(run().null, [failure.draw for failure in result.run.failures]))
    assert result.pvalue == 1 / (1 + len(result.null))


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("needs groups", {"permute": "within"}),
        ("varies inside", {"permute": "within", "groups": GROUPS, "y": GROUPS}),
        ("all of one size", {"permute": "between", "groups": np.arange(40) % 7}),
        ("y that varies", {"y": np.ones(40)}),
        ("y=None", {"y": None}),
        ("at least 1", {"permutations": 0}),
    ],
)
def test_bad_input(message, options):
    with pytest.raises(ValueError, match=message):
        run(**options)


def positive_share(y, predicted):
    return precision_score(y, predicted)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (lambda model, X, y: precision_score(y, model.predict(X)), 0),
        (lambda model, X, y: 1 - precision_score(y, model.predict(X)), 1),
        (dr.Metric(lambda y, predicted: 1 - precision_score(y, predicted)), 1),
        (dr.Metric(lambda y, predicted: positive_share(y, predicted), best="high"), 0),
        (make_scorer(precision_score), 0),
    ],
)
@pytest.mark.slow
def test_the_precision_of_no_positives_counts_as_0(metric, expected):
    result = run(DummyClassifier(), y=GROUPS < 3, metric=metric)
    assert (result.estimate, result.pvalue) == (expected, 1)


def test_a_scorer_has_scikit_learns_mean_and_its_own_nan_is_refused():
    scorer, y, cv = lambda m, X, y: precision_score(y, m.predict(X)), Y > 1.2, StratifiedKFold(3)
    expected = cross_val_score(GaussianNB(), X, y, cv=cv, scoring=make_scorer(precision_score, zero_division=0))
    assert run(GaussianNB(), y=y, cv=cv, metric=scorer).estimate == pytest.approx(expected.mean())
    with pytest.raises(dr.DrawError, match="Got NaN"):
        run(metric=lambda model, X, y: np.nan)
