import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB

import daskresample as dr
from daskresample.intervals.of_performance import METHODS
from daskresample.schemes.paired_halves import PairedHalves
from daskresample.schemes.splits import Layout

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 8))
Y = X[:, 0] + RNG.normal(size=40)


class Fragile(DummyRegressor):
    def fit(self, X, y):
        if not np.isin(Y[:3], y).any():
            raise RuntimeError("the first rows are all missing")
        return super().fit(X, y)


def interval(model=None, X=X, y=Y, **options):
    return dr.performance_interval(model or LinearRegression(), X, y, **{"engine": dr.Engine(workers=1), **options})


def losses(tested, *absent):
    train = np.setdiff1d(np.arange(40), np.concatenate([tested, *absent]))
    return (LinearRegression().fit(X[train], Y[train]).predict(X[tested]) - Y[tested]) ** 2


@pytest.mark.parametrize("seed", range(3))
def test_nested_follows_the_papers_algorithm(seed):
    k, tests = 4, [test for _, test in dr.KFold(4, repeats=3, seed=seed).split(X)]
    inner, outer = [], []
    for folds, j in itertools.product([tests[:4], tests[4:8], tests[8:]], range(k)):
        inner.append(np.concatenate([losses(folds[i], folds[j]) for i in range(k) if i != j]))
        outer.append(losses(folds[j]))
    error = np.mean([(a.mean() - b.mean()) ** 2 - b.var(ddof=1) / len(b) for a, b in zip(inner, outer, strict=True)])
    naive = np.mean(np.var(inner, axis=1, ddof=1)) / 40
    se = np.sqrt(np.clip(error * (k - 1) / k, naive, k * naive))
    estimate = np.mean(inner) - (1 + (k - 2) / k) * (np.mean(inner) - np.mean(outer))
    result = interval(folds=4, repeats=3, seed=seed)
    assert result.ci(0.8, method="normal") == pytest.approx(stats.norm.interval(0.8, estimate, se))
    low, high = result.ci(0.8)
    assert high - estimate > estimate - low > 0.85 * stats.norm.ppf(0.9) * se
    assert result.run.draws == 3 * (4 + 6)


def test_conservative_z_follows_the_papers_algorithm():
    labels = np.arange(40) % 2
    result = interval(GaussianNB(), y=labels, method="conservative_z", metric="auc", folds=5, repeats=2)
    splits = PairedHalves(Layout(40, None, labels, True), 5, 2, 0)
    pairs = [splits.split(i) for i in range(75)]
    scores = [roc_auc_score(labels[b], GaussianNB().fit(X[a], labels[a]).predict_proba(X[b])[:, 1]) for a, b in pairs]
    means = np.reshape(scores, (5, 15)).mean(axis=1)
    assert (result.estimate, result.se**2) == pytest.approx((means[0], np.sum((means[1::2] - means[2::2]) ** 2) / 4))
    assert [(len(a), len(b)) for a, b in pairs[::15]] == [(32, 8)] + [(12, 8)] * 4
    assert not set(np.concatenate(pairs[15])) & set(np.concatenate(pairs[30]))


@pytest.mark.parametrize("method", sorted(METHODS))
def test_copies_in_a_group_add_no_certainty(method):
    rows, options = np.repeat(np.arange(40), 3), {"method": method, "repeats": 2}
    single = interval(DummyRegressor(), **options)
    assert interval(DummyRegressor(), X[rows], Y[rows], groups=rows, **options).ci() == pytest.approx(single.ci())


@pytest.mark.parametrize("method", sorted(METHODS))
def test_weights_count_as_copies(method):
    copies, options = np.arange(40) % 3 + 1, {"method": method, "repeats": 2}
    rows = np.repeat(np.arange(40), copies)
    expected = interval(DummyRegressor(), X[rows], Y[rows], groups=rows, weights=np.ones(len(rows)), **options)
    assert interval(DummyRegressor(), weights=copies, **options).ci() == pytest.approx(expected.ci())


@pytest.mark.parametrize("method", sorted(METHODS))
def test_failed_fits_can_be_skipped(method):
    with pytest.warns(dr.ResamplingWarning, match="left out"):
        result = interval(Fragile(), method=method, repeats=6, engine=dr.Engine(workers=1, on_error="skip"))
    assert result.estimate == pytest.approx(interval(DummyRegressor(), method=method, repeats=6).estimate, rel=0.05)


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("conservative_z", {"metric": "r2"}),
        ("method must be", {"method": "wald"}),
        ("folds must be at least 3", {"folds": 2}),
        ("two rows in each fold", {"folds": 21}),
        ("two to train on", {"method": "conservative_z", "groups": np.arange(40) % 4}),
    ],
)
def test_bad_input(message, options):
    with pytest.raises(ValueError, match=message):
        interval(**options)
