"""Unedited scripts and notebooks, in real processes."""

import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import nullcontext

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import cross_val_score

import daskresample as dr
from daskresample import compat
from daskresample.compat.report import Report

X, Y = load_wine(return_X_y=True)
IMPORTS = """\
import os, pickle, sys, time
import numpy as np
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, cross_val_score
X, y = load_wine(return_X_y=True)
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda text: (tmp_path / "train.py").write_text(IMPORTS + text)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=200)


def run(*arguments):
    return python("-m", "daskresample", "run", *arguments)


def test_names_change_for_a_block_and_come_back(monkeypatch):
    before, model = (
        (cross_val_score, ms.GridSearchCV.fit, compat.cross_val_score),
        RandomForestClassifier(3, random_state=0),
    )
    monkeypatch.setattr(Report, "lines", {})
    with dr.accelerate(dr.Engine(workers=1)):
        with dr.accelerate():
            assert ms.cross_val_score is cross_val_score is not before[0]
        found, kept = cross_val_score(model, X, Y), cross_val_score
        ms.GridSearchCV(model, {"max_depth": [1, 2]}).fit(X, Y)
    assert (cross_val_score, ms.GridSearchCV.fit, compat.cross_val_score) == before
    np.testing.assert_array_equal(found, kept(model, X, Y))
    assert [line.outcome() for line in Report.lines.values()] == ["forest", "forest path"]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["sys.exit(7)", "def fail():\n    return 1 / 0\nfail()"])
def test_a_script_keeps_its_arguments_output_status_and_traceback(script, ending):
    script(f"""
print(sys.argv, __name__, __file__, sys.path[0])
np.random.seed(0)
search = GridSearchCV(RandomForestClassifier(5), {{"max_depth": [1, 3]}}, verbose=1)
print(search.fit(X, y).cv_results_["mean_test_score"])
print(cross_val_score(SGDClassifier(), X, y), np.random.random())
{ending}""")
    ours, theirs = (how("train.py", "--explain", "-m", "x") for how in (run, python))
    assert (ours.returncode, ours.stdout, ours.stderr) == (theirs.returncode, theirs.stdout, theirs.stderr)


@pytest.mark.slow
def test_a_module_is_explained_and_its_search_opens_without_the_package(script):
    script("""search = GridSearchCV(RandomForestClassifier(random_state=0), {"n_estimators": [2, 4]}).fit(X, y)
for _ in range(2):
    cross_val_score(SGDClassifier(), X, y)
pickle.dump(search, open("search.pickle", "wb"))""")
    heading, search, scores = (
        line.split(maxsplit=4) for line in run("--explain", "-m", "train").stderr.splitlines()[-3:]
    )
    assert heading == ["call", "line", "calls", "seconds", "shortcut"]
    assert (search[0], search[1][-10:], search[2], search[4]) == ("GridSearchCV", "train.py:8", "1", "forest path")
    assert (scores[2], scores[4]) == ("2", "no shortcut is known for SGDClassifier")
    opened = "import sys; sys.modules['daskresample'] = None\n" + IMPORTS
    opened += "print(pickle.load(open('search.pickle', 'rb')).fit(X, y).n_splits_)"
    assert python("-c", opened).stdout == "5\n"


@pytest.mark.slow
def test_with_a_scheduler_the_fits_go_there_unless_they_cannot(script, client):
    script("""import threading
lock = threading.Lock()
for scorer in (lambda *_: os.getpid(), lambda *_: lock.locked() + os.getpid()):
    print(*set(cross_val_score(RandomForestClassifier(2), X, y, scoring=scorer).astype(int)))
print(os.getpid())""")
    there, here, own = (
        set(map(int, line.split()))
        for line in run("--scheduler", client.scheduler.address, "train.py").stdout.splitlines()
    )
    assert there <= set(client.run(os.getpid).values())
    assert here == own


@pytest.mark.slow
@pytest.mark.parametrize("seeding", ["", "np.random.seed(0)"])
def test_a_killed_search_resumes(script, tmp_path, seeding):
    script(f"""{seeding}
def scorer(model, X, y):
    print(file=open("scored", "a"), flush=True)
    time.sleep(0.25 * (not os.path.exists("hurry")))
    return model.score(X, y)
model = SGDClassifier() if {bool(seeding)} else RandomForestClassifier(3)
space = {{"alpha" if {bool(seeding)} else "max_features": np.linspace(0.1, 1, 50)}}
search = RandomizedSearchCV(model, space, n_iter=20, scoring=scorer).fit(X, y)
pickle.dump(search.cv_results_["mean_test_score"], open("scores", "wb"))""")
    arguments, scored = ["--workers", "1", "--checkpoint", "saved", "train.py"], tmp_path / "scored"
    with subprocess.Popen([sys.executable, "-m", "daskresample", "run", *arguments]) as first:
        while first.poll() is None and not (scored.exists() and len(scored.read_text()) >= 16):
            time.sleep(0.05)
        first.kill()
    assert first.returncode == -signal.SIGKILL
    scored.rename(tmp_path / "hurry")
    assert "resumed" in run("--explain", *arguments).stderr
    assert 0 < len(scored.read_text()) < 95
    resumed = pickle.loads((tmp_path / "scores").read_bytes())
    for stored in (tmp_path / "saved").iterdir():
        if stored.name != "numpy-seed":
            stored.rename(tmp_path / stored.name)
    run(*arguments)
    np.testing.assert_array_equal(resumed, pickle.loads((tmp_path / "scores").read_bytes()))


def test_a_missing_script_is_refused(script):
    from click.testing import CliRunner

    from daskresample.cli import main

    assert "For a module, write -m MODULE" in CliRunner().invoke(main, ["run", "absent.py"]).output


@pytest.mark.slow
def test_a_notebook_in_a_real_kernel(tmp_path):
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc", ip=str(tmp_path / "kernel"))
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel()
    try:
        notebook, shown = manager.client(), []
        notebook.start_channels()
        notebook.wait_for_ready(timeout=100)
        scores = "print(cross_val_score(RandomForestClassifier(5, random_state=0), X, y).tolist(), len(Report.lines))"
        watch = "from daskresample.compat.report import Report; Report.lines = {}"
        for cell in (IMPORTS + watch, scores, "%load_ext daskresample", scores, "%unload_ext daskresample", scores):
            reply = notebook.execute_interactive(
                cell, timeout=100, output_hook=lambda message: shown.append(message["content"])
            )
            assert reply["content"]["status"] == "ok", reply["content"]
        notebook.stop_channels()
    finally:
        manager.shutdown_kernel(now=True)
    expected = cross_val_score(RandomForestClassifier(5, random_state=0), X, Y).tolist()
    printed = "".join(part["text"] for part in shown if part.get("name") == "stdout")
    assert printed.splitlines() == [f"{expected} {calls}" for calls in (0, 1, 1)]


def test_a_script_s_own_scorer_stays_in_its_process_however_long_it_takes(monkeypatch):
    monkeypatch.setattr("daskresample.engine.scheduling.placement.COLD_START", 0.0)
    seen = []

    def remember(y, predicted):
        time.sleep(0.05)
        seen.extend(y)
        return 0.0

    with dr.accelerate():
        cross_val_score(RandomForestClassifier(2), X, Y, cv=ms.KFold(6), scoring=make_scorer(remember))
    assert seen == Y.tolist()


def test_a_script_s_own_scorer_is_called_in_the_library_s_order_between_the_fits():
    found, before = [], np.random.get_bit_generator()
    for block in (nullcontext, dr.accelerate):
        np.random.seed(0)
        with block():
            scorer = make_scorer(lambda y, predicted: np.mean(y == predicted) + np.random.random())
            search = ms.GridSearchCV(RandomForestClassifier(), {"n_estimators": [2, 3]}, cv=2, scoring=scorer)
            found.append(search.fit(X, Y).cv_results_["split1_test_score"])
    np.random.set_bit_generator(type(before)())
    np.testing.assert_array_equal(*found)
