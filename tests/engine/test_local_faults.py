"""Real processes on this machine: unguarded scripts, crashes, Ctrl-C and kill -9."""

import importlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from probes import Probe, expected, rows, start_script, wait_until

import daskresample as dr

pytestmark = pytest.mark.slow

posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def test_an_unguarded_script_with_a_lambda_runs_once(tmp_path):
    script = start_script(
        tmp_path,
        "print('top')\n"
        "print(dr.loocv(Probe(), *rows(6), extract=lambda m: m.draw_, engine=dr.Engine(workers=2)).extracted)",
    )
    assert script.communicate() == ("top\n[0, 1, 2, 3, 4, 5]\n", "")
    assert not os.listdir(tmp_path / "tmp")


def test_joblib_still_maps_its_arrays_quietly_after_the_pool_has_run(tmp_path):
    script = start_script(
        tmp_path,
        "import joblib, numpy\n"
        "dr.loocv(Probe(), *rows(4), engine=dr.Engine(workers=2))\n"
        "print(joblib.Parallel(2)(joblib.delayed(len)(numpy.ones(200_000)) for _ in range(2)))",
    )
    assert script.communicate() == ("[200000, 200000]\n", "")


def test_a_small_job_starts_no_pool_and_loads_nothing_heavy():
    code = (
        "import sys, daskresample as dr; from sklearn import datasets, naive_bayes\n"
        "print(dr.cross_validate(naive_bayes.GaussianNB(), *datasets.load_iris(return_X_y=True), cv=5).run.backend,"
        "sorted({'numba', 'distributed', 'matplotlib', 'loky'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "serial []\n"


@posix
@pytest.mark.parametrize("sent", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interrupted_run_leaves_no_process_or_file(tmp_path, sent):
    log = tmp_path / "log"
    log.mkdir()
    script = start_script(tmp_path, f"dr.loocv(Probe(600, log={str(log)!r}), *rows(9), engine=dr.Engine(workers=2))")
    wait_until(lambda: len(os.listdir(log)) == 2)
    children = psutil.Process(script.pid).children(recursive=True)
    assert os.listdir(tmp_path / "tmp")
    # A terminal and `timeout` signal the whole process group; a kill reaches the caller alone.
    (os.kill if sent == "SIGKILL" else os.killpg)(script.pid, getattr(signal, sent))
    errors = script.communicate(timeout=60)[1]
    assert errors.count("KeyboardInterrupt") == (sent == "SIGINT")
    wait_until(lambda: not any(map(alive, children)))
    assert not os.listdir(tmp_path / "tmp")


@posix
def test_ctrl_c_does_not_reach_workers_that_are_still_starting(tmp_path):
    script = start_script(tmp_path, "dr.loocv(Probe(600), *rows(9), engine=dr.Engine(workers=2))")
    children = psutil.Process(script.pid).children
    wait_until(lambda: any("popen_loky" in str(c.cmdline()) and c.cpu_times().user > 0.1 for c in children()))
    os.killpg(script.pid, signal.SIGINT)
    assert script.communicate(timeout=60)[1].count("KeyboardInterrupt") == 1


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_draw_that_kills_its_worker_is_named():
    with pytest.raises(dr.DrawError, match=r"Draw 5 failed.*worker process died"):
        dr.loocv(Probe(does="die", at=[5]), *rows(8), engine=dr.Engine(workers=2, batch_size=1))


def test_skipping_a_deadly_draw_loses_only_that_draw():
    with pytest.warns(dr.ResamplingWarning, match="1 of 60 draws"):
        result = dr.loocv(
            Probe(does="die", at=[33]), *rows(60), engine=dr.Engine(workers=2, on_error="skip", batch_size=20)
        )
    np.testing.assert_allclose(result.predictions, np.where(np.arange(60) == 33, np.nan, expected(60)))


def test_an_error_that_loses_its_attributes_in_a_pickle_can_be_skipped():
    def statistic(x):
        return x.mean(axis=1 if x[0] == 3 else 0)

    with pytest.warns(dr.ResamplingWarning, match="AxisError: axis 1 is out of bounds"):
        result = dr.bootstrap(np.arange(8.0), statistic, resamples=40, engine=dr.Engine(workers=1, on_error="skip"))
    assert 0 < len(result.run.failures) < 20


def test_a_death_is_noticed_in_workers_that_left_when_idle(tmp_path):
    script = start_script(
        tmp_path,
        "import psutil\n"
        "from daskresample.engine.backends import worker_pool\n"
        "worker_pool.IDLE_SECONDS = 1\n"
        "engine = dr.Engine(workers=2, batch_size=1, on_error='skip')\n"
        "pids = dr.loocv(Probe(), *rows(4), extract=lambda m: m.pid_, engine=engine).extracted\n"
        "wait_until(lambda: not any(map(psutil.pid_exists, pids)))\n"
        "result = dr.loocv(Probe(does='die', at=[0]), *rows(4), engine=engine)\n"
        "print([failure.draw for failure in result.run.failures])",
    )
    try:
        assert script.communicate(timeout=120)[0] == "[0]\n"
    finally:
        script.kill()


def test_a_worker_that_dies_once_costs_nothing(tmp_path):
    def die_once(model, marker=tmp_path / "died"):
        if model.draw_ == 4 and not marker.exists():
            marker.touch()
            os._exit(9)

    result = dr.loocv(Probe(), *rows(12), extract=die_once, engine=dr.Engine(workers=2))
    assert (tmp_path / "died").exists()
    np.testing.assert_allclose(result.predictions, expected(12))


def test_warm_workers_follow_a_reloaded_module_and_the_callers_folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    source = Path("edited_module.py")
    source.write_text("import os\ndef read(model): return 1, os.getcwd()")
    module = importlib.import_module("edited_module")
    assert dr.loocv(Probe(), *rows(2), extract=module.read, engine=dr.Engine(workers=2)).extracted[0] == (
        1,
        os.getcwd(),
    )
    source.write_text("def read(model): return 22")
    importlib.reload(module)
    assert dr.loocv(Probe(), *rows(2), extract=module.read, engine=dr.Engine(workers=2)).extracted == [22, 22]


def test_a_module_loaded_by_its_path_reaches_the_workers(tmp_path, monkeypatch):
    (tmp_path / "plugin.py").write_text("def read(model): return model.draw_")
    spec = importlib.util.spec_from_file_location("loaded_by_path", tmp_path / "plugin.py")
    monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    assert dr.loocv(Probe(), *rows(2), extract=module.read, engine=dr.Engine(workers=2)).extracted == [0, 1]
