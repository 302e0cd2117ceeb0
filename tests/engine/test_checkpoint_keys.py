"""Calls that release 0.1.0 gave one key now have their own, and what it stored for them still resumes."""

import importlib
import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse, stats
from sklearn.naive_bayes import GaussianNB

import daskresample as dr
from daskresample.engine.checkpoints import store
from daskresample.engine.checkpoints.key import Key, key_of
from daskresample.engine.runtime.fingerprint import fingerprint

DATA = np.arange(1.0, 13.0)
square, log = (lambda x: x**2), (lambda x: np.log(x))


def run(folder, statistic, data=DATA):
    return dr.bootstrap(data, statistic, resamples=30, engine=dr.Engine(workers=1, checkpoint=folder))


def resumed(*arguments):
    return run(*arguments).run.resumed


def each(*functions):
    return lambda values: [function(values).mean() for function in functions]


def with_attrs(scale):
    frame = pd.DataFrame({"v": DATA})
    frame.attrs["scale"] = scale
    return frame


# Each script defines ``f``, which gives K.
SCRIPTS = {
    "wraps": "@functools.wraps(np.mean)\ndef f(): return K",
    "class from type": "f = type('A', (BaseEstimator,), {'k': K, 'f': lambda self: self.k})().f",
    "make_dataclass": "A = dataclasses.make_dataclass('A', [('k', int, K)])\nf = lambda: A().k",
    "setter": "class A: k = property(None, lambda self, out: out.append(K))\n"
    "def f():\n A().k = out = []\n return out[0]",
    "descriptor": "class D:\n def __get__(*_): return K\n def __set__(*_): pass\nclass A: k = D()\nf = lambda: A().k",
    "static call": "class A: __call__ = staticmethod(lambda: K)\nf = A()",
    "new": "class f:\n def __new__(cls): return K",
    "metaclass": "class M(type):\n def __call__(cls): return K\nclass f(metaclass=M): pass",
    "dict's method": "class D(dict):\n def __missing__(self, key): return K\nd = D()\nf = lambda: d[0]",
    "dict's attribute": "class D(dict): pass\nd = D()\nd.k = K\nf = lambda: d.k",
    "array's class": "class A(np.ndarray): k = K\na = np.ones(1).view(A)\nf = lambda: a.k",
    "frame's class": "class A(pd.DataFrame): _metadata = ['k']\na = A()\na.k = K\nf = lambda: a.k",
    "any attribute": "class A:\n def __getattr__(self, name): return K if name == 'k' else None\n"
    " def __reduce__(self): return A, ()\na = A()\nf = lambda: a.k",
    "no pickle": "class A: __reduce__ = None\na = A()\na.k = K\nf = lambda: a.k",
    "view": "keys = {K: 0}.keys()\nf = lambda: max(keys)",
    "frompyfunc": "g = np.frompyfunc(lambda x: K, 1, 1)\nf = lambda: g(0)",
    "held module": "m = types.ModuleType('m')\nm.k = K\nf = functools.partial(lambda m: m.k, m)",
    "getattr": "m = types.ModuleType('m')\nm.k = K\nf = lambda: getattr(m, 'k')",
    "query": "QUERY = 'x <= @K'\nf = lambda: len(pd.DataFrame({'x': [1, 2]}).query(QUERY))",
    "formula": "import patsy\nf = lambda: patsy.dmatrix('~ I(x * K)', {'x': np.ones(1)})[0, 1]",
    "generator": "g = np.random.default_rng(K)\nf = lambda: g.bit_generator.seed_seq.entropy",
    "counter": "from collections import Counter\nd = (dict, Counter)[K - 1](k=1)\n"
    "def f():\n (own := d.copy()).update(k=1)\n return own['k']",
    "float32": "x = (float, np.float32)[K - 1](1)\nf = lambda: 1 + int(x + 1e-10 == x)",
    "uint8": "x = (int, np.uint8)[K - 1](1)\nf = lambda: 1 + int(~x > 0)",
    "categories": "c = pd.Categorical([], range(K))\nf = lambda: len(c.categories)",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_changed_script_gets_its_own_answer(name, tmp_path):
    def answer(k):
        header = "import dataclasses, functools, types, numpy as np, pandas as pd\n"
        exec(header + SCRIPTS[name], names := {"__name__": "__main__", "K": k, "BaseEstimator": GaussianNB})
        f = names["f"]
        result = dr.jackknife(DATA[:3], lambda _: f(), engine=dr.Engine(workers=1, checkpoint=tmp_path))
        return result.run.resumed, set(np.ravel(result.replicates))

    assert [answer(k) for k in (1, 2, 1)] == [(0, {1}), (0, {2}), (3, {1})]


def levels(categories):
    return pd.MultiIndex.from_arrays([pd.Categorical(["a"], categories), [0]])


@pytest.mark.parametrize(
    "pair",
    [
        [pl.DataFrame({"v": [1.0, gap]}) for gap in (None, np.nan)],
        [pl.Series([2**60 + k, None]) for k in (0, 1)],
        [pd.Series([2**60 + k, None], dtype="Int64") for k in (0, 1)],
        [sparse.csr_matrix(np.eye(2)), sparse.csr_array(np.eye(2))],
        [levels(["a"]), levels(["a", "b"])],
        [{"a": 1}, Counter(a=1)],
        [[0.5, np.float32(0.5)], [np.float32(0.5), 0.5]],
    ],
)
def test_data_that_a_model_takes_alike_differ_for_the_users_code(pair):
    assert len({fingerprint([each, square]) for each in pair}) == 2
    assert len(set(map(fingerprint, pair))) == 1


def test_a_distribution_counts_without_the_global_generator():
    first = fingerprint(stats.norm(1))
    np.random.random()
    assert first == fingerprint(stats.norm(1)) != fingerprint(stats.norm(2))


def test_repeated_lambdas_are_told_apart(tmp_path):
    calls = [each(square, log, log), each(square, log, square), each(square, log, log)]
    assert [resumed(tmp_path, statistic) for statistic in calls] == [0, 0, 30]


def test_a_frames_attrs_count(tmp_path):
    assert [resumed(tmp_path, lambda d: d.v.mean(), with_attrs(scale)) for scale in (1, 2, 1)] == [0, 0, 30]


def test_scikit_learns_settings_count_unless_they_are_for_display(tmp_path):
    found = []
    for settings in ({}, {"transform_output": "pandas"}, {"display": "text"}, {"transform_output": "pandas"}):
        with sklearn.config_context(**settings):
            found.append(resumed(tmp_path, each(log)))
    assert found == [0, 0, 30, 30]


def test_an_environment_variable_that_the_code_names_counts(tmp_path, monkeypatch):
    def statistic(values):
        import os

        return values.mean() * int(os.environ["RESAMPLING_FACTOR"])

    found = []
    for value in "121":
        monkeypatch.setenv("RESAMPLING_FACTOR", value)
        found.append(resumed(tmp_path, statistic))
    assert found == [0, 0, 30]


@pytest.mark.parametrize("name", ["held_package", "late_package"])
@pytest.mark.slow
def test_an_upgraded_package_counts(name, tmp_path, monkeypatch):
    def late(values):
        import late_package

        return late_package.centre(values)

    site = tmp_path / "site-packages"
    (info := site / "other_name-1.dist-info").mkdir(parents=True)
    (info / "top_level.txt").write_text(name)
    (site / f"{name}.py").write_text("def centre(values): return values.mean()")
    monkeypatch.syspath_prepend(site)
    statistic = late if name == "late_package" else importlib.import_module(name).centre
    found = []
    for version in "121":
        (info / "METADATA").write_text(f"Name: other_name\nVersion: {version}\n")
        found.append(resumed(tmp_path, statistic))
    del sys.modules[name]
    assert found == [0, 0, 30]


@pytest.fixture
def as_released(monkeypatch):
    """Store a call as release 0.1.0 did: under its outline, and with no later field in the header."""

    def write(folder, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(store, "key_of", lambda plan: Key(*[key_of(plan).outline] * 2))
            result = run(folder, *arguments)
        for path in folder.glob("*/*.npz"):
            with np.load(path) as file:
                arrays = dict(file)
            header = json.loads(arrays["header"].tobytes())
            del header["key_version"], header["warned_draws"]
            np.savez(path, **{**arrays, "header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
        return result

    return write


def test_earlier_draws_resume_for_the_call_that_stored_them_only(tmp_path, as_released):
    first = as_released(tmp_path, each(square, log, log))
    assert resumed(tmp_path, each(square, log, square)) == 0
    again = run(tmp_path, each(square, log, log))
    assert again.run.resumed == 30
    np.testing.assert_array_equal(again.replicates, first.replicates)


def test_earlier_draws_that_are_random_resume_with_one_warning(tmp_path, as_released):
    def statistic(frame):
        return np.random.default_rng().normal()

    as_released(tmp_path, statistic, with_attrs(1))
    with pytest.warns(dr.ResamplingWarning, match="cannot be checked"):
        assert resumed(tmp_path, statistic, with_attrs(1)) == 30
    assert resumed(tmp_path, statistic, with_attrs(1)) == 30


def test_the_released_files_migrate(tmp_path, monkeypatch):
    for module in (sklearn, sklearn.base):  # Its version is part of the key.
        monkeypatch.setattr(module, "__version__", "1.9.1")
    shutil.copytree(Path(__file__).parents[1] / "released/checkpoint_format_1", tmp_path, dirs_exist_ok=True)
    y = (np.arange(40.0) * 7 % 11).reshape(20, 2)[:, 0] + np.arange(20) % 3
    with sklearn.config_context(assume_finite=True):
        result = dr.bootstrap(y, "median", resamples=40, engine=dr.Engine(workers=1, checkpoint=tmp_path))
    assert result.run.resumed == 40
    assert list(tmp_path.glob("*/migrated"))
    np.testing.assert_array_equal(result.replicates, dr.bootstrap(y, "median", resamples=40).replicates)


@pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
@pytest.mark.parametrize(("shift", "kept"), [(0.0, 19), (0.1, 0)])
def test_earlier_means_of_precisions_resume_only_if_they_are_todays(tmp_path, shift, kept):
    engine = dr.Engine(workers=1, checkpoint=tmp_path)
    options = {"metric": "precision", "cv": 2, "permutations": 19, "engine": engine}
    first = dr.permutation_test(GaussianNB(), DATA[:, None], DATA > 6, **options)
    for path in tmp_path.glob("*/*.npz"):
        with np.load(path) as file:
            arrays = {name: file[name] + shift if file[name].shape[1:] == (1,) else file[name] for name in file}
        header = json.loads(arrays["header"].tobytes())
        del header["key_version"]
        np.savez(path, **{**arrays, "header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    again = dr.permutation_test(GaussianNB(), DATA[:, None], DATA > 6, **options)
    assert again.run.resumed == kept
    np.testing.assert_allclose(again.null, first.null)
