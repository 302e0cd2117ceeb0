import pickle
import warnings
from dataclasses import replace

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import daskresample as dr

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 2))
Y = X[:, 0] + RNG.normal(size=120)
HERE = dr.Engine(workers=1)


def validate(model=None, X=X, y=Y, **options):
    return dr.cross_validate(LinearRegression() if model is None else model, X, y, **{"engine": HERE, **options})


def widening(result):
    """The default interval's variance over that of independent losses, read from its width."""
    return (np.ptp(result.ci()) / np.ptp(result.ci(method="wald"))) ** 2


@pytest.mark.parametrize("cv", ["loo", 10, dr.KFold(10, repeats=3)], ids=str)
def test_an_unstable_model_is_widened_and_a_stable_one_hardly(cv):
    assert 1 < widening(validate(cv=cv, metric="mae")) < 1.2
    nearest = [widening(validate(KNeighborsClassifier(1), y=Y > 0, cv=cv, seed=seed)) for seed in range(6)]
    assert 1.2 < np.mean(nearest) < 1.6


@pytest.mark.parametrize("metric", ["mse", "r2", "log_loss"])
def test_a_fit_on_all_the_rows_may_be_much_better_than_the_folds(metric):
    """With a feature for every four rows, the fold's fits are clearly worse than the one that the interval is for."""
    covered = named = 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(2_200, 50))
        target = features[:, :3].sum(axis=1) + rng.normal(size=2_200)
        model, target = (LinearDiscriminantAnalysis(), target > 0) if metric == "log_loss" else (Ridge(), target)
        result = validate(model, features[:200], target[:200], cv=4, metric=metric, seed=seed)
        scorer = get_scorer({"mse": "neg_mean_squared_error", "log_loss": "neg_log_loss"}.get(metric, metric))
        truth = abs(scorer(model.fit(features[:200], target[:200]), features[200:], target[200:]))
        with warnings.catch_warnings(action="ignore"):
            (low, high), (least, most) = result.ci(), result.ci(method="wald")
        covered, named = covered + (low < truth < high), named + (least < truth < most)
    assert covered >= 22 and named <= covered - 3
    assert "rows that each fit lacks" in repr(result)


def test_refits_wait_for_an_interval_and_survive_pickling_and_changes_to_the_data():
    features = X.copy()
    result = validate(X=features, cv="loo")
    assert result._rounds is None
    features[:] = 0
    stored = pickle.dumps(result)
    assert X[0].tobytes() not in stored
    assert pickle.loads(stored).ci() == result.ci() == validate(cv="loo").ci()
    assert "20 more fits" in repr(result)
    assert validate(cv="loo", engine=dr.Engine(workers=1, shortcuts=False)).ci() == pytest.approx(result.ci())
    assert dr.loocv(LinearRegression(), X, Y, lazy=True).compute(scheduler="sync").ci() == pytest.approx(result.ci())


def test_stored_rounds_that_lack_what_a_metric_reads_are_done_without():
    result = validate(LinearDiscriminantAnalysis(), y=Y > 0, metric=["error_rate", "auc"])
    stored = pickle.loads(pickle.dumps(result))
    stored._rounds = replace(stored._rounds, responses={"label": stored._rounds.responses["label"]})
    assert stored.ci(metric="auc") == pytest.approx(result.ci(metric="auc"), abs=0.02)
    assert "24% added" in repr(stored) and "24% added" not in repr(result)


def test_a_model_without_a_shortcut_is_not_refitted():
    result = validate(BaggingRegressor(n_estimators=2), cv=3, metric="mae")
    assert widening(result) == pytest.approx(1.16 + 10 / 120, rel=0.1)
    assert "24% added" in repr(result)


def test_a_heavy_tail_and_an_erratic_leave_one_out_warn():
    with pytest.warns(dr.ResamplingWarning, match="most of the variance"):
        validate(y=Y + 12 * (np.arange(120) == 0)).ci()
    # Each row that is left out tips the vote against its own class.
    tipped = validate(
        DecisionTreeClassifier(), np.zeros((40, 1)) + (np.arange(40) < 2)[:, None], np.arange(40) % 2, cv="loo"
    )
    with pytest.warns(dr.ResamplingWarning, match="erratic"):
        tipped.ci()
