import errno
import json
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import sklearn
from probes import Probe, expected, rows, start_script, wait_until
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge

import daskresample as dr
from daskresample.engine.checkpoints.plain_values import decode, encode
from daskresample.engine.runtime.fingerprint import fingerprint


def kept(folder, **settings):
    return dr.Engine(**{"workers": None if "client" in settings else 1, **settings}, checkpoint=folder)


@pytest.mark.slow
def test_after_kill_9_the_same_call_resumes_on_any_backend(tmp_path, client):
    store = tmp_path / "store"
    script = start_script(
        tmp_path, f"dr.loocv(Probe(0.03), *rows(150), engine=dr.Engine(workers=1, checkpoint={str(store)!r}))"
    )
    wait_until(lambda: len(list(store.glob("*/*.npz"))) >= 3)
    script.kill()
    script.communicate()
    shutil.copytree(store, tmp_path / "copy")
    for engine in (kept(store, workers=2, batch_size=7), kept(tmp_path / "copy", client=client)):
        result = dr.loocv(Probe(0.03), *rows(150), engine=engine)
        assert 3 <= result.run.resumed < 150
        np.testing.assert_allclose(result.predictions, expected(150))
    again = dr.loocv(Probe(0.03), *rows(150), engine=kept(store))
    assert (again.run.resumed, again.run.tasks) == (150, 0)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(expected(30)[:1].tobytes(), b"\0" * 8),
    ],
    ids=["empty", "torn", "altered"],
)
def test_a_damaged_file_is_recomputed(tmp_path, damage):
    dr.loocv(Probe(), *rows(30), engine=kept(tmp_path, batch_size=10))
    (file,) = tmp_path.glob("*/0-10.npz")
    value = dr.loocv(Probe(), *rows(30), engine=kept(tmp_path)).predictions[:1].tobytes()
    file.write_bytes(damage(file.read_bytes().replace(value, expected(30)[:1].tobytes())))
    result = dr.loocv(Probe(), *rows(30), engine=kept(tmp_path))
    assert result.run.resumed == 20
    np.testing.assert_allclose(result.predictions, expected(30))


def scaled(factor):
    return lambda model: factor * model.coef_


X, Y = rows(12)
CALL = {"model": Ridge(), "X": X, "y": Y, "cv": 3, "extract": scaled(2)}


@pytest.mark.parametrize(
    "change",
    [
        {"model": Ridge(alpha=2)},
        {"X": np.where(X == 5, 5.000001, X)},
        {"X": X.astype(np.float32)},
        {"y": Y[::-1]},
        {"cv": 4},
        {"cv": dr.KFold(3, shuffle=False)},
        {"seed": 1},
        {"groups": np.arange(12) // 2},
        {"weights": np.arange(12) + 1},
        {"extract": scaled(3)},
        {"extract": lambda model: model.intercept_},
        {"train_scores": True},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_changed_call_reuses_nothing(tmp_path, change):
    dr.cross_validate(**CALL, engine=kept(tmp_path))
    assert dr.cross_validate(**{**CALL, **change}, engine=kept(tmp_path)).run.resumed == 0
    same = {**CALL, "X": np.asfortranarray(X.copy()), "extract": scaled(2), "metric": "mae"}
    assert dr.cross_validate(**same, engine=kept(tmp_path)).run.resumed == 3


def test_another_scikit_learn_reuses_nothing(tmp_path, monkeypatch):
    dr.cross_validate(**CALL, engine=kept(tmp_path))
    monkeypatch.setattr(sklearn, "__version__", "99")
    assert dr.cross_validate(**CALL, engine=kept(tmp_path)).run.resumed == 0


def test_shortcuts_and_refits_share_their_draws(tmp_path):
    first = dr.loocv(LinearRegression(), X, Y, engine=kept(tmp_path))
    second = dr.loocv(LinearRegression(), X, Y, engine=kept(tmp_path, shortcuts=False))
    assert (second.run.resumed, second.estimate) == (12, first.estimate)


SOURCE = """
import functools, numpy as np, pandas as pd
from sklearn.linear_model import Ridge
from daskresample.engine.runtime.fingerprint import fingerprint
POWER, NAMES = 2, {"a", "b", "c"}
@functools.cache
def helper(x): return x ** POWER
class Model(Ridge):
    def predict(self, X): return helper(super().predict(X)) + ("a" in {"a", "z"}) + len(NAMES)
frame = pd.DataFrame({"kind": pd.Categorical(["u", "v"]), "text": ["p", "q"], "x": [1.5, np.nan]})
key = fingerprint([Model(alpha=3), frame, functools.partial(np.quantile, q=0.5), np.random.RandomState(0)])
"""


def key_of(source):
    exec(source, namespace := {"__name__": "__main__"})
    return namespace["key"]


@pytest.mark.slow
def test_a_key_survives_a_new_process_and_edits_that_change_nothing():
    moved = "\n\n# A comment.\n" + SOURCE + "print(key)"
    environment = {**os.environ, "PYTHONHASHSEED": "12"}
    assert subprocess.check_output([sys.executable, "-c", moved], env=environment, text=True).strip() == key_of(SOURCE)


@pytest.mark.parametrize(
    "edit",
    [
        ("= 2,", "= 3,"),
        ("x ** P", "x * P"),
        (") + (", ") - ("),
        ('"x"', '"y"'),
        ('"q"', '"r"'),
        ("0.5", "0.6"),
        ("(0)", "(1)"),
    ],
)
def test_a_key_follows_the_users_own_code_and_what_it_reads(edit):
    assert key_of(SOURCE.replace(*edit)) != key_of(SOURCE)


def test_a_key_follows_containers_that_hold_more_than_their_items():
    values = [np.ma.array([1, 2], mask=[0, 0]), np.ma.array([1, 2], mask=[0, 1]), [1, 2], [[1], 2], [1, [2]], "12"]
    assert len(set(map(fingerprint, values))) == len(values)


def test_failures_and_warnings_are_kept_but_a_strict_run_retries_failures(tmp_path):
    data = Probe(does="raise", at=[4]), *rows(9)
    for resumed in (0, 9):
        with pytest.warns(dr.ResamplingWarning, match="cursed"):
            assert dr.loocv(*data, engine=kept(tmp_path, on_error="skip")).run.resumed == resumed
        with pytest.warns(FutureWarning, match="2 times"):
            dr.loocv(Probe(does="warn", at=[1, 2]), *rows(9), engine=kept(tmp_path))
    with pytest.raises(dr.DrawError):
        dr.loocv(*data, engine=kept(tmp_path))


@pytest.mark.parametrize(
    "value",
    [
        {"a": (1, 2.5, None), 3: [True, "text", float("inf")]},
        np.float32(1.5),
        np.array([["a", 1], [None, 2.0]], dtype=object),
        pd.Series([1.0, 2.0], ["a", "b"], name="coefficients"),
        pd.DataFrame({"n": [1, 2], "text": ["a", "b"]}, pd.MultiIndex.from_tuples([(1, "a"), (2, "b")])),
        pd.Series(pd.Categorical(["b", None], ["c", "b"], ordered=True), pd.CategoricalIndex([2, 1])),
        pd.DataFrame({"n": pd.array([2**60 + 1, None]), "o": pd.Series(["a", None], dtype=object)}),
        pd.Series(pd.array([True, None]), pd.Index(["a", None])),
        np.ma.array([1, 2], mask=[0, 1]),
        sparse.csc_matrix(np.eye(2)),
    ],
)
def test_plain_values_come_back_whole(value):
    arrays = {}
    back = decode(json.loads(json.dumps(encode(value, arrays))), arrays)
    assert (type(back), repr(back)) == (type(value), repr(value))
    assert not any(array.dtype.hasobject for array in arrays.values())


def test_sparse_values_come_back_whole():
    arrays = {}
    np.testing.assert_array_equal(decode(encode(sparse.eye_array(3), arrays), arrays).toarray(), np.eye(3))


def test_a_value_that_would_need_pickle_is_refused_at_the_first_draw(tmp_path):
    with pytest.raises(TypeError, match="Got a Probe from a draw"):
        dr.loocv(Probe(), *rows(9), extract=lambda model: model, engine=kept(tmp_path))


def test_a_full_disk_is_a_clear_error_and_loses_nothing(tmp_path, monkeypatch):
    def fill_up(file, **arrays):
        if list(tmp_path.glob("*/*.npz")):
            raise OSError(errno.ENOSPC, "No space left on device")
        savez(file, **arrays)

    savez = np.savez
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill_up)
        with pytest.raises(OSError, match=r"checkpoint could not be written.*No space left"):
            dr.loocv(Probe(), *rows(30), engine=kept(tmp_path, batch_size=10))
    assert [file.name for file in tmp_path.glob("*/*")] == ["0-10.npz"]
    assert dr.loocv(Probe(), *rows(30), engine=kept(tmp_path)).run.resumed == 10


def test_the_home_folder_is_found_before_a_job_makes_the_path_absolute():
    assert os.path.abspath(kept("~/kept").checkpoint) == os.path.join(os.path.expanduser("~"), "kept")


def test_a_run_goes_on_if_its_folder_is_deleted(tmp_path):
    def extract(model):
        if model.draw_ == 4:
            shutil.rmtree(tmp_path)

    call = {"extract": extract, "engine": kept(tmp_path, batch_size=1)}
    np.testing.assert_allclose(dr.loocv(Probe(), *rows(9), **call).predictions, expected(9))
    assert list(tmp_path.glob("*/*-9.npz"))


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="must be a folder that can be written to"):
        dr.loocv(Probe(), *rows(9), engine=kept(tmp_path / "file"))


def test_a_later_format_is_refused_and_left_alone(tmp_path):
    dr.loocv(Probe(), *rows(9), engine=kept(tmp_path))
    (file,) = tmp_path.glob("*/0-1.npz")
    np.savez(file, header=np.frombuffer(b'{"format": 2}', np.uint8))
    with pytest.raises(ValueError, match="Got format 2"):
        dr.loocv(Probe(), *rows(9), engine=kept(tmp_path))
    assert zipfile.ZipFile(file).namelist() == ["header.npy"]


@pytest.mark.parametrize(
    "source",
    [
        "CUT = 1\ndef f(frame): return frame.query('x > @CUT')",
        "CUT = 1\ndef f(frame): return eval('CUT')",
        "def f(frame): return f.cut\nf.cut = 1",
        "import own_module\nown_module.CUT = 1\ndef f(frame, settings=own_module): return settings.CUT",
        "import own_module as m\nm.CUT = 1\ndef f(frame):\n from own_module import CUT\n return CUT",
    ],
)
def test_a_key_follows_what_a_function_reads_indirectly(source, tmp_path, monkeypatch):
    (tmp_path / "own_module.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    source = f"from daskresample.engine.runtime.fingerprint import fingerprint\n{source}\nkey = fingerprint(f)"
    assert key_of(source) == key_of(source) != key_of(source.replace("= 1", "= 2"))
