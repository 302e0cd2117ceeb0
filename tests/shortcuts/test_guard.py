"""A long run checks its shortcut against real refits."""

from importlib import import_module

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

import daskresample as dr

guard = import_module("daskresample.shortcuts.verify")
FAST, PLAIN = dr.Engine(workers=1), dr.Engine(workers=1, shortcuts=False)
X = np.random.default_rng(0).normal(size=(40, 3))
y = (X[:, 0] + np.random.default_rng(1).normal(size=40) > 0).astype(int)


@pytest.fixture(params=["long run", "another release"])
def guarded(request, monkeypatch):
    if request.param == "long run":
        monkeypatch.setattr(guard, "LONG_DRAWS", 40)
    else:
        monkeypatch.setattr(sklearn, "__version__", "7.0.0")


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()])
@pytest.mark.slow
def test_a_model_that_changed_is_refitted_with_a_warning(model, guarded, monkeypatch):
    fit = type(model).fit

    def changed(self, X, y, sample_weight=None):
        fit(self, X, y, sample_weight)
        self.intercept_ = self.intercept_ + 0.01
        return self

    monkeypatch.setattr(type(model), "fit", changed)
    with pytest.warns(dr.ResamplingWarning, match="differs from a real refit"):
        result = dr.loocv(model, X, y, engine=FAST)
    # Quick logistic fits go through the changed fit.
    assert result.run.shortcut == ("logistic fits" if type(model) is LogisticRegression else None)
    assert result.to_frame().equals(dr.loocv(model, X, y, engine=PLAIN).to_frame())


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()])
def test_a_sound_shortcut_passes(model, guarded):
    assert dr.loocv(model, X, y, engine=FAST).run.shortcut


@pytest.mark.parametrize(("n", "expected"), [(40, 0), (guard.LONG_DRAWS, 3), (100_000, 1)])
def test_only_a_long_run_pays_for_refits(n, expected, monkeypatch):
    fit, sizes = Ridge.fit, []
    monkeypatch.setattr(Ridge, "fit", lambda self, X, y: sizes.append(len(y)) or fit(self, X, y))
    data = np.random.default_rng(0).normal(size=(n, 2))
    assert dr.loocv(Ridge(), data[:, :1], data[:, 1], engine=FAST).run.shortcut
    assert sizes == [n - 1] * expected


def test_a_long_run_of_ties_goes_to_the_plain_path(monkeypatch):
    monkeypatch.setattr(guard, "LONG_DRAWS", 40)
    run = dr.loocv(KNeighborsRegressor(2), y[:, None], X[:, 0], engine=FAST).run
    assert "most draws to refits" in run.declined


def test_a_bootstrap_of_coefficients_is_guarded_too(guarded, monkeypatch):
    assert dr.bootstrap_model(Ridge(), X, y, resamples=40, engine=FAST).run.shortcut
    fit = Ridge.fit

    def changed(self, X, y, sample_weight=None):
        fit(self, X, y, sample_weight)
        self.coef_ = self.coef_ * 1.01
        return self

    monkeypatch.setattr(Ridge, "fit", changed)
    with pytest.warns(dr.ResamplingWarning, match="differs from a real refit"):
        result = dr.bootstrap_model(Ridge(), X, y, resamples=40, engine=FAST)
    expected = dr.bootstrap_model(Ridge(), X, y, resamples=40, engine=PLAIN)
    np.testing.assert_array_equal(result.replicates, expected.replicates)
