from importlib import import_module

import pytest
import sklearn

from daskresample.engine.runtime.native_threads import limit_threads
from daskresample.evaluators.fitter import Fitter


@pytest.fixture(autouse=True)
def trusted_release(monkeypatch):
    """Under a new scikit-learn, the guard's refits would be counted as the shortcut's, and hide its faults."""
    guard = import_module("daskresample.shortcuts.verify")
    monkeypatch.setattr(guard, "TESTED_RELEASES", (sklearn.__version__,))


@pytest.fixture(autouse=True)
def one_thread():
    """On tiny fits, OpenMP's and BLAS's threads only wait for each other."""
    with limit_threads(1):
        yield


@pytest.fixture
def refits(monkeypatch):
    """The draws that were refitted."""
    fit, draws = Fitter.fit, []
    monkeypatch.setattr(Fitter, "fit", lambda self, *call: draws.append(call[3]) or fit(self, *call))
    return draws
