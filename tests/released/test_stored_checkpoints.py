"""Checkpoints that an earlier release wrote still open whole. Never rewrite their files."""

import errno
import shutil
import tarfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import daskresample as dr
from daskresample.engine.checkpoints import store

from .stored_checkpoints import CALLS, KEY_VERSION_2, MORE, X

STORED = Path(__file__).parent / "checkpoint_format_1"
WRITTEN_WITH = "1.9.1"


pytestmark = pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")


@pytest.fixture(autouse=True)
def _stored_release(monkeypatch):
    for module in (sklearn, sklearn.base):  # Its version is part of the key.
        monkeypatch.setattr(module, "__version__", WRITTEN_WITH)


def unpack(source, folder):
    if source.is_dir():
        shutil.copytree(source, folder, dirs_exist_ok=True)
    else:
        with tarfile.open(source) as archive:
            archive.extractall(folder, filter="data")


CASES = [(STORED.name, name) for name in CALLS]
CASES += [("checkpoints_1.tar.xz", name) for name in CALLS | MORE if name not in KEY_VERSION_2]
CASES += [("checkpoints_2.tar.xz", name) for name in CALLS | MORE]


@pytest.mark.parametrize(("source", "name"), CASES)
@pytest.mark.slow
def test_a_stored_call_resumes_whole_with_todays_answer(source, name, tmp_path):
    if name in ("bootstrap_model", "scorer") and not hasattr(LinearRegression(), "tol"):
        pytest.skip("the stored key holds the attributes of a later release's LinearRegression or scorer")
    unpack(STORED.with_name(source), tmp_path)
    call = (CALLS | MORE)[name]
    resumed = call(engine=dr.Engine(workers=1, checkpoint=tmp_path))
    assert resumed.run.resumed == resumed.run.draws
    pd.testing.assert_frame_equal(resumed.summary(), call(engine=dr.Engine(workers=1)).summary())


RARE, ONCE = (np.arange(20) % 4 == 0) * 1, (np.arange(20) == 0) * 1
NEIGHBOURS = KNeighborsClassifier(3), np.sin(np.arange(20.0))[:, None], RARE
UNDEFINED = {
    "bootstrap_score": partial(dr.bootstrap_score, RARE, ONCE, ["recall", "precision"], resamples=40),
    "bootstrap_validate": partial(dr.bootstrap_validate, *NEIGHBOURS, metric="precision", resamples=9),
    "train_scores": partial(dr.cross_validate, DummyClassifier(), X, RARE, cv=2, metric="precision", train_scores=True),
}


def make_read_only(monkeypatch):
    """File modes do not bind the superuser, so the writes themselves fail."""

    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    monkeypatch.setattr(np, "savez", refuse)


def test_a_read_only_checkpoint_is_read_if_it_holds_every_draw(tmp_path, monkeypatch):
    engine = dr.Engine(workers=1, checkpoint=tmp_path, batch_size=10)
    first = CALLS["bootstrap"](engine=engine)
    make_read_only(monkeypatch)
    again = CALLS["bootstrap"](engine=engine)
    assert again.run.resumed == 40 and again.ci() == first.ci()
    with pytest.raises(ValueError, match=r"lacks some of this call's draws.*Copy it to a writable place"):
        CALLS["blocks"](engine=engine)


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("name", UNDEFINED)
def test_an_undefined_score_that_was_stored_as_0_is_left_out(name, read_only, tmp_path, monkeypatch):
    shutil.copytree(STORED.with_name("checkpoint_undefined_scores"), tmp_path, dirs_exist_ok=True)
    scores = {"bootstrap_score": "replicates", "bootstrap_validate": "all_scores"}.get(name, name)
    fresh = getattr(UNDEFINED[name](engine=dr.Engine(workers=1)), scores)
    assert np.isnan(fresh).any(axis=None)
    if read_only:
        make_read_only(monkeypatch)
    for _ in range(2):
        resumed = UNDEFINED[name](engine=dr.Engine(workers=1, checkpoint=tmp_path))
        assert resumed.run.resumed == resumed.run.draws
        np.testing.assert_allclose(getattr(resumed, scores), fresh)


@pytest.mark.parametrize(("model", "kept"), [(LinearRegression(), 4), (make_pipeline(Lasso()), 0)])
def test_older_draws_are_recomputed_where_a_shortcut_has_changed(model, kept, tmp_path, monkeypatch):
    call = partial(dr.cross_validate, model, X, X[:, 0], cv=4, engine=dr.Engine(workers=1, checkpoint=tmp_path))
    with monkeypatch.context() as older:
        older.setattr(store, "_KEY_VERSION", 2)
        call()
    assert [call().run.resumed for _ in range(2)] == [kept, 4]


def test_select_takes_costly_training_scores_only_when_asked_and_resumes_without_them(tmp_path, monkeypatch):
    models = dr.grid(KNeighborsClassifier(), n_neighbors=[1, 3])
    call = partial(dr.select, models, *NEIGHBOURS[1:], cv=2, engine=dr.Engine(workers=1, checkpoint=tmp_path))
    with monkeypatch.context() as older:
        older.setattr(store, "_KEY_VERSION", 2)
        older.setattr("daskresample.planning.candidates.predicts_cheaply", lambda model: True)
        older.setattr(store.Checkpoint, "migrate", lambda *_: None)
        before = call().table
    resumed = call()
    assert resumed.run.resumed == 4 and resumed.table["training"].isna().all()
    pd.testing.assert_series_equal(resumed.table["validation"], before["validation"])
    pd.testing.assert_frame_equal(call(train_scores=True).table, before)
