"""Draws that never end, and workers that stop."""

import ctypes
import io
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from probes import Probe, expected, rows, wait_until

import daskresample as dr
from daskresample.engine.scheduling import stalls

pytestmark = pytest.mark.slow

linux = pytest.mark.skipif(sys.platform != "linux", reason="stops processes, and calls the C library")


def stick_at(draw, release):
    def stick(model):
        while model.draw_ == draw and not release.exists():
            time.sleep(0.05)

    return stick


@pytest.mark.parametrize("where", ["serial", "processes", "cluster"])
def test_a_draw_past_the_timeout_fails_alone(where, request, tmp_path):
    place = {"client": request.getfixturevalue("client")} if where == "cluster" else {"workers": 1 + (where[0] == "p")}
    stick = stick_at(13, tmp_path / "never")
    dr.loocv(Probe(), *rows(4), engine=dr.Engine(**place))
    with pytest.raises(
        dr.DrawError, match=r"Draw 13 failed with TimeoutError: it took more than 1 s.\n.*longer"
    ) as late:
        dr.loocv(Probe(), *rows(30), extract=stick, engine=dr.Engine(**place, timeout=1))
    assert "in stick" in late.value.traceback
    with pytest.warns(dr.ResamplingWarning, match="1 of 30 draws"):
        engine = dr.Engine(**place, timeout=1, on_error="skip", batch_size=10)
        result = dr.loocv(Probe(), *rows(30), extract=stick, engine=engine)
    np.testing.assert_allclose(result.predictions, np.where(np.arange(30) == 13, np.nan, expected(30)))
    assert isinstance(result.run.failures[0].error, TimeoutError)


def test_the_timeout_is_for_each_draw_and_not_its_batch():
    result = dr.loocv(Probe(0.1), *rows(15), engine=dr.Engine(workers=1, timeout=1, batch_size=15))
    np.testing.assert_allclose(result.predictions, expected(15))


@linux
def test_a_draw_that_holds_the_interpreter_times_out_too_even_if_a_second_worker_takes_it_over(monkeypatch):
    monkeypatch.setattr(stalls, "_TAKEOVER_SECONDS", 1)
    monkeypatch.setattr("daskresample.engine.backends.processes.SILENT_SECONDS", 1)
    engine = dr.Engine(workers=2, timeout=1, batch_size=1)
    with pytest.raises(dr.DrawError, match=r"Draw 2 failed.*more than 1 s") as late:
        dr.loocv(Probe(), *rows(4), extract=lambda m: m.draw_ == 2 and ctypes.PyDLL(None).sleep(200), engine=engine)
    assert isinstance(late.value.__cause__, TimeoutError)


@linux
@pytest.mark.parametrize("where", ["processes", "cluster"])
def test_an_idle_worker_takes_over_from_a_stopped_one(where, request, tmp_path, monkeypatch):
    def stop_once(model, marker=tmp_path / "stopped"):
        if model.draw_ == 5 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGSTOP)

    monkeypatch.setattr(stalls, "_TAKEOVER_SECONDS", 2.5)
    engine = dr.Engine(request.getfixturevalue("client")) if where == "cluster" else dr.Engine(workers=2)
    try:
        result = dr.loocv(Probe(0.01), *rows(20), extract=stop_once, engine=engine)
    finally:
        if where == "cluster":
            os.kill(int(Path(tmp_path, "stopped").read_text()), signal.SIGCONT)
    np.testing.assert_allclose(result.predictions, expected(20))


@pytest.mark.parametrize("where", ["serial", "processes", "cluster"])
def test_the_bar_names_the_draw_that_it_waits_for(where, request, tmp_path, monkeypatch):
    class Screen(io.StringIO):
        def write(self, text):
            if "waiting for draw 7 (" in text:
                (tmp_path / "seen").touch()

    place = {"client": request.getfixturevalue("client")} if where == "cluster" else {"workers": 1 + (where[0] == "p")}
    monkeypatch.setattr(stalls, "_NAMED_SECONDS", 0.2)
    monkeypatch.setattr(sys, "stderr", Screen())
    dr.loocv(Probe(), *rows(12), extract=stick_at(7, tmp_path / "seen"), engine=dr.Engine(**place, progress=True))
    assert (tmp_path / "seen").exists()


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), "5", True])
def test_a_timeout_is_a_positive_number(timeout):
    with pytest.raises((TypeError, ValueError), match="timeout must be"):
        dr.Engine(timeout=timeout)


def test_the_bar_says_when_a_cluster_has_no_workers(capsys):
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local,
        Client(local, set_as_default=False) as own,
        ThreadPoolExecutor(1) as caller,
    ):
        call = caller.submit(dr.loocv, Probe(), *rows(5), engine=dr.Engine(own, progress=True))
        try:
            wait_until(lambda: "waiting for the cluster to have workers" in capsys.readouterr().err, 30)
        finally:
            local.scale(1)
        np.testing.assert_allclose(call.result(90).predictions, expected(5))
