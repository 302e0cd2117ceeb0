"""Checkpoints that an earlier release wrote still open whole. Never rewrite their files."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier

import daskresample as dr

STORED = Path(__file__).parent / "checkpoint_format_1"
WRITTEN_WITH = "1.9.1"

X = (np.arange(40.0) * 7 % 11).reshape(20, 2)
Y, LABELS = X[:, 0] + np.arange(20) % 3, np.array(["no", "yes"] * 10)
MODELS = {"mean": DummyRegressor(), "median": DummyRegressor(strategy="median")}
CALLS = {
    "loocv": partial(dr.loocv, DummyRegressor(), X, Y, weights=Y + 1, train_scores=True),
    "labels": partial(dr.cross_validate, DummyClassifier(), X, LABELS.astype(object), cv=2, groups=np.arange(20) // 4),
    "bootstrap": partial(dr.bootstrap, Y, "median", resamples=40),
    "blocks": partial(dr.bootstrap, Y, "mean", resamples=40, scheme=dr.Blocks(3)),
    "jackknife": partial(dr.jackknife, Y, "var"),
    "bootstrap_model": partial(dr.bootstrap_model, LinearRegression(), X, Y, resamples=9),
    "bootstrap_validate": partial(dr.bootstrap_validate, DummyRegressor(), X, Y, resamples=9),
    "bootstrap_score": partial(dr.bootstrap_score, Y, X[:, 0], "mae", resamples=40),
    "select": partial(dr.select, MODELS, X, Y, cv=4),
    "performance_interval": partial(dr.performance_interval, DummyRegressor(), X, Y, method="conservative_z"),
    "permutation_test": partial(dr.permutation_test, DummyRegressor(), X, Y, permutations=19, cv=2),
    "screen": partial(dr.screen, X, Y, permutations=99),
}


@pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
@pytest.mark.parametrize("name", CALLS)
def test_format_1_resumes_whole_with_todays_answer(name, tmp_path, monkeypatch):
    if name == "bootstrap_model" and not hasattr(LinearRegression(), "tol"):
        pytest.skip("this release's LinearRegression lacks a parameter that is in the stored key")
    for module in (sklearn, sklearn.base):  # Its version is part of the key.
        monkeypatch.setattr(module, "__version__", WRITTEN_WITH)
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    resumed = CALLS[name](engine=dr.Engine(workers=1, checkpoint=tmp_path))
    assert resumed.run.resumed == resumed.run.draws
    assert len(list(tmp_path.glob("*/*"))) == len(list(STORED.glob("*/*")))
    pd.testing.assert_frame_equal(resumed.summary(), CALLS[name](engine=dr.Engine(workers=1)).summary())


RARE, ONCE = (np.arange(20) % 4 == 0) * 1, (np.arange(20) == 0) * 1
NEIGHBOURS = KNeighborsClassifier(3), np.sin(np.arange(20.0))[:, None], RARE
UNDEFINED = {
    "bootstrap_score": partial(dr.bootstrap_score, RARE, ONCE, ["recall", "precision"], resamples=40),
    "bootstrap_validate": partial(dr.bootstrap_validate, *NEIGHBOURS, metric="precision", resamples=9),
    "train_scores": partial(dr.cross_validate, DummyClassifier(), X, RARE, cv=2, metric="precision", train_scores=True),
}


@pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
@pytest.mark.parametrize("name", UNDEFINED)
def test_an_undefined_score_that_was_stored_as_0_is_left_out(name, tmp_path, monkeypatch):
    for module in (sklearn, sklearn.base):
        monkeypatch.setattr(module, "__version__", WRITTEN_WITH)
    shutil.copytree(STORED.with_name("checkpoint_undefined_scores"), tmp_path, dirs_exist_ok=True)
    scores = {"bootstrap_score": "replicates", "bootstrap_validate": "all_scores"}.get(name, name)
    fresh = getattr(UNDEFINED[name](engine=dr.Engine(workers=1)), scores)
    assert np.isnan(fresh).any(axis=None)
    for _ in range(2):
        resumed = UNDEFINED[name](engine=dr.Engine(workers=1, checkpoint=tmp_path))
        assert resumed.run.resumed == resumed.run.draws
        np.testing.assert_allclose(getattr(resumed, scores), fresh)
