"""Results that earlier releases pickled open whole. No test here may be mended by writing an archive again."""

import json
import pickle
import re
import sys
import tarfile
import warnings
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import daskresample as dr
from daskresample import stored as storage
from daskresample.stored import bytecode, kinds

from .stored_results import figures

ARCHIVES = sorted(Path(__file__).parent.glob("format_*.tar.xz"))
WRITTEN_BY = (3, 11)
HERE = dr.Engine(workers=1)

pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


@cache
def contents(archive):
    with tarfile.open(archive) as files:
        return {entry.name: files.extractfile(entry).read() for entry in files}


def expected(archive):
    return json.loads(contents(archive)["figures.json"])


def without_old_default(result, pinned, default_was_named):
    """The default intervals of cross-validation have changed. Those that have a name still give their figures."""
    of_folds = dr.CrossValidationResult | dr.SelectionResult | dr.PerformanceResult | dr.LearningCurveResult
    if not isinstance(result, of_folds):
        return pinned
    if "ci default" in pinned:
        found = figures(result, ("corrected_t", "wald", "normal"))
        assert np.isfinite(found.pop("ci default")).all()
        if default_was_named and getattr(result, "method", None) != "bbc":
            assert any(np.allclose(ends, pinned["ci default"]) for name, ends in found.items() if name[:3] == "ci ")
    return {name: values for name, values in pinned.items() if name not in ("low", "high", "ci default")}


def assert_figures(result, pinned, default_was_named=False):
    pinned = without_old_default(result, pinned, default_was_named)
    found = figures(result, [name[3:] for name in pinned if name.startswith("ci ") and name != "ci default"])
    for name, values in pinned.items():
        np.testing.assert_allclose(found[name][: len(values)], values, rtol=1e-7, atol=1e-10, err_msg=name)


def holds_bytecode(stored):
    return b"CodeType" in stored or b"_make_function" in stored


CASES = [pytest.param(path, name, id=f"{path.name[:-7]}-{name}") for path in ARCHIVES for name in expected(path)]


@pytest.mark.parametrize(("archive", "name"), CASES)
@pytest.mark.slow
def test_a_stored_result_gives_its_figures_and_is_stored_again_without_our_code(archive, name):
    pinned = expected(archive)[name]
    runs = sys.version_info[:2] == WRITTEN_BY or "lambda" not in name or archive != ARCHIVES[0]
    if (archive.name, name) == ("format_0.tar.xz", "validation by optimism"):
        # That release gave calibration intervals of no use. The AUC's stands.
        pinned = {**pinned, "low": pinned["low"][:1], "high": pinned["high"][:1]}
    used = pickle.loads(contents(archive)[f"used/{name}"])
    assert repr(used).startswith(used.title)
    if runs or name != "lambda as a metric":
        assert json.loads(json.dumps(used.to_dict()))["run"]["seed"] == 0
    again = pickle.dumps(pickle.loads(contents(archive)[f"new/{name}"]))
    assert holds_bytecode(again) <= ("lambda" in name)
    assert not re.search(rb"daskresample\.(?!stored\b)", again + pickle.dumps(used)) or "lambda" in name
    if runs:
        assert_figures(used, pinned, default_was_named=archive in ARCHIVES[:2])
        assert_figures(pickle.loads(again), pinned)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name[:-7])
@pytest.mark.slow
def test_every_class_of_stored_result_plots_and_reports(archive, tmp_path):
    results = [pickle.loads(contents(archive)[f"new/{name}"]) for name in expected(archive) if "lambda" not in name]
    by_class = {type(result): result for result in reversed(results)}
    released = json.loads(Path(__file__).with_name("interface.json").read_text())["python"]
    assert {kind.__name__ for kind in by_class} >= {
        name[:-8] for name in released if name.endswith("Result.summary")
    } - {"Result"}
    _, ax = plt.subplots()
    with warnings.catch_warnings(action="ignore", category=dr.ResamplingWarning):
        for result in results if archive == ARCHIVES[0] else ():
            ax.clear()
            assert result.plot(ax).has_data()
        for result in by_class.values():
            assert "data:image/svg" in result.report(tmp_path / "report.html").read_text("utf-8")
    plt.close("all")


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name[:-7])
def test_an_archive_names_no_folder(archive):
    for stored in contents(archive).values():
        assert not any(folder in stored for folder in (b"/tmp/", b"/home/", b"/root/", b"/work/", b"/usr/"))


def test_format_0_opens_where_its_bytecode_cannot_run(monkeypatch):
    monkeypatch.setattr(bytecode, "_decodes", lambda code: False)
    for name in ("mean", "poisson", "difference of scores"):
        assert_figures(pickle.loads(contents(ARCHIVES[0])[f"new/{name}"]), expected(ARCHIVES[0])[name])


def test_bytecode_is_told_from_that_of_other_pythons():
    """``lambda v: v.mean()``, as each version compiles it."""
    compiled = {
        (3, 11): "97007c00a0000000000000000000000000000000000000000000a6000000ab0000000000000000005300",
        (3, 13): "95005500520100000000000000000000000000000000000035000000000000002400",
    }
    for version, code in compiled.items():
        assert bytecode._decodes(bytes.fromhex(code)) == (version == sys.version_info[:2])
    assert bytecode._decodes(figures.__code__.co_code)


def test_another_python_compiles_a_function_from_its_source_or_loses_only_what_calls_it(monkeypatch):
    factor = 2
    statistic, _ = (lambda v: factor * np.mean([each for each in v if each])), (lambda v: factor / np.mean(v))
    result = dr.bootstrap(np.arange(20.0) ** 2, statistic, resamples=50, engine=HERE)
    load, (version, _, state) = result.__reduce__()
    assert load(version, "cpython-310", state).ci(0.5, "studentized") == result.ci(0.5, "studentized")
    monkeypatch.setattr(bytecode, "source_of", lambda code: None)
    result = dr.bootstrap(np.arange(20.0) ** 2, statistic, resamples=50, engine=HERE)
    opened = load(version, "cpython-310", result.__reduce__()[1][2])
    assert opened.ci(0.5) == result.ci(0.5) and repr(opened) == repr(result)
    with pytest.raises(RuntimeError, match="another version of Python"):
        opened.ci(method="studentized")


def test_source_that_was_edited_since_it_ran_is_not_stored(tmp_path):
    code = compile("lambda v: v + 1", str(tmp_path / "edited.py"), "eval").co_consts[0]
    (tmp_path / "edited.py").write_text("lambda v: v - 1")
    assert bytecode.source_of(code) is None


def test_a_later_format_is_refused():
    with pytest.raises(pickle.UnpicklingError, match=f"format {storage.FORMAT + 1}, from a later release"):
        storage.load(storage.FORMAT + 1, "laid", "out", "otherwise")


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_every_kind_is_found(kind):
    assert kinds.kind_of(kinds.find(kind)) == kind


def test_a_kind_of_a_later_release_is_refused():
    stored = pickle.dumps(dr.jackknife([1, 2, 4], "mean"))
    with pytest.raises(pickle.UnpicklingError, match="'rejumbled'"):
        pickle.loads(stored.replace(b"resampled", b"rejumbled"))
