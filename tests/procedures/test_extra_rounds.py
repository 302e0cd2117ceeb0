import pickle

import numpy as np
import pytest
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LinearRegression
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
    """The default interval's variance over that of independent losses, read from its short side."""
    return ((result.estimate - result.ci().low) / (result.estimate - result.ci(method="wald").low)) ** 2


@pytest.mark.parametrize("cv", ["loo", 10, dr.KFold(10, repeats=3)], ids=str)
def test_an_unstable_model_is_widened_and_a_stable_one_hardly(cv):
    assert 1 < widening(validate(cv=cv)) < 1.15
    nearest = validate(KNeighborsClassifier(1), y=Y > 0, cv=cv)
    assert 1.3 < (np.ptp(nearest.ci()) / np.ptp(nearest.ci(method="wald"))) ** 2 < 1.9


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


def test_a_model_without_a_shortcut_is_not_refitted():
    result = validate(BaggingRegressor(n_estimators=2), cv=3)
    assert widening(result) == pytest.approx(1.3)
    assert "30% added" in repr(result)


def test_a_heavy_tail_and_an_erratic_leave_one_out_warn():
    with pytest.warns(dr.ResamplingWarning, match="most of the variance"):
        validate(y=Y + 12 * (np.arange(120) == 0)).ci()
    # Each row that is left out tips the vote against its own class.
    tipped = validate(
        DecisionTreeClassifier(), np.zeros((40, 1)) + (np.arange(40) < 2)[:, None], np.arange(40) % 2, cv="loo"
    )
    with pytest.warns(dr.ResamplingWarning, match="erratic"):
        tipped.ci()
