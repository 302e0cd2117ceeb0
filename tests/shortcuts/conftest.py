from importlib import import_module

import pytest
import sklearn


@pytest.fixture(autouse=True)
def trusted_release(monkeypatch):
    """Under a new scikit-learn, the guard's refits would be counted as the shortcut's, and hide its faults."""
    guard = import_module("daskresample.shortcuts.cross_validation.guard")
    monkeypatch.setattr(guard, "TESTED_RELEASES", (sklearn.__version__,))
